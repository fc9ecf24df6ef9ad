"""Draws from the prior, and a response from each."""

from typing import TYPE_CHECKING, Any

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.likelihoods.normal import CORR
from regzoo.models.model import Model
from regzoo.models.terms.term import INTERCEPT

from ..optimize.initial import intercept_alone
from .effects import group_parameters
from .recorded import as_recorded
from .sample import Sample
from .trees import labelled_draws, reported_draws

if TYPE_CHECKING:
    import xarray as xr


def prior_groups(model: Model, count: int, rng: np.random.Generator) -> dict[str, "xr.Dataset"]:
    """`prior` and `prior_predictive`, for a model whose slopes have proper priors. Their `note` says what is pinned."""
    import pymc as pm

    from regzoo.models.graph import declare_priors

    pinned, note = _pins(model)
    with pm.Model(model=None) as graph:
        theta, _ = declare_priors(model, (), pinned)
    names = [own.name for own in model.learned if own.name not in pinned]
    # Interpreted, since compiling would take longer than drawing.
    drawn = pm.draw([theta, *(graph[name] for name in names)], count, random_seed=rng, mode="FAST_COMPILE")
    theta, *values = (value if count > 1 else np.asarray(value)[None] for value in drawn)
    theta = np.swapaxes(theta.reshape(count, model.size, -1), 1, 2)
    parameters = dict(zip(names, values, strict=True))
    noise = model.fixed | {name: value.reshape(count, -1) for name, value in parameters.items()}
    noise |= {name: pinned[name] for name in pinned if name != CORR}
    prior = reported_draws(model, theta, noise) | parameters
    groups = group_parameters(model, noise, count)
    prior |= {name: table.to_numpy() for name, table in groups.items()}
    prior = {name: value[None] for name, value in prior.items()}
    labels = {f"{name}_term": list(table) for name, table in groups.items()}
    rows = model.rows_or_new(None, {}, "Simulating the response")[0]
    replicated = {"y": as_recorded(model, Sample(theta, noise).at_rows(model, rows, "response", rng), rng)[None]}
    return {
        "prior": labelled_draws(model, prior, labels, note=note),
        "prior_predictive": labelled_draws(model, replicated, note=note),
    }


def _pins(model: Model) -> tuple[dict[str, Any], str]:
    pinned: dict[str, Any] = {}
    said = []
    several = model.likelihood.multivariate
    if model.coordinates.intercept and not model.predictor.terms[0].proper:
        pinned[INTERCEPT] = intercept_alone(model)[:, model.predictor.terms[0].index].squeeze()[()]
        said.append(f"the intercept at the predictors' means is pinned at {_numbers(pinned[INTERCEPT])}")
    sd = np.where(model.response_sd > 0, model.response_sd, 1.0)
    if several and isinstance(model.likelihood, Gaussian):
        pinned[SIGMA] = np.sqrt(np.diagonal(model.likelihood.restrict(np.diag(sd**2))))
        pinned[CORR] = np.eye(len(sd))
        said.append(f"the noise is pinned at independent sds of {_numbers(pinned[SIGMA])}")
    for own in model.noise:
        if own.learned and not own.value.proper and own.name not in pinned:
            pinned[own.name] = model.likelihood.initial(own.name, float(sd[0]))
            said.append(f"{own.name} is pinned at {_numbers(pinned[own.name])}")
    if not said:
        return pinned, "Nothing is pinned."
    return pinned, f"Improper priors cannot be drawn from, so, from the data, {' and '.join(said)}."


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in np.ravel(values))
