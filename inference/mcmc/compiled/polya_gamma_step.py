"""A Polya-Gamma precision for each row, given which the likelihood is weighted least squares."""

import numpy as np

from ...linalg.compiling import kernel
from ...linalg.kernels import residuals
from ..random_walk import Walk, accept, propose
from .gaussian import least_squares
from .problem import Augmentation, LeastSquares, Problem, State


@kernel
def polya_gamma_step(
    problem: Problem, rows: Augmentation, data: LeastSquares, walk: Walk, state: State, rng: np.random.Generator
) -> tuple[State, LeastSquares]:
    """The state's coefficients do not follow its new scale, so they must be drawn next."""
    eta, scale = -residuals(data.response, state.coef, data.columns), state.scale
    if walk.moves:
        # Near separation the precisions hold back the size of the coefficients. So before they are drawn,
        # growth moves multiply the scale and its coefficients together.
        first = problem.first_mixed
        eta_per_scale = residuals(np.zeros(len(eta)), state.coef[first:], data.columns[first:]) / -scale
        log_likelihood = rows.log_likelihood(eta, rows.kappa, rows.shape)
        for _ in range(walk.moves):
            new_scale, log_prior_ratio = propose(
                walk, scale, problem.prior.scale_density, problem.prior.scale_constants, rng
            )
            new_eta = eta + (new_scale - scale) * eta_per_scale
            new_log_likelihood = rows.log_likelihood(new_eta, rows.kappa, rows.shape)
            if accept(walk, log_prior_ratio + new_log_likelihood - log_likelihood, rng):
                scale, eta, log_likelihood = new_scale, new_eta, new_log_likelihood

    root = np.sqrt(rows.draw_precision(eta, rows.shape, rng))
    columns, response = data.columns.copy(), data.response.copy()
    for i in range(len(eta)):
        response[i] = rows.kappa[i] / root[i] + response[i] * root[i] if root[i] else 0.0
    for j in range(len(columns)):
        for i in range(len(eta)):
            columns[j, i] *= root[i]
    return State(state.coef, state.latent, state.sigma, scale), least_squares(columns, response, data.flat)
