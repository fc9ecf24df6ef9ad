"""The columns that a model uses, as numbers or labels, whatever container they came in."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing, suggestion
from ..threads import serial_blas, slices, thread_map
from ..types import Array
from .values import Column, read_column


@dataclass(frozen=True, eq=False)
class Table:
    """Numeric columns side by side in `numbers`, so that a design made of them alone needs no copy."""

    index: pd.Index
    numbers: Array
    positions: dict[str, int]
    others: dict[str, Column]

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: str) -> bool:
        return name in self.positions or name in self.others

    def __getitem__(self, name: str) -> Column:
        return self.numbers[:, self.positions[name]] if name in self.positions else self.others[name]

    def take(self, keep: Array) -> "Table":
        others = {name: column[keep] for name, column in self.others.items()}
        return Table(self.index[keep], self.numbers[keep], self.positions, others)

    def gaps(self) -> dict[str, Array]:
        """For each column with missing values, a mask of them. Infinite values are refused."""

        def total(rows: slice) -> Array:
            with np.errstate(all="ignore"):
                return np.ones(rows.stop - rows.start) @ self.numbers[rows]

        # A sum is finite only if all its terms are. BLAS's own threads would go on spinning afterwards.
        with serial_blas():
            totals = np.array(thread_map(total, slices(len(self), 2**22 // max(len(self.positions), 1))))
        names = list(self.positions)
        suspects = [names[at] for at in np.flatnonzero(~np.isfinite(totals).all(axis=0))]
        found = {}
        for name in [*suspects, *self.others]:
            column = self[name]
            if isinstance(column, np.ndarray):
                self.refuse(np.isinf(column), f"Column {name!r} is infinite", "Correct it, or set it to NaN.")
            if (mask := pd.isna(column)).any():
                found[name] = mask
        return found

    def refuse(self, mask: Array, fault: str, remedy: str) -> None:
        if mask.any():
            more = f" and {mask.sum() - 1:,} more" if mask.sum() > 1 else ""
            raise DataError(f"{fault} in row {self.index[mask.argmax()]}{more}. {remedy}")


def as_source(data: Any, name: str = "data") -> pd.DataFrame | Array:
    """A pandas frame with string column names, or a matrix of floats."""
    if type(data).__module__.startswith(("polars", "pyarrow")):
        data = (data.collect() if hasattr(data, "collect") else data).to_pandas()
        data = data.to_frame(data.name or "x0") if isinstance(data, pd.Series) else data
        # These libraries list unordered categories as they first appear, which would make the baseline arbitrary.
        for column, dtype in data.dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                data[column] = data[column].cat.reorder_categories(dtype.categories.sort_values())
    if isinstance(data, pd.Series):
        data = data.to_frame("x0" if data.name is None else data.name)
    elif isinstance(data, Mapping):
        try:
            data = pd.DataFrame(data, index=[0] if all(map(np.isscalar, data.values())) else None)
        except ValueError as error:
            raise DataError(f"The columns of {name} do not make a table: {error}.") from error
    if isinstance(data, pd.DataFrame):
        if isinstance(data.columns, pd.RangeIndex):
            return data.set_axis([f"x{at}" for at in data.columns], axis=1)
        return data if data.columns.inferred_type == "string" else data.set_axis(map(str, data.columns), axis=1)
    if hasattr(data, "toarray"):
        raise DataError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    try:
        matrix = _unmasked(data)
    except ValueError as error:
        raise DataError(f"The rows of {name} differ in length.") from error
    if matrix.dtype.names:
        return pd.DataFrame(matrix)
    if matrix.ndim not in (1, 2):
        raise DataError(f"{name} must be a table or a matrix, not {type(data).__name__} of shape {matrix.shape}.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.dtype.kind in "biuf":
        return matrix.astype(float, copy=False)
    return as_source(pd.DataFrame(matrix).infer_objects())


def _unmasked(values: Any) -> Array:
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)


def column_names(source: Any) -> list[str]:
    return [f"x{at}" for at in range(source.shape[1])] if isinstance(source, np.ndarray) else list(source.columns)


def select(
    source: pd.DataFrame | Array,
    names: Sequence[str],
    labels: Collection[str],
    numbers: Collection[str],
    apart: Collection[str],
) -> Table:
    """Read the named columns, keeping those `apart` out of the shared matrix. A matrix is read by position."""
    if isinstance(source, np.ndarray):
        if source.shape[1] != len(names):
            raise DataError(
                f"The model needs {len(names):,} columns ({listing(names)}), and X has {source.shape[1]:,}."
            )
        if not any(name in labels for name in names):
            return Table(pd.RangeIndex(len(source)), source, {name: at for at, name in enumerate(names)}, {})
        source = pd.DataFrame(source, columns=names)
    dtypes = dict(zip(source.columns, source.dtypes, strict=True))
    for name in names:
        if name not in dtypes:
            raise DataError(
                f"The data have no column {name!r}. {suggestion(name, sorted(dtypes.keys() - set(names)) or dtypes)}"
            )
    if len(dtypes) < source.shape[1]:
        counts = Counter(source.columns)
        if repeated := [name for name in names if counts[name] > 1]:
            raise DataError(f"More than one column is named {listing(repeated)}. Rename or drop one.")
    numeric = [name for name in names if dtypes[name].kind in "biuf" and name not in labels and name not in apart]
    bulk = {name: at for at, name in enumerate(numeric)}
    others = {
        name: read_column(name, source[name], label=name in labels, number=name in numbers)
        for name in names
        if name not in bulk
    }
    selected = source if list(bulk) == list(dtypes) else source[list(bulk)]
    plain = all(isinstance(dtypes[name], np.dtype) for name in bulk)
    matrix = selected.to_numpy(float) if plain else selected.to_numpy(float, na_value=np.nan)
    return Table(source.index, matrix, bulk, others)


def attached(name: str, values: Any, source: pd.DataFrame | Array) -> pd.Series:
    """One value for each row of `source`. Two pandas objects are paired by label, never by position."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if np.isscalar(values):
        values = np.full(len(source), values)
    if not isinstance(values, pd.Series | pd.api.extensions.ExtensionArray):
        values = _unmasked(values)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim != 1:
            raise DataError(f"{name} must have one value for each row, not the shape {values.shape}.")
    if len(values) != len(source):
        raise DataError(f"{name} has {len(values):,} rows and the predictors have {len(source):,}.")
    if not isinstance(values, pd.Series):
        return pd.Series(values, copy=False)
    if isinstance(source, np.ndarray) or values.index.equals(source.index):
        return values
    if values.index.is_unique and source.index.is_unique and source.index.isin(values.index).all():
        return values.loc[source.index]
    raise DataError(
        f"The index of {name} differs from that of the predictors, so their rows cannot be paired. "
        f"Align them, or pass {name}.to_numpy() to pair them by position."
    )
