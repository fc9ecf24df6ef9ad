"""Pareto-smoothed importance sampling for many rows at once (Vehtari et al. 2024).

It equals ArviZ's, which goes row by row and would take minutes on a large data set.
"""

import numpy as np
from scipy.special import logsumexp

from regzoo.models.types import Array

_FACTORS = 6


def leave_one_out(log_likelihood: Array, efficiency: float) -> tuple[Array, Array, Array]:
    """From rows by draws: each row's elpd, its log predictive density in the sample, and its Pareto k."""
    count = log_likelihood.shape[1]
    length = int(3 * np.sqrt(count / efficiency) if count * efficiency > 225 else count / 5)
    rest = count - length
    # The importance ratio is the reciprocal of the likelihood. Only its tail needs to be in order.
    least = log_likelihood.min(axis=1)
    ratios = np.subtract(least[:, None], log_likelihood, order="C")
    np.exp(ratios, out=ratios)
    ratios.partition(rest - 1, axis=1)
    cutoff, tail = ratios[:, [rest - 1]], np.sort(ratios[:, rest:], axis=1)
    with np.errstate(all="ignore"):
        smoothed, shape = smoothed_tail(tail, cutoff)
        weighted = rest + (smoothed / tail).sum(axis=1)
        elpd = least + np.log(weighted / (ratios[:, :rest] @ np.ones(rest) + smoothed.sum(axis=1)))
        in_sample = least + np.log(np.reciprocal(ratios, out=ratios) @ np.ones(count) / count)
    if (overflows := np.isinf(in_sample)).any():
        in_sample[overflows] = logsumexp(log_likelihood[overflows], axis=1) - np.log(count)
    return elpd, in_sample, shape


def smoothed_tail(tail: Array, cutoff: Array) -> tuple[Array, Array]:
    """For each row's largest ratios, in rising order: the quantiles of a Pareto fitted to them, and its shape."""
    length = tail.shape[1]
    shape, scale = _fit_pareto(tail - cutoff)
    exponential = -np.log1p(-(np.arange(length) + 0.5) / length)
    smoothed = np.minimum(cutoff + scale[:, None] * np.expm1(shape[:, None] * exponential) / shape[:, None], 1.0)
    return np.where(np.isfinite(smoothed), smoothed, tail), shape


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """Zhang and Stephens' estimate from sorted excesses, with the shape pulled a little towards 0.5."""
    length = excess.shape[1]
    points = 30 + int(length**0.5)
    quartile = excess[:, [int(length / 4 + 0.5) - 1]]
    rates = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = _mean_logs(rates, excess)
    heights = length * (np.log(-rates / shapes) - shapes)
    weights = np.exp(heights - heights.max(axis=1, keepdims=True))
    rate = np.vecdot(rates, weights) / weights.sum(axis=1)
    shape = np.log1p(-rate[:, None] * excess).mean(axis=1)
    return (length * shape + 5) / (length + 10), -shape / rate


def _mean_logs(rates: Array, excess: Array) -> Array:
    """Of 1 - rate * excess over a row's excesses, by row and rate.

    A product of six such factors is a polynomial in the rate, so one matrix product spares five logs in six.
    """
    rows, length = excess.shape
    factors = np.zeros((rows, -(-length // _FACTORS) * _FACTORS))
    factors[:, :length] = excess / excess[:, -1:]
    # Each product takes small and large excesses together, which keeps its terms from cancelling.
    factors = factors.reshape(rows, _FACTORS, -1).swapaxes(0, 1)
    coefficients, powers = np.zeros((_FACTORS + 1, *factors.shape[1:])), np.ones((_FACTORS + 1, *rates.shape))
    coefficients[0], scaled = 1.0, -rates * excess[:, -1:]
    for degree, factor in enumerate(factors):
        coefficients[1 : degree + 2] += factor * coefficients[: degree + 1]
        powers[degree + 1] = powers[degree] * scaled
    products = powers.transpose(1, 2, 0) @ coefficients.transpose(1, 0, 2)
    means = np.log(products) @ np.full(products.shape[2], 1 / length)
    # Tied excesses cancel all the same, and the powers for a very long tail overflow.
    if (doubtful := ~(np.isfinite(means).all(axis=1) & (products[:, -1].min(axis=1) > 1e-6))).any():
        means[doubtful] = np.log1p(-rates[doubtful, :, None] * excess[doubtful, None, :]).mean(axis=2)
    return means
