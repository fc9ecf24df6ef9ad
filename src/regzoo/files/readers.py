"""The public readers. They import late, so that importing regzoo loads neither Arrow nor Dask."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regzoo.models.errors import DataError, ModelError

from .options import Options
from .paths import PARQUET, WORKBOOKS, reading

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    skip: int | None = None,
    labels: Collection[str] = (),
) -> "pd.DataFrame":
    """Read a CSV, TSV, Parquet or Excel file. What cannot be read for sure raises `DataError`.

    Args:
        path: A local file.
        sep: The character between cells; `" "` means any run of spaces. Found from the file by default.
        decimal: The decimal mark, `"."` or `","`. Found from the file by default.
        thousands: The mark between groups of digits. Found from the file by default.
        encoding: The encoding of a text file.
        sheet: The name of a worksheet, or its position from 0. The first that holds a table by default.
        skip: The number of lines above the header. Found from the file by default.
        labels: Columns to keep as written, as categoricals, so that `1.1`, `1.10` and `NA` are three labels.
    """
    from . import columns, delimited, layout, parquet, workbook

    file = Path(path).expanduser()
    options = Options(sep, decimal, thousands, encoding, sheet, skip, labels)
    with reading(file):
        if file.suffix.lower() in PARQUET:
            cells = parquet.read(file, options)
        elif file.suffix.lower() in WORKBOOKS:
            cells = workbook.read(file, options)
            options = Options(decimal=".", labels=labels)  # the workbook has settled how its numbers are written
        else:
            content = delimited.load(file, encoding)
            cells = delimited.read(content, layout.find_layout(content, options), options)
        options.check_labels(cells.table.column_names)
        if not cells.table.num_rows:
            raise DataError("there are column names but no rows.")
        return columns.to_frame(cells, options)


def read_partitioned(
    path: str | os.PathLike[str], *, partition_bytes: int = 32 * 2**20, **options: Any
) -> "dd.DataFrame":
    """Open a folder or glob of files, or one large file, as a lazy Dask DataFrame.

    The options are those of `read_table`. Partitions hold about `partition_bytes` each.
    """
    try:
        import dask.dataframe  # noqa: F401
    except ImportError as error:
        raise ModelError(
            "Reading a folder or a glob needs Dask. Install regzoo with its extra: pip install '.[dask]'."
        ) from error
    from .partitioned import open_files

    if partition_bytes < 1:
        raise ModelError(f"partition_bytes must be positive, not {partition_bytes!r}.")
    return open_files(Path(path).expanduser(), Options(**options), partition_bytes)
