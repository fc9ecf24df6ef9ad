"""Average predictions, and how they change with an input."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from regzoo.models.errors import ModelError, NoAnswerError, listing, suggestion
from regzoo.models.formula.encoder import which_levels
from regzoo.models.formula.parsing import columns_of
from regzoo.models.limits import check_values

from ..results.fit import Fit, response_name
from .inputs import around, is_smooth_in, settings
from .population import Population, population, predictors
from .quantity import Quantity, as_fit
from .totals import differences, totals_of

_KINDS = ("difference", "ratio", "odds_ratio")


def average(
    fit: Any,
    data: Any = None,
    by: str | Sequence[str] | None = None,
    weights: Any = None,
    *,
    prob: float = 0.89,
    offset: Any = None,
    new_levels: bool = False,
    effects: bool = True,
    units: str = "model",
) -> pd.DataFrame:
    """The mean prediction over rows. With a census as `data` and its counts as `weights`, it is poststratification.

    Args:
        fit: Any result.
        data: The rows to average over; by default the training rows.
        by: A column of `data`, or several. Each of their values gets an average of its own.
        weights: A column's name, or a number for each row. By default a row counts for its frequency, its trials
            and its sampling weight.
        prob: The probability of the equal-tailed interval.
        offset: For each row of `data`, if the model's offset was given as an array.
        new_levels: Give each level that the fit never saw a fresh effect, which its rows share.
        effects: False sets all group effects to zero.
        units: "original" answers for y where the response is `log(y)` or `sqrt(y)`.

    Returns:
        The columns `mean`, `sd`, `lower`, `upper` and `p_positive`. For a point estimate, `mean` is the value at
            the estimate, and the rest come from the delta method. Classes have a row each, for their probability.
    """
    fit = as_fit(fit)
    rows = population(fit.model, data, by, weights, offset, which_levels(new_levels, effects))
    table = _table(fit, rows, "", {"average": totals_of(fit, rows, units).at({})}, prob, units)
    return table.droplevel(0) if table.index.nlevels > 1 else table.rename_axis(None)


def contrast(
    fit: Any,
    x: str,
    values: Sequence[Any] | None = None,
    by: str | Sequence[str] | None = None,
    data: Any = None,
    kind: str = "difference",
    *,
    weights: Any = None,
    prob: float = 0.89,
    offset: Any = None,
    new_levels: bool = False,
    effects: bool = True,
    units: str = "model",
) -> pd.DataFrame:
    """The change in the average prediction when every row has `x` set to one value, and then to another.

    The other arguments, and the columns of the result, are those of `average`.

    Args:
        fit: Any result.
        x: An input, as the data name it.
        values: Two or more, each of which is compared with those before it. By default a factor's levels, or the
            two values of a two-valued number. Any other number is raised by 1 in every row.
        kind: "difference", "ratio" or "odds_ratio", of the two averages. For ratios, `p_positive` is the
            probability of one above 1.

    Returns:
        A row for each pair, labelled `b - a` or `b / a`, and within it for each value of `by`.
    """
    fit = as_fit(fit)
    if kind not in _KINDS:
        raise ModelError(f"kind must be one of {listing(_KINDS)}, not {kind!r}.")
    rows = population(fit.model, data, by, weights, offset, which_levels(new_levels, effects))
    if not isinstance(x, str) or x not in rows.inputs:
        raise ModelError(f"The model has no input {x!r}. {suggestion(str(x), list(rows.inputs))}")
    chosen, totals = settings(rows, x, values), totals_of(fit, rows, units, linear=kind == "difference")
    pairs = len(chosen) * (len(chosen) - 1) // 2
    check_values(f"{pairs:,} pairs of levels", pairs * len(rows.labels) * 20_000, "Choose some with values=.")

    averages = {label: [_on_scale(own, kind) for own in totals.at({x: value})] for label, value in chosen.items()}
    sign = "-" if kind == "difference" else "/"
    changes = {
        f"{_enclosed(second)} {sign} {_enclosed(first)}": differences(averages[second], averages[first])
        for first, second in combinations(averages, 2)
    }
    return _table(fit, rows, "contrast", changes, prob, units, exponentiate=kind != "difference")


def slopes(
    fit: Any,
    by: str | Sequence[str] | None = None,
    data: Any = None,
    *,
    inputs: str | Sequence[str] | None = None,
    weights: Any = None,
    prob: float = 0.89,
    offset: Any = None,
    new_levels: bool = False,
    effects: bool = True,
    units: str = "model",
) -> pd.DataFrame:
    """The average derivative of the prediction in each numeric input, through all the terms that it enters.

    The other arguments, and the columns of the result, are those of `average`.

    Args:
        fit: Any result.
        inputs: The inputs to answer for; by default all that have a derivative. For a factor, see `contrast`.

    Returns:
        A row for each input, and within it for each value of `by`.
    """
    fit = as_fit(fit)
    rows = population(fit.model, data, by, weights, offset, which_levels(new_levels, effects))
    numeric = [name for name in columns_of(predictors(fit.model, rows.levels)) if is_smooth_in(rows, name)]
    names = numeric if inputs is None else [inputs] if isinstance(inputs, str) else list(inputs)
    if not names:
        raise NoAnswerError("There is no numeric input to take a slope in. For a factor, use contrast().")
    totals, derivatives = totals_of(fit, rows, units), {}
    for name in names:
        if name not in numeric:
            advice = "Use contrast()." if name in rows.inputs else suggestion(str(name), numeric)
            raise ModelError(f"The model has no slope in {name!r}. {advice}")
        try:
            derivatives[name] = totals.slope(name, *around(rows, name))
        except ModelError as error:
            # If the rows have no answer as they stand, this says why.
            totals.at({})
            raise NoAnswerError(
                f"Some rows have no slope in {name!r}, as sqrt(x) has none at 0. Leave them out of data=, "
                "or use contrast()."
            ) from error
    return _table(fit, rows, "input", derivatives, prob, units)


def _enclosed(label: str) -> str:
    return f"({label})" if re.search(r"^-| [-+/] ", label) else label


def _on_scale(mean: Quantity, kind: str) -> Quantity:
    """The scale on which the contrast is a difference."""
    if kind == "difference":
        return mean
    if kind == "ratio":
        if np.any(mean.values <= 0):
            raise NoAnswerError("A ratio needs averages that are surely positive. Use kind='difference'.")
        return mean.through(np.log, np.reciprocal)
    if np.any((mean.values <= 0) | (mean.values >= 1)):
        raise NoAnswerError("An odds ratio needs averages between 0 and 1. Use kind='ratio' or 'difference'.")
    return mean.through(logit, lambda p: 1 / (p * (1 - p)))


def _table(
    fit: Fit,
    rows: Population,
    name: str,
    answers: dict[str, list[Quantity]],
    prob: float,
    units: str,
    exponentiate: bool = False,
) -> pd.DataFrame:
    """By answer, by target or class if there are several, and by cell."""
    model = fit.model
    table = pd.concat(
        quantity.summary(fit, output if model.likelihood.multivariate else 0, prob, exponentiate)
        for by_output in answers.values()
        for output, quantity in enumerate(by_output)
    )
    table.columns.name = response_name(model, units)
    shape = len(answers), 1 if model.outputs is None else len(model.outputs), len(rows.labels)
    answer, output, cell = np.indices(shape).reshape(3, -1)
    levels = [pd.Index(list(answers), name=name)[answer]]
    if model.outputs is not None:
        levels.append(model.outputs[output])
    levels += [pd.Index(column)[cell] for _, column in rows.labels.items()]
    return table.set_axis(pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0])
