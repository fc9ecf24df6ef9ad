"""The prior and the likelihood on the plane through the MAP along which two coefficients vary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.optimize import minimize

from regzoo.inference.answers.estimates import posterior_medians
from regzoo.inference.density.joint import spread_of
from regzoo.inference.density.row_sums import RowSums, sums_for
from regzoo.inference.optimize.penalty import tuned_group
from regzoo.inference.results.estimate import Estimate
from regzoo.models.likelihoods import Gaussian
from regzoo.models.threads import slices
from regzoo.models.types import Array, Parameters

# Past this many rows times points, a smooth surface is interpolated from a coarse grid.
_MOST_VALUES = 30_000_000
_COARSE = 25
# How far from the MAP to look for the likelihood's peak, in its own sds.
_REACH = 200.0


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
    def given(self) -> Parameters:
        model, given = self.estimate.model, dict(self.estimate.mode.given)
        if model.learned and not self.penalised:
            given["scale"] = float(posterior_medians(model)["scale"])
        return given

    @property
    def penalised(self) -> bool:
        """Whether the MAP came from a penalty, which then stands for the prior."""
        return self.estimate.penalties is not None and bool(np.isfinite(self.estimate.penalties).all())

    @cached_property
    def _sums(self) -> RowSums:
        return sums_for(self.estimate.model)

    @cached_property
    def _noise_precision(self) -> Array:
        if not isinstance(self.estimate.model.likelihood, Gaussian):
            return np.ones((1, 1))
        return np.linalg.inv(self.given["cov"] if "cov" in self.given else [[self.given["sigma"] ** 2]])

    @cached_property
    def information(self) -> Array:
        root = (self.estimate.mode.information or self.estimate.model.factor).root[:, self.pair]
        return root.T @ root * self._noise_precision[self.target, self.target]

    @property
    def sd(self) -> Array:
        """The likelihood's rough width along each axis, kept finite for a collinear or constant pair."""
        diagonal = np.diagonal(self.information)
        return np.sqrt(np.diagonal(np.linalg.inv(self.information + np.diag(0.01 * diagonal + (diagonal == 0)))))

    def _over_rows(self, name: str, points: Array) -> Array:
        values = []
        for span in slices(len(points), 256):
            theta = np.tile(self.estimate.mode.theta[0], (len(points[span]), 1))
            theta[:, self.pair] = points[span]
            with np.errstate(all="ignore"):
                values.append(getattr(self._sums, name)(theta, self.given))
        return np.concatenate(values)

    def log_likelihood(self, points: Array) -> Array:
        model = self.estimate.model
        if not isinstance(model.likelihood, Gaussian):
            return self._over_rows("value", points)
        residual = self._noise_precision[self.target] @ model.factor.residual(self.estimate.mode.theta)
        step = points - self.mode
        return step @ (residual @ model.factor.root[:, self.pair]) - (step @ self.information * step).sum(1) / 2

    def log_prior(self, points: Array) -> Array:
        """Without the volume of a Jeffreys prior, which `surfaces` adds."""
        model, total = self.estimate.model, np.zeros(len(points))
        for values, at in zip(points.T, self.pair, strict=True):
            group = next(group for group in model.groups if at in group.index)
            gap = values - group.prior.loc
            if self.penalised and group is tuned_group(model):
                l1, l2 = np.asarray(self.estimate.penalties)[0] * self._noise_precision[0, 0]
                total -= l1 * np.abs(gap) + l2 * gap**2 / 2
            elif group.prior.proper:
                total += group.prior.log_density(gap / spread_of(group, self.given))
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

        def smooth(name: str) -> Array:
            if model.n * len(first) * len(second) <= _MOST_VALUES:
                return self._over_rows(name, _mesh(first, second)).reshape(shape)
            across, up = (np.linspace(axis[0], axis[-1], _COARSE) for axis in (first, second))
            coarse = self._over_rows(name, _mesh(across, up)).reshape(_COARSE, _COARSE)
            return RectBivariateSpline(up, across, coarse)(second, first)

        prior = self.log_prior(_mesh(first, second)).reshape(shape)
        if model.has_volume_prior:
            prior += smooth("log_volume")
        if isinstance(model.likelihood, Gaussian):
            return prior, self.log_likelihood(_mesh(first, second)).reshape(shape)
        return prior, smooth("value")


def _mesh(first: Array, second: Array) -> Array:
    return np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
