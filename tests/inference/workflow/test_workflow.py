"""Predictive checks, leave-one-out, sensitivity and choosing a size."""

import signal
import subprocess
import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import regzoo as rz
from regzoo import priors
from regzoo.inference.workflow import loo as ranking
from regzoo.inference.workflow.selection import exact_leave_one_out
from tests.support import make


def refitted_leave_one_out(x, y):
    for row in range(len(y)):
        fit = sm.OLS(np.delete(y, row), np.delete(sm.add_constant(x), row, axis=0)).fit()
        new = fit.get_prediction(np.r_[1, x[row]])
        yield stats.t.logpdf(y[row], fit.df_resid, new.predicted_mean[0], new.se_obs[0])


def test_loo_is_exact_leave_one_out():
    x, y = make(40, 2)
    model, truth = rz.linear(x, y), np.array(list(refitted_leave_one_out(x, y)))
    assert_allclose(exact_leave_one_out(model)(model.rows.block), truth)
    assert_allclose(rz.loo(rz.sample(model, 4000, seed=0)).elpd_i, truth, atol=0.04)


def test_exact_leave_one_out_under_quadrature_is_a_ratio_of_evidences():
    x, y = make(12, 2)
    options = {
        "prior": priors.Normal(0.2),
        "intercept_prior": priors.Normal(9),
        "sigma": priors.HalfNormal(2),
        "standardize": False,
    }
    model, without = rz.linear(x, y, **options), rz.linear(x[1:], y[1:], **options)
    assert exact_leave_one_out(model)(model.rows.block)[0] == pytest.approx(
        rz.closed_form(model).log_evidence - rz.closed_form(without).log_evidence
    )


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_loo_in_blocks_is_arviz(monkeypatch):
    posterior = rz.sample(rz.poisson(*make(60, 2, kind="count")), seed=0)
    whole = rz.loo(posterior)
    monkeypatch.setattr(ranking, "_MOST_WHOLE_VALUES", 0)
    blocks = rz.loo(posterior)
    for name in ("elpd", "se", "p", "elpd_i", "pareto_k"):
        assert_allclose(getattr(blocks, name), getattr(whole, name), rtol=1e-7)


def test_rank_is_unrounded_and_puts_the_right_model_first():
    x, y = make(80, 3)
    fits = {"one": rz.sample(rz.linear(x[:, :1], y), seed=0), "all": rz.sample(rz.ridge(x, y), seed=0)}
    table = rz.rank(fits)
    assert list(table.index) == ["all", "one"]
    assert table["elpd"]["one"] == pytest.approx(rz.loo(fits["one"]).elpd, rel=1e-12)


def test_automatic_sizes():
    rng = np.random.default_rng(0)
    x = rng.uniform(2000, 2020, 80)
    y = ((x - 2010) / 5) ** 3 - (x - 2010) / 2 + 0.3 * rng.standard_normal(80)
    model = rz.polynomial(x, y, degree="auto")
    assert model.basis.degree == 3
    assert model.selection["elpd"][1] == pytest.approx(sum(refitted_leave_one_out(x[:, None], y)))
    assert "chose degree=3" in str(model)
    assert (
        rz.polynomial(
            x, y > 0, degree="auto", prior=priors.Normal(5), likelihood=rz.likelihoods.Bernoulli()
        ).basis.degree
        >= 3
    )

    hidden = rng.standard_normal((80, 2)) * [3, 1]
    model = rz.pcr(
        hidden @ rng.standard_normal((2, 12)) + 0.01 * rng.standard_normal((80, 12)),
        hidden[:, 1] + 0.5 * rng.standard_normal(80),
        components="auto",
    )
    assert model.selection["elpd"][2] > model.selection["elpd"][1] + 10
    assert model.components == model.selection["elpd"].idxmax()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_predictive_trees_have_the_right_spread_and_suit_arviz():
    x, y = make(30, 2)
    prior = rz.prior_predictive(rz.ridge(x, y, scale=0.5), 2000, seed=0)
    assert f"pinned at {y.mean():.4g}" in prior.attrs["note"]
    assert float(prior.prior_predictive["y"].std()) == pytest.approx(y.std() * np.sqrt(1 + 2 * 0.5**2), rel=0.02)

    model = rz.linear(x, y)
    tree, exact = rz.posterior_predictive(rz.sample(model, seed=0), seed=0), rz.closed_form(model).predict()
    assert float((tree.posterior_predictive["y"] > exact["upper"].to_numpy()).mean()) == pytest.approx(0.055, abs=0.004)
    plt.switch_backend("agg")
    az.plot_ppc_dist(tree, num_samples=3)
    az.plot_ppc_dist(prior, group="prior_predictive", num_samples=3)
    plt.close("all")
    with pytest.raises(rz.NoAnswerError, match=r"improper.*Normal\(1, relative=True\)"):
        rz.prior_predictive(model)


