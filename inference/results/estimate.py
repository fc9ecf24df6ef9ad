"""A point estimate, with the uncertainty that the curvature around it implies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from regzoo.models.data.block import Block
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.likelihoods.normal import CORR
from regzoo.models.model import Model
from regzoo.models.priors.correlation import correlation_matrix
from regzoo.models.types import Array

from ..density.row_sums import RowSums
from ..exact.mixture import Mixture
from ..linalg.system import ONE, GaussianSystem, gaussian_system
from ..optimize.mode import Mode
from .display import Displayed
from .fit import ByTerm, Fit, by_term, stacked, tails

# How many points stand for the Normal of a row's linear predictor. Counts need few, as their CDF is averaged exactly.
_NODES, _COUNT_NODES = 2000, 64


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Fit, Displayed):
    """An MLE or a MAP.

    Attributes:
        model: The model that was fitted.
        kind: "MLE" or "MAP".
        note: How the penalty was chosen, or anything else that qualifies the estimate.
    """

    model: Model
    kind: str
    mode: Mode
    # For each target, the weights of |b|_1 and |b|^2 / 2.
    penalties: Array | None = None
    # The coefficients, where they are known to more digits than theta can give them.
    refined: Array | None = None
    note: str | None = None

    @property
    def coef(self) -> ByTerm:
        """The coefficients, in the user's units."""
        values = self.model.coordinates.to_coef(self.mode.theta) if self.refined is None else self.refined
        return by_term(self.model, values + 0.0, "coef")

    @property
    def stderr(self) -> ByTerm:
        """Classical standard errors for an MLE. For a MAP they include the prior's curvature, and are NaN at a zero."""
        mixture = self.marginals(self.model.coordinates.to_coef)
        return by_term(self.model, np.sqrt(np.where(self.pinned, np.nan, mixture.square[0])), "stderr")

    @property
    def pinned(self) -> Array:
        free = np.isfinite(self.mode.curvature).astype(float)
        return self.model.coordinates.to_coef.squared(free) == 0

    @property
    def parameters(self) -> dict[str, Any]:
        """The likelihood's parameters at the mode, such as `sigma`, `nu` or `dispersion`."""
        return {SIGMA: self.sigma} if self.model.likelihood.multivariate else dict(self.mode.parameters)

    @property
    def sigma(self) -> Any:
        """The noise's scale: for least squares sqrt(RSS / n). A Series for several targets, None if there is none."""
        if (cov := self.cov) is not None:
            return pd.Series(np.sqrt(np.diagonal(cov)), cov.index, name="sigma")
        return self.mode.parameters.get(SIGMA)

    @property
    def cov(self) -> pd.DataFrame | None:
        """The noise's covariance, for several targets."""
        if not self.model.likelihood.multivariate:
            return None
        targets, parameters = pd.Index(self.model.targets, name="target"), self.mode.parameters
        sigma = np.broadcast_to(parameters[SIGMA], len(targets))
        corr = correlation_matrix(parameters[CORR]) if CORR in parameters else np.eye(len(targets))
        return pd.DataFrame(corr * np.outer(sigma, sigma), targets, targets)

    @property
    def penalty(self) -> Any:
        """The weight of R in `loss + penalty * R`; 0 with no penalty. A Series if targets differ in it."""
        return 0.0 if self.penalties is None else self._for_targets(self.penalties.sum(axis=1))

    @property
    def l1_ratio(self) -> Any:
        """The share of the penalty that is on |b|_1."""
        return (
            0.0
            if self.penalties is None
            else self._for_targets(self.penalties[:, 0] / self.penalties.sum(axis=1).clip(1e-300))
        )

    def _for_targets(self, values: Array) -> Any:
        return pd.Series(values, self.model.targets) if np.ptp(values) > 1e-12 * values[0] else float(values[0])

    def interval(self, prob: float = 0.89) -> pd.DataFrame:
        """`lower` and `upper` bounds for each coefficient: for least squares, the classical confidence interval."""
        mixture = self.marginals(self.model.coordinates.to_coef)
        lower, upper = (np.where(self.pinned, np.nan, mixture.quantile(level)) for level in tails(prob))
        return pd.DataFrame(
            {name: stacked(by_term(self.model, v, name)) for name, v in (("lower", lower), ("upper", upper))}
        )

    @property
    def theta_centre(self) -> Array:
        return self.mode.theta

    @cached_property
    def _systems(self) -> list[GaussianSystem]:
        """The curvature at the mode, for each target or for all."""
        model, mode = self.model, self.mode
        if isinstance(model.likelihood, Gaussian):
            information = model.least_squares
        else:
            information = mode.information or RowSums(model).expand(mode.theta[0], mode.parameters)[1]
        distinct = mode.curvature[:1] if (mode.curvature == mode.curvature[0]).all() else mode.curvature
        return [gaussian_system(information, own, np.zeros(model.size)) for own in distinct]

    def _portable(self) -> "Estimate":
        # The information may still need the rows.
        portable: Any = super()._portable()
        portable.__dict__["_systems"] = self._systems
        return portable

    def _variance(self, linear: LinearMap) -> Array:
        return np.vstack([system.marginals(linear, ONE)[1] for system in self._systems])

    @cached_property
    def _noise(self) -> tuple[Array, float]:
        """The variance that scales the curvature for each target, and its degrees of freedom."""
        model, likelihood = self.model, self.model.likelihood
        if not isinstance(likelihood, Gaussian):
            return np.ones(1), np.inf
        if model.learned_sigma is None:
            return np.array([self.sigma**2]), np.inf
        free = np.isfinite(self.mode.curvature)
        shrunk = np.where(free, self.mode.curvature, 0) * self._variance(LinearMap(np.ones(model.size)))
        spare = model.n - (free - shrunk).sum(axis=1)
        if spare.min() < 1e-6:
            return np.full(len(spare), np.nan), np.nan
        pooled = len(spare) if likelihood.covariance == "isotropic" else 1
        return np.diagonal(
            likelihood.restrict(model.least_squares.scatter(self.mode.theta))
        ) / spare, spare.min() * pooled

    def marginals(self, linear: LinearMap, noise_share: Array | float = 0.0) -> Mixture:
        variance, dof = self._noise
        square = variance[:, None] * (self._variance(linear) + noise_share)
        return Mixture(np.ones(1), linear(self.mode.theta)[None], square[None], dof)

    def _predictor(self, levels: tuple[float, float]) -> Callable[[Block], Array]:
        likelihood = self.model.likelihood
        if isinstance(likelihood, Gaussian):
            return partial(gaussian_prediction, self.marginals, levels)
        count = max(_COUNT_NODES, int(4 / levels[0])) if likelihood.discrete else _NODES
        nodes, bounds = ndtri((np.arange(count) + 0.5) / count), likelihood.bounds(self.mode.parameters, count, levels)

        def predict(tile: Block) -> Array:
            eta = self.model.predictor.eta(tile, self.mode.theta)
            sd = np.sqrt(self.marginals(LinearMap(tile.columns.matrix)).square[0, 0])
            band = np.sort(likelihood.mean(eta + ndtri(levels)[:, None] * sd), axis=0)
            return np.vstack([likelihood.mean(eta), band, bounds((eta[:, None] + sd[:, None] * nodes).T, tile)])

        return predict

    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        facts = {name: value for name, value in self.parameters.items() if isinstance(value, int | float)}
        if isinstance(self.penalty, float) and self.penalty > 0:
            facts["penalty"] = self.penalty
        notes = [", ".join(f"{name} = {value:.4g}" for name, value in facts.items()), self.note]
        table = pd.DataFrame({"coef": stacked(self.coef), "stderr": stacked(self.stderr)})
        return self.kind, [table] if self.cov is None else [table, self.cov], [note for note in notes if note]


