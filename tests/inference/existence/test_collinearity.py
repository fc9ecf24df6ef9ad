"""Coefficients that the data cannot tell apart are refused by name."""

import numpy as np
import pytest

import regzoo as rz
from regzoo import priors
from tests.inference.existence.tables import frame


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda d: d.a - 2 * d.c + 1e6, "'a', 'c', 'e' are collinear"),
        (lambda d: d.b * 1.8 + 32, "'b', 'e' are collinear"),
        (lambda d: 0.1, "'e' is constant"),
        (lambda d: "same", r"'e\[same\]' is constant"),
    ],
)
@pytest.mark.parametrize(("preset", "kind"), [(rz.linear, "normal"), (rz.logistic, "binary")])
def test_rank_deficiency_names_only_the_columns_involved(extra, message, preset, kind):
    data = frame(kind=kind).assign(e=extra)
    with pytest.raises(rz.RankError, match=f": {message}"):
        rz.mle(preset("y ~ .", data))
    proper = rz.compare(preset("y ~ .", data, prior=priors.Normal(1)), seed=0)
    assert np.isfinite(proper.table[["map", "posterior_mean"]]).all(axis=None)
