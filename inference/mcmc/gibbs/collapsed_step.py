"""Sigma and the scale with the coefficients integrated out, and then the coefficients."""

import math
from typing import Any

import numpy as np

from regzoo.models.types import Array

from ...linalg.kernels import kernel, weighted_gram
from .gaussian_step import Factored, draw_coefficients, factorise, log_volume
from .moves import ADAPTING, COLLAPSED_STEP, SCALE, SIGMA, SIGMA_STEP, accept, propose, variances
from .problem import Problem


@kernel
def collapsed_step(
    problem: Problem, data: tuple[Array, Array, Array, Array], variance_of: Any, scale_density: Any, sigma_density: Any,
    latent: Array, state: Array, rng: np.random.Generator,
) -> Array:  # fmt: skip
    """Update sigma and the scale in `state`, and return new coefficients."""
    (columns, response, gram, moment), flat = data, problem.flat
    tall = len(moment) > 0
    variance = first_variance = variances(problem, variance_of, latent, state[SCALE], state[SIGMA])
    gram = gram if tall else weighted_gram(columns[flat:], variance)
    factored = factorise(columns, response, gram, 1.0, moment, variance, flat)
    # This is Gamma whatever the scale, so it can be carried across the scale's moves.
    pivot = factored[3] / (2 * state[SIGMA] ** 2)

    moves = problem.collapsed_moves + problem.sigma_moves
    height = _log_marginal(problem, factored, variance, tall, state[SIGMA]) if moves else 0.0
    for move in range(moves):
        sigma, scale = state[SIGMA], state[SCALE]
        step = COLLAPSED_STEP if move < problem.collapsed_moves else SIGMA_STEP
        if step == COLLAPSED_STEP:
            scale, gain = propose(scale, state[step], scale_density, problem.scale_constants, rng)
        else:
            sigma, gain = propose(sigma, state[step], sigma_density, problem.sigma_constants, rng)
        new_variance = variances(problem, variance_of, latent, scale, sigma)
        times = 1.0 if tall or not len(variance) else _common_ratio(new_variance, first_variance)
        new_gram = gram if times else weighted_gram(columns[flat:], new_variance)
        proposal = factorise(columns, response, new_gram, times or 1.0, moment, new_variance, flat)
        new_height = _log_marginal(problem, proposal, new_variance, tall, sigma)
        if accept(gain + new_height - height, state, step, rng):
            state[SIGMA], state[SCALE], variance, factored, height = sigma, scale, new_variance, proposal, new_height

    if problem.sigma_dof:
        # On wide data sigma and the latent variances hold each other back, unless sigma overshoots.
        shape = problem.sigma_dof / 2
        pivot = rng.standard_gamma(shape) if tall or state[ADAPTING] else _overrelaxed_gamma(pivot, shape, rng)
        state[SIGMA] = math.sqrt(factored[3] / (2 * pivot))
    return draw_coefficients(factored, columns, response, variance, state[SIGMA], tall, rng)


@kernel
def _log_marginal(problem: Problem, factored: Factored, variance: Array, tall: bool, sigma: float) -> float:
    """With sigma integrated out too, if it is conjugate."""
    volume, rss = log_volume(factored, variance, tall), factored[3]
    if problem.sigma_dof:
        return volume - problem.sigma_dof / 2 * math.log(rss)
    return volume - problem.free_rows * math.log(sigma) - rss / (2 * sigma * sigma)


@kernel
def _common_ratio(new: Array, old: Array) -> float:
    """The number by which all the variances have been multiplied, or 0 if there is none."""
    ratio = new[0] / old[0]
    for j in range(len(new)):
        if abs(new[j] - ratio * old[j]) > 1e-13 * new[j]:
            return 0.0
    return ratio


@kernel
def _overrelaxed_gamma(present: float, shape: float, rng: np.random.Generator) -> float:
    """Neal's ordered overrelaxation: of a few fresh draws and the present one, take the opposite rank."""
    values, rank = np.full(12, present), 0
    for k in range(1, len(values)):
        value, at = rng.standard_gamma(shape), k
        rank += value < present
        while at and values[at - 1] > value:
            values[at], at = values[at - 1], at - 1
        values[at] = value
    return values[len(values) - 1 - rank]
