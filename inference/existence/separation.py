"""Finding a direction in which the likelihood of counts or labels only rises, by linear programming."""

import numpy as np
from scipy import sparse

from regzoo.models.data.block import Block
from regzoo.models.data.least_squares import LeastSquares
from regzoo.models.data.linear_map import as_sparse
from regzoo.models.errors import SeparationError, listing
from regzoo.models.model import Model
from regzoo.models.types import Array, Matrix

from ..density.row_sums import RowSums
from .collinearity import column_names, declared, pivots

_HELD = "The model's prior prevents this in the MAP and the posterior."


def looks_separated(model: Model, information: LeastSquares, index: Array) -> bool:
    """Whether some combination of these coefficients has next to no information left, as happens far out."""
    if not model.likelihood.information_varies or not len(index):
        return False
    left = pivots(information, index) / pivots(model.least_squares, index)
    return bool(left.min() < 1e-3 * max(left.max(), 1.0))


def refuse_separation(model: Model, index: Array, answer: str) -> None:
    """Raise if these coefficients can run to infinity without a prior. Costly, so call it only on suspicion."""
    direction = _escape_direction(model, index) if len(index) else None
    if direction is None:
        return
    names = column_names(model, index[np.abs(direction) > 1e-6 * np.abs(direction).max()])
    names = [name for name in names if name != "Intercept"]
    target = model.targets[0]
    if not names:
        cause = f"{target!r} is at its limit in every row (all zeros, say), so the intercept runs to infinity"
        remedy = "Give it a proper intercept_prior=, such as Normal(5)." if 0 in model.predictor.flat else _HELD
        raise SeparationError(f"{answer}: {cause}. {remedy}")
    what = f"the outcome of {target!r}" if model.likelihood.binary else f"rows where {target!r} is always zero"
    raise SeparationError(
        f"{answer}, because of separation: {listing(names, most=12)} {'picks' if len(names) == 1 else 'together pick'} "
        f"out {what} without error, in all rows or in some, so the likelihood keeps rising as the coefficients run "
        f"to infinity. {_remedy(declared(model))}"
    )


def _remedy(model: Model) -> str:
    if model.has_firth_prior or all(term.proper for term in model.predictor.slopes):
        return _HELD
    return "Give them a proper prior such as Weak(), or Jeffreys(), whose mode is Firth's estimate."


def _escape_direction(model: Model, index: Array) -> Array | None:
    """The sparsest direction that harms no row and helps some. Rows enter as constraints when violated."""
    from scipy.optimize import linprog

    sums, count = RowSums(model), len(index)
    unit = as_sparse(np.sqrt(model.moments.weight / model.least_squares.diagonal[index]))

    def constraints(tile: Block) -> Matrix:
        """Rows whose product with the direction may not be negative. One that must not move has both signs."""
        columns, sign = as_sparse(tile.columns.matrix)[:, index] @ unit, model.likelihood.escape(tile)
        informative = np.ones(len(tile), dtype=bool) if tile.trials is None else tile.trials > 0
        still = columns[(sign == 0) & informative]
        return sparse.vstack([(as_sparse(sign) @ columns)[sign != 0], still, -still], "csr")

    def totals(tile: Block) -> Array:
        rows = constraints(tile)
        return np.array([rows.sum(axis=0), abs(rows).sum(axis=0)])

    gain, size = sums.over_tiles(totals)
    if not np.abs(gain).max() > 1e-9:
        return None
    # The usual case needs no program: a level whose rows all have one outcome.
    if (alone := np.abs(gain) > (1 - 1e-12) * size).any():
        return np.sign(gain) * alone
    cost = np.where((index == 0) & model.intercept, 1e-3, 1.0)
    active = as_sparse(gain[None] / np.abs(gain).max())
    while True:
        bounds = -np.eye(1, active.shape[0])[0]
        options = {"primal_feasibility_tolerance": 1e-10}
        solution = linprog(np.tile(cost, 2), A_ub=sparse.hstack([-active, active]), b_ub=bounds, options=options)
        if solution.status != 0:
            return None
        direction = solution.x[:count] - solution.x[count:]

        def worst(*parts: Matrix, direction: Array = direction) -> Matrix:
            rows = sparse.vstack(parts, "csr")
            margins = rows @ direction
            violated = np.flatnonzero(margins < -1e-9 * np.abs(direction).sum())
            return rows[violated[np.argsort(margins[violated])[: 4 * count + 20]]]

        violated = sums.over_tiles(lambda tile: worst(constraints(tile)), worst)
        if not violated.shape[0]:
            return direction
        active = sparse.vstack([active, violated], "csr")
