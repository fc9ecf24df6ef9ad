"""Several fits side by side."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.errors import ModelError
from regzoo.models.limits import whole_number

from ..results.estimate import Estimate
from ..results.fit import Fit
from .quantity import as_fit, coefficient_labels
from .r2 import r2


def table(fits: Mapping[str, Any], prob: float | None = None, digits: int = 3) -> pd.DataFrame:
    """A table for a paper, with a column for each fit. Write it with `.to_latex(escape=True)` or `.to_html()`.

    Args:
        fits: Results by name.
        prob: Show an interval of this probability in place of the sd or standard error.
        digits: Significant digits.

    Returns:
        Text: `estimate (sd)` for each coefficient, and nothing where a model lacks the term. Below them come
            those of further predictors, cutpoints, group sds, the number of observations, R² if the fit has one, and
            an estimate's log likelihood.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ModelError("table takes a dict of results by name, as in table({'small': a, 'large': b}).")
    digits = whole_number("digits", digits)
    results = [as_fit(fit) for fit in fits.values()]
    cells = [_coefficients(fit, prob, digits) for fit in results]
    counts = [len(fit._coef_labels) for fit in results]
    parts = [
        [dict(own[:count]) for own, count in zip(cells, counts, strict=True)],
        [dict(own[count:]) for own, count in zip(cells, counts, strict=True)],
        [{f"sd({name})": _number(sd, digits) for name, sd in fit.group_sd.items()} for fit in results],
        [_facts(fit, digits) for fit in results],
    ]
    return pd.concat(pd.DataFrame(part, list(fits)).T for part in parts).fillna("")


def _number(value: float, digits: int) -> str:
    if value == 0 or not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:.{max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)}f}"


def _coefficients(fit: Fit, prob: float | None, digits: int) -> list[tuple[str, str]]:
    summary, cells = fit.summary(0.89 if prob is None else prob), []
    for label, values in zip(coefficient_labels(fit), summary.to_numpy()[:, :4], strict=False):
        mean, sd, lower, upper = (_number(value, digits) for value in values)
        spread = f" ({sd})" if prob is None else f" [{lower}, {upper}]"
        cells.append((label, mean if np.isnan(values[1]) else mean + spread))
    return cells


def _facts(fit: Fit, digits: int) -> dict[str, str]:
    model = fit.model
    facts = {"Observations": str(model.observations if model.counts_observations else model.n)}
    # A fit without its rows may have neither, and censored rows have no R².
    with suppress(ModelError):
        explained = np.ravel(r2(fit, loo=False).loc["r2"])
        facts["R²"] = ", ".join(f"{value:.{digits}f}" for value in explained)
    if isinstance(fit, Estimate):
        with suppress(ModelError):
            facts["Log likelihood"] = f"{fit.log_likelihood:.1f}"
    return facts
