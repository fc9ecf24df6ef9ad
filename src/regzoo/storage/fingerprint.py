"""A few numbers that tell a model's training rows from any others, and from which no row can be had.

A hash would refuse the same table after a trip through CSV, or where a logarithm differs in its last bit.
"""

import math

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.data.moments import Moments
from regzoo.models.data.rows import AbsentRows, Fingerprint, MemoryRows, Rows
from regzoo.models.types import Array


def fingerprint(rows: Rows, moments: Moments) -> Fingerprint:
    """Rows that are partitioned, or were edited, are known by their moments alone."""
    if isinstance(rows, AbsentRows) and rows.fingerprint:
        return rows.fingerprint
    found = {"moments": _of_moments(moments)}
    if isinstance(intact := rows.saveable(), MemoryRows):
        found["cells"] = _of_cells(intact.block)
    return found


def matches(saved: Fingerprint, offered: Fingerprint) -> bool:
    if "cells" in saved and "cells" in offered:
        (count, total), (offered_count, offered_total) = saved["cells"], offered["cells"]
        # Rounding errors add up as the root of their number.
        return count == offered_count and abs(total - offered_total) <= 1e-12 * math.sqrt(count)
    return bool(np.allclose(saved["moments"], offered["moments"], rtol=1e-9, atol=1e-9))


def _of_cells(block: Block) -> list[float]:
    """The number of cells and a weighted sum of them all, in which each column has the same say."""
    parts = [
        block.x,
        block.y,
        block.weights,
        block.offset,
        block.trials,
        block.censoring,
        *(own.x for own in block.further),
    ]
    for own in (block, *block.further):
        if own.indexed is not None:
            parts += [own.indexed.positions.astype(float), own.indexed.values]
    matrices = [part if part.ndim == 2 else part[:, None] for part in parts if part is not None]
    by_row, by_column = _multipliers(len(block)), []
    for matrix in matrices:
        size = _nonzero(np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(block)))
        by_column.append(by_row @ matrix / size + np.log(size))
    return [sum(matrix.size for matrix in matrices), _mixed(np.concatenate(by_column))]


def _of_moments(moments: Moments) -> list[float]:
    size, sd = _nonzero(np.hypot(moments.mean, moments.sd)), _nonzero(moments.sd)
    mixture_sd = np.linalg.norm(moments.root @ (_multipliers(len(sd)) / sd)) / math.sqrt(moments.weight)
    by_level = 0.0 if moments.indexed is None else _mixed(moments.indexed.cross[:, -1] / size[-1]) / moments.weight
    return [moments.count, _mixed(moments.mean / size + np.log(size)), float(mixture_sd), float(by_level)]


def _multipliers(count: int) -> Array:
    # NumPy promises that this older generator's numbers never change.
    return np.random.RandomState(0).uniform(0.5, 1.5, count) * (-1.0) ** np.arange(count)


def _mixed(values: Array) -> float:
    return float(_multipliers(len(values)) @ values)


def _nonzero(sizes: Array) -> Array:
    return np.where(sizes > 0, sizes, 1.0)
