"""Standardized slopes, a row each."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regzoo.inference.results.estimate import Estimate
from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.comparison import ANSWERS
from regzoo.models.beside import CUTPOINTS, beside_coef
from regzoo.models.errors import ModelError
from regzoo.models.limits import whole_number
from regzoo.models.model import Model
from regzoo.models.types import Array

from .inputs import Result, fit_of, kind_of
from .names import plain
from .predictors import LinearPredictor, linear_predictors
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
        target: Which of several targets, by default the first; or of the classes, by default all; or "sigma" or
            "zero" for the slopes of that formula.
        ax: Where to draw.
    """
    fit = fit_of(result)
    kind, predictors = kind_of(fit), linear_predictors(fit.model, target)
    first = predictors[0]
    predictors = predictors if first.is_class else [first]
    if not len(first.slopes):
        raise ModelError(_NO_SLOPES)
    centre, lower, upper = np.hstack([_standardized(fit, own, prob)[:, first.slopes] for own in predictors])
    names, units = list(first.terms[first.slopes]), _units(first)
    if len(predictors) > 1:
        names = [f"{term}[{own.name}]" for own in predictors for term in names]
        units = f"log odds against {plain(fit.model.likelihood.classes[0], 20)} per sd of the term"
    shown = np.argsort(-np.abs(centre), kind="stable")[: whole_number("top", top)]
    ax, rows = panel(ax, 6.8, 1.5 + 0.24 * len(shown)), np.arange(len(shown))
    ax.barh(rows, centre[shown], 0.7, color=COLORS[kind], alpha=0.6)
    ax.hlines(rows, lower[shown], upper[shown], color=INK, lw=1.1)
    _name_rows(ax, names, shown, len(shown))
    lines = _NO_INTERVALS if np.isnan(lower).all() else f"Lines are {100 * prob:g}% intervals."
    if first.encoder.splines:
        lines += " Of a smooth, this shows only the straight part."
    label(ax, units, title=f"{ANSWERS[kind]} weights", note=f"{lines} {_omitted(len(shown), len(names))}")
    return ax


def forest(answers: dict[str, Any], slopes: dict[LinearPredictor, Array], cutpoints: bool, ax: Axes | None) -> Figure:
    """`slopes` holds positions among each predictor's terms. The cutpoints get a panel of their own."""
    if not slopes:
        raise ModelError(_NO_SLOPES)
    values = {own: {kind: _standardized(fit, own, 0.89) for kind, fit in answers.items()} for own in slopes}
    whole = ax is None and len(slopes) == 1
    shown = _largest(slopes, values, MOST_ROWS if whole else ROWS_PER_PANEL)
    jobs = [
        (own, run)
        for own, rows in shown.items()
        for run in np.array_split(rows, 1 if is_narrow() else -(-len(rows) // ROWS_PER_PANEL))
    ]
    first, room = jobs[0][0], max(len(run) for _, run in jobs)
    room = max(room, len(first.model.likelihood.classes) - 1) if cutpoints else room
    count, longest = len(jobs) + cutpoints, max(min(len(name), 32) for own, run in jobs for name in own.terms[run])
    height = 0.7 + (0.19 if room > 20 else 0.3) * room
    axes = panels(count, 3, (3.7 if count > 1 else 6.0) + 0.07 * longest, height) if ax is None else [panel(ax)]
    for own, (predictor, run) in zip(axes, jobs, strict=False):
        for kind, numbers in reversed(values[predictor].items()):
            _draw_answer(own, kind, numbers[:, run], alone=len(answers) == 1)
        _name_rows(own, predictor.terms, run, room)
        label(own, _units(predictor, 20, "\n" if count > 1 and not predictor.model.likelihood.additive else " "))
        if whole and own is not axes[0]:
            own.sharex(axes[0])
    if cutpoints:
        _draw_cutpoints(axes[-1], first.model, answers, room)
    axes[0].autoscale(axis="x")
    bare = all(np.isnan(numbers[1]).all() for numbers in values[first].values())
    lines = f"Standardized slopes. {_NO_INTERVALS}" if bare else "Standardized slopes, with 89% intervals."
    note = f"{lines} {_omitted(len(shown[first]), len(slopes[first]))}"
    if ax is None:
        caption(figure_of(axes[0]), note)
    else:
        label(ax, _units(first), note=note)
    legend(figure_of(axes[0]) if ax is None else ax)
    return figure_of(axes[0])


def _largest(
    slopes: dict[LinearPredictor, Array], values: dict[LinearPredictor, dict[str, Array]], most: int
) -> dict[LinearPredictor, Array]:
    """By the fullest answer. Targets and classes show the same terms."""
    sizes: dict[str, Array] = {}
    for own, rows in slopes.items():
        size = np.abs(list(values[own].values())[-1][0, rows]) / (own.model.response_sd[own.target] or 1.0)
        sizes[own.further] = np.maximum(size, sizes.get(own.further, 0.0))
    return {own: rows[np.sort(np.argsort(-sizes[own.further])[:most])] for own, rows in slopes.items()}


def _draw_cutpoints(ax: Axes, model: Model, answers: dict[str, Any], room: int) -> None:
    cutpoints = beside_coef(model)[CUTPOINTS]
    for kind, fit in reversed(answers.items()):
        numbers = fit.summary().loc[cutpoints.rows, ["mean", "lower", "upper"]].to_numpy().T
        _draw_answer(ax, kind, np.where(np.isfinite(numbers), numbers, np.nan), alone=len(answers) == 1)
    name_rows(ax, tick_names(cutpoints.labels), room)
    label(ax, "cutpoint, where all terms are zero")


def _draw_answer(ax: Axes, kind: str, numbers: Array, alone: bool) -> None:
    centre, lower, upper = numbers
    shift = 0.0 if alone else {"mle": -0.24, "map": -0.24, "posterior": 0.0}.get(kind, 0.24)
    rows, color = np.arange(len(centre)) + shift, COLORS[kind]
    if alone or kind not in ("mle", "map"):
        ax.hlines(rows, lower, upper, color=color, lw=2 if shift == 0 else 1.2)
    # A hollow MLE leaves a MAP in the same place visible.
    face, size = ("none", 5.5) if kind == "mle" else (color, 4.2 if shift == 0 else 3.2)
    ax.plot(centre, rows, MARKERS[kind], color=color, mfc=face, ms=size, label=ANSWERS[kind])


def _standardized(fit: Fit, predictor: LinearPredictor, prob: float) -> Array:
    """The centre, lower and upper bound of each term."""
    values = predictor.with_bounds(fit, predictor.coordinates.to_weights, prob)
    if isinstance(fit, Estimate):
        # A coefficient that the penalty holds at zero has no interval.
        free = np.isfinite(fit.mode.curvature[predictor.target]).astype(float)
        values[1:] = np.where(predictor.of_theta(predictor.coordinates.to_coef).squared(free) == 0, np.nan, values[1:])
    return values


def _name_rows(ax: Axes, terms: Iterable[str], shown: Array, room: int) -> None:
    names = tick_names(terms)
    name_rows(ax, [names[at] for at in shown], room)
    ax.axvline(0, color=FAINT, lw=1, zorder=1)


def _units(predictor: LinearPredictor, most: int = 32, gap: str = " ") -> str:
    return f"{predictor.axis_label(most)}{gap}per sd of the term"


def _omitted(shown: int, count: int) -> str:
    return f"These are the largest {shown:,} of {count:,}." if shown < count else ""
