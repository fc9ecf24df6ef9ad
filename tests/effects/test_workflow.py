"""Group effects and smooths through every preset and every tool."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.effects.tables import DATA

NEW = DATA.head(3).assign(g=["a", "new", "new"])
INTERNAL = re.compile(r"effect_\d|smooth_\d|theta")
quickly = partial(rz.sample, draws=150, chains=2, seed=0, diagnose=False)


@pytest.mark.parametrize(
    "preset",
    [
        rz.ridge,
        rz.lasso,
        rz.elastic_net,
        rz.horseshoe,
        rz.robust,
        partial(rz.polynomial, degree=2),
        partial(rz.pcr, components=2),
        partial(rz.linear, prior=priors.StudentT()),
    ],
    ids=["ridge", "lasso", "elastic net", "horseshoe", "robust", "polynomial", "pcr", "student t"],
)
def test_each_preset_finds_the_effects_and_the_slope(preset):
    rng, effects = np.random.default_rng(0), pd.Series(np.linspace(-2, 2, 8), list("abcdefgh"))
    truth = DATA["x"] + DATA["g"].map(effects)
    fit = quickly(preset("y ~ x + z + (1 | g)", DATA.assign(y=truth + 0.1 * rng.standard_t(8, len(DATA)))))
    found = fit.effects["g"]["Intercept"]
    assert_allclose(found - found.mean(), effects, atol=0.12)
    assert_allclose(fit.predict()["mean"], truth, atol=0.2)
    assert not fit.weights().index.str.contains("g").any()


def test_a_learned_student_t_scale_is_held_for_the_map():
    fit = rz.map_estimate(rz.linear("y ~ x + z + (1 | g)", DATA, prior=priors.StudentT()))
    assert "posterior median" in fit.note
    assert 0.5 < fit.coef["x"] / rz.mle(fit.model).coef["x"] < 1


@pytest.mark.parametrize("answer", [rz.mle, rz.map_estimate, quickly])
@pytest.mark.parametrize(("preset", "formula"), [(rz.linear, "y ~ s(z, k=5) + (x | g)"), (rz.poisson, "k ~ (1 | g)")])
def test_a_fit_saved_without_rows_is_whole(preset, formula, answer, tmp_path):
    fit = answer(preset(formula, DATA))
    rz.save(fit, tmp_path / "fit.nc")
    loaded = rz.load(tmp_path / "fit.nc")
    assert not loaded.model.rows.in_memory
    assert str(loaded) == str(fit)
    assert not INTERNAL.search(str(fit))
    assert_allclose(loaded.effects["g"], fit.effects["g"])
    assert_allclose(loaded.predict(NEW, new_levels=True), fit.predict(NEW, new_levels=True))


@pytest.mark.parametrize(("terms", "label"), [("(1 | g)", "group_sd[Intercept|g]"), ("s(z)", "smooth_sd[s(z)]")])
def test_results_use_the_terms_of_the_formula(terms, label):
    answers = rz.compare(rz.linear(f"y ~ x + {terms}", DATA), seed=0)
    assert answers.ok
    assert list(answers.mle.parameters) == list(answers.closed_form.parameters) == ["sigma"]
    assert list(answers.parameters.index) == ["sigma", label]
    assert_allclose(*answers.parameters[["closed_form", "posterior_mean"]].T.to_numpy(), rtol=0.05)
    assert not INTERNAL.search(f"{answers} {answers.closed_form}")
    assert [name for name in rz.sensitivity(answers.posterior).index if "coef" not in name] == ["sigma", label]


def test_a_model_may_have_nothing_but_effects():
    answers = rz.compare(rz.linear("y ~ 0 + (1 | g)", DATA), seed=0)
    assert answers.ok
    assert "Intercept|g" in str(answers)


def test_the_design_gives_the_predictions():
    fit = rz.mle(rz.linear("y ~ x + s(z, k=5) + (x | g)", DATA))
    assert_allclose(fit.model.design(DATA.head()) @ fit.mode.theta[0], fit.predict()["mean"].head())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_leave_one_out_agrees_with_leaving_rows_out():
    options = {"sigma": 1, "prior": {"1 | g": priors.Normal(1)}}
    fit = rz.sample(rz.linear("y ~ (1 | g)", DATA, **options), seed=0)
    labels = DATA["g"].to_numpy()
    precision = np.linalg.inv(np.eye(len(DATA)) + (labels[:, None] == labels) + 1e6)
    own = np.diagonal(precision)
    truth = -0.5 * np.sum((precision @ DATA["y"]) ** 2 / own - np.log(own / (2 * np.pi)))
    assert rz.loo(fit).elpd == pytest.approx(truth, abs=0.5)
    assert (
        rz.rank({"pooled": rz.sample(rz.linear("y ~ 1", DATA, sigma=1), seed=0), "grouped": fit}).index[0] == "grouped"
    )


@pytest.mark.parametrize(
    "call",
    [
        rz.path,
        partial(rz.map_estimate, penalty="cv"),
        partial(rz.mle, stderr="robust"),
        partial(rz.simulate, coef=[0, 1], sigma=1),
    ],
)
def test_what_is_not_offered_is_refused(call):
    with pytest.raises(rz.ModelError, match="group effects"):
        call(rz.lasso("y ~ x + (1 | g)", DATA))


@pytest.mark.parametrize("answer", [rz.mle, quickly], ids=["mle", "sample"])
def test_counts_with_correlated_effects_have_intervals_that_cover(answer):
    rng = np.random.default_rng(0)
    level, x = np.repeat(np.arange(12), 20), rng.normal(size=240)
    y = rng.poisson(np.exp(2 + rng.normal(0, 0.5, 12)[level] + rng.normal(0, 0.3, 12)[level] * x))
    predicted = answer(rz.poisson("y ~ x + (x | g)", pd.DataFrame({"y": y, "x": x, "g": level}))).predict()
    assert 0.87 < np.mean((predicted["lower"] <= y) & (y <= predicted["upper"])) < 0.99


def test_a_mistyped_kind_of_error_is_refused():
    with pytest.raises(rz.ModelError, match="stderr must be"):
        rz.mle(rz.linear("y ~ x + (1 | g)", DATA), stderr="robuts")
