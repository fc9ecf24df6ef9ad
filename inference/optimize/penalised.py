"""Penalised least squares: minimise |response - root theta|^2 / 2 + weights(theta)."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from regzoo.models.errors import NoAnswerError
from regzoo.models.terms.coordinates import Factor
from regzoo.models.types import Array

from ..linalg.spectrum import Spectrum
from .penalty import Weights

# How closely the optimality conditions must hold, relative to the largest slope at theta = loc.
_TOLERANCE = 1e-12


def solve(factor: Factor, weights: Weights, start: Array | None = None) -> Array:
    """For one target."""
    return Solver(factor, weights, start).solve(weights)


class Solver:
    """Solves a run of problems that differ in how strong the penalty is, each from the last one's answer."""

    def __init__(self, factor: Factor, weights: Weights, start: Array | None = None) -> None:
        self.factor, self.loc, self.start = factor, weights.loc, start
        self.state: Any = None

    def solve(self, weights: Weights) -> Array:
        if not weights.l1.any():
            return ridge_solution(self.factor, weights.l2, self.loc)
        from ..linalg import active_set

        if self.state is None:
            self._prepare(weights)
        elif not np.array_equal(weights.l2, self.l2):
            self._restart(self.state.coef, weights.l2)
        for _ in range(100 + len(self.loc)):
            outcome = active_set.minimise(
                self.columns, self.norms, self.response, weights.l1, weights.l2, self.slack, self.state
            )
            if outcome == active_set.SOLVED:
                return self.loc + self.base + self.state.coef
            if outcome == active_set.FULL:
                self._restart(self.state.coef, weights.l2, room=2 * len(self.state.active))
        raise NoAnswerError(
            "The lasso solver could not meet its optimality conditions: the columns are too nearly collinear "
            "for so small a penalty. Use a larger penalty, or elastic_net()."
        )

    def _prepare(self, weights: Weights) -> None:
        self.columns = np.ascontiguousarray(self.factor.root.T)
        self.norms = np.sqrt(np.einsum("ij,ij->i", self.columns, self.columns)).clip(1e-150)
        self.response = self.factor.residual(self.loc)[0]
        # Take out the unpenalised fit first, so that a large mean costs no digits.
        self.base, free = np.zeros(len(self.loc)), np.flatnonzero(weights.l1 + weights.l2 == 0)
        if len(free):
            self.base[free] = (
                np.linalg.lstsq(self.columns[free].T / self.norms[free], self.response)[0] / self.norms[free]
            )
            self.response = self.response - self.base[free] @ self.columns[free]
        self.slack = _TOLERANCE * float(np.linalg.norm(self.response))
        self._restart(np.zeros(len(self.loc)) if self.start is None else self.start - self.loc - self.base, weights.l2)

    def _restart(self, coef: Array, l2: Array, room: int = 256) -> None:
        """Factor the nonzero columns afresh. If they are dependent, start from none."""
        from ..linalg.active_set import State

        active = np.flatnonzero(coef)
        gram = self.columns[active] @ self.columns[active].T + np.diag(l2[active])
        factor, failed = lapack.dpotrf(gram) if len(active) else (gram, False)
        if failed or np.any(np.diagonal(factor) ** 2 < 1e-10 * np.diagonal(gram)):
            coef, active, factor = np.zeros(len(coef)), active[:0], factor[:0, :0]
        count, room = len(active), min(max(room, len(active) + 64), len(coef)) + 1
        upper, order = np.zeros((room, room)), np.zeros(room, dtype=np.int64)
        upper[:count, :count], order[:count] = factor, active
        screening = (np.zeros(len(self.response)), np.full(len(coef), 1e200)) if self.state is None else self.state[-2:]
        self.state, self.l2 = State(coef, order, np.sign(coef[order]), upper, np.array([count]), *screening), l2


def ridge_solution(factor: Factor, l2: Array, loc: Array) -> Array:
    """With no L1 part. A QR factorisation does it, unless the penalised columns outnumber the rows."""
    size, penalised = len(loc), np.flatnonzero(l2)
    if len(penalised) > len(factor.root):
        return Spectrum.at(factor, l2, loc).mean(np.ones(()))[0]
    joint = np.zeros((len(factor.root) + len(penalised), size + 1), order="F")
    joint[: len(factor.root), :size], joint[: len(factor.root), size] = factor.root, factor.residual(loc)[0]
    joint[len(factor.root) + np.arange(len(penalised)), penalised] = np.sqrt(l2[penalised])
    packed = lapack.dgeqrf(joint, lwork=64 * size + 64, overwrite_a=True)[0]
    return loc + lapack.dtrtrs(packed[:size, :size], packed[:size, size])[0]
