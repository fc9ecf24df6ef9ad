"""Straightening the directions along which a posterior is far from Normal.

A rare level that predicts its outcome gives one: a wall on one side, and only the prior on the other.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from regzoo.models.types import Array

# Four sds from its mode a Normal has fallen by 8. A direction that falls by less than this is skewed.
_PROBE, _LEAST_FALL = 4.0, 3.5
_MOST_BENDS = 40
_GRID = np.sinh(np.linspace(-5, 5, 61))
_SCORES = np.linspace(-2.5, 2.5, 21)


def skewed_directions(log_density: Callable[[Array], Array], candidates: Array) -> Array:
    """Orthonormal rows near those of the unit `candidates` that are skewed, the worst first."""
    heights = log_density(_PROBE * np.vstack([0 * candidates[0], candidates, -candidates]))
    fall = heights[0] - heights[1:].reshape(2, -1).max(axis=0)
    found = candidates[:0]
    for at in np.argsort(fall)[: np.count_nonzero(fall < _LEAST_FALL)]:
        rest = candidates[at] - (found @ candidates[at]) @ found
        if np.linalg.norm(rest) > 0.7 and len(found) < _MOST_BENDS:
            found = np.vstack([found, rest / np.linalg.norm(rest)])
    return found


@dataclass(frozen=True, eq=False)
class Bends:
    """Each of the first coordinates goes through a rising hyperbola: shift + slope z + bend sqrt(1 + (z - knee)^2)."""

    shift: Array
    slope: Array
    bend: Array
    knee: Array

    @classmethod
    def fit(cls, log_density: Callable[[Array], Array], count: int, size: int) -> "Bends":
        """Match the quantiles of the density along each of the first `count` axes to a standard Normal's."""
        heights = log_density((np.eye(count, size)[:, None] * _GRID[:, None]).reshape(-1, size)).reshape(count, -1)
        return cls(*np.array([_hyperbola(row) for row in heights]).T)

    def __call__(self, z: Array) -> tuple[Array, Array, Array]:
        """The bent points; and for the bent coordinates, the slope of the map and the slope of its log."""
        head = z[..., : len(self.knee)]
        gap = head - self.knee
        root = np.sqrt(1 + gap * gap)
        slope = self.slope + self.bend * gap / root
        bent = np.concatenate([self.shift + self.slope * head + self.bend * root, z[..., len(self.knee) :]], axis=-1)
        return bent, slope, self.bend / (root**3 * slope)


def _hyperbola(heights: Array) -> Array:
    density = np.exp(heights - heights.max())
    mass = np.concatenate([[0], np.cumsum((density[1:] + density[:-1]) * np.diff(_GRID))])
    quantiles, fits = np.interp(ndtr(_SCORES), mass / mass[-1], _GRID), []
    for knee in np.linspace(-1.5, 1.5, 7):
        # In terms of the slopes far to the left and to the right, both of which must stay positive.
        root = np.hypot(1, _SCORES - knee)
        columns = np.column_stack([_SCORES - root, _SCORES + root]) / 2
        slopes = np.linalg.lstsq(columns - columns.mean(axis=0), quantiles)[0]
        left, right = np.maximum(slopes, 0.03 * slopes.max())
        rest = quantiles - columns @ [left, right]
        fits.append((rest.var(), rest.mean(), (left + right) / 2, (right - left) / 2, knee))
    return np.array(min(fits)[1:])