@pytest.mark.parametrize(
    ("preset", "options"), [(rz.poisson, {}), (rz.negative_binomial, {}), (rz.logistic, {"trials": 60})]
)
def test_count_intervals_are_quantiles_of_replicated_counts(preset, options):
    posterior = rz.sample(preset(*make(25, 2, kind="count"), **options), seed=0)
    replicated, bands = (
        rz.posterior_predictive(posterior, seed=0).posterior_predictive["y"].to_numpy(),
        posterior.predict(prob=0.8),
    )
    for name, level in (("lower", 0.1), ("upper", 0.9)):
        assert np.all((replicated <= bands[name].to_numpy()).mean(axis=(0, 1)) > level - 0.02)
        assert np.all((replicated < bands[name].to_numpy()).mean(axis=(0, 1)) < level + 0.02)


def test_a_rows_prediction_is_its_own_and_changes_nothing():
    x, y = make(300, 2)
    posterior = rz.sample(rz.robust(x, y), seed=0)
    before, whole = posterior.idata.copy(deep=True), posterior.predict(x)
    assert_allclose(posterior.predict(x[[200]]), whole.iloc[[200]], rtol=1e-12)
    assert posterior.idata.identical(before)
    assert posterior.predict(x[:0]).shape == (0, 5)


@pytest.mark.parametrize("prob", [0.2, 0.89, 0.999])
@pytest.mark.parametrize("rows", [5, 200])
def test_intervals_of_the_mean_are_quantiles_of_the_draws(prob, rows):
    x, y = make(rows, 2)
    posterior = rz.sample(rz.linear(x, y), seed=0)
    means = posterior.idata.posterior["coef"].to_numpy().reshape(-1, 3) @ sm.add_constant(x).T
    truth = np.quantile(means, [(1 - prob) / 2, (1 + prob) / 2], axis=0, method="hazen")
    assert_allclose(posterior.predict(prob=prob)[["mean_lower", "mean_upper"]].T, truth)


def test_simulate_makes_data_that_a_fit_recovers():
    data = pd.DataFrame({"x": np.linspace(0, 3, 4000), "y": np.arange(4000)})
    y = rz.simulate(rz.polynomial("y ~ x", data, degree=2), {"x^2": 0.5, "Intercept": 1, "x": -2}, sigma=0.3, seed=0)
    fit = rz.mle(rz.polynomial(data.x, y, degree=2))
    assert np.all(np.abs(fit.coef - [1, -2, 0.5]) < 4 * fit.stderr)
    assert fit.sigma == pytest.approx(0.3, rel=0.05)
    several = rz.simulate(rz.multivariate(*make(4000, 1, targets=2)), np.zeros((2, 2)), cov=[[1, 1], [1, 4]], seed=0)
    assert_allclose(several.cov(), [[1, 1], [1, 4]], rtol=0.1)
    with pytest.raises(rz.ModelError, match="sigma"):
        rz.simulate(fit.model, fit.coef)


def test_sensitivity_exposes_a_conflicting_prior_only():
    x, y = make(60, 1)
    vague, tight = (rz.sensitivity(rz.sample(rz.linear(x, y, prior=priors.Normal(s)), seed=0)) for s in (10, 0.15))
    assert vague["prior"].max() < 0.05 < tight["prior"]["coef[x0]"]
    flat = rz.sensitivity(rz.sample(rz.linear(x, y, sigma=1), seed=0))
    assert flat["prior"].max() == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_long_run_shows_a_bar_and_ctrl_c_stops_it():
    script = """
import sys, numpy as np, regzoo as rz
sys.stderr.isatty = lambda: True
rng = np.random.default_rng(0)
rz.sample(rz.lasso(rng.standard_normal((300, 600)), rng.standard_normal(300)), draws=50_000)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            start = process.stderr.read(11)
            if start == b"\rCompiling ":
                start = process.stderr.read(50)[-11:]
            assert start == b"\rSampling ["
            process.send_signal(signal.SIGINT)
            # The whole run would take half an hour.
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
