"""The answers for each coefficient, one over another."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from regzoo.inference.results.fit import stacked
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import ANSWERS, compare
from regzoo.models.errors import ModelError
from regzoo.models.model import Model
from regzoo.models.types import Array

from .forest import forest
from .inputs import Result, answers_of, link_scale, model_of, positions, target_at
from .names import distinct
from .style import (
    COLORS,
    FAINT,
    LINES,
    MARKERS,
    caption,
    figure_of,
    is_narrow,
    legend,
    panel,
    panels,
)

MOST_DENSITIES = 16
# Past this the panels could not be read, even if they were asked for.
DENSITY_LIMIT = 120


def coefficients(
    result: Model | Result,
    terms: str | Iterable[str] | None = None,
    *,
    form: Literal["auto", "density", "forest"] = "auto",
    target: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The MLE, the MAP and the posterior of each coefficient, with the closed-form density over the draws.

    Args:
        result: A comparison. A model or a posterior is compared first; any other result is drawn alone.
        terms: The terms to draw; by default all.
        form: "density" gives each coefficient a panel, in your units. "forest" gives each slope a row,
            standardized so that the rows can share an axis. "auto" is "density" up to 16 coefficients.
        target: Draw only this one of several targets.
        ax: Where to draw the density of one coefficient, or the forest of one target.
    """
    model = model_of(result)
    if form not in ("auto", "density", "forest"):
        raise ModelError(f"form must be 'auto', 'density' or 'forest', not {form!r}.")
    chosen = list(range(len(model.terms))) if terms is None else positions("term", terms, list(model.terms))
    targets = list(range(len(model.targets))) if target is None else [target_at(model, target)]
    cells = [(term, own) for term in chosen for own in targets]
    slopes = [term for term in chosen if term >= model.intercept]
    crowded = len(cells) > (MOST_DENSITIES if ax is None else 1)
    as_forest = form == "forest" or (form == "auto" and crowded and bool(slopes))
    if ax is not None and len(targets if as_forest else cells) > 1:
        raise ModelError("ax= holds one panel. Choose one with terms= and target=, or leave ax= out.")
    if not as_forest and len(cells) > DENSITY_LIMIT:
        raise ModelError(f"{len(cells):,} panels are too many to read. Use terms=, or form='forest'.")

    answers = answers_of(compare(result, seed=0) if isinstance(result, Model | Posterior) else result)
    if as_forest:
        return forest(model, answers, slopes, targets, ax)
    columns = len(targets) if 2 < len(targets) <= 4 else 3 if len(cells) in (3, 5, 6, 9) else 4
    axes = (
        panels(len(cells), columns, 2.5, 1.75 if len(cells) > 4 or is_narrow() else 2.3) if ax is None else [panel(ax)]
    )
    spreads = _spreads(answers)
    names, target_names = (distinct(own, 18 if is_narrow() else 28) for own in (model.terms, model.targets))
    for own, (term, at) in zip(axes, cells, strict=True):
        _density(own, model, answers, term, at, spreads[term * len(model.targets) + at])
        title = names[term] + (f"\n{target_names[at]}" if model.likelihood.multivariate else "")
        own.set_title(title, loc="left", fontsize=8.5 if is_narrow() else 9.5, fontweight="bold")
    if ax is None:
        scale = "the data's units" if model.likelihood.additive else f"{link_scale(model)} for each unit of the term"
        caption(figure_of(axes[0]), f"Coefficients are in {scale}. A grey line marks zero, where it is in view.")
    legend(figure_of(axes[0]) if ax is None else ax)
    return figure_of(axes[0])


def _spreads(answers: dict[str, Any]) -> Array:
    """For each coefficient, a range that holds nearly all of the fullest answer."""
    kind, fit = list(answers.items())[-1]
    table = fit.summary(0.998) if kind == "posterior" else fit.interval(0.998)
    return table[["lower", "upper"]].to_numpy()


def _density(ax: Axes, model: Model, answers: dict[str, Any], term: int, target: int, spread: Array) -> None:
    name, cell = model.terms[term], term * len(model.targets) + target
    modes = {kind: stacked(answers[kind].coef).iloc[cell] for kind in ("mle", "map") if kind in answers}
    ends = np.array([*spread, *modes.values()])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    margin = 0.06 * (high - low) or 0.1 * abs(low) or 1.0
    # A distant MLE must not leave the density with too few points.
    near = np.linspace(spread[0], spread[1], 120)
    grid = np.union1d(np.linspace(low - margin, high + margin, 120), near[np.isfinite(near)])

    if posterior := answers.get("posterior"):
        draws = _draws(posterior, term, target)
        counts, edges = np.histogram(draws, 40, tuple(spread))
        heights = counts / (len(draws) * np.diff(edges))
        ax.stairs(heights, edges, fill=True, color=COLORS["posterior"], alpha=0.45, label="Posterior draws")
    if exact := answers.get("closed_form"):
        density = np.ravel(exact.density(name, grid, model.targets[target]))
        ax.plot(grid, density, color=COLORS["closed_form"], lw=1.8, label=ANSWERS["closed_form"])
    if normal := answers.get("laplace"):
        density = norm.pdf(grid, stacked(normal.mean).iloc[cell], stacked(normal.sd).iloc[cell])
        ax.plot(grid, density, color=COLORS["laplace"], ls=LINES["laplace"], label=ANSWERS["laplace"])
    for kind, value in modes.items():
        # The MLE is taller and dashed, so that both show when they coincide.
        ax.axvline(
            value, ymax=0.96 if kind == "mle" else 0.86, color=COLORS[kind], ls=LINES[kind], lw=1.5,
            marker=MARKERS[kind], markevery=[1], ms=5, label=ANSWERS[kind], zorder=4 if kind == "mle" else 3,
        )  # fmt: skip
    ax.axvline(0, color=FAINT, lw=1, zorder=0)
    ax.set(xlim=(low - margin, high + margin), ylim=(0, ax.get_ylim()[1] * 1.2), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=3 if is_narrow() else 4)
    ax.ticklabel_format(axis="x", scilimits=(-3, 5))


def _draws(posterior: Posterior, term: int, target: int) -> Array:
    coef = posterior.variables["coef"]
    return coef.reshape(len(posterior.flat_theta), len(posterior.model.terms), -1)[:, term, target]
