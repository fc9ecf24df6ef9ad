"""The log of a tail probability that is too small for floating point."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, roots_laguerre

from ..types import Array

_TERMS = 64


def far_log_tail(log_density: Callable[[Array], Array], bound: Array, side: int, discrete: bool) -> Array:
    """From `bound` outward, the bound included. So far out, the density falls all but exponentially."""

    def at(values: Array) -> Array:
        return np.nan_to_num(log_density(values), nan=-np.inf, neginf=-np.inf)

    if discrete:
        terms = [np.where(own < 0, -np.inf, at(own.clip(0))) for own in (bound + side * k for k in range(_TERMS))]
        # What is left is a geometric series.
        terms[-1] -= np.nan_to_num(np.log(-np.expm1(terms[-1] - terms[-2])), neginf=0)
        return logsumexp(terms, axis=0)
    step = 1e-6 * np.abs(bound)
    rate = (at(bound) - at(bound + side * step)) / step
    nodes, weights = roots_laguerre(16)
    terms = [
        at(bound + side * node / rate) + node + np.log(weight) for node, weight in zip(nodes, weights, strict=True)
    ]
    return logsumexp(terms, axis=0) - np.log(rate)
