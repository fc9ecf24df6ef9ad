"""Cutting files into pieces that workers can read independently."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regzoo.models.errors import DataError

from . import delimited, direct, parquet
from .body import column_names, to_table
from .frames import Cells
from .layout import Layout, find_layout
from .notation import Column, Evidence
from .options import Options
from .paths import PARQUET, WORKBOOKS

SAMPLE_BYTES = 2**20


@dataclass(frozen=True)
class RowGroups:
    """Consecutive row groups of a Parquet file."""

    file: Path
    names: Sequence[str | None]
    groups: Sequence[int]

    def read(self, wanted: Sequence[str], known: direct.Known) -> Cells:
        return parquet.read(self.file, self.groups, wanted)

    def sample(self) -> Cells:
        return parquet.sample(self.file, self.groups)


@dataclass(frozen=True)
class Lines:
    """The lines of a text file that begin within a range of bytes. No `stop` means the end of the file."""

    file: Path
    names: Sequence[str | None]
    layout: Layout
    encoding: str
    start: int = 0
    stop: int | None = None

    def read(self, wanted: Sequence[str], known: direct.Known) -> Cells:
        if found := direct.read(self.file, self.layout, known, self.names, *self._bytes()):
            return self._cells(found[0], self.stop is None, found[1])
        return self._as_text()

    def _as_text(self) -> Cells:
        at_end = self.stop is None
        try:
            columns = delimited.split_columns(self._text(), self.layout, at_start=not self.start, at_end=at_end)
        except DataError as error:
            if at_end and not self.start:
                raise
            raise DataError(
                f"counting lines from byte {self.start:,}, {error} If cells in this file span lines, "
                "pass a partition_bytes larger than the file, or convert it to Parquet."
            ) from None
        return self._cells(columns, at_end, {})

    def sample(self) -> Cells:
        head = _head(self.file, self.encoding)
        if len(head) < SAMPLE_BYTES // 2:
            return self._as_text()
        try:
            return self._cells(delimited.split_columns(head, self.layout, at_start=True, at_end=False), False, {})
        except DataError:  # perhaps only the cut was at fault
            return self._as_text()

    def _cells(self, columns: list[Column], at_end: bool, evidence: Evidence) -> Cells:
        names = list(self.names)
        table = to_table(columns, self.layout.header, names, at_start=not self.start, at_end=at_end)
        return Cells(table, self.layout.sep, evidence)

    def _text(self) -> str:
        if not self.start and self.stop is None:
            return delimited.read_text(self.file, self.encoding)
        start, stop = self._bytes()
        with self.file.open("rb") as stream:
            stream.seek(start)
            content = stream.read(-1 if stop is None else stop - start)
        return io.TextIOWrapper(io.BytesIO(content), self.encoding).read()

    def _bytes(self) -> tuple[int, int | None]:
        """The range, with each cut moved to the end of the line in which it falls."""
        with self.file.open("rb") as stream:

            def line_end(offset: int) -> int:
                return stream.seek(offset) + len(stream.readline())

            return self.start and line_end(self.start), self.stop and line_end(self.stop)


type Piece = RowGroups | Lines


def cut(file: Path, options: Options, size: int) -> Sequence[Piece]:
    """Pieces of about `size` bytes, found from no more than the file's first lines or its metadata."""
    if file.suffix.lower() in WORKBOOKS:
        raise DataError("workbooks cannot be read in partitions. Use read_table, or save them as CSV.")
    return _cut_parquet(file, size) if file.suffix.lower() in PARQUET else _cut_text(file, options, size)


def _cut_parquet(file: Path, size: int) -> list[RowGroups]:
    with parquet.opened(file) as source:
        names, metadata = parquet.column_names(source), source.metadata
    runs: list[list[int]] = [[]]
    held = 0
    for position in range(metadata.num_row_groups):
        group = metadata.row_group(position)
        in_memory = max(group.total_byte_size, 8 * group.num_rows * group.num_columns)
        if held and held + in_memory > size:
            runs.append([])
            held = 0
        runs[-1].append(position)
        held += in_memory
    return [RowGroups(file, names, run) for run in runs]


def _cut_text(file: Path, options: Options, size: int) -> list[Lines]:
    head = _head(file, options.encoding)
    if not head.strip():
        return []
    layout = find_layout(head, options)
    # Only a leading unnamed column is expected to hold anything: the row names.
    used = [position == 0 for position in range(len(layout.header))]
    whole = Lines(file, column_names(layout.header, used), layout, options.encoding)
    lines = head.split("\n")
    cells_span_lines = '"' in head and any(line.count('"') % 2 for line in lines[layout.lines_above_data :])
    if file.suffix.lower() == ".gz" or not "a\n".encode(options.encoding).endswith(b"a\n") or cells_span_lines:
        return [whole]
    # The first piece must hold the whole header, and the last the whole footer.
    above = len("\r\n".join(lines[: layout.lines_above_data]).encode(options.encoding))
    length = file.stat().st_size
    starts = [0, *range(above + size, length - size // 2, size)]
    stops = [*starts[1:], None]
    return [replace(whole, start=start, stop=stop) for start, stop in zip(starts, stops, strict=True)]


def _head(file: Path, encoding: str) -> str:
    text = delimited.read_text(file, encoding, SAMPLE_BYTES)
    return text if len(text) < SAMPLE_BYTES - 1 else text[: text.rfind("\n") + 1]
