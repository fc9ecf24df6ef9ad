"""The scale and the latent variables given the coefficients, and the prior variances that result."""

from typing import Any

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import inlined, kernel
from .problem import Problem, State
from .random_walk import Walk, accept, propose


@kernel
def centred_step(problem: Problem, walk: Walk, state: State, rng: np.random.Generator) -> State:
    """Move the scale with the latent variables integrated out, so they must be drawn next."""
    coef, scale = _mixture_coefficients(problem, state), state.scale
    log_density = _log_density(problem.coef_density, problem.prior_constants, coef, scale)
    for _ in range(walk.moves):
        new_scale, log_prior_ratio = propose(walk, scale, problem.scale_density, problem.scale_constants, rng)
        new_log_density = _log_density(problem.coef_density, problem.prior_constants, coef, new_scale)
        if accept(walk, log_prior_ratio + new_log_density - log_density, rng):
            scale, log_density = new_scale, new_log_density
    return State(state.coef, state.latent, state.sigma, scale)


@inlined
def _log_density(density: Any, constants: Array, coef: Array, scale: float) -> float:
    return density(coef / scale, constants).sum() - len(coef) * np.log(scale)


@inlined
def latent_step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    coef = _mixture_coefficients(problem, state)
    latent = problem.draw_latent(coef, state.latent, state.scale, problem.prior_constants, rng)
    return State(state.coef, latent, state.sigma, state.scale)


@inlined
def prior_variances(problem: Problem, latent: Array, sigma: float, scale: float) -> Array:
    """Of all but the flat coefficients, in units of sigma squared."""
    mixture, fixed = problem.mixture_variance(latent, scale, problem.prior_constants), len(problem.fixed_variance)
    variance = np.empty(len(problem.relative))
    for j in range(len(variance)):
        own = problem.fixed_variance[j] if j < fixed else mixture[j - fixed]
        variance[j] = max(own if problem.relative[j] else own / (sigma * sigma), 1e-200)
    return variance


@inlined
def _mixture_coefficients(problem: Problem, state: State) -> Array:
    """In units of sigma if their prior is relative."""
    coef = state.coef[problem.flat + len(problem.fixed_variance) :]
    return coef / (state.sigma if len(coef) and problem.relative[-1] else 1.0)
