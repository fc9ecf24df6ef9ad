"""The diagonalised Gaussian update against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from regzoo.inference.linalg.spectrum import Spectrum
from regzoo.models.terms.coordinates import Factor, LinearMap

FLAT, FIXED, PINNED, VARYING = range(4)
KINDS = {
    "tall": (12, [VARYING, FLAT, FIXED, VARYING, PINNED, VARYING]),
    "wide": (5, [VARYING] * 4 + [FLAT, PINNED, FIXED] + [VARYING] * 4),
    "all varying": (3, [VARYING] * 5),
    "none varying": (8, [FLAT, FIXED, FIXED]),
}
T = np.array([0.05, 1.0, 30.0])


class Problem:
    def __init__(self, name, targets):
        rng, (rows, kinds) = np.random.default_rng(0), KINDS[name]
        kinds = np.array(kinds)
        self.x, self.y = rng.standard_normal((rows, len(kinds))), rng.standard_normal((targets, rows))
        self.loc, self.free = rng.standard_normal(len(kinds)), kinds != PINNED
        self.fixed = np.select([kinds == FIXED, kinds == PINNED], [rng.uniform(0.3, 3, len(kinds)), np.inf])
        self.varying = np.where(kinds == VARYING, rng.uniform(0.3, 3, len(kinds)), 0)
        self.factor = Factor(self.x, self.y)
        self.spectrum = Spectrum.of(self.factor, self.fixed, self.varying, self.loc)

    def prior(self, t):
        return (self.fixed + t * self.varying)[self.free]

    def posterior(self, t):
        x, covariance = self.x[:, self.free], np.zeros((len(self.loc), len(self.loc)))
        covariance[np.ix_(self.free, self.free)] = np.linalg.inv(x.T @ x + np.diag(self.prior(t)))
        return self.loc + (self.y - self.x @ self.loc) @ self.x @ covariance, covariance


@pytest.fixture(params=[(name, targets) for name in KINDS for targets in (1, 2)], ids=str)
def problem(request):
    return Problem(*request.param)


def test_means_variances_and_evidence(problem):
    spectrum, matrix = problem.spectrum, np.random.default_rng(1).standard_normal((4, len(problem.loc)))
    assert spectrum.targets == len(problem.y)
    means, variances = spectrum.marginals(LinearMap(matrix), T)
    for at, t in enumerate(T):
        mean, covariance = problem.posterior(t)
        assert_allclose(spectrum.mean(T)[at], mean)
        assert_allclose(means[at], mean @ matrix.T)
        assert_allclose(variances[at], np.diag(matrix @ covariance @ matrix.T))

        prior, gap = problem.prior(t), (mean - problem.loc)[:, problem.free]
        residual = problem.y - mean @ problem.x.T
        assert_allclose(spectrum.scatter(T)[at], residual @ residual.T + gap * prior @ gap.T)
        assert_allclose(spectrum.scatter(T, 2)[at], residual @ residual.T + gap * problem.prior(0) @ gap.T)
        log_determinant = np.linalg.slogdet(covariance[np.ix_(problem.free, problem.free)])[1]
        assert_allclose(spectrum.log_occam_factor(T)[at], (np.log(prior[prior > 0]).sum() + log_determinant) / 2)
        unshrunk = problem.free.sum() - t * problem.varying @ np.diag(covariance)
        assert_allclose(spectrum.size - spectrum.shrinkage(T)[at].sum(), unshrunk)


def test_one_precision_gives_the_same_posterior(problem):
    spectrum = Spectrum.at(problem.factor, problem.fixed + 2 * problem.varying, problem.loc)
    mean, variance = spectrum.marginals(LinearMap(np.eye(len(problem.loc))), np.ones(1))
    assert_allclose(mean[0], problem.posterior(2)[0])
    assert_allclose(variance[0], np.diag(problem.posterior(2)[1]), atol=1e-12)


def test_draws_have_the_posterior_mean_and_covariance(problem):
    count, targets = 20_000, len(problem.y)
    chol = np.array([[1.5, 0], [-0.8, 0.6]])[:targets, :targets]
    theta = problem.spectrum.draw(np.full(count, 0.4), np.tile(chol, (count, 1, 1)), np.random.default_rng(2))
    mean, covariance = problem.posterior(0.4)
    covariance, theta = np.kron(chol @ chol.T, covariance), theta.reshape(count, -1)
    sd = np.sqrt(np.diag(covariance)) + 1e-6
    assert np.abs((theta.mean(axis=0) - mean.ravel()) / sd).max() < 4 / np.sqrt(count)
    assert np.abs((np.cov(theta.T) - covariance) / np.outer(sd, sd)).max() < 4 * np.sqrt(2 / count)
