"""The scale given the coefficients, with the latent variables integrated out. They must be drawn next."""

import math

import numpy as np

from ...linalg.compiling import kernel
from .latent_step import mixture_coefficients
from .problem import Kernels, Problem, State
from .random_walk import Walk, accept, propose


@kernel
def centred_step(
    kernels: Kernels, problem: Problem, moves: int, state: State, walk: Walk, rng: np.random.Generator
) -> State:
    scale, log_density = state.scale, _log_density(kernels, problem, state, state.scale)
    for _ in range(moves):
        new_scale, log_prior_ratio = propose(walk, scale, kernels.scale_density, problem.scale_constants, rng)
        new_log_density = _log_density(kernels, problem, state, new_scale)
        if accept(walk, log_prior_ratio + new_log_density - log_density, rng):
            scale, log_density = new_scale, new_log_density
    return State(state.coef, state.latent, state.sigma, scale)


@kernel
def _log_density(kernels: Kernels, problem: Problem, state: State, scale: float) -> float:
    standard = mixture_coefficients(problem, state, scale)
    return kernels.coef_density(standard, problem.prior_constants).sum() - len(standard) * math.log(scale)
