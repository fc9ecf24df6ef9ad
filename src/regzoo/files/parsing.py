"""Standard CSV as columns. Every cell of every text file is parsed here, by Arrow."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regzoo.models.data.tokens import MISSING_NUMBER
from regzoo.models.threads import CORES, thread_map

from .layout import first_lines
from .notation import Column

_BLOCK_BYTES = 2**19
_MISSING = ["NaN", *(spell(token) for token in MISSING_NUMBER for spell in (str.lower, str.upper, str.title))]


def parse(content: pa.Buffer, sep: str, types: Mapping[str, pa.DataType], decimal: str = ".") -> list[Column]:
    """Columns of numbers or of trimmed text. Whatever does not fit `types` or the standard raises `ArrowInvalid`."""
    if not content.size:
        return [pa.chunked_array([], kind) for kind in types.values()]
    # Under a single name, an empty line is a row with an empty cell.
    dialect = pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=len(types) > 1)
    conversion = pyarrow.csv.ConvertOptions(column_types=types, null_values=_MISSING, decimal_point=decimal)

    stretches, has_quotes = _stretches(content)
    has_integers = pa.int64() in types.values()

    def parse_stretch(lines: pa.Buffer) -> pa.Table:
        text = np.frombuffer(lines, np.uint8)
        if (has_quotes and not _quotes_are_tidy(text, sep)) or (has_integers and _has_leading_zeros(text, sep)):
            raise pa.ArrowInvalid("some cells are not what they seem")
        # Long fractions are parsed sooner in small blocks. But no row may outgrow one, and their cuts ignore quotes.
        small = pa.float64() in types.values() and not has_quotes
        block = max(_BLOCK_BYTES, 2**13 * len(types)) if small else lines.size + 1
        blocks = pyarrow.csv.ReadOptions(column_names=list(types), block_size=min(block, 2**30), use_threads=False)
        table = pyarrow.csv.read_csv(pa.BufferReader(lines), blocks, dialect, conversion)
        trimmed = [pc.utf8_trim_whitespace(cells) if cells.type == pa.string() else cells for cells in table.columns]
        return pa.table(trimmed, names=list(types))

    columns = pa.concat_tables(thread_map(parse_stretch, stretches)).columns
    # The cast refuses whole numbers that a float would round.
    return [cells.cast(pa.float64()) if cells.null_count else cells for cells in columns]


def _stretches(content: pa.Buffer) -> tuple[list[pa.Buffer], bool]:
    """Runs of whole rows, which are quicker on our threads than the whole on Arrow's, and whether any has a quote."""
    step = min(max(_BLOCK_BYTES, content.size // (2 * CORES) + 1), 8 * _BLOCK_BYTES)
    ends = sorted(
        {content.size, *(at + len(first_lines(content[at:], 1)[0]) for at in range(step, content.size, step))}
    )
    text = np.frombuffer(content, np.uint8)
    quotes = np.cumsum(thread_map(lambda part: np.count_nonzero(part == ord('"')), np.split(text, ends[:-1])))
    # After an odd number of quotes, a line ends inside a cell.
    cuts = [end for end, count in zip(ends[:-1], quotes, strict=False) if count % 2 == 0]
    return [content[start:stop] for start, stop in pairwise([0, *cuts, content.size])], quotes[-1] > 0


def _quotes_are_tidy(text: np.ndarray, sep: str) -> bool:
    """Whether quotes open and close whole cells. Arrow would swallow the rows after one that is not closed."""
    quotes = np.flatnonzero(text == ord('"'))
    outside = text.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return len(quotes) % 2 == 0 and not outside.tobytes().translate(None, f'{sep}"\r\n'.encode())


def _has_leading_zeros(text: np.ndarray, sep: str) -> bool:
    """Whether a cell may start as 007 or 0x10 does. Arrow would read those as seven and sixteen."""
    follows = text[1:]
    zeros = (text[:-1] == ord("0")) & ((follows - ord("0") < 10) | (follows | 0x20 == ord("x")))
    before = text[:-2]
    # Line ends, tabs, spaces and quotes have the lowest codes.
    return bool(zeros[:1].any() or (zeros[1:] & ((before <= ord('"')) | (before == ord(sep)))).any())
