"""Columns of numbers: dense ones, and after them those of many-level factors, which are indexed by level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..types import Array, Matrix


@dataclass(frozen=True, eq=False)
class Indexed:
    """So many columns, nearly all zero: a row has `values[row, slot]` in column `positions[row, slot]`."""

    positions: Array
    values: Array
    size: int

    def __getitem__(self, rows: slice | Array) -> "Indexed":
        return Indexed(self.positions[rows], self.values[rows], self.size)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        rows, slots = self.values.shape
        parts = self.values.ravel(), self.positions.ravel(), np.arange(rows + 1) * slots
        return sparse.csr_array(parts, shape=(rows, self.size), copy=True)

    @cached_property
    def transposed(self) -> sparse.csc_array:
        return self.matrix.T

    def gram(self, weights: Array) -> sparse.csr_array:
        weighted = Indexed(self.positions, self.values * weights[:, None], self.size)
        return sparse.csr_array(self.transposed @ weighted.matrix)


@dataclass(frozen=True, eq=False)
class Columns:
    """The products that engines need. Their cost grows with rows plus levels, and not with rows times levels."""

    dense: Array
    indexed: Indexed | None = None

    @property
    def size(self) -> int:
        return self.dense.shape[1] + (self.indexed.size if self.indexed else 0)

    @property
    def matrix(self) -> Matrix:
        if self.indexed is None:
            return self.dense
        return sparse.hstack([sparse.csr_array(self.dense), self.indexed.matrix], "csr")

    def take(self, positions: Array) -> Array:
        """A copy of some dense columns, each in one piece, so that taking from them again is quick."""
        return self.dense.T[positions].T

    def times(self, theta: Array) -> Array:
        """Z theta, for each of a stack of coefficient vectors."""
        if self.indexed is None:
            # For many vectors, this layout lets later sums over the rows vectorise.
            return (self.dense @ theta.T).T if theta.ndim == 2 and len(theta) >= 16 else theta @ self.dense.T
        split = self.dense.shape[1]
        product = theta[..., :split] @ self.dense.T
        for positions, values in zip(self.indexed.positions.T, self.indexed.values.T, strict=True):
            product += np.take(theta, positions + split, axis=-1) * values
        return product

    def transposed_times(self, vectors: Array) -> Array:
        """Z'v, for one vector with a value for each row, or a stack of them."""
        if self.indexed is None:
            return vectors @ self.dense
        return np.concatenate([vectors @ self.dense, (self.indexed.transposed @ vectors.T).T], axis=-1)

    def gram(self, weights: Array) -> Matrix:
        """Z'WZ, which is sparse if any columns are indexed."""
        rooted = self.dense * np.sqrt(weights)[:, None]
        if self.indexed is None:
            return rooted.T @ rooted
        cross = self.indexed.transposed @ (self.dense * weights[:, None])
        return bordered(rooted.T @ rooted, cross, self.indexed.gram(weights))


def bordered(dense: Array, cross: Array, indexed: Matrix) -> sparse.csr_array:
    """A Gram matrix from its parts: dense with dense, indexed with dense, and indexed with indexed."""
    parts = [[dense, cross.T], [cross, indexed]]
    return sparse.block_array([[sparse.csr_array(part) for part in row] for row in parts], format="csr")
