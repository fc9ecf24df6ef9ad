"""A quick look at coverage. `make calibrate` takes the long one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import plots, priors
from tests.coverage import coverage, misses
from tests.support import make


@pytest.mark.parametrize(
    ("case", "replications"),
    [("lasso", 10), ("lasso, trials", 4), ("robust MLE, 4 slopes", 15), ("degree", 25), ("components, small", 30)],
)
def test_intervals_cover(case, replications):
    assert misses(coverage(case, replications), tolerance=0.09).empty


@pytest.mark.parametrize("preset", [rz.lasso, rz.elastic_net, rz.ridge])
def test_a_shrunken_estimate_has_an_interval_only_for_a_new_observation(preset):
    fit = rz.map_estimate(preset(*make(60, 3)))
    table = fit.predict()
    assert table[["mean_lower", "mean_upper"]].isna().all(axis=None)
    assert ((table["lower"] < table["mean"]) & (table["mean"] < table["upper"])).all()
    assert fit.interval().isna().all(axis=None)
    assert fit.stderr.isna().all()
    assert "posterior" in fit.note
    assert not any("the mean" in label for label in plots.fit(fit).get_legend_handles_labels()[1])


def test_no_penalty_or_a_fixed_normal_prior_keeps_its_intervals():
    x, y = make(60, 3)
    assert_allclose(rz.map_estimate(rz.lasso(x, y), 0).interval(), rz.mle(rz.linear(x, y)).interval())
    model = rz.linear(x, y, prior=priors.Normal(0.2), sigma=1)
    assert_allclose(rz.map_estimate(model).interval(), rz.closed_form(model).interval())


def test_a_chosen_degree_keeps_its_fit_and_widens_its_bands_wherever_x_has_its_zero():
    rng = np.random.default_rng(3)
    x = rng.uniform(-2, 2, (40, 1))
    y = np.sin(x[:, 0]) + 0.5 * rng.standard_normal(40)
    model = rz.polynomial(x, y, degree="auto")
    chosen = rz.closed_form(model).predict()
    given = rz.closed_form(rz.polynomial(x, y, degree=int(model.selection["elpd"].idxmax()))).predict()
    assert_allclose(chosen["mean"], given["mean"])
    assert (chosen["mean_upper"] > given["mean_upper"]).all()
    assert_allclose(rz.mle(rz.polynomial(x + 2000, y, degree="auto")).predict(), chosen, atol=1e-7)
    drawn = rz.sample(model, draws=5000, seed=0)
    assert_allclose(drawn.predict(), chosen, atol=0.05)
    assert_allclose(drawn.summary()[["lower", "upper"]][:-1], rz.closed_form(model).interval(), atol=0.05)
