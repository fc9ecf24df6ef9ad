"""Prior times likelihood for two coefficients: why a prior with corners gives zeros."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from regzoo.inference.answers.estimates import map_estimate, mle
from regzoo.inference.results.effects import internal_names
from regzoo.inference.results.estimate import Estimate
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.errors import ModelError, NoAnswerError, SeparationError
from regzoo.models.model import Model
from regzoo.models.types import Array

from .inputs import Result, model_of, positions, target_at
from .names import distinct
from .plane import Plane
from .style import (
    COLORS,
    FAINT,
    MARKERS,
    MUTED,
    Look,
    caption,
    figure_of,
    label,
    legend,
    panel,
    panels,
)

# Falls in log density, which for a Normal are at 3, 2 and 1 sds.
_FALLS = np.array([4.5, 2.0, 0.5])
# Zero is kept in view unless it is so many sds away that the posterior would be a speck.
_FARTHEST_ZERO = 25


def contours(
    model: Model | Result,
    terms: Iterable[str] | None = None,
    *,
    penalty: float | str | None = None,
    target: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The prior, the likelihood and the posterior of two coefficients, with the MLE and the MAP.

    The other coefficients, sigma and the prior's scale are held where `map_estimate` puts them. So the
    posterior is a conditional one, it is exactly the product of the other two, and its peak is the MAP.

    Args:
        model: A model that has a MAP, or any of its results.
        terms: Two of the coefficients that priors act on, which are the columns of `model.design()`. By
            default the largest, and either one that the MAP sets to zero or the second largest.
        penalty: As in `map_estimate`.
        target: Which of several targets; by default the first.
        ax: Draw here only the last panel, which has all three.
    """
    plane = _plane(model, terms, penalty, target)
    model, marks = plane.estimate.model, _marks(plane)
    first, second = _window(plane, marks)
    prior, likelihood = plane.surfaces(first, second)
    at_mode = np.searchsorted(second, plane.mode[1]), np.searchsorted(first, plane.mode[0])
    flat = np.ptp(prior) == 0
    axes = panels(3, 3, 3.6, 3.9) if ax is None else [panel(ax)]

    def shade(own: Axes, kind: str, values: Array, levels: Array) -> None:
        levels = np.unique([*levels, np.nanmax(values) + 1e-9])
        fills = [to_rgba(COLORS[kind], alpha) for alpha in np.linspace(0.14, 0.6, len(levels) - 1)]
        own.contourf(first, second, values, levels, colors=fills).set_gid(kind)

    if ax is None:
        if flat:
            axes[0].set_facecolor(to_rgba(COLORS["prior"], 0.14))
        else:
            shade(axes[0], "prior", prior, _nested(prior))
        shade(axes[1], "likelihood", likelihood, np.nanmax(likelihood) - _FALLS)
    shade(axes[-1], "posterior", prior + likelihood, np.nanmax(prior + likelihood) - _FALLS)
    for kind, values, home in (("prior", prior, 0), ("likelihood", likelihood, 1)):
        if np.nanmax(values) - values[at_mode] > 1e-3:
            for own in [ax] if ax is not None else [axes[home], axes[-1]]:
                look: Look = {"colors": COLORS[kind], "linewidths": 1.8, "linestyles": "-"}
                own.contour(first, second, values, [values[at_mode]], **look).set_gid(f"{kind} at the MAP")
            axes[-1].plot([], [], color=COLORS[kind], lw=1.8, label=f"{kind.capitalize()} through the MAP")

    titles = ["Prior: flat" if flat else "Prior", "\u00d7 Likelihood", "\u221d Posterior"]
    names = distinct(model.coordinates.names[at] for at in plane.pair)
    for own, title in zip(axes, titles if ax is None else ["Posterior"], strict=True):
        _mark(own, marks)
        own.set(xlim=first[[0, -1]], ylim=second[[0, -1]])
        own.set_box_aspect(1)
        label(own, names[0], names[1], title, note="" if ax is None else _note(plane))
    if ax is None:
        shading = "Likelihood and posterior are shaded where a Normal would be at 1, 2 and 3 sds."
        caption(figure_of(axes[0]), f"{_note(plane)} {shading}")
    legend(figure_of(axes[0]) if ax is None else ax)
    return figure_of(axes[0])


