"""The lasso by an active set, in Numba. It keeps the Cholesky factor of the nonzero columns up to date.

Each round solves exactly for the present signs, and stops short where a coefficient would change sign.
When no move is left, it lets in the columns that break their optimality condition, or finds none and ends.
"""

import math
from typing import NamedTuple

import numpy as np

from regzoo.models.types import Array

from .compiling import compiled, kernel
from .kernels import backward, dot, forward, subtract

SOLVED, UNFINISHED, FULL = range(3)


class State(NamedTuple):
    coef: Array
    # The active columns in the factor's order, their signs, and how many there are.
    active: Array
    signs: Array
    upper: Array
    length: Array
    # For screening: the last residual in units of the penalty, and a bound on each column's slope against it.
    residual: Array
    bounds: Array


@compiled
def minimise(columns: Array, norms: Array, response: Array, l1: Array, l2: Array, slack: float, state: State) -> int:
    """Take up to a few hundred rounds, so that the caller can notice Ctrl-C."""
    coef, active, signs, unit = state.coef, state.active, state.signs, l1[_largest(l1)]
    for _ in range(300):
        residual, step, worst, size = response.copy(), np.empty(state.length[0]), 0.0, 0.0
        for j in active[: len(step)]:
            subtract(residual, coef[j], columns[j])
            size += abs(coef[j]) * norms[j]
        for k, j in enumerate(active[: len(step)]):
            step[k] = dot(columns[j], residual) - l2[j] * coef[j] - l1[j] * signs[k]
            worst = max(worst, abs(step[k]) / norms[j])
        tolerance = slack + 1e-14 * size
        if worst > tolerance:
            forward(state.upper, step)
            backward(state.upper, step)
            _move(step, l1, state)
            continue

        excess = _violations(columns, norms, residual, l1, unit, 2 * tolerance, state)
        if not excess[_largest(excess)]:
            return SOLVED
        for entered in range(4 + len(step) // 4):
            j = _largest(excess)
            if not excess[j]:
                break
            if state.length[0] == len(active):
                return FULL
            if not _enter(j, math.copysign(1, excess[j]), columns, l2[j], entered == 0, state):
                break
            excess[j] = 0
    return UNFINISHED


@kernel
def _largest(values: Array) -> int:
    """The position of the largest in size. Numba takes a second to compile NumPy's way."""
    best, size = 0, 0.0
    for j in range(len(values)):
        if abs(values[j]) > size:
            best, size = j, abs(values[j])
    return best


@kernel
def _violations(
    columns: Array, norms: Array, residual: Array, l1: Array, unit: float, slack: float, state: State
) -> Array:
    """The signed excess of each inactive column. One whose bound shows that it has none is not read."""
    drift, excess, bounds = 0.0, np.zeros(len(l1)), state.bounds
    for i in range(len(residual)):
        drift += (residual[i] / unit - state.residual[i]) ** 2
        state.residual[i] = residual[i] / unit
    subtract(bounds, -math.sqrt(drift), norms)
    for j in range(len(l1)):
        if bounds[j] * unit > l1[j] and state.coef[j] == 0:
            slope = dot(columns[j], residual)
            bounds[j] = abs(slope) / unit
            if abs(slope) > l1[j] + slack * norms[j]:
                excess[j] = (slope - math.copysign(l1[j], slope)) / norms[j]
    return excess


@kernel
def _enter(j: int, sign: float, columns: Array, l2: float, forced: bool, state: State) -> bool:
    """Add a column, unless it depends on the active ones and is not forced. Returns whether more may follow."""
    count = state.length[0]
    edge, square = np.empty(count), dot(columns[j], columns[j]) + l2
    for k in range(count):
        edge[k] = dot(columns[state.active[k]], columns[j])
    forward(state.upper, edge)
    pivot = square - dot(edge, edge)
    independent = pivot > 1e-9 * square
    if independent or forced:
        for k in range(count):
            state.upper[k, count] = edge[k]
        # For a dependent column, a tiny pivot gives a long step along which the fit stays the same
        # and the penalty falls, until some other coefficient is zero.
        state.upper[count, count] = math.sqrt(max(pivot, 1e-14 * square))
        state.active[count], state.signs[count], state.length[0] = j, sign, count + 1
    return independent


@kernel
def _move(step: Array, l1: Array, state: State) -> None:
    coef, share = state.coef, 1.0
    limits = np.full(len(step), np.inf)
    for k, j in enumerate(state.active[: len(step)]):
        if l1[j] and step[k] * state.signs[k] < 0:
            limits[k] = -coef[j] / step[k]
            share = min(share, limits[k])
    for k in range(len(step) - 1, -1, -1):
        coef[state.active[k]] += share * step[k]
        if limits[k] <= share:
            coef[state.active[k]] = 0
            _leave(k, state)


@kernel
def _leave(position: int, state: State) -> None:
    """Drop a column, and rotate the factor back to a triangle."""
    upper, count = state.upper, state.length[0] - 1
    for i in range(count + 1):
        row = upper[i]
        for j in range(np.uint64(max(position, i - 1)), np.uint64(count)):
            row[j] = row[j + np.uint64(1)]
    for i in range(position, count):
        state.active[i], state.signs[i] = state.active[i + 1], state.signs[i + 1]
        top, bottom, length = upper[i, i:count], upper[i + 1, i:count], math.hypot(upper[i, i], upper[i + 1, i])
        cosine, sine = top[0] / length, bottom[0] / length
        for j in range(len(top)):
            top[j], bottom[j] = cosine * top[j] + sine * bottom[j], cosine * bottom[j] - sine * top[j]
    state.length[0] = count
