"""Many files as one lazy Dask DataFrame. Dask cuts them into partitions."""

import glob
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby, starmap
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
from .layout import HEAD_BYTES, Layout, find_layout, first_lines
from .notation import Evidence, gather_evidence
from .options import Options
from .paths import PARQUET, WORKBOOKS, find_files, reading

_SAMPLED_BLOCKS = 16


type Kinds = dict[str, pa.DataType]
type Block = tuple[Any, Callable[..., Cells]]  # Dask's promise of some lines, and how to read them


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
                blocks[file], names[file] = found
    if not names:
        raise DataError(f"The files at {str(path)!r} are all empty.")
    folders = {file: _folder_columns(file, path.absolute(), names[file]) for file in names}
    options.check_labels(_common_columns({file: [*names[file], *folders[file]] for file in names}))
    constants = _as_floats(to_frame(typed(Cells(pa.Table.from_pylist(list(folders.values()))), options)))
    kinds, evidence = _sample([block for found in blocks.values() for block in found])
    fields = [field for schema in (pa.schema(kinds), *schemas.values()) for field in schema]
    numbers = {field.name for field in fields if _is_numeric(field.type) and field.name not in options.labels}
    frames = []
    with dask.config.set({"dataframe.convert-string": False}):
        for _, group in groupby(enumerate(names), lambda pair: (schemas.get(pair[1]), folders[pair[1]])):
            positions, files = zip(*group, strict=True)
            if files[0] in schemas:
                frame = _open_parquet(files, schemas[files[0]], options, numbers, partition_bytes)
            else:
                frame = _open_text([block for file in files for block in blocks[file]], kinds, evidence)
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
    converted = {}
    for name, convert in parquet.conversions(schema, options, numbers).items():
        if name in frame.columns:
            example = _converted(frame[name].head(1000, compute=False).compute(scheduler="sync"), convert)
            meta = clear_known_categories(example.iloc[:0])
            converted[name] = frame[name].map_partitions(_converted, convert, meta=meta, enforce_metadata=False)
    plain = [name for name in frame.columns if name in numbers and name not in converted]
    return frame.assign(**converted).astype(dict.fromkeys(plain, float))


def _converted(column: pd.Series, convert: parquet.Conversion) -> pd.Series:
    return _as_floats(convert(column).to_frame()).iloc[:, 0]


def _blocks(file: Path, options: Options, size: int) -> tuple[list[Block], list[str]] | None:
    """The blocks of a text file and the names of its columns, unless it is empty."""
    head = delimited.load(file, options.encoding, 4 * HEAD_BYTES)
    lines = first_lines(head, 1, 4 * HEAD_BYTES)
    if not any(map(bytes.strip, lines)):
        return None
    layout = find_layout(head, options)
    compression = "gzip" if file.suffix.lower() == ".gz" else None
    cells_span_lines = any(line.count(b'"') % 2 for line in lines[layout.lines_above_data :])
    is_wide_encoding = not "a\n".encode(options.encoding).endswith(b"a\n")
    size = max(size, sum(map(len, lines[: layout.lines_above_data])))  # the first block must hold the header
    blocksize = None if compression or cells_span_lines or is_wide_encoding else size
    _, (found,) = read_bytes(glob.escape(str(file)), b"\n", blocksize=blocksize, sample=False, compression=compression)
    read = partial(_read_block, file, layout, options)
    blocks: list[Block] = [(block, partial(read, at == 0, at == len(found) - 1)) for at, block in enumerate(found)]
    return blocks, list(filter(None, layout.names))


def _read_block(
    file: Path,
    layout: Layout,
    options: Options,
    at_start: bool,
    at_end: bool,
    content: bytes,
    kinds: Kinds,
    evidence: Evidence,
) -> Cells:
    with reading(file):
        text = delimited.as_buffer(content.decode(options.encoding))
        try:
            cells = delimited.read(text, layout, options, at_start=at_start, at_end=at_end)
        except DataError as error:
            if at_start and at_end:
                raise
            raise DataError(
                f"counting lines from the start of a partition, {error} If cells in this file span lines, "
                "pass a partition_bytes larger than the file, or convert it to Parquet."
            ) from None
        cells = replace(cells, evidence=cells.evidence | evidence)
        if not kinds:  # a sample, whose evidence will serve the rest
            cells = replace(cells, evidence=gather_evidence(cells.text(options)) | cells.evidence)
        return replace(cells, table=typed(cells, options, kinds))


def _sample(blocks: list[Block]) -> tuple[Kinds, Evidence]:
    """Type each column from the first block in which it has a value, so that every partition is read alike."""
    examples: dict[str, pa.ChunkedArray] = {}
    evidence: Evidence = {}
    for content, read in blocks[:_SAMPLED_BLOCKS]:
        cells = read(content.compute(scheduler="sync"), {}, evidence)
        evidence = cells.evidence
        settled = {name: column for name, column in examples.items() if column.null_count < len(column)}
        examples = examples | dict(zip(cells.table.column_names, cells.table.columns, strict=True)) | settled
        if all(column.null_count < len(column) for column in examples.values()):
            break
    return {name: pa.float64() if _is_numeric(cells.type) else cells.type for name, cells in examples.items()}, evidence


def _open_text(blocks: list[Block], kinds: Kinds, evidence: Evidence) -> dd.DataFrame:
    meta = clear_known_categories(to_frame(pa.schema(kinds).empty_table()))

    def partition(content: bytes, read: Callable[..., Cells]) -> pd.DataFrame:
        return _as_floats(to_frame(read(content, kinds, evidence).table))[meta.columns]

    # A partition with junk among its numbers keeps that column as text, for a model to refuse by name.
    return dd.from_delayed(list(starmap(dask.delayed(partition), blocks)), meta, verify_meta=False)


def _as_floats(frame: pd.DataFrame) -> pd.DataFrame:
    """Integers become floats, since another partition may have a gap."""
    return frame.astype(dict.fromkeys(frame.select_dtypes("integer"), float))


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)
