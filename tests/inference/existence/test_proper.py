"""An improper posterior, or a mode that does not exist, is refused, and a proper one never is."""

import numpy as np
import pytest

import regzoo as rz
from regzoo import priors
from tests.inference.existence.tables import frame
from tests.support import make


def test_too_few_rows():
    with pytest.raises(rz.RankError, match="too few rows, 3, for 5"):
        rz.mle(rz.linear("y ~ .", frame(3)))
    with pytest.raises(rz.ImproperPosteriorError, match="too few rows"):
        rz.sample(rz.linear("y ~ .", frame(5)))
    with pytest.raises(rz.ImproperPosteriorError, match="too few rows"):
        rz.sample(rz.linear("y ~ .", frame(6), sigma=priors.Flat()))
    with pytest.raises(rz.ImproperPosteriorError, match="too few rows"):
        rz.sample(rz.multivariate("y + a + b ~ c", frame(4)))
    for rows, sigma in ((6, priors.Jeffreys()), (5, priors.HalfNormal(1)), (5, 1.0)):
        assert np.isfinite(rz.closed_form(rz.linear("y ~ .", frame(rows), sigma=sigma)).interval()).all(axis=None)


def test_wide_data_and_a_full_covariance_need_a_prior_that_shares_it():
    x, y = make(6, 10, targets=2)
    with pytest.raises(rz.ImproperPosteriorError, match="Normal prior with relative=True"):
        rz.sample(rz.multivariate(x, y, prior=priors.Laplace(1, relative=True)))
    assert rz.sample(rz.multivariate(x, y, prior=priors.Normal(1, relative=True)), seed=0).method == "exact"


def test_exact_fits():
    data = frame().assign(y=lambda d: 2 * d.a - d.b, twice=lambda d: 2 * d.c + d.a, same=3.0)
    improper = [
        rz.ridge("y ~ a + b", data),
        rz.lasso("same ~ a", data, scale=1),
        rz.multivariate("c + twice ~ a", data),
        rz.robust("y ~ a + b", data),
    ]
    for model in improper:
        with pytest.raises(rz.ImproperPosteriorError, match="is zero"):
            rz.sample(model)
    for model in (
        rz.ridge("y ~ a + b", data, scale=1),
        rz.multivariate("c + twice ~ a", data, covariance="diagonal"),
    ):
        assert rz.sample(model, seed=0).diagnostics.ok


def test_a_parameter_that_runs_away_is_explained():
    with pytest.raises(rz.NoAnswerError, match="Use poisson"):
        rz.mle(rz.negative_binomial("y ~ a", frame().assign(y=[4, 5] * 20)))
    with pytest.raises(rz.NoAnswerError, match="Use linear"):
        rz.mle(rz.robust("y ~ a", frame().assign(y=np.linspace(0, 1, 40))))
    with pytest.raises(rz.NoAnswerError, match="no useful mode"):
        rz.map_estimate(rz.horseshoe("y ~ .", frame()))
