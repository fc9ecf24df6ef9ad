"""Many files as one lazy Dask DataFrame. Dask cuts them into partitions."""

import glob
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.bytes import read_bytes
from dask.dataframe.utils import clear_known_categories

from regzoo.models.errors import DataError, listing

from . import delimited, parquet
from .columns import Cells, to_frame, typed
from .header import ROW_NAMES
from .layout import HEAD_BYTES, Layout, find_layout, first_lines
from .notation import Evidence, gather_evidence
from .options import Options
from .paths import PARQUET, WORKBOOKS, find_files, reading

_SAMPLED_BLOCKS = 8


@dataclass(frozen=True)
class Place:
    """Where a block of lines comes from."""

    file: Path
    layout: Layout
    at_start: bool
    at_end: bool


type Block = tuple[Any, Place]  # with Dask's promise of its bytes


def open_files(path: Path, options: Options, partition_bytes: int) -> dd.DataFrame:
    """Read the top of each file and a sample of rows now, and the rest on demand."""
    schemas: dict[Path, pa.Schema] = {}
    blocks: dict[Path, list[Block]] = {}
    names: dict[Path, list[str]] = {}
    for file in map(Path.absolute, find_files(path)):  # workers have their own working folder
        with reading(file):
            if file.suffix.lower() in WORKBOOKS:
                raise DataError("workbooks cannot be read in partitions. Use read_table, or save them as CSV.")
            if file.suffix.lower() in PARQUET:
                with parquet.opened(file) as source:
                    schemas[file], names[file] = source.schema_arrow, source.schema_arrow.names
            elif found := _blocks(file, options, partition_bytes):
                blocks[file], names[file] = found, list(filter(None, found[0][1].layout.names))
    if not names:
        raise DataError(f"The files at {str(path)!r} are all empty.")
    folders = {file: _folder_columns(file, path.absolute(), names[file]) for file in names}
    labels = options.label_columns(_common_columns({file: [*names[file], *folders[file]] for file in names}))
    in_folders = pa.Table.from_pylist(list(folders.values()))
    constants = _as_floats(to_frame(typed(Cells(in_folders, labels & set(in_folders.column_names)), options)))
    options = replace(options, labels=labels - set(constants))

    kinds, evidence = _sample([block for found in blocks.values() for block in found], options)
    stored = {name for schema in schemas.values() for name in schema.names if _is_numeric(schema.field(name).type)}
    numbers = (stored - labels) | {name for name, kind in kinds.items() if kind == pa.float64()}
    frames = []
    with dask.config.set({"dataframe.convert-string": False}):
        for _, group in groupby(enumerate(names), lambda pair: (schemas.get(pair[1]), folders[pair[1]])):
            positions, files = zip(*group, strict=True)
            if files[0] in schemas:
                frame = _open_parquet(files, schemas[files[0]], options, numbers, partition_bytes)
            else:
                frame = _open_text([block for file in files for block in blocks[file]], options, kinds, evidence)
            frames.append(frame.assign(**{name: constants[name][positions[0]] for name in constants}))
        frame = dd.concat([frame[frames[0].columns] for frame in frames], ignore_unknown_divisions=True)
    return frame.astype(dict.fromkeys(constants.select_dtypes("category"), "category"))


def _folder_columns(file: Path, root: Path, stored: list[str]) -> dict[str, str]:
    """Columns that are kept only in the names of folders, as in year=2024/part-0.parquet."""
    pairs = [map(unquote, part.split("=", 1)) for part in file.parent.parts if "=" in part and part not in root.parts]
    return {name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs if name not in stored}


def _common_columns(names: Mapping[Path, list[str]]) -> list[str]:
    first, *others = names
    for file in others:
        # pandas stores an unnamed index as a column in some files, and as a range in others.
        if odd := sorted(name for name in {*names[first]} ^ {*names[file]} if not name.startswith(parquet.UNNAMED)):
            raise DataError(
                f"{first} and {file} do not have the same columns: only one has {listing(odd)}. "
                "Use a glob that matches the files of one table."
            )
    return names[first]


