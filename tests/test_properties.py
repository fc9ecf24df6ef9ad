"""Changes of units and of order change no prediction."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.support import make

quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10**6)
FITS = {
    "least squares": ("normal", 4, lambda x, y: rz.mle(rz.linear(x, y))),
    "polynomial": ("normal", 2, lambda x, y: rz.mle(rz.polynomial(x, y, degree=5))),
    "polynomial ridge": (
        "normal",
        2,
        lambda x, y: rz.closed_form(rz.polynomial(x, y, degree=4, prior=priors.Normal(1, relative=True))),
    ),
    "pcr": ("normal", 5, lambda x, y: rz.closed_form(rz.pcr(x, y, components=2))),
    "ridge posterior": ("normal", 50, lambda x, y: rz.closed_form(rz.ridge(x, y))),
    "ridge by cv": ("normal", 5, lambda x, y: rz.map_estimate(rz.ridge(x, y))),
    "tall lasso by cv": ("normal", 3, lambda x, y: rz.map_estimate(rz.lasso(x, y))),
    "wide lasso by cv": ("normal", 45, lambda x, y: rz.map_estimate(rz.lasso(x, y))),
    "lasso": ("normal", 8, lambda x, y: rz.map_estimate(rz.lasso(x, y, scale=0.1))),
    "robust": ("heavy", 3, lambda x, y: rz.map_estimate(rz.robust(x, y))),
    "logistic": ("binary", 4, lambda x, y: rz.map_estimate(rz.logistic(x, y))),
    "logistic by cv": ("binary", 4, lambda x, y: rz.map_estimate(rz.logistic(x, y, prior=priors.Laplace()))),
    "firth": ("binary", 4, lambda x, y: rz.map_estimate(rz.logistic(x, y, prior=priors.Jeffreys()))),
    "poisson": ("count", 4, lambda x, y: rz.mle(rz.poisson(x, y))),
}


@pytest.mark.parametrize("name", FITS)
@settings(quick, max_examples=6)
@given(seed=seeds)
def test_units_and_order_change_no_prediction(name, seed):
    kind, columns, fit = FITS[name]
    rng, (x, y) = np.random.default_rng(seed), make(40, columns, seed, kind)
    stretch = rng.choice([-1, 1], columns) * 10.0 ** rng.uniform(-8, 8, columns)
    moved = ((x + rng.uniform(-1e4, 1e4, columns)) * stretch)[:, rng.permutation(columns)]
    shift, gain = (rng.uniform(-1e4, 1e4), 10.0 ** rng.uniform(-8, 8)) if kind in ("normal", "heavy") else (0, 1)
    order = rng.permutation(40)
    changed = fit(moved[order], ((y + shift) * gain)[order]).predict(moved) / gain - shift
    assert_allclose(changed, fit(x, y).predict(x), atol=2e-6)


@quick
@given(seed=seeds, rows=st.integers(5, 40), columns=st.integers(1, 60), share=st.floats(0.001, 1.2))
def test_lasso_meets_its_optimality_conditions(seed, rows, columns, share):
    x, y = make(rows, columns, seed)
    centred = x - x.mean(axis=0)
    penalty = share * np.abs(centred.T @ y).max()
    coef = rz.map_estimate(rz.lasso(x, y, standardize=False), penalty).coef.to_numpy()[1:]
    slope = centred.T @ (y - centred @ coef)
    assert np.abs(slope).max() <= penalty * (1 + 1e-7)
    assert_allclose(slope[coef != 0], penalty * np.sign(coef[coef != 0]), rtol=1e-7)


@quick
@given(seed=seeds, digits=st.integers(0, 8))
def test_many_rows_keep_their_digits_however_ill_conditioned(seed, digits):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((30_000, 6))
    x[:, 5] = x[:, 4] + 10.0**-digits * x[:, 5]
    coef = rz.mle(rz.linear(x + 50, x @ np.arange(1, 7))).coef.to_numpy()
    assert_allclose(coef[1:], np.arange(1, 7), atol=10.0 ** (digits - 12))
