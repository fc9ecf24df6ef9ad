"""A matrix that acts on coefficients, in whichever form is cheapest."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..threads import slices
from ..types import Array, Matrix

# A product with a sparse matrix copies its input, so many vectors go through in batches of so many values.
_BATCH_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class LinearMap:
    """Acts on the last axis. The matrix is dense, sparse, or a vector that stands for a diagonal.

    `first_row`, if given, replaces the first row. It is how an intercept moves with the slopes.
    """

    matrix: Matrix
    first_row: Array | None = None

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __call__(self, vectors: Array) -> Array:
        if self.matrix.ndim == 1:
            result = vectors * self.matrix
        else:
            flat = vectors.reshape(int(np.prod(vectors.shape[:-1])), vectors.shape[-1])
            result = self._times(flat).reshape(*vectors.shape[:-1], len(self))
        if self.first_row is not None:
            result[..., 0] = np.einsum("...i,i", vectors, self.first_row)
        return result

    def _times(self, vectors: Array) -> Array:
        if isinstance(self.matrix, np.ndarray):
            return vectors @ self.matrix.T
        result = np.empty((len(vectors), len(self)))
        for batch in slices(len(vectors), _BATCH_VALUES // max(self.matrix.shape)):
            result[batch] = (self.matrix @ vectors[batch].T).T
        return result

    @property
    def squared(self) -> "LinearMap":
        """Takes the variances of independent inputs to the variances of the outputs."""
        return LinearMap(self.matrix**2, None if self.first_row is None else self.first_row**2)

    def as_sparse(self) -> sparse.csr_array:
        matrix = as_sparse(self.matrix)
        return matrix if self.first_row is None else sparse.vstack([as_sparse(self.first_row[None]), matrix[1:]], "csr")


def as_sparse(matrix: Matrix) -> sparse.csr_array:
    return sparse.diags_array(matrix, format="csr") if matrix.ndim == 1 else sparse.csr_array(matrix)


def as_dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
