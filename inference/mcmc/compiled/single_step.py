"""Single rounds for the scale mixture's coefficients, while the others and sigma stay as they are."""

import numpy as np

from ...linalg.compiling import kernel
from ...linalg.kernels import multiply, residuals
from ..random_walk import Walk
from ..rounds import Jumps, Regression, single_rounds
from .problem import LeastSquares, Problem, State


@kernel
def single_step(
    problem: Problem, jumps: Jumps, data: LeastSquares, rounds: int, walk: Walk, state: State, rng: np.random.Generator
) -> State:
    coef, first, unit = state.coef.copy(), problem.first_mixed, state.sigma if problem.mixture_is_relative else 1.0
    residual = residuals(data.response, coef, data.columns)
    multiply(coef[first:], 1 / unit)
    multiply(residual, 1 / unit)
    mixed = Regression(data.columns[first:], coef[first:], residual, state.sigma / unit)
    latent, scale = single_rounds(problem.prior, jumps, mixed, state.latent, state.scale, rounds, walk, rng)
    multiply(coef[first:], unit)
    return State(coef, latent, state.sigma, scale)
