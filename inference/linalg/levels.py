"""The small blocks of a factor's levels, and the arithmetic that levels with equal blocks can share.

Arrays of blocks are by row and column first, so that each step works on one entry of all the blocks at once.
"""

from dataclasses import dataclass

import numpy as np

from regzoo.models.types import Array

# Past so many kinds, making their products costs more than it saves. Past so many products, they leave the cache.
_MOST_KINDS, _MOST_PRODUCTS = 2000, 2**20
# In proportion to a block's trace. Any root that can be inverted gives the same result, but for rounding.
_RIDGE = 1e-8


@dataclass(frozen=True, eq=False)
class Kinds:
    """Levels grouped by their block G of the Gram matrix. Under one prior, those of a kind have one factor L.

    Write a level's rows of C as R B, where R R' is all but G. Its share of C' D^-1 C is B' K B with
    K = (L^-1 R)' (L^-1 R), so the sum over levels is linear in the entries of each kind's K. Unlike D^-1, K stays
    bounded where a level has fewer rows than effects.

    Attributes:
        first: A level of each kind.
        of_level: The kind of each level.
        roots: R, by row, column and kind.
        products: By pair of B's rows and by kind, their outer products summed over the levels.
    """

    first: Array
    of_level: Array
    roots: Array
    products: Array

    @classmethod
    def of(cls, blocks: Array, cross: Array) -> "Kinds | None":
        """Both are by level first. None if there are too many kinds to gain by them."""
        (levels, width, _), columns = blocks.shape, cross.shape[-1]
        entries = blocks.reshape(levels, -1)
        order = np.lexsort(entries.T)
        is_first = np.append(True, np.diff(entries[order], axis=0).any(axis=1))
        first, of_level = order[is_first], np.empty(levels, int)
        if len(first) > min(_MOST_KINDS, _MOST_PRODUCTS / (width * columns) ** 2):
            return None
        of_level[order] = np.cumsum(is_first) - 1
        ridge = _RIDGE * np.trace(blocks[first], axis1=1, axis2=2)
        roots = np.linalg.cholesky(blocks[first] + np.where(ridge > 0, ridge, 1.0)[:, None, None] * np.eye(width))
        whitened = (np.linalg.inv(roots)[of_level] @ cross).reshape(levels, -1)[order]
        products = np.array([own.T @ own for own in np.split(whitened, np.flatnonzero(is_first)[1:])])
        products = products.reshape(-1, width, columns, width, columns).transpose(1, 3, 0, 2, 4)
        return cls(first, of_level, np.moveaxis(roots, 0, -1).copy(), products.reshape(width, width, len(first), -1))

    def explained(self, inverse: Array) -> Array:
        """C' D^-1 C as a row for each of a stack, from L^-1 by row, column, stack and kind."""
        solved, total = np.empty(inverse.shape), np.zeros((inverse.shape[2], self.products.shape[-1]))
        lower = [(i, j) for i in range(len(inverse)) for j in range(i + 1)]
        for i, j in lower:
            np.einsum("ksl,kl->sl", inverse[i, j : i + 1], self.roots[j : i + 1, j], out=solved[i, j])
        for i, j in lower:
            products = self.products[i, j] if i == j else self.products[i, j] + self.products[j, i]
            total += np.einsum("ksl,ksl->sl", solved[i:, i], solved[i:, j]) @ products
        return total


def invert_root(entries: Array) -> Array:
    """Overwrite each matrix with the inverse of its lower Cholesky factor. Only the lower triangles are read.

    It goes entry by entry, since LAPACK's cost for each call would exceed the arithmetic.
    """
    for i in range(len(entries)):
        pivot = entries[i, i]
        if i:
            # Row i of the factor is the inverse so far times the matrix's row i.
            row = np.einsum("jk...,k...->j...", entries[:i, :i], entries[i, :i])
            pivot -= np.einsum("j...,j...->...", row, row)
        np.divide(1, np.sqrt(pivot, out=pivot), out=pivot)
        if i:
            np.einsum("j...,jk...->k...", row, entries[:i, :i], out=entries[i, :i])
            entries[i, :i] *= -pivot
            entries[:i, i] = 0
    return entries
