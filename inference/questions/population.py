"""The rows that a question averages over, as the user's own inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.data.block import Block
from regzoo.models.data.partitioned import is_dask
from regzoo.models.data.table import as_source, attached
from regzoo.models.errors import DataError, ModelError, NoAnswerError, suggestion, warn
from regzoo.models.formula.encoder import Levels
from regzoo.models.formula.expressions import Variable
from regzoo.models.formula.parsing import columns_of
from regzoo.models.formula.weights import SAMPLING
from regzoo.models.model import Model
from regzoo.models.types import Array


@dataclass(frozen=True, eq=False)
class Population:
    """Complete rows, each in one of the cells that `by` makes.

    Attributes:
        inputs: Numbers as floats, with dates in days, and labels as categoricals.
        offset: For each row, if the model has one that no column holds.
        cells: The position of each row's cell among the `labels`, which have a column for each name in `by`.
        shares: Each row's weight within its cell.
    """

    model: Model
    inputs: pd.DataFrame
    offset: Array | None
    levels: Levels
    cells: Array
    labels: pd.DataFrame
    shares: Array

    def designed(self, changes: Mapping[str, Any]) -> Block:
        """The rows as theta's columns, with some inputs replaced."""
        inputs = self.inputs.copy(deep=False)
        for name, values in changes.items():
            inputs[name] = values
        block = self.model.encoder.new_rows(inputs, {"offset": self.offset}, self.levels)[0]
        return self.model.coordinates.designed(block)


def predictors(model: Model, levels: Levels) -> list[Variable]:
    formula = model.encoder.reader.formula
    return formula.population_factors if levels == "none" else formula.factors


def population(model: Model, data: Any, by: Any, weights: Any, offset: Any, levels: Levels) -> Population:
    """`data`, or else the training rows. Without `weights`, a row counts for the observations that it holds."""
    reader = model.encoder.reader
    frame = _training_table(model) if data is None else _as_table(model, data)
    if data is None:
        weights, offset = _of_used_rows(model, weights), _of_used_rows(model, offset)
    variables = predictors(model, levels)
    own_offset = reader.formula.extras.get("offset")
    if offset is not None:
        offset = _per_row("offset", offset, frame)
    elif own_offset and own_offset.text != "(offset)":
        variables = [*variables, own_offset]
    elif own_offset and data is None:
        offset = model.rows.loaded("Averaging").block.offset
    counts = _observations(model, frame, data is None) if weights is None else _per_row("weights", weights, frame)

    table = reader.table(frame, variables, {})
    inputs = pd.DataFrame({name: table[name] for name in columns_of(variables)}, frame.index)
    keys = pd.DataFrame({name: _column("by", name, frame) for name in _names(by)}, frame.index)
    complete = inputs.notna().all(axis=1).to_numpy() & keys.notna().all(axis=1).to_numpy() & ~np.isnan(counts)
    if offset is not None:
        complete &= ~np.isnan(offset)
    if not complete.all():
        warn(f"{np.sum(~complete):,} of {len(frame):,} rows have a missing value, and are left out of the average.")
    if np.any(counts < 0) or np.isinf(counts).any():
        raise DataError("weights must be finite, and not negative.")
    kept = complete & (counts > 0)
    if not kept.any():
        raise DataError("There is nothing to average: no row is complete and has a positive weight.")

    cells, labels = _cells(keys[kept])
    shares = counts[kept] / np.bincount(cells, counts[kept])[cells]
    return Population(model, inputs[kept], None if offset is None else offset[kept], levels, cells, labels, shares)


def _training_table(model: Model) -> pd.DataFrame:
    encoder, source = model.encoder, model._source
    if source is not None and source.frame.shape[1]:
        return source.used
    # A matrix is its own encoding.
    if model.rows.in_memory and encoder.dense_names == columns_of(encoder.reader.formula.factors):
        rows = model.rows.loaded("Averaging")
        if rows.block.indexed is None and not encoder.splines:
            return pd.DataFrame(rows.block.x, rows.index, encoder.dense_names)
    raise NoAnswerError(
        "This fit does not hold its training table, as it was saved, pickled or fitted to partitions. "
        "Pass data=, the rows to average over, or load it with rz.load(path, data=frame)."
    )


def _of_used_rows(model: Model, values: Any) -> Any:
    """Values for each row of the training table, without those of the rows that the model dropped."""
    source = model._source
    if source is None or source.kept is None or np.shape(values) != (len(source.frame),):
        return values
    return attached("weights", values, source.frame).to_numpy()[source.kept]


def _as_table(model: Model, data: Any) -> pd.DataFrame:
    if is_dask(data):
        raise DataError("data must be in memory. Pass a sample of the rows, or their distinct values with weights=.")
    source = as_source(data)
    if isinstance(source, pd.DataFrame):
        return source
    names = columns_of(model.encoder.reader.formula.factors)
    source = source.T if np.ndim(data) == 1 and len(source) == len(names) else source
    if source.shape[1] != len(names):
        raise DataError(f"The model needs {len(names):,} columns, and data has {source.shape[1]:,}.")
    return pd.DataFrame(source, columns=names)


def _observations(model: Model, frame: pd.DataFrame, training: bool) -> Array:
    """Frequencies, trials and sampling weights say how much a row counts. Precisions do not."""
    reader, counts = model.encoder.reader, np.ones(len(frame))
    if model.likelihood.additive and not model.has_sampling_weights:
        return counts
    if training:
        observations = model.rows.loaded("Averaging").block.observations
        return counts if observations is None else observations
    for name in ("weights", "trials", SAMPLING):
        variable = reader.formula.extras.get(name)
        if variable and set(variable.columns) <= set(frame):
            counts = counts * variable.evaluate(reader.table(frame, [variable], {}), {})
    return counts


def _names(by: Any) -> list[str]:
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise ModelError("by takes the name of a column, or a list of names.")
    return names


def _column(argument: str, name: str, frame: pd.DataFrame) -> Any:
    if name not in frame:
        raise DataError(f"{argument}={name!r} names no column of the data. {suggestion(name, list(frame))}")
    return frame[name].array


def _per_row(name: str, values: Any, frame: pd.DataFrame) -> Array:
    column = attached(name, _column(name, values, frame) if isinstance(values, str) else values, frame)
    try:
        return column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be numbers, but holds {column.dtype}.") from error


def _cells(keys: pd.DataFrame) -> tuple[Array, pd.DataFrame]:
    if not keys.shape[1]:
        return np.zeros(len(keys), int), pd.DataFrame(index=range(1))
    groups = keys.reset_index(drop=True).groupby(list(keys), observed=True)
    return groups.ngroup().to_numpy(), groups.size().index.to_frame(index=False)
