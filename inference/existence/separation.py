"""Finding a direction in which the likelihood of counts or labels only rises, by linear programming."""

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.errors import SeparationError, listing
from regzoo.models.likelihoods import Discrete
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..density.row_sums import RowSums
from .collinearity import column_names


def refuse_separation(model: Model, index: Array, answer: str) -> None:
    """Raise if these flat-prior coefficients can run to infinity. Costly, so call it only on suspicion."""
    direction = _escape_direction(model, index) if len(index) else None
    if direction is None:
        return
    names = column_names(model, index[np.abs(direction) > 1e-6 * np.abs(direction).max()])
    names = [name for name in names if name != "Intercept"]
    target = model.targets[0]
    if not names:
        cause = f"{target!r} is at its limit in every row (all zeros, say), so the intercept runs to infinity"
        raise SeparationError(f"{answer}: {cause}. Give it a proper intercept_prior=, such as Normal(5).")
    what = f"the outcome of {target!r}" if model.likelihood.binary else f"rows where {target!r} is always zero"
    raise SeparationError(
        f"{answer}, because of separation: {listing(names, most=12)} {'picks' if len(names) == 1 else 'together pick'} "
        f"out {what} without error, in all rows or in some, so the likelihood keeps rising as the coefficients run "
        "to infinity. Use map_estimate() or sample() with a proper prior such as Normal(2.5), or with Jeffreys(), "
        "whose mode is Firth's estimate."
    )


def _escape_direction(model: Model, index: Array) -> Array | None:
    """The sparsest direction that harms no row and helps some. Rows enter as constraints when violated."""
    from scipy.optimize import linprog

    likelihood, sums, count = model.likelihood, RowSums(model), len(index)
    assert isinstance(likelihood, Discrete)
    unit = np.sqrt(model.moments.weight) / np.linalg.norm(model.factor.root[:, index], axis=0)

    def constraints(tile: Block) -> tuple[Array, Array]:
        """Rows that may rise, and rows that must not move."""
        columns, sign = tile.x[:, index] * unit, likelihood.escape(tile)
        informative = np.ones(len(tile), dtype=bool) if tile.trials is None else tile.trials > 0
        return (columns * sign[:, None])[sign != 0], columns[(sign == 0) & informative]

    gain = sums.over_tiles(lambda tile: constraints(tile)[0].sum(axis=0))
    if not np.abs(gain).max() > 1e-9:
        return None
    cost = np.where((index == 0) & model.intercept, 1e-3, 1.0)
    active = np.zeros((0, count))
    while True:
        both = np.vstack([active, gain / np.abs(gain).max()])
        bounds = np.append(np.zeros(len(active)), -1.0)
        options = {"primal_feasibility_tolerance": 1e-10}
        solution = linprog(np.tile(cost, 2), A_ub=np.hstack([-both, both]), b_ub=bounds, options=options)
        if solution.status != 0:
            return None
        direction = solution.x[:count] - solution.x[count:]

        def worst(rows: Array, direction: Array = direction) -> Array:
            margins = rows @ direction
            violated = np.flatnonzero(margins < -1e-9 * np.abs(direction).sum())
            return rows[violated[np.argsort(margins[violated])[: 4 * count + 20]]]

        def violations(tile: Block) -> Array:
            rising, still = constraints(tile)
            return worst(np.vstack([rising, still, -still]))

        new = sums.over_tiles(violations, lambda left, right: worst(np.vstack([left, right])))
        if not len(new):
            return direction
        active = np.vstack([active, new])
