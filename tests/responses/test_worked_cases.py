"""Small inputs whose answers can be worked out by hand, and published tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import regzoo as rz
from regzoo import likelihoods, priors
from regzoo.models.data.block import Block
from regzoo.models.likelihoods.stirling import trigamma
from regzoo.models.likelihoods.varying_sigma import VaryingSigma
from tests.support import assert_agrees, draws_of, on_grid, reference


def test_cutpoints_are_the_logits_of_cumulative_shares():
    fit = rz.mle(rz.ordinal("y ~ 1", {"y": np.repeat([-2, -1, 0, 1], [2, 3, 4, 1])}))
    assert_allclose(fit.cutpoints, special.logit([0.2, 0.5, 0.9]), atol=1e-6)
    assert list(fit.cutpoints.index) == ["-2|-1", "-1|0", "0|1"]
    assert fit.coef.empty


@pytest.mark.parametrize("counts", [(2, 3, 0, 5), (0, 3, 2, 5), (2, 3, 5, 0), (0, 4, 6, 0)])
def test_an_empty_level_keeps_its_column(counts):
    y = pd.Categorical(np.repeat([1, 2, 3, 4], counts), [1, 2, 3, 4], ordered=True)
    model = rz.ordinal("y ~ 1", pd.DataFrame({"y": y}))
    fit = rz.mle(model)
    assert_allclose(fit.predict()["mean"].iloc[0], np.array(counts) / 10, atol=1e-6)
    assert "No row is at" in fit.note
    posterior = rz.sample(model, seed=0)
    assert 0.005 < posterior.predict()["mean"].iloc[0, counts.index(0)] < 0.15


@pytest.mark.parametrize("order", ["ABC", "CAB", "BCA"])
def test_no_class_is_the_reference_of_the_prior(order):
    d = pd.DataFrame({"x": [-2, -1, 0, -1, 0, 1, 0, 1, 2], "y": pd.Categorical(list("AAABBBCCC"), list(order))})
    fit = rz.map_estimate(rz.categorical("y ~ x", d, prior=priors.Normal(1), standardize=False))
    assert_allclose(fit.predict({"x": [2]})["mean", "A"], 0.0369, atol=1e-4)
    assert list(fit.coef.columns) == list(order[1:])


def test_extra_zeros():
    fit = rz.mle(rz.poisson("y ~ 1", {"y": [0] * 6 + [1, 2, 3, 4]}, zero="~ 1"))
    assert_allclose([np.exp(fit.coef.item()), special.expit(fit.coefs["zero"].item())], [2.2316, 0.5519], atol=1e-4)
    assert_allclose(fit.predict()["mean"], 1, atol=1e-6)


def test_censored_numbers_and_counts():
    side = ["none"] * 3 + ["right"] * 2
    normal = rz.mle(rz.linear("y ~ 1", {"y": [98, 101, 103, 105, 105], "c": side}, censored="c"))
    assert_allclose([normal.coef.item(), normal.sigma], [103.501, 4.063], atol=1e-3)
    counts = rz.mle(rz.poisson("y ~ 1", {"y": [0, 1, 2, 3, 3]}, censored=side))
    assert_allclose(np.exp(counts.coef.item()), 2.0846, atol=1e-4)


def test_the_predictor_of_sigma_is_its_log():
    fit = rz.mle(rz.linear("y ~ g", {"y": [-1, 1, 7, 13], "g": list("aabb")}, sigma="~ g"))
    assert_allclose(fit.coefs["sigma"], [0, np.log(3)], atol=1e-6)
    assert fit.sigma is None


def test_the_posterior_of_a_sigma_that_two_rows_inform():
    d = pd.DataFrame({"y": [-1, 1, 0.4, 7, 13], "g": list("aaabb")})
    posterior = rz.sample(
        rz.linear("y ~ g", d, sigma="~ 0 + g", sigma_prior=priors.Normal(1), standardize=False), seed=0
    )
    assert posterior.method == "metropolis"
    # With its flat mean integrated out, the second group's two rows are one difference.
    axis = np.linspace(-5, 8, 2000)
    moments = on_grid(lambda s: stats.norm.logpdf(s) + stats.norm(0, 2**0.5 * np.exp(s)).logpdf(6), s=axis)
    assert_agrees(draws_of(posterior, "sigma_coef")[1:], *moments(lambda s: s))
    mean = draws_of(posterior, "coef").sum(axis=0)
    assert_agrees((mean - 10) * 2**0.5 / np.exp(draws_of(posterior, "sigma_coef")[1:]), 0, 1)


@pytest.mark.parametrize("options", [{"sigma": "~ 1"}, {"censored": "side"}], ids=["sigma", "censored"])
def test_rows_of_high_leverage_do_not_capture_a_robust_fit(options):
    rng = np.random.default_rng(0)
    x = np.append(rng.standard_normal(90), 6 + 0.1 * rng.standard_normal(10))
    y = np.append(2 * x[:90], np.zeros(10)) + 0.2 * rng.standard_normal(100)
    model = rz.robust("y ~ x", {"x": x, "y": y.clip(-3), "side": np.where(y < -3, "left", "none")}, **options)
    for fit in (rz.mle(model), rz.map_estimate(model), rz.sample(model, seed=0)):
        assert_allclose(fit.coef["x"], 2, atol=0.1)


def _integrated_tail(distribution, y, side):
    top, width = distribution.logpdf(y), 1e-6 * y
    width *= 60 / abs(distribution.logpdf(y + width) - top)
    return top + np.log(abs(integrate.quad(lambda at: np.exp(distribution.logpdf(at) - top), y, y + side * width)[0]))


@pytest.mark.parametrize(
    ("likelihood", "eta", "y", "side", "truth"),
    [
        (likelihoods.Normal(1.0), 0, 40, 1, lambda: -804.608442),
        (likelihoods.StudentT(900, 1.0), 0, 80, 1, lambda: _integrated_tail(stats.t(900), 80, 1)),
        (likelihoods.Poisson(), 0, 400, 1, lambda: special.logsumexp(stats.poisson(1).logpmf(np.arange(400, 500)))),
        (likelihoods.Poisson(), 7, 3, -1, lambda: special.logsumexp(stats.poisson(np.exp(7)).logpmf(np.arange(4)))),
        (likelihoods.NegativeBinomial(1.0), 0, 2000, 1, lambda: 2000 * np.log(0.5)),
        (likelihoods.Gamma(1.0), 0, 900, 1, lambda: -900),
        (likelihoods.Gamma(1e-3), 0, 0.1, -1, lambda: _integrated_tail(stats.gamma(1e3, scale=1e-3), 0.1, -1)),
        (likelihoods.Beta(4e3), 0, 0.9, 1, lambda: _integrated_tail(stats.beta(2e3, 2e3), 0.9, 1)),
    ],
)
def test_tails_too_small_for_floating_point(likelihood, eta, y, side, truth):
    block = Block(np.zeros((1, 0)), np.array([[y]], float))
    assert_allclose(likelihood.log_tail(side, np.array([eta], float), block, likelihood.parameters), truth(), rtol=1e-7)


def _tobit(d):
    formula = "affairs ~ age + yearsmarried + religiousness + rating"
    return rz.linear(formula, d, censored=np.where(d.affairs > 0, "none", "left"))


@pytest.mark.parametrize(
    ("name", "key", "declare"),
    [
        ("Affairs", "censored", _tobit),
        ("GasolineYield", "beta", lambda d: rz.beta("`yield` ~ temp + C(batch)", d)),
        ("Wells", "probit", lambda d: rz.logistic("switch ~ arsenic + distance + education", d, link="probit")),
        ("Womenlf", "categorical", lambda d: rz.categorical("partic ~ hincome + children", d)),
        ("bioChemists", "zero_inflated", lambda d: rz.negative_binomial("art ~ fem + kid5 + ment", d, zero="~ ment")),
        ("cars", "sigma_formula", lambda d: rz.linear("dist ~ speed", d, sigma="~ speed")),
        (
            "housing",
            "ordinal",
            lambda d: rz.ordinal("Sat ~ Infl + Type + Cont", d, weights="Freq", order=["Low", "Medium", "High"]),
        ),
        ("trees", "gamma", lambda d: rz.gamma("Volume ~ log(Girth) + log(Height)", d)),
    ],
)
def test_published_tables(name, key, declare):
    d, answers = reference(f"peers/{name}")
    truth, model = answers["computed"][key], declare(d)
    fit = rz.mle(model)
    assert_allclose(fit.log_likelihood, truth["log_likelihood"], atol=1e-4)
    assert_allclose(
        fit.coef, pd.DataFrame(truth["coef"]) if fit.coef.ndim == 2 else pd.Series(truth["coef"]), rtol=1e-4
    )
    own = fit.parameters | {
        "zero": fit.coefs.get("zero"),
        "log_sigma": fit.coefs.get("sigma"),
        "cutpoints": fit.cutpoints,
    }
    for part in own.keys() & truth.keys():
        assert_allclose(own[part], pd.Series(truth[part]), rtol=1e-4)
    # The default priors move little, but for the extra zeros' slope, which is 6 log odds for one sd.
    shift = (rz.map_estimate(model).summary()["mean"] - fit.summary()["mean"]) / fit.summary()["sd"]
    assert shift.abs().max() < (0.8 if "zero" in truth else 0.3)


def test_the_series_for_trigamma_is_scipys():
    a = np.geomspace(1e-8, 1e7, 200)
    assert_allclose(trigamma(a), special.polygamma(1, a), rtol=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_totals_that_samplers_use_are_scipys(weighted):
    rng = np.random.default_rng(0)
    y, eta, dispersion = rng.gamma(2, size=30), rng.normal(size=(5, 2, 30)), rng.uniform(0.1, 2, size=(5, 1))
    weights = rng.integers(1, 4, size=30).astype(float) if weighted else np.ones(30)
    block = Block(np.zeros((30, 0)), y[:, None], weights if weighted else None)

    gamma = stats.gamma(1 / dispersion, scale=dispersion * np.exp(eta[:, 0])).logpdf(y) @ weights
    assert_allclose(likelihoods.Gamma().total_log_density(eta[:, 0], block, {"dispersion": dispersion}), gamma)
    normal = stats.norm(eta[:, 0], np.exp(eta[:, 1]) / np.sqrt(weights)).logpdf(y).sum(axis=1)
    assert_allclose(VaryingSigma(likelihoods.Normal(1.0)).total_log_density(eta, block, {}), normal)


def test_the_reason_for_no_closed_form_names_what_the_user_declared():
    engel = rz.load_dataset("engel")
    with pytest.raises(rz.ModelError, match="where sigma varies"):
        rz.closed_form(rz.linear("foodexp ~ income", engel, sigma="~ income"))
    with pytest.raises(rz.ModelError, match="the StudentT likelihood"):
        rz.closed_form(rz.robust("foodexp ~ income", engel, sigma="~ income"))
