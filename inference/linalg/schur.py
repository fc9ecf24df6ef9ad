"""The Schur complement of a matrix whose levels each meet few of the other columns."""

from regzoo.models.types import Array

from .compiling import compiled


def _subtract_levels(schur: Array, inverses: Array, starts: Array, columns: Array, values: Array) -> None:
    """Take C' D^-1 C from the upper triangle. `inverses` are the blocks of D^-1, and C is in sorted CSR form."""
    levels, width, _ = inverses.shape
    for level in range(levels):
        for i in range(width):
            for j in range(width):
                first, second = level * width + i, level * width + j
                start, stop = starts[second], starts[second + 1]
                for at in range(starts[first], starts[first + 1]):
                    while start < stop and columns[start] < columns[at]:
                        start += 1
                    row, multiple = schur[columns[at]], inverses[level, i, j] * values[at]
                    for other in range(start, stop):
                        row[columns[other]] -= multiple * values[other]


subtract_levels = compiled(_subtract_levels)
