"""The order of the steps in a Gibbs sweep."""

import numpy as np

from regzoo.models.types import Array

from ...linalg.kernels import assign
from .collapsed_step import collapsed_step
from .gaussian import least_squares
from .latent_step import centred_step, latent_step
from .polya_gamma_step import polya_gamma_step
from .problem import Problem, State
from .single_step import single_step
from .tuning import Tuning


def advance(problem: Problem, tuning: Tuning, state: State, out: Array, rng: np.random.Generator) -> State:
    """Fill each row of `out` with a draw of the coefficients, sigma and the scale. Returns the last state."""
    data = least_squares(problem.columns, problem.response, problem.flat)
    for row in out:
        for _ in range(tuning.sweeps):
            if len(problem.shape):
                state, data = polya_gamma_step(problem, tuning.growth, state, rng)
            state = collapsed_step(problem, data, tuning, state, rng)
            if tuning.centred.moves:
                state = centred_step(problem, tuning.centred, state, rng)
            state = latent_step(problem, state, rng)
            if tuning.single_rounds:
                state = single_step(problem, data, tuning, state, rng)
        assign(row, state.coef)
        row[-2], row[-1] = state.sigma, state.scale
    return state
