"""The pairs of indexed columns that meet in some row. Finding them is most of the work of Z'WZ, whatever W is."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from ..types import Array


@dataclass(frozen=True, eq=False)
class Pairs:
    """The entries of the upper triangle of Z'WZ that are not always zero, row by row.

    Attributes:
        low: The row of each entry, and `high` its column.
        products: Its product with the weights gives the entries.
    """

    low: Array
    high: Array
    products: sparse.csc_array
    size: int

    @classmethod
    def of(cls, positions: Array, values: Array, size: int) -> "Pairs":
        """The arguments are those of `Indexed`."""
        slots = list(combinations_with_replacement(range(values.shape[1]), 2))
        places, products = np.empty((len(values), len(slots)), np.int64), np.empty((len(values), len(slots)))
        positions = positions.astype(np.int64, copy=False)
        for at, (first, second) in enumerate(slots):
            np.multiply(values[:, first], values[:, second], out=products[:, at])
            one, other = positions[:, first], positions[:, second]
            if first == second:
                np.multiply(one, size + 1, out=places[:, at])
            else:
                np.add(np.minimum(one, other) * size, np.maximum(one, other), out=places[:, at])
                # Two slots that hold the same column meet on the diagonal from both sides.
                products[one == other, at] *= 2
        distinct, entry = _distinct(places.ravel(), size**2)
        row_starts = np.arange(len(values) + 1) * len(slots)
        by_row = sparse.csc_array((products.ravel(), entry, row_starts), shape=(len(distinct), len(values)))
        low, high = np.divmod(distinct, size)
        return cls(low, high, by_row, size)

    def symmetric(self, entries: Array) -> sparse.csr_array:
        """The whole matrix whose upper triangle has these entries."""
        halved = np.where(self.low == self.high, entries / 2, entries)
        row_starts = np.searchsorted(self.low, np.arange(self.size + 1))
        upper = sparse.csr_array((halved, self.high, row_starts), shape=(self.size, self.size))
        return upper + upper.T


def _distinct(numbers: Array, bound: int) -> tuple[Array, Array]:
    """The distinct numbers in order, and the position of each number among them. All are below `bound`."""
    if bound > 32 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    # A table with a place for every number is quicker than sorting.
    occurs, position = np.zeros(bound, bool), np.empty(bound, np.int64)
    occurs[numbers] = True
    distinct = np.flatnonzero(occurs)
    position[distinct] = np.arange(len(distinct))
    return distinct, position[numbers]
