"""Simulating data: from the prior, from the posterior, or from given parameter values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regzoo.models.beside import CUTPOINTS
from regzoo.models.data.block import Block
from regzoo.models.errors import ModelError, NoAnswerError, listing, require
from regzoo.models.formula.encoder import Encoder, which_levels
from regzoo.models.likelihoods import MvNormal, Ordinal
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.likelihoods.ordinal import GAPS
from regzoo.models.limits import check_values, positive_number, whole_number
from regzoo.models.model import Model
from regzoo.models.priors import PositivePrior
from regzoo.models.terms.coordinates import Coordinates
from regzoo.models.types import Array, Parameters

from ..answers.sampling import Seed, generator
from ..results.posterior import Posterior
from ..results.prior_draws import prior_groups
from ..results.recorded import as_recorded
from ..results.trees import labelled_draws, tree

if TYPE_CHECKING:
    import xarray as xr

# By default, no more replicated values than fit in about 300 MB.
_DEFAULT_VALUES = 40_000_000


def _draw_count(model: Model, asked: int | None, default: int, chains: int = 1, rows: int = 0) -> int:
    rows = rows or model.n
    values = chains * rows * len(model.targets)
    count = min(default, max(_DEFAULT_VALUES // values, 1)) if asked is None else whole_number("draws", asked)
    check_values(f"{chains * count:,} draws of {rows:,} rows", count * values, "Ask for fewer draws.")
    return count


def posterior_predictive(
    posterior: Posterior,
    draws: int | None = None,
    seed: Seed = None,
    *,
    new: Any = None,
    new_levels: bool = False,
    effects: bool = True,
) -> "xr.DataTree":
    """Replicate the response, for ArviZ's predictive plots.

    Replicates of the training rows are censored as those were. A class is given by its position.

    Args:
        posterior: The result of `sample`.
        draws: How many of each chain's draws to use, evenly spaced. By default all, or as many as fit in 300 MB.
        seed: For the noise.
        new: Rows to draw for in place of the training rows. Those with a missing value are left out.
        new_levels: Give each level that the fit never saw a fresh effect in each draw, which its rows share.
        effects: False sets all group effects to zero.

    Returns:
        The groups of `posterior.idata`, at the draws used, and `posterior_predictive`. For `new` rows that
            group is `predictions`, and its `row` is their position.
    """
    require(posterior, Posterior)
    model, (chains, length) = posterior.model, posterior.theta.shape[:2]
    rows, _, complete = model.rows_or_new(new, {}, "Simulating the response", which_levels(new_levels, effects))
    count = min(_draw_count(model, draws, length, chains, len(rows)), length)
    kept = np.arange(count) * length // count
    parameters, stats = (
        {name: values[:, kept] for name, values in part.items()} for part in (posterior.parameters, posterior.stats)
    )
    thinned = Posterior(model, posterior.method, posterior.theta[:, kept], parameters, stats)
    rng = generator(seed)
    y = thinned._sample.at_rows(model, rows, "response", rng)
    y = as_recorded(model, y, rng) if new is None else y
    drawn = {"y": y.reshape(chains, count, *y.shape[1:])}
    if new is None:
        thinned.idata["posterior_predictive"] = labelled_draws(model, drawn)
    else:
        thinned.idata["predictions"] = labelled_draws(model, drawn, {"row": np.flatnonzero(complete)})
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
    require(model, Model)
    if any(not term.proper for term in model.predictor.slopes):
        raise NoAnswerError(
            "The slopes have an improper prior, from which nothing can be drawn. "
            "Give them a proper one, such as prior=Normal(1, relative=True), or use ridge()."
        )
    groups = prior_groups(model, _draw_count(model, draws, 1000), generator(seed))
    result = tree(model, groups)
    result.attrs["note"] = groups["prior"].attrs["note"]
    return result


def simulate(model: Model, coef: Any, new: Any = None, *, seed: Seed = None, **parameters: Any) -> Any:
    """Make a response from given parameter values, to see whether a fit would recover them.

    Args:
        model: The model.
        coef: The coefficients in the user's units: a Series or dict by term, or values in the order of
            `model.terms`. Term by target for several targets, and term by class for classes.
        new: Rows for which to simulate; by default the training rows.
        seed: For the noise.
        **parameters: `sigma`, `nu` or `dispersion`, unless the model fixes them; `cov` for several targets;
            `cutpoints` for ordered levels. Where `sigma` or `zero` has a formula, its coefficients, given as `coef` is.

    Returns:
        A Series on the rows' index, or a DataFrame for several targets. Successes are 1 and failures 0, classes
            are their labels, and nothing is censored.
    """
    require(model, Model)
    if model.predictor.effects:
        raise ModelError(
            "coef leaves group effects and smooths open. Use prior_predictive() or posterior_predictive()."
        )
    likelihood = model.likelihood
    coef = _coefficients("coef", coef, model.terms, model.coef_columns)
    per_row = {name: parameters.pop(name, None) for name in ("offset", "weights", "trials")}
    block, index, complete = model.rows_or_new(new, per_row, "Simulating the training rows")
    eta = _user_predictor(model.encoder, model.predictor.first, block, coef)
    eta = eta + (0 if block.offset is None else block.offset)
    for (name, terms), columns in zip(model.further_terms.items(), block.further, strict=True):
        if name not in parameters:
            raise ModelError(f"To simulate, this model needs {name}=, the coefficients of {listing(terms)}.")
        own, coordinates = _coefficients(name, parameters.pop(name), terms, None), model.coordinates.further[name]  # type: ignore[union-attr]
        eta = np.vstack([eta, _user_predictor(model.encoder.further[name], coordinates, columns, own)])
    if isinstance(likelihood, Ordinal):
        # A maximum closes the levels that are in no row, and given cutpoints leave room for all.
        likelihood = replace(likelihood, closed=False)
        cutpoints = _cutpoints(model, parameters.pop(CUTPOINTS, None))
        # The likelihood knows only their gaps, and takes their place from eta.
        noise = {GAPS: np.diff(cutpoints)}
        eta = eta + likelihood.cutpoints(cutpoints[:1], noise)[0]
        for name in parameters:
            raise ModelError(f"To simulate, this model needs coef and cutpoints alone; check {name!r}.")
    else:
        noise = _noise_values(model, parameters)
    drawn = likelihood.draw(
        eta if likelihood.multivariate or likelihood.stacked else eta[0], block, noise, generator(seed)
    )
    if likelihood.classes:
        codes = np.full(len(index), -1)
        codes[complete] = drawn
        labels = pd.Categorical.from_codes(codes, list(likelihood.classes), ordered=likelihood.holds_intercept)
        return pd.Series(labels, index, name=model.targets[0])
    table = (
        pd.DataFrame(np.atleast_2d(drawn).T, np.flatnonzero(complete), model.targets)
        .reindex(range(len(index)))
        .set_axis(index)
    )
    return table if likelihood.multivariate else table.iloc[:, 0]


def _coefficients(name: str, coef: Any, terms: pd.Index, columns: pd.Index | None) -> Array:
    """By target or class, and term."""
    if isinstance(coef, Mapping | pd.Series | pd.DataFrame):
        coef = coef if isinstance(coef, pd.DataFrame) else pd.DataFrame(list(dict(coef).values()), list(dict(coef)))
        if wrong := set(coef.index) ^ set(terms):
            raise ModelError(
                f"{name} must have exactly the model's terms, but differs in {listing(sorted(map(str, wrong)))}."
            )
        coef = coef.loc[terms, columns if columns is not None and set(coef.columns) == set(columns) else coef.columns]
    coef, width = np.atleast_1d(np.asarray(coef, dtype=float)), 1 if columns is None else len(columns)
    if coef.size != len(terms) * width or len(coef) != len(terms) or not np.isfinite(coef).all():
        each = "" if columns is None else f", for each {columns.name} of {listing(columns)}"
        raise ModelError(f"{name} must hold a finite number for each of {listing(terms)}{each}.")
    return coef.reshape(len(terms), width).T


def _cutpoints(model: Model, given: Any) -> Array:
    cutpoints, count = np.ravel(np.asarray(given, dtype=float)), len(model.likelihood.classes) - 1
    if len(cutpoints) != count or not np.isfinite(cutpoints).all() or np.any(np.diff(cutpoints) <= 0):
        raise ModelError(f"To simulate, this model needs cutpoints=, {count} finite numbers in rising order.")
    return cutpoints


def _user_predictor(encoder: Encoder, coordinates: Coordinates, block: Block, coef: Array) -> Array:
    """Without the offset, for coefficients by target and term."""
    order, raw = coordinates.order, coordinates.basis.raw_terms(block.x)
    coef = np.pad(coef, ((0, 0), (int(coordinates.hides_intercept), 0)))
    coef = coef if order is None else coef[:, np.argsort(order)]
    first = int(coordinates.intercept)
    eta = coef[:, :first].sum(axis=1, keepdims=True) + coef[:, first : first + raw.shape[1]] @ raw.T
    if block.indexed is None:
        return eta
    # By the encoder's names, with a last zero for the reference levels.
    by_name = np.zeros((len(coef), len(encoder.names) + 1))
    by_name[:, np.delete(np.arange(len(encoder.names)), encoder.dense_positions)] = coef[:, first + raw.shape[1] :]
    positions = np.concatenate([factor.positions.ravel() for factor in encoder.indexed_factors])
    return eta + (block.indexed.matrix @ by_name[:, positions].T).T


def _noise_values(model: Model, supplied: dict[str, Any]) -> Parameters:
    likelihood = model.likelihood
    known = {"cov": likelihood.parameters[SIGMA]} if likelihood.multivariate else likelihood.parameters
    values = known | supplied
    if wrong := [name for name, value in values.items() if name not in known or isinstance(value, PositivePrior)]:
        raise ModelError(
            f"To simulate, this model needs values of {listing(known) or 'coef alone'}; check {listing(wrong)}."
        )
    if not likelihood.multivariate:
        return {name: positive_number(name, value) for name, value in values.items()}
    try:
        root = np.linalg.cholesky(np.asarray(values["cov"], dtype=float).reshape((len(model.targets),) * 2))
    except ValueError as error:
        raise ModelError("cov must be a positive definite matrix, target by target.") from error
    return MvNormal().noise_parameters(root @ root.T)
