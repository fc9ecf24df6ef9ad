"""Opening DATA: a file, a bundled name, or many files, perhaps on a cluster."""

import difflib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from regzoo.datasets import DATASETS, load_dataset
from regzoo.files import is_partitioned, read_partitioned, read_table
from regzoo.files.paths import PARQUET, WORKBOOKS, find_files
from regzoo.models.errors import DataError, ModelError
from regzoo.models.model import Model

from . import labels
from .declare import further_formulas, models_classes, ordered_levels
from .wording import flag

CONNECT_SECONDS = 5

_FOR_ALL = ("decimal", "thousands", "labels")
_FOR_TEXT = (*_FOR_ALL, "sep", "encoding", "skip")
_FOR_WORKBOOKS = (*_FOR_ALL, "sheet", "skip")
_READER_OPTIONS = (*_FOR_TEXT, "sheet")


@contextmanager
def for_fitting(data: str, formula: str, options: Mapping[str, Any]) -> Iterator[Any]:
    """DATA, with whatever the formulas call labels, and a response of classes, kept as written."""
    expressions = " ".join(
        options[name] or "" for name in ("weights", "sampling_weights", "offset", "trials", "censored")
    )
    whole = " + ".join([formula, *(text.rpartition("~")[2] for text in further_formulas(options).values())])
    named = set(options["labels"] or ())
    response = labels.response_column(formula) - named if models_classes(options) else set()
    implied = (labels.in_formula(whole, expressions) | response) - named
    with _opened(data, options, implied) as frame:
        frame = labels.with_index_as_columns(frame, f"{whole} {expressions}")
        frame = labels.without_missing_text(frame, response, ordered_levels(options))
        yield labels.without_point_zero(frame, implied)


@contextmanager
def for_predicting(data: str, model: Model, options: Mapping[str, Any]) -> Iterator[Any]:
    """DATA, with the columns that were labels in the fit read as its levels."""
    levels = labels.known_levels(model, effects=not options["no_effects"])
    with _opened(data, options, set(levels)) as frame:
        yield labels.as_fitted(labels.with_index_as_columns(frame), levels)


@contextmanager
def _opened(data: str, options: Mapping[str, Any], implied: set[str]) -> Iterator[Any]:
    """A pandas frame, or a lazy Dask one that can be computed until the block ends."""
    reader = {name: options[name] for name in _READER_OPTIONS if options[name] not in (None, (), [])}
    scheduler = options["scheduler"]
    if not files_of(data):
        if data not in DATASETS:
            raise DataError(_not_found(data))
        if reader or scheduler is not None:
            name = next(iter(reader), "scheduler")
            raise ModelError(f"{flag(name)} does not apply to the bundled data set {data!r}.")
        yield load_dataset(data)
        return
    _check_reader_options(data, reader)
    reader["labels"] = implied.union(options["labels"] or ())
    if scheduler is not None:
        frame = read_partitioned(data, **reader)
        with _connected(scheduler):
            yield frame
    else:
        yield (read_partitioned if is_partitioned(data) else read_table)(data, **reader)


def column_or_index(frame: Any, name: str | None) -> Any:
    """The name of a column as it is, or the labels of a stored index, which `y ~ .` must not see as a column."""
    if name and isinstance(frame, pd.DataFrame) and name in frame.index.names and name not in frame.columns:
        return frame.index.get_level_values(name)
    return name


def files_of(data: str) -> list[Path]:
    """The files that DATA stands for. A file comes before a bundled data set of the same name."""
    path = Path(os.path.expanduser(data))
    if is_partitioned(data):
        return find_files(path)
    return [path] if data and path.exists() else []


def _not_found(data: str) -> str:
    nearest = difflib.get_close_matches(Path(data).stem.casefold(), DATASETS, n=1)
    hint = f"Did you mean the bundled {nearest[0]!r}?" if nearest else "'regzoo datasets' lists those."
    return f"There is no file {data!r}, and no bundled data set of that name. {hint}"


def _check_reader_options(data: str, reader: Mapping[str, Any]) -> None:
    usable: set[str] = set()
    for suffix in {file.suffix.lower() for file in files_of(data)}:
        usable.update(_FOR_ALL if suffix in PARQUET else _FOR_WORKBOOKS if suffix in WORKBOOKS else _FOR_TEXT)
    for name in reader:
        if name not in usable:
            raise ModelError(f"{flag(name)} does not apply to the kind of file that {data!r} is.")


@contextmanager
def _connected(address: str) -> Iterator[None]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError as error:
        raise ModelError(
            "--scheduler needs Dask's distributed. Install regzoo with its extra: pip install '.[dask]'."
        ) from error
    if not address.rpartition(":")[2].isdigit():
        raise ModelError(f"--scheduler takes an address with a port, as in tcp://HOST:8786, not {address!r}.")
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot reach a Dask scheduler at {address!r} ({error or 'no answer'}). "
            "Check that it is running, or drop --scheduler to work on this machine."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise ModelError(f"The Dask scheduler at {address!r} has no workers. Start one.") from error
        try:
            yield
        except (KilledWorker, FutureCancelledError) as error:
            raise ModelError(f"The Dask cluster at {address!r} could not finish: {error}") from error
