"""What must change no conclusion."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import regzoo as rz
from tests.effects.tables import DATA

FORMULA = "y ~ x + s(z, k=6) + (x | g) + (1 | h)"
BANDS = ["mean", "mean_lower", "mean_upper", "lower", "upper"]


def predicted(data, answer=rz.map_estimate, **options):
    return answer(rz.linear(FORMULA, data, weights="w", **options)).predict(data).sort_index()[BANDS].to_numpy()


@pytest.fixture(scope="module", params=[rz.mle, rz.map_estimate])
def baseline(request):
    return request.param, predicted(DATA, request.param)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([1e-6, 0.3, 1e7]), min_size=4, max_size=4), st.sampled_from([-3, 2000]))
def test_units_zeros_and_the_scale_of_the_weights(baseline, units, zero):
    answer, truth = baseline
    moved = {name: (DATA[name] + zero) * unit for name, unit in zip("xzy", units, strict=False)}
    found = predicted(DATA.assign(**moved, w=DATA["w"] * units[3]), answer)
    assert_allclose(found / units[2] - zero, truth, atol=2e-4)


def test_the_order_of_rows_and_the_order_and_type_of_labels(baseline):
    answer, truth = baseline
    backwards = pd.Categorical(DATA["g"], [*"hgfedcba", "unused"])
    for labels in (backwards, DATA["g"].map(ord) * -0.5, pd.to_datetime(DATA["g"].map(ord), unit="D")):
        assert_allclose(predicted(DATA.assign(g=labels).sample(frac=1, random_state=0), answer), truth, atol=1e-4)


def test_partitions(baseline):
    answer, truth = baseline
    fit = answer(rz.linear(FORMULA, dd.from_pandas(DATA.sort_values("g"), 3, sort=False), weights="w"))
    assert_allclose(fit.predict(DATA)[BANDS], truth, atol=1e-4)


def test_other_likelihoods_refuse_partitions_and_say_why():
    with pytest.raises(rz.NoAnswerError, match="partitioned data, group effects and smooths need Gaussian noise"):
        rz.poisson("k ~ x + (1 | g)", dd.from_pandas(DATA, 2))


def test_a_row_with_no_label_is_dropped():
    gaps = DATA.assign(h=DATA["h"].where(DATA.index % 10 > 0))
    with pytest.warns(rz.DataWarning):
        fit = rz.mle(rz.linear("y ~ x + (1 | h)", gaps))
    assert_allclose(fit.coef, rz.mle(rz.linear("y ~ x + (1 | h)", DATA[DATA.index % 10 > 0])).coef)
    assert list(fit.effects["h"].index) == list("0123")
    assert fit.predict(gaps)["mean"].isna().equals(gaps["h"].isna())
    assert np.isfinite(fit.predict(DATA)["mean"]).all()


@pytest.mark.parametrize("answer", [rz.mle, rz.map_estimate])
def test_rows_frequencies_and_trials(answer):
    rows = DATA.assign(x=DATA["x"].round())
    counted = rows.groupby(["g", "x", "b"]).size().reset_index(name="n")
    tried = rows.groupby(["g", "x"])["b"].agg(b="sum", n="size").reset_index()
    layouts = (rows, {}), (counted, {"weights": "n"}), (tried, {"trials": "n"})
    first, *others = (answer(rz.logistic("b ~ x + (1 | g)", data, **options)) for data, options in layouts)
    for fit in others:
        assert_allclose([*fit.coef, *fit.stderr, *fit.group_sd], [*first.coef, *first.stderr, *first.group_sd], 1e-4)


def test_the_reference_level_of_a_varying_factor():
    data = DATA.assign(c=np.array(list("uvw"))[DATA["w"] - 1])
    first, second = (
        rz.map_estimate(rz.linear("y ~ c + x + (c + x | g)", data.assign(c=pd.Categorical(data["c"], list(order)))))
        for order in ("uvw", "wuv")
    )
    assert_allclose(first.predict(), second.predict(), atol=1e-4)
