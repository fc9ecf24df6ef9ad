"""Each smooth on its own."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import sparse

from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import ModelError, NoAnswerError
from regzoo.models.formula.coding import Part, term_names
from regzoo.models.formula.splines import Spline
from regzoo.models.model import Model
from regzoo.models.types import Array

from .inputs import Result, fit_of, kind_of, positions
from .names import distinct, plain
from .predictors import LinearPredictor, linear_predictors
from .style import COLORS, FAINT, caption, figure_of, label, own_panels
from .variables import raw_predictors


def smooth(
    result: Result,
    terms: str | Iterable[str] | None = None,
    *,
    prob: float = 0.89,
    target: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """What each smooth adds to the linear predictor, its straight part included, with a pointwise band.

    Args:
        result: Any result of a model with smooths.
        terms: Labels of `.edf`, such as "s(x)"; by default all.
        prob: The probability of the band.
        target: Draw only those of this class, or of "sigma" or "zero".
        ax: Where to draw one smooth.
    """
    fit = fit_of(result)
    model, color = fit.model, COLORS[kind_of(fit)]
    curves = [
        (predictor, spline, at, f"{predictor.further}: {name}" if predictor.further else name)
        for predictor in linear_predictors(model, target)
        for spline in predictor.encoder.splines
        for at, name in enumerate(spline.names)
    ]
    if not curves:
        raise ModelError("The model has no smooth, such as s(x). Use fit().")
    edf = fit.edf
    if terms is not None:
        known = list(dict.fromkeys(name for *_, name in curves))
        curves = [curve for at in positions("smooth", terms, known) for curve in curves if curve[-1] == known[at]]
    choose = "terms= and target=" if model.likelihood.stacked else "terms="
    axes, titles = (
        own_panels(len(curves), ax, choose, 3.9, 2.9),
        dict(zip(edf.index, distinct(edf.index, 26), strict=True)),
    )
    for own, (predictor, spline, curve, name) in zip(axes, curves, strict=True):
        sample = _sample(model, spline, curve)
        x = np.linspace(sample[0], sample[-1], 200)
        design = _design(predictor, spline, curve, x) - _design(predictor, spline, curve, sample).mean(axis=0)
        centre, lower, upper = predictor.with_bounds(fit, _padded(design, len(predictor.coordinates.names)), prob)
        own.axhline(0, color=FAINT, lw=1, zorder=0)
        own.fill_between(x, lower, upper, color=color, alpha=0.3, lw=0, gid="band")
        own.plot(x, centre, color=color, lw=2, gid="smooth")
        shared = " in all classes" if predictor.is_class else ""
        label(
            own,
            plain(spline.smoothing.x.text, 40),
            predictor.axis_label(24),
            f"{titles[name]}, edf {edf[name]:.1f}{shared}",
        )
    if ax is None:
        caption(figure_of(axes[0]), f"Each curve is centred on zero, with a pointwise {100 * prob:g}% band.")
    return figure_of(axes[0])


def _padded(design: Array, size: int) -> LinearMap:
    """Group effects and many-level factors, which come last, have no part in a smooth."""
    if design.shape[1] == size:
        return LinearMap(design)
    return LinearMap(sparse.hstack([design, sparse.csr_array((len(design), size - design.shape[1]))], "csr"))


def _sample(model: Model, spline: Spline, curve: int) -> Array:
    """The values that a curve spans and averages zero over: its rows', or else the knots, which are quantiles."""
    x, by = spline.smoothing.x, spline.by
    if not (model.rows.in_memory and x.is_column):
        return spline.knots
    try:
        frame = raw_predictors(model, np.arange(model.n))
    except NoAnswerError:
        return spline.knots
    if by is not None and by.levels and (by.variable.is_column or by.variable.label_column):
        frame = frame[frame[by.variable.columns[0]] == by.levels[curve]]
    values = np.sort(frame[x.text].to_numpy())
    if not (len(values) and np.ptp(values)):
        return spline.knots
    return values[np.linspace(0, len(values) - 1, min(len(values), 5000)).round().astype(int)]


def _design(predictor: LinearPredictor, spline: Spline, curve: int, x: Array) -> Array:
    """The columns that theta multiplies, for rows in which all that is not part of this curve is zero."""
    encoder, name, by = predictor.encoder, spline.smoothing.x.text, spline.by
    if by is not None and by.variable.text in encoder.indexed:
        raise ModelError(f"{by.variable.text!r} has too many levels to draw its smooths alone. Use fit(by=).")
    # A level's curve includes what all levels share. The curve that multiplies a number stands alone.
    owners = [{name}] if by is None else [{name, by.variable.text}]
    if by is not None and by.levels:
        owners.append({name})

    def columns_of_part(part: Part) -> Array:
        if part.variable.text == name:
            return x[:, None]
        return part.columns(np.full(len(x), curve)) if part.levels else np.ones((len(x), 1))

    columns = []
    for term in encoder.dense_terms:
        if {part.variable.text for part in term} in owners:
            columns.append(reduce(Part.crossed, map(columns_of_part, term)))
        else:
            columns.append(np.zeros((len(x), len(term_names(term)))))
    for other in encoder.splines:
        inputs = {variable.text for variable in other.smoothing.variables}
        own = (
            other.columns(x) if other.by is None else Part.crossed(other.columns(x), _by_columns(other, curve, len(x)))
        )
        columns.append(own if other.smoothing.x.text == name and inputs in owners else np.zeros_like(own))
    return predictor.coordinates.design(np.hstack(columns))


def _by_columns(spline: Spline, curve: int, count: int) -> Array:
    return np.tile(np.arange(len(spline.names)) == curve, (count, 1)).astype(float)
