"""From cells to typed columns: the rules that every format and every partition shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regzoo.models.data.labels import sorted_levels
from regzoo.models.data.tokens import MISSING_LABEL
from regzoo.models.threads import thread_map

from .header import ROW_NAMES
from .notation import Column, Evidence, find_decimal, mostly_numbers, plain, with_ascii_digits, without_missing
from .options import Options

# What R, pandas, Excel and databases write for a missing label. Matched exactly: "Na" is sodium.
MISSING_TEXT = [*MISSING_LABEL, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"]

_EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Cells:
    """A table as its file has it: trimmed text, or numbers and other types where those are certain."""

    table: pa.Table
    sep: str | None = None
    evidence: Evidence = field(default_factory=dict)  # what numbers that are not in the text showed

    def text(self, options: Options) -> dict[str, Column]:
        """The columns whose types are still to be found."""
        named = zip(self.table.column_names, self.table.columns, strict=True)
        settled = {ROW_NAMES, *options.labels}
        return {name: cells for name, cells in named if name not in settled and cells.type == pa.string()}


def typed(cells: Cells, options: Options, kinds: Mapping[str, pa.DataType] | None = None) -> pa.Table:
    """Numbers, text, or dictionaries of labels. `kinds` is what other rows of the same table turned out to be."""
    columns = dict(zip(cells.table.column_names, cells.table.columns, strict=True))
    text = cells.text(options)
    decimal = find_decimal(text, replace(options, sep=cells.sep), cells.evidence)
    found = thread_map(lambda name: _column(text[name], decimal, (kinds or {}).get(name)), list(text))
    columns.update(zip(text, found, strict=True))
    columns.update(
        {name: without(columns[name], [""]).dictionary_encode() for name in options.labels if name in columns}
    )
    return pa.table(columns)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Labels become categoricals. Row names go to the index, where `y ~ .` cannot sweep them in."""
    frame = table.to_pandas()
    for name in frame.select_dtypes("category"):
        frame[name] = as_labels(frame[name])
    if ROW_NAMES in frame:
        names = table[ROW_NAMES]
        integers = None if are_codes(names) else _cast(names, pa.int64())
        frame.index = pd.Index((names if integers is None else integers).to_pandas()).rename(None)
        del frame[ROW_NAMES]
    return frame


def as_labels(values: pd.Series) -> pd.Series:
    """A categorical, with its levels in the order that a model gives to labels that declare none."""
    values = values.astype("category")
    levels = {str(level): level for level in values.cat.categories}
    return values.cat.reorder_categories([levels[text] for text in sorted_levels(levels)])


def without(cells: Column, spellings: list[str]) -> Column:
    """The cells, with these spellings made null."""
    return pc.if_else(pc.is_in(cells, pa.array(spellings)), None, cells)


def are_codes(cells: Column) -> bool:
    """Whether some cell is like 007, and none is a fraction, which would show zeros to be mere padding."""
    padded = cells.filter(pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1)))
    if not pc.any(pc.ascii_is_decimal(padded)).as_py():
        return False
    return not pc.any(pc.match_substring_regex(cells, r"^-?\d*[.,]\d+$")).as_py()


def _column(cells: Column, decimal: str, kind: pa.DataType | None) -> Column:
    if (kind is not None and pa.types.is_dictionary(kind)) or are_codes(cells):
        return without(cells, MISSING_TEXT).dictionary_encode()
    if kind != pa.string() and decimal == "." and (numbers := _numbers(cells)) is not None:
        return numbers
    # Labels recur, and the distinct ones are quicker to search for digits than every cell.
    if kind == pa.float64() or pc.any(pc.match_substring_regex(pc.unique(cells), r"\pN")).as_py():
        present = with_ascii_digits(without_missing(cells))
        if kind != pa.string() and decimal == "." and (numbers := _numbers(present)) is not None:
            return numbers
        if kind == pa.float64() or mostly_numbers(present):
            # Rewritten even if junk keeps the column text, so that a model sees numbers with junk, not labels.
            cells = plain(present, decimal)
            if kind != pa.string() and (numbers := _numbers(cells)) is not None:
                return numbers
    return without(cells, MISSING_TEXT)


def _numbers(cells: Column) -> Column | None:
    """Integers or floats if every cell is one, or labels for serial numbers that a float would round."""
    floats = _cast(cells, pa.float64())  # Arrow rounds correctly
    if floats is None or not pc.all(pc.equal(floats, pc.floor(floats))).as_py():
        return floats
    if not cells.null_count and (integers := _cast(cells, pa.int64())) is not None:
        return integers
    too_long = pc.max(floats).as_py() > _EXACT_INTEGERS and pc.all(pc.ascii_is_decimal(cells)).as_py()
    return cells.dictionary_encode() if too_long else floats


def _cast(cells: Column, to: pa.DataType) -> Column | None:
    try:
        cells[:64].cast(to)  # a cast that fails still visits every cell
        return cells.cast(to)
    except pa.ArrowInvalid:
        return None
