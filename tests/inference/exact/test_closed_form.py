"""Closed forms against dense textbook algebra and brute-force quadrature."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import integrate, stats

import regzoo as rz
from regzoo import priors
from tests.support import D4, make, standardized


def test_flat_prior_gives_the_classical_intervals():
    x, y = make(12, 3)
    exact, truth = rz.closed_form(rz.linear(x, y)), sm.OLS(y, sm.add_constant(x)).fit()
    assert_allclose(exact.mean, truth.params)
    assert_allclose(exact.sd, truth.bse * np.sqrt(8 / 6))
    assert_allclose(exact.interval(0.95), truth.conf_int())
    assert_allclose(exact.density("x1", 0.1), stats.t.pdf(0.1, 8, truth.params[2], truth.bse[2]))
    assert exact.log_evidence is None


@pytest.mark.parametrize("shape", [(15, 3), (6, 11)])
@pytest.mark.parametrize("case", ["fixed", "scale", "sigma", "sigma relative"])
def test_against_dense_algebra(shape, case):
    x, y = make(*shape)
    x = standardized(x) + 1
    z, count = sm.add_constant(x), x.shape[1]
    scale = priors.HalfNormal(1) if case == "scale" else 0.6
    model = rz.linear(
        x,
        y,
        prior=priors.Normal(scale, loc=0.2, relative="relative" in case),
        intercept_prior=priors.Normal(2, loc=1),
        sigma=priors.HalfNormal(1) if "sigma" in case else 1.3,
        standardize=False,
    )
    points = np.exp(np.linspace(-22, 3, 700)) if case != "fixed" else np.ones(1)
    points = points[points > 1e-5] if "sigma" in case and shape[0] > shape[1] else points

    def at(value):
        sigma = value if "sigma" in case else 1.3
        sd = (value if case == "scale" else 0.6) * (sigma if "relative" in case else 1)
        sds, loc = np.r_[2, np.full(count, sd)], np.r_[1, np.full(count, 0.2)]
        gram = z * sds**2 @ z.T + sigma**2 * np.eye(len(y))
        gain = np.linalg.solve(gram, z * sds**2).T
        evidence = -0.5 * ((y - z @ loc) @ np.linalg.solve(gram, y - z @ loc) + np.linalg.slogdet(2 * np.pi * gram)[1])
        return evidence, loc + gain @ (y - z @ loc), np.diag(sds**2) - gain @ (z * sds**2), sigma

    points = points[points > 1e-3] if "relative" in case else points
    evidence, means, covs, sigmas = map(np.array, zip(*map(at, points), strict=True))
    weights = np.exp(evidence) * (stats.halfnorm.pdf(points) * points * 25 / 699 if case != "fixed" else 1)
    exact = rz.closed_form(model)
    assert exact.log_evidence == pytest.approx(np.log(weights.sum()), abs=1e-6)
    weights /= weights.sum()
    mean, variances = weights @ means, np.diagonal(covs, axis1=1, axis2=2).clip(1e-30)
    assert_allclose(exact.mean, mean, rtol=1e-6)
    assert_allclose(exact.sd**2, weights @ (variances + (means - mean) ** 2), rtol=1e-6)
    assert_allclose(weights @ stats.norm.cdf(exact.interval(0.8)["lower"], means, np.sqrt(variances)), 0.1, atol=1e-5)
    new = np.linspace(-1, 2, count)
    row, bound = np.r_[1, new], exact.predict(new[None], 0.8)["upper"][0]
    assert weights @ stats.norm.cdf(bound, means @ row, np.sqrt(row @ covs @ row + sigmas**2)) == pytest.approx(
        0.9, abs=1e-5
    )


def test_default_ridge_and_its_bayes_factor_against_a_double_integral():
    x, y = make(10, 2)

    def moment(columns, power):
        z, centred = standardized(x[:, :columns]), y - y.mean()

        def integrand(u):
            cov = np.eye(10) + np.exp(2 * u) * z @ z.T
            solved = np.linalg.solve(cov, centred)
            height = np.linalg.det(cov) ** -0.5 * (centred @ solved) ** -4.5
            return (
                height
                * stats.halfcauchy.pdf(np.exp(u), scale=columns**-0.5)
                * np.exp(u)
                * (np.exp(2 * u) * z[:, 0] @ solved) ** power
            )

        return integrate.quad(integrand, -25, 10, epsabs=0, epsrel=1e-9, points=[-1, 1])[0]

    full, reduced = rz.ridge(x, y), rz.ridge(x[:, :1], y)
    assert rz.closed_form(full).weights()["x0"] == pytest.approx(moment(2, 1) / moment(2, 0))
    assert rz.bayes_factor(full, reduced) == pytest.approx(moment(2, 0) / moment(1, 0))


@pytest.mark.parametrize(
    "other", [{"prior": priors.Flat()}, {"sigma": 1.0}, {"intercept_prior": priors.Normal(3, relative=True)}]
)
def test_bayes_factor_is_refused_where_improper_priors_do_not_cancel(other):
    x, y = make(10, 2)
    with pytest.raises(rz.NoAnswerError, match="undefined"):
        rz.bayes_factor(rz.ridge(x, y), rz.ridge(x, y, **other))


def test_matrix_t_marginals():
    x, y = make(14, 2, targets=3)
    exact = rz.closed_form(rz.multivariate(x, y))
    for at in range(3):
        alone = sm.OLS(y[:, at], sm.add_constant(x)).fit()
        assert_allclose(exact.sd.iloc[:, at], alone.bse * np.sqrt(11 / (11 - 2 - 2)))


def test_sd_is_infinite_where_the_tails_are_too_heavy():
    assert np.isinf(rz.closed_form(rz.linear("y ~ x", D4)).sd).all()
    sd = rz.closed_form(rz.linear("y ~ x", D4[:3], prior=priors.Normal(1))).sd
    assert np.isinf(sd["Intercept"])
    assert 0 < sd["x"] < 2


def test_columns_in_wildly_different_units_keep_their_digits():
    x, y = make(30, 3)
    x = x * [1e9, 1, 1e-1]
    exact = rz.closed_form(rz.linear(x, y, prior=priors.Normal(priors.Gamma(1e8, 1e8)), sigma=1, standardize=False))
    fixed = rz.closed_form(rz.linear(x, y, prior=priors.Normal(1), sigma=1, standardize=False))
    assert_allclose(exact.mean, fixed.mean, rtol=1e-6)


@pytest.mark.parametrize(
    "model", [rz.lasso("y ~ x", D4), rz.linear("y ~ x", D4, prior=priors.Normal()), rz.poisson("y ~ x", D4)]
)
def test_no_closed_form_names_what_works(model):
    with pytest.raises(rz.NoAnswerError, match=r"no closed form.*sample\(\)"):
        rz.closed_form(model)


@pytest.mark.parametrize("seed", range(4))
def test_fewer_residual_rows_than_targets(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(8, 6)), rng.normal(size=(8, 3))
    z, centred = (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean(axis=0)
    scales, heights, means = np.geomspace(1e-9, 1e4, 3000), [], []
    for scale in scales:
        spread = np.eye(8) + scale**2 * z @ z.T
        solved = np.linalg.solve(spread, centred)
        heights.append(-3 / 2 * np.linalg.slogdet(spread)[1] - 7 / 2 * np.linalg.slogdet(centred.T @ solved)[1])
        means.append(scale**2 * z.T @ solved / x.std(axis=0)[:, None])
    weights = np.exp(heights - np.max(heights)) * scales / (1 + scales**2)
    model = rz.multivariate(x, y, prior=priors.Normal(priors.HalfCauchy(1), relative=True))
    assert_allclose(rz.closed_form(model).mean.iloc[1:], np.average(means, axis=0, weights=weights), atol=1e-5)
