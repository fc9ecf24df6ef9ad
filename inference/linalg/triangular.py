"""Solving with a triangle. SciPy's own checks take several times as long as a small solve."""

import numpy as np
from scipy.linalg import lapack

from regzoo.models.types import Array


def solve_upper(upper: Array, right: Array, transposed: bool = False) -> Array:
    """What lies below the diagonal is not read."""
    solution, singular = lapack.dtrtrs(upper, right, trans=transposed)
    if singular:
        raise np.linalg.LinAlgError("The triangle is singular.")
    return solution
