from fractions import Fraction

import numpy as np
import pytest

from regzoo.inference.linalg.double_double import DoubleDouble


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_sums_keep_thirty_digits(count):
    rng = np.random.default_rng(count)
    high = rng.normal(size=(count, 4)) * 10.0 ** rng.integers(-8, 8, (count, 4)) * [1, 1e-100, 1e100, 0]
    numbers = DoubleDouble(high, 1e-17 * high * rng.normal(size=high.shape))
    for found, column in zip(numbers.sum().fractions(), range(4), strict=True):
        terms = numbers[:, column].fractions()
        assert abs(found - sum(terms)) <= Fraction(1, 10**30) * sum(map(abs, terms))
