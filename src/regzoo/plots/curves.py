"""What a fit predicts as one or two predictors vary."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.comparison import ANSWERS
from regzoo.models.data.block import Block
from regzoo.models.errors import ModelError
from regzoo.models.model import Model
from regzoo.models.types import Array

from .inputs import Result, answers_of, fit_of, kind_of, linear_predictor, positions, target_at
from .style import (
    COLORS,
    LINES,
    MARKERS,
    SERIES,
    Look,
    drawn_rows,
    figure_of,
    label,
    legend,
    panel,
    plain,
    points,
)
from .variables import by_influence, encoded, holding_others, is_label, raw_predictors

_HELD = "Other predictors are held at their median or commonest level."


def fit(
    result: Result,
    x: str | None = None,
    *,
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
        data: The table that the model was built from, if it keeps a column only as a spline or the like.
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
    x = by_influence(best, frame, at)[0] if x is None else x
    positions("predictor", x, list(frame.columns))
    column, levels, extras = frame[x], is_label(frame[x]), _typical_extras(model, block)
    values = column.cat.categories if levels else np.linspace(column.min(), column.max(), 150)
    grid = holding_others(frame, {x: pd.Categorical(values) if levels else values})
    table = best.predict(grid, prob, **extras)
    table = table.xs(model.targets[at], axis=1, level=1) if model.likelihood.multivariate else table
    at_typical = encoded(model, holding_others(frame, {x: column.array}), extras.get("offset", 0.0))
    y = _moved_response(best, block, at_typical, at)

    ax, across = panel(ax), np.arange(len(values)) if levels else values
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(rows))
    points(ax, column.cat.codes + jitter if levels else column, y, zorder=2)
    bands = [("lower", "upper", 0.13, "a new observation"), ("mean_lower", "mean_upper", 0.35, "the mean")]
    for lower, upper, alpha, what in bands[int(model.likelihood.binary) :]:
        if table[lower].isna().all():
            continue
        look: Look = {"color": COLORS[kind], "alpha": alpha, "lw": 0, "label": f"{100 * prob:g}% for {what}"}
        if levels:
            ax.bar(across, table[upper] - table[lower], 0.6, table[lower], **look)
        else:
            ax.fill_between(across, table[lower], table[upper], **look)
    curves = {
        name: model.likelihood.mean(linear_predictor(mode, encoded(model, grid, extras.get("offset", 0.0)), at))
        for name, mode in answers_of(result).items()
        if name in ("mle", "map")
    }
    for name, curve in (dict(reversed(curves.items())) | {kind: table["mean"]}).items():
        shape: Look = {"ls": "", "marker": MARKERS[name], "mec": "white"} if levels else {"ls": LINES[name]}
        ax.plot(across, curve, color=COLORS[name], lw=2 if name == kind else 1.4, label=ANSWERS[name], **shape)
    if levels:
        ax.use_sticky_edges = False
        slant: Look = {"rotation": 40, "ha": "right"} if sum(map(len, values)) > 60 else {}
        ax.set_xticks(across, [plain(level, 20) for level in values], **slant)
    label(ax, plain(x, 60), _response(model, at), note=f"{_held(model, frame, extras)} {sampled}")
    legend(ax, loc="best")
    return ax


def boundary(
    result: Result,
    terms: Iterable[str] | None = None,
    *,
    data: Any = None,
    prob: float = 0.89,
    ax: Axes | None = None,
) -> Axes:
    """A logistic model's probability over two predictors, and the line where it is one half.

    Args:
        result: Any result of a logistic model.
        terms: Two numeric columns of the data; by default those with most weight.
        data: As in `fit`.
        prob: The dotted lines enclose the places whose interval of this probability holds one half.
        ax: Where to draw.
    """
    best = fit_of(result)
    model, color = best.model, COLORS[kind_of(best)]
    if not model.likelihood.binary:
        raise ModelError("Only a logistic model has a decision boundary. Use fit().")
    rows, sampled = drawn_rows(model.n)
    block, frame = model.rows.loaded("This plot").block[rows], raw_predictors(model, rows, data)
    numeric = [name for name in by_influence(best, frame, 0) if frame[name].nunique() > 1]
    numeric = [name for name in numeric if not is_label(frame[name])]
    pair = numeric[:2] if terms is None else [numeric[i] for i in positions("numeric predictor", terms, numeric)]
    if len(pair) != 2:
        raise ModelError("A boundary needs exactly two numeric predictors. For one, use fit().")
    mesh = np.meshgrid(*(np.linspace(frame[name].min(), frame[name].max(), 50) for name in pair))
    grid = holding_others(frame, {name: values.ravel() for name, values in zip(pair, mesh, strict=True)})
    table = best.predict(grid, prob, **_typical_extras(model, block))
    mean, lower, upper = (table[name].to_numpy().reshape(50, 50) for name in ("mean", "mean_lower", "mean_upper"))

    ax, ends = panel(ax, 6.8, 5.0), (SERIES[3], SERIES[0])
    shades = LinearSegmentedColormap.from_list("probability", [ends[0], "white", ends[1]])
    filled = ax.contourf(*mesh, mean, np.linspace(0, 1, 11), cmap=shades, alpha=0.3)
    bar = figure_of(ax).colorbar(filled, ax=ax, fraction=0.04, pad=0.02)
    bar.set_label(_response(model, 0), fontsize=9.5)
    bar.ax.tick_params(labelsize=8.5)
    bar.ax.spines[:].set_visible(False)
    for surface, style, width in ((mean, "-", 2.0), (lower, ":", 1.3), (upper, ":", 1.3)):
        if surface.min() < 0.5 < surface.max():
            lines = ax.contour(*mesh, surface, [0.5], colors=color, linestyles=style, linewidths=width)
            lines.set_gid("boundary" if surface is mean else "interval")
    success = _share(block) >= 0.5
    names = model.encoder.outcomes or ("under half succeed", "at least half succeed")
    for chosen, name, shade, marker in zip((~success, success), names, ends, "o^", strict=True):
        own = frame[chosen]
        # The space keeps Matplotlib from hiding a label that starts with an underscore.
        look = {"color": shade, "marker": marker, "alpha": 0.75, "clip_on": False, "label": f" {plain(name)}"}
        points(ax, own[pair[0]], own[pair[1]], **look)
    note = f"The line is at probability one half, within its {100 * prob:g}% interval (dotted)."
    note = "The line is at probability one half." if np.isnan(lower).all() else note
    label(ax, plain(pair[0], 50), plain(pair[1], 44), note=f"{note} {_HELD * (frame.shape[1] > 2)} {sampled}")
    legend(ax, loc="best")
    return ax


def _typical_extras(model: Model, block: Block) -> dict[str, float]:
    """Frequencies and sampling weights do not bear on a new observation."""
    extras = {
        "offset": block.offset,
        "weights": block.weights if model.likelihood.additive and not model.has_sampling_weights else None,
    }
    return {name: float(np.median(values)) for name, values in extras.items() if values is not None}


def _share(block: Block) -> Array:
    return block.response if block.trials is None else block.response / np.where(block.trials, block.trials, np.nan)


def _moved_response(best: Fit, block: Block, at_typical: Block, target: int) -> Array:
    """Partial residuals: each response, less what the other predictors and the offset add to it."""
    if best.model.likelihood.binary:
        return _share(block)
    likelihood, y = best.model.likelihood, block.y[:, target]
    there, here = (likelihood.mean(linear_predictor(best, rows, target)) for rows in (at_typical, block))
    return y + there - here if likelihood.additive else y * there / here


def _response(model: Model, target: int) -> str:
    if model.success:
        return f"P({plain(model.targets[0], 20)} = {plain(model.success, 18)})"
    return "probability of success" if model.likelihood.binary else plain(model.targets[target], 44)


def _held(model: Model, frame: pd.DataFrame, extras: dict[str, float]) -> str:
    sentences = [_HELD] * (frame.shape[1] > 1)
    sentences += [f"Held at its median: {name} = {value:.3g}." for name, value in extras.items()]
    adjusted = (frame.shape[1] > 1 or "offset" in extras) and not model.likelihood.binary
    return " ".join(sentences + ["The points are adjusted to match."] * adjusted)
