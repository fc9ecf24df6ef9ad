"""PyMC's own functions, given `to_pymc()` and our draws, give what regzoo gives. Nothing here is compiled."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import regzoo as rz
from regzoo import priors
from regzoo.models.graph import graph_by_term

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def table(rows=330, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(50, 9, rows), "u": rng.normal(0, 1e-4, rows), "o": rng.normal(0, 0.3, rows)})
    data["year"], data["w"], data["n"] = (rng.integers(*span, rows) for span in [(1990, 2020), (1, 4), (3, 9)])
    data["g"], data["h"] = [f"g{at % 110}" for at in range(rows)], rng.choice(list("abc"), rows)
    data["y"], data["y2"], data["y3"] = rng.normal(size=(3, rows)) + rng.normal(size=rows)
    return data.assign(k=rng.binomial(data.n, 0.4))


DATA = table()
LEARNED = priors.Normal(priors.HalfNormal(1), relative=True)
MODELS = {
    "flat": lambda: rz.linear("y ~ x * u + h", DATA, weights="w", offset="o"),
    "intercept alone": lambda: rz.linear("y ~ 1", DATA),
    "several scales": lambda: rz.linear("y ~ 0 + x + h + u", DATA, prior={"h": LEARNED, "x": priors.Laplace()}),
    "horseshoe": lambda: rz.horseshoe("y ~ x + u + h", DATA),
    "custom": lambda: rz.robust("y ~ x + u", DATA, prior=priors.Custom("HalfNormal", 2), weights="w"),
    "firth": lambda: rz.logistic("k ~ x + h", DATA, trials="n", weights="w", prior=priors.Jeffreys()),
    "billions": lambda: rz.negative_binomial("k ~ x", DATA.assign(k=DATA.k * 3e9)),
    "pcr": lambda: rz.pcr("y ~ x + u + year", DATA, components=2),
    "cubic": lambda: rz.polynomial("y ~ x", DATA, degree=3, prior=priors.ElasticNet(0.5)),
    "powers of years": lambda: rz.polynomial("y ~ year", DATA, degree=8),
    "targets": lambda: rz.multivariate("y + y2 + y3 ~ x + u", DATA, prior=LEARNED, weights="w"),
    "levels": lambda: rz.poisson("k ~ g + x:g + u", DATA, offset="o", weights="w"),
    "levels and targets": lambda: rz.multivariate("y + y2 ~ g + x", DATA, covariance="diagonal"),
}


def points(model, count=3):
    """A posterior made of arbitrary values, since what holds at any point holds for the draws of any engine."""
    rng = np.random.default_rng(0)
    shapes = {own.name: (own.size,) if own.dimension else () for own in model.learned}
    parameters = {name: rng.uniform(0.3, 0.6, (1, count, *shape)) for name, shape in shapes.items()}
    return rz.Posterior(model, "given", rng.uniform(0.01, 0.1, (1, count, *model.predictor.shape)), parameters)


@pytest.mark.parametrize("name", MODELS)
def test_log_likelihood_is_ours_and_samplers_see_the_density_by_term(name):
    model = MODELS[name]()
    posterior, graph, by_term = points(model), model.to_pymc(), graph_by_term(model)
    extra = {"theta"} if name == "powers of years" else set()
    assert set(posterior.idata.posterior) == {"coef", *posterior.parameters, *extra}
    theirs = pm.compute_log_likelihood(posterior.idata, model=graph, extend_inferencedata=False, progressbar=False)
    assert_allclose(theirs["y"], rz.log_likelihood(posterior).log_likelihood["y"], rtol=1e-8)

    # Both graphs have the same free numbers in the same order, so NUTS cannot tell them apart.
    free = np.random.default_rng(1).normal(0, 0.1, 1000)
    results = []
    for own in (graph, by_term):
        outputs = [own.logp(), *own.replace_rvs_by_values([own["coef"]])]
        start = pm.blocking.DictToArrayBijection.map(own.initial_point())
        point = pm.blocking.DictToArrayBijection.rmap(start._replace(data=start.data + free[: len(start.data)]))
        results.append(pm.compile(own.value_vars, outputs)(**point))
    for ours, expected in zip(*results, strict=True):
        assert np.isfinite(expected).all()
        assert_allclose(ours, expected, rtol=1e-8)


@pytest.mark.parametrize("name", ["several scales", "horseshoe", "custom", "targets", "levels"])
def test_a_starting_value_of_coef_is_kept(name):
    model = MODELS[name]()
    graph, draws = model.to_pymc(), points(model).idata.posterior
    wanted = {name: values.to_numpy()[0, 0] for name, values in draws.items()}
    start = pm.initial_point.make_initial_point_fn(model=graph, overrides=wanted, return_transformed=False)(0)
    for name, value in wanted.items():
        assert_allclose(start[name], value, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("name", ["several scales", "firth", "targets"])
def test_log_prior_is_ours_up_to_a_constant(name):
    posterior = points(MODELS[name]())
    theirs = pm.stats.compute_log_prior(posterior.idata.copy(), model=posterior.model.to_pymc(), progressbar=False)
    totals = [
        sum(values.to_numpy().reshape(3, -1).sum(axis=1) for values in tree.log_prior.values())
        for tree in (theirs, rz.log_prior(posterior))
    ]
    assert np.ptp(totals[0] - totals[1]) < 1e-8


@pytest.mark.parametrize("formula", ["k ~ x + h", "k ~ x + g"])
def test_set_data_replaces_the_design_offset_trials_weights_and_response(formula):
    model, new = rz.logistic(formula, DATA, trials="n", weights="w", offset="o"), table(7, seed=1)
    new["n"] *= 1000
    posterior = points(model)
    eta = posterior.flat_theta[:, 0] @ model.design(new).to_numpy().T + new.o.to_numpy()
    with model.to_pymc():
        data = {"Z": model.design(new), "offset": new.o, "trials": new.n, "weights": new.w, "y_data": new.k}
        pm.set_data(data, coords={"obs": new.index})
        drawn = pm.sample_posterior_predictive(posterior.idata, random_seed=1, progressbar=False)
        scored = pm.compute_log_likelihood(posterior.idata.copy(), progressbar=False)
    truth = stats.binom(new.n.to_numpy(), special.expit(eta))
    assert np.abs((drawn.posterior_predictive["y"][0] - truth.mean()) / truth.std()).max() < 4
    assert_allclose(scored.log_likelihood["y"][0], new.w.to_numpy() * truth.logpmf(new.k))


def test_predictions_from_real_draws_follow_new_precision_weights():
    model, new = rz.ridge("y ~ x + h", DATA, weights="w", offset="o"), table(4, seed=1).assign(w=[0.01, 1, 9, 400])
    posterior = rz.sample(model, 250, seed=1, diagnose=False)
    with model.to_pymc():
        pm.set_data({"Z": model.design(new), "offset": new.o, "weights": new.w}, coords={"obs": new.index})
        drawn = pm.sample_posterior_predictive(posterior.idata, predictions=True, random_seed=1, progressbar=False)
    y, ours = drawn.predictions["y"], posterior.predict(new, prob=0.8)
    for share, bound in [(0.1, "lower"), (0.9, "upper")]:
        assert_allclose((y < ours[bound].to_numpy()).mean(("chain", "draw")), share, atol=0.04)


def test_the_prior_of_coef_can_be_drawn():
    prior = priors.Normal(priors.HalfNormal(1))
    model = rz.linear("y ~ x + u", DATA, prior=prior, intercept_prior=priors.Normal(2, loc=7), sigma=1.0)
    drawn = pm.sample_prior_predictive(500, model=model.to_pymc(), random_seed=1).prior
    slopes = drawn["coef"][0, :, 1:] * DATA[["x", "u"]].std(ddof=0).to_numpy() / drawn["scale"][0]
    assert stats.kstest(slopes.to_numpy().ravel(), "norm").pvalue > 1e-3
    assert stats.kstest(drawn["intercept"][0], stats.norm(7, 2).cdf).pvalue > 1e-3
