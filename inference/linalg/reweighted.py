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
        (rows, width), size = self.dense.shape, self.indexed.size
        positions, values = self.indexed.positions.astype(np.int64), self.indexed.values
        first, second = np.triu_indices(values.shape[1])
        low, high = (pick(positions[:, first], positions[:, second]) for pick in (np.minimum, np.maximum))
        pairs, pair_of = np.unique((low * size + high).ravel(), return_inverse=True)
        # Two slots that hold the same column meet on the diagonal from both sides.
        products = values[:, first] * values[:, second] * np.where((low == high) & (first != second), 2, 1)
        self._to_pairs = sparse.csc_array((products.ravel(), pair_of, np.arange(rows + 1) * len(first)))

        # Partitioning a matrix of the entries' serial numbers shows where each belongs. Number 0 is a zero.
        serial = 1.0 + np.arange(width * (width + size) + len(pairs))
        corner, cross, among = np.split(serial, [width**2, width * (width + size)])
        upper = sparse.csr_array((among, np.divmod(pairs, size)), shape=(size, size))
        gram = bordered(corner.reshape(width, width), cross.reshape(size, width), upper.maximum(upper.T))
        self._layout = layout = Partition.of(replace(equations, gram=gram))
        stored = layout.cross.data if sparse.issparse(layout.cross) else layout.cross
        self._sources = [part.astype(np.intp) for part in (layout.blocks, stored, layout.corner)]

    def at(self, weights: Array) -> Partition:
        weighted = self.dense * weights[:, None]
        if self.indexed is None:
            return Partition.dense(self.dense.T @ weighted)
        parts = [0.0], self.dense.T @ weighted, self.indexed.transposed @ weighted, self._to_pairs @ weights
        entries, layout = np.concatenate(parts, axis=None), self._layout
        blocks, cross, corner = (entries[source] for source in self._sources)
        if sparse.issparse(layout.cross):
            cross = sparse.csr_array((cross, layout.cross.indices, layout.cross.indptr), shape=layout.cross.shape)
        return replace(layout, blocks=blocks, cross=cross, corner=corner)
