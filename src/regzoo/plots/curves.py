"""What a fit predicts as one predictor varies."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from regzoo.inference.workflow.comparison import ANSWERS
from regzoo.models.errors import ModelError
from regzoo.models.formula.parsing import columns_of
from regzoo.models.model import Model
from regzoo.models.types import Array

from .holding import held_note, holding_others, probability_name, response_name, typical_extras
from .inputs import Result, answers_of, class_at, fit_of, fitted, kind_of, positions, target_at
from .moved import binned_shares, moved_response
from .names import distinct, plain
from .style import (
    COLORS,
    LINES,
    MARKERS,
    SERIES,
    Look,
    drawn_rows,
    label,
    legend,
    name_levels,
    panel,
    responses,
    spread_out,
)
from .variables import all_groups, by_influence, encoded, is_label, raw_predictors

MOST_LINES = 200


def fit(
    result: Result,
    x: str | None = None,
    *,
    by: str | None = None,
    data: Any = None,
    prob: float = 0.89,
    target: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The fitted curve, with a band for the mean and a band for a new observation.

    A logistic model gives the probability, and a model of classes that of each class, with the first band only,
    which a lasso's MAP lacks. Other predictors are held at their median or commonest level, and the points are moved
    to where the fit would put them at those values.

    Args:
        result: Any result. A comparison adds the curves of the MLE and the MAP.
        x: The column of the data to vary; by default the numeric one with most weight.
        by: A predictor or a grouping factor: a line for each of its levels, or for a low, a middle and a high value.
            Group effects are at zero unless `x` or `by` is a grouping factor.
        data: The table that the model was built from. A fit that was loaded or pickled needs it for a column that
            it keeps only as a spline or the like.
        prob: The probability of each band.
        target: Which of several targets, by default the first; or of the classes, by default all, or with `by`
            the last.
        ax: Where to draw.
    """
    best = fit_of(result)
    model, kind, classes = best.model, kind_of(best), best.model.likelihood.classes
    at = 0 if classes else target_at(model, target)
    rows, sampled = drawn_rows(model.n)
    block, frame = model.rows.loaded("This plot").block[rows], raw_predictors(model, rows, data)
    if frame.columns.empty:
        frame = pd.DataFrame({"row": rows.astype(float)})
        x = x or "row"
    candidates = [name for name in (list(frame) if x else by_influence(best, frame, at)) if name != by]
    if by is not None and (not candidates or by == x):
        raise ModelError("by= must be another predictor than x.")
    x = candidates[0] if x is None else x
    varied = [x] if by is None else [x, by]
    positions("predictor", varied, list(frame.columns))
    grouping = {name for group in all_groups(model) for name in columns_of(group.grouping.by)}
    effects = any(name in grouping and is_label(frame[name]) for name in varied)

    column, extras = frame[x], typical_extras(model, block)
    values = column.cat.categories if is_label(column) else np.linspace(column.min(), column.max(), 150)
    lines, line_of_row = _lines(frame, by)
    own_line = {} if by is None else {by: lines[line_of_row]}
    along = pd.Categorical(values, values) if is_label(column) else values
    mesh = {x: along[np.tile(np.arange(len(values)), len(lines))]}
    grid = holding_others(model, frame, mesh if by is None else mesh | {by: lines.repeat(len(values))})
    table = best.predict(grid, prob, effects=effects, **extras)
    table = table.xs(model.targets[at], axis=1, level=1) if model.likelihood.multivariate else table
    if by is not None and is_label(frame[by]) and not is_label(column):
        table = _among_own_rows(table, values, column, line_of_row)
    offset = extras.get("offset", 0.0)
    at_typical = encoded(model, holding_others(model, frame, {x: column.array} | own_line), offset, effects)
    y, up = moved_response(best, block, at_typical, at), response_name(model, at)

    ax = panel(ax)
    if classes:
        chosen = list(range(len(classes))) if target is None and by is None else [class_at(model, target)]
        table = pd.concat([table.xs(classes[own], axis=1, level=1) for own in chosen])
        if by is None:
            lines = pd.Categorical([classes[own] for own in chosen])
        shares = binned_shares(column, y[chosen], block.weights, line_of_row)
        bands = _several_lines(ax, values, table, lines, prob)
        if len(lines) <= len(SERIES):
            _points_by_line(ax, *shares, len(lines))
            bands += " Points are the shares that were seen, in bins of rows."
        up = up if len(chosen) > 1 else probability_name(model, classes[chosen[0]])
    elif by is None:
        modes = {name: mode for name, mode in answers_of(result).items() if name in ("mle", "map") and name != kind}
        complete = grid.dropna()
        designed = encoded(model, complete, offset, effects)
        curves = {
            name: pd.Series(fitted(mode, designed, at), complete.index).reindex(grid.index)
            for name, mode in reversed(modes.items())
        }
        responses(ax, spread_out(column) if is_label(column) else column, y, block.censoring, zorder=2)
        _one_line(ax, model, kind, values, table, curves, prob)
        bands = ""
    else:
        _points_by_line(ax, column, y, line_of_row, len(lines), block.censoring)
        bands = _several_lines(ax, values, table, lines, prob)
    if block.censoring is not None:
        bands += " The fit is of the response before censoring. A triangle is a bound, and points toward the value."
    if is_label(column):
        name_levels(ax, values)
    note = f"{bands} {_held(model, frame, varied, effects, extras)} {sampled}"
    label(ax, plain(x, 60), up, note=" ".join(note.split()))
    legend(ax, loc="best", title=plain(by or model.targets[0]) if by or classes else None)
    return ax


