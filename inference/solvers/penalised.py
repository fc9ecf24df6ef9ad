"""Penalised least squares: minimise |response - root theta|^2 / 2 + weights(theta)."""

import numpy as np
from scipy.linalg import lapack

from regzoo.models.coordinates import Factor
from regzoo.models.errors import NoAnswerError
from regzoo.models.types import Array

from ..spectrum import Spectrum
from .penalty import Weights

# How closely the optimality conditions must hold, relative to the largest slope at theta = loc.
_TOLERANCE = 1e-11


def solve(factor: Factor, weights: Weights, start: Array | None = None) -> Array:
    """For one target."""
    return Solver(factor, weights, start).solve(weights)


class Solver:
    """Solves a run of problems that differ in how strong the penalty is, each from the last one's answer.

    With an L1 part, coordinate descent on a working set finds the signs, and a linear solve then gives
    the answer for those signs exactly. It ends when every column meets its optimality condition.
    """

    def __init__(self, factor: Factor, weights: Weights, start: Array | None = None) -> None:
        self.factor, self.loc = factor, weights.loc
        self.coef = np.zeros(len(self.loc)) if start is None else start - self.loc
        self.columns: Array | None = None

    def _prepare(self, weights: Weights) -> None:
        self.columns = np.ascontiguousarray(self.factor.root.T)
        self.norms = np.sqrt(np.einsum("ij,ij->i", self.columns, self.columns))
        self.response = self.factor.residual(self.loc)[0]
        # Take out the unpenalised fit first, so that a large mean costs no digits.
        self.base, free = np.zeros(len(self.loc)), np.flatnonzero(weights.l1 + weights.l2 == 0)
        if len(free):
            unit = np.where(self.norms[free] > 0, self.norms[free], 1.0)
            self.base[free] = np.linalg.lstsq(self.columns[free].T / unit, self.response)[0] / unit
            self.response = self.response - self.base[free] @ self.columns[free]
            self.coef[free] = self.coef[free] - self.base[free] if self.coef.any() else 0.0
        self.working, self.gram = np.zeros(0, dtype=int), np.zeros((0, 0))
        self.kept = self.columns[:0]
        self.slope = self.columns @ (self.response - self.coef @ self.columns)
        self.slack = _TOLERANCE * self.norms * np.linalg.norm(self.response)

    def solve(self, weights: Weights) -> Array:
        if not weights.l1.any():
            return Spectrum.at(self.factor, weights.l2, self.loc).mean(np.ones(()))[0]
        if self.columns is None:
            self._prepare(weights)
        assert self.columns is not None
        coef, l1, l2 = self.coef, weights.l1, weights.l2
        for _ in range(500):
            slope = self.slope - l2 * coef
            excess = np.where(coef == 0, np.abs(slope) - l1, np.abs(slope - l1 * np.sign(coef))) - self.slack
            if excess.max() <= 0:
                return self.loc + self.base + coef
            self._choose_working_set(excess, l1)
            at = self.working
            coef[at] = _solve_dense(self.gram, slope[at], coef[at], l1[at], l2[at], self.slack[at])
            self.slope = self.columns @ (self.response - coef[at] @ self.kept)
        raise NoAnswerError(
            "The lasso solver could not meet its optimality conditions: the columns are too nearly collinear "
            "for so small a penalty. Use a larger penalty, or elastic_net()."
        )

    def _choose_working_set(self, excess: Array, l1: Array) -> None:
        """The nonzero coefficients, and the zero ones nearest to breaking their condition."""
        assert self.columns is not None
        wanted = self.coef != 0
        room = max(np.count_nonzero(wanted) // 2, 32)
        near = np.flatnonzero(~wanted & (excess > -0.02 * l1))
        wanted[near[np.argsort(-excess[near] / np.maximum(self.norms[near], 1e-300))[:room]]] = True
        stay = np.flatnonzero(wanted[self.working])
        wanted[self.working] = False
        if not wanted.any():
            return
        self.working = np.concatenate([self.working[stay], np.flatnonzero(wanted)])
        self.kept = self.columns[self.working]
        gram, old = np.empty((len(self.working),) * 2), len(stay)
        gram[:old, :old] = self.gram.take(stay, axis=0).take(stay, axis=1)
        gram[old:] = self.kept[old:] @ self.kept.T
        gram[:old, old:] = gram[old:, :old].T
        self.gram = gram


def _solve_dense(gram: Array, slope: Array, coef: Array, l1: Array, l2: Array, slack: Array) -> Array:
    from .descent import sweep

    gram = gram + np.diag(l2) if l2.any() else gram
    for _ in range(50):
        sweep(gram, slope, coef, l1, 20)
        while not _settle_signs(gram, slope, coef, l1):
            pass
        if np.all((np.abs(slope) <= l1 + slack) | (coef != 0)):
            break
    return coef


def _factor(block: Array) -> Array | None:
    upper, failed = lapack.dpotrf(block.T, clean=False)
    if failed or (np.diagonal(upper) ** 2 / np.diagonal(block)).min() < 1e-12:
        # With more active columns than rows the block is singular. A trace of damping then gives a long
        # step along which the fit stays the same and the penalty falls, until some coefficient is zero.
        upper, failed = lapack.dpotrf(block + np.diag(1e-12 * np.diagonal(block)), clean=False)
    return None if failed else upper


def _settle_signs(gram: Array, slope: Array, coef: Array, l1: Array) -> bool:
    """Move to the minimum for the present signs, dropping each coefficient that reaches zero on the way.

    Returns False if it stopped short because its factor had lost accuracy, and should be called again.
    """
    active = np.flatnonzero((coef != 0) | ((l1 == 0) & (np.diagonal(gram) > 0)))
    upper = _factor(gram.take(active, axis=0).take(active, axis=1)) if len(active) else None
    if upper is None:
        return True
    now, penalised, finished = coef[active], l1[active] > 0, True
    aim = now + lapack.dpotrs(upper, slope[active] - l1[active] * np.sign(now))[0]
    # Columns of the inverse, made orthogonal, hold the dropped coefficients at zero with no new factor.
    held = np.zeros((0, len(active)))
    while finished and len(crossing := np.flatnonzero(penalised & (now * aim < 0))):
        share = now[crossing] / (now[crossing] - aim[crossing])
        first = crossing[share.argmin()]
        now += share.min() * (aim - now)
        now[first] = 0
        column = lapack.dpotrs(upper, np.eye(1, len(active), first)[0])[0]
        inflation = column[first] * gram[active[first], active[first]]
        column -= held[:, first] @ held
        if finished := bool(inflation < 1e8 and column[first] > 0):
            aim -= column * aim[first] / column[first]
            aim[penalised & (now == 0)] = 0
            held = np.vstack([held, column / np.sqrt(column[first])])
    change = np.zeros(len(coef))
    change[active] = (aim if finished else now) - coef[active]
    coef += change
    slope -= gram @ change
    return finished
