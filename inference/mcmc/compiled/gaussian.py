"""The coefficients given their prior variances D, in units of sigma squared: factorise, then draw.

Tall data factorise the coefficients' precision X'X + 1/D. Wide data factorise the rows' covariance I + X D X'.
The chain calls both steps by pointer, so only the form that it needs is compiled.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import in_place, kernel
from ...linalg.kernels import backward, dot, factorisers, forward, log_diagonal, multiply, residuals, subtract
from .problem import Factor, LeastSquares


@kernel
def least_squares(columns: Array, response: Array, flat: int) -> LeastSquares:
    if len(columns) > len(response):
        return LeastSquares(columns, response, flat, np.empty((0, 0)), np.empty(0))
    return LeastSquares(columns, response, flat, columns @ columns.T, columns @ response)


def algebra_for(data: LeastSquares) -> tuple[Callable[..., Factor], Callable[..., Array]]:
    """How to factorise, and how to draw."""
    cholesky, weighted_gram = factorisers(min(data.columns.shape))
    return (_tall(cholesky), _draw_near_mean) if len(data.gram) else (_wide(cholesky, weighted_gram), _draw_wide)


@cache
def _tall(cholesky: Any) -> Callable[..., Factor]:
    def factorise(data: LeastSquares, variance: Array, old_variance: Array, old_gram: Array) -> Factor:
        upper, mean, flat = data.gram.copy(), data.moment.copy(), data.flat
        for j in range(len(variance)):
            upper[flat + j, flat + j] += 1 / variance[j]
        cholesky(upper)
        forward(upper, mean)
        backward(upper, mean)
        # Summing residuals, not subtracting sums of squares, keeps the digits of a close fit.
        residual = residuals(data.response, mean, data.columns)
        rss, log_determinant = dot(residual, residual), 2 * log_diagonal(upper)
        for j in range(len(variance)):
            rss += mean[flat + j] * mean[flat + j] / variance[j]
            log_determinant += np.log(variance[j])
        return Factor(variance, upper, mean, upper, rss, log_determinant, old_gram)

    return _named_after(factorise, cholesky)


@cache
def _wide(cholesky: Any, weighted_gram: Any) -> Callable[..., Factor]:
    def factorise(data: LeastSquares, variance: Array, old_variance: Array, old_gram: Array) -> Factor:
        """If all the variances have changed by one ratio, so has X D X', which saves most of the work."""
        if _in_proportion(variance, old_variance):
            prior_gram = old_gram.copy()
            for i in range(len(prior_gram)):
                multiply(prior_gram[i], variance[0] / old_variance[0])
        else:
            prior_gram = weighted_gram(data.columns[data.flat :], variance)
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
        log_determinant = 2 * (log_diagonal(upper) + log_diagonal(mean_upper))
        return Factor(variance, upper, mean, mean_upper, dot(residual, residual), log_determinant, prior_gram)

    return _named_after(factorise, cholesky)


def _named_after(closure: Any, enclosed: Any) -> Any:
    """Numba links by name, and could confuse two closures of one function that come from its cache."""
    closure.__qualname__ += f"_by_{enclosed.__name__}"
    return closure


@in_place
def _in_proportion(new: Array, old: Array) -> bool:
    for j in range(len(old)):
        if abs(new[j] - new[0] / old[0] * old[j]) > 1e-13 * new[j]:
            return False
    return len(old) > 0


@kernel
def _draw_near_mean(data: LeastSquares, factor: Factor, sigma: float, rng: np.random.Generator) -> Array:
    """Coefficients beyond those of the factor's mean are left as Normal with sd sigma."""
    coef = np.empty(len(data.columns))
    for j in range(len(coef)):
        coef[j] = sigma * rng.standard_normal()
    backward(factor.mean_upper, coef[: len(factor.mean)])
    subtract(coef[: len(factor.mean)], -1.0, factor.mean)
    return coef


def _draw_wide(data: LeastSquares, factor: Factor, sigma: float, rng: np.random.Generator) -> Array:
    """Draw from the prior, and correct by the residual of simulated data (Bhattacharya et al. 2016)."""
    coef = _draw_near_mean(data, factor, sigma, rng)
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
