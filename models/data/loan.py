"""A large matrix that a model uses in the caller's own memory, and the check that it is still the same."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..threads import serial_blas, slices, thread_map
from ..types import Array

# Unequal, so that swapping rows changes a sum.
_ROW_WEIGHTS = np.random.default_rng(0).uniform(0.5, 1, 2**15)


def checksums(matrix: Array) -> Array:
    """Weighted sums of each column, one for each run of rows. They cost one read of the memory."""

    def total(rows: slice) -> Array:
        with np.errstate(all="ignore"):
            return _ROW_WEIGHTS[: rows.stop - rows.start] @ matrix[rows]

    run = min(2**22 // max(matrix.shape[1], 1), len(_ROW_WEIGHTS))
    # BLAS's own threads would go on spinning afterwards, and could change the rounding.
    with serial_blas():
        return np.array(thread_map(total, slices(len(matrix), run)))


@dataclass(eq=False)
class Loan:
    """`lender` is the caller's array, or a view of their frame: while that lives, pandas copies before it writes."""

    lender: Any
    matrix: Array
    sums: Array
    passes: int = 0

    def intact(self) -> bool:
        return np.array_equal(checksums(self.matrix), self.sums)
