"""Compiling the chain, and running one from each start on threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np

from regzoo.models.threads import CORES, serial_blas, slices
from regzoo.models.types import Array

from ...linalg.compiling import compiled_for
from ..rounds import Jumps
from ..run import Run
from .problem import Augmentation, LeastSquares, Problem, State
from .sweeps import advance
from .tuning import Tuning, frozen, sweeps_after

# About a tenth of a second of arithmetic, after which a chain looks up for Ctrl-C.
_WORK_PER_CALL = 2e9


def run_chains(
    problem: Problem,
    rows: Augmentation | None,
    jumps: Jumps | None,
    data: LeastSquares,
    tuning: Tuning,
    starts: list[State],
    run: Run,
) -> Array:
    """By chain and draw: the coefficients, sigma and the scale."""
    shared = problem, rows, jumps, data
    advance_chain = compiled_for(
        advance, shared, (tuning, starts[0], np.empty((0, 0)), run.rng), run.progress.compiling
    )

    size, length = data.columns.shape
    factorisations = 1 + tuning.collapsed["moves"] + tuning.sigma["moves"]
    work_per_sweep = factorisations * size * length * min(size, length) + 4e3 * (size + length)
    work_per_sweep += tuning.single_rounds * 6e3 * size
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
            states[chain] = advance_chain(own, states[chain], draws[batch], rngs[chain])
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
