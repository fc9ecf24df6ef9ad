"""Simulating data: from the prior, from the posterior, or from given parameter values."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regzoo.models.errors import ModelError, NoAnswerError, listing, require
from regzoo.models.likelihoods import Discrete
from regzoo.models.limits import check_values, positive_number, whole_number
from regzoo.models.model import Model
from regzoo.models.priors import PositivePrior
from regzoo.models.threads import slices, thread_map
from regzoo.models.types import Array, Parameters

from ..answers.sampling import Seed, generator
from ..density.row_sums import linear_predictor
from ..optimize.newton import starting_point
from ..results.posterior import Posterior
from ..results.trees import labelled_draws, tree

if TYPE_CHECKING:
    import xarray as xr

# By default, no more replicated values than fit in about 300 MB.
_DEFAULT_VALUES = 40_000_000


def _replicate(model: Model, theta: Array, given: Parameters, rng: np.random.Generator) -> Array:
    """A response for each draw and training row."""
    block, likelihood = model.rows.loaded("Simulating the response").block, model.likelihood
    out = np.empty((len(theta), model.n, *model.shape[:-1]), dtype=int if isinstance(likelihood, Discrete) else float)
    spans = slices(model.n, 2**18 // len(theta))

    def fill(job: tuple[slice, np.random.Generator]) -> None:
        tile = model.coordinates.designed(block[job[0]])
        with np.errstate(over="ignore"):
            drawn = likelihood.draw(linear_predictor(tile, theta), tile, given, job[1])
        out[:, job[0]] = np.moveaxis(drawn, -1, 1)

    thread_map(fill, list(zip(spans, rng.spawn(len(spans)), strict=True)))
    return out


def _draw_count(model: Model, asked: int | None, default: int, chains: int = 1) -> int:
    values = chains * model.n * len(model.targets)
    count = min(default, max(_DEFAULT_VALUES // values, 1)) if asked is None else whole_number("draws", asked)
    check_values(f"{chains * count:,} draws of {model.n:,} rows", count * values, "Ask for fewer draws.")
    return count


def posterior_predictive(posterior: Posterior, draws: int | None = None, seed: Seed = None) -> "xr.DataTree":
    """Replicate the response, for ArviZ's predictive plots.

    Args:
        posterior: The result of `sample`.
        draws: How many of each chain's draws to use, evenly spaced. By default all, or as many as fit in 300 MB.
        seed: For the noise.

    Returns:
        The groups of `posterior.idata`, at the draws used, and `posterior_predictive`.
    """
    require(posterior, Posterior)
    model, (chains, length) = posterior.model, posterior.theta.shape[:2]
    count = min(_draw_count(model, draws, length, chains), length)
    kept = np.arange(count) * length // count
    parameters, stats = (
        {name: values[:, kept] for name, values in part.items()} for part in (posterior.parameters, posterior.stats)
    )
    thinned = Posterior(model, posterior.method, posterior.theta[:, kept], parameters, stats)
    y = _replicate(model, thinned.flat_theta, thinned.given, generator(seed))
    thinned.idata["posterior_predictive"] = labelled_draws(model, {"y": y.reshape(chains, count, *y.shape[1:])})
    return thinned.idata


def prior_predictive(model: Model, draws: int | None = None, seed: Seed = None) -> "xr.DataTree":
    """Draw parameters from the prior, and a response from each, for ArviZ's predictive plots.

    An improper intercept or sigma cannot be drawn, so it is pinned at the response's own mean or sd.
    The result's `attrs["note"]` says so.

    Args:
        model: A model whose slopes have proper priors.
        draws: By default 1,000, or as many as fit in 300 MB.
        seed: The same seed gives the same draws.

    Returns:
        The groups `prior`, `prior_predictive` and `observed_data`.
    """
    import pymc as pm

    from regzoo.models.graph import declare_priors

    require(model, Model)
    if any(not group.prior.proper for group in model.groups[int(model.intercept) :]):
        raise NoAnswerError(
            "The slopes have an improper prior, from which nothing can be drawn. "
            "Give them a proper one, such as prior=Normal(1, relative=True), or use ridge()."
        )
    count, rng, (pinned, note) = _draw_count(model, draws, 1000), generator(seed), _pins(model)
    with pm.Model(model=None) as graph:
        theta, _ = declare_priors(model, pinned=pinned)
    names = [name for name in model.positives if name in graph.named_vars]
    # Interpreted, since compiling would take longer than drawing.
    drawn = pm.draw([theta, *(graph[name] for name in names)], count, random_seed=rng, mode="FAST_COMPILE")
    theta, *values = (value if count > 1 else np.asarray(value)[None] for value in drawn)
    theta = np.swapaxes(theta, 1, 2) if model.likelihood.multivariate else theta

    parameters = {name: value[None] for name, value in zip(names, values, strict=True)}
    given = model.likelihood.parameters | pinned | {name: value.T for name, value in parameters.items()}
    coef = model.coordinates.to_coef(theta)
    prior = {"coef": (np.swapaxes(coef, 1, 2) if coef.ndim == 3 else coef)[None]} | parameters
    replicated = {"y": _replicate(model, theta, given, rng)[None]}
    result = tree(
        model,
        {
            "prior": labelled_draws(model, prior, note=note),
            "prior_predictive": labelled_draws(model, replicated, note=note),
        },
    )
    result.attrs["note"] = note
    return result


def _pins(model: Model) -> tuple[dict[str, Any], str]:
    pinned: dict[str, Any] = {}
    said = []
    if model.intercept and not model.groups[0].prior.proper:
        pinned["intercept"] = model.response_mean if model.likelihood.multivariate else starting_point(model)[0]
        said.append(f"the intercept at the predictors' means is pinned at {_numbers(pinned['intercept'])}")
    sd = np.where(model.response_sd > 0, model.response_sd, 1.0)
    for name, prior in model.positives.items():
        if prior.proper:
            continue
        if model.likelihood.multivariate:
            pinned["chol"] = np.sqrt(model.likelihood.restrict(np.diag(sd**2)))  # type: ignore[attr-defined]
            said.append(f"the noise is pinned at independent sds of {_numbers(np.diagonal(pinned['chol']))}")
        else:
            pinned[name] = model.likelihood.initial(name, float(sd[0]))
            said.append(f"{name} is pinned at {_numbers(pinned[name])}")
    return (
        pinned,
        f"Improper priors cannot be drawn from, so, from the data, {' and '.join(said)}."
        if said
        else "Nothing is pinned.",
    )


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in np.ravel(values))


def simulate(model: Model, coef: Any, new: Any = None, *, seed: Seed = None, **parameters: Any) -> Any:
    """Make a response from given parameter values, to see whether a fit would recover them.

    Args:
        model: The model.
        coef: The coefficients in the user's units: a Series or dict by term, or values in the order of
            `model.terms`. Term by target for several targets.
        new: Rows for which to simulate; by default the training rows.
        seed: For the noise.
        **parameters: `sigma`, `nu` or `dispersion`, unless the model fixes them; `cov` for several targets.

    Returns:
        A Series on the rows' index, or a DataFrame for several targets. Successes are 1 and failures 0.
    """
    require(model, Model)
    likelihood, coordinates = model.likelihood, model.coordinates
    if isinstance(coef, Mapping | pd.Series | pd.DataFrame):
        coef = coef if isinstance(coef, pd.DataFrame) else pd.DataFrame(list(dict(coef).values()), list(dict(coef)))
        if wrong := set(coef.index) ^ set(model.terms):
            raise ModelError(
                f"coef must have exactly the model's terms, but differs in {listing(sorted(map(str, wrong)))}."
            )
        coef = coef.loc[model.terms, model.targets if set(coef.columns) == set(model.targets) else coef.columns]
    coef = np.asarray(coef, dtype=float)
    if (
        coef.size != len(model.terms) * len(model.targets)
        or len(coef) != len(model.terms)
        or not np.isfinite(coef).all()
    ):
        raise ModelError(f"coef must hold a finite number for each of {listing(model.terms)}, for each target.")
    coef = coef.reshape(len(model.terms), -1)

    if new is None:
        rows = model.rows.loaded("Simulating the training rows")
        block, index, complete = rows.block, rows.index, np.ones(model.n, dtype=bool)
    else:
        block, index, complete = model.encoder.new_rows(
            new, {name: parameters.pop(name, None) for name in ("offset", "weights", "trials")}
        )
    eta = (coordinates.basis.raw_terms(block.x) @ coef[int(model.intercept) :] + coef[0] * model.intercept).T
    eta = eta + (0 if block.offset is None else block.offset)
    drawn = likelihood.draw(
        eta if likelihood.multivariate else eta[0], block, _given(model, parameters), generator(seed)
    )
    table = (
        pd.DataFrame(np.atleast_2d(drawn).T, np.flatnonzero(complete), model.targets)
        .reindex(range(len(index)))
        .set_axis(index)
    )
    return table if likelihood.multivariate else table.iloc[:, 0]


def _given(model: Model, parameters: dict[str, Any]) -> Parameters:
    known = {"cov": model.positives["sigma"]} if model.likelihood.multivariate else model.likelihood.parameters
    given = known | parameters
    if wrong := [name for name, value in given.items() if name not in known or isinstance(value, PositivePrior)]:
        raise ModelError(
            f"To simulate, this model needs values of {listing(known) or 'coef alone'}; check {listing(wrong)}."
        )
    if not model.likelihood.multivariate:
        return {name: positive_number(name, value) for name, value in given.items()}
    try:
        return {"chol": np.linalg.cholesky(np.asarray(given["cov"], dtype=float).reshape((len(model.targets),) * 2))}
    except ValueError as error:
        raise ModelError("cov must be a positive definite matrix, target by target.") from error
