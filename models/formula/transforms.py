"""The functions that a formula may call."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..data.labels import level_name
from ..errors import FormulaError
from ..types import Array
from .arguments import constant, flag, numbers
from .factors import Labelled, categorical
from .learned import b_spline, cubic_spline, poly, scale


def _contrast(kind: str, **options: Any) -> Any:
    from formulaic.transforms import contrasts

    return getattr(contrasts, f"{kind}Contrasts")(**options)


def _treatment(base: Any = None, *, reference: Any = None, ref: Any = None) -> Any:
    """The three names are formulaic's, patsy's and R's."""
    named = [level_name(level) for level in (base, reference, ref) if level is not None]
    if len(named) > 1:
        raise FormulaError("A treatment contrast has one reference level.")
    return _contrast("Treatment", base=named[0]) if named else _contrast("Treatment")


def _helmert(reverse: bool = True, scale: bool = False) -> Any:
    return _contrast("Helmert", reverse=flag("reverse", reverse), scale=flag("scale", scale))


def _diff(backward: bool = True) -> Any:
    return _contrast("Diff", backward=flag("backward", backward))


def _poly_contrast(scores: list[float] | None = None) -> Any:
    return _contrast("Poly", scores=None if scores is None else [constant("A score", score) for score in scores])


def _elementwise(name: str) -> Callable[[Array], Array]:
    # NumPy would take a second argument as the place to write its result.
    return lambda x: getattr(np, name)(numbers(x))


def _log(x: Any, base: Any = None) -> Array:
    return np.log(numbers(x)) / (1.0 if base is None else np.log(constant("base of log()", base)))


def _clip(x: Any, low: Any, high: Any) -> Array:
    low = -np.inf if low is None else numbers(low)
    high = np.inf if high is None else numbers(high)
    if np.any(low > high):
        raise FormulaError("clip() takes the lower limit first.")
    return np.clip(numbers(x), low, high)


def _where(condition: Any, a: Any, b: Any) -> Array:
    a, b = (value if isinstance(value, pd.Categorical | str) else numbers(value) for value in (a, b))
    return np.where(numbers(condition), a, b)


_UNARY = "abs arcsin arctan ceil cos exp exp2 expm1 floor log10 log1p log2 sign sin sqrt square tan tanh"

_CONTRASTS: dict[str, Callable[..., Any]] = {
    "Treatment": _treatment,
    "Sum": lambda: _contrast("Sum"),
    "Helmert": _helmert,
    "Diff": _diff,
    "Poly": _poly_contrast,
}
CONTRASTS = _CONTRASTS | {f"contr.{kind.lower()}": make for kind, make in _CONTRASTS.items()}

# The functions that make labels of their first argument.
LABELLERS: dict[str, Callable[..., Labelled]] = {
    "C": categorical,
    "factor": lambda x, levels=None: categorical(x, levels=levels),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(name) for name in _UNARY.split()},
    "log": _log,
    **dict.fromkeys(("maximum", "pmax"), lambda a, b: np.maximum(numbers(a), numbers(b))),
    **dict.fromkeys(("minimum", "pmin"), lambda a, b: np.minimum(numbers(a), numbers(b))),
    **dict.fromkeys(("where", "ifelse"), _where),
    "power": lambda a, b: np.float_power(numbers(a), numbers(b)),
    "clip": _clip,
    "c": lambda *items: list(items),
    "I": lambda x: x,
    "offset": lambda x: x,
    **LABELLERS,
}

STATEFUL: dict[str, Callable[..., Array]] = {
    "center": lambda x, *, state, counts: scale(x, scale=False, state=state, counts=counts),
    "scale": scale,
    "standardize": lambda x, *, state, counts: scale(x, ddof=0, state=state, counts=counts),
    "poly": poly,
    "bs": b_spline,
    "cr": cubic_spline("cr"),
    "cc": cubic_spline("cc"),
}

# What to write for a function of R or patsy that formulas lack.
INSTEAD = {
    "relevel": "To choose the reference level, write C(g, contr.treatment('b')).",
    "ordered": "For polynomial contrasts, write C(g, contr.poly, levels=['low', 'middle', 'high']).",
    "interaction": "For a level for each combination, write a:b.",
    "ns": "For a natural spline with k columns, write cr(x, df=k, constraints='center').",
    "cut": "Make the classes a column first, with pd.cut.",
    "cbind": "It can only be the whole left side. Join predictors with +.",
    "trials": "Write successes | trials(n) ~ x, or pass trials=.",
    "weights": "Write y | weights(w) ~ x, or pass weights=.",
    "ceiling": "Write ceil(x).",
    "ln": "Write log(x).",
    "asin": "Write arcsin(x).",
    "atan": "Write arctan(x).",
    **dict.fromkeys(("logit", "qlogis"), "Write log(p / (1 - p))."),
    **dict.fromkeys(("max", "min"), "For the larger or smaller in each row, write maximum(a, b) or minimum(a, b)."),
    **dict.fromkeys(("mean", "sd", "std"), "Use center(x) or scale(x), which remember the training rows."),
    **dict.fromkeys(("lag", "diff", "cumsum", "rank"), "It reads other rows, so compute it as a column first."),
}
