"""The search for group variances, against the marginal likelihood written out in full."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import regzoo as rz
from regzoo.inference.linalg.cholesky import BlockedCholesky
from regzoo.inference.linalg.reweighted import ReweightedGram
from regzoo.models.data.linear_map import as_dense
from regzoo.models.errors import NoAnswerError


def crossed(rows, first, second):
    rng = np.random.default_rng(0)
    a, b = np.arange(rows) % first, rng.permutation(rows) % second
    x = rng.standard_normal(rows)
    eta = 0.5 * x + 0.8 * rng.standard_normal(first)[a] + 0.5 * rng.standard_normal(second)[b]
    return pd.DataFrame(
        {"y": eta + rng.standard_normal(rows), "count": rng.poisson(np.exp(eta)), "x": x, "a": a, "b": b}
    )


def indicators(frame):
    return [pd.get_dummies(frame[name]).to_numpy(float) for name in "ab"]


def test_gaussian_estimate_is_the_top_of_the_full_density():
    frame = crossed(90, 15, 6)
    fit, (a, b) = rz.mle(rz.linear("y ~ x + (1 | a) + (1 | b)", frame)), indicators(frame)

    def height(point):
        cov = point[2] ** 2 * np.eye(90) + point[3] ** 2 * a @ a.T + point[4] ** 2 * b @ b.T
        return stats.multivariate_normal.logpdf(frame.y, point[0] + point[1] * frame.x, cov)

    found = np.r_[fit.coef, fit.sigma, fit.group_sd]
    assert fit.log_likelihood == pytest.approx(height(found), abs=1e-7)
    assert np.abs(optimize.approx_fprime(found, height, 1e-6)).max() < 2e-3


def test_poisson_estimate_is_the_top_of_laplaces_approximation():
    frame = crossed(120, 15, 6)
    fit = rz.mle(rz.poisson("count ~ x + (1 | a) + (1 | b)", frame))
    columns, y, x = np.hstack(indicators(frame)), frame["count"].to_numpy(), frame.x.to_numpy()

    def height(point):
        scaled, effects = columns * np.repeat(point[2:], [15, 6]), np.zeros(21)
        for _ in range(60):
            mean = np.exp(point[0] + point[1] * x + scaled @ effects)
            information = scaled.T * mean @ scaled + np.eye(21)
            effects += np.linalg.solve(information, scaled.T @ (y - mean) - effects)
        return stats.poisson.logpmf(y, mean).sum() - (effects @ effects + np.linalg.slogdet(information)[1]) / 2

    found = np.r_[fit.coef, fit.group_sd]
    assert fit.log_likelihood == pytest.approx(height(found), abs=1e-7)
    assert np.abs(optimize.approx_fprime(found, height, 1e-6)).max() < 2e-3


@pytest.mark.parametrize(("first", "second"), [(12, 5), (260, 210)])
def test_reweighted_factor_matches_dense_algebra(first, second):
    model = rz.linear("y ~ x + (x | a) + (1 | b)", crossed(1200, first, second))
    columns, rng = model.coordinates.designed(model.rows.loaded("").block).columns, np.random.default_rng(1)
    weights, precision, vector = rng.uniform(0.1, 2, 1200), rng.uniform(1, 2, model.size), rng.normal(size=model.size)
    parts = ReweightedGram(columns, model.least_squares.equations).at(weights)
    factor, design = BlockedCholesky(parts, precision[None], 0.5), as_dense(columns.matrix)
    matrix = 0.5 * design.T * weights @ design + np.diag(precision)
    inverse = np.linalg.inv(matrix)
    np.testing.assert_allclose(factor.solve(vector[None, None])[0, 0], inverse @ vector, atol=1e-8)
    np.testing.assert_allclose(factor.variance(columns.matrix)[0], (design @ inverse * design).sum(axis=1), rtol=1e-8)
    assert 2 * np.log(factor.pivots).sum() == pytest.approx(np.linalg.slogdet(matrix)[1])


@pytest.mark.parametrize("response", [lambda frame: frame.x + np.sin(frame.a), lambda frame: 1.0])
def test_an_exact_fit_has_no_estimate(response):
    with pytest.raises(NoAnswerError, match="sigma runs to zero"):
        rz.mle(rz.linear("y ~ x + (1 | a)", crossed(200, 10, 5).assign(y=response)))
