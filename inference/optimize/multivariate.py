"""The joint mode of the coefficients and the covariance of several targets."""

import numpy as np

from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.terms.coordinates import Factor
from regzoo.models.types import Array

from .gaussian import gaussian_mode
from .mode import Mode
from .penalised import solve
from .penalty import Weights, weights_for


def multivariate_mode(model: Model, penalties: Array | None) -> Mode:
    """With penalties, one for each target, the loss is RSS / 2 and the targets are fitted one by one."""
    factor, likelihood = model.factor, model.likelihood
    assert isinstance(likelihood, Gaussian)
    own = [None] * len(model.targets) if penalties is None else penalties
    fits = [gaussian_mode(model, *each) for each in zip(factor.by_target(), own, strict=True)]
    theta, loc = np.vstack([mode.theta for mode, _ in fits]), fits[0][1].loc
    # Relative Normal priors share the covariance, so they act as more rows of data.
    shared = model.index(lambda group: group.gaussian and group.prior.relative)
    prior_rows = np.zeros((len(shared), model.size))
    prior_rows[np.arange(len(shared)), shared] = np.sqrt(fits[0][1].l2[shared])
    prior_response = np.tile(prior_rows @ loc, (len(theta), 1))
    joint = Factor(
        np.vstack([factor.root, prior_rows]),
        np.hstack([factor.response, prior_response]),
        model.n + len(shared),
    )
    cov = likelihood.restrict(joint.scatter(theta)) / joint.rows
    curvature = np.vstack([mode.curvature for mode, _ in fits])
    others = model.index(lambda group: group.prior.proper and not (group.gaussian and group.prior.relative))
    if penalties is not None or not len(others):
        return Mode(theta, {"cov": cov}, curvature)

    relative = np.intersect1d(others, model.index(lambda group: group.prior.relative))
    for _ in range(2000):
        sigma = np.sqrt(np.diagonal(cov))
        each = [weights_for(model, {"sigma": own}) for own in sigma]
        l1, l2 = np.array([w.l1 for w in each]), np.array([w.l2 for w in each])
        l2[:, shared] = 0
        weights = Weights(l1.ravel(), l2.ravel(), np.tile(loc, len(sigma)))
        whitener = np.linalg.inv(np.linalg.cholesky(cov))
        stacked = Factor(np.kron(whitener, joint.root), (whitener @ joint.response).reshape(1, -1), joint.rows)
        theta = solve(stacked, weights, theta.ravel()).reshape(theta.shape)
        gap = np.abs(theta - loc)[:, relative]
        pulls = (l1[:, relative] * gap).sum(axis=1) * sigma, (l2[:, relative] * gap**2).sum(axis=1) * sigma**2
        previous, cov = (
            cov,
            _best_covariance(likelihood, joint.scatter(theta), joint.rows, len(relative), *pulls, cov),
        )
        if np.abs(whitener @ (cov - previous) @ whitener.T).max() < 1e-10:
            curvature[:, others] = (weights.curvature(theta.ravel()).reshape(theta.shape) * sigma[:, None] ** 2)[
                :, others
            ]
            return Mode(theta, {"cov": cov}, curvature)
    raise NoAnswerError(
        "The search for the joint mode of the coefficients and the covariance did not settle. Pass penalty=."
    )


def _best_covariance(
    likelihood: Gaussian, scatter: Array, rows: int, count: int, l1: Array, l2: Array, start: Array
) -> Array:
    """Maximise the likelihood times, for each target, sigma^-count exp(-l1 / sigma - l2 / (2 sigma^2))."""
    if not count:
        return likelihood.restrict(scatter) / rows
    from scipy.optimize import minimize

    base, lower = np.linalg.cholesky(start), np.tril_indices(len(start))

    def root(x: Array) -> Array:
        step = np.eye(len(start))
        step[lower] += x
        return base @ step

    def loss(x: Array) -> tuple[float, Array]:
        cov = likelihood.restrict(root(x) @ root(x).T)
        inverse, sigma = np.linalg.inv(cov), np.sqrt(np.diagonal(cov))
        value = (rows * np.linalg.slogdet(cov)[1] + np.sum(inverse * scatter)) / 2
        value += np.sum(count * np.log(sigma) + l1 / sigma + l2 / (2 * sigma**2))
        slope = rows * inverse - inverse @ scatter @ inverse + np.diag((count - l1 / sigma - l2 / sigma**2) / sigma**2)
        return value / (rows + count), (base.T @ likelihood.restrict(slope) @ root(x))[lower] / (rows + count)

    best = root(minimize(loss, np.zeros(len(lower[0])), jac=True, method="BFGS", options={"gtol": 1e-9}).x)
    return likelihood.restrict(best @ best.T)
