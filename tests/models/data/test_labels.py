"""Which labels are one level, and which stay apart."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regzoo as rz


def by_level(levels, dtype=None):
    """Two rows for each level, whose mean is its position."""
    y = np.repeat(np.arange(len(levels)), 2) + np.tile([-0.5, 0.5], len(levels))
    return pd.DataFrame({"g": pd.Series(levels, dtype=dtype).repeat(2).array, "y": y})


@pytest.mark.parametrize("dtype", [str, object, "category"])
@pytest.mark.parametrize(
    "levels",
    [["007", "07", "7"], ["3.1", "3.10", "NA"], ["0", "1", "2", "3+"], [*(f"3.{at}" for at in range(1, 13)), "NA"]],
)
def test_labels_stay_distinct(levels, dtype):
    fit = rz.mle(rz.linear("y ~ g", by_level(levels, dtype)))
    for at, level in enumerate(levels):
        assert fit.predict({"g": [level]})["mean"][0] == pytest.approx(at)


def test_a_number_cannot_choose_between_two_spellings():
    with pytest.raises(rz.DataError, match="cannot tell"):
        rz.mle(rz.linear("y ~ g", by_level(["3.1", "3.10"]))).predict({"g": [3.1]})


def test_padding_and_unicode_forms_merge():
    data = by_level(["caf\xe9", " cafe\u0301\xa0", "tea", "tea "])
    fit = rz.mle(rz.linear("y ~ g", data))
    assert fit.coef.to_dict() == pytest.approx({"Intercept": 0.5, "g[T.tea]": 2})
    assert_allclose(fit.predict(data)["mean"], np.repeat([0.5, 2.5], 4))
    assert_allclose(rz.mle(rz.linear("y ~ I(g == 'tea')", data)).coef, fit.coef)


def test_levels_that_differ_by_case_are_refused_unless_under_c():
    data = by_level(["Male", "male", "female"])
    with pytest.raises(rz.DataError, match=r"'Male', 'male'.*C\(g\)"):
        rz.linear("y ~ g", data)
    assert rz.linear("y ~ C(g)", data).size == 3


@pytest.mark.parametrize("term", ["g", "C(g)"])
def test_booleans_are_one_thing_however_spelled(term):
    tables = [by_level(pair) for pair in ([False, True], ["False", "True"], ["FALSE", "TRUE"], ["false", "true"])]
    for training in tables:
        fit = rz.mle(rz.linear(f"y ~ {term}", training))
        for new in tables:
            assert_allclose(fit.predict(new)["mean"], [0, 0, 1, 1], atol=1e-12)


def test_ordered_labels_are_not_compared_by_the_alphabet():
    levels = ["low", "middle", "high"]
    with pytest.raises(rz.FormulaError, match="alphabet"):
        rz.linear("y ~ I(g > 'low')", by_level(levels, pd.CategoricalDtype(levels, ordered=True)))
