"""Formulas, containers, immutability and the printed model."""

import dataclasses

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from regzoo.models.data import rows
from tests.support import D4, make

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.standard_normal(60),
        "x": RNG.uniform(1, 5, 60),
        "mass (g)": RNG.uniform(1, 5, 60),
        "a.b": RNG.random(60),
        "größe": RNG.random(60),
        "g": RNG.choice(list("pqr"), 60),
        "h": RNG.choice(["u", "v"], 60),
        "k": RNG.choice([4, 10, 6], 60),
    }
)


@pytest.mark.parametrize(
    "right",
    [
        "x * g",
        "0 + g",
        "g:h",
        "x:g + h",
        "g * h - 1",
        "g / x",
        "(x + g + h)**2",
        "C(k)",
        "C(g, contr.sum) * x",
        "C(g, contr.treatment('q'))",
        "C(g, levels=['r', 'q', 'p'])",
        "poly(x, 3):h",
        "bs(x, df=5)",
        "cr(x, df=3) - 1",
        "scale(x) + center(k)",
        "np.log(`mass (g)`) + I(x > 3) + {x * k}",
        "I(g == 'p'):x",
        "a.b + größe",
        ". - `mass (g)` - größe",
    ],
)
def test_design_is_formulaics(right):
    theirs = formulaic.model_matrix(f"y ~ {right}", DATA).rhs.astype(float)
    fit = rz.mle(rz.linear(f"y ~ {right}", DATA))
    assert list(fit.coef.index) == list(theirs.columns)
    assert_allclose(fit.coef, np.linalg.lstsq(theirs, DATA.y)[0], rtol=1e-7, atol=1e-10)
    assert_allclose(fit.predict(DATA.iloc[[7]])["mean"], theirs.iloc[[7]] @ fit.coef)


def test_dot_leaves_out_the_response_the_weights_and_the_offset():
    model = rz.linear("log(`mass (g)`) ~ . + offset(log(x)) - g - h", DATA, weights="k")
    assert list(model.terms) == ["Intercept", "y", "a.b", "größe"]


def test_awkward_names_work_inside_transforms():
    data = DATA.assign(**{"class": DATA.x})
    assert_allclose(
        rz.mle(rz.linear("y ~ log(a.b) + sqrt(größe) + log(`class`) + Q('mass (g)')", data)).coef,
        rz.mle(
            rz.linear(
                np.column_stack([np.log(DATA["a.b"]), DATA["größe"] ** 0.5, np.log(DATA.x), DATA["mass (g)"]]),
                DATA.y,
            )
        ).coef,
    )


def test_polars_gives_the_pandas_answer():
    table, truth = pl.from_pandas(DATA), rz.mle(rz.linear("y ~ x + g", DATA))
    for model in (
        rz.linear("y ~ x + g", table),
        rz.linear(table["x", "g"], table["y"]),
        rz.linear("y ~ x + g", table.lazy()),
    ):
        assert_allclose(rz.mle(model).predict(table), truth.predict(DATA))


def test_categories_from_other_readers():
    table = pl.from_pandas(DATA.sort_values("g", ascending=False)).cast({"g": pl.Categorical})
    assert list(rz.linear("y ~ g", table).terms) == ["Intercept", "g[T.q]", "g[T.r]"]
    with pytest.warns(rz.DataWarning, match="Dropped 1 row"):
        assert rz.linear("y ~ x", DATA.assign(x=pd.Categorical(["?", *DATA.x[1:].astype(str)]))).size == 2


def test_one_row_can_be_a_series():
    fit = rz.mle(rz.linear("y ~ x + g", DATA))
    assert fit.predict(DATA.iloc[3]).equals(fit.predict(DATA.iloc[[3]]))


def test_term_names():
    assert list(rz.polynomial("y ~ x + h", DATA, degree=3).terms) == [
        "Intercept",
        "x",
        "x^2",
        "x^3",
        "h[T.v]",
    ]
    coef = rz.mle(rz.multivariate(*make(9, 2, targets=2))).coef
    assert (list(coef.index), list(coef.columns)) == (["Intercept", "x0", "x1"], ["y0", "y1"])


def test_a_model_never_changes():
    x, y = make(30, 2, kind="binary")
    model, before = rz.logistic(x, y), rz.mle(rz.logistic(x, y)).coef
    x[:], y[:] = 0, 0
    assert rz.mle(model).coef.equals(before)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.prior = priors.Flat()


def test_a_large_array_is_not_copied_and_a_change_to_it_is_noticed(monkeypatch):
    monkeypatch.setattr(rows, "LARGEST_COPY", 100)
    x, y = make(30, 2, kind="binary")
    model = rz.logistic(x, y)
    assert np.shares_memory(model.rows.block.x, x)
    x -= 1
    with pytest.raises(rz.DataError, match="changed after"):
        rz.mle(model)


def test_the_printed_model_shows_the_priors_in_force():
    text = str(rz.lasso(*make(20, 4)))
    for line in (
        "scale ~ HalfCauchy(0.5)",
        "beta ~ Laplace(0, scale * sigma)",
        "intercept ~ Flat()",
        "y ~ Normal(eta, sigma)",
    ):
        assert line in text


def test_names_stay_text_in_a_terminal_in_latex_and_in_html():
    model = rz.linear(D4[["x"]].set_axis(["$a_b$ \\input{x} <b>\x1b[31m"], axis=1), D4.y)
    latex, result = model._repr_latex_(), rz.mle(model)
    assert "\x1b" not in str(model) + str(result) + latex
    assert "\\input" not in latex
    assert latex.count("$") - latex.count("\\$") == 4
    assert "&lt;b&gt;" in result._repr_html_()
