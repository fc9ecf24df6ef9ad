"""For each input, the change in the average response that best tells what it does."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from regzoo.inference.questions.averages import contrast
from regzoo.inference.results.fit import Fit
from regzoo.models.errors import ModelError
from regzoo.models.formula.parsing import columns_of
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.plots.predictors import linear_predictors
from regzoo.plots.variables import by_influence, is_label, raw_predictors

MOST_INPUTS = 60
MOST_LEVELS = 12
MOST_ROWS = 1000
_CLEAR = 1e-4


@dataclass(frozen=True)
class Change:
    """In the average response, as one input is set to `start` and then to `end` in every row.

    Attributes:
        chance: How often an input with no link would give as clear a change, among all the pairs that were tried.
        sure: The probability that the change has the sign of its mean.
        turns: Whether the response both rises and falls along the input.
        label: For classes, the one whose probability it is a change in.
    """

    name: str
    start: Any
    end: Any
    mean: float
    lower: float
    upper: float
    chance: float
    sure: float
    turns: bool
    label: str | None = None


def changes(fit: Fit, target: int) -> tuple[list[Change], list[str]]:
    """Largest first, and the inputs that have none."""
    model = fit.model
    everything = raw_predictors(model, np.arange(model.n))
    rows = np.sort(np.random.default_rng(0).permutation(model.n)[:MOST_ROWS])
    block = model.rows.loaded("Saying what each input does").block[rows]
    counts = block.observations if model.counts_observations or model.has_sampling_weights else None
    # Without the groups' effects, the interval is for groups at large, and not only for those that were seen.
    over: dict[str, Any] = {"data": everything.iloc[rows], "offset": block.offset, "weights": counts, "effects": False}
    names = [name for name in by_influence(fit, everything, target) if name in _of_the_mean(model)]
    found, left_out = [], names[MOST_INPUTS:]
    for name in names[:MOST_INPUTS]:
        values = _values(everything[name], _may_bend(model, name))
        try:
            table = contrast(fit, name, values, **over)
        except ModelError:
            # A nested factor cannot be set in every row, and a constant cannot be changed.
            left_out.append(name)
            continue
        if model.likelihood.classes:
            found.append(_of_telling_class(name, values, table, model.likelihood.classes))
            continue
        table = table.xs(model.targets[target], level="target") if model.likelihood.multivariate else table
        found.append(_telling(name, values, table))
    return sorted(found, key=lambda change: -abs(change.mean)), left_out


def _of_the_mean(model: Model) -> list[str]:
    """The inputs that can move the average response, as one in the formula of sigma alone cannot."""
    formula = model.encoder.reader.formula
    further = {name: own for name, own in formula.further.items() if name != SIGMA}
    return columns_of(replace(formula, further=further).population_factors)


def _of_telling_class(name: str, values: list[Any], table: pd.DataFrame, classes: tuple[str, ...]) -> Change:
    """Of the clear changes in a class's probability, the largest. With none, the clearest."""
    # With two classes, the first's change is only the second's reversed.
    tried, each = classes[1:] if len(classes) == 2 else classes, []
    for label in tried:
        change = _telling(name, values, table.xs(label, level="class"))
        each.append(replace(change, label=label, chance=min(change.chance * len(tried), 1.0)))
    return min(each, key=lambda change: (max(change.chance, _CLEAR), -abs(change.mean)))


def _may_bend(model: Model, name: str) -> bool:
    uses = [own for own in model.encoder.reader.formula.population_factors if name in columns_of([own])]
    smoothed = columns_of([spline.smoothing.x for own in linear_predictors(model) for spline in own.encoder.splines])
    has_powers = len(model.terms) > model.intercept + len(model.encoder.names)
    return has_powers or name in smoothed or not all(own.is_column for own in uses)


def _values(column: pd.Series, may_bend: bool) -> list[Any]:
    """The commonest levels, or round numbers from a low value to a high one."""
    if is_label(column):
        commonest = set(column.value_counts().index[:MOST_LEVELS])
        return [level for level in column.cat.categories if level in commonest]
    distinct = np.unique(column)
    if len(distinct) <= 2:
        return distinct.tolist()
    values = column.quantile(np.linspace(0.1, 0.9, 7 if may_bend else 2), interpolation="nearest").to_numpy()
    if values[0] == values[-1]:
        values = np.unique(np.quantile(distinct, [0.1, 0.9], method="nearest").tolist() + values.tolist())
    # Rounded, so that they are easy to read and are no row's own. Inward, so that they stay where log(x) exists.
    digits = int(1 - np.floor(np.log10(np.ptp(values) or 1.0)))
    step = 10.0**-digits
    low, high = np.ceil(values[0] / step - 1e-9) * step, np.floor(values[-1] / step + 1e-9) * step
    return np.unique(np.clip([low, *values[1:-1], high], low, high).round(digits) + 0.0).tolist()


def _telling(name: str, values: list[Any], table: pd.DataFrame) -> Change:
    """For levels the clearest pair. For a number its two ends, unless the response turns between them."""
    pairs, mean = list(combinations(values, 2)), table["mean"].to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.nan_to_num(mean / table["sd"].to_numpy())
    is_factor = isinstance(values[0], str)
    turns = not is_factor and bool(z.max() > 3 and z.min() < -3)
    at = len(values) - 2
    if is_factor or turns or abs(z[at]) < 3 < np.abs(z).max():
        at = int(np.abs(z).argmax())
    tried = len(pairs) if is_factor or at != len(values) - 2 else 1
    row, chance = table.iloc[at], min(2 * tried * float(ndtr(-abs(z[at]))), 1.0)
    sure = row["p_positive"] if mean[at] > 0 else 1 - row["p_positive"]
    return Change(name, *pairs[at], row["mean"], row["lower"], row["upper"], chance, sure, turns)
