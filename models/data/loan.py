"""A large matrix that a model uses in the caller's own memory, and the check that it is still the same."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..threads import serial_blas, slices, thread_map
from ..types import Array

_CELLS_PER_TASK, _CELLS_IN_CACHE = 2**22, 2**16
# Odd, so that no change to one cell can leave a sum as it was. Unequal, so that swapping cells changes it.
_WEIGHTS = np.random.default_rng(0).integers(2**64, size=2**10, dtype=np.uint64) | np.uint64(1)


def _tiles(matrix: Array) -> list[Array]:
    return [matrix[rows] for rows in slices(len(matrix), _CELLS_PER_TASK // max(matrix.shape[1], 1))]


def checksums(matrix: Array) -> Array:
    """Sums of each column, one for each run of rows."""

    def totals(tile: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.ones(len(tile)) @ tile

    # BLAS's own threads would go on spinning afterwards.
    with serial_blas():
        return np.vstack(thread_map(totals, _tiles(matrix)))


def digest(matrix: Array) -> Array:
    """Weighted sums of the cells' bits, modulo 2^64, so that nothing is rounded. They cost one read of the memory."""

    def totals(tile: Array) -> Array:
        sums, mixed = [], np.empty(_CELLS_IN_CACHE, np.uint64)
        for bits in np.nditer(tile, ["external_loop", "buffered", "zerosize_ok"], buffersize=_CELLS_IN_CACHE):
            # Each cell's high half is mixed into its low half. Else two changes of sign would cancel.
            cells = np.right_shift(bits, 32, out=mixed[: len(bits)])
            cells ^= bits
            runs, left = divmod(len(cells), len(_WEIGHTS))
            sums.append(np.einsum("ij,j->i", cells[left:].reshape(runs, len(_WEIGHTS)), _WEIGHTS))
            sums.append(cells[None, :left] @ _WEIGHTS[:left])
        return np.concatenate(sums) if sums else mixed[:0]

    in_memory_order = matrix.T if matrix.flags.f_contiguous else matrix
    return np.concatenate(thread_map(totals, _tiles(in_memory_order.view(np.uint64))))


@dataclass(eq=False)
class Loan:
    """`lender` is the caller's array, or a view of their frame: while that lives, pandas copies before it writes."""

    lender: Any
    matrix: Array
    passes: int = 0

    def __post_init__(self) -> None:
        self._digest = digest(self.matrix)

    def intact(self) -> bool:
        return np.array_equal(digest(self.matrix), self._digest)
