"""NUTS on the PyMC graph, against the closed forms and the other engines. Each model costs a compilation."""

import numpy as np
import pymc as pm
import pytest

import regzoo as rz
from regzoo import priors
from tests.support import D4, assert_agrees, draws_of, make, summaries


def test_plain_pm_sample_gives_our_posterior():
    model = rz.ridge(*make(15, 3))
    with model.to_pymc():
        trace = pm.sample(1500, chains=4, random_seed=1, progressbar=False, quiet=True, target_accept=0.95)
    exact = rz.closed_form(model)
    assert list(trace.posterior["term"]) == list(model.terms)
    assert_agrees(draws_of(trace, "coef"), exact.mean, exact.sd)
    assert_agrees(draws_of(trace, "sigma"), *summaries(draws_of(rz.sample(model, seed=1), "sigma")))


def test_compare_by_nuts_on_calendar_years():
    model = rz.linear("y ~ x", D4.assign(x=D4.x + 2000), sigma=1.0, standardize=False)
    comparison = rz.compare(model, seed=1, method="nuts")
    assert comparison.posterior.method == "nuts"
    assert_agrees(draws_of(comparison.posterior, "coef"), [-1599.5, 0.8], comparison.closed_form.sd)
    assert comparison.table["gap_mcse"].abs().max() < 4
    assert np.array_equal(comparison.posterior.theta, rz.sample(model, seed=1, method="nuts").theta)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: rz.multivariate(*make(20, 2, targets=3), prior=priors.Laplace(priors.Gamma(4, 10), relative=True)),
        lambda: rz.logistic(*make(40, 3, kind="binary"), prior=priors.Jeffreys()),
        lambda: rz.elastic_net(*make(15, 3), scale=0.3, prior={"x2": priors.Normal(0.2, loc=1, per="sd")}),
        lambda: rz.robust("stackloss ~ .", rz.load_dataset("stackloss")),
    ],
    ids=["multivariate laplace", "firth", "elastic net per term", "robust"],
)
def test_fast_engines_agree_with_nuts(declare):
    model = declare()
    fast, nuts = (rz.sample(model, 2000, seed=1, method=method, diagnose=False) for method in ("auto", "nuts"))
    assert fast.method != "nuts"
    assert set(fast.idata.posterior) == set(nuts.idata.posterior)
    for name in fast.idata.posterior:
        assert_agrees(draws_of(fast, name), *summaries(draws_of(nuts, name)))


def test_custom_prior_is_sampled_at_once():
    x, y = make(12, 1)
    posterior = rz.sample(rz.linear(x, y, prior=priors.Custom(pm.Normal, mu=0.1, sigma=0.3), sigma=1.0), seed=1)
    exact = rz.closed_form(rz.linear(x, y, prior=priors.Normal(0.3, loc=0.1), sigma=1.0))
    assert posterior.method == "nuts"
    assert_agrees(draws_of(posterior, "coef"), exact.mean, exact.sd)
