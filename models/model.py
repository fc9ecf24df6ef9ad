"""The model: an immutable value, and the only seam between declaring a regression and fitting it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .data.block import Dropped
from .data.moments import Moments
from .data.rows import Rows
from .errors import ModelError
from .formula.encoder import Encoder
from .likelihoods import Discrete, Likelihood
from .priors import CoefficientPrior, Penalty, PerTerm, PositivePrior
from .terms.bases.base import Basis, Components
from .terms.coordinates import Coordinates, Factor
from .types import Array

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Group:
    """The coefficients of theta, at `index`, that share one prior."""

    name: str
    prior: CoefficientPrior
    index: Array

    @cached_property
    def span(self) -> slice | Array:
        """`index` as a slice where it can be one, which is faster."""
        first, last = int(self.index[0]), int(self.index[-1])
        return slice(first, last + 1) if last - first + 1 == len(self.index) else self.index

    @cached_property
    def learned(self) -> bool:
        return isinstance(self.prior.scale, PositivePrior)

    @property
    def gaussian(self) -> bool:
        """Flat or Normal."""
        return isinstance(self.prior, Penalty) and not self.prior.l1_l2[0]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A regression as a generative model: basis x prior x likelihood, and the data.

    Make one with a preset or with `regression`. Print it to read it.

    Attributes:
        prior: The prior on the slopes, with its defaults filled in.
        likelihood: The distribution of the response.
        dropped: The rows left out for missing values.
        selection: If the degree or the components were chosen by leave-one-out, the curve.
    """

    name: str
    encoder: Encoder
    rows: Rows
    dropped: Dropped
    moments: Moments
    coordinates: Coordinates
    prior: CoefficientPrior | PerTerm
    intercept_prior: CoefficientPrior | None
    groups: tuple[Group, ...]
    likelihood: Likelihood
    standardize: bool
    selection: pd.DataFrame | None = None
    _memo: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def basis(self) -> Basis:
        return self.coordinates.basis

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

    @cached_property
    def terms(self) -> pd.Index:
        """The names of the reported coefficients, `Intercept` first."""
        return pd.Index(["Intercept"] * self.intercept + self.basis.terms(self.encoder.names), name="term")

    @property
    def targets(self) -> list[str]:
        return [response.text for response in self.encoder.reader.formula.responses]

    @property
    def success(self) -> str | None:
        """The label whose probability a Bernoulli model gives."""
        return self.encoder.outcomes[1] if self.encoder.outcomes else None

    @property
    def loadings(self) -> pd.DataFrame:
        """For PCR, the weight of each predictor in each component that is kept."""
        return self._components.loadings.copy()

    @property
    def explained_variance(self) -> pd.DataFrame:
        """For PCR, each component's variance, its share, the cumulative share, and whether it is kept."""
        return self._components.variance.copy()

    @property
    def components(self) -> int:
        """For PCR, how many components are kept."""
        return self._components.loadings.shape[1]

    @property
    def _components(self) -> Components:
        if self.coordinates.axes.components is None:
            raise ModelError("Only a principal-component regression has components. See pcr().")
        return self.coordinates.axes.components

    def design(self, new: Any = None) -> pd.DataFrame:
        """The columns that the priors' coefficients multiply (for PCR, the scores), for new or training rows."""
        if new is None:
            rows = self.rows.loaded("The design matrix")
            return pd.DataFrame(self.coordinates.design(rows.block.x), rows.index, self.coordinates.names)
        block, index, complete = self.encoder.new_rows(new, {"offset": 0.0})
        design = np.full((len(index), self.size), np.nan)
        design[complete] = self.coordinates.design(block.x)
        return pd.DataFrame(design, index, self.coordinates.names)

    def to_pymc(self) -> "pm.Model":
        """The model as an ordinary PyMC model. It is the definition that every engine is tested against."""
        from .graph import build_graph

        return build_graph(self)

    def __getstate__(self) -> dict[str, Any]:
        # What is remembered can be made again, and a compiled graph cannot be pickled.
        return self.__dict__ | {"_memo": {}}

    def __repr__(self) -> str:
        from .describe import as_text

        return as_text(self)

    def _repr_latex_(self) -> str:
        from .describe import as_latex

        return as_latex(self)

    # The rest is for engines.

    @property
    def size(self) -> int:
        """Coefficients in theta, for each target."""
        return len(self.coordinates.names)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.targets), self.size) if self.likelihood.multivariate else (self.size,)

    @property
    def pairs(self) -> list[str]:
        return [f"{first}, {second}" for first, second in combinations(self.targets, 2)]

    @property
    def observation_labels(self) -> Array:
        """The data's own index where it can serve as a coordinate, and positions otherwise."""
        index = self.rows.loaded("Labelling the rows").index
        return index.to_numpy(int) if index.dtype.kind in "iu" and index.is_unique else np.arange(len(index))

    @cached_property
    def factor(self) -> Factor:
        return self.coordinates.factor(self.moments)

    @property
    def response_mean(self) -> Array:
        """Less the offset where the likelihood is additive, and per trial where it has trials."""
        return self.moments.mean[-len(self.targets) :]

    @property
    def response_sd(self) -> Array:
        return self.moments.sd[-len(self.targets) :]

    @property
    def learned(self) -> Group | None:
        """The group whose scale is learned."""
        return next((group for group in self.groups if group.learned), None)

    @property
    def positives(self) -> dict[str, PositivePrior]:
        """The priors of the positive parameters that are learned."""
        values = self.likelihood.parameters | {"scale": self.learned and self.learned.prior.scale}
        return {name: value for name, value in values.items() if isinstance(value, PositivePrior)}

    @property
    def has_volume_prior(self) -> bool:
        """Whether the prior includes |X'WX|^(1/2)."""
        return isinstance(self.likelihood, Discrete) and any(group.prior.invariant for group in self.groups)

    def index(self, chosen: Callable[[Group], object]) -> Array:
        """The positions in theta of the groups that pass a test."""
        return np.sort(np.concatenate([np.zeros(0, int), *(g.index for g in self.groups if chosen(g))]))

    def well_informed(self, group: Group) -> bool:
        """Whether the data rule out, far beyond doubt, that these coefficients are all zero.

        If not, a learned scale has a funnel near zero, and samplers must be built for it.
        """
        if self.n < 2 * self.size:
            return False
        others, factor = self.index(lambda other: other is not group), self.factor
        about_loc = factor.response - group.prior.loc * factor.root[:, group.index].sum(axis=1)
        joint = np.linalg.qr(np.hstack([factor.root[:, others], factor.root[:, group.index], about_loc.T]), mode="r")
        explained, left = joint[len(others) : self.size, self.size :], joint[self.size :, self.size :]
        with np.errstate(divide="ignore", invalid="ignore"):
            f = (explained**2).sum(axis=0) / (left**2).sum(axis=0) * (self.n - self.size) / len(group.index)
            # Twice the log Bayes factor of the best scale against zero, were the columns orthogonal.
            return bool(np.all((f > 1) & ~(len(group.index) * (f - 1 - np.log(f)) < 30)))


def remembered[T](function: Callable[[Model], T]) -> Callable[[Model], T]:
    """Compute once for each model, which is safe since a model never changes."""
    key = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def recall(model: Model) -> T:
        if key not in model._memo:
            model._memo[key] = function(model)
        return model._memo[key]

    return recall
