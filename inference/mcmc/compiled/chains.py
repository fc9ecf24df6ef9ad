"""Compiling the chain, and running one from each start on threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numba import float64, types

from regzoo.models.threads import CORES, serial_blas, slices
from regzoo.models.types import Array

from ...linalg.compiling import compiled
from ..run import Run
from .problem import Kernels, Problem, State
from .random_walk import initial_walks
from .schedule import Schedule
from .sweeps import advance

# About a tenth of a second of arithmetic, after which a chain looks up for Ctrl-C.
_WORK_PER_CALL = 2e9

_VECTOR, _RNG = float64[::1], numba.typeof(np.random.default_rng(0))
_SIGNATURES = Kernels(
    variance=_VECTOR(_VECTOR, float64, _VECTOR),
    draw_latent=_VECTOR(_VECTOR, _VECTOR, float64, _VECTOR, _RNG),
    coef_density=_VECTOR(_VECTOR, _VECTOR),
    scale_density=_VECTOR(_VECTOR, _VECTOR),
    sigma_density=_VECTOR(_VECTOR, _VECTOR),
    draw_precision=_VECTOR(_VECTOR, _VECTOR, _RNG),
    log_likelihood=float64(_VECTOR, _VECTOR, _VECTOR),
)
_POINTERS = types.NamedTuple([types.FunctionType(signature) for signature in _SIGNATURES], Kernels)


def run_chains(
    problem: Problem, kernels: Kernels, schedule: Schedule, starts: list[State], run: Run
) -> tuple[Array, dict[str, Array]]:
    """The coefficients, and sigma and the scale by name. Each array starts with chain and draw."""
    kernels = Kernels(*map(compiled, kernels, _SIGNATURES))
    others = map(numba.typeof, (problem, schedule, starts[0], initial_walks(problem)))
    signature = (_POINTERS, *others, float64[:, ::1], _RNG)
    # Numba's dispatch cannot match functions to pointers inside a named tuple, so call the machine code directly.
    advance_chain = compiled(advance, signature).get_overload(signature)

    size, rows = problem.columns.shape
    factorisations = 1 + schedule.collapsed_moves + schedule.sigma_moves
    work_per_draw = schedule.sweeps * (factorisations * size * rows * min(size, rows) + 4e3 * (size + rows))
    out = np.empty((run.chains, schedule.warm_up + run.draws, size + 2))
    done, stop = np.zeros(run.chains), threading.Event()

    def run_chain(chain: int, rng: np.random.Generator) -> None:
        state, walks = starts[chain], initial_walks(problem)
        for phase in np.split(out[chain], [schedule.warm_up]):
            for batch in slices(len(phase), int(_WORK_PER_CALL / work_per_draw)):
                if stop.is_set():
                    return
                state = advance_chain(kernels, problem, schedule, state, walks, phase[batch], rng)
                done[chain] += len(phase[batch])
                run.progress(done.mean() / out.shape[1])
            for walk in walks:
                walk.adapting = False

    with serial_blas(), ThreadPoolExecutor(min(CORES, run.chains)) as pool:
        try:
            list(pool.map(run_chain, range(run.chains), run.rng.spawn(run.chains)))
        finally:
            stop.set()
    kept = out[:, schedule.warm_up :]
    if not np.isfinite(kept).all():
        raise np.linalg.LinAlgError
    return kept[..., :size], {"sigma": kept[..., size].copy(), "scale": kept[..., size + 1].copy()}
