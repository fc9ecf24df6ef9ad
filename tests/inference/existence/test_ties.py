"""A robust posterior is refused exactly when rows on one plane make it improper."""

import numpy as np
import pandas as pd
import pytest

import regzoo as rz
from regzoo.inference.existence.proper import require_proper


def partly_exact(exact, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.standard_normal(42), "year": 2000 + rng.uniform(0, 20, 42)})
    noise = np.where(np.arange(42) < exact, 0, rng.standard_normal(42))
    return data.assign(y=0.1 * data.year - 200 + 2 * data.x + noise)


@pytest.mark.parametrize("nu", [4, 8, None])
@pytest.mark.parametrize("answer", [rz.sample, rz.map_estimate])
def test_nine_ties_in_ten(answer, nu):
    with pytest.raises(rz.ImproperPosteriorError, match=r"9 of the 10.*above 8"):
        answer(rz.robust("y ~ 1", {"y": [5] * 9 + [8]}, nu=nu))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("nu", "least"), [(0.5, 16), (1, 23), (2, 29), (4, 35)])
def test_the_boundary_is_where_the_integral_diverges(nu, least, seed):
    # With three coefficients, that is where exact - 3 >= nu * (42 - exact).
    with pytest.raises(rz.ImproperPosteriorError, match=f"{least} of the 42"):
        require_proper(rz.robust("y ~ .", partly_exact(least, seed), nu=nu))
    require_proper(rz.robust("y ~ .", partly_exact(least - 1, seed), nu=nu))


def test_a_fixed_sigma_or_a_few_ties_are_fitted():
    assert rz.sample(rz.robust("y ~ 1", {"y": [5] * 9 + [8]}, sigma=0.5), seed=0).diagnostics.ok
    assert rz.sample(rz.robust("y ~ 1", {"y": [5, 5, 5, 8, 1, 2, 6, 7, 3, 3]}), seed=0).diagnostics.ok
