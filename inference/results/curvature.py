"""The covariance of theta that the curvature at a mode implies, as a dense root."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from regzoo.models.data.least_squares import Factor, LeastSquares
from regzoo.models.data.linear_map import as_dense
from regzoo.models.data.moments import triangle
from regzoo.models.types import Array

from ..linalg.cholesky import PINNED


def covariance_root(information: LeastSquares, curvature: Array) -> Array:
    """R, where R'R is the inverse of the information plus the prior's curvature. Pinned coefficients have zeros."""
    free = np.flatnonzero(curvature < PINNED)
    if isinstance(information, Factor):
        upper = triangle(np.vstack([information.root[:, free], np.diag(np.sqrt(curvature[free]))]), always=True)
    else:
        upper = cholesky(as_dense(information.equations.gram[free][:, free]) + np.diag(curvature[free]))
    root = np.zeros((len(curvature), len(curvature)))
    root[np.ix_(free, free)] = solve_triangular(upper, np.eye(len(free))).T
    return root
