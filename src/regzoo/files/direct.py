"""A large, regular text file straight from bytes to numbers, without a string for each cell.

This is only a shortcut. Arrow reads as numbers the columns that are bare digits in a sample, and the others
still go through the cell rules. A file that it cannot vouch for is left to the ordinary route.
"""

import codecs
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regzoo.models.data.tokens import MISSING_NUMBER
from regzoo.models.errors import DataError

from .layout import Layout, quotes_are_tidy
from .notation import (
    Column,
    Evidence,
    find_decimal,
    gather_evidence,
    is_number,
    may_have_commas,
    without_missing,
)
from .options import Options

LEAST_BYTES = 2**18  # a smaller stretch gains nothing

_SAMPLE_BYTES = 2**17
_SAMPLE_ROWS = 200
_BLOCK_BYTES = 2**21
_EXACT_INTEGERS = 2**53
_MISSING = [spell(token) for token in MISSING_NUMBER for spell in (str.lower, str.upper, str.title)]


@dataclass(frozen=True)
class Known:
    """What the user said, and what other rows of the same table showed."""

    options: Options
    evidence: Evidence = field(default_factory=dict)
    labels: Collection[str] = ()  # the columns that stay text


def read(
    file: Path,
    layout: Layout,
    known: Known,
    names: Sequence[str | None] | None = None,
    start: int = 0,
    stop: int | None = None,
) -> tuple[list[Column], Evidence] | None:
    """The columns between two line ends, and what they show of the decimal mark. None if in any doubt."""
    is_utf8 = codecs.lookup(known.options.encoding).name in ("utf-8", "utf-8-sig")
    if not (is_utf8 and layout.suits_arrow and file.is_file() and file.suffix.lower() != ".gz"):
        return None
    stop = file.stat().st_size if stop is None else stop
    if stop - start < LEAST_BYTES:
        return None
    with pa.memory_map(str(file)) as mapped:
        content = mapped.read_buffer()[start:stop]
        if not start:
            content = content[_after_lines(content, layout.lines_above_data) :]
        if not quotes_are_tidy(content, layout.sep, across_lines=False):
            return None
        try:
            return _columns(content, layout, known, names or layout.header)
        except (pa.ArrowInvalid, DataError):
            return None


def _columns(
    content: pa.Buffer, layout: Layout, known: Known, names: Sequence[str | None]
) -> tuple[list[Column], Evidence] | None:
    head = _parse(content[: _after_lines(content, _SAMPLE_ROWS)], layout, [], ".")
    # An unnamed column holds row names or nothing, and a name that is a number could recur unnoticed.
    sample = {
        at: pc.utf8_trim_whitespace(head[at])
        for at, name in enumerate(names)
        if name and name not in known.labels and not is_number(name)
    }
    by_name = {str(names[at]): cells for at, cells in sample.items()}
    decimal = find_decimal(by_name, replace(known.options, sep=layout.sep), known.evidence)
    kinds = {at: kind for at, cells in sample.items() if (kind := _kind_of_number(cells, decimal))}
    if not any(without_missing(sample[at]).null_count == 0 for at in kinds):
        return None

    columns = _parse(content, layout, kinds, decimal)
    if all(columns[at].null_count for at in kinds):  # a blank row can no longer be told from one of NAs
        return None
    text = [column for at, column in enumerate(columns) if at not in kinds]
    evidence: Evidence = {}
    if not known.options.stated_decimal and may_have_commas(text, layout.sep, known.evidence):
        evidence = gather_evidence({str(names[at]): sample[at] for at in kinds})
        if decimal not in evidence | known.evidence:  # it would take all the digits to settle the mark
            return None
    for at, kind in kinds.items():
        if kind == pa.int64() and not columns[at].null_count and _are_whole(columns[at]):
            if pc.max(pc.abs(columns[at])).as_py() >= _EXACT_INTEGERS:
                return None
            columns[at] = columns[at].cast(pa.int64(), safe=False)
    return columns, evidence


def _kind_of_number(cells: Column, decimal: str) -> pa.DataType | None:
    present = without_missing(cells).drop_null()
    digits = rf"^[-+]?(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"
    for pattern, kind in ((r"^-?\d+$", pa.int64()), (digits, pa.float64())):
        if pc.all(pc.match_substring_regex(present, pattern)).as_py():
            return kind
    return None


def _are_whole(numbers: Column) -> bool:
    return pc.all(pc.equal(numbers, pc.floor(numbers))).as_py()


def _parse(content: pa.Buffer, layout: Layout, numbers: Collection[int], decimal: str) -> list[Column]:
    """Every number is read as a float, since a column that starts with integers need not go on so."""
    types = {str(at): pa.float64() if at in numbers else pa.string() for at in range(len(layout.header))}
    # Each block makes a chunk of every column, so a wide table needs large ones.
    block = max(_BLOCK_BYTES, 2**13 * len(types))
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=list(types), block_size=min(block, 2**28)),
        pyarrow.csv.ParseOptions(delimiter=layout.sep),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=_MISSING, decimal_point=decimal),
    ).columns


def _after_lines(content: pa.Buffer, count: int) -> int:
    size = _SAMPLE_BYTES
    while len(lines := content[:size].to_pybytes().splitlines(keepends=True)) <= count and size < content.size:
        size *= 4
    return sum(map(len, lines[:count]))
