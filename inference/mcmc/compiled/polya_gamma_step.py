"""A Polya-Gamma precision for each row, given which the likelihood is weighted least squares."""

import math

import numpy as np

from ...linalg.compiling import kernel
from ...linalg.kernels import subtract
from .gaussian import LeastSquares, least_squares
from .problem import Kernels, Problem, State
from .random_walk import Walk, accept, propose


@kernel
def polya_gamma_step(
    kernels: Kernels, problem: Problem, growth_moves: int, state: State, walk: Walk, rng: np.random.Generator
) -> tuple[State, LeastSquares]:
    """The state's coefficients do not follow its new scale, so they must be drawn next."""
    eta, mixture_eta = np.zeros(len(problem.response)), np.zeros(len(problem.response))
    subtract(eta, 1.0, problem.response)
    for j in range(len(state.coef)):
        subtract(eta, -state.coef[j], problem.columns[j])
        if growth_moves and j >= problem.flat + len(problem.fixed_variance):
            subtract(mixture_eta, -state.coef[j], problem.columns[j])

    # Near separation the precisions hold back the size of the coefficients. So before they are drawn,
    # growth moves multiply the scale and its coefficients together.
    scale = state.scale
    log_likelihood = kernels.log_likelihood(eta, problem.kappa, problem.shape) if growth_moves else 0.0
    for _ in range(growth_moves):
        new_scale, log_prior_ratio = propose(walk, scale, kernels.scale_density, problem.scale_constants, rng)
        new_eta = eta.copy()
        subtract(new_eta, (scale - new_scale) / state.scale, mixture_eta)
        new_log_likelihood = kernels.log_likelihood(new_eta, problem.kappa, problem.shape)
        if accept(walk, log_prior_ratio + new_log_likelihood - log_likelihood, rng):
            scale, eta, log_likelihood = new_scale, new_eta, new_log_likelihood

    precision = kernels.draw_precision(eta, problem.shape, rng)
    columns, response, root = problem.columns.copy(), problem.response.copy(), np.empty(len(eta))
    for i in range(len(eta)):
        root[i] = math.sqrt(precision[i])
        response[i] = problem.kappa[i] / root[i] + response[i] * root[i] if root[i] else 0.0
    for j in range(len(columns)):
        for i in range(len(eta)):
            columns[j, i] *= root[i]
    return State(state.coef, state.latent, state.sigma, scale), least_squares(columns, response, problem.flat)
