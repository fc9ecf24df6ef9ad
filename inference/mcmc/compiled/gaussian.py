"""The coefficients given their prior variances D, in units of sigma squared: factorise, then draw.

Tall data factorise the coefficients' precision X'X + 1/D. Wide data factorise the rows' covariance I + X D X'.
"""

from typing import NamedTuple

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import kernel
from ...linalg.kernels import backward, cholesky, dot, forward, residuals, subtract, weighted_gram


class LeastSquares(NamedTuple):
    columns: Array  # A row for each coefficient.
    response: Array
    flat: int  # So many coefficients come first, and have no prior variance.
    tall: bool
    gram: Array  # X'X and X'y, which are empty for wide data.
    moment: Array


class Factor(NamedTuple):
    variance: Array
    upper: Array
    mean: Array  # Of all coefficients for tall data, and of the flat ones for wide data.
    mean_upper: Array  # The Cholesky factor of those coefficients' precision.
    rss: float  # With the prior's penalty.
    prior_gram: Array  # X D X' for wide data.


@kernel
def least_squares(columns: Array, response: Array, flat: int) -> LeastSquares:
    if len(columns) > len(response):
        return LeastSquares(columns, response, flat, False, np.empty((0, 0)), np.empty(0))
    moment = np.empty(len(columns))
    for j in range(len(moment)):
        moment[j] = dot(columns[j], response)
    return LeastSquares(columns, response, flat, True, columns @ columns.T, moment)


@kernel
def factorise(data: LeastSquares, variance: Array) -> Factor:
    if not data.tall:
        return _factorise_wide(data, variance, weighted_gram(data.columns[data.flat :], variance))
    upper, mean = data.gram.copy(), data.moment.copy()
    for j in range(len(variance)):
        upper[data.flat + j, data.flat + j] += 1 / variance[j]
    cholesky(upper)
    forward(upper, mean)
    backward(upper, mean)
    # Summing residuals, not subtracting sums of squares, keeps the digits of a close fit.
    residual, penalty = residuals(data.response, mean, data.columns), 0.0
    for j in range(len(variance)):
        penalty += mean[data.flat + j] ** 2 / variance[j]
    return Factor(variance, upper, mean, upper, dot(residual, residual) + penalty, np.empty((0, 0)))


@kernel
def refactorise(data: LeastSquares, variance: Array, old: Factor) -> Factor:
    """If all the variances have changed by one ratio, so has X D X', which saves most of the work for wide data."""
    if data.tall or not len(variance):
        return factorise(data, variance)
    ratio = variance[0] / old.variance[0]
    for j in range(len(variance)):
        if abs(variance[j] - ratio * old.variance[j]) > 1e-13 * variance[j]:
            return factorise(data, variance)
    return _factorise_wide(data, variance, ratio * old.prior_gram)


@kernel
def _factorise_wide(data: LeastSquares, variance: Array, prior_gram: Array) -> Factor:
    upper = prior_gram.copy()
    for i in range(len(upper)):
        upper[i, i] += 1
    cholesky(upper)
    # Generalised least squares for the flat coefficients.
    residual, whitened = data.response.copy(), data.columns[: data.flat].copy()
    mean, mean_upper = np.empty(data.flat), np.empty((data.flat, data.flat))
    forward(upper, residual)
    for j in range(data.flat):
        forward(upper, whitened[j])
        mean[j] = dot(whitened[j], residual)
        for i in range(j + 1):
            mean_upper[i, j] = mean_upper[j, i] = dot(whitened[i], whitened[j])
    cholesky(mean_upper)
    forward(mean_upper, mean)
    backward(mean_upper, mean)
    residual = residuals(residual, mean, whitened)
    return Factor(variance, upper, mean, mean_upper, dot(residual, residual), prior_gram)


@kernel
def draw_coefficients(data: LeastSquares, factor: Factor, sigma: float, rng: np.random.Generator) -> Array:
    coef = np.empty(len(data.columns))
    for j in range(len(coef)):
        coef[j] = sigma * rng.standard_normal()
    backward(factor.mean_upper, coef[: len(factor.mean)])
    subtract(coef[: len(factor.mean)], -1.0, factor.mean)
    if data.tall:
        return coef

    # Draw the rest from the prior, and correct by the residual of simulated data (Bhattacharya et al. 2016).
    for j in range(data.flat, len(coef)):
        coef[j] *= np.sqrt(factor.variance[j - data.flat])
    residual = residuals(data.response, coef, data.columns)
    for i in range(len(residual)):
        residual[i] -= sigma * rng.standard_normal()
    forward(factor.upper, residual)
    backward(factor.upper, residual)
    for j in range(data.flat, len(coef)):
        coef[j] += factor.variance[j - data.flat] * dot(data.columns[j], residual)
    return coef
