"""The labels of a binary response."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.support import D4


@pytest.mark.parametrize(
    ("success", "failure"),
    [("case", "control"), ("Case", "Non-case"), ("event", "no event"), ("employed", "unemployed"), ("+", "-"),
     ("disease", "healthy"), ("smoker", "nonsmoker"), ("correct", "wrong"), ("treated", "control"), ("b", "a")],
)  # fmt: skip
def test_the_success_is_the_one_that_reads_so(success, failure):
    y = [success, failure] * 2
    for labels in (y, pd.Categorical(y, sorted({success, failure}))):
        assert rz.logistic("y ~ x", D4.assign(y=labels)).success == success


def test_levels_listed_in_the_formula_overrule_the_words():
    assert rz.logistic("C(y, levels=['yes', 'no']) ~ x", D4.assign(y=["yes", "no"] * 2)).success == "no"


@pytest.mark.parametrize("shares", [[0.2, 0.6], [0, 0.5], ["0.2", "0.6"], [0.5, 0.5]])
def test_shares_are_never_labels(shares):
    with pytest.raises(rz.DataError, match="trials="):
        rz.logistic("p ~ 1", {"p": shares, "n": [10, 30]}, weights="n")


@pytest.mark.parametrize(
    ("y", "success", "probability"),
    [
        ([0] * 12, None, 0.0581),
        ([True] * 12, None, 0.9419),
        (pd.Categorical(["a"] * 12, ["a", "b"]), None, 0.0581),
        (["well"] * 12, "ill", 0.0581),
        (["ill"] * 12, "ill", 0.9419),
    ],
)
def test_one_observed_label_is_fitted_when_both_are_known(y, success, probability):
    model = rz.logistic("y ~ 1", {"y": y}, success=success, intercept_prior=priors.Normal(2))
    # At the mode, 12 p = -logit(p) / 4.
    assert rz.map_estimate(model).predict()["mean"][0] == pytest.approx(probability, abs=1e-4)


def test_one_number_of_trials_holds_for_new_rows():
    data = D4.assign(y=[4, 9, 8, 15])
    truth = rz.mle(rz.logistic("y ~ x", data.assign(n=20), trials="n")).predict()
    for model in (rz.logistic("y ~ x", data, trials=20), rz.logistic(data[["x"]].to_numpy(), data.y, trials=20.0)):
        fit = rz.mle(model)
        assert_allclose(fit.predict(data[["x"]].to_numpy()), truth)
        assert fit.predict(data[["x"]].to_numpy(), trials=1)["upper"].max() == 1
