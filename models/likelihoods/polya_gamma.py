"""Polya-Gamma variables, given which a logistic likelihood is Gaussian (Polson, Scott and Windle 2013)."""

import math

import numpy as np

from ..types import Array

# Where the sampler changes from one series for the density to the other.
_CUT = 0.64


def draw_polya_gamma(eta: Array, shape: Array, rng: np.random.Generator) -> Array:
    """Draw PG(shape, eta) for each row, exactly, as a sum of PG(1, eta). Written for Numba."""

    def left_proposal(z: float) -> float:
        """An inverse Gaussian with mean 1 / z, cut off above."""
        while z * _CUT < 1:
            e = rng.standard_exponential()
            if e * e * _CUT <= 2 * rng.standard_exponential():
                x = _CUT / (1 + _CUT * e) ** 2
                if rng.standard_exponential() >= z * z * x / 2:
                    return x
        x = rng.wald(1 / z, 1.0)
        while x > _CUT:
            x = rng.wald(1 / z, 1.0)
        return x

    def accepted(x: float) -> bool:
        """Compare a uniform with the alternating series, each term taken relative to the first."""
        decay = 2 / x if x <= _CUT else math.pi**2 * x / 2
        level, partial, n = rng.random(), 1.0, 1
        # The first correction is below 0.006 everywhere.
        while level > 0.994:
            partial -= (2 * n + 1) * math.exp(-decay * n * (n + 1))
            if level <= partial:
                break
            partial += (2 * n + 3) * math.exp(-decay * (n + 1) * (n + 2))
            if level > partial:
                return False
            n += 2
        return True

    precision = np.zeros(eta.size)
    for row in range(eta.size):
        z = abs(eta[row]) / 2
        rate = math.pi**2 / 8 + z * z / 2
        right, left = 0.0, 1.0
        if z < 30:
            growth, root = math.exp(z), math.sqrt(2 * _CUT)
            right = math.pi / (2 * rate) * math.exp(-rate * _CUT)
            left = math.erfc((1 - _CUT * z) / root) / growth + math.erfc((1 + _CUT * z) / root) * growth
        remaining = shape[row]
        while remaining > 0:
            to_the_right = rng.random() * (left + right) < right
            x = _CUT + rng.standard_exponential() / rate if to_the_right else left_proposal(z)
            if accepted(x):
                precision[row] += x / 4
                remaining -= 1
    return precision
