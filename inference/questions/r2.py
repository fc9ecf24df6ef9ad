"""The share of the response's variance that a fit explains."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.data.block import Block
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Gaussian
from regzoo.models.types import Array

from ..exact.conjugate import conjugate
from ..linalg.system import ONE
from ..results.closed_form import ClosedForm
from ..results.estimate import Estimate
from ..results.fit import Fit
from ..results.sample import Sample
from .importance import smoothed_weights
from .quantity import as_fit


def r2(fit: Any, loo: bool = True) -> Any:
    """R²: one less the mean squared error of the predicted mean, over the variance of the response.

    Args:
        fit: Any result that holds its rows.
        loo: False spares the work of leaving rows out.

    Returns:
        A Series of `r2`, on the training rows, and `loo_r2`, with each observation predicted from the others.
            A DataFrame with a column for each target, if there are several. `loo_r2` is near or below 0 when the
            inputs predict nothing, and NaN where it cannot be had, as under sampling weights.
    """
    fit = as_fit(fit)
    model = fit.model
    has_formula = isinstance(fit, Estimate) or (isinstance(fit, ClosedForm) and conjugate(model).over is None)
    sample = None if has_formula else fit._sample

    def of_tile(tile: Block) -> Array:
        tile, weights = model.coordinates.designed(tile), np.ones(len(tile))
        if model.counts_observations or tile.trials is not None:
            tile, weights = _observations(tile)
        elif tile.weights is not None:
            weights = tile.weights
        if not len(tile):
            return np.zeros((5, len(model.targets)))
        y = tile.y.T
        if model.likelihood.additive or sample is None:
            fitted = model.likelihood.mean(model.predictor.eta(tile, fit.theta_centre))
        else:
            fitted = model.likelihood.mean(model.predictor.eta(tile, sample.theta)).mean(axis=0)
        held_out = np.full(y.shape, np.nan)
        if loo and not model.has_sampling_weights:
            held_out = _by_curvature(fit, tile) if sample is None else _by_draws(fit, sample, tile)
        # About a rough mean, so that a response far from zero keeps its digits.
        centred = y - model.response_mean[:, None]
        parts = np.ones_like(y), centred, centred**2, (y - fitted) ** 2, (y - held_out) ** 2
        return np.array(parts) @ weights

    draws = 1 if sample is None else len(sample.theta)
    weight, first, second, *errors = model.rows.sum(of_tile, 2**17 // (draws + model.coordinates.dense_size) + 1)
    total = second - first**2 / weight
    if np.any(total <= 1e-12 * second):
        raise NoAnswerError("The response does not vary, so there is no variance to explain.")
    table = pd.DataFrame(1 - np.array(errors) / total, ["r2", "loo_r2"], model.targets)
    table = table if loo else table.iloc[:1]
    return table if model.likelihood.multivariate else table.iloc[:, 0]


def _observations(tile: Block) -> tuple[Block, Array]:
    """Rows of one observation each, and their weights, which need not be whole."""
    weights = np.ones(len(tile)) if tile.weights is None else tile.weights
    if tile.trials is None:
        return replace(tile, weights=None), weights
    single, counts = replace(tile, weights=None).singly()
    occurring = np.flatnonzero(np.concatenate([tile.response, tile.trials - tile.response]))
    return single, counts * weights[occurring % len(tile)]


def _by_draws(fit: Fit, sample: Sample, tile: Block) -> Array:
    """The posterior mean, with the draws reweighted to leave the row out."""
    likelihood = fit.model.likelihood
    if len(sample.theta) < 100:
        return np.full(tile.y.T.shape, np.nan)
    eta = fit.model.predictor.eta(tile, sample.theta)
    weights = smoothed_weights(likelihood.log_density(eta, tile, sample.parameters).T)
    return np.einsum("rd,dtr->tr", weights, likelihood.mean(eta).reshape(len(eta), -1, len(tile)))


def _by_curvature(fit: Any, tile: Block) -> Array:
    """The mean after one Newton step without the row, which is exact for Gaussian noise and Normal priors."""
    model, likelihood, rows = fit.model, fit.model.likelihood, LinearMap(tile.columns.matrix)
    eta = np.atleast_2d(model.predictor.eta(tile, fit.theta_centre))
    if isinstance(likelihood, Gaussian):
        information = 1.0 if tile.weights is None else tile.weights
        score = information * (tile.y.T - eta)
    else:
        information = likelihood.information(eta[0], tile, fit.mode.parameters)
        score = likelihood.score(eta[0], tile, fit.mode.parameters)
    variance = fit._variance(rows) if isinstance(fit, Estimate) else conjugate(model).system.marginals(rows, ONE)[1]
    left = 1 - information * variance
    # A row that alone determines a coefficient cannot be predicted from the others.
    return likelihood.mean(eta - variance * score / np.where(left > 1e-9, left, np.nan))
