"""Pareto-smoothed importance sampling for many rows at once (Vehtari et al. 2024).

It equals ArviZ's, which goes row by row and would take minutes on a large data set.
"""

import numpy as np
from scipy.special import softmax

from regzoo.models.types import Array


def leave_one_out(log_likelihood: Array, efficiency: float) -> tuple[Array, Array, Array]:
    """From rows by draws: each row's elpd, its log predictive density in the sample, and its Pareto k."""
    count = log_likelihood.shape[1]
    length = int(3 * np.sqrt(count / efficiency) if count * efficiency > 225 else count / 5)
    ordered = np.sort(log_likelihood, axis=1)
    # The importance ratio is the reciprocal of the likelihood, so its tail is at the start.
    ratios = np.exp(ordered[:, :1] - ordered)
    cutoff, tail = ratios[:, [length]], ratios[:, length - 1 :: -1]
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(tail - cutoff)
        exponential = -np.log1p(-(np.arange(length) + 0.5) / length)
        smoothed = np.minimum(cutoff + scale[:, None] * np.expm1(shape[:, None] * exponential) / shape[:, None], 1.0)
        smoothed = np.where(np.isfinite(smoothed), smoothed, tail)
        weighted = count - length + (smoothed / tail).sum(axis=1)
    elpd = ordered[:, 0] + np.log(weighted / (ratios[:, length:].sum(axis=1) + smoothed.sum(axis=1)))
    in_sample = ordered[:, -1] + np.log(np.exp(ordered - ordered[:, -1:]).mean(axis=1))
    return elpd, in_sample, shape


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """Zhang and Stephens' estimate from sorted excesses, with the shape pulled a little towards 0.5."""
    length = excess.shape[1]
    points = 30 + int(length**0.5)
    quartile = excess[:, [int(length / 4 + 0.5) - 1]]
    rates = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, :, None] * excess[:, None, :]).mean(axis=2)
    rate = (rates * softmax(length * (np.log(-rates / shapes) - shapes - 1), axis=1)).sum(axis=1)
    shape = np.log1p(-rate[:, None] * excess).mean(axis=1)
    return (length * shape + 5) / (length + 10), -shape / rate
