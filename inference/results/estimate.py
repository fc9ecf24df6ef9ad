"""A point estimate, with the uncertainty that the curvature around it implies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from regzoo.models.data.block import Block
from regzoo.models.likelihoods import Gaussian, Location
from regzoo.models.model import Model
from regzoo.models.terms.coordinates import LinearMap
from regzoo.models.types import Array

from ..density.row_sums import RowSums
from ..exact.mixture import Mixture
from ..linalg.spectrum import Spectrum
from ..optimize.mode import Mode
from .display import Displayed
from .fit import ByTerm, Fit, by_term, stacked, tails
from .intervals import even_levels, normal_nodes, observation_bounds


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
        return {"sigma": self.sigma} if self.model.likelihood.multivariate else dict(self.mode.given)

    @property
    def sigma(self) -> Any:
        """The noise's scale: for least squares sqrt(RSS / n). A Series for several targets, None if there is none."""
        if (cov := self.cov) is not None:
            return pd.Series(np.sqrt(np.diagonal(cov)), cov.index, name="sigma")
        return self.mode.given.get("sigma")

    @property
    def cov(self) -> pd.DataFrame | None:
        """The noise's covariance, for several targets."""
        targets = pd.Index(self.model.targets, name="target")
        return pd.DataFrame(self.mode.given["cov"], targets, targets, copy=True) if "cov" in self.mode.given else None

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
    def _spectra(self) -> list[Spectrum]:
        model, (theta, given, curvature) = self.model, (self.mode.theta, self.mode.given, self.mode.curvature)
        gaussian = isinstance(model.likelihood, Gaussian)
        factor = model.factor if gaussian else self.mode.information or RowSums(model).expand(theta[0], given)[1]
        distinct = curvature[:1] if (curvature == curvature[0]).all() else curvature
        return [Spectrum.at(factor, own, np.zeros(self.model.size)) for own in distinct]

    def _portable(self) -> "Estimate":
        # The information may still need the rows.
        portable: Any = super()._portable()
        portable.__dict__["_spectra"] = self._spectra
        return portable

    def _variance(self, linear: LinearMap) -> Array:
        return np.vstack([spectrum.marginals(linear, np.ones(1))[1] for spectrum in self._spectra])

    @cached_property
    def _noise(self) -> tuple[Array, float]:
        """The variance that scales the curvature for each target, and its degrees of freedom."""
        model, likelihood = self.model, self.model.likelihood
        if not isinstance(likelihood, Gaussian):
            return np.ones(1), np.inf
        if "sigma" not in model.positives:
            return np.array([self.sigma**2]), np.inf
        free = np.isfinite(self.mode.curvature)
        shrunk = np.where(free, self.mode.curvature, 0) * self._variance(LinearMap(np.ones(model.size)))
        spare = model.n - (free - shrunk).sum(axis=1)
        if spare.min() < 1e-6:
            return np.full(len(spare), np.nan), np.nan
        pooled = len(spare) if likelihood.covariance == "isotropic" else 1
        return np.diagonal(likelihood.restrict(model.factor.scatter(self.mode.theta))) / spare, spare.min() * pooled

    def marginals(self, linear: LinearMap, noise_share: Array | float = 0.0) -> Mixture:
        variance, dof = self._noise
        square = variance[:, None] * (self._variance(linear) + noise_share)
        return Mixture(np.ones(1), linear(self.mode.theta)[None], square[None], dof)

    def _predict(self, tile: Block, levels: tuple[float, float]) -> Array:
        likelihood, given = self.model.likelihood, self.mode.given
        if isinstance(likelihood, Gaussian):
            return gaussian_prediction(self.marginals, tile, levels)
        mixture = self.marginals(LinearMap(tile.x))
        eta, sd = (
            mixture.centre[0, 0] + (0 if tile.offset is None else tile.offset),
            np.sqrt(mixture.square[0, 0]),
        )
        noise, nodes = (
            None,
            normal_nodes(2000 if isinstance(likelihood, Location) else max(64, int(4 / levels[0]))),
        )
        if isinstance(likelihood, Location):
            noise = given["sigma"] * likelihood.noise_quantile(even_levels(len(nodes)), given)
        spread = eta[:, None] + sd[:, None] * nodes
        bounds = observation_bounds(
            likelihood, spread, tile, given, noise, levels, likelihood.mean(spread).mean(axis=1)
        )
        return np.vstack([likelihood.mean(eta + ndtri([0.5, *levels])[:, None] * sd), bounds])

    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        facts = {name: value for name, value in self.parameters.items() if isinstance(value, int | float)}
        facts |= {"penalty": self.penalty} if isinstance(self.penalty, float) and self.penalty > 0 else {}
        notes = [", ".join(f"{name} = {value:.4g}" for name, value in facts.items()), self.note]
        table = pd.DataFrame({"coef": stacked(self.coef), "stderr": stacked(self.stderr)})
        return self.kind, [table] + [self.cov] * (self.cov is not None), [note for note in notes if note]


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


def gaussian_prediction(marginals: Any, tile: Block, levels: tuple[float, float]) -> Array:
    """`marginals` gives a mixture for a linear map and a share of the noise."""
    mean = marginals(LinearMap(tile.x))
    observation = marginals(LinearMap(tile.x), 1.0 if tile.weights is None else 1 / tile.weights)
    values = np.array([mean.mean, *map(mean.quantile, levels), *map(observation.quantile, levels)])
    return values if tile.offset is None else values + tile.offset
