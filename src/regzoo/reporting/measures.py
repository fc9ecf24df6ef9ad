"""Measures of a whole fit, which the report and the command line both give."""

import pandas as pd

from regzoo.inference.questions.r2 import r2
from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.comparison import Comparison

# Rows times draws, past which leave-one-out would take longer than all the rest.
MOST_LOO_VALUES = 40_000_000


def explained(comparison: Comparison) -> pd.DataFrame:
    """`r2` and `loo_r2` for each target. With many rows, an estimate stands in for the draws, which hardly differ."""
    model, posterior = comparison.model, comparison.posterior
    fit: Fit = comparison.best
    if model.n * (len(posterior.flat_theta) if posterior else 4000) > MOST_LOO_VALUES:
        estimates = [own for own in (comparison.map, comparison.mle) if own]
        fit = min(estimates, key=lambda own: own.shrunk) if estimates else fit
    return pd.DataFrame(r2(fit)).set_axis(model.targets, axis="columns").T


def smoothness(comparison: Comparison) -> pd.DataFrame:
    """Each smooth's effective degrees of freedom, by answer."""
    answers = {name: getattr(comparison, name) for name in ("mle", "map", "closed_form", "posterior")}
    return pd.DataFrame({name: fit.edf for name, fit in answers.items() if fit}).rename_axis("smooth")


def smoothness_to_show(comparison: Comparison) -> pd.DataFrame:
    headings = {"mle": "MLE", "map": "MAP", "closed_form": "closed form"}
    return smoothness(comparison).rename(index="edf[{}]".format, columns=headings)
