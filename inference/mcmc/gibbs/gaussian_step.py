"""The Gaussian update of one Gibbs sweep, in Numba: factor for these prior variances, then draw.

`columns` has a row for each coefficient, the `flat` ones first; `variance` covers the rest, in units of
the noise's. For tall data `gram` and `moment` are the normal equations. For wide data `moment` is empty,
and `times * gram` is the prior covariance of the rows' means, so that the factor has a row for each row.
"""

import numpy as np

from regzoo.models.types import Array

from ...linalg.kernels import backward, cholesky, dot, forward, kernel, log_diagonal, subtract

type Factored = tuple[Array, Array, Array, float]


@kernel
def factorise(
    columns: Array, response: Array, gram: Array, times: float, moment: Array, variance: Array, flat: int
) -> Factored:
    """The main factor, that of the flat coefficients, a mean, and the RSS with the prior's penalty."""
    if len(moment):
        upper, mean = gram.copy(), moment.copy()
        for j in range(len(variance)):
            upper[flat + j, flat + j] += 1 / variance[j]
        cholesky(upper)
        forward(upper, mean)
        backward(upper, mean)
        # Summing residuals, not subtracting sums of squares, keeps the digits of a close fit.
        residual, penalty = response.copy(), 0.0
        for j in range(len(mean)):
            subtract(residual, mean[j], columns[j])
        for j in range(len(variance)):
            penalty += mean[flat + j] ** 2 / variance[j]
        return upper, np.empty((0, 0)), mean, dot(residual, residual) + penalty

    upper = np.zeros(gram.shape)
    for i in range(len(response)):
        subtract(upper[i, i:], -times, gram[i, i:])
        upper[i, i] += 1
    cholesky(upper)
    # Generalised least squares for the flat coefficients.
    residual, whitened, small, mean = (
        response.copy(),
        columns[:flat].copy(),
        np.empty((flat, flat)),
        np.empty(flat),
    )
    forward(upper, residual)
    for j in range(flat):
        forward(upper, whitened[j])
        mean[j] = dot(whitened[j], residual)
        for i in range(j + 1):
            small[i, j] = small[j, i] = dot(whitened[i], whitened[j])
    cholesky(small)
    forward(small, mean)
    backward(small, mean)
    for j in range(flat):
        subtract(residual, mean[j], whitened[j])
    return upper, small, mean, dot(residual, residual)


@kernel
def log_volume(factored: Factored, variance: Array, tall: bool) -> float:
    """Occam's factor, which with the RSS gives the likelihood with the coefficients integrated out."""
    total = -log_diagonal(factored[0]) - log_diagonal(factored[1])
    if tall:
        for value in variance:
            total -= 0.5 * np.log(value)
    return total


@kernel
def draw_coefficients(
    factored: Factored,
    columns: Array,
    response: Array,
    variance: Array,
    sigma: float,
    tall: bool,
    rng: np.random.Generator,
) -> Array:
    upper, small, mean, _ = factored
    coef = np.empty(len(columns))
    for j in range(len(coef)):
        coef[j] = sigma * rng.standard_normal()
    head = coef[: len(mean)]
    backward(upper if tall else small, head)
    subtract(head, -1.0, mean)
    if tall:
        return coef

    # Draw from the prior, and correct by the residual of simulated data (Bhattacharya et al. 2016).
    flat, residual = len(mean), response.copy()
    for i in range(len(residual)):
        residual[i] -= sigma * rng.standard_normal()
    for j in range(len(coef)):
        coef[j] *= np.sqrt(variance[j - flat]) if j >= flat else 1.0
        subtract(residual, coef[j], columns[j])
    forward(upper, residual)
    backward(upper, residual)
    for j in range(flat, len(coef)):
        coef[j] += variance[j - flat] * dot(columns[j], residual)
    return coef
