"""Products of indexed columns, against the same columns written out."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from regzoo.models.data.columns import Columns, Indexed
from regzoo.models.data.linear_map import as_sparse, for_each_level

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@quick
@given(
    rows=st.integers(0, 30),
    slots=st.integers(1, 4),
    size=st.sampled_from([1, 3, 8, 200]),
    width=st.integers(0, 3),
    order=st.sampled_from("CF"),
)
def test_gram_and_product(rows, slots, size, width, order):
    rng = np.random.default_rng([rows, slots, size, width])
    # Slots may hold the same column, and weights may be negative.
    positions, values = rng.integers(size, size=(rows, slots), dtype=np.int32), rng.normal(size=(rows, slots))
    dense, weights = np.asarray(rng.normal(size=(rows, width)), order=order), rng.normal(size=rows)
    written_out = np.hstack([dense, np.zeros((rows, size))])
    np.add.at(written_out, (np.arange(rows)[:, None], width + positions), values)

    columns, theta = Columns(dense, Indexed(positions, values, size)), rng.normal(size=width + size)
    assert_allclose(columns.gram(weights).toarray(), (written_out.T * weights) @ written_out, atol=1e-12)
    assert_allclose(columns.times(theta), written_out @ theta, atol=1e-12)


@quick
@given(size=st.integers(1, 5), levels=st.integers(1, 4), seed=st.integers(0, 99))
def test_sparse_forms(size, levels, seed):
    matrix = np.random.default_rng(seed).integers(-1, 2, (size, size)).astype(float)
    assert_array_equal(as_sparse(matrix[1:].T).toarray(), matrix[1:].T)
    assert_array_equal(as_sparse(matrix[0]).toarray(), np.diag(matrix[0]))
    assert_array_equal(for_each_level(matrix, levels).toarray(), np.kron(matrix, np.eye(levels)))
