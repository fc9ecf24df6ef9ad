"""A large Schur complement, formed and factored in place, and with other threads free to run."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from regzoo.models.types import Array

from .compiling import compiled

# SciPy's Python wrapper of this routine holds the interpreter's lock, and NumPy's makes two copies.
_dpotrf = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(
    get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")
)


def factor_in_place(matrix: Array) -> None:
    """The upper triangle of a C-ordered matrix becomes its upper Cholesky factor."""
    assert matrix.flags.c_contiguous and matrix.dtype == float
    size, failed = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    _dpotrf(b"L", size, matrix.ctypes.data, size, ctypes.byref(failed))
    if failed.value:
        raise np.linalg.LinAlgError("Matrix is not positive definite")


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
