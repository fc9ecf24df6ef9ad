"""The mode of theta, with the other parameters held fixed."""

import numpy as np

from regzoo.models.data.least_squares import Factor, LeastSquares
from regzoo.models.types import Array, Parameters

from ..density.conditioning import dense_factor
from ..density.gaussian import GaussianSums, all_targets, noise_whitener
from ..density.joint import Sums
from ..linalg.penalised import Penalty, solve
from .newton import newton
from .penalty import loss_unit


def conditional_mode(
    sums: Sums, penalties: list[Penalty], theta: Array, parameters: Parameters, tolerance: float = 1e-8
) -> tuple[Array, LeastSquares | None]:
    """And the information there, unless the noise is Gaussian. Then the targets are fitted one by one."""
    if isinstance(sums, GaussianSums):
        return np.array(list(map(solve, sums.problem.by_target(), penalties, theta))), None
    mode, information = newton(sums, penalties[0], theta[0], parameters, tolerance)
    return mode[None], information


def correlated_mode(sums: GaussianSums, penalties: list[Penalty], theta: Array, parameters: Parameters) -> Array:
    """For several targets whose noise is correlated, which makes them one problem."""
    model, factor = sums.model, dense_factor(sums.model)
    # Priors that share the noise's covariance act as more rows of data.
    shared = model.predictor.index(model.predictor.shares_covariance)
    prior_rows = np.eye(model.size)[shared] * np.sqrt(penalties[0].l2)
    prior_response = np.tile(prior_rows @ model.predictor.loc, (len(theta), 1))
    extended = Factor(np.vstack([factor.root, prior_rows]), np.hstack([factor.response, prior_response]))

    unit = loss_unit(model, parameters)[:, None]
    l1, l2 = np.array([own.l1 for own in penalties]) / unit, np.array([own.l2 for own in penalties]) / unit
    l2[:, shared] = 0
    penalty = Penalty(l1.ravel(), l2.ravel(), np.tile(model.predictor.loc, len(theta)))
    return solve(all_targets(extended, noise_whitener(model, parameters)), penalty, theta.ravel()).reshape(theta.shape)
