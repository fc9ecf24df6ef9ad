"""What does not exist, or cannot be meant, is refused with its cause."""

import numpy as np
import pandas as pd
import pytest

import regzoo as rz
from regzoo import priors
from tests.responses.kinds import table

D = table()
X = np.arange(12.0)


def test_a_separated_class():
    d = {"x": X, "y": list("abababab") + ["c"] * 4}
    with pytest.raises(rz.SeparationError, match="'x' picks out the class"):
        rz.mle(rz.categorical("y ~ x", d))
    with pytest.raises(rz.SeparationError, match="improper"):
        rz.sample(rz.categorical("y ~ x", d, prior=priors.Flat()))
    assert rz.sample(rz.categorical("y ~ x", d), seed=0).diagnostics.ok


@pytest.mark.parametrize("x", [X, X // 6])
def test_separated_levels(x):
    y = X // 4 if x is X else [0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3]
    model = rz.ordinal("y ~ x", {"x": x, "y": y})
    with pytest.raises(rz.SeparationError, match="'x' picks out the level"):
        rz.mle(model)
    assert rz.sample(model, seed=0).method == "metropolis"


def test_all_rows_censored():
    model = rz.linear("y ~ x", D, censored=["right"] * len(D))
    for answer in (rz.mle, rz.map_estimate, rz.sample):
        with pytest.raises(rz.NoAnswerError, match="every row is censored on the right"):
            answer(model)


def test_a_level_whose_rows_are_all_censored():
    model = rz.linear("y ~ C(g)", D, censored=np.where(D.g == 2, "left", "none"))
    with pytest.raises(rz.SeparationError, match=r"C\(g\)\[T.2\].*always censored"):
        rz.mle(model)
    assert rz.sample(model, seed=0).diagnostics.ok


def test_too_few_rows_are_seen_to_learn_sigma():
    with pytest.raises(rz.ImproperPosteriorError, match="too few rows that are not censored, 1,"):
        rz.sample(rz.linear("y ~ 1", {"y": [1, 2, 3]}, censored=["none", "right", "right"]))


@pytest.mark.parametrize("values", [[5.0, 5.0], [0.1], [1 / 3] * 3])
def test_sigma_runs_to_zero_in_one_group(values):
    d = pd.DataFrame({"y": [-1, 1, 0.5, 7, 13, 9, *values], "g": list("aaabbb") + ["c"] * len(values)})
    with pytest.raises(rz.NoAnswerError, match="sigma runs to zero in the rows 6"):
        rz.mle(rz.linear("y ~ g", d, sigma="~ g"))


@pytest.mark.parametrize(("y", "cause"), [([1, 2, 3, 2, 4], "never zero"), ([0, 1, 1, 2, 1, 1, 2], "no more zeros")])
def test_no_extra_zeros(y, cause):
    model = rz.poisson("y ~ 1", {"y": y}, zero="~ 1")
    with pytest.raises(rz.NoAnswerError, match=cause):
        rz.mle(model)
    posterior = rz.sample(model, seed=0)
    assert posterior.draws(kind="zero").median() < 0.01


@pytest.mark.parametrize(("preset", "y"), [(rz.gamma, np.exp(X / 9)), (rz.beta, 1 / (1 + np.exp(-X / 9)))])
def test_an_exact_fit(preset, y):
    for answer in (rz.mle, rz.sample):
        with pytest.raises(rz.NoAnswerError, match="fits the response exactly"):
            answer(preset("y ~ x", {"x": X, "y": y}))


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: rz.beta("y ~ 1", {"y": [0.2, 1, 0.5, 0]}), "is 1 in row 1 and 1 more"),
        (lambda: rz.gamma("y ~ 1", {"y": [2, 0.0, 1]}), "is 0 in row 1"),
        (lambda: rz.logistic("party ~ x", D), r"categorical\(\).*ordinal\(\)"),
        (lambda: rz.ordinal("party ~ x", D), "order="),
        (lambda: rz.ordinal("party ~ x", D.astype({"party": "category"})), "order="),
        (lambda: rz.ordinal("party ~ x", D, order=["a", "b"]), "'c', which are not in order="),
        (lambda: rz.ordinal("rating ~ 0 + x", D), "cutpoints"),
        (lambda: rz.ordinal("y ~ x", D), "60 levels, and the limit is 50"),
        (lambda: rz.categorical("party ~ x", D, offset="x"), "offset"),
        (lambda: rz.categorical("party ~ x", D, prior=priors.Jeffreys()), "Firth"),
        (lambda: rz.categorical("party ~ x", D[D.party == "a"]), "at least two classes"),
        (lambda: rz.logistic("y > 0 ~ x", D, link="log"), "'probit'"),
        (lambda: rz.linear("y ~ x", D, zero="~ 1"), "for counts"),
        (lambda: rz.poisson("count ~ x", D, zero="x"), "no left side"),
        (lambda: rz.poisson("count ~ x", D, sigma="~ x"), "no single sigma"),
        (lambda: rz.linear("y ~ x", D, sigma="~ y"), "'y'"),
        (lambda: rz.linear("y ~ x", D, sigma_prior=priors.Normal(1)), "there is none"),
        (lambda: rz.linear("y ~ x", D, censored=D.y > 0), "'left', 'right' or 'none'"),
        (lambda: rz.ordinal("rating ~ x", D, censored="side"), "censored="),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_meant(declare, message):
    with pytest.raises(rz.ModelError, match=message):
        declare()


def test_every_row_is_at_one_level():
    with pytest.raises(rz.NoAnswerError, match="every row is at the level '1'"):
        rz.mle(rz.ordinal("y ~ x", {"x": X, "y": [1] * len(X)}, order=[0, 1, 2]))
