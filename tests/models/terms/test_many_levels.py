"""Indexed columns give the answers of dense ones, in memory that grows with rows plus levels."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import regzoo as rz
from regzoo import priors
from regzoo.models.formula import coding, indexing
from tests.support import assert_agrees, draws_of, summaries


def table(rows=400, levels=22, seed=0):
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(np.arange(rows) % levels), rng.integers(20, size=rows)
    data = pd.DataFrame(
        {"x": rng.normal(2000, 3, rows), "w": rng.uniform(0.5, 2, rows), "k": rng.choice(list("pq"), rows)}
    )
    eta = 0.1 * (data.x - 2000) + rng.normal(0, 0.5, levels)[g] + rng.normal(0, 0.3, 20)[h]
    return data.assign(
        g=pd.Categorical(g),
        h=pd.Categorical(h),
        y=eta + rng.normal(size=rows),
        y2=rng.normal(size=rows) - eta,
        count=rng.poisson(np.exp(1 + eta)),
        won=rng.random(rows) < special.expit(eta),
    )


DATA = table()


@pytest.fixture
def both(monkeypatch):
    """A model on dense columns, and the same on indexed ones."""

    def declare(preset, formula, data=DATA, **options):
        monkeypatch.setattr(indexing, "MANY_LEVELS", 10**9)
        dense = preset(formula, data, **options)
        monkeypatch.setattr(indexing, "MANY_LEVELS", coding.SEVERAL_LEVELS)
        indexed = preset(formula, data, **options)
        assert indexed.encoder.indexed
        assert list(indexed.terms) == list(dense.terms)
        return dense, indexed

    return declare


def assert_same(dense, indexed, *names):
    for name in names:
        assert_allclose(getattr(indexed, name), getattr(dense, name), rtol=2e-5, atol=1e-7)
    assert_allclose(indexed.predict(DATA[:30]), dense.predict(DATA[:30]), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("right", ["x + g", "g + x + h + k", "0 + g + x", "g * x", "g / x + h", "k * g", "g + x:k"])
@pytest.mark.parametrize("preset", [rz.linear, rz.ridge, rz.lasso])
def test_least_squares(both, preset, right):
    assert_same(*map(rz.mle, both(preset, f"y ~ {right}", weights="w")), "coef", "stderr", "sigma")


@pytest.mark.parametrize(
    ("preset", "formula", "options"),
    [
        (rz.poisson, "count ~ x + g + h", {"offset": "log(w)"}),
        (rz.negative_binomial, "count ~ x + g", {"dispersion": 0.1}),
        (rz.robust, "y ~ x + g", {"nu": 8}),
        (rz.polynomial, "y ~ w + g + x", {"degree": 2}),
        (rz.multivariate, "y + y2 ~ x + g", {}),
    ],
)
def test_the_mle_and_the_default_map(both, preset, formula, options):
    models = both(preset, formula, **options)
    assert_same(*map(rz.mle, models), "coef", "stderr")
    assert_same(*map(rz.map_estimate, models), "coef")


@pytest.mark.parametrize("preset", [rz.ridge, rz.lasso, rz.elastic_net])
@pytest.mark.parametrize("likelihood", [rz.likelihoods.Normal(), rz.likelihoods.Poisson()], ids=repr)
def test_penalised_fits_and_paths(both, preset, likelihood):
    models = both(preset, "count ~ x + g + h", likelihood=likelihood)
    dense, indexed = (rz.map_estimate(model, 30.0) for model in models)
    assert_allclose(indexed.coef, dense.coef, rtol=1e-6, atol=1e-8)
    assert (indexed.coef == 0).equals(dense.coef == 0)
    assert_allclose(indexed.weights().sort_index(), dense.weights().sort_index(), atol=1e-7)
    assert_allclose(*(rz.path(model, [100, 10]).coef for model in models), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("preset", [rz.linear, rz.ridge])
def test_closed_forms_and_exact_draws(both, preset):
    dense, indexed = both(preset, "y ~ x + g + h", weights="w")
    exact = rz.closed_form(dense)
    assert_same(exact, rz.closed_form(indexed), "mean", "sd")
    assert_agrees(draws_of(rz.sample(indexed, seed=0), "coef"), exact.mean, exact.sd)


def test_a_logistic_posterior(both):
    dense, indexed = (rz.sample(model, seed=0) for model in both(rz.logistic, "won ~ x + g"))
    assert indexed.method == "gibbs"
    assert_agrees(draws_of(indexed, "coef"), *summaries(draws_of(dense, "coef")))
    assert rz.loo(indexed).elpd == pytest.approx(rz.loo(dense).elpd, abs=1)


def test_interactions_depend_on_neither_the_zero_nor_the_reference_level(both):
    moved = DATA.assign(x=DATA.x - 2000, g=DATA.g.cat.reorder_categories(range(21, -1, -1)))
    fits = [rz.map_estimate(both(rz.logistic, "won ~ x * g", data)[1]) for data in (DATA, moved)]
    assert_allclose(*(fit.predict()["mean"] for fit in fits), atol=1e-6)


def test_partitions_and_simulation(both):
    dense, indexed = both(rz.linear, "y ~ x * g + h", dd.from_pandas(DATA, 3))
    assert_same(rz.mle(dense), rz.mle(indexed), "coef", "stderr")
    coef = rz.mle(dense).coef
    assert_allclose(*(rz.simulate(model, coef, DATA, sigma=1, seed=0) for model in (dense, indexed)))


def test_refusals_name_the_columns(both):
    with pytest.raises(rz.RankError, match=r"'size', 'g\[T.3\]' are collinear"):
        rz.mle(both(rz.ridge, "y ~ x + size + g", DATA.assign(size=(DATA.g == 3) * 2.0))[1])
    for level, named in ((3, r"'g\[T.3\]' picks"), (0, "together pick")):
        with pytest.raises(rz.SeparationError, match=named):
            rz.mle(both(rz.poisson, "count ~ x + g", DATA.assign(count=DATA["count"] * (DATA.g != level)))[1])
    with pytest.raises(rz.ImproperPosteriorError, match="residual is zero"):
        rz.sample(both(rz.linear, "y ~ x + g", DATA.assign(y=DATA.g.cat.codes / 7))[1])


def test_the_graph_has_the_same_predictor(both):
    for model in (both(rz.ridge, "y ~ x * g + h")[1], both(rz.multivariate, "y + y2 ~ g", prior=priors.Flat())[1]):
        graph, fit = model.to_pymc(), rz.mle(model)
        at = {graph["coef"]: fit.coef.to_numpy()}
        mean = graph["y"].owner.op.dist_params(graph["y"].owner)[0]
        assert_allclose(mean.eval(at, mode="FAST_COMPILE"), fit.predict()["mean"], atol=1e-8)


def test_memory_grows_with_rows_plus_levels():
    data = table(30_000, 5_000)
    tracemalloc.start()
    fit = rz.mle(rz.linear("y ~ x + g", data))
    stderr, peak = fit.stderr["x"], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    within = data[["x", "y"]] - data.groupby("g")[["x", "y"]].transform("mean")
    slope = within.x @ within.y / (within.x @ within.x)
    assert fit.coef["x"] == pytest.approx(slope)
    assert stderr**2 == pytest.approx(((within.y - slope * within.x) ** 2).sum() / (25_000 - 1) / (within.x @ within.x))
