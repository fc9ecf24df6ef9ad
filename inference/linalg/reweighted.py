"""Z'WZ for one Z and many W. Where each entry goes is worked out once, which is most of the work."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from regzoo.models.data.columns import Columns, bordered
from regzoo.models.data.least_squares import NormalEquations
from regzoo.models.types import Array

from .cholesky import Partition


class ReweightedGram:
    def __init__(self, columns: Columns, equations: NormalEquations) -> None:
        """`equations` are those of the same columns under any weights."""
        self.dense, self.indexed = columns.dense, columns.indexed
        if self.indexed is None:
            return
        width, size, pairs = self.dense.shape[1], self.indexed.size, self.indexed.pairs
        # Partitioning a matrix of the entries' serial numbers shows where each belongs. Number 0 is a zero.
        serial = 1.0 + np.arange(width * (width + size) + len(pairs.low))
        corner, cross, among = np.split(serial, [width**2, width * (width + size)])
        gram = bordered(corner.reshape(width, width), cross.reshape(size, width), pairs.symmetric(among))
        self._layout = layout = Partition.of(replace(equations, gram=gram))
        stored = layout.cross.data if sparse.issparse(layout.cross) else layout.cross
        self._sources = [part.astype(np.intp) for part in (layout.blocks, stored, layout.corner)]

    def at(self, weights: Array) -> Partition:
        weighted = self.dense * weights[:, None]
        if self.indexed is None:
            return Partition.dense(self.dense.T @ weighted)
        parts = [0.0], self.dense.T @ weighted, self.indexed.cross(weighted), self.indexed.pairs.products @ weights
        entries, layout = np.concatenate(parts, axis=None), self._layout
        blocks, cross, corner = (entries[source] for source in self._sources)
        if sparse.issparse(layout.cross):
            cross = sparse.csr_array((cross, layout.cross.indices, layout.cross.indptr), shape=layout.cross.shape)
        return replace(layout, blocks=blocks, cross=cross, corner=corner)
