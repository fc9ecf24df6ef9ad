"""How a text file is laid out: its separator, and where its header is."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from regzoo.models.errors import DataError

from .header import HEAD_ROWS, Row, filled, find_header
from .notation import is_number
from .options import Options, option

SEPARATORS = "\t;|,"  # the first wins a tie, as commas also turn up in numbers and names


@dataclass(frozen=True)
class Layout:
    """What the top of a file says about the rest."""

    sep: str
    header: Row  # with an empty name for R's row names
    lines_above_data: int

    @property
    def suits_arrow(self) -> bool:
        """Whether the separator is one byte, and not a run of spaces."""
        return self.sep != " " and self.sep.isascii()


def quotes_are_tidy(content: pa.Buffer, sep: str, *, across_lines: bool) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled inside one."""
    offsets = pa.array([0, content.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, content])
    ends = re.escape(sep) + r"\r\n"
    inside = '[^"]' if across_lines else r'[^"\r\n]'
    cell = rf'(?:"(?:{inside}|"")*"|[^"{ends}]*)'

    def matches(pattern: str) -> bool:
        return pc.match_substring_regex(whole, pattern)[0].as_py()

    return not matches('"') or matches(rf"\A{cell}(?:[{ends}]{cell})*\z")


def split_rows(text: str, sep: str, first_line: int = 1) -> Iterator[tuple[int, Row]]:
    """Rows with the line on which each ends."""
    padding = re.compile(rf'(?<=") +(?={re.escape(sep)}|$)')
    lines = (line.strip(" \n") + "\n" if sep == " " else padding.sub("", line) for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    line = first_line - 1
    try:
        for row in reader:
            line = first_line - 1 + reader.line_num
            yield line, row
    except csv.Error as error:
        raise DataError(
            f"the row that starts on line {line + 1} has a quote that is not closed where its cell ends "
            f'({error}). Close it, and write a quote inside a quoted cell as "".'
        ) from None


def find_layout(text: str, options: Options) -> Layout:
    """Work out the layout from the first lines of `text`."""
    if "\0" in text[:4096]:
        raise DataError(f"there are NUL bytes in it. If it is text at all, try {option('encoding', 'utf-16-le')}.")
    skip = options.skip or 0
    sep = options.sep
    if hint := re.match(r"sep=(.)\n", text):  # Excel's way to name the separator
        sep = sep or hint[1]
        text = text[hint.end() - 1 :]
    head = "".join(itertools.islice(io.StringIO(text), skip, skip + HEAD_ROWS))
    sep = sep or _find_separator(head)
    lines, rows = _head_rows(head, sep)
    header = find_header(rows, options.skip)
    data = [row for row in rows[header.position + 1 :] if filled(row)]
    first_data = next((line for line in head.split("\n")[lines[header.position] :] if line.strip()), "")
    row_names = _has_row_names(header.names, data, sep, quoted=first_data.startswith('"'))
    names = [""] * row_names + header.names
    while not names[-1] and data and len(names) > max(map(len, data)):  # a separator after the last name
        names.pop()
    return Layout(sep, names, skip + lines[header.position])


def _head_rows(head: str, sep: str) -> tuple[list[int], list[Row]]:
    """Trimmed rows and their last lines. A line with a stray quote, as a title may have, is one cell."""
    source = head.split("\n")
    lines: list[int] = []
    rows: list[Row] = []
    while True:
        done = lines[-1] if lines else 0
        try:
            for line, row in split_rows("\n".join(source[done:]), sep, done + 1):
                lines.append(line)
                rows.append([cell.strip() for cell in row])
            return lines, rows
        except DataError:
            lines.append(lines[-1] + 1 if lines else 1)
            rows.append([source[lines[-1] - 1]])


def _find_separator(head: str) -> str:
    """The separator that gives the most rows the same number of cells."""

    def agreeing_rows(sep: str) -> int:
        widths = Counter(len(row) for row in _head_rows(head, sep)[1] if filled(row)) if sep in head else {}
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return count if width > 1 else 0

    best = max(SEPARATORS, key=agreeing_rows)
    if agreeing_rows(best):
        return best
    return " " if agreeing_rows(" ") else max(",;\t|", key=head.count)


def _has_row_names(names: Row, data: list[Row], sep: str, *, quoted: bool) -> bool:
    """Whether this is R's write.table form, whose header has no cell above the row names."""
    rows = [row for row in data if len(row) == len(names) + 1]
    labels = [row[0] for row in rows]
    if 2 * len(rows) <= len(data) or not any(row[-1] for row in rows) or len(set(labels)) < len(labels):
        return False
    # A comma or a space in each row's number or name would add one cell too.
    counted = len(labels) > 4 and labels == [str(number + 1) for number in range(len(labels))]
    words = len(names) > 1 and sep == "," and not any(map(is_number, labels))
    return sep not in ", " or quoted or counted or (words and all(is_number(row[1]) for row in rows))
