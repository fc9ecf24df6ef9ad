"""The Cholesky factor of w Z'Z + diag(precision), with the largest factor eliminated level by level.

With that factor's columns first the matrix is [[D, C], [C', A]], where D has a small block for each level. Only
the Schur complement A - C' D^-1 C is dense, so the cost grows with the levels and not with their square.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from regzoo.models.data.least_squares import NormalEquations
from regzoo.models.data.linear_map import LinearMap, as_dense
from regzoo.models.threads import slices
from regzoo.models.types import Array, Matrix

# Added to the diagonal in proportion, so that a singular matrix can be factored and shows as a tiny pivot.
DAMPING = 1e-12
# Stands for an infinite precision.
PINNED = 1e100
# Up to this size, NumPy's loop over a stack of matrices beats a call to LAPACK for each.
_SMALL = 40


@dataclass(frozen=True, eq=False)
class Partition:
    """A Gram matrix in the parts D, C and A. Levels with fewer columns than others are padded, where `used` is false."""

    eliminated: Array
    used: Array
    rest: Array
    blocks: Array
    cross: Matrix
    corner: Array

    @classmethod
    def dense(cls, gram: Array) -> "Partition":
        """With nothing to eliminate. It may be a stack."""
        size = gram.shape[-1]
        nothing = np.zeros((0, 1), int)
        return cls(nothing, nothing > 0, np.arange(size), np.zeros((0, 1, 1)), np.zeros((0, size)), gram)

    @classmethod
    def of(cls, equations: NormalEquations) -> "Partition":
        gram, positions = equations.gram, equations.blocks[(equations.blocks >= 0).any(axis=1)]
        if not len(positions):
            return cls.dense(as_dense(gram))
        used, (levels, width) = positions >= 0, positions.shape
        rest = np.setdiff1d(np.arange(gram.shape[0]), positions)
        rows, columns = np.broadcast_arrays(positions[:, :, None], positions[:, None, :])
        blocks = gram[rows.ravel(), columns.ravel()].reshape(levels, width, width) * (
            used[:, :, None] & used[:, None, :]
        )
        cross = sparse.diags_array(used.ravel().astype(float)) @ gram[positions.ravel()][:, rest]
        mostly_full = len(rest) <= _SMALL or cross.nnz > 0.05 * np.prod(cross.shape)
        return cls(
            positions, used, rest, blocks, cross.toarray() if mostly_full else cross, gram[rest][:, rest].toarray()
        )

    @cached_property
    def values_per_factor(self) -> int:
        dense_cross = self.cross.size if isinstance(self.cross, np.ndarray) else 0
        return self.blocks.size + dense_cross + len(self.rest) ** 2


class BlockedCholesky:
    """A stack of lower factors L, one for each row of `precision`. Vectors are by factor, target and coefficient."""

    def __init__(self, parts: Partition, precision: Array, weight: Array | float = 1.0) -> None:
        self.parts, self.weight = parts, np.reshape(weight, (-1, 1, 1))
        self.precision = precision = np.minimum(precision, PINNED)
        schur = _plus_diagonal(self.weight * parts.corner, precision[:, parts.rest])
        blocks = self.weight[..., None] * parts.blocks
        self.block_inverse = _inverse_root(
            _plus_diagonal(blocks, np.where(parts.used, precision[:, parts.eliminated], 1))
        )
        if len(parts.blocks):
            schur -= self.weight**2 * self._eliminated_part()
        self.rest_inverse = _inverse_root(schur)

    def _eliminated_part(self) -> Array:
        """C' D^-1 C."""
        cross, (count, levels, width, _) = self.parts.cross, self.block_inverse.shape
        if isinstance(cross, np.ndarray):
            by_level = cross.reshape(levels, width, -1)
            solved = self.block_inverse * by_level if width == 1 else self.block_inverse @ by_level
            solved = solved.reshape(count, levels * width, -1)
            return np.swapaxes(solved, 1, 2) @ solved
        return np.array([(part.T @ part).toarray() for part in (self._block_matrix(at) @ cross for at in range(count))])

    def _block_matrix(self, at: int) -> sparse.csr_array:
        levels = np.arange(len(self.parts.blocks) + 1)
        return sparse.bsr_array((self.block_inverse[at], levels[:-1], levels)).tocsr()

    def _by_block(self, vectors: Array, transposed: bool = False) -> Array:
        if vectors.shape[-1] == 1:
            return vectors * self.block_inverse[:, None, :, :, 0]
        return np.einsum("slji,stlj->stli" if transposed else "slij,stlj->stli", self.block_inverse, vectors)

    def _split(self, vectors: Array) -> tuple[Array, Array]:
        return np.take(vectors, self.parts.eliminated, axis=-1) * self.parts.used, vectors[..., self.parts.rest]

    def _joined(self, by_level: Array, rest: Array) -> Array:
        parts = self.parts
        # Padding is written to a spare last place.
        joined = np.empty((*rest.shape[:-1], np.count_nonzero(parts.used) + len(parts.rest) + 1))
        joined[..., parts.eliminated], joined[..., parts.rest] = by_level, rest
        return joined[..., :-1]

    def forward(self, vectors: Array) -> Array:
        """L^-1 v."""
        if not len(self.parts.blocks):
            return vectors @ np.swapaxes(self.rest_inverse, 1, 2)
        by_level, rest = self._split(vectors)
        by_level = self._by_block(by_level)
        solved = self._by_block(by_level, transposed=True)
        rest = rest - self.weight * LinearMap(self.parts.cross.T)(solved.reshape(*solved.shape[:2], -1))
        return self._joined(by_level, rest @ np.swapaxes(self.rest_inverse, 1, 2))

    def backward(self, vectors: Array) -> Array:
        """L'^-1 v, which turns standard Normal draws into draws with this precision."""
        if not len(self.parts.blocks):
            return vectors @ self.rest_inverse
        by_level, rest = self._split(vectors)
        rest = rest @ self.rest_inverse
        coupled = (self.weight * LinearMap(self.parts.cross)(rest)).reshape(*rest.shape[:2], *self.parts.used.shape)
        return self._joined(self._by_block(by_level - self._by_block(coupled), transposed=True), rest)

    def solve(self, vectors: Array) -> Array:
        return self.backward(self.forward(vectors))

    @property
    def pivots(self) -> Array:
        """The diagonal of L."""
        by_level, rest = (np.diagonal(part, axis1=-2, axis2=-1) for part in (self.block_inverse, self.rest_inverse))
        return 1 / self._joined(by_level, rest)

    def variance(self, outputs: sparse.csr_array) -> Array:
        """Of each row of `outputs` times theta, for each factor."""
        parts = self.parts
        on_levels = outputs[:, parts.eliminated.ravel()] @ sparse.diags_array(parts.used.ravel().astype(float))
        on_rest, weights = outputs[:, parts.rest], np.broadcast_to(self.weight.ravel(), len(self.rest_inverse))
        variance = np.empty((len(weights), outputs.shape[0]))
        for at, weight in enumerate(weights):
            block_inverse = self._block_matrix(at)
            solved = on_levels @ block_inverse.T
            variance[at] = (solved**2).sum(axis=1)
            solved = solved @ block_inverse
            for rows in slices(outputs.shape[0], 2**22 // max(len(parts.rest), 1)):
                rest = on_rest[rows].toarray() - weight * as_dense(solved[rows] @ parts.cross)
                variance[at, rows] += ((rest @ self.rest_inverse[at].T) ** 2).sum(axis=1)
        return variance


def _plus_diagonal(matrices: Array, diagonal: Array) -> Array:
    size = matrices.shape[-1]
    total = np.array(np.broadcast_to(matrices, (*diagonal.shape, size)), order="C")
    on_diagonal = total.reshape(*diagonal.shape[:-1], size * size)[..., :: size + 1]
    on_diagonal *= 1 + DAMPING
    on_diagonal += diagonal + 1 / PINNED
    return total


def _inverse_root(matrices: Array) -> Array:
    """The inverse of each lower Cholesky factor."""
    if matrices.shape[-1] == 1:
        return 1 / np.sqrt(matrices)
    roots = np.linalg.cholesky(matrices)
    if matrices.shape[-1] <= 4 or not roots.size:
        return np.tril(np.linalg.inv(roots))
    flat = roots.reshape(-1, *roots.shape[-2:])
    return np.array([lapack.dtrtri(root, lower=True)[0] for root in flat]).reshape(roots.shape)
