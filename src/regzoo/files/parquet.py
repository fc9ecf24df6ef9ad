"""Parquet files, whole or by row group."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from regzoo.models.errors import DataError, listing

from .frames import ROW_NAMES, Cells
from .notation import Column

_PANDAS_INDEX = "__index_level_0__"


@contextmanager
def opened(file: Path) -> Iterator[pq.ParquetFile]:
    """Open a local file. Given a name instead, Arrow would also follow URLs."""
    file.open("rb").close()  # for Python's own errors, which say what is wrong
    try:
        with pa.OSFile(str(file)) as stream:
            yield pq.ParquetFile(stream)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(f"this is not a Parquet file that can be read ({error}).") from None


def column_names(source: pq.ParquetFile) -> list[str]:
    """The stored names, with an unnamed pandas index as the row names."""
    names = [ROW_NAMES if name == _PANDAS_INDEX else name for name in source.schema_arrow.names]
    if len(set(names)) < len(names):
        repeated = {name for name in names if names.count(name) > 1}
        raise DataError(f"more than one column is called {listing(repeated)}. Rename them.")
    return names


def read(file: Path, groups: Sequence[int] | None = None, wanted: Sequence[str] | None = None) -> Cells:
    """The cells of some row groups and columns, or of all."""
    with opened(file) as source:
        stored = dict(zip(column_names(source), source.schema_arrow.names, strict=True))
        names = [name for name in stored if wanted is None or name in wanted] or list(stored)[:1]
        columns = [stored[name] for name in names]
        table = source.read(columns) if groups is None else source.read_row_groups(groups, columns)
    return Cells(pa.table({name: _simplified(table[stored[name]]) for name in names}))


def sample(file: Path, groups: Sequence[int]) -> Cells:
    """The first few thousand rows of some row groups."""
    with opened(file) as source:
        first = next(source.iter_batches(4096, groups), None) if groups else None
        table = source.schema_arrow.empty_table() if first is None else pa.table(first)
        return Cells(pa.table([_simplified(column) for column in table.columns], column_names(source)))


def _simplified(column: Column) -> Column:
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())  # the direct cast does not round correctly
    if column.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        return pc.utf8_trim_whitespace(column.cast(pa.string()))
    return column
