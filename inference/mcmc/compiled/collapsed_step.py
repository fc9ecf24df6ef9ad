"""The scale and sigma with the coefficients integrated out, and then the coefficients."""

import math

import numpy as np

from ...linalg.compiling import kernel
from .gaussian import Factor, LeastSquares, draw_coefficients, factorise, log_determinant, refactorise
from .latent_step import prior_variances
from .problem import Kernels, Problem, State
from .random_walk import Walks, accept, propose
from .schedule import Schedule


@kernel
def collapsed_step(
    kernels: Kernels, problem: Problem, data: LeastSquares, schedule: Schedule, state: State, walks: Walks,
    rng: np.random.Generator,
) -> State:  # fmt: skip
    sigma, scale = state.sigma, state.scale
    factor = factorise(data, prior_variances(kernels, problem, state.latent, sigma, scale))
    # For a conjugate sigma this is Gamma whatever the scale, so it can be carried across the scale's moves.
    pivot = factor.rss / (2 * sigma**2)

    moves = schedule.collapsed_moves + schedule.sigma_moves
    log_marginal = _log_marginal(problem, data, factor, sigma) if moves else 0.0
    for move in range(moves):
        new_sigma, new_scale = sigma, scale
        if move < schedule.collapsed_moves:
            walk = walks.collapsed
            new_scale, log_prior_ratio = propose(walk, scale, kernels.scale_density, problem.scale_constants, rng)
        else:
            walk = walks.sigma
            new_sigma, log_prior_ratio = propose(walk, sigma, kernels.sigma_density, problem.sigma_constants, rng)
        new_factor = refactorise(data, prior_variances(kernels, problem, state.latent, new_sigma, new_scale), factor)
        new_log_marginal = _log_marginal(problem, data, new_factor, new_sigma)
        if accept(walk, log_prior_ratio + new_log_marginal - log_marginal, rng):
            sigma, scale, factor, log_marginal = new_sigma, new_scale, new_factor, new_log_marginal

    if problem.sigma_dof:
        # On wide data sigma and the latent variances hold each other back, unless sigma overshoots.
        if schedule.overrelax and not walks.sigma.adapting:
            pivot = _overrelaxed_gamma(pivot, problem.sigma_dof / 2, rng)
        else:
            pivot = rng.standard_gamma(problem.sigma_dof / 2)
        sigma = math.sqrt(factor.rss / (2 * pivot))
    return State(draw_coefficients(data, factor, sigma, rng), state.latent, sigma, scale)


@kernel
def _log_marginal(problem: Problem, data: LeastSquares, factor: Factor, sigma: float) -> float:
    """With sigma integrated out too, if it is conjugate."""
    if problem.sigma_dof:
        deviance = problem.sigma_dof * math.log(factor.rss)
    else:
        deviance = 2 * problem.free_rows * math.log(sigma) + factor.rss / sigma**2
    return -(log_determinant(data, factor) + deviance) / 2


@kernel
def _overrelaxed_gamma(present: float, shape: float, rng: np.random.Generator) -> float:
    """Neal's ordered overrelaxation: of a few fresh draws and the present one, take the opposite rank."""
    ordered, rank = np.empty(12), 0
    ordered[0] = present
    for count in range(1, len(ordered)):
        value, position = rng.standard_gamma(shape), count
        rank += value < present
        # An insertion sort, since Numba takes seconds to compile its own.
        while position and ordered[position - 1] > value:
            ordered[position] = ordered[position - 1]
            position -= 1
        ordered[position] = value
    return ordered[-1 - rank]
