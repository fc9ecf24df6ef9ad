"""How large a model is let to be: its penalty, its components, its degree."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from regzoo.inference.answers.path import Path
from regzoo.inference.answers.path import path as solve_path
from regzoo.models.errors import ModelError
from regzoo.models.limits import whole_number
from regzoo.models.model import Model
from regzoo.models.types import Array

from .inputs import Result, model_of
from .names import distinct
from .predictors import linear_predictors
from .style import (
    COLORS,
    FAINT,
    INK,
    MUTED,
    SERIES,
    Look,
    figure_of,
    is_narrow,
    label,
    legend,
    panel,
    tick_names,
)

MOST_COMPONENTS = 40


def path(source: Model | Result, *, mark: bool = True, target: str | None = None, ax: Axes | None = None) -> Axes:
    """The MAP's standardized slopes against the penalty, with the equivalent prior scale along the top.

    Args:
        source: What `regzoo.path` returns, or a model with a Normal, Laplace or ElasticNet prior.
        mark: Whether to mark the penalty of the model's own MAP, which may take a cross-validation.
        target: Which of several targets, by default the first; or of the classes, by default all.
        ax: Where to draw.
    """
    model = model_of(source)
    predictor = linear_predictors(model, target)[0]
    if predictor.further:
        raise ModelError(f"The penalty is on the slopes of the mean, and not on those of {predictor.further}.")
    at, found = predictor.target, source if isinstance(source, Path) else solve_path(model)
    table = found.weights().sort_index()
    if predictor.is_class and target is None:
        table.columns = [f"{term}[{name}]" for term, name in table.columns]
    elif model.coef_columns is not None:
        table = table.xs(predictor.name, axis=1, level=1)
    mode = (getattr(source, "map", None) or found.at()) if mark else None
    ax, penalties = panel(ax, 7.6, 5.4 if is_narrow() else 4.6), table.index.to_numpy()
    # The area under a path ranks a term by how long it withstands the penalty, as well as by its size.
    order = table.columns[np.argsort(-table.abs().to_numpy().sum(axis=0), kind="stable")]
    names = dict(zip(order, distinct(order), strict=True))
    for rank, term in enumerate(order):
        named = rank < len(SERIES)
        # The space keeps Matplotlib from hiding a label that starts with an underscore.
        look: Look = (
            {"color": SERIES[rank], "lw": 1.7, "label": f" {names[term]}"}
            if named
            else {"color": FAINT, "lw": 0.9, "zorder": 1}
        )
        ax.plot(penalties, table[term], gid=term, **look)
    if len(order) > len(SERIES):
        ax.plot([], [], color=FAINT, label=f" {len(order) - len(SERIES):,} more")
    if mode and (penalty := np.broadcast_to(mode.penalty, len(model.targets))[at]) > 0:
        ax.axvline(penalty, color=COLORS["map"], lw=1.5, label=f" MAP, at {penalty:.3g}")
    ax.axhline(0, color=MUTED, lw=0.7)
    ax.set_xscale("log")
    ax.margins(x=0.01)
    label(ax, "penalty", "standardized slope")
    if at == 0:
        _scale_axis(ax, penalties, found.scale.sort_index().to_numpy())
    legend(ax, loc="upper left", bbox_to_anchor=(1.0, 1.0))
    return ax


def _scale_axis(ax: Axes, penalties: Array, scales: Array) -> None:
    """Labelled at points of the path: sigma moves along it, so the scale need not be monotone."""
    shown = np.unique(np.linspace(0, len(penalties) - 1, 6).round().astype(int))
    top = ax.secondary_xaxis("top")
    top.set_ticks(penalties[shown], [f"{scale:.2g}" for scale in scales[shown]])
    top.set_ticks([], minor=True)
    top.set_xlabel("equivalent prior scale", color=INK, fontsize=9.5)
    top.tick_params(color=FAINT, labelcolor=INK, labelsize=8.5)
    top.spines["top"].set_color(FAINT)


def scree(model: Model | Result, *, ax: Axes | None = None) -> Axes:
    """Each principal component's share of the predictors' variance, and which components are kept.

    Args:
        model: A principal-component regression, or any of its results.
        ax: Where to draw.
    """
    table = model_of(model).explained_variance
    kept, ax = table["kept"].to_numpy(), panel(ax)
    numbers = np.arange(1, len(table) + 1)
    for chosen, color, name in ((kept, SERIES[0], "Kept"), (~kept, FAINT, "Dropped")):
        if chosen.any():
            ax.bar(numbers[chosen], table["share"][chosen], color=color, label=name)
    ax.plot(
        numbers,
        table["cumulative"],
        color=INK,
        lw=1.2,
        marker="o" if len(table) <= 40 else "",
        ms=3.5,
        label="Cumulative",
    )
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(axis="x", integer=True)
    ax.set(xlim=(0.4, len(table) + 0.6), ylim=(0, 1.03))
    title = f"{kept.sum()} of {len(table)} components hold {table['share'][kept].sum():.1%} of the variance"
    label(ax, "component", "share of variance", title)
    legend(ax, loc="center right")
    return ax


def loadings(model: Model | Result, top: int = 40, *, ax: Axes | None = None) -> Axes:
    """The weight of each predictor in each principal component that is kept.

    Args:
        model: A principal-component regression, or any of its results.
        top: How many predictors to draw at most: those with the largest loadings.
        ax: Where to draw.
    """
    whole = model_of(model).loadings
    table = whole.iloc[:, :MOST_COMPONENTS]
    table = table.iloc[np.sort(np.argsort(-table.abs().max(axis=1).to_numpy())[: whole_number("top", top)])]
    (rows, columns), values = table.shape, table.to_numpy()
    ax, largest = panel(ax, min(4.6 + 0.4 * columns, 10), 1.5 + 0.24 * rows), np.abs(values).max()
    shades = LinearSegmentedColormap.from_list("loading", [SERIES[2], "white", SERIES[0]])
    image = ax.imshow(values, cmap=shades, vmin=-largest, vmax=largest, aspect="auto", interpolation="nearest")
    if columns <= (4 if is_narrow() else 12):
        for (row, column), value in np.ndenumerate(values):
            color = "white" if abs(value) > 0.6 * largest else INK
            ax.text(column, row, f"{value:z.2f}", ha="center", va="center", fontsize=7.5, color=color)
    else:
        figure_of(ax).colorbar(image, ax=ax, fraction=0.03, pad=0.02).ax.tick_params(labelsize=8.5)
    ax.set_xticks(range(columns), list(table.columns), rotation=90 if columns > 12 or is_narrow() else 0)
    ax.set_yticks(range(rows), tick_names(table.index))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    part = f"{rows:,} of {len(whole):,} predictors, and {columns} of {whole.shape[1]:,} components."
    label(ax, title="Loadings", note=part * (table.shape != whole.shape))
    return ax


def selection(model: Model | Result, *, ax: Axes | None = None) -> Axes:
    """The leave-one-out curve that chose the degree or the number of components.

    Args:
        model: A model made with `degree="auto"` or `components="auto"`, or any of its results.
        ax: Where to draw.
    """
    table = model_of(model).selection
    if table is None:
        raise ModelError("Nothing was chosen. Use polynomial(degree='auto') or pcr(components='auto').")
    ax, sizes, elpd, best = panel(ax), table.index.to_numpy(), table["elpd"], table["elpd"].idxmax()
    ax.plot(sizes, elpd, "o-", color=SERIES[0], lw=1.5, ms=4)
    ax.vlines(sizes, elpd - table["se"], elpd + table["se"], color=SERIES[0], alpha=0.35, lw=1.5)
    ax.plot(best, elpd[best], "o", ms=12, mfc="none", mec=INK, mew=1.5, gid="chosen")
    ax.locator_params(axis="x", integer=True)
    note = "Higher is better. Lines are one standard error of each total; differences are known more closely."
    label(ax, table.index.name, "leave-one-out elpd", f"Leave-one-out chose {table.index.name} = {best}", note)
    return ax
