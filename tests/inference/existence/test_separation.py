"""Separation is refused exactly when there is some."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import regzoo as rz
from regzoo import priors
from tests.inference.existence.tables import frame
from tests.support import make


def test_separation_by_a_combination_names_it():
    data = frame(3000).assign(
        y=lambda d: d.a / d.a.std() + d.c / d.c.std() > (d.a / d.a.std() + d.c / d.c.std()).median()
    )
    with pytest.raises(rz.SeparationError, match="'a', 'c' together"):
        rz.mle(rz.logistic("y ~ a + c", data))


def test_separation_of_a_rare_level_among_rare_events():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.standard_normal(5000), "rare": np.arange(5000) < 2, "y": rng.random(5000) < 0.002})
    data.loc[data.rare, "y"] = True
    for answer in (rz.mle, rz.sample):
        with pytest.raises(rz.SeparationError, match=": 'rare' picks"):
            answer(rz.logistic("y ~ x + rare", data, prior=priors.Flat()))


@pytest.mark.parametrize("seed", range(40))
def test_the_mle_is_refused_exactly_when_a_linear_program_finds_separation(seed):
    x, y = make(14, 3, seed, "binary")
    x = np.round(x / x.std(axis=0)) if seed % 2 else x
    signed = np.column_stack([np.ones(14), x]) * (2 * y - 1)[:, None]
    # There is overlap if positive weights make the signed rows sum to zero.
    overlap = linprog(np.zeros(14), A_eq=signed.T, b_eq=np.zeros(4), bounds=(1, None)).status == 0
    if overlap:
        assert np.abs(signed.T @ np.abs(y - rz.mle(rz.logistic(x, y)).predict()["mean"])).max() < 1e-6
    else:
        with pytest.raises(rz.SeparationError):
            rz.mle(rz.logistic(x, y))


@pytest.mark.parametrize("preset", [rz.poisson, rz.negative_binomial])
def test_counts_that_are_all_zero(preset):
    data = frame(kind="count").assign(g=list("pq") * 20)
    data.loc[data.g == "q", "y"] = 0
    with pytest.raises(rz.SeparationError, match=r": 'g\[T.q\]'"):
        rz.mle(preset("y ~ a + g", data))
    assert rz.map_estimate(preset("y ~ a + g", data)).coef["g[T.q]"] < -2
    with pytest.raises(rz.SeparationError, match="intercept_prior"):
        rz.sample(preset("y ~ a", data.assign(y=0)))
