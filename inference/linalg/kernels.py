"""Small dense factorisations in Numba. At these sizes a call to LAPACK costs more than the arithmetic."""

from collections.abc import Callable

import numpy as np

from regzoo.models.types import Array

from .compiling import in_place, kernel

_LARGEST_UNBLOCKED = 200


@in_place
def add_products(target: Array, first: int, source: Array, weights: Array) -> None:
    """To the upper triangle's four rows from `first`, add the weighted outer products of the rows of `source`."""
    size = len(target)
    whole = len(weights) // 4 * 4 if first + 4 <= size else 0
    for k in range(0, whole, 4):
        r0, r1, r2, r3 = target[first], target[first + 1], target[first + 2], target[first + 3]
        a, b, c, d = source[k], source[k + 1], source[k + 2], source[k + 3]
        # Sixteen multipliers held in registers, so that each number loaded is used four times.
        a0, a1, a2, a3 = _four(a, first, weights[k])
        b0, b1, b2, b3 = _four(b, first, weights[k + 1])
        c0, c1, c2, c3 = _four(c, first, weights[k + 2])
        d0, d1, d2, d3 = _four(d, first, weights[k + 3])
        for j in range(np.uint64(first), np.uint64(size)):
            p, q, r, s = a[j], b[j], c[j], d[j]
            r0[j] += a0 * p + b0 * q + c0 * r + d0 * s
            r1[j] += a1 * p + b1 * q + c1 * r + d1 * s
            r2[j] += a2 * p + b2 * q + c2 * r + d2 * s
            r3[j] += a3 * p + b3 * q + c3 * r + d3 * s
    for k in range(whole, len(weights)):
        for i in range(first, min(first + 4, size)):
            multiplier = weights[k] * source[k, i]
            for j in range(np.uint64(i), np.uint64(size)):
                target[i, j] += multiplier * source[k, j]


@in_place
def _four(row: Array, first: int, weight: float) -> tuple[float, float, float, float]:
    return weight * row[first], weight * row[first + 1], weight * row[first + 2], weight * row[first + 3]


@kernel
def weighted_gram(rows: Array, weights: Array) -> Array:
    """The upper triangle of rows' diag(weights) rows."""
    size = rows.shape[1]
    gram = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            gram[i, j] = 0.0
    # A few rows at a time stay in the fastest cache.
    for start in range(0, len(rows), 32):
        for first in range(0, size, 4):
            add_products(gram, first, rows[start : start + 32], weights[start : start + 32])
    return gram


@kernel
def cholesky(matrix: Array) -> None:
    """Overwrite the upper triangle with U, where U'U is the matrix. If it is singular, NaN results."""
    size = len(matrix)
    minus = np.empty(size)
    for i in range(size):
        minus[i] = -1.0
    for first in range(0, size, 4):
        add_products(matrix, first, matrix, minus[:first])
        for i in range(first, min(first + 4, size)):
            for k in range(first, i):
                subtract(matrix[i, i:], matrix[k, i], matrix[k, i:])
            pivot = 1 / np.sqrt(matrix[i, i])
            for j in range(np.uint64(i), np.uint64(size)):
                matrix[i, j] *= pivot


@kernel
def _large_weighted_gram(rows: Array, weights: Array) -> Array:
    scaled = rows.copy()
    for k in range(len(rows)):
        multiply(scaled[k], weights[k])
    return rows.T @ scaled


@kernel
def _large_cholesky(matrix: Array) -> None:
    lower = np.linalg.cholesky(matrix.T)
    for i in range(len(matrix)):
        for j in range(i, len(matrix)):
            matrix[i, j] = lower[j, i]


def factorisers(size: int) -> tuple[Callable[[Array], None], Callable[[Array, Array], Array]]:
    """`cholesky` and `weighted_gram` for this size. LAPACK is faster for large ones, but slow to compile a call to."""
    return (_large_cholesky, _large_weighted_gram) if size > _LARGEST_UNBLOCKED else (cholesky, weighted_gram)


@in_place
def multiply(target: Array, multiplier: float) -> None:
    for j in range(len(target)):
        target[j] *= multiplier


@in_place
def subtract(target: Array, multiplier: float, source: Array) -> None:
    for j in range(len(target)):
        target[j] -= multiplier * source[j]


@kernel
def residuals(response: Array, coef: Array, columns: Array) -> Array:
    """`columns` has a row for each coefficient."""
    residual = response.copy()
    for j in range(len(coef)):
        subtract(residual, coef[j], columns[j])
    return residual


@in_place
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@in_place
def forward(upper: Array, vector: Array) -> None:
    """Solve U'x = vector, in place."""
    for i in range(len(vector)):
        vector[i] /= upper[i, i]
        subtract(vector[i + 1 :], vector[i], upper[i, i + 1 :])


@in_place
def backward(upper: Array, vector: Array) -> None:
    """Solve U x = vector, in place."""
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = (vector[i] - dot(vector[i + 1 :], upper[i, i + 1 :])) / upper[i, i]


@in_place
def log_diagonal(upper: Array) -> float:
    total = 0.0
    for i in range(len(upper)):
        total += np.log(upper[i, i])
    return total


@in_place
def assign(target: Array, source: Array) -> None:
    """A slice assignment would take Numba seconds to compile."""
    for j in range(len(source)):
        target[j] = source[j]
