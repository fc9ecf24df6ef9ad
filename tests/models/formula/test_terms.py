"""The columns that a formula makes."""

import dask.dataframe as dd
import formulaic
import numpy as np
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from tests.models.tables import DATA, least_squares
from tests.support import make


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
        "scale(x, center=2, scale=15)",
        "scale(x, 1, 1)",
        "scale(x, center=2)",
        "scale(x, center=False)",
        "scale(x, scale=3)",
        "scale(x, ddof=0)",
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


def test_scale_with_numbers():
    data = {"x": [85, 100, 130, 145], "y": [1, 2, 4, 5]}
    assert_allclose(rz.mle(rz.linear("y ~ scale(x, center=100, scale=15)", data)).coef, [2, 1])


def test_a_scale_learned_by_the_first_release_keeps_its_meaning():
    model = rz.linear("y ~ scale(x, center=100, scale=15)", DATA)
    (state,) = model.encoder.states.values()
    del state["takes_numbers"]
    assert_allclose(model.encoder.new_rows(DATA, {})[0].x[:, 0], (DATA.x - DATA.x.mean()) / DATA.x.std())


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("scale(x, center=k)", "one number"),
        ("scale(x, center='mean')", "finite number"),
        ("scale(x, scale=0)", "positive"),
        ("scale(x, scale=2, ddof=0)", "only to a scale that is learned"),
        ("center(x, 5)", r"center\(\) takes x"),
        ("poly(x, 2, 3)", "True or False"),
        ("bs(x, df=0)", "whole number"),
        ("bs(x, knots=[2, 50])", "must lie between"),
        ("bs(x, df=5, include_intercept='no')", "True or False"),
        ("cr(x, df=4, degree=2)", "unexpected keyword argument 'degree'"),
        ("C(g, 0)", "must be a contrast"),
        ("C(g, levels='pqr')", "must be a list"),
        ("C(g, contr.treatment(bse='q'))", "'bse'"),
        ("C(g, contr.helmert(reverse='no'))", "True or False"),
        ("clip(x, 4, 2)", "lower limit first"),
        ("where(g, 1, 0)", "holds labels"),
        ("I(x * '2')", "needs a number"),
        ("log(x, k)", "one number"),
    ],
)
def test_no_argument_is_ignored_or_misread(term, message):
    with pytest.raises(rz.ModelError, match=message):
        rz.linear(f"y ~ {term}", DATA)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1 - offset(x)", "y ~ -offset(x)", "y ~ g * offset(x)", "y ~ g:offset(x)", "y ~ I(2 * offset(x))",
        "y ~ (g + offset(x))**2", "y ~ {2 * offset(x)}", "offset(y) ~ x", "y ~ k - (g + offset(x))",
    ],
)  # fmt: skip
def test_an_offset_can_only_be_added(formula):
    with pytest.raises(rz.FormulaError, match="offset can only be added"):
        rz.linear(formula, DATA)


@pytest.mark.parametrize(
    "right",
    ["cr(x, df=4)", "cc(x, df=4)", "g * cr(x, df=3)", "h:cc(x, df=3)", "bs(x, df=5, include_intercept=True)",
     "0 + cr(x, df=3) + cr(a.b, df=3)", "bs(x, knots=[2, 3])"],
)  # fmt: skip
def test_splines_do_not_repeat_the_intercept(right):
    fit = rz.mle(rz.linear(f"y ~ {right}".replace("[2, 3]", "[3, 2]"), DATA))
    truth = least_squares(formulaic.model_matrix(right.replace("a.b", "z"), DATA.assign(z=DATA["a.b"])), DATA.y)
    assert_allclose(fit.predict(DATA[:5])["mean"], truth[:5], atol=1e-9)


NESTED = DATA.assign(b=DATA.g + DATA.h, c=DATA.g + DATA.h + (DATA.x > 3).astype(str))
NESTED = NESTED.assign(some=NESTED.k.astype(str).where(NESTED.g != "p", NESTED.h))


@pytest.mark.parametrize("right", ["g/b", "g/b/c", "g + b %in% g", "0 + g:b", "g:b", "g/C(some)", "g/b + x:g:b"])
def test_nesting_fits_the_cells_that_occur(right):
    truth = least_squares(formulaic.model_matrix(right, NESTED), NESTED.y)
    for data in (NESTED, dd.from_pandas(NESTED, 3)):
        assert_allclose(rz.mle(rz.linear(f"y ~ {right}", data)).predict(NESTED[:9])["mean"], truth[:9], atol=1e-9)


def test_nested_levels_are_named_and_an_empty_cell_is_not_predicted(tmp_path):
    rz.save(rz.mle(rz.linear("y ~ g/b", NESTED)), tmp_path / "fit.nc")
    fit, means = rz.load(tmp_path / "fit.nc"), NESTED.groupby("b").y.mean()
    assert fit.coef["g[q]:b[T.qv]"] == pytest.approx(means["qv"] - means["qu"])
    assert fit.predict({"g": "q", "b": "qv"})["mean"][0] == pytest.approx(means["qv"])
    with pytest.raises(rz.DataError, match="never saw"):
        fit.predict({"g": "p", "b": "qv"})


@pytest.mark.parametrize(
    ("name", "values"),
    [("PassengerId", range(1, 61)), ("Unnamed: 0", range(60)), ("X", range(60, 0, -1)), ("store_id", [3, 5, 9] * 20),
     ("account no", range(7000, 7600, 10))],
)  # fmt: skip
def test_a_dot_may_not_sweep_in_an_identifier_and_each_way_out_works(name, values):
    data = DATA[["y", "x"]].assign(**{name: values})
    with pytest.raises(rz.DataError, match="identifier"):
        rz.linear("y ~ .", data)
    assert rz.linear(f"y ~ . - `{name}`", data).size == 2
    assert rz.linear(f"y ~ . + `{name}`", data).size == 3
    assert rz.linear(f"y ~ . + C(`{name}`)", data).size == 1 + len(set(values))


def test_real_predictors_that_count_are_not_identifiers():
    data = DATA[["y"]].assign(day=range(60), yr=range(1950, 2010), paid=range(0, 600, 10), has_id=[0, 1] * 30)
    assert rz.linear("y ~ .", data.assign(index=DATA.x)).size == 6
