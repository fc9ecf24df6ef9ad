"""Standardized slopes, a row each."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regzoo.inference.results.estimate import Estimate
from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.comparison import ANSWERS
from regzoo.models.errors import ModelError
from regzoo.models.limits import whole_number
from regzoo.models.model import Model
from regzoo.models.types import Array

from .inputs import Result, fit_of, kind_of, link_scale, target_at, with_bounds
from .style import (
    COLORS,
    FAINT,
    INK,
    MARKERS,
    caption,
    figure_of,
    is_narrow,
    label,
    legend,
    name_rows,
    panel,
    panels,
    tick_names,
)

MOST_ROWS = 150
ROWS_PER_PANEL = 50
_NO_INTERVALS = "This estimate has no intervals; the posterior has."
_NO_SLOPES = "There are no slopes to draw, only the intercept. Use coefficients() for that."


def weights(
    result: Result, top: int = 30, *, prob: float = 0.89, target: str | None = None, ax: Axes | None = None
) -> Axes:
    """The standardized slopes, largest first, with their intervals.

    Args:
        result: Any result.
        top: How many to draw at most.
        prob: The probability of each interval.
        target: Which of several targets; by default the first.
        ax: Where to draw.
    """
    fit = fit_of(result)
    model, kind, at = fit.model, kind_of(fit), target_at(fit.model, target)
    centre, lower, upper = _standardized(fit, prob)[:, at]
    slopes = np.arange(int(model.intercept), len(model.terms))
    if not len(slopes):
        raise ModelError(_NO_SLOPES)
    shown = slopes[np.argsort(-np.abs(centre[slopes]), kind="stable")][: whole_number("top", top)]
    ax, rows = panel(ax, 6.8, 1.5 + 0.24 * len(shown)), np.arange(len(shown))
    ax.barh(rows, centre[shown], 0.7, color=COLORS[kind], alpha=0.6)
    ax.hlines(rows, lower[shown], upper[shown], color=INK, lw=1.1)
    _name_rows(ax, model, shown, len(shown))
    lines = _NO_INTERVALS if np.isnan(lower).all() else f"Lines are {100 * prob:g}% intervals."
    if model.encoder.splines:
        lines += " Of a smooth, this shows only the straight part."
    note = f"{lines} {_omitted(len(shown), len(slopes))}"
    label(ax, _units(model, at), title=f"{ANSWERS[kind]} weights", note=note)
    return ax


def forest(model: Model, answers: dict[str, Any], slopes: list[int], targets: list[int], ax: Axes | None) -> Figure:
    if not slopes:
        raise ModelError(_NO_SLOPES)
    values = {kind: _standardized(fit, 0.89) for kind, fit in answers.items()}
    centres = list(values.values())[-1][0][targets][:, slopes]
    size = np.abs(centres / np.where(model.response_sd > 0, model.response_sd, 1)[targets, None]).max(axis=0)
    whole = ax is None and len(targets) == 1
    shown = np.array(slopes)[np.sort(np.argsort(-size)[: MOST_ROWS if whole else ROWS_PER_PANEL])]
    runs = np.array_split(shown, 1 if is_narrow() else -(-len(shown) // ROWS_PER_PANEL))
    jobs = [(target, run) for target in targets for run in runs]
    height = 0.7 + (0.19 if len(runs[0]) > 20 else 0.3) * len(runs[0])
    width = (3.7 if len(jobs) > 1 else 6.0) + 0.07 * max(min(len(name), 32) for name in model.terms[shown])
    axes = panels(len(jobs), 3, width, height) if ax is None else [panel(ax)]
    for own, (target, run) in zip(axes, jobs, strict=True):
        for kind, numbers in reversed(values.items()):
            _draw_answer(own, kind, numbers[:, target][:, run], alone=len(values) == 1)
        _name_rows(own, model, run, len(runs[0]))
        label(own, _units(model, target, 20))
        if whole and own is not axes[0]:
            own.sharex(axes[0])
    axes[0].autoscale(axis="x")
    bare = all(np.isnan(numbers[1]).all() for numbers in values.values())
    lines = f"Standardized slopes. {_NO_INTERVALS}" if bare else "Standardized slopes, with 89% intervals."
    note = f"{lines} {_omitted(len(shown), len(slopes))}"
    if ax is None:
        caption(figure_of(axes[0]), note)
    else:
        label(ax, _units(model, targets[0]), note=note)
    legend(figure_of(axes[0]) if ax is None else ax)
    return figure_of(axes[0])


def _draw_answer(ax: Axes, kind: str, numbers: Array, alone: bool) -> None:
    centre, lower, upper = numbers
    shift = 0.0 if alone else {"mle": -0.24, "map": -0.24, "posterior": 0.0}.get(kind, 0.24)
    rows, color = np.arange(len(centre)) + shift, COLORS[kind]
    if alone or kind not in ("mle", "map"):
        ax.hlines(rows, lower, upper, color=color, lw=2 if shift == 0 else 1.2)
    # A hollow MLE leaves a MAP in the same place visible.
    face, size = ("none", 5.5) if kind == "mle" else (color, 4.2 if shift == 0 else 3.2)
    ax.plot(centre, rows, MARKERS[kind], color=color, mfc=face, ms=size, label=ANSWERS[kind])


def _standardized(fit: Fit, prob: float) -> Array:
    """The centre, lower and upper bounds, each as target by term."""
    values = with_bounds(fit, fit.model.coordinates.to_weights, prob)
    if isinstance(fit, Estimate):
        # A coefficient that the penalty holds at zero has no interval.
        values[1:] = np.where(fit.pinned, np.nan, values[1:])
    return values


def _name_rows(ax: Axes, model: Model, shown: Array, room: int) -> None:
    names = tick_names(model.terms)
    name_rows(ax, [names[at] for at in shown], room)
    ax.axvline(0, color=FAINT, lw=1, zorder=1)


def _units(model: Model, target: int, most: int = 32) -> str:
    return f"{link_scale(model, target, most)} per sd of the term"


def _omitted(shown: int, count: int) -> str:
    return f"These are the largest {shown:,} of {count:,}." if shown < count else ""
