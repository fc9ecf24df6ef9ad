"""What format 2 writes does not change unnoticed, and leaves out nothing that a class needs."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from regzoo.models.data.block import Dropped
from regzoo.storage import codec
from regzoo.storage.schema import RECORDS, Record

RECORDED = json.loads(Path(__file__).with_name("format_2.json").read_text())


def test_the_written_schema_is_the_recorded_one():
    """Record an addition in format_2.json. Any other change needs a new version, with a migration and fixtures."""
    written = {name: " ".join(record.attributes) for name, record in RECORDS.items()}
    # A prior, likelihood or basis is written by its public name and keywords, so a new one needs no entry.
    assert {name: own for name, own in written.items() if "." not in name or name in RECORDED} == RECORDED


@pytest.mark.parametrize("name", RECORDS)
def test_each_field_of_a_class_is_written(name):
    record = RECORDS[name]
    assert set(record.attributes.values()) == {field.name for field in fields(record.kind) if field.init}


def test_a_class_can_be_renamed_and_given_a_field_under_an_old_document(monkeypatch):
    @dataclass
    class LeftOut:
        count: int
        by_column: dict
        reason: str = "missing"

    written = codec.write(Dropped(3, {"x": 3}))
    assert written[0]["records"] == [{"type": "dropped", "fields": {"rows": 3, "by_column": {"dict": {"x": 3}}}}]
    monkeypatch.setitem(RECORDS, "dropped", Record(LeftOut, {"rows": "count", "by_column": "by_column"}))
    assert codec.read(*written) == LeftOut(3, {"x": 3}, "missing")


def test_values_are_written_as_documented():
    values = [None, 1.5, -np.inf, ("a",), {"b": np.ones(2)}, sparse.csr_array(np.eye(2))]
    parts = [{"array": 1}, {"array": 2}, {"array": 3}]
    assert codec.write(values)[0]["result"] == [
        None,
        1.5,
        {"float": "-inf"},
        {"tuple": ["a"]},
        {"dict": {"b": {"array": 0}}},
        {"sparse": "csr", "parts": parts, "shape": [2, 2]},
    ]
