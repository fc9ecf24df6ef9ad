"""Formulas with no intercept, and further formulas that share columns with the rest of the model."""

import numpy as np
import pandas as pd
import pytest

import regzoo as rz
from tests.responses.kinds import table

D = table().assign(f=lambda d: np.resize(list("abc"), len(d)), size=lambda d: np.exp(d.x / 3))


def test_the_prior_of_each_levels_sigma_follows_the_units():
    small, large = (rz.map_estimate(rz.linear("y ~ x", D.assign(y=D.y * unit), sigma="~ 0 + f")) for unit in (1, 1e6))
    assert np.allclose(large.coefs["sigma"] - small.coefs["sigma"], np.log(1e6), atol=1e-5)


def test_censored_means_far_from_zero_are_not_shrunk_to_it():
    model = rz.linear("y ~ 0 + f", D.assign(y=D.y + 1e5 * D.y.std()), censored="side")
    assert np.allclose(rz.map_estimate(model).coef, rz.mle(model).coef, rtol=0, atol=0.01 * D.y.std())


@pytest.mark.parametrize("unit", [1e4, 1e9])
def test_gamma_means_in_large_units(unit):
    d = D.assign(y=D["size"] * unit)
    model = rz.gamma("y ~ 0 + f", d)
    for answer, tolerance in ((rz.mle, 1e-6), (rz.map_estimate, 1e-3)):
        assert np.allclose(answer(model).coef, np.log(d.groupby("f").y.mean()), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "declare",
    [
        lambda name: rz.poisson("count ~ offset(log(size))", D.assign(copy=D["size"]), zero=f"~ log({name})"),
        lambda name: rz.linear("y ~ x", D.assign(copy=D["size"]), weights="size", sigma=f"~ {name}"),
    ],
)
def test_a_further_formula_may_name_the_offset_or_the_weights(declare):
    assert np.allclose(*(rz.map_estimate(declare(name)).summary() for name in ("size", "copy")))


def test_a_dot_leaves_out_the_weights_and_the_censoring():
    model = rz.linear("y ~ x", D[["y", "x", "size", "side"]], weights="size", censored="side", sigma="~ .")
    assert list(model.further_terms["sigma"]) == ["Intercept", "x"]


def test_separation_among_the_zeros_names_only_its_level():
    d = pd.DataFrame({"f": list("abc") * 8, "y": np.ravel([[k, 0, k] for k in (0, 4, 5, 0, 3, 6, 0, 4)])})
    with pytest.raises(rz.SeparationError, match=r": 'zero: f\[T.b\]' picks"):
        rz.mle(rz.poisson("y ~ 1", d, zero="~ f"))


def test_an_ordered_column_keeps_its_order_inside_c():
    d = D.assign(party=pd.Categorical(D.party, list("bac"), ordered=True))
    assert list(rz.mle(rz.ordinal("C(party) ~ x", d)).cutpoints.index) == ["b|a", "a|c"]


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: rz.linear("y ~ x", D, sigma="~ 0"), "sigma='~ 0' has nothing"),
        (lambda: rz.linear("y ~ x", D, sigma="~ y"), "cannot be a predictor"),
        (lambda: rz.linear("y ~ x", D[["x", "y"]], sigma="~ age"), "There are: 'x', 'y'"),
        (lambda: rz.categorical("party + rating ~ x", D), "one column"),
    ],
)
def test_what_cannot_be_meant(declare, message):
    with pytest.raises(rz.ModelError, match=message):
        declare()


def test_the_design_of_a_further_predictor_is_what_pymc_holds():
    model = rz.linear("y ~ x", D, sigma="~ f + size")
    assert np.allclose(model.design(D.tail(3), predictor="sigma"), model.to_pymc()["sigma_Z"].get_value()[-3:])