@dataclass(frozen=True, eq=False, repr=False)
class Approximation(Estimate):
    """The Laplace approximation: a Normal at the MAP, whose precision is the Fisher information plus the prior's."""

    @property
    def mean(self) -> ByTerm:
        """The MAP."""
        return self.coef.rename("mean") if isinstance(self.coef, pd.Series) else self.coef

    @property
    def sd(self) -> ByTerm:
        """The sd of each coefficient under the approximation."""
        return self.stderr.rename("sd") if isinstance(self.stderr, pd.Series) else self.stderr

    @cached_property
    def _noise(self) -> tuple[Array, float]:
        return np.ravel(self.sigma) ** 2 if isinstance(self.model.likelihood, Gaussian) else np.ones(1), np.inf

    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        return (
            self.kind,
            [pd.DataFrame({"mean": stacked(self.mean), "sd": stacked(self.sd)})],
            super().contents()[2],
        )


def gaussian_prediction(marginals: Any, levels: tuple[float, float], tile: Block) -> Array:
    """`marginals` gives a mixture for a linear map and a share of the noise."""
    design = LinearMap(tile.columns.matrix)
    mean = marginals(design)
    observation = marginals(design, 1.0 if tile.weights is None else 1 / tile.weights)
    values = np.array([mean.mean, *map(mean.quantile, levels), *map(observation.quantile, levels)])
    return values if tile.offset is None else values + tile.offset
