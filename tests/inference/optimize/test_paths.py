"""Paths and tuned penalties, judged by the optimality conditions, which the tests work out for themselves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import regzoo as rz
from regzoo import priors
from regzoo.inference.density.row_sums import RowSums
from regzoo.inference.optimize.paths import Penalties
from regzoo.inference.optimize.working_set import path_search

RAW = {"standardize": False}


def sparse_problem(rows, columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    return x, x[:, 0] - x[:, 1] + 0.5 * x[:, 2], rng


def assert_optimal(x, residual, slopes, l1, l2=0.0):
    pull = (residual @ x - l2 * slopes) / l1
    assert_allclose(pull[slopes != 0], np.sign(slopes[slopes != 0]), atol=1e-5)
    assert np.abs(pull).max() < 1 + 1e-5


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.sampled_from([(40, 120), (60, 60), (300, 25)]),
    st.sampled_from(["logistic", "poisson"]),
    st.sampled_from([1.0, 0.5]),
    st.booleans(),
    st.integers(0, 1000),
)
def test_every_point_of_a_path_is_optimal(shape, family, l1_ratio, intercept, seed):
    x, eta, rng = sparse_problem(*shape, seed)
    mean, weights = expit if family == "logistic" else np.exp, rng.integers(1, 4, len(x))
    y = rng.binomial(1, expit(eta)) if family == "logistic" else rng.poisson(np.exp(eta / 2))
    prior = priors.Laplace() if l1_ratio == 1 else priors.ElasticNet(l1_ratio=l1_ratio)
    path = rz.path(getattr(rz, family)(x, y, prior=prior, weights=weights, intercept=intercept, **RAW), 25)
    design = np.column_stack([np.ones(len(x)), x]) if intercept else x
    for penalty, coef in zip(path.penalties, path.coef.to_numpy(), strict=True):
        residual = weights * (y - mean(design @ coef))
        assert_optimal(x, residual, coef[int(intercept) :], l1_ratio * penalty, (1 - l1_ratio) * penalty)
    slopes = path.coef.to_numpy()[:, int(intercept) :]
    assert not slopes[0].any()
    assert slopes[1].any()


def test_a_column_that_the_working_set_lacks_is_let_in():
    x, _, rng = sparse_problem(200, 30, 0)
    # The second column says nothing of the response until the first is in the model.
    signal, nuisance = rng.standard_normal((2, 200))
    y = rng.binomial(1, expit(3 * signal))
    nuisance -= np.polyval(np.polyfit(y, nuisance, 1), y)
    x[:, 0], x[:, 1], x[:, 2:] = signal + nuisance, nuisance, 0.1 * x[:, 2:]
    model = rz.logistic(x, y, prior=priors.Laplace(), **RAW)
    theta = path_search(RowSums(model), {}, ridge=False).mode(Penalties(model)(5.0), np.zeros(31), 1e-5)
    coef = model.coordinates.to_coef(theta)
    assert coef[2] < -1
    assert_optimal(x, y - expit(coef[0] + x @ coef[1:]), coef[1:], 5.0)


@pytest.mark.parametrize("prior", [priors.Laplace(), priors.Normal()])
def test_the_path_follows_a_rare_separated_column(prior):
    x, eta, rng = sparse_problem(5000, 5, 1)
    y = rng.binomial(1, expit(eta))
    x[:, 4] = 0
    x[np.flatnonzero(y)[:2], 4] = 1
    model = rz.logistic(x, y, prior=prior, **RAW)
    path = rz.path(model, np.geomspace(1, 1e-3, 30))
    assert_allclose(path.coef.iloc[-1], rz.map_estimate(model, 1e-3).coef, atol=1e-5)


def test_penalties_may_repeat_and_leap():
    x, eta, rng = sparse_problem(50, 80, 2)
    y, penalties = rng.poisson(np.exp(eta / 2)), [0.5, 40, 40, 39.999, 1e4, 3, 3, 2.9]
    coefs = rz.path(rz.poisson(x, y, prior=priors.Laplace(), **RAW), penalties).coef.to_numpy()
    for penalty, coef in zip(penalties, coefs, strict=True):
        assert_optimal(x, y - np.exp(coef[0] + x @ coef[1:]), coef[1:], penalty)


def test_a_path_seldom_works_out_the_information(monkeypatch):
    x, eta, rng = sparse_problem(3000, 12, 3)
    model, calls, expand = rz.logistic(x, rng.binomial(1, expit(eta)), prior=priors.Laplace()), [], RowSums.expand
    monkeypatch.setattr(RowSums, "expand", lambda *arguments: calls.append(1) or expand(*arguments))
    rz.path(model, 100)
    assert len(calls) < 50


@pytest.mark.parametrize("effects", [3, 130])
def test_many_spare_rows_get_the_least_generalised_cross_validation_of_the_whole_path(effects):
    x, _, rng = sparse_problem(650, 130, 4)
    y = x[:, :effects] @ rng.standard_normal(effects) + rng.standard_normal(650)
    model = rz.lasso(x, y, **RAW)
    path, fit = rz.path(model), rz.map_estimate(model)
    coef = path.coef.to_numpy()
    scores = ((y - coef[:, :1] - coef[:, 1:] @ x.T) ** 2).sum(axis=1) / (650 - np.count_nonzero(coef, axis=1)) ** 2
    assert "generalised" in fit.note
    assert fit.penalty == pytest.approx(path.penalties[np.argmin(scores)])
    assert "10-fold" in rz.map_estimate(rz.lasso(x[:100, :20], y[:100])).note
