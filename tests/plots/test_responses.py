"""Plots of classes, further predictors and censoring, against values worked out another way."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import kstest

import regzoo as rz
from regzoo import plots
from regzoo.plots.checks import replicated

from .test_groups_and_smooths import by_row
from .test_plots import drawn

pytestmark = pytest.mark.usefixtures("without_pyplot")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    x, z, g = rng.normal(size=400), rng.normal(size=400), rng.integers(6, size=400)
    utility = np.c_[0 * x, x + g / 3, -x] + rng.gumbel(size=(400, 3))
    y = x + np.exp(0.6 * z + 0.2 * g - 0.5) * rng.normal(size=400)
    frame = pd.DataFrame({"x": x, "z": z, "g": g, "kind": np.array(list("abc"))[utility.argmax(axis=1)], "y": y})
    return frame.assign(bounded=y.clip(0), side=np.where(y < 0, "left", "none"), share=rng.beta(2, 2, 400))


def offsets(ax):
    return np.vstack([own.get_offsets() for own in ax.collections if own.get_gid() == "rows"])


def test_each_class_has_its_probability_and_its_weight(data):
    fit = rz.mle(rz.categorical("kind ~ x", data))
    peer = sm.MNLogit(data.kind, sm.add_constant(data.x)).fit(disp=0)
    ax = plots.fit(fit)
    for at, name in enumerate("abc"):
        x, curve = drawn(ax, name).get_data()
        assert_allclose(curve, peer.predict(sm.add_constant(x))[:, at], atol=1e-5)
    assert_allclose(offsets(ax)[:, 1].reshape(3, -1).mean(axis=1), data.kind.value_counts()[list("abc")] / 400)
    bar = plots.weights(fit, target="c").patches[0]
    assert bar.get_width() == pytest.approx(peer.params.loc["x", 1] * data.x.std(ddof=0), rel=1e-4)


def test_the_effects_of_a_class_are_its_own(data):
    fit = rz.map_estimate(rz.categorical("kind ~ x + (1 | g)", data))
    shown, table = by_row(plots.effects(fit, target="c").axes[0], "effects"), fit.effects["g"]["Intercept", "c"]
    assert_allclose(shown[table.index], table, atol=1e-10)
    with pytest.raises(rz.ModelError, match="With classes"):
        plots.pooling(fit)


def test_a_frequency_table_is_checked_as_its_rows_would_be(data):
    table = data.assign(high=data.x > 0).value_counts(["high", "kind"]).reset_index()
    posterior = rz.sample(rz.ordinal("kind ~ high", table, weights="count", order=list("cab")), 500, seed=1)
    observed = replicated(posterior)["observed_data"]["y"]
    assert list(np.bincount(observed)) == list(data.kind.value_counts()[list("cab")])
    forest = plots.coefficients(rz.mle(posterior.model), form="forest")
    assert_allclose(by_row(forest.axes[-1], "MLE"), posterior.cutpoints, atol=0.05)


def test_censored_rows_are_bounds_and_their_residuals_are_normal(data):
    fit = rz.mle(rz.linear("bounded ~ x", data, sigma="~ z + g", censored="side"))
    ax = plots.fit(fit, "z")
    assert len(drawn(ax, "Censored from the left").get_offsets()) == (data.side == "left").sum()
    band = pd.DataFrame(drawn(ax, "89% for a new observation").get_paths()[0].vertices).groupby(0)[1].agg(np.ptp)
    assert band.iloc[-1] > 10 * band.iloc[0]
    assert kstest(offsets(plots.residuals(fit))[:, 1], "norm").pvalue > 0.05


def test_a_further_predictor_has_its_own_smooth_and_pooling(data):
    fit = rz.map_estimate(rz.linear("y ~ 0 + x", data, sigma="~ s(z, k=5) + (1 | g)"))
    ax = plots.smooth(fit).axes[0]
    z, curve = drawn(ax, "smooth").get_data()
    assert ax.get_ylabel() == "log sigma"
    assert np.polyfit(z, curve, 1)[0] == pytest.approx(0.6, abs=0.1)
    # With all else held, a level's own sigma is the root mean square of its residuals.
    residuals = (data.y - fit.coef["x"] * data.x) / np.exp(np.interp(data.z, z, curve))
    alone = np.log(np.square(residuals).groupby(data.g.astype(str)).mean()) / 2
    assert np.ptp(by_row(plots.pooling(fit).axes[0], "No pooling") - alone) < 1e-3


def test_shares_stay_shares_when_other_predictors_are_held(data):
    skewed = data.assign(share=1 / (1 + (1 / data.share - 1) * np.exp(-2 * data.z)))
    fit = rz.mle(rz.beta("share ~ x + z", skewed))
    assert offsets(plots.fit(fit, "x"))[:, 1].max() < 1
    assert plots.weights(fit).get_xlabel().startswith("logit of mean share")
