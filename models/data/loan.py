"""A large matrix that a model uses in the caller's own memory, and the check that it is still the same."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..threads import serial_blas, slices, thread_map
from ..types import Array

# Unequal, so that swapping rows changes a sum. Few and of both signs, so that rounding hides only the last digits.
_ROW_WEIGHTS = np.random.default_rng(0).uniform(0.5, 1, 512) * np.tile([1, -1], 256)


def checksums(matrix: Array) -> Array:
    """Weighted sums of each column, one for each short run of rows. They cost one read of the memory."""
    run, columns = len(_ROW_WEIGHTS), matrix.shape[1]

    def totals(rows: slice) -> Array:
        tile = matrix[rows]
        runs, left = divmod(len(tile), run)
        with np.errstate(all="ignore"):
            whole_runs = _ROW_WEIGHTS @ tile[: runs * run].reshape(runs, run, columns)
            return np.vstack([whole_runs, _ROW_WEIGHTS[:left] @ tile[runs * run :]])

    # BLAS's own threads would go on spinning afterwards, and could change the rounding.
    with serial_blas():
        return np.vstack(thread_map(totals, slices(len(matrix), max(2**22 // max(columns, 1), run))))


@dataclass(eq=False)
class Loan:
    """`lender` is the caller's array, or a view of their frame: while that lives, pandas copies before it writes."""

    lender: Any
    matrix: Array
    sums: Array
    passes: int = 0

    def intact(self) -> bool:
        return np.array_equal(checksums(self.matrix), self.sums)
