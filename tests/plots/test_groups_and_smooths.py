"""Plots of group effects, smooths and interactions, against values worked out another way."""

import copy

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import logit

import regzoo as rz
from regzoo import plots

from .test_plots import drawn

pytestmark = pytest.mark.usefixtures("without_pyplot")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    level, x = np.repeat(np.arange(10), 14), rng.uniform(0, 6, 140)
    y = 2 * rng.normal(size=10)[level] + (1 + 0.5 * rng.normal(size=10)[level]) * x + rng.normal(size=140)
    side = np.where(level < 4, "left", "right")
    wave = np.where(level < 4, np.sin(x), x) + 0.2 * rng.normal(size=140)
    hit = np.where(level == 0, 0, rng.binomial(1, 0.3 + 0.04 * level))
    return pd.DataFrame({"g": [f"g{at}" for at in level], "side": side, "x": x, "y": y, "wave": wave, "hit": hit})


@pytest.fixture(scope="module")
def slopes(data):
    return rz.mle(rz.linear("y ~ x + (x | g)", data))


def by_row(ax, name):
    return pd.Series(drawn(ax, name).get_xdata(), [text.get_text() for text in ax.get_yticklabels()])


def test_effects_are_in_order_under_their_own_names(slopes):
    for ax, (_, column) in zip(plots.effects(slopes).axes, slopes.effects["g"].items(), strict=True):
        shown = by_row(ax, "effects")
        assert shown.is_monotonic_decreasing
        np.testing.assert_allclose(shown[column.index], column)
        lower, upper = np.array(drawn(ax, "intervals").get_segments())[:, :, 0].T
        assert np.all((lower < shown) & (shown < upper))


def test_no_pooling_is_a_regression_within_each_level(slopes, data):
    alone = data.groupby("g").apply(lambda own: np.polyfit(own.x, own.y, 1)[0])
    ax = plots.pooling(slopes, "g", "x").axes[0]
    np.testing.assert_allclose(by_row(ax, "No pooling")[alone.index], alone, rtol=1e-6)
    np.testing.assert_allclose(by_row(ax, "Partial pooling")[alone.index], slopes.coef["x"] + slopes.effects["g"]["x"])


def test_a_level_without_successes_has_no_estimate_of_its_own(data):
    shown = by_row(plots.pooling(rz.mle(rz.logistic("hit ~ (1 | g)", data))).axes[0], "No pooling").sort_index()
    assert np.isnan(shown["g0"])
    np.testing.assert_allclose(shown[1:], logit(data.groupby("g").hit.mean()[1:]), atol=1e-5)


@pytest.mark.parametrize("formula", ["wave ~ s(x, by=side, k=8) + (1 | g)", "wave ~ y + s(x, period=6, k=8)"])
def test_a_smooth_is_the_prediction_about_its_mean_over_the_rows(data, formula):
    fit = rz.mle(rz.linear(formula, data))
    rows = data[data.side == "left"] if "by" in formula else data
    x, curve = drawn(plots.smooth(fit).axes[0], "smooth").get_data()

    def predicted(x):
        return fit.predict(pd.DataFrame({"x": x, "side": "left", "y": 0.0}), effects=False)["mean"]

    np.testing.assert_allclose(curve, predicted(x) - predicted(rows.x).mean(), atol=1e-8)
    assert (x[0], x[-1]) == pytest.approx((rows.x.min(), rows.x.max()))


def test_the_fit_is_the_populations_unless_a_group_is_asked_for(slopes):
    # A copy has lost its table, so the groups come from the encoded rows.
    fit = copy.deepcopy(slopes)
    x, curve = drawn(plots.fit(fit), "MLE").get_data()
    np.testing.assert_allclose(curve, fit.coef["Intercept"] + fit.coef["x"] * x)
    x, curve = drawn(plots.fit(fit, by="g"), "g3").get_data()
    own, seen = fit.coef + fit.effects["g"].loc["g3"], np.isfinite(curve)
    assert seen.sum() > 75
    np.testing.assert_allclose(curve[seen], own["Intercept"] + own["x"] * x[seen])
    with pytest.raises(rz.ModelError, match="integrates group effects"):
        plots.contours(fit)


def test_an_interaction_has_a_line_for_each_level(data):
    ax, ols = plots.fit(rz.mle(rz.linear("wave ~ x * side", data)), by="side"), smf.ols("wave ~ x * side", data).fit()
    for side in ("left", "right"):
        line = pd.DataFrame(drawn(ax, side).get_xydata(), columns=["x", "wave"]).dropna()
        np.testing.assert_allclose(line.wave, ols.predict(line.assign(side=side)))


def test_a_nested_factor_is_held_within_its_parent(data):
    fit = rz.mle(rz.linear("y ~ side/g", data))
    means = data.groupby("g").y.mean()
    np.testing.assert_allclose(drawn(plots.fit(fit, "g"), "MLE").get_ydata(), means)
    np.testing.assert_allclose(drawn(plots.fit(fit, "side"), "MLE").get_ydata(), means[["g0", "g4"]])


def test_residuals_against_a_column_that_the_model_lacks(data):
    fit, left = rz.mle(rz.linear("y ~ x", data)), smf.ols("y ~ x", data).fit().resid
    np.testing.assert_allclose(drawn(plots.residuals(fit, "wave"), "rows").get_offsets(), np.c_[data.wave, left])
    means = drawn(plots.residuals(fit, "g"), "Mean at each level").get_ydata()
    np.testing.assert_allclose(means, left.groupby(data.g).mean())


def test_a_contrast_is_drawn_beside_no_change(data):
    fit, ols = rz.mle(rz.linear("y ~ x + side", data)), smf.ols("y ~ x + side", data).fit()
    ax = plots.contrast(fit, "side", prob=0.95)
    np.testing.assert_allclose(drawn(ax, "intervals").get_segments()[0][:, 0], ols.conf_int().loc["side[T.right]"])
    assert drawn(ax, "no change").get_xdata()[0] == 0
    assert drawn(plots.contrast(rz.contrast(fit, "side", kind="ratio")), "no change").get_xdata()[0] == 1


def test_count_checks_show_the_zeros():
    y = np.r_[np.zeros(30, int), np.ones(5, int), np.arange(40, 105)]
    posterior = rz.sample(rz.poisson("y ~ 1", pd.DataFrame({"y": y})), 100, seed=0, diagnose=False)
    assert drawn(plots.predictive(posterior), "zeros").get_ydata()[0] == pytest.approx(0.3)
    assert drawn(plots.predictive(posterior, stat="zeros"), "Observed").get_xdata()[0] == pytest.approx(0.3)
    assert drawn(plots.predictive(posterior, stat=np.ptp), "Observed").get_xdata()[0] == 104
