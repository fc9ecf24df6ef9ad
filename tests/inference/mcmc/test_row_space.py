"""HMC in the span of a wide table's rows."""

import numpy as np
import pytest
from scipy import special, stats

import regzoo as rz
from regzoo import priors
from tests.inference.mcmc.targets import assert_agrees_with_weighted
from tests.support import assert_agrees, draws_of

X = np.random.default_rng(1).normal(size=(3, 5))


@pytest.mark.parametrize("counts", [False, True])
def test_it_agrees_with_prior_draws_weighted_by_their_likelihood(counts):
    rng, count, y = np.random.default_rng(0), 200_000, np.array([1.0, 0, 3 if counts else 1])
    coef, dispersion = rng.normal([0, *[0.4] * 5], [1, *[0.7] * 5], (count, 6)), rng.gamma(6, 0.2, (count, 1))
    eta = coef[:, :1] + coef[:, 1:] @ X.T
    options = {"prior": priors.Normal(0.7, loc=0.4), "intercept_prior": priors.Normal(1), "standardize": False}
    if counts:
        model = rz.negative_binomial(X, y, dispersion=priors.Gamma(6, 5), **options)
        log_likelihood = stats.nbinom.logpmf(y, 1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))
    else:
        model, log_likelihood = rz.logistic(X, y, **options), special.log_expit((2 * y - 1) * eta)
    posterior, weights = rz.sample(model, seed=1), special.softmax(log_likelihood.sum(axis=1))
    assert posterior.method == "hmc"
    assert_agrees_with_weighted(draws_of(posterior, "coef"), coef, weights)
    if counts:
        assert_agrees_with_weighted(draws_of(posterior, "dispersion"), dispersion, weights)


def test_separated_rows_with_a_flat_intercept_agree_with_quadrature():
    """The rows are orthogonal, so given the intercept each one's eta is independent, and far wider than the link."""
    rows, sd, y = 12, 15.0, np.arange(12) < 4
    x = np.linalg.qr(np.random.default_rng(0).normal(size=(2000, rows)))[0].T
    posterior = rz.sample(rz.logistic(x, y, prior=priors.Normal(sd), standardize=False), seed=1, diagnose=False)
    assert posterior.method == "hmc"
    intercept, noise = np.linspace(-50, 40, 400), np.linspace(-100, 100, 1001)
    success = special.expit(intercept[:, None] + noise) @ special.softmax(-0.5 * (noise / sd) ** 2)
    weights = special.softmax(4 * np.log(success) + 8 * np.log1p(-success))
    mean = weights @ intercept
    assert_agrees(draws_of(posterior, "coef")[:1], mean, np.sqrt(weights @ (intercept - mean) ** 2))
