"""The change of variables that makes a target nearly a standard Normal."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from regzoo.inference.mcmc.preconditioner import Preconditioner
from regzoo.inference.mcmc.skew import SkewTransform, skewed_directions
from regzoo.inference.mcmc.target import Mode, Target
from tests.inference.mcmc.targets import log_gammas, normals


def fit(target, mode):
    with np.errstate(all="ignore"):
        return Preconditioner.fit(target, mode, np.random.default_rng(0))


def sds(fitted):
    return np.linalg.norm(fitted.axes, axis=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_inverse_jacobian_and_gradient_belong_to_the_map(seed):
    rng = np.random.default_rng(seed)
    known = log_gammas([*rng.uniform(0.2, 0.8, 2), 5, 50])
    fitted, z, nudges = fit(known.target, known.modes[0]), rng.standard_normal((5, 4)), 1e-6 * np.eye(4)
    assert len(fitted.skew) == 2

    def differenced(function):
        return np.stack([(function(z + nudge) - function(z - nudge)) / 2e-6 for nudge in nudges], axis=1)

    assert_allclose(fitted.coordinates(fitted.points(z)), z)
    assert_allclose(fitted.log_jacobian(z), np.linalg.slogdet(differenced(fitted.points))[1], atol=1e-6)
    assert_allclose(fitted.gradient(z), differenced(fitted.log_density), atol=1e-6)


def test_normal_quantiles_go_to_those_of_a_skewed_coordinate():
    known, scores = log_gammas([40, 0.3, 40]), np.linspace(-2, 2, 9)
    mapped = fit(known.target, known.modes[0]).points(np.outer(scores, [1, 0, 0]))[:, 1]
    assert_allclose(np.sort(mapped), stats.loggamma(0.3).ppf(stats.norm.cdf(scores)), atol=0.2 * known.sd[1])


def test_the_transform_keeps_rising_beside_a_wall():
    transform = SkewTransform.fit(lambda z: np.where(z[:, 0] > 0, -2 * np.log1p(np.abs(z[:, 0])), -np.inf), 1, 1)
    assert np.all(np.diff(transform(np.linspace(-30, 30, 61))) > 0)


def test_nearly_parallel_skewed_directions_count_once():
    candidates = np.array([[1, 0], [0.96, 0.28]])
    found = skewed_directions(lambda z: -np.abs(z[:, 0]) / 2 - z[:, 1] ** 2 / 2, candidates)
    assert_allclose(found, [[1, 0]])


@pytest.mark.parametrize(("offset", "root"), [(2, 1), (0, 0.1), (1, 8)])
def test_refinement_mends_a_wrong_centre_or_width(offset, root):
    target = replace(normals([1], [np.zeros(5)], [1]).target, coefficients=1)
    fitted = fit(target, Mode(np.array([0, *np.full(4, offset)]), np.diag([1, *np.full(4, root)])))
    assert fitted.skew is None
    assert_allclose(fitted.centre, 0, atol=0.05)
    assert_allclose(sds(fitted), 1, rtol=0.05)


@pytest.mark.parametrize(("offset", "root"), [(0, 0.4), (-5, 1.4), (-3, 5), (2, 1.4)])
def test_refinement_survives_a_steep_wall_and_a_flat_tail(offset, root):
    known = log_gammas([2, 2, 2])
    target = replace(known.target, coefficients=1)
    fitted = fit(target, Mode(known.modes[0].centre + np.array([0, 0, offset]), np.diag([1.4, 1.4, root])))
    assert np.all(np.abs(fitted.centre - known.mean) < 0.5 * known.sd)
    assert_allclose(sds(fitted), known.sd, rtol=0.35)


def test_refinement_draws_back_from_where_the_gradient_overflows():
    normal = normals([1], [np.zeros(2)], [1]).target
    target = replace(normal, gradient=lambda x: np.where(np.abs(x) < 10, -x, np.inf), coefficients=1)
    assert_allclose(sds(fit(target, Mode(np.zeros(2), np.diag([1, 0.1]))))[1], 1, rtol=0.05)


def test_refinement_is_not_collapsed_by_a_steep_wall():
    target = Target(lambda x: -(x**2 / 2 + (x / 3) ** 40).sum(axis=1), lambda x: -x - 40 / 3 * (x / 3) ** 39, 1, 1)
    assert_allclose(sds(fit(target, Mode(np.zeros(1), np.eye(1) / 3))), 1, rtol=0.25)
