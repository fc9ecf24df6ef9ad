"""CSV, TSV and their kin: from a file to the cells of its table."""

import codecs
import gzip
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from regzoo.models.errors import DataError, listing

from .columns import Cells
from .header import column_names
from .layout import Layout, first_lines, outside_quotes, split_rows, standardized
from .notation import Column, bare_numbers
from .options import Options, option
from .parsing import parse
from .rows import TAIL_ROWS, count_footer, data_rows

_TAIL_BYTES = 2**16
_ROW = re.compile(r'((?:[^"\n]++|"[^"]*+")*+)\n')


def load(file: Path, encoding: str, size: int = -1) -> pa.Buffer:
    """A file as UTF-8: all of it, or at least `size` characters."""
    compressed = file.suffix.lower() == ".gz"
    with (gzip.open if compressed else open)(file, "rt", encoding=encoding, newline="") as stream:
        if compressed or not file.is_file() or codecs.lookup(encoding).name != "utf-8":
            return as_buffer(stream.read(size) + stream.readline())
    with pa.memory_map(str(file)) as mapped:
        return mapped.read_buffer()


def as_buffer(text: str) -> pa.Buffer:
    """Memory that Arrow owns. If one of its threads lets go of Python's as Python exits, the process aborts."""
    stream = pa.BufferOutputStream()
    stream.write(text.encode())
    return stream.getvalue()


def read(
    content: pa.Buffer,
    layout: Layout,
    options: Options,
    *,
    at_start: bool = True,
    at_end: bool = True,
    text: Collection[str] = (),
) -> Cells:
    """The cells of a file, or of a stretch of its lines. The columns in `text` are not numbers elsewhere."""
    above = layout.lines_above_data if at_start else 0
    content = content[sum(map(len, first_lines(content, above)[:above])) :]
    if at_end:
        content = content[: content.size - _footer_bytes(content, layout)]
    # Columns that start as bare numbers are parsed straight to numbers, in a third of the time.
    unsettled = [name if name not in text and name not in options.labels else None for name in layout.names]
    decimal, numbers, evidence = bare_numbers(unsettled, layout.sample, options.stated_decimal)
    columns = _columns(content, layout, numbers, decimal, above + 1)
    names = layout.names
    used = [
        name is not None or bool(pc.any(pc.not_equal(cells, "")).as_py())
        for name, cells in zip(names, columns, strict=True)
    ]
    if used != [name is not None for name in names]:  # a margin turned out to have cells further down
        names = column_names(layout.header, used)
    table, _ = data_rows(columns, layout.header, names, options.labels, at_start=at_start, at_end=at_end)
    return Cells(table, layout.sep, evidence)


def _footer_bytes(content: pa.Buffer, layout: Layout) -> int:
    lines = content[-_TAIL_BYTES:].to_pybytes().splitlines(keepends=True)
    lines = lines[1:] if content.size > _TAIL_BYTES else lines  # the first may have been cut
    tail = []
    for line in reversed(lines[-TAIL_ROWS:]):
        text = line.decode().strip(" \r\n\x1a")  # old Windows programs end a file with Ctrl-Z
        try:
            if text.count('"') % 2:  # part of a cell that spans lines
                break
            tail.append([cell for _, row in split_rows(standardized(text, layout.sep), layout.sep) for cell in row])
        except DataError:
            break
    count = count_footer(tail[::-1], len(layout.header), layout.sample)
    return sum(map(len, lines[len(lines) - count :]))


def _columns(
    content: pa.Buffer, layout: Layout, numbers: dict[str, pa.DataType], decimal: str, first_line: int
) -> list[Column]:
    """With `numbers` if every row bears them out, and else as text, which is made standard CSV if it is not."""
    sep = layout.sep
    as_text = {str(at): pa.string() for at in range(len(layout.names))}
    typed = {at: numbers.get(name or "", pa.string()) for at, name in zip(as_text, layout.names, strict=True)}
    if sep.isascii() and not (sep == " " and re.search(rb"(?m)  |^ | \r?$", content)):
        for types in (typed, as_text) if numbers else (as_text,):
            with suppress(pa.ArrowInvalid):
                return parse(content, sep, types, decimal)
    text = re.sub("\r\n?", "\n", content.to_pybytes().decode().rstrip("\x1a"))
    text = "".join(_full_rows(standardized(text, sep, first_line), sep, len(as_text), first_line))
    if not sep.isascii():  # Arrow's separator is one byte
        text, sep = outside_quotes(sep, "\x1f", text), "\x1f"
    try:
        return parse(as_buffer(text), sep, as_text)
    except pa.ArrowInvalid as error:
        raise DataError(f"a row is too long to read ({error}).") from None


def _full_rows(text: str, sep: str, width: int, line: int) -> Iterator[str]:
    """Each row without the empty cells beyond the header. Unlike Arrow, this can name the line that is at fault."""
    for row in _ROW.findall(text if text.endswith("\n") else text + "\n"):
        line += row.count("\n")
        cells, held = "".join(row.split('"')[::2]).count(sep) + 1, row.rstrip(sep + " \t")
        filled = cells - row[len(held) :].count(sep)
        if held and not filled <= width <= cells:
            _, found = next(split_rows(row, sep))
            raise DataError(
                f"line {line} has {cells} cells where the header has {width}: {listing(found)}. "
                "Give every row a cell for each column, and quote any cell that holds the separator. "
                f"If the separator or the header was mistaken, pass one such as {option('sep', ';')} "
                f"or {option('skip', 1)}."
            )
        yield held + sep * (width - filled) + "\n" if held or cells > 1 else "\n"
        line += 1
