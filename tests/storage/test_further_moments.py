"""The moments of a further predictor's columns are sums, and never its rows."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo.storage.sharing import without_rows


def test_few_rows_leave_only_their_sums_of_products():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 7)), columns=list("yabcdef"))
    model = rz.linear("y ~ a", data, sigma="~ .")
    (before,), (after,) = model.moments.further, without_rows(model, keep_moments=True).moments.further
    centred = (data - data.mean()).drop(columns="y").to_numpy()
    assert np.isclose(before.root[..., None], centred.ravel()).any()
    assert not np.isclose(np.abs(after.root[..., None]), np.abs(centred.ravel())).any()
    assert_allclose(after.root.T @ after.root, before.root.T @ before.root, atol=1e-12)
