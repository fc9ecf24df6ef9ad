"""The coefficients given their prior variances D, in units of sigma squared: factorise, then draw.

Tall data factorise the coefficients' precision X'X + 1/D. Wide data factorise the rows' covariance I + X D X'.
"""

from typing import NamedTuple

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import kernel
from ...linalg.kernels import backward, dot, forward, multiply, residuals, subtract
from .problem import LeastSquares, Problem


class Factor(NamedTuple):
    variance: Array
    upper: Array
    mean: Array  # Of all coefficients for tall data, and of the flat ones for wide data.
    mean_upper: Array  # The Cholesky factor of those coefficients' precision.
    rss: float  # With the prior's penalty.
    prior_gram: Array  # X D X' for wide data.


@kernel
def least_squares(columns: Array, response: Array) -> LeastSquares:
    if len(columns) > len(response):
        return LeastSquares(columns, response, False, np.empty((0, 0)), np.empty(0))
    return LeastSquares(columns, response, True, columns @ columns.T, columns @ response)


@kernel
def unfactorised(data: LeastSquares) -> Factor:
    """The `old` of a first factorisation."""
    return Factor(data.moment[:0], data.gram, data.moment, data.gram, 0.0, data.gram)


@kernel
def factorise(problem: Problem, data: LeastSquares, variance: Array, old: Factor) -> Factor:
    if not data.tall:
        return _factorise_wide(problem, data, variance, _prior_gram(problem, data, variance, old))
    upper, mean, flat = data.gram.copy(), data.moment.copy(), problem.flat
    for j in range(len(variance)):
        upper[flat + j, flat + j] += 1 / variance[j]
    problem.cholesky(upper)
    forward(upper, mean)
    backward(upper, mean)
    # Summing residuals, not subtracting sums of squares, keeps the digits of a close fit.
    residual, penalty = residuals(data.response, mean, data.columns), 0.0
    for j in range(len(variance)):
        penalty += mean[flat + j] * mean[flat + j] / variance[j]
    return Factor(variance, upper, mean, upper, dot(residual, residual) + penalty, data.gram)


@kernel
def _prior_gram(problem: Problem, data: LeastSquares, variance: Array, old: Factor) -> Array:
    """X D X'. If all the variances have changed by one ratio, so has this, which saves most of the work."""
    in_proportion = len(old.variance) > 0
    ratio = variance[0] / old.variance[0] if in_proportion else 1.0
    for j in range(len(old.variance)):
        if abs(variance[j] - ratio * old.variance[j]) > 1e-13 * variance[j]:
            in_proportion = False
    if not in_proportion:
        return problem.weighted_gram(data.columns[problem.flat :], variance)
    gram = old.prior_gram.copy()
    for i in range(len(gram)):
        multiply(gram[i], ratio)
    return gram


@kernel
def _factorise_wide(problem: Problem, data: LeastSquares, variance: Array, prior_gram: Array) -> Factor:
    upper = prior_gram.copy()
    for i in range(len(upper)):
        upper[i, i] += 1
    problem.cholesky(upper)
    # Generalised least squares for the flat coefficients.
    residual, whitened = data.response.copy(), data.columns[: problem.flat].copy()
    mean, mean_upper = np.empty(problem.flat), np.empty((problem.flat, problem.flat))
    forward(upper, residual)
    for j in range(problem.flat):
        forward(upper, whitened[j])
        mean[j] = dot(whitened[j], residual)
        for i in range(j + 1):
            mean_upper[i, j] = mean_upper[j, i] = dot(whitened[i], whitened[j])
    problem.cholesky(mean_upper)
    forward(mean_upper, mean)
    backward(mean_upper, mean)
    residual = residuals(residual, mean, whitened)
    return Factor(variance, upper, mean, mean_upper, dot(residual, residual), prior_gram)


@kernel
def draw_coefficients(problem: Problem, data: LeastSquares, factor: Factor, sigma: float, rng: np.random.Generator) -> Array:
    coef = np.empty(len(data.columns))
    for j in range(len(coef)):
        coef[j] = sigma * rng.standard_normal()
    backward(factor.mean_upper, coef[: len(factor.mean)])
    subtract(coef[: len(factor.mean)], -1.0, factor.mean)
    if data.tall:
        return coef

    # Draw the rest from the prior, and correct by the residual of simulated data (Bhattacharya et al. 2016).
    for j in range(problem.flat, len(coef)):
        coef[j] *= np.sqrt(factor.variance[j - problem.flat])
    residual = residuals(data.response, coef, data.columns)
    for i in range(len(residual)):
        residual[i] -= sigma * rng.standard_normal()
    forward(factor.upper, residual)
    backward(factor.upper, residual)
    for j in range(problem.flat, len(coef)):
        coef[j] += factor.variance[j - problem.flat] * dot(data.columns[j], residual)
    return coef
