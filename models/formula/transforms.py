"""The functions that a formula may call."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.values import as_labels, label_text
from ..errors import DataError, FormulaError
from ..limits import MAX_DEGREE, check_design, whole_number
from ..types import Array

# What a stateful transform learned from the training rows: numbers, and lists of them.
type State = dict[str, Any]

MOST_SPLINE_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Labelled:
    """The value of a categorical factor."""

    labels: pd.Categorical
    contrasts: Any = None
    levels: tuple[str, ...] | None = None


def categorical(values: Any, contrasts: Any = None, *, levels: Sequence[Any] | None = None) -> Labelled:
    labels = values if isinstance(values, pd.Categorical) else as_labels("C()", np.asarray(values))
    return Labelled(labels, contrasts, None if levels is None else tuple(map(label_text, levels)))


def _contrast(class_name: str) -> Callable[..., Any]:
    def make(*args: Any, **kwargs: Any) -> Any:
        from formulaic.transforms import contrasts

        if class_name != "TreatmentContrasts":
            return getattr(contrasts, class_name)(*args, **kwargs)
        base = [*args, *kwargs.values()]
        return contrasts.TreatmentContrasts(*map(label_text, base))

    return make


def _recurrence(nodes: Array, weights: Array, degree: int) -> tuple[Array, Array]:
    """The three-term recurrence of the polynomials that are orthonormal on weighted nodes."""
    previous, current = np.zeros_like(nodes), np.sqrt(weights / weights.sum())
    centres, spreads = [], [0.0]
    for _ in range(min(degree + 1, len(np.unique(nodes)))):
        centres.append(nodes @ current**2)
        following = (nodes - centres[-1]) * current - spreads[-1] * previous
        spreads.append(float(np.linalg.norm(following)))
        previous, current = current, following / (spreads[-1] or 1.0)
    return np.array(centres), np.array(spreads[1:-1])


def _learn(x: Array, state: State, degree: int) -> tuple[Array, Array, float]:
    """Keep a Gauss rule for x. Rules from several partitions merge by concatenation, exactly."""
    if not state:
        centres, spreads = _recurrence(x, np.ones_like(x), degree)
        nodes, vectors = np.linalg.eigh(np.diag(centres - centres[0]) + np.diag(spreads, -1))
        state.update(nodes=(nodes + centres[0]).tolist(), weights=(len(x) * vectors[0] ** 2).tolist())
    weights = np.array(state["weights"])
    return *_recurrence(np.array(state["nodes"]), weights, degree), float(weights.sum())


def scale(x: Array, center: bool = True, scale: bool = True, ddof: float = 1, *, state: State) -> Array:
    centres, spreads, count = _learn(x, state, 1)
    sd = spreads[0] * math.sqrt(count / (count - ddof)) if scale and len(spreads) else 1.0
    return (x - centres[0] if center else x) / sd


def poly(x: Array, degree: int = 1, raw: bool = False, *, state: State) -> Array:
    if whole_number("The degree of poly", degree) > MAX_DEGREE:
        raise FormulaError(f"The degree of poly is limited to {MAX_DEGREE}.")
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    centres, spreads, count = _learn(x, state, degree)
    # Columns past the number of distinct values stay zero, which the rank check then names.
    columns = np.zeros((len(x), degree + 1))
    columns[:, 0] = 1 / math.sqrt(count)
    for at, spread in enumerate(spreads):
        before = spreads[at - 1] * columns[:, at - 1] if at else 0
        columns[:, at + 1] = ((x - centres[at]) * columns[:, at] - before) / spread
    return columns[:, 1:]


def _spline(name: str) -> Callable[..., Array]:
    def evaluate(x: Array, *args: Any, state: State, **options: Any) -> Array:
        from formulaic.transforms import TRANSFORMS

        sizes = [size for size in (*args, options.get("df"), options.get("degree")) if isinstance(size, int | float)]
        if max(sizes, default=0) > MOST_SPLINE_COLUMNS:
            raise FormulaError(f"The df and degree of {name} are limited to {MOST_SPLINE_COLUMNS:,}.")
        check_design(len(x), int(max(sizes, default=0)))
        columns = TRANSFORMS[name](x, *args, **options, _state=state)
        return np.column_stack(list(columns.values()))

    return evaluate


def merge_states(call: str, left: State, right: State) -> State:
    if "nodes" in left and "nodes" in right:
        return {key: left[key] + right[key] for key in left}
    if left != right:
        raise DataError(
            f"{call} places its knots by quantiles, which needs the rows in memory. "
            "On partitioned data, give knots=, lower_bound= and upper_bound=."
        )
    return left


def _elementwise(name: str) -> Callable[[Array], Array]:
    # NumPy would take a second argument as the place to write its result.
    return lambda x: getattr(np, name)(x)


_UNARY = "abs arcsin arctan ceil cos exp exp2 expm1 floor log log10 log1p log2 sign sin sqrt square tan tanh"

CONTRASTS = {
    spelling: _contrast(f"{kind}Contrasts")
    for kind in ("Treatment", "Sum", "Helmert", "Diff", "Poly")
    for spelling in (kind, f"contr.{kind.lower()}")
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(name) for name in _UNARY.split()},
    "maximum": lambda a, b: np.maximum(a, b),
    "minimum": lambda a, b: np.minimum(a, b),
    "power": lambda a, b: np.float_power(a, b),
    "clip": lambda x, low, high: np.clip(x, low, high),
    "where": lambda condition, a, b: np.where(condition, a, b),
    "I": lambda x: x,
    "offset": lambda x: x,
    "C": categorical,
}

STATEFUL: dict[str, Callable[..., Array]] = {
    "center": lambda x, state: scale(x, scale=False, state=state),
    "scale": scale,
    "standardize": lambda x, state: scale(x, ddof=0, state=state),
    "poly": poly,
    **{name: _spline(name) for name in ("bs", "cr", "cc")},
}
