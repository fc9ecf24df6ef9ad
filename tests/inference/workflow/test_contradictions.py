"""`compare` fails its checks when its answers contradict each other, and `sensitivity` raises no false alarm."""

from dataclasses import replace

import numpy as np
import pytest

import regzoo as rz
from regzoo import priors
from tests.inference.mcmc.test_several_modes import with_bad_rows
from tests.support import make


def assert_contradicted(posterior, message):
    assert posterior.diagnostics.ok
    with pytest.warns(rz.ConvergenceWarning, match=message):
        answers = rz.compare(posterior)
    assert not answers.ok
    assert not answers.posterior.diagnostics.ok
    assert "contradict" in str(answers)
    assert "All checks passed" not in str(answers) + str(answers.posterior)


@pytest.mark.parametrize(("shift", "stretch"), [(0.3, 1), (0, 0.7)])
def test_draws_that_disagree_with_the_closed_form(shift, stretch):
    posterior = rz.sample(rz.linear(*make(50, 3)), seed=0)
    assert rz.compare(posterior).ok
    centre, sd = posterior.theta.mean(axis=(0, 1)), posterior.theta.std(axis=(0, 1))
    wrong = centre + shift * sd + stretch * (posterior.theta - centre)
    assert_contradicted(replace(posterior, theta=wrong), "closed form")


def test_draws_that_never_visit_the_mode_of_the_map():
    data = with_bad_rows(100, 10, 6)
    # With light tails, the draws stay by least squares.
    stuck = rz.sample(rz.robust("y ~ x", data, nu=30), seed=0)
    nu = np.random.default_rng(0).gamma(10, 3, (4, 1000))
    wrong = replace(stuck, model=rz.robust("y ~ x", data), parameters=stuck.parameters | {"nu": nu})
    assert_contradicted(wrong, "never go there")


def test_no_note_recommends_what_was_done():
    separated = {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1], "twice": [-4, -2, 2, 4]}
    for formula in ("y ~ x", "y ~ x + twice"):
        notes = " ".join(rz.compare(rz.logistic(formula, separated), seed=0).notes)
        assert "The MLE does not exist" in notes
        assert "sample()" not in notes
        assert "a proper prior" not in notes


def test_sensitivity_flags_a_conflict_and_not_a_healthy_lasso():
    data = rz.load_dataset("diabetes")
    assert rz.sensitivity(rz.sample(rz.lasso("progression ~ .", data), seed=0))["prior"].max() < 0.05
    for scale in (0.01, priors.Gamma(100, 10_000)):
        table = rz.sensitivity(rz.sample(rz.ridge("progression ~ .", data, scale=scale), seed=0))
        assert "conflict" in table.loc["coef[bmi]", "diagnosis"]


def test_choosing_the_components_is_no_contradiction():
    model = rz.pcr("totemp ~ .", rz.load_dataset("longley"), components="auto")
    assert rz.compare(model, seed=0).problems == []
