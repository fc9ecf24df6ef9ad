"""The scale and the prior's latent variables, given the coefficients."""

import math
from typing import Any

import numpy as np

from regzoo.models.types import Array

from ...linalg.kernels import assign, dot, kernel, subtract
from .moves import CENTRED_STEP, SCALE, SIGMA, STRETCH_STEP, accept, mixture_coefficients, propose, variances
from .problem import Problem


@kernel
def centred_step(
    problem: Problem, coef_density: Any, scale_density: Any, coef: Array, state: Array, rng: np.random.Generator
) -> None:
    """Move the scale with the latent variables integrated out, so they must be drawn next."""
    height = 0.0
    for move in range(problem.centred_moves + (problem.centred_moves > 0)):
        scale, gain = state[SCALE], 0.0
        if move:
            scale, gain = propose(scale, state[CENTRED_STEP], scale_density, problem.scale_constants, rng)
        standard = mixture_coefficients(problem, coef, state[SIGMA], scale)
        new_height = coef_density(standard, problem.prior_constants).sum() - len(standard) * math.log(scale)
        if not move or accept(gain + new_height - height, state, CENTRED_STEP, rng):
            state[SCALE], height = scale, new_height


@kernel
def latent_step(
    problem: Problem, draw_latent: Any, coef: Array, latent: Array, state: Array, rng: np.random.Generator
) -> None:
    own = mixture_coefficients(problem, coef, state[SIGMA], 1.0)
    assign(latent, draw_latent(own, latent, state[SCALE], problem.prior_constants, rng))


@kernel
def single_rounds(
    problem: Problem, columns: Array, response: Array, variance_of: Any, draw_latent: Any, scale_density: Any,
    coef: Array, latent: Array, state: Array, rng: np.random.Generator,
) -> None:  # fmt: skip
    """Rounds that need no factorisation: each coefficient alone, the scale, and the latent variables."""
    residual, squares, flat, sigma = response.copy(), np.empty(len(coef)), problem.flat, state[SIGMA]
    for j in range(len(coef)):
        subtract(residual, coef[j], columns[j])
        squares[j] = dot(columns[j], columns[j])
    proper, columns, squares = coef[flat:], columns[flat:], squares[flat:]
    for _ in range(problem.single_rounds):
        variance = variances(problem, variance_of, latent, state[SCALE], sigma)
        for j in range(len(proper)):
            share = variance[j] / (1 + squares[j] * variance[j])
            mean = share * (dot(columns[j], residual) + squares[j] * proper[j])
            new = mean + sigma * math.sqrt(share) * rng.standard_normal()
            subtract(residual, new - proper[j], columns[j])
            proper[j] = new
        for _ in range(2 * (len(problem.scale_constants) > 0)):
            scale, prior_gain = propose(state[SCALE], state[STRETCH_STEP], scale_density, problem.scale_constants, rng)
            new_variance = variances(problem, variance_of, latent, scale, sigma)
            gain, moved, left = _stretch(proper, columns, squares, residual, variance, new_variance, sigma)
            if accept(gain + prior_gain, state, STRETCH_STEP, rng):
                state[SCALE], residual, variance = scale, left, new_variance
                assign(proper, moved)
        latent_step(problem, draw_latent, coef, latent, state, rng)


@kernel
def _stretch(
    coef: Array, columns: Array, squares: Array, residual: Array, old: Array, new: Array, sigma: float
) -> tuple[float, Array, Array]:
    """Change the prior variances. Coefficients that the data hardly see stretch along, and the others stay.

    Returns the gain in log density, the coefficients and the residual.
    """
    gain, moved, left = 0.0, coef.copy(), residual.copy()
    for j in range(len(coef)):
        # The test is the same in both directions, which keeps the move reversible.
        if old[j] * new[j] * squares[j] ** 2 < 1:
            moved[j] *= math.sqrt(new[j] / old[j])
            subtract(left, moved[j] - coef[j], columns[j])
        else:
            gain -= 0.5 * (math.log(new[j] / old[j]) + (coef[j] / sigma) ** 2 * (1 / new[j] - 1 / old[j]))
    return gain + (dot(residual, residual) - dot(left, left)) / (2 * sigma * sigma), moved, left
