"""Hamiltonian Monte Carlo on densities with known moments."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal

from regzoo.inference.mcmc import hmc
from regzoo.inference.mcmc.run import mixes_well
from regzoo.inference.mcmc.target import Mode, Target
from tests.inference.mcmc.targets import log_gammas, normals, run
from tests.support import assert_agrees


def normal(mean, sd):
    return lambda z: -(((z - mean) / sd) ** 2).sum(axis=1) / 2, lambda z: (mean - z) / sd**2


def walk(density, position, steps, length):
    rng, state, positions, errors = np.random.default_rng(0), hmc.State.at(*density, position), [], []
    for _ in range(length):
        state, error = hmc.transition(*density, state, steps, rng)
        positions.append(state.position)
        errors.append(error)
    return np.transpose(positions), np.array(errors)


def test_a_standard_normal_is_integrated_exactly():
    assert_allclose(walk(normal(0, 1), np.ones((4, 30)), 2, 5)[1], 0, atol=1e-12)


def test_transitions_serve_a_gibbs_sampler_whose_target_changes():
    # x | y and y | x are Normal(0.6 times the other, 0.8), so that each alone is a standard Normal.
    rng, x, kept = np.random.default_rng(0), np.zeros((8, 1)), []
    for _ in range(600):
        density = normal(0.6 * rng.normal(0.6 * x, 0.8), 0.8)
        x = hmc.transition(*density, hmc.State.at(*density, x), 1, rng)[0].position
        kept.append(x)
    assert_agrees(np.transpose(kept), 0, 1)


def test_a_move_to_where_the_density_fails_is_rejected_and_the_state_is_not_changed():
    state = hmc.State.at(*normal(0, 1), np.ones((3, 2)))
    after, error = hmc.transition(normal(0, 1)[0], lambda z: z * np.nan, state, 2, np.random.default_rng(0))
    assert np.all(error == np.inf)
    for values, expected in zip([*state, *after], [1, -1, -1] * 2, strict=True):
        assert_array_equal(values, expected)


def test_a_width_whose_orbit_is_a_quarter_of_the_usual_does_not_resonate():
    draws = walk(normal(0, 0.255), np.full((4, 1), 0.25), 12, 300)[0]
    assert array_stats.ess(draws).min() > 200


def test_steps_rise_with_rejections_and_fall_without():
    assert 6 < hmc.revised_steps(6, np.full(9, 0.4)) < hmc.revised_steps(6, np.full(9, np.inf)) == 12
    assert hmc.revised_steps(6, np.full(9, 0.15)) == 6
    assert hmc.revised_steps(6, np.zeros(9)) == 5


def test_warm_up_finds_enough_steps():
    target = Target(lambda x: -(x**4).sum(axis=1), lambda x: -4 * x**3, 60, 60)
    with np.errstate(all="ignore"):
        assert hmc.sample(target, Mode(np.zeros(60), 2 * np.eye(60)), run(draws=100)).acceptance_rate.mean() > 0.75


def test_a_cheap_target_takes_fewer_calls_for_the_same_draws():
    known, calls = log_gammas([0.3, 0.5, 3, 20]), []

    def gradient(x):
        calls[-1] += 1
        return known.target.gradient(x)

    for cheap in (False, True):
        calls.append(0)
        chains = hmc.sample(replace(known.target, gradient=gradient, cheap=cheap), known.modes[0], run(draws=700))
        assert chains.points.shape == (4, 700, 4)
        known.assert_drawn_by(chains)
    assert calls[1] < calls[0] / 2


def test_divergences_are_reported_or_given_up_on():
    log_density, gradient = normal(0, 1)
    target = Target(lambda z: np.where(z[:, 0] < 2.3, log_density(z), -np.inf), gradient, 1, 1)
    mode = Mode(np.zeros(1), np.eye(1))
    with np.errstate(all="ignore"):
        assert hmc.sample(target, mode, run(draws=200)).diverging.any()
        assert hmc.sample(target, mode, run(draws=200, may_give_up=True)) is None


def test_a_mode_that_misleads_is_corrected_from_the_draws():
    known = normals([1, 1], [[0, 0], [0, 0]], [[1, 1], [1, 30]])
    known.assert_drawn_by(hmc.sample(replace(known.target, coefficients=1), known.modes[0], run(may_give_up=True)))


def test_slow_chains_are_given_up_on():
    """Two modes that the chains start in, and never leave."""
    target = Target(lambda x: -30 * (x[:, 0] ** 2 - 1) ** 2, lambda x: -120 * x * (x**2 - 1), 1, 1, cheap=True)
    with np.errstate(all="ignore"):
        assert hmc.sample(target, Mode(np.zeros(1), np.eye(1)), run(draws=200, may_give_up=True)) is None


@pytest.mark.parametrize("slow", ["nothing", "location", "spread"])
def test_mixing_is_judged_on_location_and_spread(slow):
    values = np.random.default_rng(0).standard_normal((4, 200, 2))
    if slow == "location":
        values[..., 1] += np.array([3, -3, 3, -3])[:, None]
    if slow == "spread":
        values[..., 1] = np.sign(values[..., 1]) * np.arange(200)
    assert mixes_well(values) == (slow == "nothing")
