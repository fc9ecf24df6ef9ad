"""The arguments and options that `fit` and `predict` share."""

from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def option(metavar: str, description: str, *names: str) -> Any:
    """An option whose default, if it has one, is for its description to explain."""
    return typer.Option(*names, metavar=metavar, help=description, show_default=False)


def switch(name: str, description: str) -> Any:
    """An option that takes no value and has no opposite."""
    return typer.Option(name, help=description)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, Parquet or Excel file, a bundled data set, or a folder or quoted glob of files.",
    ),
]
Output = Annotated[Format, typer.Option("--format", help="csv and json are at full precision.")]
Scheduler = Annotated[str | None, option("ADDRESS", "Read DATA in partitions on this Dask cluster.")]
Sep = Annotated[str | None, option("CHAR", "The separator between cells, or 'tab'.")]
Decimal = Annotated[str | None, option("CHAR", "The decimal mark: '.' or ','.")]
Thousands = Annotated[str | None, option("CHAR", "The mark between groups of digits.")]
Encoding = Annotated[str | None, option("NAME", "The encoding of a text file; utf-8 by default.")]
Sheet = Annotated[str | None, option("NAME", "The worksheet of a workbook.")]
Labels = Annotated[list[str] | None, option("COLUMN", "Keep this column as written. May be repeated.")]
Skip = Annotated[int | None, option("N", "The number of lines above the header.")]
