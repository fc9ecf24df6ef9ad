"""Small dense factorisations in Numba. At these sizes a call to LAPACK costs more than the arithmetic."""

import numba
import numpy as np

from regzoo.models.types import Array

kernel = numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "arcp"}, error_model="numpy")

_LARGEST_UNBLOCKED = 200


@kernel
def cholesky(matrix: Array) -> None:
    """Overwrite the upper triangle with U, where U'U is the matrix. If it is singular, NaN results."""
    size = len(matrix)
    if size > _LARGEST_UNBLOCKED:
        matrix[:] = np.linalg.cholesky(matrix).T
        return
    for i in range(size):
        row, whole = matrix[i, i:], i - i % 4
        for k in range(0, whole, 4):
            a, b, c, d = matrix[k, i:], matrix[k + 1, i:], matrix[k + 2, i:], matrix[k + 3, i:]
            a0, b0, c0, d0 = a[0], b[0], c[0], d[0]
            for j in range(size - i):
                row[j] -= a0 * a[j] + b0 * b[j] + c0 * c[j] + d0 * d[j]
        for k in range(whole, i):
            subtract(row, matrix[k, i], matrix[k, i:])
        pivot = 1 / np.sqrt(row[0])
        for j in range(size - i):
            row[j] *= pivot


@kernel
def subtract(target: Array, times: float, source: Array) -> None:
    for j in range(len(target)):
        target[j] -= times * source[j]


@kernel
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@kernel
def forward(upper: Array, vector: Array) -> None:
    """Solve U'x = vector, in place."""
    for i in range(len(vector)):
        vector[i] /= upper[i, i]
        subtract(vector[i + 1 :], vector[i], upper[i, i + 1 :])


@kernel
def backward(upper: Array, vector: Array) -> None:
    """Solve U x = vector, in place."""
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = (vector[i] - dot(upper[i, i + 1 :], vector[i + 1 :])) / upper[i, i]


@kernel
def log_diagonal(upper: Array) -> float:
    total = 0.0
    for i in range(len(upper)):
        total += np.log(upper[i, i])
    return total
