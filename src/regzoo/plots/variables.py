"""The predictors as the user gave them, recovered from the encoded columns that a model keeps."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from regzoo.inference.results.fit import Fit
from regzoo.models.data.block import Block
from regzoo.models.data.table import as_source
from regzoo.models.data.values import read_column
from regzoo.models.errors import DataError, NoAnswerError, listing
from regzoo.models.formula.coding import Part, Term, term_names
from regzoo.models.formula.encoder import Encoder
from regzoo.models.formula.groups import Group
from regzoo.models.formula.parsing import columns_of
from regzoo.models.model import Model
from regzoo.models.types import Array

from .inputs import positions

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10**values,
    "log1p": np.expm1,
    "sqrt": np.square,
    "exp": np.log,
}
_MISMATCH = "data does not hold the model's rows. Pass the table that it was built from, with a unique index."
_CALL_ON_COLUMN = re.compile(r"(?:np\.)?(\w+)\(([\w.]+|`[^`]*`)\)")


def raw_predictors(model: Model, rows: Array, data: Any = None) -> pd.DataFrame:
    """At these positions among the training rows. Labels come as categoricals."""
    block = model.rows.loaded("This plot").block[rows]
    needed = columns_of(model.encoder.reader.formula.factors)
    found: dict[str, Any] = {}
    for encoder, columns in encoded_parts(model, block):
        found = _decoded_block(encoder, columns) | found
    lost = [name for name in needed if name not in found]
    if lost:
        if data is None and not set(needed) <= set(_table(model, None)):
            raise NoAnswerError(
                f"The model keeps {listing(lost)} only in transformed form. "
                "Pass data=, the table that it was built from."
            )
        return _from_data(model, rows, data, needed)
    return pd.DataFrame({name: found[name] for name in needed}, range(len(rows)))


def encoded_parts(model: Model, block: Block) -> list[tuple[Encoder, Block]]:
    """The first predictor's encoder and columns, and then those of each further one."""
    return list(zip((model.encoder, *model.encoder.further.values()), (block, *block.further), strict=True))


def all_groups(model: Model) -> list[Group]:
    return [group for encoder in (model.encoder, *model.encoder.further.values()) for group in encoder.groups]


def _decoded_block(encoder: Encoder, block: Block) -> dict[str, Any]:
    found = _decoded_terms(encoder.dense_terms, block.x)
    slot = start = 0
    for factor in encoder.indexed_factors:
        variable = factor.parts[0].variable
        if block.indexed and (variable.is_column or variable.label_column):
            codes = block.indexed.positions[:, slot] - start
            found[variable.columns[0]] = pd.Categorical.from_codes(codes, pd.Index(factor.levels))
        slot, start = slot + len(factor.positions), start + factor.positions.size
    for group, level, multipliers in group_columns(encoder, block):
        for variable, codes, labels in zip(group.grouping.by, group.cells[level].T, group.labels, strict=True):
            found.setdefault(variable.columns[0], pd.Categorical.from_codes(codes, pd.Index(labels)))
        found = _decoded_terms(group.multipliers, multipliers) | found
    return found


def group_columns(encoder: Encoder, block: Block) -> Iterator[tuple[Group, Array, Array]]:
    """Each group term, with the level of each row and the multipliers of that level's effects."""
    factors = encoder.indexed_factors
    slot, start = sum(len(own.positions) for own in factors), sum(own.positions.size for own in factors)
    for group in encoder.groups:
        assert block.indexed is not None
        width = len(group.columns)
        yield group, block.indexed.positions[:, slot] - start, block.indexed.values[:, slot : slot + width]
        slot, start = slot + width, start + len(group.cells) * width


def _decoded_terms(terms: Iterable[Term], columns: Array) -> dict[str, Any]:
    found, start = {}, 0
    for term in terms:
        width = len(term_names(term))
        if len(term) == 1 and (values := _decoded(term[0], columns[:, start : start + width])) is not None:
            name = term[0].variable.columns[0]
            if name not in found or term[0].variable.is_column:
                found[name] = values
        start += width
    return found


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


def raw_column(model: Model, name: str, data: Any = None) -> pd.Series:
    """For all the training rows: a predictor, or any other column of the table that they came from."""
    table, predictors = _table(model, data), columns_of(model.encoder.reader.formula.factors)
    positions("column", name, list(dict.fromkeys([*predictors, *table])))
    if name in predictors:
        return raw_predictors(model, np.arange(model.n), data)[name]
    if len(table) != model.n:
        raise DataError(_MISMATCH)
    return pd.Series(read_column(name, table[name], label=False))


def _table(model: Model, data: Any) -> pd.DataFrame:
    """The model's rows of the table that is given, or else of the one that it was built from, if it has that."""
    if data is None:
        return model._source.used.rename(columns=str) if model._source else pd.DataFrame()
    source, index = as_source(data), model.rows.loaded("This plot").index
    table = pd.DataFrame(source).rename(columns="x{}".format if isinstance(source, np.ndarray) else str)
    return table.loc[index] if table.index.is_unique and index.isin(table.index).all() else table


def _from_data(model: Model, rows: Array, data: Any, needed: list[str]) -> pd.DataFrame:
    table, kept = _table(model, data), model.rows.loaded("This plot")
    if absent := [name for name in needed if name not in table]:
        raise DataError(f"data has no {listing(absent)}. Pass the table that the model was built from.")
    if len(table) != model.n:
        raise DataError(_MISMATCH)
    reader = model.encoder.reader
    read = reader.table(table.iloc[rows], reader.formula.factors, {})
    frame = pd.DataFrame({name: read[name] for name in needed})
    again = encoded(model, frame)
    pairs = zip((again, *again.further), (kept.block, *kept.block.further), strict=True)
    if len(again) != len(rows) or not all(np.allclose(new.x, old.x[rows]) for new, old in pairs):
        raise DataError(_MISMATCH)
    return frame


def encoded(model: Model, frame: pd.DataFrame, offset: float = 0.0, effects: bool = True) -> Any:
    return model.encoder.new_rows(frame, {"offset": offset}, "seen" if effects else "none")[0]


def is_label(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def grouping_columns(model: Model) -> set[str]:
    """Those that enter only through group effects."""
    formula = model.encoder.reader.formula
    return set(columns_of(formula.factors)) - set(columns_of(formula.population_factors))


def by_influence(fit: Fit, frame: pd.DataFrame, target: int) -> list[str]:
    """The numeric predictors and then the labels, each by the size of the weights that they enter."""
    model = fit.model
    weights = np.abs(np.atleast_2d(model.coordinates.to_weights(fit.theta_centre))[target])
    # Of a term's classes, the one that it moves most.
    size = weights.reshape(len(model.terms), model.predictor.copies).max(axis=1)[int(model.intercept) :]
    influence = dict.fromkeys(frame.columns, 0.0)
    # A power is named after its column.
    owners = {name: term for term in model.encoder.terms for name in term_names(term)}
    for name, weight in zip(model.terms[int(model.intercept) :], size, strict=True):
        for column in columns_of([part.variable for part in owners.get(name) or owners[name.rpartition("^")[0]]]):
            influence[column] += weight
    grouping, smoothed = grouping_columns(model), columns_of([own.smoothing.x for own in model.encoder.splines])

    def rank(name: str) -> tuple[bool, bool, bool, bool, float]:
        column = frame[name]
        return name in grouping, is_label(column), column.nunique() < 3, name not in smoothed, -influence[name]

    return sorted(influence, key=rank)
