"""One Newton step in a few unconstrained parameters, with differences for derivatives."""

from collections.abc import Callable

import numpy as np

from regzoo.models.types import Array

_STEP = 1e-3


def derivatives(function: Callable[[Array], Array], point: Array) -> tuple[Array, Array]:
    """The slope and the Hessian. `function` takes a stack of points."""
    axes, (first, second) = np.eye(len(point)), np.triu_indices(len(point), 1)
    offsets = np.vstack([axes, 2 * axes, axes[first] + axes[second]])
    heights = function(point + _STEP * np.vstack([0 * point, offsets, -offsets]))
    up, down = (heights[1:] - heights[0]).reshape(2, -1)
    (near, far, _), (along, _, across) = (
        np.split(part, [len(point), 2 * len(point)]) for part in (up - down, up + down)
    )

    slope = (8 * near - far) / (12 * _STEP)
    hessian = np.diag(along)
    hessian[first, second] = hessian[second, first] = (across - along[first] - along[second]) / 2
    return slope, np.nan_to_num(hessian / _STEP**2)


def ascend(function: Callable[[Array], Array], point: Array) -> Array:
    """A higher point, at most 1 away in each coordinate."""
    slope, hessian = derivatives(function, point)
    curvatures, directions = np.linalg.eigh(-hessian)
    step = directions @ (slope @ directions / np.maximum(np.abs(curvatures), 1e-12))
    step /= max(np.abs(step).max(), 1.0)
    if np.abs(step).max() < 0.05 and curvatures.min() > 0:
        return point + step
    trials = point + step * 0.5 ** np.arange(8)[:, None]
    return trials[np.argmax(np.nan_to_num(function(trials), nan=-np.inf))]
