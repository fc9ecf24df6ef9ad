"""Compiling the chain, and running one from each start on threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any, get_args

import numba
import numpy as np
from numba import float64, types

from regzoo.models.threads import CORES, serial_blas, slices
from regzoo.models.types import Array

from ...linalg.compiling import compiled
from ..run import Run
from .problem import Problem, State
from .sweeps import advance
from .tuning import Tuning, frozen, sweeps_after

# About a tenth of a second of arithmetic, after which a chain looks up for Ctrl-C.
_WORK_PER_CALL = 2e9

_TYPES = {Array: float64[::1], float: float64, np.random.Generator: numba.typeof(np.random.default_rng(0))}


def run_chains(problem: Problem, tuning: Tuning, starts: list[State], run: Run) -> Array:
    """By chain and draw: the coefficients, sigma and the scale."""
    values, fields = zip(*map(_typed, problem, Problem.__annotations__.values()), strict=True)
    problem, others = Problem(*values), map(numba.typeof, (tuning, starts[0]))
    signature = (types.NamedTuple(fields, Problem), *others, float64[:, ::1], _TYPES[np.random.Generator])
    # Numba's dispatch cannot match functions to pointers inside a named tuple, so call the machine code directly.
    advance_chain = compiled(advance, signature).get_overload(signature)

    size, rows = problem.columns.shape
    factorisations = 1 + tuning.collapsed["moves"] + tuning.sigma["moves"]
    work_per_sweep = factorisations * size * rows * min(size, rows) + 4e3 * (size + rows)
    work_per_sweep += tuning.single_rounds * 2e3 * size
    out = np.empty((run.chains, tuning.warm_up + run.draws, size + 2))
    warm_up, kept = np.split(out, [tuning.warm_up], axis=1)
    done, stop = np.zeros(run.chains), threading.Event()
    states, rngs = list(starts), run.rng.spawn(run.chains)
    tunings = [deepcopy(tuning) for _ in starts]

    def fill(draws: Array, chain: int) -> None:
        own = tunings[chain]
        for batch in slices(len(draws), int(_WORK_PER_CALL / (own.sweeps * work_per_sweep))):
            if stop.is_set():
                return
            states[chain] = advance_chain(problem, own, states[chain], draws[batch], rngs[chain])
            done[chain] += len(draws[batch])
            run.progress(done.mean() / out.shape[1])

    with serial_blas(), ThreadPoolExecutor(min(CORES, run.chains)) as pool:
        try:
            list(pool.map(fill, warm_up, range(run.chains)))
            sweeps = sweeps_after(warm_up, tuning, work_per_sweep)
            tunings = [frozen(own, sweeps) for own in tunings]
            list(pool.map(fill, kept, range(run.chains)))
        finally:
            stop.set()
    if not np.isfinite(kept).all():
        raise np.linalg.LinAlgError
    return kept


def _typed(value: Any, annotation: Any) -> tuple[Any, Any]:
    """A field of the problem and its Numba type. A kernel is compiled for the types in its annotation."""
    if not callable(value):
        return value, numba.typeof(value)
    arguments, result = get_args(annotation)
    signature = _TYPES[result](*map(_TYPES.get, arguments))
    return compiled(value, signature), types.FunctionType(signature)