def _open_parquet(
    files: Collection[Path], schema: pa.Schema, options: Options, numbers: Collection[str], size: int
) -> dd.DataFrame:
    paths = [glob.escape(str(file)) for file in files]
    frame = dd.read_parquet(paths, blocksize=size, split_row_groups="adaptive", dataset={"partitioning": None})
    labels = options.label_columns(schema.names)
    converted = {}
    for name, convert in parquet.conversions(schema, options, labels, numbers).items():
        if name in frame.columns:
            example = _converted(frame[name].head(1000, compute=False).compute(scheduler="sync"), convert)
            meta = clear_known_categories(example.iloc[:0])
            converted[name] = frame[name].map_partitions(_converted, convert, meta=meta, enforce_metadata=False)
    plain = [name for name in frame.columns if name in numbers and name not in converted]
    return frame.assign(**converted).astype(dict.fromkeys(plain, float))


def _converted(column: pd.Series, convert: parquet.Conversion) -> pd.Series:
    return _as_floats(convert(column).to_frame()).iloc[:, 0]


def _blocks(file: Path, options: Options, size: int) -> list[Block]:
    head = delimited.load(file, options.encoding, 4 * HEAD_BYTES)
    lines = first_lines(head, 1, 4 * HEAD_BYTES)
    if not any(map(bytes.strip, lines)):
        return []
    layout = find_layout(head, options)
    compression = "gzip" if file.suffix.lower() == ".gz" else None
    cells_span_lines = any(line.count(b'"') % 2 for line in lines[layout.lines_above_data :])
    is_wide_encoding = not "a\n".encode(options.encoding).endswith(b"a\n")
    size = max(size, sum(map(len, lines[: layout.lines_above_data])))  # the first block must hold the header
    blocksize = None if compression or cells_span_lines or is_wide_encoding else size
    _, (found,) = read_bytes(glob.escape(str(file)), b"\n", blocksize=blocksize, sample=False, compression=compression)
    return [(block, Place(file, layout, at == 0, at == len(found) - 1)) for at, block in enumerate(found)]


def _sample(blocks: list[Block], options: Options) -> tuple[dict[str, pa.DataType], Evidence]:
    """Type each column from the first block in which it has a value, so that every partition is read alike."""
    kinds: dict[str, pa.DataType] = {}
    evidence: Evidence = {}
    settled: set[str] = set()
    sampled = 0
    for content, place in blocks:
        cells, table = _read_block(content.compute(scheduler="sync"), place, options, {}, evidence)
        evidence = gather_evidence(cells.text()) | cells.evidence
        for name in table.column_names:
            if name not in settled:
                kinds[name] = pa.float64() if _is_numeric(table[name].type) else table[name].type
            if table[name].null_count < table.num_rows:
                settled.add(name)
        sampled += table.num_rows > 0
        if sampled == _SAMPLED_BLOCKS or settled == set(kinds):
            break
    return kinds, evidence


def _open_text(blocks: list[Block], options: Options, kinds: dict[str, pa.DataType], evidence: Evidence) -> Any:
    names = [name for name in kinds if name != ROW_NAMES]

    def partition(content: bytes, place: Place) -> pd.DataFrame:
        return _as_floats(to_frame(_read_block(content, place, options, kinds, evidence)[1]))[names]

    meta = clear_known_categories(to_frame(pa.schema(kinds).empty_table()))
    # A partition with junk among its numbers keeps that column as text, for a model to refuse by name.
    read = dask.delayed(partition)
    return dd.from_delayed(
        [read(content, dask.delayed(place, traverse=False)) for content, place in blocks], meta, verify_meta=False
    )


def _read_block(
    content: bytes, place: Place, options: Options, kinds: Mapping[str, pa.DataType], evidence: Evidence
) -> tuple[Cells, pa.Table]:
    with reading(place.file):
        text = delimited.as_buffer(content.decode(options.encoding))
        try:
            cells = delimited.read(text, place.layout, options, at_start=place.at_start, at_end=place.at_end)
        except DataError as error:
            if place.at_start and place.at_end:
                raise
            raise DataError(
                f"counting lines from the start of a partition, {error} If cells in this file span lines, "
                "pass a partition_bytes larger than the file, or convert it to Parquet."
            ) from None
        cells = replace(cells, evidence=cells.evidence | evidence)
        return cells, typed(cells, options, kinds)


def _as_floats(frame: pd.DataFrame) -> pd.DataFrame:
    """Integers become floats, since another partition may have a gap."""
    return frame.astype(dict.fromkeys(frame.select_dtypes("integer"), float))


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)
