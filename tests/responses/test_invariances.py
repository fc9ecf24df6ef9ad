"""Nothing that says the same of the data changes an answer."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.responses.kinds import BY_NAME, KINDS, table

D = table(90)
every_kind = pytest.mark.parametrize("kind", KINDS, ids=str)


def means(model, new=None):
    return rz.map_estimate(model).predict(D.head(3) if new is None else new.head(3))["mean"]


@every_kind
def test_the_units_and_zero_of_a_predictor_and_the_order_of_rows(kind):
    moved = D.assign(x=2000 + 7 * D.x)
    assert_allclose(means(kind.model(moved[::-1]), moved), means(kind.model(D)), rtol=1e-5)


@pytest.mark.parametrize("name", ["categorical", "ordinal", "zero", "censored zero"])
def test_rows_against_frequencies(name):
    kind, counts = BY_NAME[name], np.arange(len(D)) % 3 + 1
    weighted, repeated = kind.model(D, weights=counts), kind.model(D.loc[D.index.repeat(counts)])
    assert_allclose(rz.map_estimate(weighted).summary(), rz.map_estimate(repeated).summary(), rtol=1e-4)


@pytest.mark.parametrize("name", ["sigma", "robust sigma", "censored", "censored sigma"])
@pytest.mark.parametrize("prior", [None, priors.Laplace(0.1, relative=True)], ids=["default", "lasso"])
def test_the_units_of_the_response(name, prior):
    kind = BY_NAME[name]
    for unit in (1e-6, 1e7):
        scaled = D.assign(y=unit * (D.y + 3), clipped=unit * (D.clipped + 3))
        assert_allclose(means(kind.model(scaled, prior=prior)) / unit - 3, means(kind.model(D, prior=prior)), atol=1e-5)


def test_reversing_the_levels():
    forward, backward = (means(rz.ordinal("rating ~ x", D, order=order)) for order in ([0, 1, 2, 3], [3, 2, 1, 0]))
    assert_allclose(backward[forward.columns], forward, rtol=1e-6)


@pytest.mark.parametrize("prior", [None, priors.Laplace(0.2)], ids=["default", "lasso"])
def test_the_order_of_classes(prior):
    other = D.assign(party=pd.Categorical(D.party, ["c", "a", "b"]))
    first, second = (means(rz.categorical("party ~ x + C(g)", d, prior=prior)) for d in (D, other))
    assert_allclose(second[first.columns], first, rtol=1e-5)


@pytest.mark.parametrize("name", ["categorical", "ordinal", "censored sigma", "zero"])
def test_partitions(name):
    kind = BY_NAME[name]
    whole, parts = (rz.map_estimate(kind.model(d)) for d in (D, dd.from_pandas(D, npartitions=2)))
    assert_allclose(parts.summary(), whole.summary(), rtol=1e-4)


def test_a_row_that_lacks_a_further_predictor_is_dropped_from_both():
    gappy = D.assign(z=D.x.where(D.index > 4))
    with pytest.warns(UserWarning, match="Dropped 5 rows"):
        model = rz.linear("y ~ x", gappy, sigma="~ z")
    assert_allclose(rz.mle(model).summary(), rz.mle(rz.linear("y ~ x", D[5:], sigma="~ x")).summary())


def test_two_classes_or_levels_are_logistic_regression():
    d = D.assign(high=(D.y > 0).astype(int))
    plain = rz.mle(rz.logistic("high ~ x", d))
    assert_allclose(rz.mle(rz.categorical("high ~ x", d)).summary(), plain.summary(), rtol=1e-6)
    ordered = rz.mle(rz.ordinal("high ~ x", d))
    assert_allclose([-ordered.cutpoints.item(), *ordered.coef], plain.coef, rtol=1e-6)


def test_a_factor_of_many_levels_is_the_same_indexed_or_dense():
    d = table(3000, levels=100)
    indexed = rz.categorical("party ~ x + C(g)", d, prior=priors.Normal(0.05))
    dense = rz.categorical("party ~ x + C(g)", d, prior=priors.Normal(0.05), intercept_prior=priors.Normal(1e4))
    assert indexed.coordinates.levels
    assert not dense.coordinates.levels
    assert_allclose(means(indexed), means(dense), rtol=1e-5)


def test_a_prior_check_counts_frequencies():
    model = rz.ordinal("y ~ 1", {"y": [0, 1, 2], "n": [70, 20, 10]}, weights="n")
    ax = rz.plots.predictive(rz.prior_predictive(model, 20, seed=0), ax=Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), [0.7, 0.2, 0.1])


@pytest.mark.parametrize(("dtype", "order"), [("float64", 0.1 * np.arange(4)), ("float32", [0, 0.1, 0.2, 0.3])])
def test_levels_that_differ_from_the_order_by_rounding(dtype, order):
    y = np.repeat([0, 0.1, 0.2, 0.3], [2, 3, 4, 1]).astype(dtype)
    cutpoints = rz.mle(rz.ordinal("y ~ 1", {"y": y}, order=order)).cutpoints
    assert cutpoints.to_numpy() == pytest.approx(np.log([2 / 8, 1, 9]), abs=1e-6)