def _plane(
    source: Model | Result, terms: Iterable[str] | None, penalty: float | str | None, target: str | None
) -> Plane:
    model = model_of(source)
    if model.predictor.effects:
        raise ModelError(
            "Contours hold all other coefficients at the MAP, which integrates group effects and smooths out. "
            "Use coefficients(), effects() or smooth()."
        )
    if model.likelihood.classes and model.likelihood.stacked:
        raise ModelError(
            "With classes, the prior is on a coefficient for every class and the data see only their differences, "
            "so no plane shows both. Use coefficients()."
        )
    labels = {f"z({name})": name for name in model.coordinates.names}
    names = terms if terms is None or isinstance(terms, str) else [labels.get(name, name) for name in terms]
    pair = None if names is None else positions("coefficient", names, model.coordinates.names)
    if model.size < 2 or (pair is not None and len(pair) != 2):
        raise ModelError("Contours need exactly two coefficients. For one, use coefficients().")
    if model.likelihood.multivariate and any(term.proper for term in model.predictor.terms):
        raise ModelError("For several targets, contours need flat priors. Model one target to see its prior.")
    known = source.map if isinstance(source, Comparison) else source
    reusable = isinstance(known, Estimate) and known.kind == "MAP" and penalty is None
    estimate = known if reusable and isinstance(known, Estimate) else map_estimate(model, penalty)
    if estimate.sigma is not None and np.any(estimate.sigma <= 1e-12 * model.response_sd):
        raise NoAnswerError("The fit is exact, so the likelihood is a spike with no contours. Fix sigma=.")
    at = target_at(model, target)
    return Plane(estimate, pair or _telling_pair(estimate, at), at)


def _telling_pair(estimate: Estimate, target: int) -> list[int]:
    model, theta = estimate.model, estimate.mode.theta[target]
    if model.size == 2:
        return [0, 1]
    # The first predictor's slopes come first, since the others are in other units.
    rank = np.zeros(model.size)
    for term in model.predictor.terms:
        rank[term.index] = 2 if term.is_intercept else bool(term.predictor)
    largest = np.lexsort((-np.abs(theta), rank)).tolist()
    zeros = [at for at in largest[1:] if theta[at] == 0 and rank[at] < 2]
    # Of the zeros, the one that the data favour most shows the corner best.
    slope = np.abs(model.least_squares.slope(estimate.mode.theta)[target])
    return [largest[0], max(zeros, key=lambda at: slope[at]) if zeros else largest[1]]


def _marks(plane: Plane) -> dict[str, Array]:
    marks = {}
    try:
        marks["mle"] = mle(plane.estimate.model).mode.theta[plane.target, plane.pair]
    except SeparationError:
        return {"map": plane.mode}
    except NoAnswerError:
        pass
    peak = plane.peak()
    if peak is not None and np.any(np.abs(peak - marks.get("mle", np.inf)) > 0.1 * plane.sd):
        marks["peak"] = peak
    return marks | {"map": plane.mode}


def _window(plane: Plane, marks: dict[str, Array]) -> list[Array]:
    """The grid along each axis. It has lines at zero and at the MAP, so that corners are sharp."""
    centres = np.array(list(marks.values()))
    low, high = centres.min(axis=0) - 3.3 * plane.sd, centres.max(axis=0) + 3.3 * plane.sd
    if np.all(np.abs(plane.mode) < _FARTHEST_ZERO * plane.sd):
        reach = np.minimum(1.1 * np.abs(plane.mode).sum(), 6 * plane.sd)
        low, high = np.minimum(low, -reach), np.maximum(high, reach)
    half = (high - low) / 2
    # Equal scales keep a Normal prior's circles round.
    half = np.full(2, half.max()) if half.max() < 4 * half.min() else half
    grids = (low + high)[:, None] / 2 + half[:, None] * np.linspace(-1, 1, 161)
    return [
        np.union1d(grid, [mode, np.clip(0, grid[0], grid[-1])]) for grid, mode in zip(grids, plane.mode, strict=True)
    ]


def _nested(values: Array) -> Array:
    """Levels whose contours are evenly spaced across the window, however steep the surface is."""
    return np.quantile(values[np.isfinite(values)], 1 - np.linspace(0.85, 0.17, 5) ** 2)


def _mark(ax: Axes, marks: dict[str, Array]) -> None:
    ax.axhline(0, color=FAINT, lw=1, zorder=0)
    ax.axvline(0, color=FAINT, lw=1, zorder=0)
    for kind, (x, y) in marks.items():
        if kind == "peak":
            ax.plot(x, y, "+", color=MUTED, ms=8, mew=1.4, label="Likelihood's peak here")
        else:
            size = 8 if kind == "mle" else 6
            ax.plot(x, y, MARKERS[kind], color=COLORS[kind], mec="white", ms=size, label=kind.upper())


def _note(plane: Plane) -> str:
    model = plane.estimate.model
    held = ["the other coefficients"] if model.size * len(model.targets) > 2 else []
    if model.likelihood.multivariate:
        held.append("the noise covariance")
    else:
        internal = internal_names(model)
        held += [f"{name} = {value:.3g}" for name, value in plane.parameters.items() if name not in internal]
        held += ["the cutpoints"] if model.likelihood.holds_intercept else []
    held += [f"penalty = {plane.estimate.penalty:.4g}"] if plane.penalised else []
    axes = f"Coefficients of {model.coordinates.axes.meaning}."
    if model.intercept and 0 in plane.pair and (model.predictor.first.centre != model.predictor.first.origin).any():
        axes += " The intercept is at their means."
    return f"{axes} Held as at the MAP: {', '.join(held)}." if held else axes
