"""Every kind of index comes back whole."""

import datetime as dt
import json
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from hypothesis import given, settings
from hypothesis import strategies as st

from regzoo.storage import codec

DAYS = pd.date_range("2021-03-27", periods=3, name="day")
INDEXES = {
    "range": pd.RangeIndex(4, 10, 2, name=7),
    "unsigned": pd.Index([2**63 + 1, 0, 1], dtype="uint64"),
    "float": pd.Index([0.1, np.nan, np.inf], dtype="float32"),
    "boolean": pd.Index([True, False, True]),
    "Int64": pd.Index([2**60 + 1, pd.NA, 3], dtype="Int64"),
    "nullable boolean": pd.Index([True, pd.NA, False], dtype="boolean"),
    "text": pd.Index(["007", None, "é"], name=("a", 1)),
    "nullable text": pd.Index(["a", pd.NA, ""], dtype="string"),
    "arrow": pd.Index([1, None, 3], dtype="int32[pyarrow]"),
    "categorical": pd.CategoricalIndex(["b", None, "a"], ["c", "b", "a"], ordered=True),
    "bins": pd.CategoricalIndex(pd.cut([1, 5, 9], 2)),
    "period": pd.PeriodIndex(["2020Q1", None, "2021Q3"], freq="Q-MAR"),
    "duration": pd.to_timedelta([1, None, 3], unit="h"),
    "dates": DAYS,
    "named zone": DAYS.tz_localize("Europe/Paris").insert(1, pd.NaT).as_unit("s"),
    "dateutil zone": DAYS.tz_localize(tz.gettz("Europe/Paris")),
    "dateutil UTC": DAYS.tz_localize(tz.tzutc()),
    "offset": DAYS.tz_localize(dt.timezone(dt.timedelta(hours=5.5))),
    "objects": pd.Index([dt.date(2020, 1, 2), Decimal("1.10"), b"\xff", UUID(int=5), None, 1, "1", pd.Period("2020")]),
    "tuples": pd.Index([("a", 1), ("b", 2)], tupleize_cols=False),
}


def round_trip(index):
    document, arrays = codec.write(index)
    return codec.read(json.loads(json.dumps(document, allow_nan=False)), arrays)


@pytest.mark.parametrize("name", INDEXES)
def test_alone_and_as_one_of_several_levels(name):
    index = INDEXES[name]
    pd.testing.assert_index_equal(round_trip(index), index, exact=True)
    if name != "objects":
        several = pd.MultiIndex.from_arrays([index, np.arange(len(index))])
        pd.testing.assert_index_equal(round_trip(several), several, exact=True)


def test_a_calendar_with_its_own_holidays_keeps_its_days():
    days = pd.bdate_range("2021-03-01", periods=3, freq="C", holidays=["2021-03-02"])
    assert round_trip(days).tolist() == days.tolist()


def test_a_zone_with_no_name_keeps_its_clock():
    times = DAYS.tz_localize("UTC").tz_convert(tz.tzoffset("IST", 19800))
    assert [own.isoformat() for own in round_trip(times)] == [own.isoformat() for own in times]


LABELS = st.integers() | st.text() | st.floats(allow_nan=False) | st.dates() | st.binary() | st.none()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(LABELS | st.tuples(LABELS, LABELS), max_size=5))
def test_any_labels(labels):
    assert round_trip(pd.Index(labels, dtype=object, tupleize_cols=False)).tolist() == labels
