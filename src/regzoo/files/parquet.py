"""Parquet files, whose columns keep their stored types."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from regzoo.models.errors import DataError, listing

from .columns import Cells, as_labels, to_frame, typed
from .notation import has_numbers
from .options import Options

type Conversion = Callable[[pd.Series], pd.Series]

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
UNNAMED = ("__index_level_", "__null_dask_index__")


@contextmanager
def opened(file: Path) -> Iterator[pq.ParquetFile]:
    """Open a local file. Given a name instead, Arrow would also follow URLs."""
    file.open("rb").close()  # for Python's own errors, which say what is wrong
    try:
        with pa.OSFile(str(file)) as stream:
            source = pq.ParquetFile(stream)
            names = source.schema_arrow.names
            if len(set(names)) < len(names):
                repeated = {name for name in names if names.count(name) > 1}
                raise DataError(f"more than one column is called {listing(repeated)}. Rename them.")
            yield source
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(f"this is not a Parquet file that can be read ({error}).") from None


def read(file: Path, options: Options) -> pd.DataFrame:
    """The whole file, with the index that pandas or Dask stored."""
    with opened(file) as source:
        table = source.read()
    frame = table.to_pandas(ignore_metadata=True)
    levels = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if stored := [level for level in levels if level in table.column_names]:
        frame = frame.set_index(stored).rename_axis([None if name.startswith(UNNAMED) else name for name in stored])
    elif levels and isinstance(levels[0], dict):  # a range, of which only the ends are stored
        index = pd.RangeIndex(*(levels[0][key] for key in ("start", "stop", "step")), name=levels[0]["name"])
        if len(index) == len(frame):
            frame.index = index
    options.check_labels([*frame.index.names, *frame.columns])
    for name, convert in conversions(table.schema, options).items():
        if name in frame:
            frame[name] = convert(frame[name])
    return frame


def conversions(schema: pa.Schema, options: Options, numbers: Collection[str] = ()) -> dict[str, Conversion]:
    """What each column needs once it is in pandas. Text is read as numbers only in the columns `numbers`."""
    written = (schema.pandas_metadata or {}).get("columns", [])
    categoricals = {column["name"] for column in written if column["pandas_type"] == "categorical"}
    in_order = {column["name"] for column in written if not column["numpy_type"].endswith("[pyarrow]")}
    found: dict[str, Conversion] = {}
    for name, kind in zip(schema.names, schema.types, strict=True):
        if pa.types.is_dictionary(kind):
            # Arrow and polars list unordered levels as they first appear, while pandas declares an order.
            if not kind.ordered and name not in in_order:
                found[name] = as_labels
        elif name in options.labels or name in categoricals:  # Parquet reads a categorical of numbers back as numbers
            found[name] = as_labels
        elif pa.types.is_decimal(kind):
            found[name] = partial(pd.Series.astype, dtype=float)  # Arrow's own cast does not round correctly
        elif kind in _TEXT:
            holds_numbers = name in numbers or options.decimal or options.thousands
            found[name] = partial(_as_numbers, options=options) if holds_numbers else _as_stored
    return found


def _as_stored(text: pd.Series) -> pd.Series:
    """A model would read text such as 3.10 as numbers, but never a categorical."""
    return as_labels(text) if has_numbers(pa.chunked_array([pa.array(text.dropna().unique(), pa.string())])) else text


def _as_numbers(text: pd.Series, options: Options) -> pd.Series:
    name = str(text.name)
    cells = Cells(pa.table({name: pc.utf8_trim_whitespace(pa.array(text, pa.string()))}))
    return to_frame(typed(cells, options))[name].set_axis(text.index)
