"""The Cholesky factor of w Z'Z + diag(precision), with the largest factor eliminated level by level.

With that factor's columns first the matrix is [[D, C], [C', A]], where D has a small block for each level. Only
the Schur complement A - C' D^-1 C is dense, so the cost grows with the levels and not with their square.
"""

from dataclasses import dataclass, field, replace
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
# With so few columns beside the largest factor's, their products with it are as good as dense.
_SMALL = 40
# Up to so many columns, slicing a dense copy is faster than slicing the sparse matrix.
_SMALL_GRAM = 400
# From so many of the rest, triangular solves one factor at a time beat inverting a stack of factors.
_LARGE_REST = 200


@dataclass(frozen=True, eq=False)
class PriorPrecision:
    """A stack of matrices: a row of `diagonal` for each, and the rest of the blocks of correlated effects.

    Each of `coupled` is some positions, by level and column, and a stack of off-diagonal parts for all those levels.
    """

    diagonal: Array
    coupled: list[tuple[Array, Array]] = field(default_factory=list)

    def times(self, vectors: Array) -> Array:
        """A vector for each matrix."""
        product = self.diagonal * vectors
        for positions, block in self.coupled:
            product[:, positions] += vectors[:, positions] @ block
        return product

    def as_sparse(self) -> sparse.csr_array:
        """The first matrix."""
        matrix = sparse.diags_array(self.diagonal[0], format="csr")
        for positions, block in self.coupled:
            values, rows, columns = np.broadcast_arrays(block[0], positions[:, :, None], positions[:, None, :])
            matrix += sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), shape=matrix.shape)
        return matrix


@dataclass(frozen=True, eq=False)
class Partition:
    """A Gram matrix in the parts D, C and A. Levels with too few columns are padded, where `used` is false."""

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
    def of(cls, equations: NormalEquations, last: Array | None = None) -> "Partition":
        """The columns at `last` come after the others of the rest."""
        gram, positions = equations.gram, equations.blocks[(equations.blocks >= 0).any(axis=1)]
        rest = np.delete(np.arange(gram.shape[0]), positions[positions >= 0])
        rest = rest if last is None else rest[np.argsort(np.isin(rest, last), kind="stable")]
        if not len(positions):
            return replace(cls.dense(as_dense(gram)[np.ix_(rest, rest)]), rest=rest)
        used, (levels, width) = positions >= 0, positions.shape
        if gram.shape[0] <= _SMALL_GRAM:
            gram = as_dense(gram)
        rows, columns = np.broadcast_arrays(positions[:, :, None], positions[:, None, :])
        blocks = gram[rows.ravel(), columns.ravel()].reshape(levels, width, width) * (
            used[:, :, None] & used[:, None, :]
        )
        cross = gram[positions.ravel()][:, rest]
        if len(rest) <= _SMALL or cross.size > 0.05 * np.prod(cross.shape):
            cross = as_dense(cross) * used.reshape(-1, 1)
        else:
            cross = sparse.diags_array(used.ravel().astype(float)) @ cross
            cross.sort_indices()
        return cls(positions, used, rest, blocks, cross, as_dense(gram[rest][:, rest]))

    @cached_property
    def places(self) -> Array:
        """For each column, its place among the rest, or its slot within its level."""
        places = np.empty(np.count_nonzero(self.used) + len(self.rest) + 1, int)
        places[self.eliminated], places[self.rest] = np.arange(self.used.shape[1]), np.arange(len(self.rest))
        return places

    @cached_property
    def values_per_factor(self) -> int:
        dense_cross = self.cross.size if isinstance(self.cross, np.ndarray) else 0
        return self.blocks.size + dense_cross + len(self.rest) ** 2


