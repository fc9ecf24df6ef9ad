"""The scale and the latent variables given the coefficients, and the prior variances that result."""

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import kernel
from ...linalg.kernels import multiply
from ..random_walk import Walk, accept, propose
from .problem import Problem, State


@kernel
def centred_step(problem: Problem, walk: Walk, state: State, rng: np.random.Generator) -> State:
    """Move the scale with the latent variables integrated out, so they must be drawn next."""
    scale = state.scale
    log_density = _log_density(problem, state, scale)
    for _ in range(walk.moves):
        new_scale, log_prior_ratio = propose(
            walk, scale, problem.prior.scale_density, problem.prior.scale_constants, rng
        )
        new_log_density = _log_density(problem, state, new_scale)
        if accept(walk, log_prior_ratio + new_log_density - log_density, rng):
            scale, log_density = new_scale, new_log_density
    return State(state.coef, state.latent, state.sigma, scale)


@kernel
def _log_density(problem: Problem, state: State, scale: float) -> float:
    log_densities = problem.coef_density(_mixture_coefficients(problem, state, scale), problem.prior.constants)
    total = -len(log_densities) * np.log(scale)
    for own in log_densities:
        total += own
    return total


@kernel
def latent_step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    coef = _mixture_coefficients(problem, state, 1.0)
    latent = problem.prior.draw_latent(coef, state.latent, state.scale, problem.prior.constants, rng)
    return State(state.coef, latent, state.sigma, state.scale)


@kernel
def prior_variances(problem: Problem, latent: Array, sigma: float, scale: float) -> Array:
    """Of all but the flat coefficients, in units of sigma squared."""
    mixture, fixed = problem.prior.variance(latent, scale, problem.prior.constants), len(problem.fixed_variance)
    variance = np.empty(len(problem.relative))
    for j in range(len(variance)):
        own = problem.fixed_variance[j] if j < fixed else mixture[j - fixed]
        variance[j] = (own if problem.relative[j] else own / (sigma * sigma)) + 1e-200
    return variance


@kernel
def _mixture_coefficients(problem: Problem, state: State, scale: float) -> Array:
    """In their prior's units, over a scale."""
    coef = state.coef[problem.first_mixed :].copy()
    multiply(coef, 1 / ((state.sigma if problem.mixture_is_relative else 1.0) * scale))
    return coef
