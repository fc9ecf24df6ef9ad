"""What a fit predicts as one predictor varies."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.comparison import ANSWERS
from regzoo.models.data.block import Block
from regzoo.models.errors import ModelError
from regzoo.models.formula.parsing import columns_of
from regzoo.models.model import Model
from regzoo.models.types import Array

from .holding import held_note, holding_others, response_name, share, typical_extras
from .inputs import Result, answers_of, fit_of, kind_of, linear_predictor, positions, target_at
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
    points,
    spread_out,
)
from .variables import by_influence, encoded, is_label, raw_predictors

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

    A logistic model gives the probability, with the first band only, which a lasso's MAP lacks. Other
    predictors are held at their median or commonest level, and the points are moved to where the fit would put them
    at those values.

    Args:
        result: Any result. A comparison adds the curves of the MLE and the MAP.
        x: The column of the data to vary; by default the numeric one with most weight.
        by: A predictor or a grouping factor: a line for each of its levels, or for a low, a middle and a high value.
            Group effects are at zero unless `x` or `by` is a grouping factor.
        data: The table that the model was built from. A fit that was loaded or pickled needs it for a column that
            it keeps only as a spline or the like.
        prob: The probability of each band.
        target: Which of several targets; by default the first.
        ax: Where to draw.
    """
    best = fit_of(result)
    model, kind, at = best.model, kind_of(best), target_at(best.model, target)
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
    grouping = {name for group in model.encoder.groups for name in columns_of(group.grouping.by)}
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
    offset = extras.get("offset", 0.0)
    at_typical = encoded(model, holding_others(model, frame, {x: column.array} | own_line), offset, effects)
    y = _moved_response(best, block, at_typical, at)

    ax = panel(ax)
    if by is None:
        modes = {name: mode for name, mode in answers_of(result).items() if name in ("mle", "map") and name != kind}
        complete = grid.dropna()
        designed = encoded(model, complete, offset, effects)
        curves = {
            name: pd.Series(model.likelihood.mean(linear_predictor(mode, designed, at)), complete.index).reindex(
                grid.index
            )
            for name, mode in reversed(modes.items())
        }
        points(ax, spread_out(column) if is_label(column) else column, y, zorder=2)
        _one_line(ax, model, kind, values, table, curves, prob)
        bands = ""
    else:
        bands = _several_lines(ax, column, y, values, table, lines, line_of_row, prob)
    if is_label(column):
        name_levels(ax, values)
    note = f"{bands} {_held(model, frame, varied, effects, extras)} {sampled}"
    label(ax, plain(x, 60), response_name(model, at), note=" ".join(note.split()))
    legend(ax, loc="best", title=None if by is None else plain(by))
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


def _several_lines(
    ax: Axes, column: pd.Series, y: Array, values: Any, table: pd.DataFrame, lines: Any, line_of_row: Array, prob: float
) -> str:
    """Returns a sentence on what is drawn."""
    levels, named = is_label(column), len(lines) <= len(SERIES)
    width = 0.7 / len(lines) if levels and named else 0.0
    shifts = width * (np.arange(len(lines)) - (len(lines) - 1) / 2)
    colors = np.resize(SERIES, len(lines))
    places = spread_out(column, 0.35 * width or 0.2) + shifts[line_of_row] if levels else column
    points(ax, places, y, color=colors[line_of_row], zorder=2)
    names = distinct(f"{line:.6g}" if isinstance(line, float) else line for line in lines)
    for at, name in enumerate(names):
        own = table.iloc[at * len(values) : (at + 1) * len(values)]
        across = np.arange(len(values)) + shifts[at] if levels else values
        if not levels and lines.dtype == "category" and np.ptp(seen := column[line_of_row == at].to_numpy()):
            # A group's line stays among its own rows.
            step = values[1] - values[0]
            own = own.where(pd.Series((values > seen.min() - step) & (values < seen.max() + step), own.index), axis=0)
        if named:
            _band(ax, across, own["mean_lower"], own["mean_upper"], width, color=colors[at], alpha=0.22)
        # The space keeps Matplotlib from hiding a label that starts with an underscore.
        look: Look = {"lw": 2, "label": f" {name}"} if named else {"lw": 0.9, "alpha": 0.8}
        ax.plot(across, own["mean"], "o-" if levels else "-", color=colors[at], ms=4, gid=name, **look)
    return f"Bands are {100 * prob:g}% intervals for the mean." if named else f"A line for each of {len(lines)} levels."


def _moved_response(best: Fit, block: Block, at_typical: Block, target: int) -> Array:
    """Partial residuals: each response, less what the other predictors and the offset add to it."""
    if best.model.likelihood.binary:
        return share(block)
    likelihood, y = best.model.likelihood, block.y[:, target]
    there, here = (likelihood.mean(linear_predictor(best, rows, target)) for rows in (at_typical, block))
    return y + there - here if likelihood.additive else y * there / here


def _held(model: Model, frame: pd.DataFrame, varied: list[str], effects: bool, extras: dict[str, float]) -> str:
    others = held_note(model, frame, varied, effects)
    sentences = [others, *(f"Held at its median: {name} = {value:.3g}." for name, value in extras.items())]
    if (others or "offset" in extras) and not model.likelihood.binary:
        sentences.append("The points are adjusted to match.")
    return " ".join(sentences)
