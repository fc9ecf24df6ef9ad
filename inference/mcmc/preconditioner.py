"""The posterior in coordinates where it is close to a standard Normal."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from regzoo.models.data.moments import triangle
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..density import joint as density
from ..density.joint import LogPosterior
from ..optimize.rough import Start
from .run import Draws
from .skew import Bends, skewed_directions

# Whitening takes a square matrix, and fitting it several points for each dimension.
MOST_DIMENSIONS = 1500


def obstacle(model: Model) -> str | None:
    if model.size > MOST_DIMENSIONS:
        return f"it is for up to {MOST_DIMENSIONS:,} coefficients"
    return density.obstacle(model)


def has_funnel(model: Model) -> bool:
    """A learned scale that may be near zero makes a narrow neck, which one whitening cannot reach."""
    return model.learned is not None and not model.well_informed(model.learned)


@dataclass(frozen=True, eq=False)
class Whitened:
    """A point z stands for `centre + bends(z) @ axes`."""

    posterior: LogPosterior
    centre: Array
    axes: Array
    bends: Bends | None = None

    @classmethod
    def fit(cls, model: Model, rough: Start, rng: np.random.Generator) -> "Whitened":
        """Start from the curvature near the mode, then match the average slope and curvature around it."""
        posterior = LogPosterior(model)
        centre = posterior.join(rough.theta, rough.parameters)
        upper = triangle(np.vstack([rough.information.root, np.diag(np.sqrt(rough.precision))]), always=True)
        axes = np.diag(np.full(len(centre), model.n**-0.5))
        axes[: model.size, : model.size] = solve_triangular(upper, np.eye(model.size), check_finite=False).T
        whitened = cls(posterior, centre, axes)

        skewed = skewed_directions(whitened.log_density, whitened.parameter_directions()[: model.size])
        if len(skewed):
            whitened = cls(posterior, centre, np.linalg.qr(skewed.T, mode="complete")[0].T @ axes)
        for _ in range(8 * (len(skewed) < len(centre))):
            whitened, change = whitened._refitted(len(skewed), rng)
            if change < 0.3:
                break
        return (
            replace(whitened, bends=Bends.fit(whitened.log_density, len(skewed), len(centre)))
            if len(skewed)
            else whitened
        )

    def parameter_directions(self) -> Array:
        """For each parameter, the unit step in z that moves it most."""
        return self.axes.T / np.linalg.norm(self.axes.T, axis=1, keepdims=True)

    def _refitted(self, held: int, rng: np.random.Generator) -> tuple["Whitened", float]:
        """Regress the slope on the position, over mirrored points whose covariance is exactly the identity.

        The first `held` coordinates stay as they are.
        """
        free = Whitened(self.posterior, self.centre, self.axes[held:])
        size = len(free.axes)
        count = max(size + 8, 40)
        points = np.linalg.qr(rng.standard_normal((count, size)))[0] * np.sqrt(count)
        slopes = free.gradient(np.vstack([points, -points]))
        if not np.isfinite(slopes).all():
            return replace(self, axes=np.vstack([self.axes[:held], free.axes / 2])), np.inf
        curvature = points.T @ (slopes[count:] - slopes[:count]) / (2 * count)
        lengths, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        step = directions @ (slopes.mean(axis=0) @ directions / lengths.clip(0.25))
        step *= min(1, np.sqrt(size) / (np.linalg.norm(step) + 1e-300))
        lengths = lengths.clip(0.1, 100)
        # Far from the answer, go part of the way: the average curvature depends on the width itself.
        power = 0.5 if np.abs(np.log(lengths)).max() < 0.7 else 0.35
        axes = np.vstack([self.axes[:held], (directions / lengths**power) @ directions.T @ free.axes])
        change = max(np.abs(np.log(lengths)).max(), np.linalg.norm(step) / np.sqrt(size))
        return Whitened(self.posterior, self.centre + step @ free.axes, axes), change

    def points(self, z: Array) -> Array:
        return (z if self.bends is None else self.bends(z)[0]) @ self.axes + self.centre

    def log_density(self, z: Array) -> Array:
        height = self.posterior(self.points(z))
        return height if self.bends is None else height + np.log(self.bends(z)[1]).sum(axis=1)

    def gradient(self, z: Array) -> Array:
        if self.bends is None:
            return self.posterior.gradient(z @ self.axes + self.centre) @ self.axes.T
        bent, slope, log_slope_slope = self.bends(z)
        gradient = self.posterior.gradient(bent @ self.axes + self.centre) @ self.axes.T
        gradient[:, : slope.shape[1]] = gradient[:, : slope.shape[1]] * slope + log_slope_slope
        return gradient

    def draws(self, points: Array, **stats: Array) -> Draws:
        size = self.posterior.size
        positives = {name: np.exp(points[..., at]) for at, name in enumerate(self.posterior.names, size)}
        return Draws(np.ascontiguousarray(points[..., :size]), positives, stats)
