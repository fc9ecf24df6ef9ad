"""Independence Metropolis and its proposals, on densities with known moments."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import special, stats

import regzoo as rz
from regzoo import priors
from regzoo.inference.mcmc import metropolis
from regzoo.inference.mcmc.mixture import Mixture
from regzoo.inference.mcmc.preconditioner import Preconditioner
from regzoo.inference.mcmc.proposal import Proposal
from regzoo.inference.mcmc.target import Mode, Target
from tests.inference.mcmc.targets import Known, log_gammas, normals, run
from tests.support import draws_of, make, on_grid


def sample(known, **options):
    with np.errstate(all="ignore"):
        return metropolis.sample(known.target, known.modes, run(**options))


def least_ess(chains):
    return array_stats.ess(np.moveaxis(chains.points, 2, 0)).min()


def proposal_for(known, t_share=0.05):
    return Proposal.around(Preconditioner.fit(known.target, known.modes[0], np.random.default_rng(0)), t_share)


def along_first_axis(dimension, *positions):
    return 1 + np.outer(positions, np.eye(dimension)[0])


def test_the_mixture_draws_from_the_density_that_it_states():
    skewed, shifted = log_gammas([0.3, 2]), normals([1], [[-2, 1]], [0.4])
    first = proposal_for(skewed, 0.3)
    assert first.preconditioner.skew is not None and len(first.long_tails)
    mixture = Mixture([first, proposal_for(shifted)], np.array([0.7, 0.3]))
    points, log_density = mixture.draw(100_000, np.random.default_rng(0))
    # Under any density q, the mean of 1 / q over the points in a box is the area of the box.
    for corner in ([-3, 0], [-1, -1], [-8, 0], [-2, -3]):
        terms = np.all((points > corner) & (points < np.add(corner, 2)), axis=1) / np.exp(log_density)
        assert abs(terms.mean() - 4) < 4 * stats.sem(terms) < 0.8


@pytest.mark.parametrize("dimension", [2, 15])
@pytest.mark.parametrize(
    ("masses", "positions", "sds"),
    [
        ([1, 1], [0, 60], [1, 0.2]),
        ([1, 0.6], [0, 2.5], [1, 0.7]),
        ([1, 1], [0, 0], [1, 1]),
        ([1, 0.5, 0.1, 0.02, 1e-4], [0, 4, -30, 12, -7], [1, 0.5, 2, 0.1, 0.3]),
    ],
    ids=["apart", "overlapping", "twice the same", "five"],
)
def test_modes_are_proposed_in_proportion_to_their_mass(dimension, masses, positions, sds):
    known = normals(masses, along_first_axis(dimension, *positions), sds)
    chains = sample(known, least_efficiency=0.05)
    known.assert_drawn_by(chains)
    assert chains.efficiency > 0.8


def test_a_narrow_mode_of_mass_one_in_ten_thousand_is_visited_as_often():
    known = normals([1, 1e-4], along_first_axis(2, 0, 6), [1, 0.01])
    chains = sample(known, draws=50_000)
    assert 8 <= np.count_nonzero(np.abs(chains.points - [7, 1]).max(axis=2) < 0.05) <= 40


def test_a_mode_that_a_pilot_run_finds_empty_keeps_a_share():
    mixture = Mixture.even([proposal_for(normals([1], [[centre]], [1])) for centre in (0, 50)])
    assert 0.01 < mixture.reweighted(np.zeros((3, 1)), np.zeros(3)).shares[1] < 0.05


@pytest.mark.parametrize("nu", [1, 2])
def test_both_lines_of_a_robust_regression(nu):
    rng, x = np.random.default_rng(0), np.tile(np.linspace(1, 2, 6), 2)
    y = np.repeat([1, -1], 6) * x + 0.2 * rng.standard_normal(12)

    def height(b, u):
        residuals = (y - b[..., None] * x) / np.exp(u)[..., None]
        return -(nu + 1) / 2 * np.log1p(residuals**2 / nu).sum(axis=-1) - 12 * u - (u + 2.5) ** 2 / 0.3

    def log_density(points):
        return np.nan_to_num(height(*points.T), nan=-np.inf, neginf=-np.inf)

    def gradient(points):
        return np.column_stack([(log_density(points + h) - log_density(points - h)) / 2e-6 for h in 1e-6 * np.eye(2)])

    moments = on_grid(height, b=np.linspace(-4, 4, 401), u=np.linspace(-5, 2, 71))
    modes = [Mode(np.array([b, -1.5]), np.diag([12, 3.5])) for b in (1, -1)]
    mean, sd = np.transpose([moments(lambda b, u: b), moments(lambda b, u: u)])
    known = Known(Target(log_density, gradient, 2, 1), modes, mean, sd)
    known.assert_drawn_by(sample(known, least_efficiency=0.05))


def test_six_skewed_directions_mix():
    known = log_gammas([0.4] * 6 + [200] * 10)
    chains = sample(known, may_give_up=True)
    known.assert_drawn_by(chains)
    assert least_ess(chains) > 1500


def test_six_rare_levels_mix():
    x, y = make(600, 8, kind="binary")
    rare = [np.isin(np.arange(600), rows) for rows in np.flatnonzero(y)[:18].reshape(6, 3)]
    x = np.column_stack([*rare, x])
    model = rz.logistic((x - x.mean(axis=0)) / x.std(axis=0), y, prior=priors.Normal(2.5), standardize=False)
    assert array_stats.ess(draws_of(rz.sample(model, seed=1, method="metropolis"), "coef")).min() > 1500


def test_one_long_tail_among_many_dimensions_has_bounded_weights():
    known = log_gammas([2] + [1e4] * 39)
    proposal = proposal_for(known, 0.01)
    z = np.random.default_rng(0).standard_normal((200, 40))
    points = proposal.preconditioner.points(z)
    points[100:, 0] = np.linspace(-8, -2, 100)
    log_weights = known.target.log_density(points) - proposal.log_density(proposal.preconditioner.coordinates(points))
    assert log_weights.max() - np.median(log_weights[:100]) < 2


@pytest.mark.parametrize(("mass", "sd"), [(0.6, 1.3), (1e-4, 10)], ids=["a shoulder", "a faint long tail"])
def test_probes_find_tails_both_near_and_far(mass, sd):
    known = normals([1, mass], [[0, 0], [0, 0]], [[1, 1], [sd, 1]])
    tails = Proposal.around(Preconditioner.laplace(known.target, known.modes[0]), 0.01).long_tails
    assert_allclose(tails, [[1, 0], [-1, 0]])


def test_a_long_tail_is_found_where_all_coefficients_grow_together():
    growth = np.full(36, 1 / 6)

    def log_density(x):
        along = np.maximum((x - 1) @ growth, 0)
        return -((x - 1) ** 2).sum(axis=1) / 2 + along**2 / 4

    preconditioner = Preconditioner.laplace(Target(log_density, None, 36, 36), Mode(np.ones(36), np.eye(36)))
    assert_allclose(Proposal.around(preconditioner, 0.01).long_tails, [growth])


def test_tails_that_are_heavy_in_every_direction_have_bounded_weights():
    known = normals([1, 0.03], np.zeros((2, 8)), [1, 2.5])
    chains = sample(replace(known, modes=known.modes[:1]), may_give_up=True)
    known.assert_drawn_by(chains)
    assert chains.efficiency > 0.8


def cone():
    """As under separation: a slope with a wall and a long tail, and an intercept whose spread grows with it."""

    def height(a, b):
        spread = np.hypot(1, b / 2)
        return special.log_expit(4 * b) - np.hypot(1, b) / 30 - (a / spread) ** 2 / 2 - np.log(spread)

    def gradient(x):
        return np.column_stack([(height(*(x + h).T) - height(*(x - h).T)) / 2e-6 for h in 1e-6 * np.eye(2)])

    moments = on_grid(lambda b: special.log_expit(4 * b) - np.hypot(1, b) / 30, b=np.linspace(-5, 500, 5000))
    mean, sd = moments(lambda b: b)
    sds = np.array([np.sqrt(1 + (mean**2 + sd**2) / 4), sd])
    return Known(Target(lambda x: height(*x.T), gradient, 2, 2), [Mode(np.array([0, 0.6]), np.eye(2))], [0, mean], sds)


@pytest.mark.parametrize("seed", range(3))
def test_adaptation_follows_a_cone_far_beyond_its_mode(seed):
    known = cone()
    assert sample(known, seed=seed, may_give_up=True) is None
    chains = sample(known, seed=seed, may_give_up=True, least_efficiency=0.07)
    known.assert_drawn_by(chains)
    assert least_ess(chains) > 1500


def test_each_of_two_cones_is_adapted_to_on_its_own():
    one, shift = cone(), np.array([3000, 0])

    def nearest(x):
        return x - np.where(x[:, :1] > 1500, shift, 0)

    target = Target(lambda x: one.target.log_density(nearest(x)), lambda x: one.target.gradient(nearest(x)), 2, 2)
    modes = [one.modes[0], replace(one.modes[0], centre=one.modes[0].centre + shift)]
    known = Known(target, modes, one.mean + shift / 2, np.hypot(one.sd, shift / 2))
    chains = sample(known, least_efficiency=0.05)
    known.assert_drawn_by(chains)
    assert chains.efficiency > 0.2


def test_one_lucky_point_in_each_round_does_not_collapse_the_adaptation():
    known = cone()

    def log_density(x):
        heights = known.target.log_density(x)
        if len(x) == 4096:
            heights[np.argmax(heights)] += 20
        return heights

    lucky = replace(known, target=replace(known.target, log_density=log_density))
    assert least_ess(sample(lucky, least_efficiency=0.07)) > 400


def test_moments_can_be_matched_to_fewer_points_than_dimensions():
    matched = proposal_for(log_gammas([9, 9, 9])).moment_matched(np.array([[1.0, 2, 2], [3, 2, 2]]), np.full(2, 0.5))
    assert np.linalg.cond(matched.preconditioner.axes) < 100


@pytest.mark.parametrize("seed", [4, 6, 8])
def test_adaptation_does_not_stop_short_in_the_tail_of_a_separated_logistic(seed):
    x = np.array([-0.55, -0.5, -0.4, -0.2, 0.2, 0.25, 0.6, 0.7])
    model = rz.logistic(x, x > 0, prior=priors.Jeffreys())
    checks = rz.sample(model, seed=seed, method="metropolis", diagnose=False).diagnostics
    assert min(checks.ess_bulk, checks.ess_tail) > 1000


def test_a_poor_proposal_is_given_up_on_after_its_pilot_run():
    known, scored = log_gammas(np.full(60, 2)), []

    def log_density(x):
        scored.append(len(x))
        return known.target.log_density(x)

    assert sample(replace(known, target=replace(known.target, log_density=log_density)), may_give_up=True) is None
    assert sum(scored) < 1500


def test_the_least_efficiency_is_the_callers_choice():
    known = log_gammas(np.full(12, 8))
    assert sample(known, may_give_up=True, least_efficiency=0.9) is None
    assert 0.4 < sample(known, may_give_up=True).efficiency < 0.9


@pytest.mark.parametrize(
    ("heavy", "log_weight", "least"),
    [(slice(500, 2000, 500), 3.8, 0.4), (slice(0, None, 6), 1.6, 0.9)],
    ids=["a few long stays", "many short ones"],
)
def test_heavy_weights_that_the_pilot_run_missed_are_given_up_on(heavy, log_weight, least):
    known, options = normals([1], [np.zeros(20)], [1]), {"may_give_up": True, "least_efficiency": least}

    def log_density(x):
        heights = known.target.log_density(x)
        if len(x) > 4000:
            heights[heavy] += log_weight
        return heights

    assert sample(known, **options) is not None
    assert sample(replace(known, target=replace(known.target, log_density=log_density)), **options) is None


def test_the_first_draw_has_forgotten_the_proposal():
    known = log_gammas(np.full(12, 8))
    first = metropolis.sample(known.target, known.modes, replace(run(draws=1), chains=3000)).points[:, 0]
    # The proposal is symmetric, and the target is not.
    assert abs(stats.skew(first).mean() - stats.loggamma(8).stats("s")) < 0.05


def test_batches_do_not_change_the_draws():
    known = log_gammas([0.5, 5])
    batched = replace(known, target=replace(known.target, batch_size=100))
    assert_allclose(sample(batched, draws=200).points, sample(known, draws=200).points)
