"""On wide data, Normal priors keep a mode in the span of the rows. Newton's method can then work on that alone."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from regzoo.models.data.least_squares import Factor
from regzoo.models.types import Array

from ..density.conditioning import dense_factor, preconditioner
from ..density.row_sums import RowSums
from ..linalg.penalised import Penalty


def has_small_row_space(sums: RowSums, precision: Array) -> bool:
    """Whether the coefficients with this prior precision far outnumber the rows."""
    model = sums.model
    if model.predictor.effects or model.likelihood.stacked or model.coordinates.levels or sums.design is None:
        return False
    is_wide = np.count_nonzero(precision) > 1.5 * len(sums.design) and np.isfinite(precision).all()
    return bool(is_wide) and preconditioner(model)[0] is None


class RowSpace:
    """The coefficients with no `precision` stay as they are. After them comes a combination of the rest for each row.

    It serves for any penalty that is a multiple of `precision` on the rest, about `loc`.
    """

    def __init__(self, sums: RowSums, precision: Array, loc: Array) -> None:
        rows = sums.design
        assert rows is not None
        self.kept, self.rotated = np.flatnonzero(precision == 0), np.flatnonzero(precision)
        self.loc = loc[self.rotated]
        # In units of the widest prior, which keeps the columns near their own size.
        self.widest = self.rotated[precision[self.rotated].argmin()]
        self.sd = np.sqrt(precision[self.widest] / precision[self.rotated])
        columns = rows.x[:, self.rotated]
        self.axes, upper = qr((columns * self.sd).T, mode="economic", overwrite_a=True, check_finite=False)
        offset = columns @ self.loc + (0.0 if rows.offset is None else rows.offset)
        self.sums = RowSums(sums.model, replace(rows, x=np.hstack([rows.x[:, self.kept], upper.T]), offset=offset))
        whole = dense_factor(sums.model)
        root = np.hstack([whole.root[:, self.kept], (whole.root[:, self.rotated] * self.sd) @ self.axes])
        self.design = Factor(root, whole.response)

    def penalty(self, whole: Penalty) -> Penalty:
        count = self.axes.shape[1]
        own = whole.take(np.concatenate([self.kept, np.full(count, self.widest)]))
        own.loc[len(self.kept) :] = 0
        return own

    def reduced(self, theta: Array) -> Array:
        """With the same linear predictor."""
        return np.concatenate([theta[self.kept], (theta[self.rotated] - self.loc) / self.sd @ self.axes])

    def restored(self, reduced: Array) -> Array:
        theta = np.empty(len(self.kept) + len(self.rotated))
        theta[self.kept] = reduced[: len(self.kept)]
        theta[self.rotated] = self.loc + self.sd * (self.axes @ reduced[len(self.kept) :])
        return theta
