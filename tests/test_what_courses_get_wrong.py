"""What teaching material often gets wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.support import make

ORTHOGONAL = {"intercept": False, "standardize": False}


def test_laplace_gives_the_absolute_value_and_normal_the_square():
    y = np.array([3.0, -0.4, 1.5])
    lasso, ridge = (
        rz.map_estimate(rz.linear(np.eye(3), y, sigma=1, prior=p, **ORTHOGONAL))
        for p in (priors.Laplace(1), priors.Normal(1))
    )
    assert_allclose(lasso.coef, np.sign(y) * np.maximum(np.abs(y) - 1, 0))
    assert_allclose(ridge.coef, y / 2)


@pytest.mark.parametrize(
    ("prior", "penalty"),
    [
        (priors.Normal(0.5), 3**2 / 0.5**2),
        (priors.Laplace(0.5), 3**2 / 0.5),
        (priors.Laplace(0.5, relative=True), 3 / 0.5),
    ],
)
def test_the_penalty_is_made_from_both_scale_and_sigma(prior, penalty):
    x, y = make(30, 3)
    fit = rz.map_estimate(rz.linear(x, y, prior=prior, sigma=3))
    assert fit.penalty == pytest.approx(penalty)
    assert_allclose(fit.coef, rz.map_estimate(rz.linear(x, y, prior=type(prior)(9)), penalty).coef)


def test_rotation_is_diagonal_and_whitening_isotropic_in_the_residual_covariance():
    x, y = make(50, 2, targets=3)
    model = rz.multivariate(x, y)
    full, whitening = rz.mle(model), rz.whiten(model)
    rotated = rz.mle(rz.multivariate(x, whitening.rotate(y))).cov.to_numpy()
    assert_allclose(rotated, np.diag(whitening.variances), atol=1e-12)
    assert rotated[0, 0] > 2 * rotated[2, 2]

    white = rz.mle(rz.multivariate(x, whitening.transform(y), covariance="isotropic"))
    assert_allclose(white.cov, np.eye(3), atol=1e-12)
    assert_allclose(whitening.inverse_transform(white.coef), full.coef)
    assert_allclose(whitening.inverse_covariance(white.cov), full.cov)
    by_targets = y @ np.linalg.inv(np.linalg.cholesky(np.cov(y.T, bias=True))).T
    assert np.abs(rz.mle(rz.multivariate(x, by_targets)).cov - np.eye(3)).max(axis=None) > 0.2


def test_the_covariance_changes_joint_uncertainty_but_not_the_mle():
    x, y = make(50, 2, targets=2)
    correlations = {}
    for covariance in ("full", "diagonal"):
        model = rz.multivariate(x, y, covariance=covariance)
        assert_allclose(rz.mle(model).coef["y1"], rz.mle(rz.linear(x, y[:, 1])).coef)
        correlations[covariance] = np.corrcoef(
            rz.sample(model, seed=0).idata.posterior["coef"].sel(term="x0").to_numpy().reshape(-1, 2).T
        )[0, 1]
    assert correlations["full"] > 0.3
    assert abs(correlations["diagonal"]) < 0.07


def test_logistic_coefficients_are_log_odds_and_flat_is_not_jeffreys():
    x, y = np.repeat([0, 1], 4), [1, 0, 0, 0, 1, 1, 1, 0]
    flat, jeffreys = (
        rz.map_estimate(rz.logistic(x, y, prior=prior)).coef for prior in (priors.Flat(), priors.Jeffreys())
    )
    assert_allclose(flat, [np.log(1 / 3), np.log(9)])
    assert_allclose(jeffreys, [np.log(1.5 / 3.5), 2 * np.log(3.5 / 1.5)])


def test_the_lassos_posterior_is_not_sparse_and_on_wide_data_the_horseshoe_is_the_remedy():
    rng = np.random.default_rng(0)
    x, truth = rng.standard_normal((80, 300)), np.r_[3, -3, 2, 2, np.zeros(296)]
    y = x @ truth + rng.standard_normal(80)
    model = rz.lasso(x, y)
    mode, lasso = rz.map_estimate(model), rz.sample(model, 300, 2, seed=0, diagnose=False)
    horseshoe = rz.sample(rz.horseshoe(x, y, expected=4), 300, 2, seed=0, diagnose=False)
    assert (mode.coef == 0).sum() > 200
    assert lasso.theta.all()
    assert np.median(lasso.parameters["sigma"]) < 0.8

    def error(coef):
        return np.linalg.norm(coef[1:] - truth)

    assert error(mode.coef) < error(lasso.mean)
    assert error(horseshoe.mean) < error(lasso.mean) / 2
