"""The prior and the likelihood on the plane through the MAP along which two coefficients vary."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.optimize import minimize

from regzoo.inference.answers.estimates import posterior_medians
from regzoo.inference.density.firth import FirthSums
from regzoo.inference.density.gaussian import noise_precision
from regzoo.inference.density.row_sums import RowSums
from regzoo.inference.optimize.penalty import tuned_term
from regzoo.inference.results.estimate import Estimate
from regzoo.models.likelihoods import Gaussian
from regzoo.models.threads import slices
from regzoo.models.types import Array, Parameters

# Past this many rows times points, a smooth surface is interpolated from a coarse grid.
_MOST_VALUES = 30_000_000
_COARSE = 25
# How far from the MAP to look for the likelihood's peak, in its own sds.
_REACH = 200.0

type Height = Callable[[Array, Parameters], Array]


@dataclass(frozen=True, eq=False)
class Plane:
    """Points are rows of two numbers, and log densities are known up to a constant.

    All else is held at the MAP, so the posterior on the plane is a conditional one whose peak is the MAP.
    """

    estimate: Estimate
    pair: list[int]
    target: int = 0

    @property
    def mode(self) -> Array:
        return self.estimate.mode.theta[self.target, self.pair]

    @cached_property
    def parameters(self) -> Parameters:
        model = self.estimate.model
        held = [term for term in model.predictor.learned if not (self.penalised and term is tuned_term(model))]
        return self.estimate.mode.parameters | {
            term.scale_name: float(posterior_medians(model)[term.scale_name]) for term in held
        }

    @property
    def penalised(self) -> bool:
        """Whether the MAP came from a penalty, which then stands for the prior."""
        return self.estimate.penalties is not None and bool(np.isfinite(self.estimate.penalties).all())

    @cached_property
    def _noise_precision(self) -> Array:
        if not isinstance(self.estimate.model.likelihood, Gaussian):
            return np.ones((1, 1))
        return noise_precision(self.estimate.model, self.parameters)

    @cached_property
    def information(self) -> Array:
        problem = self.estimate.mode.information or self.estimate.model.least_squares
        units = np.arange(self.estimate.model.size) == np.array(self.pair)[:, None]
        gram = np.array([problem.gram_times(unit.astype(float))[self.pair] for unit in units])
        return gram * self._noise_precision[self.target, self.target]

    @property
    def sd(self) -> Array:
        """The likelihood's rough width along each axis, kept finite for a collinear or constant pair."""
        diagonal = np.diagonal(self.information)
        return np.sqrt(np.diagonal(np.linalg.inv(self.information + np.diag(0.01 * diagonal + (diagonal == 0)))))

    def _over_rows(self, height: Height, points: Array) -> Array:
        values = []
        for span in slices(len(points), 256):
            theta = np.tile(self.estimate.mode.theta[0], (len(points[span]), 1))
            theta[:, self.pair] = points[span]
            with np.errstate(all="ignore"):
                values.append(height(theta, self.parameters))
        return np.concatenate(values)

    def log_likelihood(self, points: Array) -> Array:
        model = self.estimate.model
        if not isinstance(model.likelihood, Gaussian):
            return self._over_rows(RowSums(model).value, points)
        slope = self._noise_precision[self.target] @ model.least_squares.slope(self.estimate.mode.theta)
        step = points - self.mode
        return step @ slope[self.pair] - (step @ self.information * step).sum(1) / 2

    def log_prior(self, points: Array) -> Array:
        """Without Firth's term, which `surfaces` adds."""
        model, total = self.estimate.model, np.zeros(len(points))
        for values, at in zip(points.T, self.pair, strict=True):
            term = next(term for term in model.predictor.terms if at in term.index)
            gap = values - term.prior.loc
            if self.penalised and term is tuned_term(model):
                l1, l2 = np.asarray(self.estimate.penalties)[0] * self._noise_precision[0, 0]
                total -= l1 * np.abs(gap) + l2 * gap**2 / 2
            elif term.prior.proper:
                spreads = np.broadcast_to(term.spread(self.parameters), len(term))
                total += term.prior.log_density(gap / spreads[term.index == at])
        return total

    def peak(self) -> Array | None:
        """Of the likelihood on the plane, if it has just one."""
        information = self.information
        if np.linalg.det(information) <= 1e-9 * information[0, 0] * information[1, 1]:
            return None
        whiten = np.linalg.inv(np.linalg.cholesky(information))
        found = minimize(
            lambda step: -self.log_likelihood(self.mode + step[None] @ whiten)[0], np.zeros(2), method="BFGS",
            jac="3-point", options={"gtol": 1e-4},
        )  # fmt: skip
        return self.mode + found.x @ whiten if np.abs(found.x).max() < _REACH else None

    def surfaces(self, first: Array, second: Array) -> tuple[Array, Array]:
        """The log prior and the log likelihood on a grid, with `first` along each row."""
        model, shape = self.estimate.model, (len(second), len(first))

        def smooth(height: Height) -> Array:
            if model.n * len(first) * len(second) <= _MOST_VALUES:
                return self._over_rows(height, _mesh(first, second)).reshape(shape)
            across, up = (np.linspace(axis[0], axis[-1], _COARSE) for axis in (first, second))
            coarse = self._over_rows(height, _mesh(across, up)).reshape(_COARSE, _COARSE)
            return RectBivariateSpline(up, across, coarse)(second, first)

        prior = self.log_prior(_mesh(first, second)).reshape(shape)
        if model.has_firth_prior:
            prior += smooth(FirthSums(model).log_prior)
        if isinstance(model.likelihood, Gaussian):
            return prior, self.log_likelihood(_mesh(first, second)).reshape(shape)
        return prior, smooth(RowSums(model).value)


def _mesh(first: Array, second: Array) -> Array:
    return np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
