"""The horseshoe's single rounds in both Gibbs samplers, against prior draws weighted by their likelihood."""

import numpy as np
import pytest
from scipy import special

import regzoo as rz
from regzoo import priors
from regzoo.inference.mcmc import nuts
from tests.inference.mcmc.targets import assert_agrees_with_weighted
from tests.support import draws_of

# Two columns that compete for one clear effect, and one with none.
X = np.array([[1.0, 0.8, 0.3], [-1.0, -0.9, 0.4], [0.5, 0.9, -1.0], [-0.4, -0.1, -0.6]])


def prior_draws(count=500_000):
    rng = np.random.default_rng(0)
    scale = rng.exponential(0.2, (count, 1))
    spread, slab = scale * np.abs(rng.standard_cauchy((count, 3))), 8 / rng.gamma(2, size=(count, 1))
    return scale, rng.standard_normal((count, 3)) * np.sqrt(slab * spread**2 / (slab + spread**2))


@pytest.mark.parametrize("counts", [False, True])
def test_competing_columns(counts):
    scale, coef = prior_draws()
    options = {"prior": priors.Horseshoe(scale=priors.Exponential(5), relative=False)}
    options |= {"intercept": False, "standardize": False}
    eta = coef @ X.T
    if counts:
        y = np.array([8.0, 0, 3, 0])
        model = rz.poisson(X, y, **options)
        log_likelihood = eta @ y - np.exp(eta.clip(max=50)).sum(axis=1)
    else:
        y = np.array([1.3, -1.4, 0.9, -0.3])
        model = rz.linear(X, y, sigma=0.3, **options)
        log_likelihood = -0.5 * ((y - eta) ** 2).sum(axis=1) / 0.3**2
    posterior, weights = rz.sample(model, 4000, seed=1), special.softmax(log_likelihood)
    assert posterior.method == "gibbs"
    assert_agrees_with_weighted(draws_of(posterior, "coef"), coef, weights)
    assert_agrees_with_weighted(np.log(draws_of(posterior, "scale")), np.log(scale), weights)


def test_classes_need_no_nuts(monkeypatch):
    monkeypatch.delattr(nuts, "draw")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 4))
    y = np.argmax(np.outer(x[:, 0], [0, 1.5, -1.5]) + rng.gumbel(size=(100, 3)), axis=1)
    assert rz.sample(rz.categorical(x, y, prior=priors.Horseshoe()), seed=0).diagnostics.ok
