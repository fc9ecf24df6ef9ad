"""Robust and clustered errors, and sampling weights, against statsmodels and against their definitions."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import regzoo as rz
from regzoo import priors


def table(rows=330):
    rng = np.random.default_rng(0)
    x, school = rng.standard_normal(rows), rng.integers(0, 15, rows)
    eta = 0.5 * x + 0.4 * rng.standard_normal(15)[school]
    columns = {
        "x": x,
        "school": [f"secret {at}" for at in school],
        "many": [f"m{at % 110:03}" for at in range(rows)],
        "y": eta + rng.standard_t(3, rows) * np.exp(x / 3),
        "other": eta + rng.standard_normal(rows),
        "event": rng.binomial(1, expit(eta)),
        "visits": rng.poisson(rng.gamma(2, np.exp(1 + eta) / 2)),
        "w": rng.lognormal(3, 0.6, rows),
        "copies": rng.integers(1, 4, rows),
    }
    return pd.DataFrame(columns, rng.permutation(rows))


DATA = table()
GROUPS = {"groups": pd.factorize(DATA["school"])[0]}
NEWTON = {"method": "newton", "tol": 1e-12, "disp": False}
PAIRS = {
    "linear": (lambda: rz.linear("y ~ x", DATA), lambda: smf.ols("y ~ x", DATA)),
    "precisions": (lambda: rz.linear("y ~ x", DATA, weights="w"), lambda: smf.wls("y ~ x", DATA, weights=DATA["w"])),
    "indexed": (lambda: rz.linear("y ~ many + x", DATA), lambda: smf.ols("y ~ many + x", DATA)),
    "logistic": (lambda: rz.logistic("event ~ x", DATA), lambda: smf.logit("event ~ x", DATA)),
    "poisson": (lambda: rz.poisson("visits ~ x", DATA), lambda: smf.poisson("visits ~ x", DATA)),
    "dispersed": (lambda: rz.negative_binomial("visits ~ x", DATA), lambda: smf.negativebinomial("visits ~ x", DATA)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_errors_are_those_of_statsmodels(name):
    model, peer = (make() for make in PAIRS[name])
    least_squares, terms = model.likelihood.additive, list(model.terms)
    options = {} if least_squares else NEWTON | {"start_params": peer.fit(disp=False).params}
    for ours, theirs in [
        ({"stderr": "robust"}, {"cov_type": "HC1" if least_squares else "HC0", "use_t": least_squares}),
        ({"cluster": "school"}, {"cov_type": "cluster", "cov_kwds": GROUPS, "use_t": True}),
    ]:
        fit, truth = rz.mle(model, **ours), peer.fit(**options, **theirs)
        assert_allclose(fit.stderr, truth.bse[terms], rtol=1e-5)
        assert_allclose(fit.coef_cov, truth.cov_params().loc[terms, terms], rtol=1e-4, atol=1e-9)
        assert_allclose(fit.interval(0.9), truth.conf_int(0.1).loc[terms], rtol=1e-4, atol=1e-6)
        assert fit.log_likelihood == pytest.approx(truth.llf)
    if name != "dispersed":
        assert_allclose(rz.mle(model).coef_cov, peer.fit(**options).cov_params().loc[terms, terms], atol=1e-8)


def test_several_targets_have_the_errors_of_each_alone_and_a_joint_covariance():
    model = rz.multivariate("y + other ~ x", DATA)
    for options in ({}, {"cluster": "school"}):
        fit = rz.mle(model, **options)
        assert_allclose(fit.stderr["other"], rz.mle(rz.linear("other ~ x", DATA), **options).stderr)
        gap = rz.mle(rz.linear("I(y - other) ~ x", DATA), **options).stderr["x"]
        assert fit.coef_cov.loc["x", "x"].to_numpy() @ [1, -1] @ [1, -1] == pytest.approx(gap**2)
    residuals = DATA[["y", "other"]] - fit.predict()["mean"]
    assert fit.log_likelihood == pytest.approx(stats.multivariate_normal.logpdf(residuals, cov=fit.cov).sum())


@pytest.mark.parametrize("options", [{"stderr": "robust"}, {"cluster": "school"}])
def test_frequencies_are_repeated_rows(options):
    repeated = DATA.iloc[np.repeat(np.arange(len(DATA)), DATA["copies"])]
    fits = rz.poisson("visits ~ x", DATA, weights="copies"), rz.poisson("visits ~ x", repeated)
    assert_allclose(*(rz.mle(model, **options).stderr for model in fits))


@pytest.mark.filterwarnings("ignore:Dropped")
def test_clusters_follow_the_rows_that_are_used_and_stay_out_of_pickles():
    data = DATA.assign(x=DATA["x"].mask(DATA["copies"] == 3), w=DATA["w"] * (DATA["event"] | (DATA["y"] > -1)))
    used = data[data["x"].notna() & (data["w"] > 0)]
    model, labels = rz.linear("y ~ x", data, weights="w"), data["school"].copy()
    truth = rz.mle(rz.linear("y ~ x", used, weights="w"), cluster="school").stderr
    data.loc[:, "school"] = "edited"
    for cluster in ("school", labels.to_numpy(), labels.sort_index(), used["school"]):
        assert_allclose(rz.mle(model, cluster=cluster).stderr, truth)
    pickled = pickle.dumps(rz.mle(model, cluster="school"))
    assert b"secret" not in pickled
    assert_allclose(pickle.loads(pickled).stderr, truth)
    for cluster, message in [
        ("schol", "school"),
        (labels.mask(labels.index == used.index[4]), f"missing in row {used.index[4]}"),
        ([1, 2], "2 rows"),
        (np.zeros(len(data)), "two clusters"),
    ]:
        with pytest.raises(rz.ModelError, match=message):
            rz.mle(model, cluster=cluster)


def test_sampling_weights_under_least_squares_leave_the_noise_of_a_new_row_alone():
    fit = rz.mle(rz.linear("y ~ x", DATA, sampling_weights="w"))
    truth = smf.wls("y ~ x", DATA, weights=DATA["w"] / DATA["w"].mean()).fit(cov_type="HC1", use_t=True)
    assert_allclose(fit.stderr, truth.bse)
    bands = truth.get_prediction(DATA, weights=np.ones(len(DATA))).summary_frame(0.11).drop(columns="mean_se")
    assert_allclose(fit.predict(DATA), bands)
    assert_allclose(fit.predict(), bands)


@pytest.mark.parametrize(
    ("preset", "response", "density"),
    [
        (rz.logistic, "event", lambda y, eta: stats.bernoulli.logpmf(y, expit(eta))),
        (
            rz.negative_binomial,
            "visits",
            lambda y, eta, size: stats.nbinom.logpmf(y, size, size / (size + np.exp(eta))),
        ),
        (rz.robust, "y", lambda y, eta, nu, sigma: stats.t.logpdf(y, nu, eta, sigma)),
    ],
)
def test_sampling_weights_multiply_the_log_likelihood(preset, response, density):
    fit = rz.mle(preset(f"{response} ~ x", DATA, sampling_weights="w"))
    y, design, weights = DATA[response].to_numpy(), sm.add_constant(DATA["x"].to_numpy()), DATA["w"].to_numpy()

    def rows(point):
        return weights / weights.mean() * density(y, design @ point[:2], *np.exp(point[2:]))

    best = optimize.minimize(lambda point: -rows(point).sum(), np.zeros(2 + len(fit.parameters)), tol=1e-9).x
    influence = approx_fprime(best, rows, centered=True) @ np.linalg.inv(approx_hess(best, lambda v: rows(v).sum()))
    correction = len(y) / (len(y) - len(best)) if preset is rz.robust else 1
    assert_allclose(fit.coef, best[:2], atol=1e-5)
    assert_allclose(fit.stderr, np.sqrt(correction * (influence**2).sum(axis=0))[:2], rtol=1e-3)
    assert fit.log_likelihood == pytest.approx(rows(best).sum())


@pytest.mark.parametrize(
    ("preset", "response", "prior"),
    [
        (rz.linear, "y", priors.Normal(0.1)),
        (rz.robust, "y", priors.Normal(0.1)),
        (rz.logistic, "event", None),
        (rz.poisson, "visits", priors.Laplace()),
    ],
)
def test_the_scale_of_sampling_weights_changes_nothing(preset, response, prior):
    one, other = (
        rz.map_estimate(preset(f"{response} ~ x + other", DATA, prior=prior, sampling_weights=weights))
        for weights in ("w", DATA["w"] / 1e4)
    )
    assert_allclose(one.predict(), other.predict(DATA), rtol=1e-5)
    assert_allclose(one.stderr, other.stderr, rtol=1e-5)


def test_partitioned_sampling_weights():
    whole, parts = (
        rz.mle(rz.poisson("visits ~ x", data, sampling_weights="w")) for data in (DATA, dd.from_pandas(DATA, 3))
    )
    assert_allclose(parts.stderr, whole.stderr)
    assert parts.log_likelihood == pytest.approx(whole.log_likelihood)


@pytest.mark.parametrize(
    "answer",
    [
        rz.sample,
        rz.closed_form,
        rz.Model.to_pymc,
        rz.laplace_approximation,
        lambda model: rz.bayes_factor(model, model),
        lambda model: rz.map_estimate(model, "posterior"),
        lambda model: rz.polynomial("y ~ x", DATA, degree="auto", sampling_weights="w"),
    ],
)
def test_sampling_weights_give_no_posterior(answer):
    with pytest.raises(rz.NoAnswerError, match="not the probability of the data"):
        answer(rz.ridge("y ~ x", DATA, sampling_weights="w"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: rz.mle(rz.poisson("visits ~ x", DATA, sampling_weights="w")),
        lambda: rz.mle(rz.robust("y ~ x", DATA)),
        lambda: rz.mle(rz.logistic("event ~ x", DATA), cluster="school"),
        lambda: rz.map_estimate(rz.poisson("visits ~ x + school", DATA[:60], prior=priors.Laplace()), 3),
    ],
)
def test_an_estimate_keeps_its_answers_without_its_rows(make):
    fit = make()
    light = fit._portable()
    assert_allclose(light.predict(DATA[:60]), fit.predict(DATA[:60]))
    assert_allclose(light.coef_cov, fit.coef_cov)
    assert light.log_likelihood == fit.log_likelihood
