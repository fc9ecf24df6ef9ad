"""How much the posterior leans on its prior, by power-scaling (Kallioinen et al. 2024)."""

import logging
import warnings
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regzoo.models.errors import require
from regzoo.models.types import Array

from ..density.joint import coefficient_log_prior
from ..density.row_sums import RowSums
from ..existence.proper import covariance_of
from ..results.posterior import Posterior
from ..results.trees import labelled_draws
from .pointwise import over_rows

if TYPE_CHECKING:
    import xarray as xr


def log_prior(posterior: Posterior) -> "xr.DataTree":
    """A copy of `posterior.idata` with the `log_prior` group: a variable for each prior in the printed model.

    It includes the Jeffreys terms, and takes the intercept where its prior does, at the predictors' means.
    """
    require(posterior, Posterior)
    model, theta, given = posterior.model, posterior.flat_theta, posterior.given
    terms = {name: prior.positive_log_density(given[name]).sum(axis=1) for name, prior in model.positives.items()}
    if covariance_of(model) == "full":
        # The density in sigma and corr, in which |Sigma|^(-(m+1)/2) has one more factor.
        unit = np.diagonal(given["chol"], axis1=1, axis2=2) / given["sigma"]
        terms["corr"] = -(len(model.targets) + 1) * np.log(unit).sum(axis=1)
    for group in model.groups:
        if not model.likelihood.multivariate:
            terms[group.name] = coefficient_log_prior(group, theta, given)
        elif group.gaussian and group.prior.relative:
            whitened, own = (
                theta.copy(),
                given | {"sigma": 1.0, "scale": np.reshape(given.get("scale", 1.0), (-1, 1, 1))},
            )
            whitened[..., group.span] = group.prior.loc + np.linalg.solve(
                given["chol"], theta[..., group.span] - group.prior.loc
            )
            volume = len(group.index) * np.log(np.diagonal(given["chol"], axis1=1, axis2=2)).sum(axis=1)
            terms[group.name] = coefficient_log_prior(group, whitened, own).sum(axis=1) - volume
        else:
            own = {name: given[name][..., None] for name in model.positives}
            terms[group.name] = coefficient_log_prior(group, theta, own).sum(axis=1)
    if model.has_volume_prior:
        terms[model.groups[-1].name] += RowSums(model).log_volume(theta, given)
    result = posterior.idata.copy()
    result["log_prior"] = _by_chain(posterior, terms)
    return result


def _by_chain(posterior: Posterior, terms: dict[str, Array]) -> "xr.Dataset":
    return labelled_draws(
        posterior.model, {name: values.reshape(posterior.theta.shape[:2]) for name, values in terms.items()}
    )


def sensitivity(posterior: Posterior) -> pd.DataFrame:
    """ArviZ's power-scaling summary: for each parameter, its sensitivity to the `prior` and to the `likelihood`.

    Above 0.05 for both suggests a conflict between prior and data; for the prior alone, that the data say little.
    """
    import arviz_stats

    data = log_prior(posterior)
    total = over_rows(posterior, lambda values: values.sum(axis=1))
    data["log_likelihood"] = _by_chain(posterior, {"y": total})
    if not np.ptp(sum(values.to_numpy() for values in data["log_prior"].data_vars.values())):
        # ArviZ cannot smooth equal weights. A flat prior is the same at every power.
        data["log_prior"] = _by_chain(posterior, {"flat": 1e-9 * total})
    # ArviZ logs a pointer to its manual, and trips a deprecation in xarray that users cannot act on.
    logger = logging.getLogger("arviz_stats.psense")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return arviz_stats.psense_summary(data)
    finally:
        logger.setLevel(level)
