"""A one-dimensional density on a grid: its integral, nodes for averaging over it, and draws from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regzoo.models.types import Array

# The search covers this many e-folds on each side of the starting point.
_REACH = 70.0
# Where the log density is this far below its peak, the rest is lost in rounding.
_DEPTH = 36.0
_POINTS = 2049


def _finite(log_density: Array) -> Array:
    """Far in a tail a determinant can round to zero, which says nothing of the mass there."""
    return np.where(np.isfinite(log_density), log_density, -np.inf)


@dataclass(frozen=True, eq=False)
class Grid:
    """Evenly spaced `points` that hold all the mass, and the unnormalised log density at each."""

    points: Array
    log_density: Array

    @classmethod
    def around(cls, start: float, log_density: Callable[[Array], Array], log_size: Callable[[Array], Array]) -> "Grid":
        """`log_size` is the log of the largest thing to be averaged, whose tails must fit as well."""
        low, high = start - _REACH, start + _REACH
        while True:
            points = np.linspace(low, high, 281)
            density = _finite(log_density(points))
            weighted = _finite(density + log_size(points))
            inside = np.flatnonzero((density > density.max() - _DEPTH) | (weighted > weighted.max() - _DEPTH))
            low, high = points[max(inside[0] - 1, 0)], points[min(inside[-1] + 1, len(points) - 1)]
            if inside[-1] - inside[0] > 25:
                points = np.linspace(low, high, _POINTS * (1 if high - low < 20 else 4) // 64 * 64 + 1)
                return cls(points, _finite(log_density(points)))

    @property
    def _density(self) -> Array:
        return np.exp(self.log_density - self.log_density.max())

    @property
    def log_integral(self) -> float:
        return float(self.log_density.max() + np.log(self._density.sum() * (self.points[1] - self.points[0])))

    def nodes(self) -> tuple[Array, Array]:
        """The fewest points, with weights, that still integrate to rounding: the error falls exponentially."""
        density, step = self._density, self.points[1] - self.points[0]
        rounding = 1e-11 + 1e-13 * abs(self.log_density.max())
        for stride in (64, 32, 16, 8, 4, 2, 1):
            sums = [density[start::stride].sum() * stride for start in (0, stride // 4)]
            if stride * step < 0.3 and np.allclose(sums, density.sum(), rtol=rounding, atol=0):
                break
        return self.points[::stride], density[::stride] / density[::stride].sum()

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """By the inverse CDF, taking the density to be linear between points."""
        density = self._density
        cumulative = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
        cell = np.searchsorted(cumulative, cumulative[-1] * rng.random(count), side="right") - 1
        left, right, level = density[cell], density[cell + 1], rng.random(count)
        share = level * (left + right) / (left + np.sqrt(left**2 + level * (right**2 - left**2)))
        return self.points[cell] + share * (self.points[1] - self.points[0])
