"""The transforms that remember the training rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..errors import DataError, FormulaError
from ..limits import MAX_DEGREE, check_design, positive_number, whole_number
from ..types import Array
from .arguments import constant, flag, numbers

# What a stateful transform learned from the training rows: numbers, and lists of them.
type State = dict[str, Any]
# How many observations each training row holds, if not one.
type Counts = Array | None

MOST_SPLINE_COLUMNS = 1000


def _recurrence(nodes: Array, weights: Array, degree: int) -> tuple[Array, Array]:
    """The three-term recurrence of the polynomials that are orthonormal on weighted nodes."""
    previous, current = np.zeros_like(nodes), np.sqrt(weights / weights.sum())
    centres, spreads = [], [0.0]
    for _ in range(min(degree + 1, len(np.unique(nodes[weights > 0])))):
        centres.append(nodes @ current**2)
        following = (nodes - centres[-1]) * current - spreads[-1] * previous
        spreads.append(float(np.linalg.norm(following)))
        previous, current = current, following / (spreads[-1] or 1.0)
    return np.array(centres), np.array(spreads[1:-1])


def _learn(x: Array, counts: Counts, state: State, degree: int) -> tuple[Array, Array, float]:
    """Keep a Gauss rule for x. Rules from several partitions merge by concatenation, exactly."""
    if "nodes" not in state:
        counts = np.ones_like(x) if counts is None else counts
        centres, spreads = _recurrence(x, counts, degree)
        nodes, vectors = np.linalg.eigh(np.diag(centres - centres[0]) + np.diag(spreads, -1))
        state.update(nodes=(nodes + centres[0]).tolist(), weights=(counts.sum() * vectors[0] ** 2).tolist())
    weights = np.array(state["weights"])
    return *_recurrence(np.array(state["nodes"]), weights, degree), float(weights.sum())


def scale(
    x: Array, center: Any = True, scale: Any = True, ddof: Any = None, *, state: State, counts: Counts = None
) -> Array:
    """As in R: each of `center` and `scale` is a number, or says whether to learn one."""
    x = numbers(x)
    if not state:
        state["takes_numbers"] = True
    centres, spreads, count = _learn(x, counts, state, 1)
    mean, variance = centres[0], spreads[0] ** 2 if len(spreads) else 0.0
    # A fit saved by release 0.1.0 read both as flags and divided by the sd, and its coefficients still assume so.
    if "takes_numbers" not in state:
        sd = math.sqrt(variance * count / (count - (1 if ddof is None else ddof))) if scale else 0.0
        return (x - mean if center else x) / (sd or 1.0)

    origin = mean if center is True else 0.0 if center is False else constant("center of scale()", center)
    if scale is not True:
        if ddof is not None:
            raise FormulaError("ddof of scale() applies only to a scale that is learned. Drop it.")
        unit = 1.0 if scale is False else positive_number("scale of scale()", constant("scale of scale()", scale))
        return (x - origin) / unit
    freedom = count - (1 if ddof is None else constant("ddof of scale()", ddof))
    squares = count * (variance + (mean - origin) ** 2)
    return (x - origin) / (math.sqrt(squares / freedom) if squares and count > 1 else 1.0)


def poly(x: Array, degree: int = 1, raw: bool = False, *, state: State, counts: Counts = None) -> Array:
    if whole_number("The degree of poly", degree) > MAX_DEGREE:
        raise FormulaError(f"The degree of poly is limited to {MAX_DEGREE}.")
    x = numbers(x)
    if flag("raw of poly()", raw):
        return x[:, None] ** np.arange(1, degree + 1)
    centres, spreads, count = _learn(x, counts, state, degree)
    # Columns past the number of distinct values stay zero, which the rank check then names.
    columns = np.zeros((len(x), degree + 1))
    columns[:, 0] = 1 / math.sqrt(count)
    for at, spread in enumerate(spreads):
        before = spreads[at - 1] * columns[:, at - 1] if at else 0
        columns[:, at + 1] = ((x - centres[at]) * columns[:, at] - before) / spread
    return columns[:, 1:]


def _spline(
    name: str, x: Any, df: Any, knots: Any, bounds: tuple[Any, Any], state: State, counts: Counts, **options: Any
) -> Array:
    from formulaic.transforms import TRANSFORMS

    x = numbers(x)
    size = max(0 if df is None else whole_number(f"df of {name}()", df), options.get("degree", 0))
    if size > MOST_SPLINE_COLUMNS:
        raise FormulaError(f"The df and degree of {name} are limited to {MOST_SPLINE_COLUMNS:,}.")
    check_design(len(x), size)
    lower, upper = (None if bound is None else constant(f"A bound of {name}()", bound) for bound in bounds)
    if knots is not None:
        knots = sorted(constant(f"A knot of {name}()", knot) for knot in (knots if np.ndim(knots) == 1 else [knots]))
    learning = not state
    spline = partial(
        TRANSFORMS[name], x, df=df, knots=knots, lower_bound=lower, upper_bound=upper, **options, _state=state
    )
    columns = spline()
    # The library takes each row once, so what it has learned is corrected for the counts.
    if learning and counts is not None:
        if name == "bs" and df:
            _move_knots(x, counts, state, options["degree"] + 1)
        elif isinstance(options.get("constraints"), str):
            free = np.column_stack(list(spline(_state=state | {"constraints": None}).values()))
            state["constraints"] = np.average(free, axis=0, weights=counts)[None]
        columns = spline()
    if learning and knots and not state["lower_bound"] <= knots[0] <= knots[-1] <= state["upper_bound"]:
        raise FormulaError(
            f"The knots of {name}() must lie between {state['lower_bound']:g} and {state['upper_bound']:g}. "
            "Move them, or set lower_bound= and upper_bound=."
        )
    return np.column_stack(list(columns.values()))


def _move_knots(x: Array, counts: Array, state: State, at_each_end: int) -> None:
    """Put the inner knots at quantiles of the observations, as if each row were written out so many times."""
    order = np.argsort(x)
    order = order[(x[order] >= state["lower_bound"]) & (x[order] <= state["upper_bound"])]
    ends = np.cumsum(counts[order])
    inner = len(state["knots"]) - 2 * at_each_end
    ranks = np.linspace(0, ends[-1] - 1, inner + 2)[1:-1]
    below, above = (x[order][np.searchsorted(ends, rank, side="right")] for rank in (np.floor(ranks), np.ceil(ranks)))
    state["knots"][at_each_end:-at_each_end] = (below + ranks % 1 * (above - below)).tolist()


def b_spline(
    x: Array,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
    *,
    state: State,
    counts: Counts = None,
) -> Array:
    options = {
        "degree": whole_number("degree of bs()", degree, least=0),
        "include_intercept": flag("include_intercept of bs()", include_intercept),
        "extrapolation": extrapolation,
    }
    return _spline("bs", x, df, knots, (lower_bound, upper_bound), state, counts, **options)


def cubic_spline(name: str) -> Callable[..., Array]:
    def evaluate(
        x: Array,
        df: int | None = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: Any = None,
        *,
        extrapolation: str = "extend",
        state: State,
        counts: Counts = None,
    ) -> Array:
        bounds = (lower_bound, upper_bound)
        return _spline(name, x, df, knots, bounds, state, counts, constraints=constraints, extrapolation=extrapolation)

    return evaluate


def merge_states(call: str, left: State, right: State) -> State:
    if "nodes" in left and "nodes" in right:
        return left | {key: left[key] + right[key] for key in ("nodes", "weights")}
    if left != right:
        raise DataError(
            f"{call} places its knots by quantiles, which needs the rows in memory. "
            "On partitioned data, give knots=, lower_bound= and upper_bound=."
        )
    return left
