"""Newton's method with Fisher information, for any smooth likelihood under any penalty."""

from collections.abc import Callable
from itertools import product

import numpy as np

from regzoo.models.data.moments import triangle
from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Discrete, Gaussian
from regzoo.models.model import Model
from regzoo.models.terms.coordinates import Factor
from regzoo.models.types import Array, Parameters

from ..density.row_sums import RowSums
from ..existence.separation import refuse_separation
from .penalised import solve
from .penalty import Weights

# A regular problem is solved by now. Separation takes steps of the same length for ever.
_SUSPICIOUS_STEPS = 14
_MOST_STEPS = 500
_COSTLY_PASS = 2e7


def starting_point(model: Model) -> Array:
    """The intercept alone."""
    theta = np.zeros(model.size)
    if model.intercept:
        start = model.likelihood.link(float(model.response_mean[0]))
        theta[0] = start if np.isfinite(start) else 0.0
        if isinstance(model.likelihood, Discrete) and "offset" in model.encoder.reader.formula.extras:
            theta[0] -= model.rows.reduce(lambda block: np.sum(block.offset)) / model.n  # type: ignore[arg-type]
    return theta


def is_costly(model: Model) -> bool:
    """Whether Z'WZ takes most of the time of a pass. If so, `newton` may return that of a point close by."""
    tall = model.n > 2 * model.size and model.n * model.size**2 > _COSTLY_PASS
    return tall and model.rows.in_memory and not isinstance(model.likelihood, Gaussian)


def warm_start(model: Model, weights: Weights, theta: Array, parameters: Parameters) -> Array:
    """On many rows, the mode of an even sample of them, which costs less than one pass over all."""
    stride = min(model.n // (120 * model.size), 16)
    if stride < 4 or not is_costly(model):
        return theta
    sums = RowSums(model, model.coordinates.designed(model.rows.loaded("").block[::stride]))
    # A little ridge, since a sample can be separated or lack a level that the whole has.
    ridge = np.einsum("ij,ij->j", model.factor.root, model.factor.root) / (
        model.n * 25 * parameters.get("sigma", 1.0) ** 2
    )
    try:
        own = Weights(
            weights.l1 / stride, weights.l2 / stride + ridge, np.where(weights.l1 + weights.l2 > 0, weights.loc, theta)
        )
        return newton(sums, own, theta, parameters, answer="", tolerance=0.1)[0]
    except NoAnswerError:
        return theta


def newton(
    sums: RowSums,
    weights: Weights,
    theta: Array,
    parameters: Parameters,
    *,
    answer: str,
    volume: bool = False,
    tolerance: float = 1e-8,
) -> tuple[Array, Factor]:
    """The mode and the information there. It stops when a step would no longer move the linear predictor.

    If that takes suspiciously long it looks for separation. `answer` opens the message of any error.
    """
    model = sums.model
    metric = model.factor.root / (np.sqrt(model.moments.weight) * parameters.get("sigma", 1.0))
    # With more columns than rows, theta can move while the linear predictor stands still.
    blind = np.linalg.norm(metric, axis=0) * 1e-2
    costly = is_costly(model) and not volume
    value, local = sums.expand(theta, parameters, volume)
    height, previous, length = value - weights(theta), None, 1.0
    can_separate = isinstance(model.likelihood, Discrete) and not volume
    flat = np.flatnonzero(weights.l1 + weights.l2 == 0) if can_separate else np.zeros(0, dtype=int)
    for count in range(_MOST_STEPS):
        if count == _SUSPICIOUS_STEPS:
            refuse_separation(model, flat, answer)
        if not np.isfinite(height):
            break
        aim = solve(local, weights, theta)
        move = np.concatenate([metric @ (aim - theta), blind * (aim - theta)])
        size = np.linalg.norm(move)
        # Once steps shrink fast, the error left after this one is known without another pass.
        if size < tolerance or (
            costly and previous is not None and size**2 < tolerance * np.linalg.norm(previous) < 1e-10
        ):
            if count < _SUSPICIOUS_STEPS and len(flat) > model.intercept and _saturated(local, model.factor, flat):
                refuse_separation(model, flat, answer)
            return aim, local
        # Where the information is not the curvature, steps shrink by a steady ratio. Aitken's rule sums them.
        ratio = 0.0 if previous is None else move @ previous / (previous @ previous)
        length = np.clip(length / (1 - ratio), 0.1, 4) if ratio < -0.3 or (count > 8 and ratio < 0.9) else 1.0
        for _ in range(60):
            trial = theta + length * (aim - theta) if length != 1 else aim
            value, expansion = (
                sums.recentre(local, trial, parameters)
                if costly and size < 3e-3
                else sums.expand(trial, parameters, volume)
            )
            if value - weights(trial) >= height - 1e-11 * (1 + abs(height)):
                break
            length = min(length / 2, 1.0)
        theta, local, height, previous = trial, expansion, value - weights(trial), move
    raise NoAnswerError(
        f"{answer}: Newton's method did not converge. Check for extreme values in the "
        "predictors or the offset, or use a tighter prior."
    )


def _saturated(information: Factor, design: Factor, flat: Array) -> bool:
    """Whether some direction has next to no information left, as when one long step leaps into separation."""
    left, plain = (np.abs(np.diagonal(triangle(factor.root[:, flat], always=True))) for factor in (information, design))
    return bool((left / plain).min() < 1e-4 * max((left / plain).max(), 1.0))


def ascend(function: Callable[[Array], Array], point: Array) -> Array:
    """One Newton step up a batched function of a few variables, with differences for derivatives."""
    size, h = len(point), 1e-3
    offsets = np.array(list(product((-1, 0, 1), repeat=size)), dtype=float)
    wide = 2 * np.vstack([np.eye(size), -np.eye(size)])
    values = function(point + h * np.vstack([offsets, wide]))
    cube, (far_up, far_down) = (
        values[: len(offsets)].reshape((3,) * size),
        values[len(offsets) :].reshape(2, size),
    )

    def at(offset: Array) -> float:
        return cube[tuple(offset.astype(int) + 1)]

    axes, here = np.eye(size), at(np.zeros(size))
    up, down = np.array([at(a) for a in axes]), np.array([at(-a) for a in axes])
    slope = (8 * (up - down) - (far_up - far_down)) / (12 * h)
    curvature = np.diag(2 * here - up - down) / h**2
    for i, j in zip(*np.triu_indices(size, 1), strict=True):
        a, b = axes[i], axes[j]
        curvature[i, j] = curvature[j, i] = (at(a - b) + at(b - a) - at(a + b) - at(-a - b)) / (4 * h**2)
    lengths, directions = np.linalg.eigh(curvature)
    step = directions @ (slope @ directions / np.maximum(np.abs(lengths), 1e-12))
    step /= max(np.abs(step).max(), 1.0)
    if np.abs(step).max() < 0.05 and lengths.min() > 0:
        return point + step
    trials = point + step * 0.5 ** np.arange(8)[:, None]
    return trials[np.argmax(function(trials))]
