"""The covariance of theta that the curvature at a mode implies, as a dense root."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from regzoo.models.data.least_squares import Factor, LeastSquares
from regzoo.models.data.linear_map import as_dense
from regzoo.models.data.moments import triangle
from regzoo.models.limits import check_values
from regzoo.models.types import Array

from ..linalg.cholesky import PINNED, BlockedCholesky, Partition


def covariance_root(information: LeastSquares, curvature: Array) -> Array:
    """R, where R'R is the inverse of the information plus the prior's curvature. Pinned coefficients have zeros."""
    free = np.flatnonzero(curvature < PINNED)
    if isinstance(information, Factor):
        upper = triangle(np.vstack([information.root[:, free], np.diag(np.sqrt(curvature[free]))]), always=True)
    else:
        upper = cholesky(as_dense(information.equations.gram[free][:, free]) + np.diag(curvature[free]))
    # With a positive diagonal the triangle is unique, so draws do not depend on how the information was stored.
    upper = upper * np.where(np.diagonal(upper) < 0, -1.0, 1.0)[:, None]
    root = np.zeros((len(curvature), len(curvature)))
    root[np.ix_(free, free)] = solve_triangular(upper, np.eye(len(free))).T
    return root


def normal_errors(information: LeastSquares, curvature: Array, count: int, rng: np.random.Generator) -> Array:
    """So many draws of flat theta about zero, with that covariance. Many levels need no dense root here."""
    if isinstance(information, Factor):
        free, errors = np.flatnonzero(curvature < PINNED), np.zeros((count, len(curvature)))
        root = covariance_root(Factor(information.root[:, free], information.response), curvature[free])
        errors[:, free] = rng.standard_normal((count, len(free))) @ root
        return errors
    check_values(f"{count:,} draws of {len(curvature):,} coefficients", count * len(curvature), "Use sample().")
    factor = BlockedCholesky(Partition.of(information.equations), curvature[None])
    return factor.backward(rng.standard_normal((1, count, len(curvature))))[0]
