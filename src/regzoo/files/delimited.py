"""CSV, TSV and their kin."""

import gzip
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regzoo.models.errors import DataError

from .body import TAIL_ROWS, column_names, count_footer, has_cells, to_columns, to_table
from .frames import Cells
from .header import HEAD_ROWS
from .layout import Layout, find_layout, split_rows
from .notation import Column
from .options import Options


def read(file: Path, options: Options) -> Cells:
    """The cells of a whole file."""
    text = read_text(file, options.encoding)
    layout = find_layout(text[: _after_lines(text, (options.skip or 0) + HEAD_ROWS)], options)
    columns = split_columns(text, layout, at_start=True, at_end=True)
    used = [bool(name) or has_cells(column) for name, column in zip(layout.header, columns, strict=True)]
    table = to_table(columns, layout.header, column_names(layout.header, used))
    return Cells(table, layout.sep)


def read_text(file: Path, encoding: str, characters: int = -1) -> str:
    """The start of a file, or all of it, with every line ending as a line feed."""
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "rt", encoding=encoding) as stream:
        return stream.read(characters).removeprefix("\ufeff")


def split_columns(text: str, layout: Layout, *, at_start: bool, at_end: bool) -> list[Column]:
    """Split a stretch of a file, which may include its header or its footer, into columns of text."""
    above = layout.lines_above_data if at_start else 0
    text = text[_after_lines(text, above) :]
    if at_end:
        text = _without_footer(text, layout)
    width = len(layout.header)
    # Arrow is many times faster, but forgives bad quotes and cannot say which line is wrong.
    if layout.sep != " " and layout.sep.isascii() and _quotes_are_tidy(text, layout.sep):
        try:
            return _split_with_arrow(text, layout.sep, width)
        except pa.ArrowInvalid:
            pass
    return to_columns(split_rows(text, layout.sep, above + 1), width)


def _after_lines(text: str, count: int) -> int:
    offset = 0
    for _ in range(min(count, len(text))):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def _without_footer(text: str, layout: Layout) -> str:
    text = text.rstrip("\n\x1a")  # old Windows programs end a file with Ctrl-Z
    lines = text.rsplit("\n", TAIL_ROWS)[-TAIL_ROWS:]
    tail = []
    for line in reversed(lines):
        try:
            if line.count('"') % 2:  # part of a cell that spans lines
                break
            tail.append([cell.strip() for _, row in split_rows(line, layout.sep) for cell in row])
        except DataError:
            break
    footer = lines[len(lines) - count_footer(tail[::-1], len(layout.header)) :]
    return text[: max(0, len(text) - sum(len(line) + 1 for line in footer))]


def _quotes_are_tidy(text: str, sep: str) -> bool:
    if '"' not in text:
        return True
    ends = re.escape(sep) + r"\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    whole = pa.scalar(text, pa.large_string())
    return pc.match_substring_regex(whole, rf"\A{cell}(?:[{ends}]{cell})*\z").as_py()


def _split_with_arrow(text: str, sep: str, width: int) -> list[Column]:
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
        pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns
