"""The rows under a header: which are data, and what their columns are called."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from regzoo.models.data.tokens import MISSING_NUMBER
from regzoo.models.errors import DataError, listing, warn

from .frames import ROW_NAMES
from .header import Row, filled
from .notation import Column, is_number, mostly_numbers
from .options import option

TAIL_ROWS = 30  # how far up the search for a footer looks

_TOTAL = re.compile(r"(?i:(grand )?totals?|sum|summe|gesamt):?|Mean|Average|MEAN|AVERAGE")


def count_footer(tail: list[Row], width: int) -> int:
    """How many of the last rows are notes or blank. Notes are left out with a warning."""
    start = len(tail)
    while start and _may_be_note(tail[start - 1], width):
        start -= 1
    # A lone word may be a label whose other cells are missing, unless a gap sets it apart.
    while start < len(tail) and filled(tail[start]) and not _reads_as_note(tail[start], width):
        start += 1
    if notes := [" ".join(row).strip() for row in tail[start:] if filled(row)]:
        warn(f"Left out the notes under the table: {listing(notes)}.")
    return len(tail) - start


def _may_be_note(row: Row, width: int) -> bool:
    cells = [cell for cell in row if cell]
    if not cells:
        return True
    if width == 1 or is_number(cells[0]):
        return False
    labelled = cells[0].startswith("#") or cells[0].endswith(":") or ": " in cells[0]
    return (len(cells) == 1 and bool(row[0])) or (labelled and len(cells) < width and not _has_values(row, width))


def _has_values(row: Row, width: int) -> bool:
    return len(row) == width and any(map(is_number, row))


def _reads_as_note(row: Row, width: int) -> bool:
    return len(row) < width or len(row[0].split()) > 2 or any(mark in row[0] for mark in ":#")


def to_columns(rows: Iterable[tuple[int, Row]], width: int) -> list[Column]:
    """Transpose numbered rows. A row of another length is refused: its cells may have shifted."""
    kept = []
    for line, row in rows:
        if len(row) == width:
            kept.append(row)
        elif len(row) > width and not "".join(row[width:]).strip():
            kept.append(row[:width])
        elif "".join(row).strip():
            raise DataError(
                f"line {line} has {len(row)} cells where the header has {width}: {listing(row)}. "
                "Give every row a cell for each column, and quote any cell that holds the separator. "
                f"If the separator or the header was mistaken, pass one such as {option('sep', ';')} "
                f"or {option('skip', 1)}."
            )
    columns = zip(*kept, strict=True) if kept else [()] * width
    return [pa.chunked_array([pa.array(column, pa.string())]) for column in columns]


def column_names(written: Row, used: list[bool]) -> list[str | None]:
    """A distinct name for each column, or None for a margin with neither name nor cells."""
    written = [re.sub(r"\s*\n\s*", " ", name) for name in written]
    first = next(column for column, name in enumerate(written) if name or used[column])
    counts = Counter(written)
    names: list[str | None] = []
    for column, name in enumerate(written):
        if not name and (column == first or not used[column]):
            names.append(ROW_NAMES if used[column] else None)
            continue
        if not name or counts[name] > 1:
            # Neither twin keeps the name, so a formula cannot pick the wrong one unnoticed.
            while name in counts:
                name = f"{name or 'column'}_{column + 1}"
        names.append(name)
    if renamed := [new for old, new in zip(written, names, strict=True) if new and new != old]:
        warn(f"Columns with a repeated name or none are named by position: {listing(renamed)}.")
    return names


def to_table(
    columns: list[Column],
    written: Row,
    names: list[str | None],
    *,
    at_start: bool = True,
    at_end: bool = True,
) -> pa.Table:
    """Trim the cells, and leave out blank rows, repeated headers, and rows of units or totals."""
    columns = [pc.utf8_trim_whitespace(column) if _is_text(column) else column for column in columns]
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name is None and has_cells(column):
            raise DataError(f"column {position + 1} has cells but no name. Give it one in the header.")
    table = pa.table({name: column for name, column in zip(names, columns, strict=True) if name is not None})
    # A column with a number in every row shows that none is blank, a header or a row of units.
    if all(map(_is_text, columns)):
        table = _without_blanks(table, columns, written)
        table = _without_units(table) if at_start else table
    return _without_totals(table) if at_end else table


def _is_text(column: Column) -> bool:
    return column.type == pa.string()


def _without_blanks(table: pa.Table, columns: list[Column], written: Row) -> pa.Table:
    blank, repeats = (_rows_equal(columns, row) for row in ([""] * len(columns), written))
    if len(columns) > 1 and pc.any(repeats).as_py():
        warn("Left out the rows that repeat the header.")
        blank = pc.or_(blank, repeats)
    return table.filter(pc.invert(blank)) if pc.any(blank).as_py() else table


def has_cells(column: Column) -> bool:
    """Whether anything is written in the column."""
    return not _is_text(column) or bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py())


def _rows_equal(columns: list[Column], row: Row) -> Column:
    return reduce(pc.and_, map(pc.equal, columns, row))


def _without_units(table: pa.Table) -> pa.Table:
    """Leave out a first row that has no number, but words such as kg above columns of numbers."""
    first = [column[0].as_py() for column in table.columns] if table.num_rows > 1 else []
    if not first or any(map(is_number, first)):
        return table
    above = [cell for cell, column in zip(first, table.columns, strict=True) if mostly_numbers(column[1:50])]
    units = [cell for cell in above if cell.casefold() not in MISSING_NUMBER and "inf" not in cell.casefold()]
    # Over a single column of numbers, a word is as likely to be a bad value, unless it is in brackets.
    dashes = len(above) > 1 and not "".join(first).strip("-")
    if table.num_rows < 3 or (len(units) < 2 and not dashes and not any(unit[0] in "[(" for unit in units)):
        if units or (not above and all(map(_starts_with_a_stranger, table.columns))):
            warn(
                f"The row under the header is unlike the rest, but was kept: {listing(first)}. "
                "If these are the names, count the lines above them with skip (--skip)."
            )
        return table
    warn(
        f"Left out the row under the header as units: {listing(filter(None, first))}. "
        "If these are the names, count the lines above them with skip (--skip)."
    )
    return table.slice(1)


def _starts_with_a_stranger(column: Column) -> bool:
    """Whether the labels recur, all but the first."""
    rest = column[1:1000].to_pylist()
    return 2 * len(set(rest)) <= len(rest) and column[0].as_py() not in rest


def _without_totals(table: pa.Table) -> pa.Table:
    if table.num_rows < 3:
        return table
    last = [column[-1].as_py() for column in table.columns]
    for column, cell in zip(table.columns, last, strict=True):
        if isinstance(cell, str) and cell and not is_number(cell):
            # A label that other rows have too is a level, not a summary.
            if _TOTAL.fullmatch(cell) and pc.sum(pc.equal(column, cell)).as_py() == 1:
                warn(f"Left out the last row, {cell!r}, as a summary of the others. Relabel it if it is data.")
                return _without_totals(table.slice(0, table.num_rows - 1))
            break
    return table
