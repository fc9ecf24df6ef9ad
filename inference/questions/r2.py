"""The share of the response's variance that a fit explains."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from regzoo.models.data.block import Block
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Gaussian
from regzoo.models.threads import slices
from regzoo.models.types import Array, Matrix

from ..exact.conjugate import conjugate
from ..linalg.system import ONE
from ..results.closed_form import ClosedForm
from ..results.estimate import Estimate
from ..results.fit import Fit
from ..results.sample import Sample
from .importance import smoothed_weights
from .quantity import as_fit

# With one less its leverage below this, a row alone determines a coefficient, and the others cannot predict it.
_ALONE = 1e-9


def r2(fit: Any, loo: bool = True) -> Any:
    """R²: one less the mean squared error of the predicted mean, over the variance of the response.

    For classes, both are summed over the indicators of the classes, which makes it Brier's skill score.

    Args:
        fit: Any result that holds its rows.
        loo: False spares the work of leaving rows out.

    Returns:
        A Series of `r2`, on the training rows, and `loo_r2`, with each observation predicted from the others.
            A DataFrame with a column for each target, if there are several. `loo_r2` is near or below 0 when the
            inputs predict nothing, and NaN where it cannot be had, as under sampling weights.

    Raises:
        NoAnswerError: If some rows are censored, so that their errors are unknown.
    """
    fit = as_fit(fit)
    model = fit.model
    has_formula = isinstance(fit, Estimate) or (isinstance(fit, ClosedForm) and conjugate(model).over is None)
    sample = None if has_formula else fit._sample
    likelihood, classes = model.likelihood, len(model.likelihood.classes)
    # About a rough mean, so that a response far from zero keeps its digits.
    rough_mean = 0.0 if classes else model.response_mean[:, None]

    def of_tile(tile: Block) -> Array:
        if tile.censoring is not None and tile.censoring.any():
            raise NoAnswerError(
                "There is no R² under censoring: a censored row holds a bound, so neither its error nor the "
                "response's variance is known. Compare models with loo() and rank()."
            )
        tile, weights = model.coordinates.designed(tile), np.ones(len(tile))
        if model.counts_observations or tile.trials is not None:
            tile, weights = _observations(tile)
        elif tile.weights is not None:
            weights = tile.weights
        if not len(tile):
            return np.zeros((5, classes or len(model.targets)))
        y = (np.arange(classes)[:, None] == tile.response).astype(float) if classes else tile.y.T
        if likelihood.additive or sample is None:
            fitted = likelihood.expected(model.predictor.eta(tile, fit.theta_centre), fit._weighted_parameters()[1])
        else:
            fitted = likelihood.expected(model.predictor.eta(tile, sample.theta), sample.parameters).mean(axis=0)
        held_out = np.full(y.shape, np.nan)
        if loo and not model.has_sampling_weights and (sample is None or len(sample.theta) >= 100):
            held_out = _by_curvature(fit, tile) if sample is None else _by_draws(fit, sample, tile)
        centred = y - rough_mean
        parts = np.ones_like(y), centred, centred**2, (y - fitted) ** 2, (y - held_out) ** 2
        return np.array(parts) @ weights

    draws = 1 if sample is None else len(sample.theta)
    rows = 2**17 // ((draws + model.coordinates.dense_size) * max(classes, 1)) + 1
    weight, first, second, *errors = model.rows.sum(of_tile, rows)
    total = second - first**2 / weight
    if classes:
        total, second, *errors = (own.sum(keepdims=True) for own in (total, second, *errors))
    if np.any(total <= 1e-12 * second):
        raise NoAnswerError("The response does not vary, so there is no variance to explain.")
    table = pd.DataFrame(1 - np.array(errors) / total, ["r2", "loo_r2"], model.targets)
    table = table if loo else table.iloc[:1]
    return table if likelihood.multivariate else table.iloc[:, 0]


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
    eta = fit.model.predictor.eta(tile, sample.theta)
    weights = smoothed_weights(likelihood.log_density(eta, tile, sample.parameters).T)
    return np.einsum(
        "rd,dtr->tr", weights, likelihood.expected(eta, sample.parameters).reshape(len(eta), -1, len(tile))
    )


def _by_curvature(fit: Any, tile: Block) -> Array:
    """The mean after one Newton step without the row, which is exact for Gaussian noise and Normal priors."""
    model, likelihood = fit.model, fit.model.likelihood
    eta = model.predictor.eta(tile, fit.theta_centre)
    if isinstance(likelihood, Gaussian):
        precision = 1.0 if tile.weights is None else tile.weights
        leverage = precision * _variance(fit, tile.columns.matrix)
        return eta - leverage * (tile.y.T - eta) / np.where(1 - leverage > _ALONE, 1 - leverage, np.nan)
    # Each of these is a matrix for each row, in the predictors.
    covariance, parameters = _covariance(fit, tile), fit.mode.parameters
    count = covariance.shape[1]
    information = likelihood.information(eta, tile, parameters).reshape(count, count, -1).T
    score = likelihood.score(eta, tile, parameters).reshape(1, count, -1).T
    left = np.eye(count) - information @ covariance
    is_known = np.linalg.det(left) > _ALONE
    step = np.zeros(score.shape)
    step[is_known] = covariance[is_known] @ np.linalg.solve(left[is_known], score[is_known])
    return np.where(is_known, likelihood.expected(eta - step.T.reshape(eta.shape), parameters), np.nan)


def _variance(fit: Any, columns: Matrix) -> Array:
    """Of these columns times theta, by target and row, in units of Gaussian noise if there is any."""
    rows = LinearMap(columns)
    return fit._variance(rows) if isinstance(fit, Estimate) else conjugate(fit.model).system.marginals(rows, ONE)[1]


def _covariance(fit: Any, tile: Block) -> Array:
    """Of eta, by row and two predictors."""
    matrix = tile.columns.matrix
    parts = [matrix[span] for span in slices(matrix.shape[0], len(tile))]
    variances = _variance(fit, matrix).reshape(len(parts), -1)
    covariance = variances.T[:, :, None] * np.eye(len(parts))
    for first, second in combinations(range(len(parts)), 2):
        # In units of their sds, since a mean and a log sigma may differ by many orders of magnitude.
        sds = np.sqrt(np.where(variances[[first, second]] > 0, variances[[first, second]], 1.0))
        standard = sparse.diags_array(1 / sds[0]) @ parts[first] + sparse.diags_array(1 / sds[1]) @ parts[second]
        correlation = (_variance(fit, standard)[0] - (variances[[first, second]] > 0).sum(axis=0)) / 2
        covariance[:, first, second] = covariance[:, second, first] = correlation * sds[0] * sds[1]
    return covariance
