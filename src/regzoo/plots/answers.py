"""The answers for each coefficient, one over another."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import ANSWERS, compare
from regzoo.models.beside import CUTPOINTS, beside_coef
from regzoo.models.errors import ModelError
from regzoo.models.model import Model
from regzoo.models.types import Array

from .forest import forest
from .inputs import Result, answers_of, model_of, positions
from .names import distinct, short
from .predictors import LinearPredictor, linear_predictors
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


@dataclass(frozen=True)
class _Cell:
    """One coefficient or cutpoint.

    Attributes:
        name: What `terms=` calls it.
        variable: The name of its draws.
        at: Its position among the values of that variable.
        row: Its position in a summary.
        term: Its position among its predictor's terms. A cutpoint has none.
    """

    name: str
    variable: str
    at: int
    row: int
    predictor: LinearPredictor
    term: int | None


def _cells(model: Model, predictors: list[LinearPredictor]) -> list[_Cell]:
    """Of these predictors, in the order of a summary."""
    width = 1 if model.coef_columns is None else len(model.coef_columns)
    cells = []
    for term, name in enumerate(model.terms):
        for own in predictors:
            if not own.further:
                at = term * width + own.target + own.part
                cells.append(_Cell(name, "coef", at, at, own, term))
    start = len(model.terms) * width
    for kind, beside in beside_coef(model).items():
        for own in predictors:
            if kind in (own.further, CUTPOINTS):
                cells += [
                    _Cell(name, beside.name, at, start + at, own, at if own.further else None)
                    for at, name in enumerate(beside.rows)
                ]
        start += len(beside.rows)
    return cells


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
        terms: The terms to draw; by default all. Those of further predictors, and cutpoints, go by their rows in
            `summary()`, such as "sigma: x".
        form: "density" gives each coefficient a panel, in your units. "forest" gives each slope a row,
            standardized so that the rows can share an axis. "auto" is "density" up to 16 coefficients.
        target: Draw only this one of several targets or classes, or only "sigma" or "zero".
        ax: Where to draw the density of one coefficient, or the forest of one target.
    """
    model = model_of(result)
    if form not in ("auto", "density", "forest"):
        raise ModelError(f"form must be 'auto', 'density' or 'forest', not {form!r}.")
    cells = _cells(model, linear_predictors(model, target))
    if terms is not None:
        known = list(dict.fromkeys(cell.name for cell in cells))
        cells = [cell for at in positions("term", terms, known) for cell in cells if cell.name == known[at]]
    slopes = _slopes(cells)
    crowded = len(cells) > (MOST_DENSITIES if ax is None else 1)
    as_forest = form == "forest" or (form == "auto" and crowded and bool(slopes))
    if ax is not None and len(slopes if as_forest else cells) > 1:
        raise ModelError("ax= holds one panel. Choose one with terms= and target=, or leave ax= out.")
    if not as_forest and len(cells) > DENSITY_LIMIT:
        raise ModelError(f"{len(cells):,} panels are too many to read. Use terms=, or form='forest'.")

    answers = answers_of(compare(result, seed=0) if isinstance(result, Model | Posterior) else result)
    if as_forest:
        return forest(answers, slopes, ax is None and any(cell.term is None for cell in cells), ax)
    predictors = list(dict.fromkeys(cell.predictor for cell in cells))
    columns = len(predictors) if 2 < len(predictors) <= 4 else 3 if len(cells) in (3, 5, 6, 9) else 4
    axes = (
        panels(len(cells), columns, 2.5, 1.75 if len(cells) > 4 or is_narrow() else 2.3) if ax is None else [panel(ax)]
    )
    tables = {kind: fit.summary(0.998) for kind, fit in answers.items()}
    names = _titles(cell.name for cell in cells)
    owners = _titles(own.name for own in predictors)
    for own, cell in zip(axes, cells, strict=True):
        _density(own, answers, {kind: table.iloc[cell.row] for kind, table in tables.items()}, cell)
        title = names[cell.name] + ("" if model.coef_columns is None else f"\n{owners[cell.predictor.name]}")
        own.set_title(title, loc="left", fontsize=8.5 if is_narrow() else 9.5, fontweight="bold")
    if ax is None:
        caption(figure_of(axes[0]), f"{_scales(model, predictors)} A grey line marks zero, where it is in view.")
    legend(figure_of(axes[0]) if ax is None else ax)
    return figure_of(axes[0])


def _slopes(cells: list[_Cell]) -> dict[LinearPredictor, Array]:
    """For each predictor that has some among the cells, their positions among its terms."""
    terms: dict[LinearPredictor, list[int]] = {}
    for cell in cells:
        if cell.term is not None:
            terms.setdefault(cell.predictor, []).append(cell.term)
    slopes = {own: np.array(at)[np.isin(at, own.slopes)] for own, at in terms.items()}
    return {own: at for own, at in slopes.items() if len(at)}


def _titles(names: Iterable[str]) -> dict[str, str]:
    each = list(dict.fromkeys(names))
    return dict(zip(each, distinct(each, 18 if is_narrow() else 28), strict=True))


def _scales(model: Model, predictors: list[LinearPredictor]) -> str:
    first, sentences = predictors[0], []
    if first.is_class:
        sentences.append(f"Coefficients are in log odds against {short(model.likelihood.classes[0])} for each unit.")
    elif not first.further:
        scale = "the data's units" if model.likelihood.additive else f"{first.scale()} for each unit of the term"
        sentences.append(f"Coefficients are in {scale}.")
    sentences += [f"Those marked {own.further} are in {own.scale()}." for own in predictors if own.further]
    return " ".join(sentences)


def _density(ax: Axes, answers: dict[str, Any], rows: dict[str, pd.Series], cell: _Cell) -> None:
    """`rows` holds each answer's summary of the cell. The last is the fullest, and its interval holds nearly all."""
    modes = {kind: rows[kind]["mean"] for kind in ("mle", "map") if kind in rows and np.isfinite(rows[kind]["mean"])}
    spread = list(rows.values())[-1][["lower", "upper"]].to_numpy(float)
    ends = np.array([*spread, *modes.values()])
    # The cutpoint beside an empty level may be infinite.
    ends = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
    low, high = ends.min(), ends.max()
    margin = 0.06 * (high - low) or 0.1 * abs(low) or 1.0
    # A distant MLE must not leave the density with too few points.
    near = np.linspace(spread[0], spread[1], 120)
    grid = np.union1d(np.linspace(low - margin, high + margin, 120), near[np.isfinite(near)])

    if posterior := answers.get("posterior"):
        draws = posterior.variables[cell.variable].reshape(len(posterior.flat_theta), -1)[:, cell.at]
        counts, edges = np.histogram(draws, 40, tuple(spread))
        heights = counts / (len(draws) * np.diff(edges))
        ax.stairs(heights, edges, fill=True, color=COLORS["posterior"], alpha=0.45, label="Posterior draws")
    if exact := answers.get("closed_form"):
        density = np.ravel(exact.density(cell.name, grid, cell.predictor.name))
        ax.plot(grid, density, color=COLORS["closed_form"], lw=1.8, label=ANSWERS["closed_form"])
    if "laplace" in rows:
        density = norm.pdf(grid, rows["laplace"]["mean"], rows["laplace"]["sd"])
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
