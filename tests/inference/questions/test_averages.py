"""Averages, contrasts and slopes, against statsmodels, published answers and plain algebra."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import regzoo as rz
from tests.support import make, reference


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=300), "z": rng.lognormal(0, 2, 300), "d": rng.integers(2, size=300)})
    rows["g"], rows["site"] = rng.choice(list("abc"), 300), rng.integers(12, size=300)
    eta = 0.8 * rows.x + 0.3 * np.log(rows.z) - rows.d * 0.5 + (rows.g == "b")
    return rows.assign(
        y=eta + rng.normal(size=12)[rows.site] + rng.normal(size=300),
        hit=rng.binomial(1, expit(eta)),
        count=rng.poisson(np.exp(eta / 2)),
    )


@pytest.fixture(scope="module")
def posterior(frame):
    return rz.sample(rz.logistic("hit ~ x * g + log(z)", frame), draws=500, chains=2, seed=1)


@pytest.mark.parametrize(("ours", "theirs", "y"), [(rz.logistic, smf.logit, "hit"), (rz.poisson, smf.poisson, "count")])
def test_slopes_and_contrasts_match_statsmodels(frame, ours, theirs, y):
    fit = rz.mle(ours(f"{y} ~ x + z + d", frame))
    peer = theirs(f"{y} ~ x + z + d", frame).fit(disp=0, tol=1e-12).get_margeff(dummy=True)
    found = pd.concat([rz.slopes(fit, inputs=["x", "z"]), rz.contrast(fit, "d")])
    assert list(found.index) == ["x", "z", "1 - 0"]
    assert_allclose(found["mean"], peer.margeff, rtol=1e-5)
    assert_allclose(found["sd"], peer.margeff_se, rtol=1e-4)


def test_wells_and_warpbreaks():
    rows, known = reference("peers/Wells")
    known = known["computed"]["average_slopes"]
    found = rz.slopes(rz.mle(rz.logistic(known["formula"], rows)))
    assert found["mean"].to_dict() == pytest.approx(known["slopes"], rel=1e-6)
    rows, known = reference("peers/warpbreaks")
    known = known["computed"]["contrasts"]
    found = rz.contrast(rz.mle(rz.linear(known["formula"], rows)), "tension", ["M", "L", "H"])
    for own in known["tension"]:
        assert found.loc[own["contrast"], ["mean", "sd"]].tolist() == pytest.approx([own["estimate"], own["SE"]])


@pytest.mark.parametrize("right", ["x + I(x**2)", "poly(x, 2)", "bs(x, df=3, degree=2)", None])
@pytest.mark.parametrize("zero", [0, 1e9])
def test_a_slope_goes_through_every_term(right, zero):
    x = np.arange(5.0)
    y = zero + 1 + 2 * x + 3 * x**2
    model = (
        rz.linear(f"y ~ {right}", {"x": x, "y": y}) if right else rz.polynomial(x, y, degree=2, prior=rz.priors.Flat())
    )
    assert rz.slopes(rz.mle(model))["mean"].item() == pytest.approx(14, rel=1e-6)


def test_a_jump_is_no_part_of_a_slope():
    x = np.tile(np.arange(-3.0, 4), 2)
    rows = {"x": x, "w": np.arange(14.0), "y": 2 * x + 5 * (x >= 0)}
    found = rz.slopes(rz.mle(rz.linear("y ~ x + I(x >= 0) + I((w > 3) & (w < 9))", rows)))
    assert found["mean"].to_dict() == pytest.approx({"x": 2})


def test_a_posterior_is_answered_draw_by_draw(frame, posterior):
    coef = posterior.idata["posterior"]["coef"]
    chance = posterior.draws()
    slope = (chance * (1 - chance) / frame.z.to_numpy()).mean("row") * coef.sel(term="log(z)")
    assert_allclose(rz.slopes(posterior).loc["z", ["mean", "sd"]], [slope.mean(), slope.std(ddof=1)], rtol=1e-6)

    treated = frame[frame.d == 1]
    a, c = (posterior.draws(treated.assign(g=level)).mean("row").to_numpy() for level in "ac")
    odds = c / (1 - c) / (a / (1 - a))
    found = rz.contrast(posterior, "g", by="d", kind="odds_ratio", prob=0.5).loc["c / a", 1]
    assert_allclose(found, [odds.mean(), odds.std(ddof=1), *np.quantile(odds, [0.25, 0.75]), np.mean(odds > 1)])


def test_a_contrast_in_a_linear_model_is_its_coefficient(frame):
    model = rz.linear("y ~ x + g", frame)
    for fit in (rz.mle(model), rz.closed_form(model), rz.sample(model, seed=1)):
        expected = fit.summary().loc["g[T.b]"].iloc[:4]
        assert_allclose(rz.contrast(fit, "g").loc["b - a"].iloc[:4], expected)
        assert_allclose(rz.contrast(fit, "x").iloc[0, :4], fit.summary().loc["x"].iloc[:4])


def test_rows_and_counts_give_one_answer(frame):
    counts = frame.groupby(["g", "d"], as_index=False).agg(hit=("hit", "sum"), n=("hit", "size"))
    each, together = rz.mle(rz.logistic("hit ~ g + d", frame)), rz.mle(rz.logistic("hit ~ g + d", counts, trials="n"))
    for ask in (rz.average, rz.slopes, rz.r2, lambda fit: rz.contrast(fit, "g", kind="ratio")):
        assert_allclose(ask(together), ask(each), rtol=1e-5, atol=1e-9)
    assert_allclose(rz.average(together, counts), rz.average(each, counts, weights="n"), rtol=1e-6)
    assert rz.average(together)["mean"].item() == pytest.approx(frame.hit.mean())


def test_an_offset_counts_however_it_is_given(frame):
    named = rz.mle(rz.poisson("count ~ x + offset(log(z))", frame))
    given = rz.mle(rz.poisson("count ~ x", frame, offset=np.log(frame.z.to_numpy())))
    assert rz.average(named)["mean"].item() == pytest.approx(frame["count"].mean())
    assert_allclose(rz.slopes(given), rz.slopes(named), rtol=1e-6)


def test_a_new_level_has_one_effect_for_all_its_rows(frame):
    model = rz.linear("y ~ x + (1 | site)", frame)
    census = pd.DataFrame({"x": 0.0, "site": [98, 98, 99], "people": [1, 2, 1]})
    for fit, tolerance in ((rz.mle(model), 1e-6), (rz.closed_form(model), 0.1)):
        at_zero = rz.average(fit, census[["x"]], effects=False).iloc[0]
        assert at_zero["mean"] == pytest.approx(fit.coef["Intercept"])
        found = rz.average(fit, census, weights="people", new_levels=True)["sd"].item()
        assert found**2 == pytest.approx(at_zero["sd"] ** 2 + fit.group_sd.item() ** 2 * 10 / 16, rel=tolerance)
    with pytest.raises(rz.DataError, match="new_levels=True"):
        rz.average(fit, census)


def test_matrices_and_several_targets():
    x, y = make(40, 3, targets=2)
    x[0, 0] = np.nan
    fit = rz.mle(rz.multivariate(x, y))
    assert_allclose(rz.slopes(fit)[["mean", "sd"]], fit.summary().iloc[2:, :2])
    assert_allclose(rz.average(fit, weights=np.arange(40) == 1)["mean"], fit.predict(x[1:2])["mean"].iloc[0])


def test_a_fit_without_its_table_asks_for_it(frame, posterior):
    bare = pickle.loads(pickle.dumps(posterior))
    with pytest.raises(rz.NoAnswerError, match="data="):
        rz.slopes(bare)
    assert_allclose(rz.slopes(bare, data=frame), rz.slopes(posterior))


def test_memory_does_not_grow_with_rows_times_draws(frame, posterior):
    rows = pd.concat([frame] * 60)
    tracemalloc.start()
    rz.average(posterior, rows, by="site")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows) * 1000 / 8


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: rz.contrast(fit, "xx"), "no input 'xx'"),
        (lambda fit: rz.contrast(fit, "g", ["a", "q"]), "no level 'q'"),
        (lambda fit: rz.contrast(fit, "x", ["a", "b"]), "number"),
        (lambda fit: rz.contrast(fit, "x", [1]), "two or more"),
        (lambda fit: rz.contrast(fit, "g", kind="risk"), "kind must be"),
        (lambda fit: rz.slopes(fit, inputs="g"), "contrast"),
        (lambda fit: rz.average(fit, by="gg"), "names no column"),
        (lambda fit: rz.average(fit, weights="x"), "not negative"),
        (lambda fit: rz.average(fit.model), "needs a fit"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(posterior, ask, message):
    with pytest.raises(rz.ModelError, match=message):
        ask(posterior)
