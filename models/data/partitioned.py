"""Rows in the partitions of a Dask collection. Dask does all the scheduling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd

from ..errors import DataError
from .block import Block, add
from .rows import Rows
from .table import as_source, attached

# How many summaries one task merges.
_FAN_IN = 16


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__") and type(data).__module__.startswith("dask")


def as_frame(data: Any, prefix: str = "x") -> Any:
    """A Dask DataFrame with string column names."""
    import dask.dataframe as dd

    if isinstance(data, dd.Series):
        return data.to_frame(prefix if data.name is None else str(data.name))
    if isinstance(data, dd.DataFrame):
        names = list(as_source(data._meta).columns)  # type: ignore[union-attr]
        return data if names == list(data.columns) else data.rename(columns=dict(zip(data.columns, names, strict=True)))
    matrix = data[:, None] if data.ndim == 1 else data.rechunk({1: -1})
    return dd.from_dask_array(matrix, columns=[f"{prefix}{at}" for at in range(matrix.shape[1])])


def joined(predictors: Any, beside: Mapping[str, Any]) -> Any:
    """One frame of the predictors and the separate columns that go with them."""
    import dask.array as da

    frame = as_frame(predictors)
    for name, values in beside.items():
        if not is_dask(values) or isinstance(values, da.Array) != isinstance(predictors, da.Array):
            raise DataError(
                f"{name.strip('()')} must be the same kind of Dask collection as the predictors, so that rows pair up."
            )
        if isinstance(values, da.Array):
            if values.shape[0] < predictors.shape[0] or values.shape[0] > predictors.shape[0]:
                raise DataError(f"{name} has {values.shape[0]:,} rows and the predictors have {predictors.shape[0]:,}.")
            same = str(values.chunks[0]) == str(predictors.chunks[0])
            column = as_frame(values if same else values.rechunk({0: predictors.chunks[0]}))
            meta = frame._meta.assign(**{name: column._meta.iloc[:, 0]})
            frame = frame.map_partitions(
                _beside, column, name, meta=meta, align_dataframes=False, enforce_metadata=False
            )
        elif frame.known_divisions and values.known_divisions:
            frame = frame.assign(**{name: values})
        else:
            # Dask would pair these by an index that may start again in each partition.
            if values.npartitions != frame.npartitions:
                raise _cut_differently(name)
            meta = frame._meta.assign(**{name: as_frame(values)._meta.iloc[:, 0]})
            frame = frame.map_partitions(
                _paired, as_frame(values), name, meta=meta, align_dataframes=False, enforce_metadata=False
            )
    return frame


def _beside(frame: pd.DataFrame, column: pd.DataFrame, name: str) -> pd.DataFrame:
    return frame.assign(**{name: column.iloc[:, 0].to_numpy()})


def _paired(frame: pd.DataFrame, column: pd.DataFrame, name: str) -> pd.DataFrame:
    if len(column) != len(frame):
        raise _cut_differently(name)
    return frame.assign(**{name: attached(name.strip("()"), column, frame).array})


def _cut_differently(name: str) -> DataError:
    return DataError(
        f"The partitions of {name.strip('()')} and of the predictors hold different rows, so they cannot be paired. "
        "Take both from one Dask DataFrame, or merge them on a key column."
    )


def reduce_partitions[T](
    partitions: list[Any], summarise: Callable[[pd.DataFrame], T], merge: Callable[[T, T], T]
) -> T:
    """Summarise each partition where it lives, and merge in a fixed tree, so that reruns agree to the bit."""
    import dask

    def merge_all(*parts: T) -> T:
        return reduce(merge, parts)

    summarise_task, merge_task = dask.delayed(summarise), dask.delayed(merge_all)
    level = [summarise_task(partition) for partition in partitions]
    while len(level) > 1:
        level = [merge_task(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
    return level[0].compute()


@dataclass(frozen=True, eq=False)
class PartitionedRows(Rows):
    partitions: list[Any]
    encode: Callable[[pd.DataFrame], Block]

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        encode = self.encode

        def summarise_partition(frame: pd.DataFrame) -> T:
            return summarise(encode(frame))

        return reduce_partitions(self.partitions, summarise_partition, merge)
