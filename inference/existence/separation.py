"""Finding a direction in which the likelihood of counts or labels only rises, by linear programming."""

import numpy as np
from scipy import sparse

from regzoo.models.data.block import Block
from regzoo.models.data.least_squares import LeastSquares
from regzoo.models.data.linear_map import as_sparse
from regzoo.models.errors import SeparationError, listing
from regzoo.models.likelihoods.censored import Censored
from regzoo.models.likelihoods.extra_zeros import ZERO
from regzoo.models.model import Model
from regzoo.models.types import Array, Matrix

from ..density.row_sums import RowSums
from .collinearity import column_names, declared, pivots

_HELD = "The model's prior prevents this in the MAP and the posterior."


def looks_separated(model: Model, information: LeastSquares, index: Array) -> bool:
    """Whether some combination of these coefficients has next to no information left, as happens far out."""
    if not model.likelihood.separable or not len(index):
        return False
    left = pivots(information, index) / pivots(model.least_squares, index)
    return bool(left.min() < 1e-3 * max(left.max(), 1.0))


def refuse_separation(model: Model, index: Array, answer: str, with_gaps: bool = False) -> None:
    """Raise if these coefficients can run to infinity without a prior. Costly, so call it only on suspicion.

    `with_gaps` lets the gaps between cutpoints grow with them.
    """
    direction = _escape_direction(model, index, with_gaps) if len(index) else None
    if direction is None:
        return
    direction = direction[: len(index)]
    names = column_names(model, index[np.abs(direction) > 1e-6 * np.abs(direction).max()])
    names = [name for name in names if name.rpartition(": ")[2] != "Intercept"]
    target = model.targets[0]
    if not names and index[np.abs(direction).argmax()] in model.predictor.index(lambda term: term.predictor):
        raise SeparationError(
            f"{answer}: {target!r} is never zero, so the log odds of an extra zero run to minus infinity. Drop zero=."
        )
    if not names:
        cause = f"{target!r} is at its limit in every row (all zeros, say), so the intercept runs to infinity"
        remedy = "Give it a proper intercept_prior=, such as Normal(5)." if 0 in model.predictor.flat else _HELD
        raise SeparationError(f"{answer}: {cause}. {remedy}")
    raise SeparationError(
        f"{answer}, because of separation: {listing(names, most=12)} {'picks' if len(names) == 1 else 'together pick'} "
        f"out {_picked(model)} without error, in all rows or in some, so the likelihood keeps rising as the "
        f"coefficients run to infinity. {_remedy(declared(model))}"
    )


def _picked(model: Model) -> str:
    likelihood, target = model.likelihood, model.targets[0]
    if likelihood.binary:
        return f"the outcome of {target!r}"
    if likelihood.classes:
        return f"the {'level' if likelihood.holds_intercept else 'class'} of {target!r}"
    kinds = []
    if isinstance(likelihood, Censored):
        kinds.append("always censored")
    if likelihood.discrete or not kinds:
        kinds.append("always zero")
    if ZERO in likelihood.further:
        kinds.append("never zero")
    return f"rows where {target!r} is {' or '.join(kinds)}"


def _remedy(model: Model) -> str:
    if model.has_firth_prior or all(term.proper for term in model.predictor.slopes):
        return _HELD
    if not model.likelihood.has_jeffreys:
        return "Give them a proper prior such as Weak()."
    return "Give them a proper prior such as Weak(), or Jeffreys(), whose mode is Firth's estimate."


def _escape_direction(model: Model, index: Array, with_gaps: bool) -> Array | None:
    """The sparsest direction that harms no row and helps some. Rows enter as constraints when violated."""
    from scipy.optimize import linprog

    sums = RowSums(model)
    unit = as_sparse(np.sqrt(model.moments.weight / model.least_squares.diagonal[index]))

    def constraints(tile: Block) -> Matrix:
        """Rows whose product with the direction may not be negative."""
        columns, parts = as_sparse(tile.columns.matrix)[:, index] @ unit, []
        for margin in model.likelihood.margins(tile):
            by_predictor = np.atleast_2d(margin.eta)
            rows = sparse.hstack([as_sparse(own.astype(float)) for own in by_predictor], "csr") @ columns
            if with_gaps and margin.parameters is not None:
                rows = sparse.hstack([rows, sparse.csr_array(margin.parameters)], "csr")
            parts.append(rows[by_predictor.any(axis=0)])
        return sparse.vstack(parts, "csr")

    def totals(tile: Block) -> Array:
        rows = constraints(tile)
        return np.array([rows.sum(axis=0), abs(rows).sum(axis=0)])

    gain, size = sums.over_tiles(totals)
    if not np.abs(gain).max() > 1e-9:
        return None
    # The usual case needs no program: a level whose rows all have one outcome.
    if (alone := np.abs(gain) > (1 - 1e-12) * size).any():
        return np.sign(gain) * alone
    count, intercepts = len(gain), model.predictor.index(lambda term: term.is_intercept)
    cost = np.pad(np.where(np.isin(index, intercepts), 1e-3, 1.0), (0, count - len(index)), constant_values=1e-3)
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
