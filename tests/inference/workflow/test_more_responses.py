"""Checking and comparing models of classes, further predictors and censored responses."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

import regzoo as rz
from regzoo.inference.results.recorded import as_recorded

sample = partial(rz.sample, seed=0, draws=150, progress=False, diagnose=False)
rng = np.random.default_rng(0)
X = rng.normal(size=120)
DATA = pd.DataFrame({"x": X, "y": np.exp(X / 2 + rng.normal(size=120) / 2), "copies": rng.integers(1, 4, 120)})
LEVELS = ["low", "mid", "high"]
DATA["level"] = np.array(LEVELS)[np.digitize(X + rng.logistic(size=120), [-1, 1])]
DATA["capped"], DATA["side"] = DATA["y"].clip(upper=2), np.where(DATA["y"] > 2, "right", "none")


def test_classes_and_ordered_levels_are_ranked_whatever_their_orders():
    fits = {"classes": rz.categorical("level ~ x", DATA), "ordered": rz.ordinal("level ~ x", DATA, order=LEVELS)}
    fits = {name: sample(model) for name, model in fits.items()}
    assert np.ptp(rz.rank(fits)["elpd"]) < 3
    shuffled = sample(rz.categorical("level ~ x", DATA.assign(level=DATA["level"].to_numpy()[::-1])))
    with pytest.raises(rz.ModelError, match="responses differ"):
        rz.rank(fits | {"shuffled": shuffled})


def test_censored_models_are_ranked_only_under_the_same_censoring():
    tobit, logged = (sample(rz.linear(f"{y} ~ x", DATA, censored="side")) for y in ("capped", "log(capped)"))
    with pytest.raises(rz.ModelError, match="censoring differs"):
        rz.rank({"tobit": tobit, "plain": sample(rz.linear("capped ~ x", DATA))})
    jacobian = -np.log(DATA["y"][DATA["side"] == "none"]).sum()
    ranked = rz.rank({"tobit": tobit, "logged": logged})
    assert ranked.loc["logged", "elpd"] == pytest.approx(rz.loo(logged).elpd + jacobian)
    replicates = rz.posterior_predictive(logged, seed=0)["posterior_predictive"]["y"].to_numpy()
    assert replicates.max() == pytest.approx(np.log(2))
    assert np.mean(replicates == replicates.max()) == pytest.approx(np.mean(DATA["side"] == "right"), abs=0.04)
    assert rz.posterior_predictive(tobit, seed=0, new=DATA)["predictions"]["y"].max() > 2


def test_frequencies_of_amounts_are_left_out_as_rows_are():
    counted = sample(rz.gamma("y ~ x", DATA, weights="copies"))
    written_out = sample(rz.gamma("y ~ x", DATA.loc[DATA.index.repeat(DATA["copies"])]))
    assert_allclose(rz.loo(counted).elpd_i, rz.loo(written_out).elpd_i, atol=0.05)
    with pytest.raises(rz.ModelError, match="how often"):
        rz.rank({"counted": counted, "once": sample(rz.gamma("y ~ x", DATA))})


@pytest.mark.parametrize("side", [1, -1])
def test_replicates_meet_bounds_like_those_that_censored_the_data(side):
    rng = np.random.default_rng(1)
    value, bound = rng.normal(size=(2, 4000))
    rows = pd.DataFrame({"y": side * np.minimum(value, bound)})
    rows["side"] = np.where(value > bound, "right" if side > 0 else "left", "none")
    replicate = as_recorded(rz.linear("y ~ 1", rows, censored="side"), rng.normal(size=(1, 4000)), rng)[0]
    assert stats.kstest(side * replicate, lambda at: 1 - stats.norm.sf(at) ** 2).pvalue > 0.01


@pytest.mark.filterwarnings("ignore::regzoo.ConvergenceWarning")
def test_a_comparison_shows_classes_and_the_cutpoints_of_an_empty_level():
    model = rz.ordinal("level ~ 1", DATA, order=["low", "mid", "rare", "high"])
    comparison = rz.compare(model, seed=0, progress=False)
    below = [np.mean(DATA["level"] == "low"), *[np.mean(DATA["level"] != "high")] * 2]
    assert_allclose(expit(comparison.parameters["mle"]), below, rtol=1e-5)
    assert_allclose(expit(comparison.parameters[["map", "posterior_mean"]].T), [below] * 2, atol=0.02)
    assert "posterior" in comparison.contents()[1][0]
    classes = rz.compare(sample(rz.categorical("level ~ x", DATA)))
    assert classes.table.loc[("x", "mid"), "mle"] == classes.mle.coef.loc["x", "mid"]
    assert classes.parameters.empty


def test_simulation_takes_classes_cutpoints_and_further_coefficients():
    new = pd.DataFrame({"x": np.ones(20_000)})
    simulate = partial(rz.simulate, new=new, seed=0)
    coef = pd.DataFrame({"mid": [1.0, 0.0], "low": [0.0, -1.0]}, ["Intercept", "x"])
    drawn = simulate(rz.categorical("level ~ x", DATA), coef).value_counts(normalize=True)
    assert_allclose(drawn[["high", "low", "mid"]], softmax([0, -1, 1]), atol=0.01)
    drawn = simulate(rz.ordinal("level ~ x", DATA, order=LEVELS), {"x": 2}, cutpoints=[1, 4])
    assert_allclose([np.mean(drawn <= level) for level in LEVELS[:2]], expit([-1, 2]), atol=0.01)
    varying = rz.linear("y ~ x", DATA, sigma="~ x")
    drawn = simulate(varying, [1, 2], sigma={"x": 1, "Intercept": -2})
    assert_allclose([drawn.mean(), drawn.std()], [3, np.exp(-1)], rtol=0.02)
    with pytest.raises(rz.ModelError, match="needs sigma="):
        simulate(varying, [1, 2])


def test_the_components_of_classes_can_be_chosen():
    rows = DATA.assign(twin=X + np.random.default_rng(2).normal(size=120) / 3)
    options = {"likelihood": rz.likelihoods.Categorical()}
    chosen = rz.pcr("level ~ x + twin", rows, components="auto", **options)
    alone = rz.pcr("level ~ x + twin", rows, components=chosen.components, **options)
    assert chosen.selection["elpd"].max() == pytest.approx(rz.loo(sample(alone)).elpd, abs=0.5)
    widened, plain = (rz.slopes(rz.mle(model)) for model in (chosen, alone))
    assert_allclose(widened["mean"], plain["mean"], rtol=1e-6)
    assert (widened["sd"] > plain["sd"]).all()
