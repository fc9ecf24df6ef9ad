"""The predictors as the user gave them, recovered from the encoded columns that a model keeps."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from regzoo.inference.results.fit import Fit
from regzoo.models.data.table import as_source
from regzoo.models.data.values import read_column
from regzoo.models.errors import DataError, NoAnswerError, listing
from regzoo.models.formula.coding import Part, term_names
from regzoo.models.formula.parsing import columns_of
from regzoo.models.model import Model
from regzoo.models.types import Array

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10**values,
    "log1p": np.expm1,
    "sqrt": np.square,
    "exp": np.log,
}
_CALL_ON_COLUMN = re.compile(r"(?:np\.)?(\w+)\(([\w.]+|`[^`]*`)\)")


def raw_predictors(model: Model, rows: Array, data: Any = None) -> pd.DataFrame:
    """At these positions among the training rows. Labels come as categoricals."""
    block = model.rows.loaded("This plot").block[rows]
    needed = columns_of(model.encoder.reader.formula.factors)
    found, start = {}, 0
    for term in model.encoder.dense_terms:
        width = len(term_names(term))
        if len(term) == 1 and (values := _decoded(term[0], block.x[:, start : start + width])) is not None:
            name = term[0].variable.columns[0]
            if name not in found or term[0].variable.is_column:
                found[name] = values
        start += width
    slot = start = 0
    for factor in model.encoder.indexed_factors:
        variable = factor.parts[0].variable
        if block.indexed and (variable.is_column or variable.label_column):
            codes = block.indexed.positions[:, slot] - start
            found[variable.columns[0]] = pd.Categorical.from_codes(codes, pd.Index(factor.levels))
        slot, start = slot + len(factor.positions), start + factor.positions.size
    if lost := [name for name in needed if name not in found]:
        if data is None:
            raise NoAnswerError(
                f"The model keeps {listing(lost)} only in transformed form. "
                "Pass data=, the table that it was built from."
            )
        return _from_data(model, rows, data, needed)
    return pd.DataFrame({name: found[name] for name in needed}, range(len(rows)))


def _decoded(part: Part, columns: Array) -> Any:
    variable = part.variable
    if part.levels is not None and part.coding is not None:
        if not (variable.is_column or variable.label_column):
            return None
        distance = (part.matrix**2).sum(axis=1) - 2 * columns @ part.matrix.T
        return pd.Categorical.from_codes(distance.argmin(axis=1), pd.Index(part.levels))
    if variable.is_column:
        return columns[:, 0]
    call = _CALL_ON_COLUMN.fullmatch(variable.text)
    return _INVERSES[call[1]](columns[:, 0]) if call and call[1] in _INVERSES and variable.columns else None


def _from_data(model: Model, rows: Array, data: Any, needed: list[str]) -> pd.DataFrame:
    source, kept = as_source(data), model.rows.loaded("This plot")
    table = pd.DataFrame(source).rename(columns="x{}".format if isinstance(source, np.ndarray) else str)
    if absent := [name for name in needed if name not in table]:
        raise DataError(f"data has no {listing(absent)}. Pass the table that the model was built from.")
    mismatch = DataError(
        "data does not hold the model's rows. Pass the table that it was built from, with a unique index."
    )
    if table.index.is_unique and kept.index.isin(table.index).all():
        table = table.loc[kept.index]
    if len(table) != model.n:
        raise mismatch
    labels = model.encoder.reader.label_columns
    frame = pd.DataFrame({name: read_column(name, table[name].iloc[rows], label=name in labels) for name in needed})
    again = encoded(model, frame)
    if len(again) != len(rows) or not np.allclose(again.x, kept.block.x[rows]):
        raise mismatch
    return frame


def encoded(model: Model, frame: pd.DataFrame, offset: float = 0.0) -> Any:
    return model.encoder.new_rows(frame, {"offset": offset})[0]


def is_label(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def holding_others(frame: pd.DataFrame, varied: dict[str, Any]) -> pd.DataFrame:
    """Rows in which only `varied` change. Numbers are held at their median, and labels at the commonest."""
    count = len(next(iter(varied.values())))
    held = {
        name: pd.Categorical([column.mode().iloc[0]] * count)
        if is_label(column)
        else np.full(count, column.quantile(0.5, interpolation="lower"))
        for name, column in frame.items()
    }
    return pd.DataFrame(held | varied)


def by_influence(fit: Fit, frame: pd.DataFrame, target: int) -> list[str]:
    """The numeric predictors and then the labels, each by the size of the weights that they enter."""
    model = fit.model
    size = np.abs(np.atleast_2d(model.coordinates.to_weights(fit.theta_centre))[target, int(model.intercept) :])
    influence = dict.fromkeys(frame.columns, 0.0)
    # A power is named after its column.
    owners = {name: term for term in model.encoder.terms for name in term_names(term)}
    for name, weight in zip(model.terms[int(model.intercept) :], size, strict=True):
        for column in columns_of([part.variable for part in owners.get(name) or owners[name.rpartition("^")[0]]]):
            influence[column] += weight
    return sorted(influence, key=lambda name: (is_label(frame[name]), frame[name].nunique() < 3, -influence[name]))
