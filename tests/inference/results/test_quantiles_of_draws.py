"""The shortcuts to quantiles and to leave-one-out, against sorting all the draws."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

from regzoo.inference.results.mean_band import _fill_windows, _from_windows, _kernel
from regzoo.inference.workflow.psis import leave_one_out
from regzoo.models.data.block import Block
from regzoo.models.likelihoods import NegativeBinomial, Poisson
from regzoo.models.likelihoods.quantiles import quantiles_with_noise, tail_quantiles, taylor_remainder

LEVELS = [(0.055, 0.945), (0.0001, 0.9999), (0.499, 0.501)]


def awkward_draws(count):
    rng = np.random.default_rng(count)
    normal = rng.normal(size=(count, 3))
    repeated = normal[np.arange(count) // 7, 0]
    return np.c_[normal, 1e9 + normal, rng.standard_cauchy(count), repeated, normal[:, 0].round(), np.ones(count)]


@pytest.mark.parametrize("levels", LEVELS)
@pytest.mark.parametrize("count", [1, 3, 50, 1001])
def test_quantiles_are_those_of_all_the_draws(count, levels):
    draws = awkward_draws(count)
    truth = np.quantile(draws, levels, axis=0, method="hazen")
    assert_allclose(tail_quantiles(draws, levels), truth, rtol=1e-11)
    assert_allclose(_from_windows(draws, levels, _kernel()), truth, rtol=1e-11)
    noise, precisions = np.random.default_rng(0).normal(size=count), np.array([0.1, 1, 30])
    for eta in (5 + draws[:, :3] / 100, draws[:, -3:]):
        truth = np.quantile(eta + noise[:, None] / np.sqrt(precisions), levels, axis=0, method="hazen")
        assert_allclose(quantiles_with_noise(noise, levels)(eta, precisions), truth, rtol=1e-11, atol=1e-14)


def test_windows_hold_the_rank_of_normal_draws():
    values, windows = np.random.default_rng(0).normal(size=(2, 1000)), np.empty((2, 96))
    _fill_windows(values, 55, -1.6, windows)
    assert_array_equal(np.sort(windows)[:, 47:49], np.sort(values)[:, 54:56])


@pytest.mark.parametrize("sd", [0.003, 0.05, 1.0])
@pytest.mark.parametrize("likelihood", [Poisson(), NegativeBinomial()])
def test_count_bounds_are_quantiles_of_the_mixture_over_draws(likelihood, sd):
    rng = np.random.default_rng(0)
    eta = np.linspace(-5, 8, 150) + sd * rng.normal(size=(64, 150))
    dispersion = np.exp(sd * rng.normal(size=(64, 1)) - 1)
    rows = Block(np.zeros((150, 0)), np.zeros((150, 1)))
    # With so few draws, none is left out of the average.
    bounds = likelihood.bounds({"dispersion": dispersion}, 64, LEVELS[0])(eta, rows)
    mixed = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))
    cdf = stats.poisson(np.exp(eta)).cdf if likelihood == Poisson() else mixed.cdf
    for bound, level in zip(bounds, LEVELS[0], strict=True):
        assert (cdf(bound).mean(axis=0) >= level).all()
        assert (cdf(bound - 1).mean(axis=0) < level).all()


@pytest.mark.parametrize("angle", np.linspace(0, np.pi, 8, endpoint=False))
def test_a_count_cdf_bends_no_more_than_its_bound(angle):
    count, log_dispersion = np.array([0, 1, 4, 300])[:, None, None], np.linspace(-9, 4, 14)[:, None]
    eta = np.log(count + 1) + np.r_[np.linspace(-6, 12, 90), np.linspace(-0.2, 0.2, 30)]
    shape = np.minimum(count + 1, np.exp(-log_dispersion).clip(1))
    step, turn = 0.05 * np.cos(angle) / np.sqrt(shape), 0.05 * np.sin(angle)

    def cdf(side):
        dispersion = np.exp(log_dispersion + side * turn)
        return stats.nbinom.cdf(count, 1 / dispersion, 1 / (1 + dispersion * np.exp(eta + side * step)))

    assert (np.abs((cdf(1) + cdf(-1)) / 2 - cdf(0)) <= taylor_remainder(shape, np.abs(step), turn)).all()


def test_leave_one_out_is_arvizs_for_short_long_and_tied_tails():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=1000)
    values = np.array([*(-scale * normal**2 for scale in (1e-4, 0.3, 3, 40)), rng.random(1000), normal.round(2)])
    log_weights, shapes = array_stats.psislw(values.copy(), 1.0)
    elpd, in_sample, shape = leave_one_out(values, 1.0)
    assert_allclose(shape, shapes, rtol=1e-8)
    assert_allclose(elpd, logsumexp(log_weights + values, axis=1), rtol=1e-8)
    assert_allclose(in_sample, logsumexp(values, axis=1) - np.log(1000))
    assert leave_one_out(-500 * normal[None] ** 2, 1.0)[1] == pytest.approx(logsumexp(-500 * normal**2, b=1e-3))
