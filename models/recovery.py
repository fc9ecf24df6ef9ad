"""The way back from the user's coefficients to theta."""

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import inv as sparse_inverse

from .data.linear_map import LinearMap, as_sparse
from .terms.coordinates import Coordinates
from .terms.joint_coordinates import JointCoordinates
from .types import Matrix

# Rounding errors may grow this much between theta and coef and back, which leaves seven digits.
_MOST_GROWTH = 1e9


def theta_from_coef(coordinates: Coordinates) -> LinearMap:
    """To a theta that predicts as the coefficients do. Those of reference levels, which `coef` lacks, are zero."""
    to_coef = coordinates.to_coef
    if coordinates.levels is not None:
        size = len(coordinates.names)
        kept = np.delete(np.arange(size), coordinates.dense_size + coordinates.levels.redundant)
        return LinearMap(sparse.eye_array(size, format="csc")[:, kept] @ _left_inverse(to_coef.as_sparse()[:, kept]))
    inverse = _left_inverse(to_coef.matrix)
    if to_coef.first_row is None:
        return LinearMap(inverse)
    first_row = -(to_coef.first_row @ as_sparse(inverse))
    first_row[0] = 1
    return LinearMap(inverse, first_row)


def coef_keeps_digits(coordinates: Coordinates | JointCoordinates) -> bool:
    """False where `coef` is only a part of theta, or the user's terms all but cancel, as powers of a year do."""
    if isinstance(coordinates, JointCoordinates) or coordinates.hides_intercept:
        return False
    axes = coordinates.axes
    if not axes.names:
        return True
    if axes.to_terms.ndim == axes.to_weights.ndim == 1:
        # Each term is one column rescaled, so only the intercept can lose digits.
        sd = np.where(axes.to_weights != 0, np.abs(axes.to_weights), 1.0)
        return bool(np.abs(coordinates.slopes(coordinates.origin - coordinates.centre)) @ (1 / sd) < _MOST_GROWTH)
    # Each slope is measured in sds of its column.
    sd = np.sqrt((as_sparse(axes.to_weights) ** 2).sum(axis=0))
    sd = np.where(sd > 0, sd, 1.0)
    with np.errstate(all="ignore"):
        slopes = abs(as_sparse(_left_inverse(axes.to_terms))) @ (abs(as_sparse(axes.to_terms)) @ (1 / sd))
        intercept = np.abs(coordinates.slopes(coordinates.origin - coordinates.centre)) @ slopes
    return bool(intercept < _MOST_GROWTH and np.all(slopes * sd < _MOST_GROWTH))


def _left_inverse(matrix: Matrix) -> Matrix:
    """Of a matrix of full column rank, which is square unless it is dense."""
    if matrix.ndim == 1:
        return 1 / matrix
    if sparse.issparse(matrix):
        return sparse.csr_array(sparse_inverse(sparse.csc_array(matrix)).reshape(matrix.shape))
    # The rows are in the user's units, which may differ by many powers of ten.
    unit = np.abs(matrix).max(axis=1, initial=0)
    unit = np.where(unit > 0, unit, 1.0)
    if matrix.shape[0] == matrix.shape[1]:
        return np.linalg.inv(matrix / unit[:, None]) / unit
    rotation, triangle = np.linalg.qr(matrix / unit[:, None])
    return solve_triangular(triangle, rotation.T) / unit
