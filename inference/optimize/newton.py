"""Newton's method with Fisher information, for theta under any likelihood and any penalty."""

from copy import copy

import numpy as np

from regzoo.models.data.least_squares import Factor, LeastSquares
from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.likelihoods.student_t import DiscountingStudentT, StudentT
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

from ..density.row_sums import RowSums
from ..linalg.penalised import Penalty, solve

_MOST_STEPS = 500
# Rows times columns squared, above which Z'WZ takes most of the time of a pass.
_COSTLY_PASS = 2e7
# Lengths of steps are the root mean square change in the linear predictor, in units of sigma if there is one.
# Within the first, the information of the last point serves. Within the second, so does the quadratic model, and
# comparing heights would only compare rounding errors.
_SAME_INFORMATION, _SURELY_UPHILL = 3e-3, 1e-5
# A gain in log density that nothing can measure. Under separation the steps never shrink, but their gains do.
_NO_GAIN = 1e-15
# A further predictor's likelihood levels off far out, and a longer step could land there and never come back.
_LONGEST_STEP = 2.0


class NotConverged(NoAnswerError):
    """The search for a mode failed. The message goes after the name of the answer."""

    # Where it gave up, if that is known.
    theta: Array | None = None


def is_costly(model: Model) -> bool:
    """Whether Z'WZ takes most of the time of a pass. If so, `newton` may return that of a point close by."""
    tall = model.n > 2 * model.size and model.n * model.size**2 > _COSTLY_PASS
    return (
        tall
        and not model.likelihood.stacked
        and model.rows.in_memory
        and model.coordinates.levels is None
        and not model.has_firth_prior
    )


def newton(
    sums: RowSums, penalty: Penalty, theta: Array, parameters: Parameters, tolerance: float = 1e-8
) -> tuple[Array, LeastSquares]:
    """The mode, and the information there. Under separation, a point so far out that nothing more can be gained."""
    model, costly = sums.model, is_costly(sums.model)
    if type(sums.likelihood) is StudentT:
        # An outlier of high leverage has nearly all of the Fisher information, which would make every step tiny.
        sums = copy(sums)
        sums.likelihood = DiscountingStudentT()
    design, unit = model.least_squares, model.moments.weight * parameters.get(SIGMA, 1.0) ** 2

    def inner(first: Array, second: Array) -> float:
        # The second part counts steps of theta that leave the linear predictor where it is, as on wide data.
        return float(first @ (design.gram_times(second) + 1e-4 * design.diagonal * second)) / unit

    # Where the response is large beside the noise, steps cannot shrink below the rounding of the linear predictor.
    rounding = 1e-15 * np.sqrt(inner(theta, theta))
    tolerance, surely_uphill = max(tolerance, rounding), max(_SURELY_UPHILL, np.sqrt(rounding))
    value, local = sums.expand(theta, parameters)
    height, previous, multiple = value - penalty(theta), None, 1.0
    for count in range(_MOST_STEPS):
        if not np.isfinite(height):
            break
        aim = solve(local, penalty, theta)
        step = aim - theta
        length, previous_length = (
            np.sqrt(inner(step, step)),
            0 if previous is None else np.sqrt(inner(previous, previous)),
        )
        # Steps shrink quadratically near the end, so the error left after this one is known without another pass.
        next_is_negligible = costly and length**2 < tolerance * previous_length < 1e-10
        if length < tolerance or next_is_negligible or step @ (local.gram_times(step) + penalty.l2 * step) < _NO_GAIN:
            return aim, local

        ratio = 0.0 if previous is None else inner(step, previous) / previous_length**2
        multiple = _aitken(multiple, ratio, count)
        if model.likelihood.further:
            multiple = min(multiple, _LONGEST_STEP / length)
        for _ in range(60):
            trial = aim if multiple == 1 else theta + multiple * step
            if costly and length < _SAME_INFORMATION and isinstance(local, Factor):
                value, at_trial = sums.recentre(local, trial, parameters)
            else:
                value, at_trial = sums.expand(trial, parameters)  # type: ignore[assignment]
            uphill = value - penalty(trial) >= height - 1e-11 * (1 + abs(height))
            if uphill or (multiple * length < surely_uphill and np.isfinite(value)):
                break
            multiple = min(multiple / 2, 1.0)
        theta, local, height, previous = trial, at_trial, value - penalty(trial), step
    failure = NotConverged(
        "Newton's method did not converge. Check for extreme values in the predictors or the offset, "
        "or use a tighter prior."
    )
    failure.theta = theta[None]
    raise failure


def _aitken(multiple: float, ratio: float, count: int) -> float:
    """Where the information is not the curvature, each step is a steady ratio of the last. This sums the series."""
    oscillating, crawling = ratio < -0.3, count > 8 and ratio < 0.9
    return float(np.clip(multiple / (1 - ratio), 0.1, 4)) if oscillating or crawling else 1.0


def warm_start(model: Model, penalty: Penalty, theta: Array, parameters: Parameters) -> Array:
    """On many rows, the mode of an even sample of them, which costs less than one pass over all."""
    stride = min(model.n // (120 * model.size), 16)
    if stride < 4 or not is_costly(model):
        return theta
    sums = RowSums(model, model.coordinates.designed(model.rows.loaded("").block[::stride]))
    # A little ridge, since a sample can be separated or lack a level that the whole has.
    ridge = model.least_squares.diagonal / (model.n * 25 * parameters.get(SIGMA, 1.0) ** 2)
    loc = np.where(penalty.l1 + penalty.l2 > 0, penalty.loc, theta)
    try:
        return newton(sums, Penalty(penalty.l1 / stride, penalty.l2 / stride + ridge, loc), theta, parameters, 0.1)[0]
    except NotConverged:
        return theta
