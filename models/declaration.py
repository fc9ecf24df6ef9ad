"""What a model is made of: a predictor, a likelihood, and the rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .data.block import Block, Dropped
from .data.least_squares import LeastSquares
from .data.moments import Moments
from .data.rows import Rows
from .formula.encoder import Encoder, Levels
from .formula.weights import SAMPLING
from .likelihoods import Likelihood
from .likelihoods.base import SIGMA
from .parameters import Parameter
from .priors import CoefficientPrior, PerTerm
from .terms.coordinates import Coordinates
from .terms.joint_coordinates import JointCoordinates
from .terms.predictor import Predictor
from .terms.rivals import Rivals
from .terms.term import Term
from .types import Array, Parameters


@dataclass(frozen=True, eq=False, repr=False)
class Declaration:
    """The parts of a `Model`, from which its graph and its description are made."""

    name: str
    encoder: Encoder
    rows: Rows
    dropped: Dropped
    moments: Moments
    predictor: Predictor
    likelihood: Likelihood
    prior: CoefficientPrior | PerTerm
    intercept_prior: CoefficientPrior | None
    standardize: bool
    selection: pd.DataFrame | None = None
    rivals: Rivals | None = None
    # By name of a further predictor, the priors of its slopes and of its intercept.
    further_priors: dict[str, tuple[CoefficientPrior | PerTerm, CoefficientPrior | None]] = field(default_factory=dict)

    @property
    def coordinates(self) -> Coordinates | JointCoordinates:
        return self.predictor.coordinates

    @property
    def intercept(self) -> bool:
        """Whether the first of `terms` is one."""
        return self.coordinates.intercept and not self.coordinates.hides_intercept

    @property
    def formula(self) -> str | None:
        return self.encoder.reader.formula.text

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.moments.count

    @property
    def has_sampling_weights(self) -> bool:
        return SAMPLING in self.encoder.reader.formula.extras

    @property
    def counts_observations(self) -> bool:
        """Whether weights and trials, if there are any, say how many observations a row holds."""
        return not (self.likelihood.additive or self.has_sampling_weights)

    @property
    def observations(self) -> int:
        """The number of rows, if frequencies and trials were written out."""
        return self.n if self.likelihood.additive else round(self.moments.weight)

    @property
    def size(self) -> int:
        """Coefficients in theta, for each target."""
        return self.predictor.size

    @cached_property
    def terms(self) -> pd.Index:
        """The names of the reported coefficients, `Intercept` first."""
        return _terms(self.encoder, self.predictor.first)

    @cached_property
    def further_terms(self) -> dict[str, pd.Index]:
        """The same for each further predictor."""
        further = self.coordinates.further if isinstance(self.coordinates, JointCoordinates) else {}
        return {name: _terms(self.encoder.further[name], own) for name, own in further.items()}

    def encoder_of(self, term: Term) -> Encoder:
        return self.encoder.further[term.predictor] if term.predictor else self.encoder

    @cached_property
    def outputs(self) -> pd.Index | None:
        """If a row has several predictions, what they are of: the targets, or the classes."""
        if self.likelihood.classes:
            return pd.Index(self.likelihood.classes, name="class")
        return pd.Index(self.targets, name="target") if self.likelihood.multivariate else None

    @cached_property
    def coef_columns(self) -> pd.Index | None:
        """If a term has several coefficients, what they are for: the targets, or the classes after the first."""
        if not self.likelihood.classes:
            return self.outputs
        return pd.Index(self.likelihood.classes[1:], name="class") if self.likelihood.stacked else None

    @cached_property
    def targets(self) -> list[str]:
        return [response.text for response in self.encoder.reader.formula.responses]

    @property
    def success(self) -> str | None:
        """The label whose probability a Bernoulli model gives."""
        return self.encoder.outcomes[1] if self.encoder.outcomes and self.likelihood.binary else None

    @property
    def observation_labels(self) -> Array:
        """The data's own index where it can serve as a coordinate, and positions otherwise."""
        index = self.rows.unchecked("Labelling the rows").index
        return index.to_numpy(int) if index.dtype.kind in "iu" and index.is_unique else np.arange(len(index))

    def rows_or_new(
        self, new: Any, per_row: dict[str, Any], purpose: str, levels: Levels = "seen"
    ) -> tuple[Block, pd.Index, Array]:
        """The complete rows of new data or else the training rows, the index of all, and a mask of the complete."""
        if new is not None:
            return self.encoder.new_rows(new, per_row, levels)
        rows = self.rows.loaded(purpose)
        # A sampling weight says how a row came to be in the data, and nothing of its noise.
        block = replace(rows.block, weights=None) if self.has_sampling_weights else rows.block
        block = self.encoder.without_effects(block) if levels == "none" else block
        return block, rows.index, np.ones(len(rows.index), dtype=bool)

    @property
    def response_mean(self) -> Array:
        """Less the offset where the likelihood is additive, and per trial where it has trials."""
        return self.moments.mean[-len(self.targets) :]

    @property
    def response_sd(self) -> Array:
        return self.moments.sd[-len(self.targets) :]

    @cached_property
    def least_squares(self) -> LeastSquares:
        """Of the response on theta's columns."""
        return self.coordinates.least_squares(self.moments)

    @cached_property
    def noise(self) -> tuple[Parameter, ...]:
        """The likelihood's parameters, fixed or learned."""
        return self.likelihood.declare(self.targets)

    @cached_property
    def learned(self) -> tuple[Parameter, ...]:
        """The parameters that are learned beside the coefficients: the likelihood's, and then the terms'."""
        return *(own for own in self.noise if own.learned), *(
            own for term in self.predictor.terms for own in term.parameters
        )

    @cached_property
    def fixed(self) -> Parameters:
        """The values of the likelihood's parameters that are not learned."""
        return {own.name: float(own.value) for own in self.noise if not own.learned}

    @cached_property
    def learned_sigma(self) -> Parameter | None:
        return next((own for own in self.learned if own.name == SIGMA), None)

    @cached_property
    def has_firth_prior(self) -> bool:
        """Whether the prior includes det(Z'WZ)^(1/2), as Jeffreys' does where W depends on the coefficients."""
        return self.likelihood.information_varies and any(term.prior.invariant for term in self.predictor.terms)


def _terms(encoder: Encoder, coordinates: Coordinates) -> pd.Index:
    names = [*(["Intercept"] if coordinates.intercept else []), *coordinates.basis.terms(encoder.dense_names)]
    if coordinates.order is not None:
        names += np.delete(np.array(encoder.names, dtype=object), encoder.dense_positions).tolist()
        names = [names[at] for at in coordinates.order]
    return pd.Index(names[int(coordinates.hides_intercept) :], name="term")