class BlockedCholesky:
    """A stack of lower factors L, one for each row of `precision`. Vectors are by factor, target and coefficient."""

    def __init__(
        self,
        parts: Partition,
        precision: Array | PriorPrecision,
        weight: Array | float = 1.0,
        room: Array | None = None,
    ) -> None:
        """The factors of the rest are made in `room` if it is given, since fresh memory costs as much as they do."""
        self.parts, self.weight = parts, np.reshape(weight, (-1, 1, 1))
        self.prior = precision if isinstance(precision, PriorPrecision) else PriorPrecision(precision)
        precision = np.minimum(self.prior.diagonal, PINNED)
        schur = _plus_diagonal(self.weight, parts.corner, precision[:, parts.rest], room)
        blocks = _plus_diagonal(
            self.weight[..., None], parts.blocks, np.where(parts.used, precision[:, parts.eliminated], 1)
        )
        for positions, block in self.prior.coupled:
            places = parts.places[positions]
            if positions[0, 0] in parts.eliminated[0]:
                blocks[:, :, places[0, :, None], places[0]] += block[:, None]
            else:
                schur[:, places[:, :, None], places[:, None, :]] += block[:, None]
        self.block_inverse = _inverse_root(blocks)
        if len(parts.blocks):
            self._eliminate(schur)
        self._root = _root_in_place(schur) if len(parts.rest) >= _LARGE_REST else None
        if self._root is None:
            self.rest_inverse = _inverse_root(np.swapaxes(schur, 1, 2))

    def _eliminate(self, schur: Array) -> None:
        """Subtract C' D^-1 C. Only the upper triangle is sure to be right."""
        cross, (count, levels, width, _) = self.parts.cross, self.block_inverse.shape
        scaled = self.weight[..., None] * self.block_inverse
        if isinstance(cross, np.ndarray):
            by_level = cross.reshape(levels, width, cross.shape[1])
            solved = (scaled * by_level if width == 1 else scaled @ by_level).reshape(count, *cross.shape)
            schur -= np.swapaxes(solved, 1, 2) @ solved
            return
        from .schur import subtract_levels

        starts, columns = cross.indptr.astype(np.int64), cross.indices.astype(np.uint32)
        for own, inverses in zip(schur, np.einsum("slki,slkj->slij", scaled, scaled, order="C"), strict=True):
            subtract_levels(own, inverses, starts, columns, cross.data)

    @cached_property
    def rest_inverse(self) -> Array:
        """The inverse of the Schur complement's factor."""
        assert self._root is not None
        return np.array([np.tril(lapack.dtrtri(root, lower=True)[0]) for root in self._root])

    def _by_rest(self, vectors: Array, transposed: bool = False) -> Array:
        if self._root is None:
            return vectors @ (self.rest_inverse if transposed else np.swapaxes(self.rest_inverse, 1, 2))
        count = max(len(self._root), len(vectors))
        roots, vectors = (np.broadcast_to(own, (count, *own.shape[-2:])) for own in (self._root, vectors))
        return np.array(
            [
                lapack.dtrtrs(root, own.T, lower=True, trans=transposed)[0].T
                for root, own in zip(roots, vectors, strict=True)
            ]
        )

    def _block_matrix(self, at: int) -> sparse.csr_array:
        levels = np.arange(len(self.parts.blocks) + 1)
        return sparse.bsr_array(
            (self.block_inverse[at], levels[:-1], levels), shape=(self.parts.used.size,) * 2
        ).tocsr()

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
            return self._joined(vectors[..., :0, None], self._by_rest(vectors[..., self.parts.rest]))
        by_level, rest = self._split(vectors)
        by_level = self._by_block(by_level)
        solved = self._by_block(by_level, transposed=True)
        rest = rest - self.weight * LinearMap(self.parts.cross.T)(solved.reshape(*solved.shape[:2], -1))
        return self._joined(by_level, self._by_rest(rest))

    def backward(self, vectors: Array) -> Array:
        """L'^-1 v, which turns standard Normal draws into draws with this precision."""
        if not len(self.parts.blocks):
            return self._joined(vectors[..., :0, None], self._by_rest(vectors[..., self.parts.rest], transposed=True))
        by_level, rest = self._split(vectors)
        rest = self._by_rest(rest, transposed=True)
        coupled = (self.weight * LinearMap(self.parts.cross)(rest)).reshape(*rest.shape[:2], *self.parts.used.shape)
        return self._joined(self._by_block(by_level - self._by_block(coupled), transposed=True), rest)

    def solve(self, vectors: Array) -> Array:
        return self.backward(self.forward(vectors))

    @property
    def pivots(self) -> Array:
        """The diagonal of L."""
        rest = 1 / np.diagonal(self.rest_inverse, 0, 1, 2) if self._root is None else np.diagonal(self._root, 0, 1, 2)
        return self._joined(1 / np.diagonal(self.block_inverse, 0, 2, 3), rest)

    def variance(self, outputs: sparse.csr_array) -> Array:
        """Of each row of `outputs` times theta, for each factor."""
        parts = self.parts
        on_levels = outputs[:, parts.eliminated.ravel()]
        on_levels.data *= parts.used.ravel()[on_levels.indices]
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


def _plus_diagonal(weight: Array, matrices: Array, diagonal: Array, room: Array | None = None) -> Array:
    size = matrices.shape[-1]
    total = np.multiply(weight, matrices, out=np.empty((*diagonal.shape, size)) if room is None else room)
    on_diagonal = total.reshape(*diagonal.shape[:-1], size * size)[..., :: size + 1]
    on_diagonal *= 1 + DAMPING
    on_diagonal += diagonal + 1 / PINNED
    return total


def _root_in_place(matrices: Array) -> Array:
    """The lower Cholesky factors, from the upper triangles. What lies above their diagonals means nothing."""
    from .schur import factor_in_place

    for matrix in matrices:
        factor_in_place(matrix)
    return np.swapaxes(matrices, 1, 2)


def _inverse_root(matrices: Array) -> Array:
    """The inverse of each lower Cholesky factor, from the lower triangles."""
    if matrices.shape[-1] == 1:
        return 1 / np.sqrt(matrices)
    if matrices.shape[-1] <= 4 and matrices.size:
        return _small_inverse_root(matrices)
    roots = np.linalg.cholesky(matrices)
    for root in roots.reshape(-1, *roots.shape[-2:]) if roots.size else ():
        root[:] = lapack.dtrtri(root, lower=True)[0]
    return roots


def _small_inverse_root(matrices: Array) -> Array:
    """Entry by entry for the whole stack, since LAPACK's cost for each call would exceed the arithmetic."""
    size, entries = matrices.shape[-1], np.moveaxis(matrices, (-2, -1), (0, 1))
    inverse = np.zeros(entries.shape)
    for i in range(size):
        # Row i of the factor is the inverse so far times the matrix's row i.
        row = [sum(inverse[j, k] * entries[i, k] for k in range(j + 1)) for j in range(i)]
        inverse[i, i] = 1 / np.sqrt(entries[i, i] - sum(value**2 for value in row))
        for k in range(i):
            inverse[i, k] = -inverse[i, i] * sum(row[j] * inverse[j, k] for j in range(k, i))
    return np.ascontiguousarray(np.moveaxis(inverse, (0, 1), (-2, -1)))
