"""The expected response as a function of the linear predictor, in the model's units or the original ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from regzoo.models.data.block import Block
from regzoo.models.errors import ModelError, NoAnswerError, listing
from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

from .bands import averaged_mean
from .effects import _fresh_slots, fresh_variance, grouped_terms
from .transformed import Transform


def transform_of(model: Model, units: str) -> Transform | None:
    """What must be undone to answer in these units."""
    if units not in ("model", "original"):
        raise ModelError(f"units must be 'model' or 'original', not {units!r}.")
    responses = model.encoder.reader.formula.responses
    if units == "model" or not model.likelihood.additive or all(response.is_column for response in responses):
        return None
    if len(responses) > 1 or (transform := Transform.of(responses[0])) is None:
        raise NoAnswerError(
            f"There is no way back from {listing(model.targets)}. units='original' undoes one response of the form "
            "log(y), log2(y), log10(y), log1p(y) or sqrt(y), where a number may be added to y."
        )
    return transform


@dataclass(frozen=True, eq=False)
class Expectation:
    """With a `transform`, it is the mean of y, in which the noise's variance has a part."""

    model: Model
    transform: Transform | None

    @classmethod
    def of(cls, model: Model, units: str) -> "Expectation":
        transform = transform_of(model, units)
        if transform and not isinstance(model.likelihood.family, Gaussian):
            raise NoAnswerError(
                f"With heavy-tailed noise in {model.targets[0]}, {transform.column} need not have a mean. "
                "Use Normal noise, or stay in the model's units."
            )
        return cls(model, transform)

    @property
    def is_linear(self) -> bool:
        return self.transform is None and self.model.likelihood.additive and not self.model.likelihood.stacked

    def __call__(self, eta: Array, parameters: Parameters, noise_share: Any = 1.0) -> Array:
        likelihood = self.model.likelihood
        mean = likelihood.expected(eta, parameters)
        if self.transform is None:
            return mean
        return self.transform.mean(mean, noise_share * likelihood.variance(eta, parameters))

    def linearised(
        self, estimate: Any, eta: Array, design: Block, parameters: Parameters
    ) -> tuple[Array, Array, sparse.csr_array]:
        """For each row: the mean, its slope in eta, and its slopes in the errors that theta does not hold.

        Those are independent and standard Normal: one for the estimate of sigma, and those of new levels' effects.
        """
        likelihood = self.model.likelihood
        fresh = fresh_variance(self.model, design, parameters)
        in_sigma = np.zeros(len(eta))
        if self.transform is not None:
            noise = parameters[SIGMA] ** 2
            mean = self.transform.mean(eta, noise + fresh)
            slope, in_variance = self.transform.slopes(eta, noise + fresh)
            in_sigma = in_variance * noise * np.sqrt(2 / estimate._noise[1])
        else:
            step = 1e-4
            below, mean, above = (
                averaged_mean(likelihood, at, fresh) if design.fresh else likelihood.mean(at)
                for at in (eta - step, eta, eta + step)
            )
            slope = np.ones(len(eta)) if self.is_linear else (above - below) / (2 * step)
        in_effects = [sparse.diags_array(slope) @ own for own in _fresh_columns(self.model, design, parameters)]
        return mean, slope, sparse.hstack([sparse.csr_array(in_sigma[:, None]), *in_effects], "csr")


def _fresh_columns(model: Model, design: Block, parameters: Parameters) -> list[sparse.csr_array]:
    """For each group term, the columns that take independent standard Normals to the effects of new levels."""
    if design.fresh is None:
        return []
    columns = []
    for term in grouped_terms(model):
        slots = _fresh_slots(model, term)
        width = len(slots)
        variances, directions = np.linalg.eigh(term.effect_covariance(parameters).reshape(width, width))
        values = design.fresh.values[:, slots] @ (directions * np.sqrt(variances.clip(0)))
        positions = width * design.fresh.positions[:, slots[:1]] + np.arange(width)
        parts = values.ravel(), positions.ravel(), width * np.arange(len(design) + 1)
        columns.append(sparse.csr_array(parts, shape=(len(design), width * len(design))))
    return columns
