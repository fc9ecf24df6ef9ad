"""From cells to typed columns: the rules that every format and every partition shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regzoo.models.data.tokens import MISSING_LABEL
from regzoo.models.errors import DataError

from .notation import (
    Column,
    Evidence,
    find_decimal,
    has_numbers,
    mostly_numbers,
    plain,
    with_ascii_digits,
    without_missing,
)
from .options import Options

ROW_NAMES = ""  # the name of the column that becomes the index

# What R, pandas, Excel and databases write for a missing label. Matched exactly: "Na" is sodium.
_MISSING_TEXT = [*MISSING_LABEL, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"]
_PROBE_ROWS = 1000


@dataclass(frozen=True)
class Cells:
    """A table as its file has it: trimmed text, or numbers and other types where those are certain."""

    table: pa.Table
    sep: str | None = None
    evidence: Evidence = field(default_factory=dict)  # what the columns that are already numbers showed

    def text(self) -> dict[str, Column]:
        """The columns whose types are still to be found."""
        named = zip(self.table.column_names, self.table.columns, strict=True)
        return {name: cells for name, cells in named if name != ROW_NAMES and cells.type == pa.string()}


def whole(cells: Cells, options: Options) -> pd.DataFrame:
    """The frame of a complete file."""
    if not cells.table.num_rows:
        raise DataError("there are column names but no rows.")
    return to_frame(typed(cells, options, {}, {}))


def typed(cells: Cells, options: Options, evidence: Evidence, numeric: Mapping[str, bool]) -> pa.Table:
    """Make numbers of the columns that are numbers. `numeric` is what other rows showed them to be."""
    text = {
        name: with_ascii_digits(column)
        for name, column in cells.text().items()
        if numeric.get(name) or not _are_plain_labels(column)
    }
    stated = Options(cells.sep, options.decimal, options.thousands)
    decimal = find_decimal(text, stated, cells.evidence | evidence)
    columns = [
        _column(text[name], decimal, numeric.get(name)) if name in text else column
        for name, column in zip(cells.table.column_names, cells.table.columns, strict=True)
    ]
    return pa.table(columns, names=cells.table.column_names) if columns else cells.table


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Row names go to the index, where `y ~ .` cannot sweep them in."""
    if ROW_NAMES not in table.column_names:
        return table.to_pandas()
    names = table[ROW_NAMES]
    if names.type == pa.string() and (integers := _cast(names, pa.int64())) is not None:
        names = integers
    return table.drop_columns(ROW_NAMES).to_pandas().set_axis(pd.Index(names.to_pandas()).rename(None))


def _are_plain_labels(cells: Column) -> bool:
    """Whether the rules would change nothing. A few distinct labels are quicker to judge than every cell."""
    if len(pc.unique(cells[:_PROBE_ROWS])) > _PROBE_ROWS // 2:
        return False
    labels = pa.chunked_array([pc.unique(cells)])
    return not has_numbers(labels) and _column(with_ascii_digits(labels), ".", None).equals(labels)


def _column(cells: Column, decimal: str, numeric: bool | None) -> Column:
    if numeric is not False and decimal == "." and len(cells) and (numbers := _without_gaps(cells)) is not None:
        return numbers
    if numeric is not False:
        present = without_missing(cells)
        if numeric and present.null_count == len(present):
            return present.cast(pa.float64())
        if decimal == "." and present.null_count < len(present) and (numbers := _numbers(present)) is not None:
            return numbers
    if numeric or mostly_numbers(cells):
        # Rewritten even if junk keeps the column text, so that a model sees numbers with junk, not labels.
        cells = plain(without_missing(cells), decimal)
        if numeric is not False and (numbers := _numbers(cells)) is not None:
            return numbers
    return pc.if_else(pc.is_in(cells, pa.array(_MISSING_TEXT)), None, cells)


def _without_gaps(cells: Column) -> Column | None:
    """The numbers, if every cell is one, which spares the search for spellings of a missing value."""
    numbers = None if cells.null_count else _numbers(cells)
    return None if numbers is None or pc.any(pc.is_nan(numbers)).as_py() else numbers


def _numbers(cells: Column) -> Column | None:
    floats = _cast(cells, pa.float64())  # Arrow rounds correctly
    if floats is None or not pc.all(pc.equal(floats, pc.floor(floats))).as_py():
        return floats
    integers = _cast(cells, pa.int64())
    return floats if integers is None or integers.null_count else integers


def _cast(cells: Column, to: pa.DataType) -> Column | None:
    try:
        cells[:64].cast(to)  # a cast that fails still visits every cell
        return cells.cast(to)
    except pa.ArrowInvalid:
        return None
