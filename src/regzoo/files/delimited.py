"""CSV, TSV and their kin, parsed by Arrow."""

import codecs
import csv
import gzip
import io
import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regzoo.models.data.tokens import MISSING_NUMBER
from regzoo.models.errors import DataError, listing
from regzoo.models.threads import CORES, thread_map

from .columns import Cells
from .header import column_names
from .layout import Layout, first_lines, split_rows
from .notation import Column, plain_fractions
from .options import Options, option
from .rows import TAIL_ROWS, count_footer, data_rows

_TAIL_BYTES = 2**16
_BLOCK_BYTES = 2**19
_MISSING = [spell(token) for token in MISSING_NUMBER for spell in (str.lower, str.upper, str.title)]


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


def read(content: pa.Buffer, layout: Layout, options: Options, *, at_start: bool = True, at_end: bool = True) -> Cells:
    """The cells of a file, or of a stretch of its lines that may include the header or the footer."""
    above = layout.lines_above_data if at_start else 0
    content = content[sum(map(len, first_lines(content, above)[:above])) :]
    if at_end:
        content = content[: content.size - _footer_bytes(content, layout)]
    # Columns that start as plain fractions are parsed straight to floats, which halves the time.
    sample = dict(zip(layout.names, zip(*layout.sample, strict=False), strict=False))
    unsettled = {name: cells for name, cells in sample.items() if name and name not in options.labels}
    decimal, fractions = plain_fractions(unsettled, options.stated_decimal)
    try:
        columns = _parse(content, layout.names, layout.sep, fractions, decimal)
    except pa.ArrowInvalid:
        columns = _parse_as_text(content, layout, above + 1)
    names = layout.names
    used = [
        name is not None or bool(pc.any(pc.not_equal(cells, "")).as_py())
        for name, cells in zip(names, columns, strict=True)
    ]
    if used != [name is not None for name in names]:  # a margin turned out to have cells further down
        names = column_names(layout.header, used)
    table, _ = data_rows(columns, layout.header, names, options.labels, at_start=at_start, at_end=at_end)
    return Cells(table, layout.sep, {decimal: next(iter(fractions.values()))} if fractions else {})


def _footer_bytes(content: pa.Buffer, layout: Layout) -> int:
    lines = content[-_TAIL_BYTES:].to_pybytes().splitlines(keepends=True)
    lines = lines[1:] if content.size > _TAIL_BYTES else lines  # the first may have been cut
    tail = []
    for line in reversed(lines[-TAIL_ROWS:]):
        text = line.decode().strip(" \r\n\x1a")  # old Windows programs end a file with Ctrl-Z
        try:
            if text.count('"') % 2:  # part of a cell that spans lines
                break
            tail.append([cell.strip() for _, row in split_rows(text, layout.sep) for cell in row])
        except DataError:
            break
    count = count_footer(tail[::-1], len(layout.header), layout.sample)
    return sum(map(len, lines[len(lines) - count :]))


def _parse(
    content: pa.Buffer, names: list[str | None], sep: str, floats: Collection[str], decimal: str
) -> list[Column]:
    """Columns of floats or of trimmed text. Text that is not standard CSV raises `ArrowInvalid`."""
    types = {str(at): pa.float64() if name in floats else pa.string() for at, name in enumerate(names)}
    if not content.size:
        return [pa.chunked_array([], kind) for kind in types.values()]
    # Without quotes any line end is a safe cut, and a stretch for each thread is quicker than Arrow's own threads.
    step = max(2 * _BLOCK_BYTES, content.size // (8 * CORES))
    cuts = {at + len(first_lines(content[at:], 1)[0]) for at in range(step, content.size, step)}
    stretches = [content[start:stop] for start, stop in pairwise(sorted({0, *cuts, content.size}))]
    has_quotes = any(thread_map(lambda lines: _contains(lines, '"'), stretches))
    if not sep.isascii() or (has_quotes and not _quotes_are_tidy(content, sep)):
        raise pa.ArrowInvalid
    if sep == " " and _contains(content, r"(?m)  |^ | \r?$"):
        raise pa.ArrowInvalid
    # Small blocks stay in the cache. But each makes a chunk of every column, and no row may outgrow one.
    block = max(_BLOCK_BYTES, 2**13 * len(types), min(content.size, 2**23) if has_quotes else 0)

    def parse(lines: pa.Buffer) -> pa.Table:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(lines),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=min(block, 2**28), use_threads=has_quotes),
            # Under a single name, an empty line is a row with an empty cell.
            pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=has_quotes, ignore_empty_lines=len(types) > 1),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=_MISSING, decimal_point=decimal),
        )
        trimmed = [pc.utf8_trim_whitespace(cells) if cells.type == pa.string() else cells for cells in table.columns]
        return pa.table(trimmed, names=list(types))

    return pa.concat_tables(thread_map(parse, [content] if has_quotes else stretches)).columns


def _parse_as_text(content: pa.Buffer, layout: Layout, first_line: int) -> list[Column]:
    try:
        return _parse(content, layout.names, layout.sep, (), ".")
    except pa.ArrowInvalid:
        standard = _standardized(content.to_pybytes().decode(), layout, first_line)
    try:
        return _parse(as_buffer(standard), layout.names, ",", (), ".")
    except pa.ArrowInvalid as error:
        raise DataError(f"a row is too long to read ({error}).") from None


def _standardized(text: str, layout: Layout, first_line: int) -> str:
    """Padded or ragged text as standard CSV. Unlike Arrow, this can name the line that is at fault."""
    width = len(layout.header)
    standard = io.StringIO()
    writer = csv.writer(standard, quoting=csv.QUOTE_ALL)
    for line, row in split_rows(text.rstrip("\x1a"), layout.sep, first_line):
        if len(row) >= width and not "".join(row[width:]).strip():
            writer.writerow(row[:width])
        elif "".join(row).strip():
            raise DataError(
                f"line {line} has {len(row)} cells where the header has {width}: {listing(row)}. "
                "Give every row a cell for each column, and quote any cell that holds the separator. "
                f"If the separator or the header was mistaken, pass one such as {option('sep', ';')} "
                f"or {option('skip', 1)}."
            )
        elif len(row) > 1 or width == 1:
            writer.writerow([""] * width)
    return standard.getvalue()


def _quotes_are_tidy(content: pa.Buffer, sep: str) -> bool:
    """Whether each quoted cell closes where it ends. Arrow would swallow the rows after one that does not."""
    ends = re.escape(sep) + r"\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    return _contains(content, rf"\A{cell}(?:[{ends}]{cell})*\z")


def _contains(content: pa.Buffer, pattern: str) -> bool:
    offsets = pa.array([0, content.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, content])
    return pc.match_substring_regex(whole, pattern)[0].as_py()