def _lines(frame: pd.DataFrame, by: str | None) -> tuple[Any, Array]:
    """The value of `by` for each line, and the line that each row is nearest to."""
    if by is None:
        return np.zeros(1), np.zeros(len(frame), int)
    column = frame[by]
    if is_label(column):
        column = column.cat.remove_unused_categories()
        levels = column.cat.categories
        if len(levels) > MOST_LINES:
            raise ModelError(f"{by!r} has too many levels for a line each: over {MOST_LINES}. See effects().")
        return pd.Categorical(levels, levels), column.cat.codes.to_numpy()
    values = np.unique(column)
    if len(values) > 5:
        values = np.unique(column.quantile([0.1, 0.5, 0.9], interpolation="nearest"))
    return values, np.abs(column.to_numpy()[:, None] - values).argmin(axis=1)


def _band(ax: Axes, across: Array, lower: Array, upper: Array, width: float | None, **look: Any) -> None:
    """With a width, a bar at each level."""
    if np.isnan(lower).all():
        return
    if width:
        ax.bar(across, upper - lower, width, lower, lw=0, **look)
    else:
        ax.fill_between(across, lower, upper, lw=0, **look)


def _one_line(
    ax: Axes, model: Model, kind: str, values: Any, table: pd.DataFrame, curves: dict[str, pd.Series], prob: float
) -> None:
    levels = isinstance(values, pd.Index)
    across = np.arange(len(values)) if levels else values
    bands = [("lower", "upper", 0.13, "a new observation"), ("mean_lower", "mean_upper", 0.35, "the mean")]
    for lower, upper, alpha, what in bands[int(model.likelihood.binary) :]:
        look: Look = {"color": COLORS[kind], "alpha": alpha, "label": f"{100 * prob:g}% for {what}"}
        _band(ax, across, table[lower], table[upper], 0.6 if levels else None, **look)
    for name, curve in (curves | {kind: table["mean"]}).items():
        shape: Look = {"ls": "", "marker": MARKERS[name], "mec": "white"} if levels else {"ls": LINES[name]}
        ax.plot(across, curve, color=COLORS[name], lw=2 if name == kind else 1.4, label=ANSWERS[name], **shape)


def _among_own_rows(table: pd.DataFrame, values: Array, column: pd.Series, line_of_row: Array) -> pd.DataFrame:
    """With gaps where a group's line has left its rows."""
    ends, step = column.groupby(line_of_row).agg(["min", "max"]).to_numpy(), values[1] - values[0]
    low, high = ends[:, [0]], ends[:, [1]]
    inside = (low == high) | ((values > low - step) & (values < high + step))
    return table.where(pd.Series(inside.ravel(), table.index), axis=0)


def _side_by_side(count: int) -> tuple[float, Array]:
    """At each level, the width of a line's bar and the shift of each. Many lines share one place."""
    width = 0.7 / count if count <= len(SERIES) else 0.0
    return width, width * (np.arange(count) - (count - 1) / 2)


def _points_by_line(
    ax: Axes, column: pd.Series, y: Array, line_of_point: Array, count: int, censoring: Array | None = None
) -> None:
    width, shifts = _side_by_side(count)
    places = spread_out(column, 0.35 * width or 0.2) + shifts[line_of_point] if is_label(column) else column
    responses(ax, places, y, censoring, np.resize(SERIES, count)[line_of_point], zorder=2)


def _several_lines(ax: Axes, values: Any, table: pd.DataFrame, lines: Any, prob: float) -> str:
    """Returns a sentence on what is drawn."""
    levels, named = isinstance(values, pd.Index), len(lines) <= len(SERIES)
    (width, shifts), colors = _side_by_side(len(lines)), np.resize(SERIES, len(lines))
    names = distinct(f"{line:.6g}" if isinstance(line, float) else line for line in lines)
    for at, name in enumerate(names):
        own = table.iloc[at * len(values) : (at + 1) * len(values)]
        across = np.arange(len(values)) + shifts[at] if levels else values
        if named:
            bar = width if levels else None
            _band(ax, across, own["mean_lower"], own["mean_upper"], bar, color=colors[at], alpha=0.22)
        # The space keeps Matplotlib from hiding a label that starts with an underscore.
        look: Look = {"lw": 2, "label": f" {name}"} if named else {"lw": 0.9, "alpha": 0.8}
        ax.plot(across, own["mean"], "o-" if levels else "-", color=colors[at], ms=4, gid=name, **look)
    if not named:
        return f"A line for each of {len(lines)} levels."
    return "" if table["mean_lower"].isna().all() else f"Bands are {100 * prob:g}% intervals for the mean."


def _held(model: Model, frame: pd.DataFrame, varied: list[str], effects: bool, extras: dict[str, float]) -> str:
    others = held_note(model, frame, varied, effects)
    sentences = [others, *(f"Held at its median: {name} = {value:.3g}." for name, value in extras.items())]
    if (others or "offset" in extras) and not model.likelihood.binary:
        sentences.append("The points are adjusted to match.")
    return " ".join(sentences)
