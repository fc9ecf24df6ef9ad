"""Group effects, level by level."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import sparse

from regzoo.inference.results.effects import grouped_terms, to_effects
from regzoo.inference.results.fit import Fit
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import ModelError, NoAnswerError
from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.terms.joining import class_contrasts
from regzoo.models.types import Array

from .inputs import Result, fit_of, kind_of, positions, with_bounds
from .names import distinct
from .predictors import LinearPredictor, linear_predictors
from .style import COLORS, FAINT, MUTED, ROWS, caption, figure_of, label, legend, name_rows, own_panels, tick_names
from .unpooled import unpooled

MOST_NAMED = 60
MOST_LEVELS = 400


@dataclass(frozen=True)
class _Effect:
    """One column of one factor's effects, in one predictor."""

    predictor: LinearPredictor
    term: Grouped
    at: int

    @property
    def column(self) -> str:
        return self.term.columns[self.at]

    @property
    def own_column(self) -> str:
        """Without the name of a further predictor."""
        return self.column.removeprefix(f"{self.term.predictor}: ")

    @property
    def name(self) -> str:
        which = f"[{self.predictor.name}]" if self.predictor.is_class else ""
        return f"{self.column}{which} | {self.term.factor}"

    @property
    def levels(self) -> pd.Index:
        return pd.Index(self.predictor.encoder.groups[self.term.group].levels)

    @property
    def units(self) -> str:
        scale = self.predictor.axis_label(20)
        return scale if self.own_column == "Intercept" else f"slope of {scale}"

    @property
    def of_theta(self) -> sparse.csr_array:
        """To the effect of each level."""
        model, count = self.predictor.model, len(self.term.by_level)
        rows = to_effects(model, self.term).as_sparse()[self.at * count : (self.at + 1) * count]
        if not self.predictor.is_class:
            return rows
        against_first = class_contrasts(len(model.likelihood.classes))[[self.predictor.part]]
        return sparse.kron(against_first, sparse.eye_array(len(self.levels)), "csr") @ rows


