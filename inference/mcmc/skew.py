"""Finding the directions along which a density is skewed, and transforming them to be nearly Normal.

A rare level that predicts its outcome gives one: a wall on one side, and only the prior on the other.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from regzoo.models.types import Array

from .target import PointFunction

# Four sds from its mode a Normal's log density has fallen by 8. A direction that falls by less than this is skewed.
_PROBE_SDS = 4.0
_LEAST_FALL = 3.5
_MOST_DIRECTIONS = 40
_GRID = np.sinh(np.linspace(-5, 5, 61))
_NORMAL_SCORES = np.linspace(-2.5, 2.5, 21)


def skewed_directions(log_density: PointFunction, candidates: Array) -> Array:
    """Orthonormal rows near those of the unit `candidates` that are skewed, the worst first."""
    heights = log_density(_PROBE_SDS * np.vstack([np.zeros_like(candidates[0]), candidates, -candidates]))
    fall = heights[0] - heights[1:].reshape(2, -1).max(axis=0)
    found = candidates[:0]
    for at in np.argsort(fall)[: np.count_nonzero(fall < _LEAST_FALL)]:
        # Gram-Schmidt, passing over a candidate that lies mostly within the span of those before it.
        residual = candidates[at] - (found @ candidates[at]) @ found
        if np.linalg.norm(residual) > 0.7:
            found = np.vstack([found, residual / np.linalg.norm(residual)])
    return found[:_MOST_DIRECTIONS]


@dataclass(frozen=True, eq=False)
class SkewTransform:
    """A rising hyperbola for each of several coordinates: y = shift + scale z + skew sqrt(1 + (z - vertex)^2).

    Its slope goes from scale - skew in the left tail to scale + skew in the right.
    """

    shift: Array
    scale: Array
    skew: Array
    vertex: Array

    @classmethod
    def fit(cls, log_density: PointFunction, count: int, dimension: int) -> "SkewTransform":
        """Take a standard Normal's quantiles to those of the density along each of the first `count` axes."""
        points = np.eye(count, dimension)[:, None] * _GRID[:, None]
        heights = log_density(points.reshape(-1, dimension)).reshape(count, -1)
        return cls(*np.array([_fit_hyperbola(row) for row in heights]).T)

    def __len__(self) -> int:
        return len(self.shift)

    def __call__(self, z: Array) -> Array:
        return self.shift + self.scale * z + self.skew * np.sqrt(1 + (z - self.vertex) ** 2)

    def inverse(self, y: Array) -> Array:
        rise = y - self.shift - self.scale * self.vertex
        slope_product = self.scale**2 - self.skew**2
        return self.vertex + (self.scale * rise - self.skew * np.sqrt(rise**2 + slope_product)) / slope_product

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        """The first and the second."""
        gap = z - self.vertex
        root = np.sqrt(1 + gap * gap)
        return self.scale + self.skew * gap / root, self.skew / root**3


def _fit_hyperbola(heights: Array) -> Array:
    """Least squares on the Normal Q-Q plot of a log density over the grid, for the best of a few vertices."""
    density = np.exp(heights - heights.max())
    cdf = np.concatenate([[0], np.cumsum((density[1:] + density[:-1]) * np.diff(_GRID))])
    quantiles = np.interp(ndtr(_NORMAL_SCORES), cdf / cdf[-1], _GRID)
    fits = []
    for vertex in np.linspace(-1.5, 1.5, 7):
        # In terms of the slopes in the left and right tails, both of which must stay positive.
        root = np.hypot(1, _NORMAL_SCORES - vertex)
        columns = np.column_stack([_NORMAL_SCORES - root, _NORMAL_SCORES + root]) / 2
        slopes = np.linalg.lstsq(columns - columns.mean(axis=0), quantiles)[0]
        left, right = np.maximum(slopes, 0.03 * slopes.max())
        residual = quantiles - columns @ [left, right]
        fits.append((residual.var(), residual.mean(), (left + right) / 2, (right - left) / 2, vertex))
    return np.array(min(fits)[1:])
