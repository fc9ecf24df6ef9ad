"""CSV, TSV and their kin."""

import gzip
import itertools
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from regzoo.models.errors import DataError

from . import direct
from .body import TAIL_ROWS, column_names, count_footer, has_cells, to_columns, to_table
from .frames import Cells
from .header import HEAD_ROWS
from .layout import Layout, find_layout, quotes_are_tidy, split_rows
from .notation import Column, Evidence
from .options import Options


def read(file: Path, options: Options) -> Cells:
    """The cells of a whole file."""
    evidence: Evidence = {}
    with _opened(file, options.encoding) as stream:
        head = "".join(itertools.islice(stream, (options.skip or 0) + HEAD_ROWS)).removeprefix("\ufeff")
        layout = find_layout(head, options)
        if found := direct.read(file, layout, direct.Known(options)):
            columns, evidence = found
        else:
            columns = split_columns(head + stream.read(), layout, at_start=True, at_end=True)
    used = [bool(name) or has_cells(column) for name, column in zip(layout.header, columns, strict=True)]
    table = to_table(columns, layout.header, column_names(layout.header, used))
    return Cells(table, layout.sep, evidence)


def read_text(file: Path, encoding: str, characters: int = -1) -> str:
    """The start of a file, or all of it, with every line ending as a line feed."""
    with _opened(file, encoding) as stream:
        return stream.read(characters).removeprefix("\ufeff")


def _opened(file: Path, encoding: str) -> TextIO:
    if file.suffix.lower() == ".gz":
        return gzip.open(file, "rt", encoding=encoding)
    return file.open(encoding=encoding)


def split_columns(text: str, layout: Layout, *, at_start: bool, at_end: bool) -> list[Column]:
    """Split a stretch of a file, which may include its header or its footer, into columns of text."""
    above = layout.lines_above_data if at_start else 0
    text = text[_after_lines(text, above) :]
    if at_end:
        text = _without_footer(text, layout)
    width = len(layout.header)
    # Arrow is many times faster, but forgives bad quotes and cannot say which line is wrong.
    content = pa.py_buffer(text.encode())
    if layout.suits_arrow and quotes_are_tidy(content, layout.sep, across_lines=True):
        try:
            return _split_with_arrow(content, layout.sep, width)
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


def _split_with_arrow(content: pa.Buffer, sep: str, width: int) -> list[Column]:
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
        pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns
