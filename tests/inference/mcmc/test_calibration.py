import pytest

import regzoo as rz
from tests.calibration import CASES, least_p_value, ranks


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_ranks_are_uniform(case):
    assert least_p_value(ranks(*case, 60)) > 1e-3


def test_an_overconfident_sampler_is_caught(monkeypatch):
    regression = rz.regression
    monkeypatch.setattr(rz, "regression", lambda *data, **options: regression(*data, weights=6.0, **options))
    assert least_p_value(ranks("count", "normal", "metropolis", 60)) < 1e-3
