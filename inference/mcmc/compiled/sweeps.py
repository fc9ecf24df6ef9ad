"""The order of the steps in a Gibbs sweep."""

import numpy as np

from regzoo.models.types import Array

from ...linalg.kernels import assign
from .centred_step import centred_step
from .collapsed_step import collapsed_step
from .gaussian import least_squares
from .latent_step import latent_step
from .polya_gamma_step import polya_gamma_step
from .problem import Kernels, Problem, State
from .random_walk import Walks
from .schedule import Schedule
from .single_step import single_step


def advance(
    kernels: Kernels, problem: Problem, schedule: Schedule, state: State, walks: Walks, out: Array,
    rng: np.random.Generator,
) -> State:  # fmt: skip
    """Fill each row of `out` with a draw of the coefficients, sigma and the scale. Returns the last state."""
    data = least_squares(problem.columns, problem.response, problem.flat)
    for row in out:
        for _ in range(schedule.sweeps):
            if len(problem.shape):
                state, data = polya_gamma_step(kernels, problem, schedule.growth_moves, state, walks.growth, rng)
            state = collapsed_step(kernels, problem, data, schedule, state, walks, rng)
            if schedule.centred_moves:
                state = centred_step(kernels, problem, schedule.centred_moves, state, walks.centred, rng)
            state = latent_step(kernels, problem, state, rng)
            if schedule.single_rounds:
                state = single_step(kernels, problem, data, schedule, state, walks.stretch, rng)
        assign(row, state.coef)
        row[-2], row[-1] = state.sigma, state.scale
    return state
