"""What a model is made of: a predictor, a likelihood, and the rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .data.block import Block, Dropped
from .data.least_squares import LeastSquares
from .data.moments import Moments
from .data.rows import Rows
from .formula.encoder import Encoder
from .formula.weights import SAMPLING
from .likelihoods import Likelihood
from .likelihoods.base import SIGMA
from .parameters import Parameter
from .priors import CoefficientPrior, PerTerm
from .terms.coordinates import Coordinates
from .terms.predictor import Predictor
from .terms.rivals import Rivals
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

    @property
    def coordinates(self) -> Coordinates:
        return self.predictor.coordinates

    @property
    def intercept(self) -> bool:
        return self.coordinates.intercept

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
        encoder, coordinates = self.encoder, self.coordinates
        names = [*(["Intercept"] if self.intercept else []), *coordinates.basis.terms(encoder.dense_names)]
        if coordinates.order is not None:
            names += np.delete(np.array(encoder.names, dtype=object), encoder.dense_positions).tolist()
            names = [names[at] for at in coordinates.order]
        return pd.Index(names, name="term")

    @cached_property
    def targets(self) -> list[str]:
        return [response.text for response in self.encoder.reader.formula.responses]

    @property
    def success(self) -> str | None:
        """The label whose probability a Bernoulli model gives."""
        return self.encoder.outcomes[1] if self.encoder.outcomes else None

    @property
    def observation_labels(self) -> Array:
        """The data's own index where it can serve as a coordinate, and positions otherwise."""
        index = self.rows.unchecked("Labelling the rows").index
        return index.to_numpy(int) if index.dtype.kind in "iu" and index.is_unique else np.arange(len(index))

    def rows_or_new(self, new: Any, per_row: dict[str, Any], purpose: str) -> tuple[Block, pd.Index, Array]:
        """The complete rows of new data or else the training rows, the index of all, and a mask of the complete."""
        if new is not None:
            return self.encoder.new_rows(new, per_row)
        rows = self.rows.loaded(purpose)
        # A sampling weight says how a row came to be in the data, and nothing of its noise.
        block = replace(rows.block, weights=None) if self.has_sampling_weights else rows.block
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
        """The parameters that are learned beside the coefficients: the likelihood's, and then the scales."""
        return *(own for own in self.noise if own.learned), *(term.scale for term in self.predictor.learned)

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
