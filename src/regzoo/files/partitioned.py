"""Many files as one lazy Dask DataFrame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.utils import clear_known_categories

from regzoo.models.errors import DataError, listing

from .direct import Known
from .frames import ROW_NAMES, Cells, to_frame, typed
from .notation import Column, Evidence, gather_evidence
from .options import Options
from .paths import find_files, reading
from .pieces import Piece, cut

_SAMPLED_FILES = 8


@dataclass(frozen=True)
class Plan:
    """What a sample showed, so that every partition is read alike."""

    root: Path
    options: Options
    evidence: Evidence
    names: list[str]
    numeric: dict[str, bool]  # for the columns that are numbers or text


def open_files(path: Path, options: Options, partition_bytes: int) -> dd.DataFrame:
    """Read the top of each file and a sample of rows now, and the rest on demand."""
    root = path.absolute()  # workers have their own working folder
    pieces: list[Piece] = []
    for file in find_files(path):
        with reading(file):
            pieces += cut(file.absolute(), options, partition_bytes)
    if not pieces:
        raise DataError(f"The files at {str(path)!r} are all empty.")
    first_pieces = list({piece.file: piece for piece in reversed(pieces)}.values())[::-1]
    _check_same_columns(first_pieces, root)
    plan, meta = _plan(first_pieces, root, options)
    # A partition with junk among its numbers keeps that column as text, for a model to refuse by name.
    return dd.from_map(_read, pieces, args=[plan], meta=meta, enforce_metadata=False, label="read-partitioned")


def _folder_columns(file: Path, root: Path) -> dict[str, str]:
    """Columns that are stored in the names of folders, as in year=2024/part-0.parquet."""
    folders = [part.split("=", 1) for part in file.parent.parts if "=" in part and part not in root.parts]
    return {unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in folders}


def _check_same_columns(pieces: list[Piece], root: Path) -> None:
    names = [{*filter(None, piece.names), *_folder_columns(piece.file, root)} for piece in pieces]
    for piece, own in zip(pieces, names, strict=True):
        if own != names[0]:
            raise DataError(
                f"{pieces[0].file} and {piece.file} do not have the same columns: only one has "
                f"{listing(sorted(own ^ names[0]))}. Use a glob that matches the files of one table."
            )


def _with_folder_columns(cells: Cells, file: Path, root: Path) -> Cells:
    table = cells.table
    for name, value in _folder_columns(file, root).items():
        if name not in table.column_names:
            table = table.append_column(name, pa.repeat(value, table.num_rows))
    return replace(cells, table=table)


def _plan(pieces: list[Piece], root: Path, options: Options) -> tuple[Plan, pd.DataFrame]:
    """Type each column from the first file in which it has a value."""
    evidence: Evidence = {}
    examples: dict[str, Column] = {}
    sampled = 0
    for piece in pieces:
        with reading(piece.file):
            cells = _with_folder_columns(piece.sample(), piece.file, root)
            table = typed(cells, options, evidence, {})
        evidence = gather_evidence(cells.text()) | evidence
        for name in table.column_names:
            if name not in examples or _is_void(examples[name]):
                examples[name] = table[name]
        sampled += table.num_rows > 0
        if sampled == _SAMPLED_FILES or not any(map(_is_void, examples.values())):
            break
    names = [name for name in examples if name != ROW_NAMES]
    numeric = {name: True for name in names if _is_numeric(examples[name])}
    numeric |= {name: False for name in names if examples[name].type == pa.string()}
    plan = Plan(root, options, evidence, names, numeric)
    empty = pa.table({name: column[:0] for name, column in examples.items()})
    return plan, clear_known_categories(_conformed(empty, plan, names))


def _read(piece: Piece, plan: Plan, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """One partition. Dask passes `columns` when only some are needed."""
    names = plan.names if columns is None else list(columns)
    wanted = [ROW_NAMES, *(names or plan.names[:1])]  # with no column there would be no rows to count
    labels = [ROW_NAMES, *(name for name, numeric in plan.numeric.items() if not numeric)]
    with reading(piece.file):
        cells = piece.read(wanted, Known(plan.options, plan.evidence, labels))
        cells = _with_folder_columns(cells, piece.file, plan.root)
        cells = replace(cells, table=cells.table.select([n for n in cells.table.column_names if n in wanted]))
        return _conformed(typed(cells, plan.options, plan.evidence, plan.numeric), plan, wanted[1:])[names]


def _conformed(table: pa.Table, plan: Plan, names: list[str]) -> pd.DataFrame:
    """Give the columns the plan's order and types. Integers become floats: another file may have a gap."""
    stored = set(table.column_names)
    columns = {name: table[name] for name in [ROW_NAMES, *names] if name in stored}
    for name, column in columns.items():
        if name in plan.numeric and _is_numeric(column):
            columns[name] = column.cast(pa.float64() if plan.numeric[name] else pa.string(), safe=False)
    return to_frame(pa.table(columns))


def _is_numeric(column: Column) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def _is_void(column: Column) -> bool:
    return column.null_count == len(column)
