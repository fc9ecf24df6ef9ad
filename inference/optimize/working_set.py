"""Newton's method on the few columns that a lasso may use, with a check that it has no use for the others."""

import numpy as np

from regzoo.models.data.least_squares import Factor
from regzoo.models.types import Array, Parameters

from ..density.conditioning import dense_factor, preconditioner
from ..density.row_sums import RowSums
from ..linalg.penalised import Penalty
from .newton import Newton, ThriftyNewton
from .row_space import RowSpace, has_small_row_space

# A working set needs a copy of the design, which may have up to so many cells.
_LARGEST_COPY = 2**25


def path_search(sums: RowSums, parameters: Parameters, ridge: Penalty | None) -> "Newton | WorkingSet | _InRowSpace":
    """What finds the modes soonest, along a run of falling penalties. With no lasso, `ridge` is the part that falls."""
    model = sums.model
    if ridge and has_small_row_space(sums, ridge.l2):
        return _InRowSpace(RowSpace(sums, ridge.l2, ridge.loc), parameters)
    if model.coordinates.levels is not None or model.likelihood.stacked or not model.rows.in_memory:
        return Newton(sums, parameters, model.least_squares)
    extremes = sums.over_tiles(lambda tile: np.abs(tile.columns.matrix).max(axis=0), np.maximum)
    if ridge or model.n * model.size > _LARGEST_COPY or preconditioner(model)[0] is not None:
        return ThriftyNewton(sums, parameters, model.least_squares, extremes)
    if sums.design is None:
        sums = RowSums(model, model.coordinates.designed(model.rows.loaded("").block))
    return WorkingSet(sums, parameters, extremes)


class _InRowSpace:
    def __init__(self, space: RowSpace, parameters: Parameters) -> None:
        self.space, self.search = space, Newton(space.sums, parameters, space.design)

    def mode(self, penalty: Penalty, theta: Array, tolerance: float) -> Array:
        return self.space.restored(self.search.mode(self.space.penalty(penalty), self.space.reduced(theta), tolerance))


class WorkingSet:
    """Coefficients outside the set stay at zero. Once it would hold most of the columns, it holds them all."""

    def __init__(self, sums: RowSums, parameters: Parameters, extremes: Array) -> None:
        self.parameters, self.extremes, self.design = parameters, extremes, dense_factor(sums.model)
        # Laid out by columns, from which to take some again and again.
        self.sums = sums.on_columns(np.arange(len(extremes)))
        self.search = self.whole = ThriftyNewton(self.sums, parameters, self.design, extremes)
        self.working = np.ones(len(extremes), bool)
        # At the last mode, the size of the log likelihood's slope along each column.
        self.slopes: Array | None = None

    def mode(self, penalty: Penalty, theta: Array, tolerance: float) -> Array:
        slopes = self._slopes(theta) if self.slopes is None else self.slopes
        # The strong rule would keep more columns, which cost more than the few second tries that they save.
        wanted = (slopes >= penalty.l1) | (theta != 0) | (penalty.loc != 0)
        # Newton's method needs at least one column.
        wanted[0] = True
        while True:
            if self.search is self.whole or (wanted & ~self.working).any():
                self._work_on(wanted)
            positions = np.flatnonzero(self.working)
            found = self.search.mode(penalty.take(positions), theta[positions], tolerance)
            theta = np.zeros(len(theta))
            theta[positions] = found
            if self.search is self.whole and _is_most(theta):
                # All the columns will be wanted next time too, whatever their slopes.
                self.slopes = np.full(len(theta), np.inf)
                return theta
            self.slopes = self._slopes(found)
            missed = (self.slopes > penalty.l1) & ~self.working
            if not missed.any():
                return theta
            wanted = self.working | missed

    def _slopes(self, theta: Array) -> Array:
        """Along every column, at a theta of the working columns alone."""
        rows, working = self.sums.design, self.search.sums
        assert rows is not None and working.design is not None
        score = self.sums.likelihood.score(working.eta(working.design, theta), rows, self.parameters)
        return np.abs(rows.columns.transposed_times(score))

    def _work_on(self, wanted: Array) -> None:
        if _is_most(wanted):
            self.search, self.working = self.whole, np.ones(len(wanted), bool)
            return
        positions = np.flatnonzero(wanted)
        design = Factor(self.design.root[:, positions], self.design.response)
        self.search = ThriftyNewton(self.sums.on_columns(positions), self.parameters, design, self.extremes[positions])
        self.working = wanted


def _is_most(columns: Array) -> bool:
    return bool(2 * np.count_nonzero(columns) > len(columns))
