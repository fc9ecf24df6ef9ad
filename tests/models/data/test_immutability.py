"""A model never changes, whatever happens to the data that it was built from."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from regzoo.models.data import loan, rows
from tests.support import make


def test_a_model_never_changes():
    x, y = make(30, 2, kind="binary")
    model, before = rz.logistic(x, y), rz.mle(rz.logistic(x, y)).coef
    x[:], y[:] = 0, 0
    assert rz.mle(model).coef.equals(before)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.prior = priors.Flat()


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(rows, "LARGEST_COPY", 100)


@pytest.mark.parametrize("by_formula", [True, False])
def test_an_edit_to_a_large_frame_changes_nothing(all_are_large, by_formula):
    x, y = make(1000, 2, kind="binary")
    frame = pd.DataFrame(np.column_stack([x, y]) if by_formula else x).add_prefix("c")
    model = rz.logistic("c2 ~ .", frame) if by_formula else rz.logistic(frame, y)
    assert np.shares_memory(model.rows.block.x, frame.to_numpy())
    frame.loc[5:15, "c0"] = 999
    assert_allclose(rz.mle(model).coef, rz.mle(rz.logistic(x, y)).coef)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    row=st.integers(0, 998),
    column=st.integers(0, 2),
    edit=st.sampled_from([1e-9, np.nan, "last bit", "swap"]),
    wrap=st.booleans(),
)
def test_an_edit_to_any_cell_of_a_borrowed_array_is_noticed(row, column, edit, wrap):
    x, y = make(1000, 3, kind="binary")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "LARGEST_COPY", 100)
        model = rz.logistic(pd.DataFrame(x, copy=False) if wrap else x, y)
    assert np.shares_memory(model.rows.block.x, x)
    if edit == "swap":
        x[[row, row + 1]] = x[[row + 1, row]]
    elif edit == "last bit":
        x[row, column] = np.nextafter(x[row, column], np.inf)
    else:
        x[row, column] += edit
    for use in (rz.mle, rz.Model.design):
        with pytest.raises(rz.DataError, match="changed after"):
            use(model)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda x: x[::-1, 1:]])
def test_every_bit_counts_and_changes_of_sign_do_not_cancel(layout):
    x = layout(np.zeros((30_000, 4)))
    before, rng = loan.digest(x), np.random.default_rng(0)
    for bit in range(64):
        row, column = rng.integers(len(x) - 1), rng.integers(3)
        for cells in (x[row : row + 1, column], x[row : row + 2, column], x[-1:, -1]):
            cells.view(np.uint64)[:] = 1 << bit
            assert not np.array_equal(loan.digest(x), before)
            cells[:] = 0
    assert np.array_equal(loan.digest(x), before)


def edited_after_sampling():
    x, y = make(1000, 2)
    posterior = rz.sample(rz.linear(x, y), draws=50, seed=0, diagnose=False)
    x[3, 1] = 999
    return posterior, x, y


def test_a_pickle_leaves_out_edited_rows(all_are_large):
    posterior, x, _ = edited_after_sampling()
    again = pickle.loads(pickle.dumps(posterior))
    assert again.predict(x[:3]).equals(posterior.predict(x[:3]))
    assert not again.model.rows.in_memory


def test_a_posterior_can_be_saved_after_an_edit(all_are_large, tmp_path):
    posterior, x, y = edited_after_sampling()
    assert_allclose(posterior.idata["observed_data"]["y"], y)
    rz.save(posterior, tmp_path / "fit.nc")
    again = rz.load(tmp_path / "fit.nc")
    assert again.predict(x[:3]).equals(posterior.predict(x[:3]))
    assert not again.model.rows.in_memory
