"""What a fit leaves unexplained."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from regzoo.inference.answers.estimates import mle
from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.whiten_targets import whiten
from regzoo.models.data.block import Block
from regzoo.models.errors import ModelError
from regzoo.models.model import Model
from regzoo.models.types import Array

from .holding import observations, probability_name
from .inputs import (
    Result,
    class_at,
    fit_of,
    fitted,
    kind_of,
    linear_predictor,
    model_of,
    noise_parameters,
    positions,
    target_at,
)
from .names import distinct, plain
from .style import (
    COLORS,
    FAINT,
    MUTED,
    Look,
    caption,
    drawn_rows,
    figure_of,
    label,
    legend,
    name_levels,
    panel,
    panels,
    points,
    responses,
    spread_out,
)
from .variables import is_label, raw_column


def residuals(
    result: Result, x: str | None = None, *, data: Any = None, target: str | None = None, ax: Axes | None = None
) -> Axes:
    """Residuals against fitted values or a column, with their mean in bins of equally many rows.

    A response that is not its mean plus noise of one size gets quantile residuals, which are standard Normal if the
    model is right. So does a censored one. A weighted row's residual is multiplied by the root of its precision.

    Args:
        result: Any result. A posterior is taken at its mean.
        x: A column of the data, which need not be in the model.
        data: As in `fit`.
        target: Which of several targets, by default the first; or of the classes, as in the outcome "this class or
            another". Classes with no order need one, by default the last.
        ax: Where to draw.
    """
    fit = fit_of(result)
    model, likelihood = fit.model, fit.model.likelihood
    block, observed = model.rows.loaded("A plot of residuals").block, observations(model)
    block, (rows, note) = likelihood.singly(block[observed]), drawn_rows(len(observed))
    at = 0 if likelihood.classes else target_at(model, target)
    levels: tuple[Array, Array] | None
    if likelihood.classes and (likelihood.stacked or target is not None):
        chosen = class_at(model, target)
        centre, what = fitted(fit, block)[chosen], probability_name(model, likelihood.classes[chosen])
        is_chosen = block.response == chosen
        levels = np.where(is_chosen, 1 - centre, 0.0), np.where(is_chosen, 1.0, 1 - centre)
    else:
        centre, what = fitted(fit, block, at), "probability" if likelihood.binary else plain(model.targets[at], 50)
        if likelihood.classes:
            centre, what = np.arange(1, len(centre) + 1) @ centre, f"mean rank of {what}"
        is_plain = likelihood.additive and not likelihood.further and block.censoring is None
        levels = None if is_plain else _levels_around(fit, block)
    if levels is not None:
        left, name = _quantile_residuals(*levels), "quantile residual"
        random = ", randomised for a discrete response," if likelihood.discrete else ""
        beyond = "" if block.censoring is None else " A censored row's is drawn at random beyond its bound."
        note = f"Quantile residuals{random} are standard Normal if the model is right.{beyond} {note}"
    elif block.weights is None:
        left, name = block.y[:, at] - centre, "residual"
    else:
        left, name = (block.y[:, at] - centre) * np.sqrt(block.weights), "weighted residual"

    column = pd.Series(centre) if x is None else raw_column(model, x, data).iloc[observed]
    known, ax = column.notna().to_numpy(), panel(ax)
    rows = rows[known[rows]]
    censoring = None if block.censoring is None else block.censoring[rows]
    look: Look = {"color": COLORS[kind_of(fit)], "lw": 1.8, "ms": 4}
    ax.axhline(0, color=MUTED, lw=0.8)
    if is_label(column):
        responses(ax, spread_out(column.iloc[rows]), left[rows], censoring)
        means = pd.Series(left).groupby(column.array, observed=False).mean()
        ax.plot(means.to_numpy(), "o", **look, label="Mean at each level")
        name_levels(ax, column.cat.categories)
    else:
        responses(ax, column.to_numpy()[rows], left[rows], censoring)
        if known.sum() >= 40:
            ax.plot(*_binned_means(column.to_numpy()[known], left[known]), "o-", **look, label="Mean in each bin")
    label(ax, f"fitted {what}" if x is None else plain(x, 60), name, note=note)
    legend(ax, loc="upper right")
    return ax


def _binned_means(across: Array, up: Array) -> list[Array]:
    # Tied rows share a bin, or their order in the data would show as a trend.
    edges = np.quantile(across, np.linspace(0, 1, min(len(across) // 20, 15) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, across), return_inverse=True)[1]
    return [np.bincount(bins, values) / np.bincount(bins) for values in (across, up)]


def _levels_around(fit: Fit, block: Block) -> tuple[Array, Array]:
    """The fitted CDF below and above what is known of each response."""
    likelihood, y = fit.model.likelihood, block.response
    eta, parameters = linear_predictor(fit, block), noise_parameters(fit)
    below = above = likelihood.cdf(y, eta, block, parameters)
    if likelihood.discrete:
        below = np.where(y > 0, likelihood.cdf(np.maximum(y - 1, 0), eta, block, parameters), 0.0)
    if block.censoring is None:
        return below, above
    return np.where(block.censoring < 0, 0.0, below), np.where(block.censoring > 0, 1.0, above)


def _quantile_residuals(below: Array, above: Array) -> Array:
    # Seed 0 may well have made the data, and the same uniforms would show as a pattern.
    level = below + np.random.default_rng([1, len(below)]).random(len(below)) * (above - below)
    return ndtri(level.clip(1e-12, 1 - 1e-12))


def whitening(model: Model | Result, targets: Iterable[str] | None = None) -> Figure:
    """The residuals of two targets and their ellipse: as they are, rotated, and whitened.

    Args:
        model: A multivariate model, or any of its results.
        targets: The two for the first panel; by default the most correlated. The other panels show the
            first two principal axes of all the targets.
    """
    model = model_of(model)
    change, estimate = whiten(model), mle(model)
    cov = model.least_squares.scatter(estimate.mode.theta) / model.n
    sd = np.sqrt(np.diagonal(cov))
    closest = np.unravel_index((np.triu(np.abs(cov / sd / sd[:, None]) + 1, 1)).argmax(), cov.shape)
    pair = list(closest) if targets is None else positions("target", targets, model.targets)
    if len(pair) != 2 or len(sd) < 2:
        raise ModelError("An ellipse needs exactly two targets.")
    left, note = np.zeros((0, len(sd))), "The rows are not in memory, so there are no points."
    if model.rows.in_memory:
        rows, note = drawn_rows(model.n)
        block = model.rows.loaded("").block[rows]
        left = block.y - np.column_stack([linear_predictor(estimate, block, at) for at in range(len(sd))])
        left = left if block.weights is None else left * np.sqrt(block.weights)[:, None]

    stages = [
        ("Residuals", np.eye(len(sd))[:, pair], distinct(model.targets[at] for at in pair)),
        ("Rotated: uncorrelated", change.rotation.to_numpy()[:, :2], ["PC1", "PC2"]),
        ("Whitened: equal variances too", change.matrix.to_numpy()[:, :2], ["PC1 / its sd", "PC2 / its sd"]),
    ]
    axes, angles = panels(3, 3, 3.5, 3.3), np.linspace(0, 2 * np.pi, 200)
    for ax, (title, matrix, names) in zip(axes, stages, strict=True):
        moved = left @ matrix
        ellipse = np.linalg.cholesky(matrix.T @ cov @ matrix) @ [np.cos(angles), np.sin(angles)]
        ax.axhline(0, color=FAINT, lw=1, zorder=0)
        ax.axvline(0, color=FAINT, lw=1, zorder=0)
        points(ax, moved[:, 0], moved[:, 1])
        for radius in (1, 2):
            ax.plot(*radius * ellipse, color=COLORS["mle"], lw=2.2 / radius**0.5, gid=f"{radius} sd")
        reach = 1.06 * max(2.5 * np.abs(ellipse).max(), np.abs(moved).max(initial=0))
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
        label(ax, names[0], names[1], title)
    caption(figure_of(axes[0]), f"Ellipses are at 1 and 2 sds of the least-squares residuals. {note}")
    return figure_of(axes[0])
