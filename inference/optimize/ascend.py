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


def rough_derivatives(function: Callable[[Array], Array], point: Array) -> tuple[float, Array, Array]:
    """The height, slope and Hessian from half as many points. The slope has six digits, and the Hessian three."""
    axes, (first, second) = np.eye(len(point)), np.triu_indices(len(point), 1)
    heights = function(point + _STEP * np.vstack([0 * point, axes, -axes, axes[first] + axes[second]]))
    up, down, across = np.split(heights[1:] - heights[0], [len(point), 2 * len(point)])
    hessian = np.diag(up + down)
    hessian[first, second] = hessian[second, first] = across - up[first] - up[second]
    return heights[0], (up - down) / (2 * _STEP), np.nan_to_num(hessian / _STEP**2)


def _newton_step(slope: Array, hessian: Array) -> tuple[Array, bool]:
    """An uphill step of at most 1 in each coordinate, and whether it can be taken on trust."""
    curvatures, directions = np.linalg.eigh(-hessian)
    step = directions @ (slope @ directions / np.maximum(np.abs(curvatures), 1e-12))
    step /= max(np.abs(step).max(), 1.0)
    return step, np.abs(step).max() < 0.05 and curvatures.min() > 0


def ascend(function: Callable[[Array], Array], point: Array) -> Array:
    """A higher point, at most 1 away in each coordinate."""
    step, trusted = _newton_step(*derivatives(function, point))
    if trusted:
        return point + step
    trials = point + step * 0.5 ** np.arange(8)[:, None]
    return trials[np.argmax(np.nan_to_num(function(trials), nan=-np.inf))]


def ascend_sparingly(function: Callable[[Array], Array], point: Array) -> Array:
    """As `ascend`, for a function that is costly at each point."""
    height, slope, hessian = rough_derivatives(function, point)
    step, trusted = _newton_step(slope, hessian)
    for _ in range(0 if trusted else 7):
        if function((point + step)[None])[0] > height:
            break
        step /= 2
    return point + step
