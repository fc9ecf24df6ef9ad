"""Whether the model can make data like ours."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.ndimage import gaussian_filter1d
from scipy.stats import skew

from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison
from regzoo.inference.workflow.predictive import posterior_predictive
from regzoo.models.data.rows import MemoryRows
from regzoo.models.errors import ModelError, listing
from regzoo.models.types import Array

from .holding import observations
from .inputs import class_at, fitted, positions, posterior_of
from .names import plain, short
from .style import (
    COLORS,
    FAINT,
    label,
    legend,
    panel,
)

if TYPE_CHECKING:
    import xarray as xr

MOST_REPLICATES = 400
MOST_VALUES = 8_000_000
MOST_CURVES = 50
_STATISTICS: dict[str, Callable[[Array], float]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": np.std,
    "min": np.min,
    "max": np.max,
    "skew": skew,
    "zeros": lambda y: np.mean(y == 0),
}


def written_out(posterior: Posterior) -> Posterior:
    """With a row for each observation. A row of a frequency table stands for many, and would get one replicate."""
    model = posterior.model
    block = model.rows.loaded("A predictive check").block
    if block.weights is None or not model.counts_observations:
        return posterior
    rows = observations(model)
    single = MemoryRows(model.likelihood.singly(block[rows]), pd.RangeIndex(len(rows)))
    return replace(posterior, model=replace(model, rows=single))


def _by_frequency(frequencies: Array, y: Array, copies: Array, kind: str) -> tuple[Array, Array]:
    """A tree has one replicate for each row. Repeating it overstates the noise, which is slight beside a prior's."""
    if kind == "posterior":
        raise ModelError("These rows have frequencies, and the tree one replicate for each. Pass the posterior itself.")
    count = int(min(frequencies.sum(), MOST_VALUES // len(copies)))
    rows = np.searchsorted(np.cumsum(frequencies) / frequencies.sum(), (np.arange(count) + 0.5) / count)
    return y[rows], copies[:, rows]


def replicated(posterior: Posterior) -> "xr.DataTree":
    """Enough replicates for a check, in little memory, and the same each time."""
    posterior, chains = written_out(posterior), len(posterior.theta)
    count = min(MOST_REPLICATES, MOST_VALUES // posterior.model.rows.loaded("").block.y.size)
    return posterior_predictive(posterior, max(count // chains, 1), seed=0)


def predictive(
    source: "xr.DataTree | Posterior | Comparison",
    *,
    stat: str | Callable[[Array], float] | None = None,
    target: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The observed response against responses that the model makes.

    A continuous response is drawn as densities, and counts as frequencies. The posterior of a logistic
    model, or of one of classes, is checked for calibration, since any model with an intercept gets the share of each
    outcome right. Replicates are censored as the data were, and then drawn as distribution functions.

    Args:
        source: A posterior, a comparison, or what `posterior_predictive` or `prior_predictive` returns.
        stat: Draw one summary of the response in place of all of it: "mean", "median", "sd", "min", "max",
            "skew", "zeros" (their share), or a function from a response to a number.
        target: Which of several targets, by default the first; or which class to calibrate, by default all together.
        ax: Where to draw.
    """
    posterior = None if hasattr(source, "children") else written_out(posterior_of(source))
    classes = posterior.model.likelihood.classes if posterior else ()
    tree: Any = source if posterior is None else replicated(posterior)
    kind = next((kind for kind in ("posterior", "prior") if f"{kind}_predictive" in tree.children), None)
    if kind is None or "observed_data" not in tree.children:
        raise ModelError("The tree holds no replicates. Use posterior_predictive() or prior_predictive().")
    observed, made = tree["observed_data"]["y"], tree[f"{kind}_predictive"]["y"]
    own_names = posterior.model.targets if posterior else ["response"]
    names = list(observed["target"].values) if "target" in observed.dims else own_names
    at = 0 if target is None or classes else positions("target", target, names)[0]
    y = observed.values.reshape(len(observed), -1)[:, at]
    copies = made.values.reshape(-1, len(y), len(names))[:, :, at]
    copies = copies[:: -(-len(copies) // MOST_REPLICATES)]
    if "constant_data" in tree.children and "frequency" in tree["constant_data"]:
        y, copies = _by_frequency(tree["constant_data"]["frequency"].values, y, copies, kind)

    # A tree has no model, and shows that its numbers are the positions of classes only by its dimensions.
    dimensions = tree[kind].dims if kind in tree.children else ()
    if isinstance(stat, str) and "class" in dimensions:
        raise ModelError(f"Classes with no order have no {stat}. Leave stat= out, or pass a function of positions.")

    ax, color, title = panel(ax), COLORS[kind], f"{kind.capitalize()} predictive check"
    if stat is not None:
        name, share = _statistic(ax, stat, y, copies, color)
        note = f"{share:.0%} of the replicates are at least as large as the data's. Near 0% or 100%, the model misses."
        label(ax, f"{name} of {plain(names[at], 40)}", "replicates", title, note)
    elif posterior and classes:
        chosen = list(range(len(classes))) if target is None else [class_at(posterior.model, target)]
        _class_calibration(ax, posterior, copies, chosen)
        which = "each class" if target is None else short(classes[chosen[0]])
        note = f"Rows are binned by the fitted probability of {which}. Most points should fall on their bars."
        label(ax, "fitted probability", "share in that class", title, note)
    elif "class" in dimensions or "cutpoint" in dimensions:
        count = max(y.max(), copies.max()) + 1
        shares = np.array([np.bincount(values, minlength=count) / len(y) for values in (y, *copies)])
        _points_on_bars(ax, np.arange(count), shares[0], shares[1:], color)
        ax.locator_params(axis="x", integer=True)
        label(ax, "position of the class", "share of rows", title, "Most points should fall on their bars.")
    elif posterior and posterior.model.likelihood.binary:
        _calibration(ax, posterior, copies)
        note = "Rows are binned by fitted probability. Most points should fall on their bars."
        label(ax, "fitted probability", "share of successes", title, note)
    elif y.dtype.kind in "iu":
        width = _frequencies(ax, y, copies, color)
        note = f"Most points should fall on their bars.{_censoring_note(posterior)}"
        if width > 1:
            note = f"Counts above zero are in bins of {width:,}. {note}"
        label(ax, plain(names[at], 60), "share of rows", title, note)
    elif len(np.unique(copies[:5])) < copies[:5].size:
        # Continuous replicates tie at a bound, where they have no density.
        _distributions(ax, y, copies[:: -(-len(copies) // MOST_CURVES)], color)
        note = f"The dark curve should look like one of the others.{_censoring_note(posterior)}"
        label(ax, plain(names[at], 60), "share of rows at or below", title, note)
    else:
        _densities(ax, y, copies[:: -(-len(copies) // MOST_CURVES)], color)
        label(ax, plain(names[at], 60), "density", title, "The dark curve should look like one of the others.")
    legend(ax, loc="best")
    return ax


def _censoring_note(posterior: Posterior | None) -> str:
    if posterior is None or posterior.model.rows.loaded("").block.censoring is None:
        return ""
    return " The replicates are censored as the data were."


def _statistic(
    ax: Axes, stat: str | Callable[[Array], float], y: Array, copies: Array, color: str
) -> tuple[str, float]:
    """Returns its name, and the share of replicates in which it is at least the observed one."""
    if callable(stat):
        name, summarise = plain(getattr(stat, "__name__", "statistic").replace("<lambda>", "statistic")), stat
    elif isinstance(stat, str) and stat in _STATISTICS:
        name, summarise = "share of zeros" if stat == "zeros" else stat, _STATISTICS[stat]
    else:
        raise ModelError(f"stat must be a function or one of {listing(_STATISTICS)}, not {stat!r}.")
    observed = summarise(y)
    if np.ndim(observed) or not np.isfinite(observed):
        raise ModelError(f"stat must give one finite number for a response, and gave {observed!r}.")
    made = np.array([summarise(copy) for copy in copies], dtype=float)
    ax.hist(made[np.isfinite(made)], 30, color=color, alpha=0.45, label=f"{len(made)} replicates")
    ax.axvline(observed, color=COLORS["data"], lw=2.2, label="Observed")
    return name, float(np.mean(made >= observed))


def _span(y: Array, copies: Array) -> tuple[float, float]:
    # Medians over replicates, so that one wild draw from a heavy-tailed prior does not set the range.
    low, high = np.median(np.quantile(copies, [0.002, 0.998], axis=1), axis=1)
    low, high = min(low, np.quantile(y, 0.002)), max(high, np.quantile(y, 0.998))
    margin = 0.12 * (high - low) or 1.0
    return low - margin, high + margin


def _curves(ax: Axes, across: Array, height: Callable[[Array], Array], y: Array, copies: Array, color: str) -> None:
    curves = [np.column_stack([across, height(copy)]) for copy in copies]
    ax.add_collection(LineCollection(curves, color=color, alpha=0.25, lw=0.8, label=f"{len(curves)} replicates"))
    ax.plot(across, height(y), color=COLORS["data"], lw=2.2, label="Observed")
    ax.set(xlim=across[[0, -1]], ylim=(0, None))


def _distributions(ax: Axes, y: Array, copies: Array, color: str) -> None:
    # Too coarse for the step of one row to give its value away.
    grid = np.linspace(*_span(y, copies), 50)
    _curves(ax, grid, lambda values: np.searchsorted(np.sort(values), grid, "right") / len(y), y, copies, color)


def _densities(ax: Axes, y: Array, copies: Array, color: str) -> None:
    edges = np.linspace(*_span(y, copies), 301)
    step, centres = edges[1] - edges[0], (edges[1:] + edges[:-1]) / 2

    def density(values: Array) -> Array:
        # Silverman's bandwidth, in bins.
        spread = min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34 or np.inf)
        bandwidth = np.clip(0.9 * spread * len(values) ** -0.2 / step, 1, 60)
        return gaussian_filter1d(np.histogram(values, edges)[0] / (len(values) * step), bandwidth, mode="constant")

    _curves(ax, centres, density, y, copies, color)


def _frequencies(ax: Axes, y: Array, copies: Array, color: str) -> int:
    """Returns how many counts share a bin."""
    low, high = np.median(np.quantile(copies, [0.005, 0.995], axis=1), axis=1)
    low, high = int(min(low, y.min())), int(max(high, y.max()))
    width = (high - low) // 30 + 1
    edges = np.arange(max(low, 1), max(high, 1) + width + 1, width) - 0.5
    # Too many zeros is the commonest fault of a model for counts, and a wide bin would hide it.
    edges = np.append(-0.5, edges) if low == 0 else edges
    shares = np.array([np.histogram(values, edges)[0] / len(y) for values in (y, *copies)])
    _points_on_bars(ax, (edges[1:] + edges[:-1]) / 2, shares[0], shares[1:], color)
    if low == 0:
        zeros = f"Zeros: {shares[0, 0]:.0%}, against {shares[1:, 0].mean():.0%} in replicates"
        ax.plot(0, shares[0, 0], "o", ms=11, mfc="none", mec=COLORS["map"], mew=1.5, label=zeros, gid="zeros")
    ax.locator_params(axis="x", integer=True)
    return width


def _calibration(ax: Axes, posterior: Posterior, copies: Array) -> None:
    block = posterior.model.rows.loaded("A predictive check").block
    trials = np.ones(len(block)) if block.trials is None else block.trials
    _by_probability(ax, fitted(posterior, block), trials, chain([block.response], copies))


def _class_calibration(ax: Axes, posterior: Posterior, copies: Array, chosen: list[int]) -> None:
    """Each row is one trial of each class that is chosen."""
    block = posterior.model.rows.loaded("A predictive check").block
    probabilities = fitted(posterior, block)[chosen].ravel()
    hits = (np.equal.outer(chosen, values).ravel() for values in chain([block.response], copies))
    _by_probability(ax, probabilities, np.ones(len(probabilities)), hits)


def _by_probability(ax: Axes, probabilities: Array, trials: Array, successes: Iterable[Array]) -> None:
    """`successes` holds the observed ones, and then those of each replicate."""
    bins = np.searchsorted(np.linspace(0, 1, 11)[1:-1], probabilities)
    totals = np.bincount(bins, trials)
    expected, observed, *made = (
        np.bincount(bins, values)[totals > 0] / totals[totals > 0]
        for values in chain([probabilities * trials], successes)
    )
    ax.plot([0, 1], [0, 1], color=FAINT, lw=1, zorder=0)
    _points_on_bars(ax, expected, observed, np.array(made), COLORS["posterior"])


def _points_on_bars(ax: Axes, across: Array, observed: Array, made: Array, color: str) -> None:
    lower, upper = np.quantile(made, [0.055, 0.945], axis=0)
    ax.vlines(across, lower, upper, color=color, alpha=0.45, lw=7, label=f"89% of {len(made)} replicates")
    ax.plot(across, observed, "o", color=COLORS["data"], ms=4.5, label="Observed")
