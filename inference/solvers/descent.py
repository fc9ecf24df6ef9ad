"""Coordinate descent on a quadratic with an L1 penalty."""

import numba

from regzoo.models.types import Array


@numba.njit(cache=True, nogil=True, fastmath=True)
def sweep(gram: Array, slope: Array, coef: Array, l1: Array, most: int) -> None:
    """Update `coef` and the negative gradient `slope` in place, until a sweep changes no sign."""
    for _ in range(most):
        settled = True
        for j in range(coef.size):
            old, curvature = coef[j], gram[j, j]
            pull = slope[j] + curvature * old
            new = 0.0
            # The margin keeps out a column that rounding alone would let in, such as a duplicate.
            if abs(pull) > l1[j] * (1 + 1e-12) and curvature > 0:
                new = (pull - l1[j] if pull > 0 else pull + l1[j]) / curvature
            if new != old:
                settled &= new * old > 0
                coef[j] = new
                for i in range(coef.size):
                    slope[i] -= gram[j, i] * (new - old)
        if settled:
            return