def effects(
    result: Result,
    factor: str | None = None,
    term: str | None = None,
    *,
    prob: float = 0.89,
    target: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """How far each level lies from the population's coefficient, in order, with intervals.

    Args:
        result: Any result of a model with group effects.
        factor: A key of `.effects`; by default all.
        term: A column of its table, such as "Intercept"; by default all.
        prob: The probability of each interval.
        target: Draw only those of this class, or of "sigma" or "zero".
        ax: Where to draw one factor's effects on one term.
    """
    fit = fit_of(result)
    color, chosen = COLORS[kind_of(fit)], _chosen(fit.model, factor, term, target)
    axes = _panels(chosen, ax)
    for own, effect, title in zip(axes, chosen, distinct(each.name for each in chosen), strict=True):
        of_theta = effect.of_theta
        shown = _thinned(np.argsort(-(of_theta @ fit.theta_centre[0]), kind="stable"))
        centre, lower, upper = with_bounds(fit, LinearMap(of_theta[shown]), prob)[:, 0]
        rows, few = np.arange(len(shown)), len(shown) <= MOST_NAMED
        own.axvline(0, color=MUTED, lw=0.8, zorder=1)
        own.hlines(rows, lower, upper, color=color, lw=1.6 if few else 0.8, alpha=1 if few else 0.4, gid="intervals")
        own.plot(centre, rows, "o", color=color, ms=4 if few else 1.8, gid="effects")
        label(own, effect.units, _name_levels(own, effect.levels, shown), title)
    if ax is None:
        caption(figure_of(axes[0]), f"Each level's distance from the population, with {100 * prob:g}% intervals.")
    return figure_of(axes[0])


def pooling(result: Result, factor: str | None = None, term: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Each level's coefficient from its own rows alone, and where partial pooling moves it.

    Without pooling, a level's effects maximise the likelihood of its rows, with all else held as fitted.

    Args:
        result: Any result of a model with group effects.
        factor: As in `effects`.
        term: As in `effects`.
        ax: Where to draw one factor's effects on one term.
    """
    fit = fit_of(result)
    color, chosen = COLORS[kind_of(fit)], _chosen(fit.model, factor, term)
    if chosen[0].predictor.is_class:
        raise NoAnswerError(
            "With classes, a level that lacks any one of them has no estimate from its own rows. Use effects()."
        )
    owners = {(effect.predictor, effect.term.factor) for effect in chosen}
    alone = {owner: unpooled(fit, *owner) for owner in owners}
    axes, tables, undrawn = _panels(chosen, ax), fit.effects, False
    for own, effect, title in zip(axes, chosen, distinct(each.name for each in chosen), strict=True):
        population, name = _population(fit, effect), effect.term.factor
        apart = population + alone[effect.predictor, name][effect.column].to_numpy()
        pooled = population + tables[name][effect.column].to_numpy()
        shown = _thinned(np.argsort(-np.where(np.isnan(apart), pooled, apart), kind="stable"))
        rows, size = np.arange(len(shown)), 4.5 if len(shown) <= MOST_NAMED else 2.2
        own.axvline(population, color=MUTED, lw=1, ls="--", label="Population")
        own.hlines(rows, apart[shown], pooled[shown], color=FAINT, lw=size / 3, gid=ROWS)
        own.plot(
            apart[shown], rows, "o", color=COLORS["data"], mfc="white", mew=0.8, ms=size, label="No pooling", gid=ROWS
        )
        own.plot(pooled[shown], rows, "o", color=color, ms=size, label="Partial pooling")
        label(own, effect.units, _name_levels(own, effect.levels, shown), title)
        undrawn |= bool(np.isnan(apart).any())
    if ax is None:
        note = "The less a level's own rows tell, the further it moves toward the population."
        missing = " A level with no hollow point has no finite estimate of its own." if undrawn else ""
        caption(figure_of(axes[0]), note + missing)
    legend(figure_of(axes[0]) if ax is None else ax)
    return figure_of(axes[0])


def _population(fit: Fit, effect: _Effect) -> float:
    """Zero if only the groups have this term."""
    return float(fit.coefs[effect.predictor.further or "mean"].get(effect.own_column, 0.0))


def _chosen(model: Model, factor: str | None, term: str | None, target: str | None = None) -> list[_Effect]:
    found = [
        _Effect(predictor, own, at)
        for predictor in linear_predictors(model, target)
        for own in grouped_terms(model)
        if own.predictor == predictor.further
        for at in range(len(own.columns))
    ]
    if not found:
        raise ModelError("The model has no group effects, such as (1 | g). Use coefficients().")
    if factor is not None:
        positions("grouping factor", factor, [effect.term.factor for effect in found])
        found = [effect for effect in found if effect.term.factor == factor]
    if term is not None:
        positions("group effect on", term, [effect.column for effect in found])
        found = [effect for effect in found if effect.column == term]
    return found


def _panels(chosen: list[_Effect], ax: Axes | None) -> list[Axes]:
    counts = [len(effect.levels) for effect in chosen]
    height = max(1.1 + 0.17 * count if count <= MOST_NAMED else 3.4 for count in counts)
    choose = "factor=, term= and target=" if chosen[0].predictor.is_class else "factor= and term="
    return own_panels(len(chosen), ax, choose, 3.9, height)


def _thinned(order: Array) -> Array:
    """Evenly spaced ranks, with the first and the last."""
    return order[np.linspace(0, len(order) - 1, min(len(order), MOST_LEVELS)).round().astype(int)]


def _name_levels(ax: Axes, levels: pd.Index, shown: Array) -> str:
    """Returns the label of the y axis."""
    if len(levels) <= MOST_NAMED:
        name_rows(ax, tick_names(levels[shown], 24), len(shown))
        return ""
    ax.set(yticks=[], ylim=(1.02 * len(shown), -0.02 * len(shown)))
    return (
        f"{len(levels):,} levels" if len(shown) == len(levels) else f"{len(shown)} of {len(levels):,} levels, by rank"
    )
