"""The scale mixture's latent variables: their draw given the coefficients, and the prior variances that they give."""

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import kernel
from .problem import Kernels, Problem, State


@kernel
def latent_step(kernels: Kernels, problem: Problem, state: State, rng: np.random.Generator) -> State:
    coef = mixture_coefficients(problem, state, 1.0)
    latent = kernels.draw_latent(coef, state.latent, state.scale, problem.prior_constants, rng)
    return State(state.coef, latent, state.sigma, state.scale)


@kernel
def prior_variances(kernels: Kernels, problem: Problem, latent: Array, sigma: float, scale: float) -> Array:
    """Of all but the flat coefficients, in units of sigma squared."""
    mixture, fixed = kernels.variance(latent, scale, problem.prior_constants), len(problem.fixed_variance)
    variance = np.empty(len(problem.relative))
    for j in range(len(variance)):
        own = problem.fixed_variance[j] if j < fixed else mixture[j - fixed]
        variance[j] = max(own if problem.relative[j] else own / (sigma * sigma), 1e-200)
    return variance


@kernel
def mixture_coefficients(problem: Problem, state: State, scale: float) -> Array:
    """Divided by `scale`, and by sigma too if their prior is relative."""
    coef = state.coef[problem.flat + len(problem.fixed_variance) :].copy()
    for j in range(len(coef)):
        coef[j] /= scale * state.sigma if problem.relative[-1] else scale
    return coef
