"""Newton's short cuts leave the mode and its errors where they are."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import regzoo as rz
from regzoo import priors
from regzoo.inference.density.row_sums import _damped_root


@pytest.mark.parametrize("intercept", [True, False])
def test_a_wide_mode_under_unequal_priors_has_no_slope(intercept):
    rng = np.random.default_rng(0)
    x, offset, y = rng.normal(size=(25, 90)), rng.normal(size=25), rng.poisson(2, 25)
    prior = priors.PerTerm({"x0": priors.Flat(), "x1": priors.Normal(30, loc=-2)}, priors.Normal(0.2, loc=0.01))
    model = rz.poisson(x, y, offset=offset, prior=prior, standardize=False, intercept=intercept)
    fit = rz.map_estimate(model)
    design = np.hstack([np.ones((25, int(intercept))), x])
    precision = np.r_[[0] * intercept, 0, 30.0**-2, [25] * 88]
    loc, coef = np.r_[[0] * intercept, 0, -2, [0.01] * 88], fit.coef.to_numpy()
    mean = np.exp(design @ coef + offset)
    assert_allclose((y - mean) @ design, precision * (coef - loc), atol=1e-8)
    covariance = np.linalg.inv((design.T * mean) @ design + np.diag(precision))
    assert_allclose(fit.stderr, np.sqrt(np.diag(covariance)), rtol=1e-6)


def test_a_wide_ridge_path_has_no_slope():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(30, 120)) * rng.lognormal(size=120), rng.integers(2, size=30)
    path = rz.path(rz.logistic(x, y, prior=priors.Normal(), standardize=False), np.geomspace(1e4, 1e-2, 12))
    coef = path.coef.to_numpy()
    residual = y - expit(coef[:, :1] + coef[:, 1:] @ x.T)
    assert_allclose(residual @ x, path.penalties[:, None] * coef[:, 1:], atol=1e-7)
    assert_allclose(residual.sum(axis=1), 0, atol=1e-7)


def test_a_level_of_one_row_among_very_many():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(200_000, 2)), rng.integers(2, size=200_000)
    x[:, 1], x[0, 1], y[0] = 0, 1, 1
    coef = rz.map_estimate(rz.logistic(x, y, prior=priors.Normal(100), standardize=False)).coef.to_numpy()
    assert expit(-coef[0] - x[0] @ coef[1:]) == pytest.approx(coef[2] / 100**2, rel=1e-4)


def test_many_levels_have_the_errors_of_the_mode():
    rng = np.random.default_rng(3)
    d = pd.DataFrame({"x": rng.normal(size=1200), "g": pd.Categorical(np.arange(1200) % 100)})
    d["y"] = rng.poisson(np.exp(1 + d.x / 2))
    fit, truth = rz.mle(rz.poisson("y ~ x + g", d)), smf.poisson("y ~ x + g", d).fit(disp=0)
    assert_allclose(fit.coef, truth.params[fit.coef.index], atol=1e-7)
    assert_allclose(fit.stderr, truth.bse[fit.coef.index], rtol=1e-7)


def test_an_information_that_rounding_has_spoilt_is_still_factored():
    spoilt = np.array([[1, 1 + 1e-9, 0], [1 + 1e-9, 1, 0], [0, 0, -1e-20]])
    root = _damped_root(spoilt.copy(), 1e-13)
    assert np.diag(root).all()
    assert_allclose(root.T @ root, spoilt, atol=1e-6)
