"""Functions of the gamma function, where the usual formulas are slow or lose digits."""

import numpy as np
from scipy.special import gammaln

from ..types import Array


def log_poisson(count: Array, log_mean: Array) -> Array:
    """For any positive count, whole or not, in a form in which nothing large cancels (Loader 2000)."""
    gap = log_mean - np.log(count)
    return log_poisson_at_its_mean(count) - count * (np.expm1(gap) - gap)


def log_poisson_at_its_mean(count: Array) -> Array:
    by_stirling = -np.log(2 * np.pi * count) / 2 - (1 - count**-2.0 / 30) / (12 * count)
    return np.where(count > 200, by_stirling, count * np.log(count) - count - gammaln(count + 1))


def log_factorial(counts: Array) -> Array:
    """From a table, since counts repeat."""
    return gammaln(np.arange(counts.max(initial=0) + 1) + 1)[counts.astype(np.intp)]


def trigamma(x: Array) -> Array:
    """To eleven digits, in a tenth of the time of SciPy's, which goes through the zeta function."""
    inverse = 1 / (x + 10)
    square = inverse**2
    series = 1 / 6 - square * (1 / 30 - square * (1 / 42 - square / 30))
    return sum(1 / (x + shift) ** 2 for shift in range(10)) + inverse + square / 2 + inverse * square * series
