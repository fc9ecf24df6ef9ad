"""Small inputs that other regression tools get wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.support import D4, assert_agrees, draws_of, make

RAW = {"standardize": False}
YEARS = pd.DataFrame({"x": np.arange(2000, 2011), "y": (np.arange(11) - 5) ** 3})
THREE = pd.DataFrame({"x": [-1, 0, 1], "y": [9, 10, 11]})
SEPARATED = pd.DataFrame({"x": [-3, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]})
QUASI = pd.DataFrame({"x": [0, 0, 0, 0, 1, 1], "y": [0, 1, 0, 1, 1, 1]})
LEVELS = pd.DataFrame({"g": list("aabb"), "x": [1.0, 2, 4, 3], "y": [1, 2, 4, 6]})


def test_lasso_on_the_identity_is_soft_thresholding():
    model = rz.linear(np.eye(2), [3, 0.5], intercept=False, sigma=1, prior=priors.Laplace(1), **RAW)
    assert rz.map_estimate(model).coef.tolist() == [pytest.approx(2, rel=1e-14), 0]


def test_calendar_years_by_mle_and_map():
    model = rz.linear("y ~ x", D4.assign(x=D4.x + 2000))
    for answer in (rz.mle, rz.map_estimate):
        assert_allclose(answer(model).coef, [-1599.5, 0.8], rtol=1e-12)


@pytest.mark.parametrize("method", ["exact", "gibbs", "metropolis", "hmc"])
def test_calendar_years_by_every_sampler(method):
    data = D4.assign(x=D4.x + 2000)
    drawn = draws_of(rz.sample(rz.linear("y ~ x", data, sigma=1, **RAW), seed=0, method=method), "coef")
    assert_agrees(drawn, [-1599.5, 0.8], np.sqrt([0.25 + 2002.5**2 / 5, 1 / 5]))
    # With sigma unknown the sd is infinite, so compare medians.
    slope = draws_of(rz.sample(rz.linear("y ~ x", data), seed=0, method=method, diagnose=False), "coef")[1]
    assert np.median(slope) == pytest.approx(0.8, abs=0.06)


def test_cubic_in_years_predicts_alone_or_in_a_batch():
    for model in (
        rz.polynomial("y ~ x", YEARS, degree=3),
        rz.linear("y ~ x + I(x**2) + I(x**3)", YEARS),
        rz.linear("y ~ poly(x, 3)", YEARS),
    ):
        fit = rz.mle(model)
        for years in ([2012], [2012, 1990, 2050]):
            assert fit.predict({"x": years})["mean"][0] == pytest.approx(343, rel=1e-6)
        for answer in (rz.sample, rz.closed_form):
            with pytest.raises(rz.ImproperPosteriorError, match="residual is zero"):
                answer(model)
    assert_allclose(
        rz.mle(rz.polynomial("y ~ x", YEARS, degree=3)).coef,
        [-(2005**3), 3 * 2005**2, -3 * 2005, 1],
        rtol=1e-14,
    )


def test_the_intercept_is_not_shrunk():
    assert_allclose(rz.map_estimate(rz.linear("y ~ x", THREE, sigma=1, prior=priors.Laplace(1), **RAW)).coef, [10, 0.5])
    exact = rz.closed_form(rz.linear("y ~ x", THREE, sigma=1, prior=priors.Normal(1), **RAW))
    assert_allclose([exact.mean["x"], exact.sd["x"]], [2 / 3, np.sqrt(1 / 3)])


def test_log_evidence():
    model = rz.linear([[1], [1]], [1, 2], intercept=False, sigma=1, prior=priors.Normal(1), **RAW)
    assert rz.closed_form(model).log_evidence == pytest.approx(-3.387183, abs=1e-6)


def test_two_targets():
    fit = rz.mle(rz.multivariate("y + y2 ~ x", D4.assign(y2=[2, 3, 3, 6])))
    assert_allclose(fit.coef.loc["x"], [0.8, 1.2])
    assert_allclose(fit.cov, [[0.45, 0.3], [0.3, 0.45]])


def test_a_column_given_twice():
    data = D4.assign(twin=D4.x)
    for answer in (rz.mle, rz.map_estimate, rz.closed_form, rz.sample):
        with pytest.raises(rz.RankError, match="'x', 'twin' are collinear"):
            answer(rz.linear("y ~ .", data))
    assert_allclose(rz.mle(rz.pcr("y ~ .", data, components=1)).coef[1:], 0.4)
    for answer in (rz.map_estimate, rz.closed_form):
        assert_allclose(*answer(rz.ridge("y ~ .", data)).weights(), rtol=1e-6)


@pytest.mark.parametrize("data", [SEPARATED, QUASI])
def test_separation(data):
    flat = rz.logistic("y ~ x", data, prior=priors.Flat())
    for answer in (rz.mle, rz.map_estimate, rz.sample):
        with pytest.raises(rz.SeparationError, match="separation: 'x'"):
            answer(flat)
    assert 0 < rz.map_estimate(rz.logistic("y ~ x", data, prior=priors.Jeffreys())).coef["x"] < 3
    comparison = rz.compare(rz.logistic("y ~ x", data), seed=0)
    assert "separation" in str(comparison)
    assert comparison.table["mle"].isna().all()
    assert comparison.table[["map", "posterior_mean"]].notna().all(axis=None)


def test_separated_map():
    fit = rz.map_estimate(rz.logistic("y ~ x", SEPARATED, prior=priors.Normal(1), **RAW))
    assert fit.coef["x"] == pytest.approx(1.104404, abs=1e-6)


@pytest.mark.parametrize("prior", [priors.Normal(1), priors.Laplace(1)])
def test_wide_data_under_an_absolute_prior(prior):
    x, y = make(6, 10)
    for answer in (rz.sample, rz.map_estimate):
        with pytest.raises(rz.ImproperPosteriorError, match=r"relative=True.*sigma="):
            answer(rz.linear(x, y, prior=prior))
    assert rz.sample(rz.linear(x, y, prior=prior, sigma=priors.HalfNormal(1)), seed=0, diagnose=False).sd.gt(0).all()


@pytest.mark.parametrize(
    ("labels", "listed"),
    [(list("abca"), "'a', 'b', 'c'"), (list("aaaa"), "has 1: 'a'"), ([0, 1, 2, 1], "'0', '1', '2'")],
)
def test_bernoulli_needs_two_labels(labels, listed):
    with pytest.raises(rz.DataError, match=listed):
        rz.logistic("y ~ x", D4.assign(y=labels))


@pytest.mark.parametrize(
    ("no", "yes"),
    [("no", "yes"), (False, True), (1, 2), (-1, 1), (0.0, 1.0), ("unsuccessful", "success"), (2, 10)],
)
def test_bernoulli_labels(no, yes):
    model = rz.logistic("y ~ x", D4.assign(y=[no, yes, no, yes]))
    assert_allclose(rz.mle(model).coef, rz.mle(rz.logistic(D4.x, [0, 1, 0, 1])).coef)
    assert f"(success) where y is '{str(yes).removesuffix('.0')}'" in str(model)
    assert_allclose(rz.mle(rz.logistic("y ~ x", D4.assign(y=[no, yes, no, yes]), success=no)).coef, -rz.mle(model).coef)


@pytest.mark.parametrize("term", ["poly(x, 2)", "bs(x, df=4)"])
def test_transforms_with_bernoulli(term):
    import statsmodels.formula.api as smf

    x, y = make(150, 1, kind="binary")
    data = pd.DataFrame({"x": x[:, 0], "z": y})
    truth = smf.logit("z ~ " + term.replace("poly(x, 2)", "x + I(x**2)"), data).fit(disp=False)
    assert_allclose(rz.mle(rz.logistic(f"z ~ {term}", data)).predict(data[:3])["mean"], truth.predict()[:3], rtol=1e-6)


@pytest.mark.parametrize("term", ["g", "C(g)", "x:g"])
def test_an_unseen_level_is_an_error(term):
    with pytest.raises(rz.DataError, match=r"g.*'z'"):
        rz.mle(rz.linear(f"y ~ {term}", LEVELS)).predict({"g": ["a", "z"], "x": [1, 2]})


@pytest.mark.parametrize("by_formula", [True, False])
def test_prediction_matches_columns_by_name(by_formula):
    fit = rz.mle(rz.linear("y ~ g + x", LEVELS) if by_formula else rz.linear(LEVELS[["g", "x"]], LEVELS.y))
    shuffled = LEVELS[["x", "g"]].assign(extra="?").set_axis(list("pqrs"))
    assert fit.predict(shuffled).equals(fit.predict(LEVELS).set_axis(list("pqrs")))
    with pytest.raises(rz.DataError, match="no column 'x'"):
        fit.predict(LEVELS[["g"]])


@pytest.mark.parametrize("square", ["x**2", "x^2", "x*x", "x:x"])
def test_formula_algebra_may_not_drop_a_square(square):
    with pytest.raises(rz.FormulaError, match=r"I\(x\*\*2\).*polynomial"):
        rz.linear(f"y ~ x + {square}", D4)


def test_the_training_mean_is_used_or_the_term_refused():
    for term in ("I(x - x.mean())", "I(x - np.mean(x))", "I(x / max(x))"):
        with pytest.raises(rz.FormulaError):
            rz.linear(f"y ~ {term}", D4)
    for term in ("center(x)", "scale(x)", "I(2 * center(x))"):
        assert rz.mle(rz.linear(f"y ~ {term}", D4)).predict({"x": [10]})["mean"][0] == pytest.approx(8.5)


def test_infinity_is_named_by_column_and_row():
    data = D4.assign(x=[1, 2, np.inf, 4]).set_axis(list("abcd"))
    with pytest.raises(rz.DataError, match="'x' is infinite in row c"):
        rz.linear("y ~ x", data)
    with pytest.raises(rz.DataError, match="'x0' is infinite in row 2"):
        rz.linear(data[["x"]].to_numpy(), data.y.to_numpy())
    with pytest.raises(rz.DataError, match=r"'log\(x - 2\)' is infinite or undefined in row 0 and 1 more"):
        rz.linear("y ~ log(x - 2)", D4)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32", "Int64", "Float32", "int64[pyarrow]", object, str])
def test_dtypes_and_shapes_do_not_matter(dtype):
    data = (D4 * 25).astype(int).astype(dtype)
    for model in (
        rz.linear("y ~ x", data),
        rz.linear(data[["x"]], data[["y"]]),
        rz.linear(data.x.to_numpy(), data[["y"]].to_numpy()),
    ):
        assert_allclose(rz.mle(model).coef, [12.5, 0.8], rtol=1e-13)
    assert_allclose(rz.mle(rz.linear("y ~ I(x * x)", data)).coef, rz.mle(rz.linear("y ~ I(x * x)", D4 * 25)).coef)


def test_pandas_objects_are_paired_by_label():
    assert rz.mle(rz.linear(D4[["x"]], D4.y[::-1])).coef["x"] == pytest.approx(0.8)
    with pytest.raises(rz.DataError, match="index"):
        rz.linear(D4[["x"]], D4.y.set_axis([5, 6, 7, 8]))


def test_question_marks_in_a_numeric_column_are_missing():
    data = pd.DataFrame({"x": ["1", "?", "2", " 3", "4", "NA"], "y": [1, 0, 3, 2, 4, 9]})
    with pytest.warns(rz.DataWarning, match=r"2 rows.*x: 2"):
        model = rz.linear("y ~ x", data)
    assert "Dropped 2 rows with missing values (x: 2)" in str(model)
    assert_allclose(rz.mle(model).predict(data)["mean"], [1.3, np.nan, 2.1, 2.9, 3.7, np.nan])
    with pytest.raises(rz.DataError, match=r"x: 2.*row 1"):
        rz.linear("y ~ x", data, missing="raise")


def test_a_level_that_no_row_has_is_dropped():
    data = LEVELS.assign(g=pd.Categorical(LEVELS.g, ["none", "b", "a"]))
    assert rz.mle(rz.linear("y ~ g", data)).coef.to_dict() == pytest.approx({"Intercept": 5, "g[T.a]": -3.5})


def test_ranking_refuses_other_responses_or_rows():
    x, y = make(30, 2)
    first = rz.sample(rz.linear(x, y), seed=0)
    for other in (rz.linear(x, 100 * y), rz.linear(x[1:], y[1:])):
        with pytest.raises(rz.ModelError, match="responses differ"):
            rz.rank({"first": first, "other": rz.sample(other, seed=0)})


def test_the_intercept_prior_is_on_the_centred_intercept():
    from scipy import stats

    data = pd.DataFrame({"x": [9.0, 11, 9, 11], "y": [1.0, 2, 0, 4]})
    model = rz.linear("y ~ x", data, prior=priors.Normal(5), intercept_prior=priors.Normal(5), sigma=1)
    drawn = rz.prior_predictive(model, 4000, seed=0).prior["coef"].sel(term="Intercept")
    assert float(drawn.std()) == pytest.approx(50.2, abs=4 * 50.2 / np.sqrt(8000))
    tree = rz.log_prior(rz.sample(model, seed=0))
    assert_allclose(tree.log_prior["intercept"], stats.norm.logpdf(tree.posterior["coef"].to_numpy() @ [1, 10], 0, 5))
