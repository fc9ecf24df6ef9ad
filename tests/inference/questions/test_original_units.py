"""Models of log(y) and sqrt(y), asked about y."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import regzoo as rz


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    return pd.DataFrame({"x": x, "y": np.exp(1 + 0.5 * x + 0.8 * rng.normal(size=150))})


@pytest.mark.parametrize(
    ("response", "inverse"),
    [
        ("log(y)", np.exp),
        ("log10(y + 2)", lambda z: 10**z - 2),
        ("np.log1p(y)", np.expm1),
        ("log(y, 2)", np.exp2),
        ("sqrt(y)", np.square),
    ],
)
def test_the_mean_is_that_of_y(frame, response, inverse):
    fit, new = rz.mle(rz.linear(f"{response} ~ x", frame)), pd.DataFrame({"x": [1.0]})
    modelled, original = fit.predict(new), fit.predict(new, units="original")
    assert (modelled.columns.name, original.columns.name) == (fit.model.targets[0], "y")
    expected = stats.norm.expect(lambda z: inverse(modelled["mean"][0] + fit.sigma * z), lb=-12, ub=12)
    assert original["mean"][0] == pytest.approx(expected)
    assert rz.average(fit, new, units="original")["mean"].item() == pytest.approx(expected)
    assert_allclose(original[["lower", "upper"]], inverse(modelled[["lower", "upper"]]))


def test_all_results_agree(frame):
    model, new = rz.linear("log(y) ~ x", frame), frame[:3]
    posterior = rz.sample(model, seed=1)
    expected = posterior.predict(new, units="original")
    assert_allclose(
        posterior.draws(new, "response", seed=1, units="original").mean(("chain", "draw")), expected["mean"], rtol=0.06
    )
    for fit in (rz.mle(model), rz.closed_form(model)):
        assert_allclose(fit.predict(new, units="original"), expected, rtol=0.03)
        assert_allclose(rz.slopes(fit, units="original"), rz.slopes(posterior, units="original"), rtol=0.06)


def test_on_few_rows_the_mean_stays_in_its_interval(frame):
    found = rz.closed_form(rz.linear("log(y) ~ x", frame[:6])).predict(units="original")
    assert found["mean"].between(found["mean_lower"], found["mean_upper"]).all()


def test_a_transform_with_no_way_back_is_refused(frame):
    with pytest.raises(rz.NoAnswerError, match="no way back"):
        rz.mle(rz.linear("log(y / (1 + y)) ~ x", frame)).predict(units="original")


def test_rank_compares_densities_of_y(frame):
    def fit(response, rows=frame):
        return rz.sample(rz.linear(f"{response} ~ x", rows), draws=250, seed=1)

    fits = {"raw": fit("y"), "log": fit("log(y)"), "log10": fit("log10(y)")}
    elpd = rz.rank(fits)["elpd"]
    assert elpd["log"] == pytest.approx(rz.loo(fits["log"]).elpd - np.log(frame.y).sum())
    assert elpd["log10"] == pytest.approx(elpd["log"])
    assert elpd["raw"] == pytest.approx(rz.loo(fits["raw"]).elpd)
    with pytest.raises(rz.ModelError, match="responses differ"):
        rz.rank({"raw": fits["raw"], "other": fit("log(y)", frame.assign(y=2 * frame.y))})
