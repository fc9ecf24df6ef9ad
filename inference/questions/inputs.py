"""The values that a contrast or a slope gives to an input."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.data.labels import find_levels, label_text
from regzoo.models.errors import DataError, ModelError, listing
from regzoo.models.formula.expressions import Variable, hide_quoted
from regzoo.models.types import Array

from .population import Population, predictors

# Expressions that jump, and those that may bend ever more sharply towards zero.
_JUMPS = re.compile(r"[<>%]|[=!]=|//|\b(floor|ceil|sign)\(")
_STEEP_NEAR_ZERO = re.compile(r"\b(log|log2|log10|sqrt|power)\(|/\s*[^\d\s.]|\*\*\s*\(?(-|\d*[./])")
# Of a central difference, as a share of the input's spread. It balances rounding against curvature.
_STEP = 1e-5


def settings(rows: Population, name: str, values: Any) -> dict[str, Any]:
    """What to set the input to, by label."""
    column = rows.inputs[name]
    if values is not None and (np.ndim(values) != 1 or len(values) < 2):
        raise ModelError(f"values must list two or more values of {name!r}, as in values=(0, 1).")
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = _levels(rows, name)
        labels = levels if values is None else [label_text(value) for value in values]
        positions = find_levels(labels, tuple(levels))
        if unknown := [label for label, at in zip(labels, positions, strict=True) if at < 0]:
            raise DataError(f"{name!r} has no level {listing(unknown)}. The fit knows {listing(levels)}.")
        chosen = {levels[at]: pd.Categorical.from_codes(np.zeros(len(column), int), [levels[at]]) for at in positions}
    elif values is None:
        distinct = _training_values(rows, name).unique()
        if len(distinct) != 2:
            return {name: column.to_numpy(), f"{name} + 1": column.to_numpy() + 1}
        chosen = {label_text(value): value for value in sorted(distinct.tolist())}
    else:
        numbers = rows.model.encoder.reader.table(pd.DataFrame({name: list(values)}), [Variable(name)], {})[name]
        if not isinstance(numbers, np.ndarray) or not np.isfinite(numbers).all():
            raise DataError(f"{name!r} is a number, so values must be finite numbers, not {listing(values)}.")
        chosen = {label_text(value): number for value, number in zip(values, numbers, strict=True)}
    if len(chosen) < 2:
        raise ModelError(f"A contrast needs two different values of {name!r}.")
    return chosen


def _training_values(rows: Population, name: str) -> pd.Series:
    """So that what a contrast means does not depend on the rows that it is averaged over."""
    source = rows.model._source
    if source is None or name not in source.frame or source.frame[name].dtype.kind not in "biuf":
        return rows.inputs[name]
    return source.used[name]


def _levels(rows: Population, name: str) -> list[str]:
    """In the model's order."""
    encoders = rows.model.encoder, *rows.model.encoder.further.values()
    groups = [group for own in encoders for group in own.groups]
    terms = [term for own in encoders for term in own.terms] + [term for group in groups for term in group.multipliers]
    parts = [part for term in terms for part in term]
    parts += [spline.by for own in encoders for spline in own.splines if spline.by]
    factors = [(part.variable, part.levels) for part in parts if part.levels]
    factors += [pair for group in groups for pair in zip(group.grouping.by, group.labels, strict=True)]
    for variable, levels in factors:
        if name == (variable.text if variable.is_column else variable.label_column):
            return list(levels)
    column = rows.inputs[name].cat.remove_unused_categories()
    return list(column.cat.categories) if column.cat.ordered else sorted(column.cat.categories)


def _expressions(rows: Population, name: str) -> list[Variable]:
    return [variable for variable in predictors(rows.model, rows.levels) if name in variable.columns]


def _matches(pattern: re.Pattern[str], variable: Variable) -> bool:
    return not variable.is_column and pattern.search(hide_quoted(variable.text)) is not None


def is_smooth_in(rows: Population, name: str) -> bool:
    """Whether the input is a number that enters other than by steps, and nowhere as a label."""
    uses = _expressions(rows, name)
    if isinstance(rows.inputs[name].dtype, pd.CategoricalDtype) or any(use.label_column == name for use in uses):
        return False
    return not all(not use.is_column and (use.label_column or _is_step(use._tree)) for use in uses)


def _is_step(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="I"), args=[inner]):
            return _is_step(inner)
        case ast.Call(func=ast.Name(id=function) | ast.Attribute(attr=function), args=arguments):
            chooses_constants = function in ("where", "ifelse") and all(map(_is_step, arguments[1:]))
            return chooses_constants or function in ("floor", "ceil", "sign")
        case ast.BinOp(left=left, op=operator, right=right):
            return isinstance(operator, ast.FloorDiv) or (_is_step(left) and _is_step(right))
        case ast.UnaryOp(operand=operand):
            return _is_step(operand)
    return isinstance(node, ast.Compare | ast.Constant)


def around(rows: Population, name: str) -> tuple[Array, Array]:
    """For each row, two close values of the input between which to take a difference."""
    x, uses = rows.inputs[name].to_numpy(float), _expressions(rows, name)
    training = _training_values(rows, name).astype(float)
    spread = float(training.std(ddof=0)) or float(np.abs(x).max()) or 1.0
    scale = np.full(len(x), spread)
    if any(_matches(_STEEP_NEAR_ZERO, use) for use in uses):
        scale = np.where(x == 0, min(spread, 1.0), np.minimum(scale, np.abs(x)))
    step = np.maximum(_STEP * scale, 1e3 * np.spacing(np.abs(x)))
    lowest, highest = training.min(), training.max()
    # A B-spline ends where the data do.
    bounded = lowest < highest and any("bs" in use.calls for use in uses)
    at_bottom, at_top = bounded & (x - step < lowest), bounded & (x + step > highest)
    # A row may sit on a jump, which is no part of a slope.
    one_sided = at_bottom | at_top | any(_matches(_JUMPS, use) for use in uses)
    inward = np.where(at_top, -step, step)
    return np.where(one_sided, x + inward / 100, x - step), np.where(one_sided, x + inward / 10, x + step)
