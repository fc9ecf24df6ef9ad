"""Small tables whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import regzoo as rz
from regzoo import priors
from tests.effects.tables import DATA
from tests.support import assert_agrees, draws_of

LINES = pd.DataFrame(
    {"g": np.repeat(list("abcd"), 3), "x": [0, 1, 2] * 4, "y": [1, 3, 3, 4, 5, 8, 6, 10, 12, 3, 6, 10]}
)


@pytest.mark.parametrize(
    ("bar", "shift", "height"), [("|", 0, -20.840), ("|", 10, -20.840), ("||", 0, -21.920), ("||", 10, -22.484)]
)
def test_only_the_double_bar_depends_on_where_x_has_its_zero(bar, shift, height):
    fit = rz.mle(rz.linear(f"y ~ x + (x {bar} g)", LINES.assign(x=LINES["x"] + shift)))
    assert fit.log_likelihood == pytest.approx(height, abs=6e-4)


def test_the_mle_may_be_on_the_boundary_and_the_map_may_not():
    data = pd.DataFrame({"g": np.repeat(range(4), 2), "t": np.repeat([0, 1], 4), "y": [9, 11, 8, 12, 12, 14, 11, 15]})
    model = rz.linear("y ~ t + (1 | g)", data)
    fit = rz.mle(model)
    assert fit.group_sd["Intercept|g"] == 0
    assert "boundary" in fit.note
    assert_allclose([*fit.coef, fit.sigma**2], [10, 3, 2.5], rtol=1e-6)
    assert rz.map_estimate(model).group_sd["Intercept|g"] > 0.1


@pytest.mark.parametrize(
    ("terms", "variances"),
    [
        ("(1 | school/room)", [67.75, 11.5, 2]),
        ("(1 | school) + (1 | school:room)", [67.75, 11.5, 2]),
        ("(1 | school) + (1 | room)", [71.583, 0, 9.667]),
    ],
)
def test_nested_is_not_crossed(terms, variances):
    y = [1, 3, 6, 8, 15, 17, 10, 12, 22, 24, 27, 29]
    data = pd.DataFrame({"school": np.repeat(list("abc"), 4), "room": [1, 1, 2, 2] * 3, "y": y})
    fit = rz.mle(rz.linear(f"y ~ {terms}", data))
    assert_allclose([*fit.group_sd**2, fit.sigma**2], variances, atol=1e-3)


def test_eight_schools():
    data = pd.DataFrame({"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18], "school": range(8)})
    prior = {"1 | school": priors.Normal(priors.HalfCauchy(5))}
    options = {"sigma": 1, "weights": "1 / se**2", "intercept_prior": priors.Normal(5), "prior": prior}
    model = rz.linear("y ~ (1 | school)", data, **options)
    exact = rz.closed_form(model)
    assert_allclose([*exact.mean, *exact.sd, *exact.group_sd], [4.397, 3.318, 3.597], atol=1e-3)
    for method in ("exact", "metropolis", "gibbs"):
        drawn = rz.sample(model, seed=0, method=method)
        assert_agrees(draws_of(drawn, "coef"), 4.397, 3.318)
        assert_agrees(draws_of(drawn, "group_sd"), 3.597, 3.220)


def test_rows_of_one_new_level_share_its_effect():
    model = rz.linear("y ~ (1 | g)", DATA, sigma=0.01, prior={"1 | g": priors.Normal(2, relative=False)})
    new = pd.DataFrame({"g": ["u", "u", "v"]})
    y = rz.posterior_predictive(rz.sample(model, seed=0), seed=0, new=new, new_levels=True).predictions["y"]
    first, second, third = y.to_numpy().reshape(-1, 3).T
    assert np.std(first - second) == pytest.approx(0.01 * 2**0.5, rel=0.05)
    assert np.std(first - third) == pytest.approx(2 * 2**0.5, rel=0.05)


@pytest.mark.parametrize("answer", [rz.map_estimate, lambda model: rz.sample(model, 500, 2, 0, diagnose=False)])
def test_a_new_level_averages_the_probability_over_its_effect(answer):
    options = {"intercept_prior": priors.Normal(1e-4, loc=-2), "prior": {"1 | g": priors.Normal(2)}}
    fit, new = answer(rz.logistic("b ~ (1 | g)", DATA, **options)), pd.DataFrame({"g": ["new"]})
    truth = integrate.quad(lambda u: special.expit(u - 2) * stats.norm.pdf(u, 0, 2), -20, 20)[0]
    assert fit.predict(new, new_levels=True)["mean"][0] == pytest.approx(truth, abs=1e-4)
    assert fit.predict(new, effects=False)["mean"][0] == pytest.approx(special.expit(-2), abs=1e-4)
    with pytest.raises(rz.DataError, match="new_levels=True"):
        fit.predict(new)


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ("(1 | z)", "from the noise"),
        ("(1 | one)", "only one level"),
        ("(1 | g) + (x | g)", "twice"),
        ("(1 | g:h) + (1 | h:g)", "'g:h' and 'h:g' divide the rows into the same levels"),
        ("(1 | g/one)", "same levels"),
        ("(0 + x:z | g) + (0 + z:x | g)", "twice"),
        ("(year | g)", "'year' is constant.*repeats the intercept"),
        ("(1 | h) + (x + year || g)", "'year' is constant"),
        ("(0 + year | g:h) + (1 | h:g)", "'year' is constant"),
        ("(one | g)", "is constant"),
        ("(0 + I(x - x) | g)", "multiplies zero"),
        ("x | g", "stands alone in brackets"),
        ("(1 | g):x", "stands alone in brackets"),
        ("(1 | g + h)", "After the bar"),
        ("(0 | g)", "Left of the bar"),
        ("(s(z) | g)", "Left of the bar"),
        ("s(c)", "column of numbers"),
        ("x:s(z)", "combines a smooth"),
        ("s(z, bs=3)", "takes no bs"),
        ("s(z, by='c')", "no quotes"),
        ("s(z, period=-1)", "positive"),
        ("s(b)", "too few for a curve"),
    ],
)
def test_mistakes_are_named(terms, reason):
    with pytest.raises(ValueError, match=reason) as caught:
        rz.linear(f"y ~ {terms}", DATA.assign(one="a", year=2019.1))
    assert caught.type.__module__ == rz.ModelError.__module__


def test_a_constant_slope_may_stand_in_for_the_intercept():
    fit, usual = (rz.mle(rz.linear(f"y ~ ({left} | g) + (1 | h)", DATA.assign(two=2))) for left in ("0 + two", "1"))
    assert 2 * fit.group_sd["two|g"] == pytest.approx(usual.group_sd["Intercept|g"], rel=1e-4)


@pytest.mark.parametrize("answer", [rz.mle, rz.map_estimate, rz.sample])
@pytest.mark.parametrize("formula", ["copy ~ (1 | h)", "I(2 * z) ~ s(z)"])
def test_an_exact_fit_leaves_no_noise_to_learn(formula, answer):
    with pytest.raises(rz.NoAnswerError, match=r"sigma (runs to zero|= 0)"):
        answer(rz.linear(formula, DATA.assign(copy=DATA["h"])))


def test_levels_with_one_outcome_each_have_a_map_and_no_mle():
    model = rz.logistic("b ~ (1 | g)", DATA.assign(b=DATA["g"] < "e"))
    with pytest.raises(rz.SeparationError, match="each level of 'g'"):
        rz.mle(model)
    assert 2 < rz.map_estimate(model).group_sd["Intercept|g"] < 10


def test_a_prior_for_a_grouping_factor_points_to_its_term():
    with pytest.raises(rz.ModelError, match=r"1 \| g"):
        rz.linear("y ~ (1 | g)", DATA, prior={"g": priors.Normal(1)})
