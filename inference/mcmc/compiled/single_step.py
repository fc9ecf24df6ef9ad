"""Rounds that need no factorisation: each coefficient alone, then the scale, then the latent variables."""

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import inlined, kernel
from ...linalg.kernels import assign, dot, residuals, subtract
from .gaussian import LeastSquares
from .latent_step import latent_step, prior_variances
from .problem import Problem, State
from .random_walk import accept, propose
from .tuning import Tuning


@kernel
def single_step(problem: Problem, data: LeastSquares, tuning: Tuning, state: State, rng: np.random.Generator) -> State:
    coef, sigma, scale, walk = state.coef.copy(), state.sigma, state.scale, tuning.stretch
    residual, squares = residuals(data.response, coef, data.columns), np.empty(len(coef))
    for j in range(len(coef)):
        squares[j] = dot(data.columns[j], data.columns[j])
    # The flat coefficients stay as they are. `proper` is a view of the others.
    proper, columns, squares = coef[data.flat :], data.columns[data.flat :], squares[data.flat :]

    for _ in range(tuning.single_rounds):
        variance = prior_variances(problem, state.latent, sigma, scale)
        for j in range(len(proper)):
            conditional_variance = variance[j] / (1 + squares[j] * variance[j])
            mean = conditional_variance * (dot(columns[j], residual) + squares[j] * proper[j])
            new = mean + sigma * np.sqrt(conditional_variance) * rng.standard_normal()
            subtract(residual, new - proper[j], columns[j])
            proper[j] = new
        for _ in range(walk.moves):
            new_scale, log_prior_ratio = propose(walk, scale, problem.scale_density, problem.scale_constants, rng)
            new_variance = prior_variances(problem, state.latent, sigma, new_scale)
            log_ratio, moved, new_residual = _stretch(proper, columns, squares, residual, variance, new_variance, sigma)
            if accept(walk, log_prior_ratio + log_ratio, rng):
                scale, residual, variance = new_scale, new_residual, new_variance
                assign(proper, moved)
        state = latent_step(problem, State(coef, state.latent, sigma, scale), rng)
    return state


@inlined
def _stretch(
    coef: Array, columns: Array, squares: Array, residual: Array, old: Array, new: Array, sigma: float
) -> tuple[float, Array, Array]:
    """The log ratio, coefficients and residual under new prior variances. What the data hardly see stretches along."""
    log_ratio, moved, new_residual = 0.0, coef.copy(), residual.copy()
    for j in range(len(coef)):
        # The test is the same in both directions, which keeps the move reversible.
        if old[j] * new[j] * squares[j] ** 2 < 1:
            moved[j] *= np.sqrt(new[j] / old[j])
            subtract(new_residual, moved[j] - coef[j], columns[j])
        else:
            log_ratio -= 0.5 * (np.log(new[j] / old[j]) + (coef[j] / sigma) ** 2 * (1 / new[j] - 1 / old[j]))
    log_ratio += (dot(residual, residual) - dot(new_residual, new_residual)) / (2 * sigma * sigma)
    return log_ratio, moved, new_residual
