"""Levels that share their arithmetic, against the dense marginal likelihood."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import regzoo as rz
from regzoo import priors
from regzoo.inference.density.marginal import GaussianMarginal
from regzoo.inference.linalg.cholesky import BlockedCholesky, Partition


@settings(max_examples=25, deadline=None, derandomize=True)
@given(width=st.integers(1, 5), rest=st.integers(1, 6), rows=st.integers(1, 6), seed=st.integers(0, 100))
def test_a_pooled_factor_matches_dense_algebra(width, rest, rows, seed):
    rng, levels = np.random.default_rng(seed), 7
    # Three kinds of level, of which one has no rows' worth of information.
    own = (rng.normal(size=(3, rows, width)) * [[[1]], [[1]], [[0]]])[np.arange(levels) % 3]
    shared = rng.normal(size=(levels, rows, rest))
    blocks, cross = own.swapaxes(1, 2) @ own, (own.swapaxes(1, 2) @ shared).reshape(-1, rest)
    eliminated = rest + np.arange(levels * width).reshape(width, levels).T
    design = np.zeros((levels, rows, rest + levels * width))
    design[..., :rest] = shared
    for level in range(levels):
        design[level][:, eliminated[level]] = own[level]
    gram = np.einsum("lri,lrj->ij", design, design)
    parts = Partition(eliminated, eliminated >= 0, np.arange(rest), blocks, cross, gram[:rest, :rest]).pooled()
    assert len(parts.kinds.first) == 3

    precision = np.hstack([rng.uniform(1, 2, (2, rest)), rng.uniform(0.1, 2, (2, width)).repeat(levels, axis=1)])
    weight, vectors = np.array([0.5, 3.0]), rng.normal(size=(2, 1, len(gram)))
    factor = BlockedCholesky(parts, precision, weight)
    matrices = weight[:, None, None] * gram + precision[:, None] * np.eye(len(gram))
    assert_allclose(factor.solve(vectors) @ matrices, vectors, atol=1e-8)
    assert_allclose(2 * factor.log_pivots(np.ones(len(gram), bool)), np.linalg.slogdet(matrices)[1])


@pytest.mark.parametrize("ratio", [1e-6, 1.0, 1000.0])
def test_levels_with_fewer_rows_than_effects_keep_their_digits(ratio):
    rng = np.random.default_rng(0)
    g = np.r_[np.arange(12), 0, 0, 1, 1]
    x = rng.normal(size=len(g))
    y = ratio * (rng.normal(size=12)[g] + rng.normal(size=12)[g] * x) + rng.normal(size=len(g))
    prior = {"x || g": priors.Normal(priors.HalfNormal(1), per="unit")}
    model = rz.linear("y ~ 0 + x + (x || g)", pd.DataFrame({"y": y, "x": x, "g": g}), prior=prior, sigma=1)
    parameters = {own.name: np.array([[ratio]]) for own in model.learned} | {"sigma": 1.0}
    cov = np.eye(len(g)) + ratio**2 * (g[:, None] == g) * (1 + np.outer(x, x))
    slope = x @ np.linalg.solve(cov, y) / (x @ np.linalg.solve(cov, x))
    height = GaussianMarginal(model, with_prior=False).log_likelihood(parameters, 1, integrate_all=False)
    assert height.item() == pytest.approx(stats.multivariate_normal(slope * x, cov).logpdf(y), abs=1e-4)
