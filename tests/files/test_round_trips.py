"""What is fitted from a frame predicts the same from that frame saved as a file."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import regzoo as rz

ROWS = 40
WORDS = ["a", "New South Wales", "b;c", "d, e", 'f "g"', "é|j", "None", "-"]
CODES = ["007", "07", "0", "7", "A1"]
DOUBTFUL = ["1.1", "1.10", "NA", "1e3", "1000", "1,234", "nan"]  # a CSV file keeps these only under labels=

KINDS = {
    "fraction": lambda rng: pd.Series(rng.normal(size=ROWS) * 10.0 ** rng.integers(-3, 5)),
    "rounded": lambda rng: pd.Series(rng.uniform(1, 999, ROWS).round(3)),
    "count": lambda rng: pd.Series(rng.integers(0, 2000, ROWS)),
    "flag": lambda rng: pd.Series(rng.random(ROWS) < 0.5, dtype="boolean"),
    "day": lambda rng: pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D")),
    "moment": lambda rng: pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, ROWS), "h")),
    "word": lambda rng: pd.Series(rng.choice(rng.choice(WORDS, 3, replace=False), ROWS)),
    "code": lambda rng: pd.Series(
        rng.choice(["007", *rng.choice(CODES[1:], 2, replace=False)], ROWS), dtype="category"
    ),
    "grade": lambda rng: pd.Series(rng.choice([10, 2, 3], ROWS), dtype="category"),
    "doubtful": lambda rng: pd.Series(rng.choice(rng.choice(DOUBTFUL, 3, replace=False), ROWS), dtype="category"),
}


@pytest.mark.filterwarnings("ignore::regzoo.models.errors.DataWarning")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=4, unique=True),
    seed=st.integers(0, 2**32),
    empty_rows=st.sets(st.sampled_from([0, 1, 20, ROWS - 2, ROWS - 1])),
    has_row_names=st.booleans(),
)
def test_a_saved_frame_predicts_as_the_frame_does(tmp_path, suffix, kinds, seed, empty_rows, has_row_names):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({kind: KINDS[kind](rng).mask(rng.random(ROWS) < 0.05) for kind in kinds})
    frame = frame.drop(index=list(empty_rows)).reindex(range(ROWS))
    if has_row_names:
        frame.index = [f"r{at}" for at in range(ROWS)]
    fit = rz.mle(rz.linear("y ~ " + " + ".join(kinds), frame.assign(y=rng.normal(size=ROWS))))

    file = tmp_path / f"new.{suffix}"
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[suffix](file, index=has_row_names)
    labels = ["doubtful"] if "doubtful" in kinds and suffix != "parquet" else []
    pd.testing.assert_frame_equal(fit.predict(rz.read_table(file, labels=labels)), fit.predict(frame), atol=1e-9)
