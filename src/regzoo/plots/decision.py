"""The probabilities of a binary response or of classes, over two predictors."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from regzoo.models.data.block import Block
from regzoo.models.errors import ModelError
from regzoo.models.model import Model
from regzoo.models.types import Array

from .holding import held_note, holding_others, response_name, share, typical_extras
from .inputs import Result, fit_of, kind_of, positions
from .names import distinct, plain
from .style import (
    COLORS,
    SERIES,
    drawn_rows,
    figure_of,
    label,
    legend,
    panel,
    points,
)
from .variables import by_influence, grouping_columns, is_label, raw_predictors


def boundary(
    result: Result,
    terms: Iterable[str] | None = None,
    *,
    data: Any = None,
    prob: float = 0.89,
    ax: Axes | None = None,
) -> Axes:
    """A logistic model's probability over two predictors, and the line where it is one half.

    For classes, the region in which each is the most probable.

    Args:
        result: Any result of a logistic, categorical or ordinal model.
        terms: Two numeric columns of the data; by default those with most weight.
        data: As in `fit`.
        prob: The dotted lines enclose the places whose interval of this probability holds one half.
        ax: Where to draw.
    """
    best = fit_of(result)
    model, color, classes = best.model, COLORS[kind_of(best)], best.model.likelihood.classes
    if not (model.likelihood.binary or classes):
        raise ModelError("Only a logistic model, or one of classes, has a decision boundary. Use fit().")
    if len(classes) > len(SERIES):
        raise ModelError(f"{len(classes)} classes are too many to tell by colour. Use fit(target=).")
    rows, sampled = drawn_rows(model.n)
    block, frame = model.rows.loaded("This plot").block[rows], raw_predictors(model, rows, data)
    numeric = [name for name in by_influence(best, frame, 0) if frame[name].nunique() > 1]
    numeric = [name for name in numeric if not is_label(frame[name]) and name not in grouping_columns(model)]
    pair = numeric[:2] if terms is None else [numeric[i] for i in positions("numeric predictor", terms, numeric)]
    if len(pair) != 2:
        raise ModelError("A boundary needs exactly two numeric predictors. For one, use fit().")
    mesh = np.meshgrid(*(np.linspace(frame[name].min(), frame[name].max(), 50) for name in pair))
    grid = holding_others(model, frame, {name: values.ravel() for name, values in zip(pair, mesh, strict=True)})
    table = best.predict(grid, prob, effects=False, **typical_extras(model, block))

    ax, observed = panel(ax, 6.8, 5.0), frame[pair].to_numpy()
    if classes:
        note = _regions(ax, mesh, table, observed, block)
    else:
        note = _probability(ax, mesh, table, observed, block, model, color, prob)
    held = held_note(model, frame, pair, effects=False)
    across, up = distinct(pair, 44)
    label(ax, across, up, note=f"{note} {held} {sampled}")
    legend(ax, loc="best")
    return ax


def _regions(ax: Axes, mesh: Any, table: pd.DataFrame, observed: Array, block: Block) -> str:
    """Returns a sentence on what is drawn."""
    probabilities = table["mean"].to_numpy().T.reshape(-1, *mesh[0].shape)
    for at, name in enumerate(distinct(table["mean"].columns)):
        lead = probabilities[at] - np.delete(probabilities, at, axis=0).max(axis=0)
        if lead.max() > 0:
            ax.contourf(*mesh, lead, [0, 1], colors=[SERIES[at]], alpha=0.18).set_gid(name)
        _outcomes(ax, observed[block.response == at], name, SERIES[at], "o^sDv<>P"[at])
    return "Each shade is where its class is the most probable."


def _outcomes(ax: Axes, places: Array, name: str, color: str, marker: str) -> None:
    # The space keeps Matplotlib from hiding a label that starts with an underscore.
    points(ax, *places.T, color=color, marker=marker, alpha=0.75, clip_on=False, label=f" {name}")


def _probability(
    ax: Axes, mesh: Any, table: pd.DataFrame, observed: Array, block: Block, model: Model, color: str, prob: float
) -> str:
    """Returns a sentence on what is drawn."""
    mean, lower, upper = (table[name].to_numpy().reshape(50, 50) for name in ("mean", "mean_lower", "mean_upper"))
    ends = SERIES[3], SERIES[0]
    shades = LinearSegmentedColormap.from_list("probability", [ends[0], "white", ends[1]])
    filled = ax.contourf(*mesh, mean, np.linspace(0, 1, 11), cmap=shades, alpha=0.3)
    bar = figure_of(ax).colorbar(filled, ax=ax, fraction=0.04, pad=0.02)
    bar.set_label(response_name(model, 0), fontsize=9.5)
    bar.ax.tick_params(labelsize=8.5)
    bar.ax.spines[:].set_visible(False)
    for surface, style, width in ((mean, "-", 2.0), (lower, ":", 1.3), (upper, ":", 1.3)):
        if surface.min() < 0.5 < surface.max():
            lines = ax.contour(*mesh, surface, [0.5], colors=color, linestyles=style, linewidths=width)
            lines.set_gid("boundary" if surface is mean else "interval")
    success = share(block) >= 0.5
    names = model.encoder.outcomes or ("under half succeed", "at least half succeed")
    for chosen, name, shade, marker in zip((~success, success), names, ends, "o^", strict=True):
        _outcomes(ax, observed[chosen], plain(name), shade, marker)
    if np.isnan(lower).all():
        return "The line is at probability one half."
    return f"The line is at probability one half, within its {100 * prob:g}% interval (dotted)."
