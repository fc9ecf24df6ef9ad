"""A Polya-Gamma precision for each row, given which the likelihood is weighted least squares."""

import numpy as np

from ...linalg.compiling import kernel
from ...linalg.kernels import residuals
from .gaussian import LeastSquares, least_squares
from .problem import Problem, State
from .random_walk import Walk, accept, propose


@kernel
def polya_gamma_step(
    problem: Problem, walk: Walk, state: State, rng: np.random.Generator
) -> tuple[State, LeastSquares]:
    """The state's coefficients do not follow its new scale, so they must be drawn next."""
    eta, scale = -residuals(problem.response, state.coef, problem.columns), state.scale
    if walk.moves:
        # Near separation the precisions hold back the size of the coefficients. So before they are drawn,
        # growth moves multiply the scale and its coefficients together.
        first = problem.flat + len(problem.fixed_variance)
        eta_per_scale = residuals(np.zeros(len(eta)), state.coef[first:], problem.columns[first:]) / -scale
        log_likelihood = problem.log_likelihood(eta, problem.kappa, problem.shape)
        for _ in range(walk.moves):
            new_scale, log_prior_ratio = propose(walk, scale, problem.scale_density, problem.scale_constants, rng)
            new_eta = eta + (new_scale - scale) * eta_per_scale
            new_log_likelihood = problem.log_likelihood(new_eta, problem.kappa, problem.shape)
            if accept(walk, log_prior_ratio + new_log_likelihood - log_likelihood, rng):
                scale, eta, log_likelihood = new_scale, new_eta, new_log_likelihood

    root = np.sqrt(problem.draw_precision(eta, problem.shape, rng))
    columns, response = problem.columns.copy(), problem.response.copy()
    for i in range(len(eta)):
        response[i] = problem.kappa[i] / root[i] + response[i] * root[i] if root[i] else 0.0
    for j in range(len(columns)):
        for i in range(len(eta)):
            columns[j, i] *= root[i]
    return State(state.coef, state.latent, state.sigma, scale), least_squares(columns, response, problem.flat)
