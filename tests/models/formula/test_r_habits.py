"""What users of R type works, or is answered with a spelling that does."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo.models.formula.parsing import label_columns
from tests.models.tables import DATA

COUNTS = pd.DataFrame({"x": [0, 1, 2, 3], "s": [2, 9, 30, 3], "n": [40, 50, 60, 4]}).assign(f=lambda d: d.n - d.s)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("y ~ factor(k)", "y ~ C(k)"),
        ("y ~ as.factor(k)", "y ~ C(k)"),
        ("y ~ factor(g, c('r', 'q', 'p'))", "y ~ C(g, levels=['r', 'q', 'p'])"),
        ("y ~ poly(x, 2, raw=TRUE)", "y ~ x + I(x**2)"),
        ("y ~ ifelse(x > 3, x, 0) + pmin(k, 6)", "y ~ where(x > 3, x, 0) + minimum(k, 6)"),
        ("y ~ log(x, base=2)", "y ~ log2(x)"),
        ("y^2 ~ I(2 * x^2 + k)", "I(y * y) ~ I(2 * x * x + k)"),
        ("(y > 0) ~ x", "I(y > 0) ~ x"),
        ("g == 'p' ~ x", "I(g == 'p') ~ x"),
        ("(y > 0) | (k > 4) ~ x", "I((y > 0) | (k > 4)) ~ x"),
        ("y / `mass (g)` ~ x", "I(y / `mass (g)`) ~ x"),
        ("cbind(y, log(k)) ~ x", "y + log(k) ~ x"),
    ],
)
def test_it_works(theirs, ours):
    preset = rz.multivariate if "cbind" in theirs else rz.linear
    assert_allclose(rz.mle(preset(theirs, DATA)).coef, rz.mle(preset(ours, DATA)).coef)


@pytest.mark.parametrize("formula", ["cbind(s, f) ~ x", "cbind(s, n - s) ~ . - f", "s | trials(n) ~ . - f"])
def test_counts_of_successes(formula):
    import statsmodels.api as sm

    truth = sm.GLM(COUNTS[["s", "f"]], sm.add_constant(COUNTS.x), family=sm.families.Binomial()).fit()
    fit = rz.mle(rz.logistic(formula, COUNTS))
    assert_allclose(fit.coef, truth.params, rtol=1e-6)
    assert fit.predict(COUNTS).equals(fit.predict())
    with pytest.raises(rz.FormulaError, match="Drop trials="):
        rz.logistic(formula, COUNTS, trials="n")


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ relevel(g, ref='q')", r"contr\.treatment"),
        ("y ~ ns(x, 3)", r"cr\(x"),
        ("y ~ (x > 3)", r"I\(x > 0\)"),
        ("y ~ I(g %in% c('p', 'q'))", "pick levels"),
        ("y ~ as.numeric(g)", "no conversion"),
        ("y ~ splines::bs(x)", "package"),
        ("d$y ~ d$x", "without their table"),
        ("y ~ sin(pi * x)", r"np\.pi"),
        ("y | se(x) ~ g", r"trials\(n\) or weights"),
        ("k | trials(x) ~ g", r"logistic\(\)"),
    ],
)
def test_it_gets_the_spelling(formula, advice):
    with pytest.raises(rz.ModelError, match=advice):
        rz.linear(formula, DATA)


def test_a_response_of_labels_is_not_sent_to_c():
    with pytest.raises(rz.DataError, match=r"logistic.*\(g == '.'\) ~ x") as refusal:
        rz.linear("g ~ x", DATA)
    assert "C(" not in str(refusal.value)
    assert rz.logistic("(g == 'p') ~ x", DATA).success == "1"


def test_a_formula_says_which_columns_it_calls_labels():
    assert label_columns("y ~ . - a + C(a) * factor(`b c`) + as.factor(d) + C(e) + x:e") == {"a", "b c", "d"}
    assert label_columns("y ~ C(a") == set()
