"""Probabilities, R², tables, and what all results have in common."""

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import regzoo as rz
from tests.support import assert_agrees, draws_of, make, on_grid


@pytest.fixture(scope="module")
def fits():
    x, y = make(30, 2, noise=3)
    model = rz.linear("y ~ a * `b c`", pd.DataFrame({"a": x[:, 0], "b c": x[:, 1], "y": y}))
    return rz.mle(model), rz.closed_form(model), rz.sample(model, seed=1)


def test_a_linear_statement_has_its_exact_probability(fits):
    estimate, exact, posterior = fits
    weights = np.array([0, 1, -2, 3])
    t = (weights @ estimate.coef - 0.1) / np.sqrt(weights @ estimate.coef_cov @ weights)
    for fit, tolerance in ((estimate, 1e-9), (exact, 1e-9), (posterior, 0.03)):
        found = rz.probability(fit, "0.1 + 2 * `b c` < a + 3 * a:b c")
        assert found == pytest.approx(stats.t.cdf(t, 26), abs=tolerance)


def test_statements_join_and_name_other_parameters(fits):
    posterior = fits[2]
    a, sigma = draws_of(posterior, "coef")[1], draws_of(posterior, "sigma")[0]
    expected = np.mean((np.abs(a) < 0.2) & (sigma > 2.5) & (sigma < 3))
    assert 0 < expected == rz.probability(posterior, "abs(a) < 0.2 & 2.5 < sigma < 3")


@pytest.mark.parametrize("statement", ["a", "a == 0", "aa > 0", "print(a) > 0", "a.real > 0", "a >", "log(a - 9) > 0"])
def test_anything_but_a_comparison_of_known_labels_is_refused(fits, statement):
    with pytest.raises(rz.FormulaError, match="Cannot give the probability"):
        rz.probability(fits[2], statement)


def test_r2_matches_refitting_without_each_row():
    x, y = make(40, 3)
    peer, model = LinearRegression(), rz.linear(x, y)
    expected = peer.fit(x, y).score(x, y), r2_score(y, cross_val_predict(peer, x, y, cv=LeaveOneOut()))
    assert_allclose(rz.r2(rz.mle(model)), expected)
    assert_allclose(rz.r2(rz.closed_form(model)), expected)
    assert_allclose(rz.r2(rz.sample(model, seed=1)), expected, atol=0.006)


def test_a_table_lines_up_terms(fits):
    small = rz.mle(rz.linear("y ~ a", {"a": [0, 1, 2, 3], "y": [0, 2, 2, 4]}))
    table = rz.table({"small": small, "large": fits[1]})
    assert table["small"][["a", "b c", "Observations", "R²"]].tolist() == ["1.20 (0.283)", "", "4", "0.900"]
    assert table["large"]["Log likelihood"] == ""


def test_every_result_has_one_face(fits):
    estimate, exact, posterior = fits
    for fit in fits:
        summary = fit.summary(0.5).iloc[:4]
        assert_allclose(summary["mean"], fit.coef)
        assert_allclose(summary["sd"] ** 2, np.diag(fit.coef_cov))
        assert_allclose(summary[["lower", "upper"]], fit.interval(0.5))
    assert_allclose(exact.coef_cov, estimate.coef_cov * 26 / 24)
    assert_allclose(posterior.coef_cov, exact.coef_cov, rtol=0.1)


@pytest.mark.parametrize("preset", [rz.ridge, rz.multivariate])
def test_the_covariance_of_a_closed_form_is_that_of_its_draws(preset):
    model = preset(*make(25, 2, targets=2 if preset is rz.multivariate else 1))
    exact, drawn = rz.closed_form(model), rz.sample(model, draws=5000, seed=1)
    scale = np.outer(*[exact.summary()["sd"]] * 2)
    assert_allclose(exact.coef_cov / scale, drawn.coef_cov / scale, atol=0.04)


def test_draws_have_the_predicted_intervals(fits):
    new = pd.DataFrame({"a": [0.0, np.nan], "b c": 1.0}, ["p", "q"])
    for fit in fits:
        predicted = fit.predict(new, 0.8).loc["p"]
        for kind, prefix in (("mean", "mean_"), ("response", "")):
            draws = fit.draws(new, kind, seed=1)
            own = draws.sel(row="p")
            inside = (own > predicted[f"{prefix}lower"]) & (own < predicted[f"{prefix}upper"])
            assert float(inside.mean()) == pytest.approx(0.8, abs=0.02)
            assert draws.dims == ("chain", "draw", "row") and draws.sel(row="q").isnull().all()


def test_arviz_finds_the_groups_that_it_needs(fits):
    data = fits[2].to_arviz()
    assert {"log_prior", "posterior_predictive"} <= set(data.children)
    assert arviz_stats.loo(data).elpd == pytest.approx(rz.loo(fits[2]).elpd, abs=0.1)
    assert "log_likelihood" not in fits[2].idata.children


def test_an_exponential_prior_on_sigma_matches_quadrature():
    y = np.array([1.0, 4, 2, 7, 3])
    posterior = rz.sample(rz.linear("y ~ 1", {"y": y}, sigma=rz.priors.Exponential(2)), seed=1)
    moments = on_grid(lambda s: -2 * s - 4 * np.log(s) - 5 * y.var() / (2 * s**2), s=np.linspace(0.1, 15, 2000))
    assert posterior.method == "exact"
    assert_agrees(draws_of(posterior, "sigma"), *moments(lambda s: s))
