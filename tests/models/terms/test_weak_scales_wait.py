"""The weak prior's scales take a pass over the rows, which waits until something needs them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo.models.data import rows
from regzoo.models.terms import axes


def table():
    rng = np.random.default_rng(0)
    return rng.lognormal(size=(200, 3)), rng.integers(3, size=200)


def scales(model):
    return model.predictor.slopes[0].unit


@pytest.mark.parametrize("preset", [rz.poisson, rz.categorical, rz.ordinal])
def test_only_the_prior_measures_them_and_only_once(monkeypatch, preset):
    passes, measure = [], axes.robust_spreads
    monkeypatch.setattr(axes, "robust_spreads", lambda *arguments: passes.append(1) or measure(*arguments))
    model = preset(*table())
    rz.mle(model).summary()
    assert not passes
    rz.map_estimate(model), repr(model)
    assert len(passes) == 1


@pytest.mark.parametrize("largest_copy", [100, rows.LARGEST_COPY])
def test_they_survive_an_edit_a_pickle_and_a_save_without_rows(monkeypatch, tmp_path, largest_copy):
    expected = scales(rz.poisson(*table()))
    monkeypatch.setattr(rows, "LARGEST_COPY", largest_copy)
    x, y = table()
    pickled, saved = rz.poisson(x, y), rz.mle(rz.poisson(x, y))
    saved.summary()
    x[:100] = 0
    rz.save(saved, tmp_path / "fit.nc")
    assert_allclose(scales(pickle.loads(pickle.dumps(pickled))), expected)
    assert_allclose(scales(rz.load(tmp_path / "fit.nc").model), expected)
