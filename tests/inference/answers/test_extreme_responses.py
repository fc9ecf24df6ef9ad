"""Counts in the billions, and a response with one label, have answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import regzoo as rz
from regzoo import priors


def counts(unit):
    return pd.DataFrame({"x": range(6), "y": np.array([1, 3, 2, 6, 4, 9]) * unit, "n": 10 * unit})


@pytest.mark.parametrize("unit", [1e6, 1e9])
def test_the_negative_binomial_tends_to_a_gamma_regression(unit):
    answers = rz.compare(rz.negative_binomial("y ~ x", counts(unit)), seed=0)
    assert answers.mle.coef.tolist() == pytest.approx([14.1649 + np.log(unit / 1e6), 0.36142], abs=1e-4)
    assert answers.mle.parameters["dispersion"] == pytest.approx(0.11468, abs=1e-5)
    assert answers.map.coef["x"] == pytest.approx(0.361, abs=0.01)
    assert answers.ok


@pytest.mark.parametrize("unit", [1e6, 1e9])
@pytest.mark.parametrize(("preset", "options"), [(rz.poisson, {}), (rz.logistic, {"trials": "n"})])
def test_larger_counts_only_narrow_the_posterior(preset, options, unit):
    small = rz.mle(preset("y ~ x", counts(1), **options))
    answers = rz.compare(preset("y ~ x", counts(unit), **options), seed=0)
    slope = answers.table.loc["x"]
    assert slope[["mle", "map", "posterior_mean"]].tolist() == pytest.approx([small.coef["x"]] * 3, abs=1e-4)
    assert slope["posterior_sd"] == pytest.approx(small.stderr["x"] / np.sqrt(unit), rel=0.06)


def test_a_tiny_dispersion_is_found_among_large_counts():
    y = np.random.default_rng(0).normal(1e9, 1e5, 300).round()
    fit = rz.mle(rz.negative_binomial("y ~ 1", {"y": y}))
    assert fit.parameters["dispersion"] == pytest.approx((y.var() - y.mean()) / y.mean() ** 2, rel=1e-3)


def test_the_form_for_large_counts_is_the_same_density():
    y = np.array([0, 1, 7, 150, 250, 30_000.0])
    block, eta = rz.poisson("y ~ 1", {"y": y}).rows.block, np.log(1.01 * y + 1)
    assert rz.likelihoods.Poisson().log_density(eta, block, {}) == pytest.approx(stats.poisson.logpmf(y, np.exp(eta)))
    own = rz.likelihoods.NegativeBinomial().log_density(eta, block, {"dispersion": 0.25})
    assert own == pytest.approx(stats.nbinom.logpmf(y, 4, 4 / (4 + np.exp(eta))))


def test_one_observed_label_is_fitted_under_a_proper_prior():
    data = {"y": pd.Categorical(["no"] * 12, ["no", "yes"])}
    answers = rz.compare(rz.logistic("y ~ 1", data, intercept_prior=priors.Normal(2)), seed=0)
    assert answers.predict()["mean"].iloc[0] == pytest.approx(0.0650, abs=0.004)
    assert answers.map.coef.iloc[0] == pytest.approx(optimize.brentq(lambda a: 12 * special.expit(a) + a / 4, -9, 0))
    with pytest.raises(rz.SeparationError, match="intercept_prior"):
        rz.sample(rz.logistic("y ~ 1", data))
