"""The posterior and the prior of group effects, against quadrature. `make calibrate` compares with NUTS too."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import regzoo as rz
from regzoo import priors
from regzoo.models.parameters import Correlation
from regzoo.models.priors.correlation import LKJ, correlation_matrix
from tests.effects.tables import DATA, same
from tests.support import assert_agrees, draws_of, on_grid

FEW = DATA[DATA["g"] < "e"].head(24)


@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_two_crossed_factors_with_few_levels(method):
    prior = priors.Normal(priors.HalfNormal(1), relative=False)
    options = {"sigma": 1, "intercept_prior": priors.Normal(2), "prior": {"1 | g": prior, "1 | c": prior}}
    drawn = rz.sample(rz.linear("y ~ (1 | g) + (1 | c)", FEW, **options), seed=0, method=method)
    y, sds = FEW["y"].to_numpy(), np.arange(0.04, 4.5, 0.08)

    def log_density(a, b):
        cov = np.eye(len(y)) + 4 + a[..., None, None] ** 2 * same(FEW["g"]) + b[..., None, None] ** 2 * same(FEW["c"])
        return -0.5 * (np.linalg.slogdet(cov)[1] + np.linalg.solve(cov, y) @ y + a**2 + b**2)

    moments = on_grid(log_density, a=sds, b=sds)
    assert_agrees(draws_of(drawn, "group_sd"), *zip(moments(lambda a, b: a), moments(lambda a, b: b), strict=True))


@pytest.mark.parametrize("sigma", [priors.Jeffreys(), priors.Flat()], ids=repr)
def test_correlated_effects_with_sigma_integrated_out(sigma):
    data, prior = FEW.head(12), {"x | g": priors.Normal(priors.HalfNormal(1), relative=True, per="unit")}
    drawn = rz.sample(rz.linear("y ~ (x | g)", data, prior=prior, sigma=sigma), seed=0)
    assert drawn.method == "metropolis"
    y, x, rng = data["y"].to_numpy(), data["x"].to_numpy(), np.random.default_rng(0)
    # Importance sampling from the prior of the two ratios and their correlation, with all else in closed form.
    (a, b), corr = np.abs(rng.normal(size=(2, 40_000, 1, 1))), 2 * rng.beta(2, 2, (40_000, 1, 1)) - 1
    cov = np.eye(12) + same(data["g"]) * (a**2 + a * b * corr * (x[:, None] + x) + b**2 * np.outer(x, x))
    columns = np.column_stack([np.ones(12), y])
    (ones, cross), (_, squares) = (columns.T @ np.linalg.solve(cov, columns)).transpose(1, 2, 0)
    misfit, freedom = squares - cross**2 / ones, 12 - 2 - sigma.power
    weights = special.softmax(-0.5 * (np.linalg.slogdet(cov)[1] + np.log(ones) + freedom * np.log(misfit)))
    variance = misfit / (freedom - 2)
    sd = np.sqrt(misfit / 2) * special.poch(freedom / 2, -0.5)

    def moments(mean, square):
        return weights @ mean, np.sqrt(weights @ square - (weights @ mean) ** 2)

    assert_agrees(draws_of(drawn, "sigma"), *moments(sd, variance))
    assert_agrees(draws_of(drawn, "coef"), *moments(cross / ones, (cross / ones) ** 2 + variance / ones))
    assert_agrees(draws_of(drawn, "group_corr"), *moments(corr.ravel(), corr.ravel() ** 2))
    by_column = [moments(own.ravel() * sd, own.ravel() ** 2 * variance) for own in (a, b)]
    assert_agrees(draws_of(drawn, "group_sd"), *zip(*by_column, strict=True))


@pytest.mark.parametrize(
    ("preset", "response", "log_density"),
    [
        (rz.logistic, "b", lambda y, eta: special.log_expit((2 * y - 1) * eta)),
        (rz.poisson, "k", lambda y, eta: y * eta - np.exp(eta)),
    ],
    ids=["logistic", "poisson"],
)
def test_other_likelihoods_with_an_sd_that_may_be_near_zero(preset, response, log_density):
    options = {"intercept_prior": priors.Normal(1), "prior": {"1 | g": priors.Normal(priors.HalfNormal(1))}}
    drawn = rz.sample(preset(f"{response} ~ (1 | g)", FEW, **options), seed=0)
    nodes = np.linspace(-6, 6, 121)

    def marginal(mean, sd):
        eta, height = mean[..., None] + sd[..., None] * nodes, -0.5 * (mean**2 + sd**2)
        for _, y in FEW.groupby("g")[response]:
            height = height + special.logsumexp(sum(log_density(own, eta) for own in y) - nodes**2 / 2, axis=-1)
        return height

    moments = on_grid(marginal, mean=np.linspace(-4, 4, 41), sd=np.arange(0.05, 4, 0.1))
    assert_agrees(draws_of(drawn, "coef"), *moments(lambda mean, sd: mean))
    assert_agrees(draws_of(drawn, "group_sd"), *moments(lambda mean, sd: sd))


@pytest.mark.parametrize("variables", [2, 4])
def test_each_correlation_that_the_graph_draws_has_the_marginal_of_lkj(variables):
    with pm.Model(coords={"pair": range(variables * (variables - 1) // 2)}) as graph:
        LKJ(2, variables).standard_variable("corr", dims="pair")
    shape = 2 - 1 + variables / 2
    for pair in pm.draw(graph["corr"], 1000, random_seed=0, mode="FAST_COMPILE").T:
        assert stats.kstest(pair, stats.beta(shape, shape, -1, 2).cdf).pvalue > 1e-3


def test_the_graph_has_the_density_of_lkj():
    with pm.Model(coords={"pair": range(3)}) as graph:
        LKJ(2, 3).standard_variable("corr", dims="pair")
    log_density, free = graph.compile_logp(mode="FAST_COMPILE"), np.array([0.3, -1.2, 2.0])

    def pairs(free):
        return Correlation(3).constrain(free)

    jacobian = np.array([pairs(free + step) - pairs(free - step) for step in 1e-6 * np.eye(3)]) / 2e-6
    truth = np.log(np.linalg.det(correlation_matrix(pairs(free))) * np.linalg.det(jacobian))
    assert log_density({"corr_free": free}) - log_density({"corr_free": 0 * free}) == pytest.approx(truth)


def test_the_prior_gives_group_sds_in_the_units_of_the_data():
    prior = {"x | g": priors.Normal(priors.HalfNormal(3), relative=False, per="unit")}
    data = pd.DataFrame({"g": list("aabb"), "x": [0, 10] * 2, "y": [1, 2, 4, 3]})
    drawn = rz.prior_predictive(rz.linear("y ~ (x | g)", data, prior=prior, sigma=0.01), 1000, seed=0)
    sd, corr = drawn.prior["group_sd"][0], drawn.prior["group_corr"][0, :, 0].to_numpy()
    assert list(sd["group_sd_term"]) == ["Intercept|g", "x|g"]
    assert_allclose(sd.mean("draw"), stats.halfnorm(0, 3).mean(), rtol=0.1)
    y = drawn.prior_predictive["y"][0].to_numpy()
    standard = np.column_stack([y[:, 0] - 2.5, (y[:, 1] - y[:, 0]) / 10]) / sd.to_numpy()
    assert_allclose(np.median(np.abs(standard), axis=0), stats.norm.ppf(0.75), rtol=0.12)
    assert np.corrcoef(standard.prod(axis=1), corr)[0, 1] > 0.2
