"""From the arguments of a preset to an encoder and its rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.block import Block, Dropped, add
from ..data.labels import label_text
from ..data.partitioned import PartitionedRows, as_frame, is_dask, joined, reduce_partitions
from ..data.rows import MemoryRows, Rows
from ..data.source import Source
from ..data.table import Table, as_source, column_names, from_arrow, is_arrow
from ..errors import DataError, FormulaError, ModelError, listing
from ..limits import check_design
from ..types import Array
from .encoder import Encoder
from .expressions import Variable
from .outcomes import classes, failure_and_success, ordered_levels
from .parsing import Formula, columns_of, parse, parse_further
from .reader import Reader
from .review import refuse_alike_levels, refuse_named_identifiers, refuse_numeric_identifiers, refuse_text_identifiers
from .survey import Survey
from .transforms import LABELLERS, STATEFUL
from .weights import SAMPLING, counted


@dataclass(frozen=True)
class Request:
    """How the user asked for the data to be read, and what the likelihood and basis need of it.

    Attributes:
        labels: What kind of labels the response is, if any. `success` and `order` say more of them.
        further: By name, the formulas of further predictors.
    """

    intercept: bool
    missing: str
    success: object
    order: Iterable[object] | None
    extras: Mapping[str, Any]
    further: Mapping[str, str]
    labels: Literal["binary", "classes", "ordered"] | None
    frequencies: bool
    with_spans: bool
    may_index: bool
    faults: Callable[[Block], Iterable[tuple[Array, str]]] = field(repr=False)


def declare(first: Any, second: Any, request: Request) -> tuple[Encoder, Rows, dict[str, Array], Source | None]:
    """Read `(formula, data)` or `(X, y)`. Also returns the spans of numeric variables, and the table if in memory."""
    by_formula = isinstance(first, str)
    if isinstance(second, str) or second is None:
        raise ModelError("Pass a formula and then a table, as in ('y ~ x', data), or else (X, y).")
    data = second if by_formula else first
    source = as_frame(data) if is_dask(data) else as_source(data, "data" if by_formula else "X")
    columns = column_names(source)
    extras = {name: _extra(name, value, columns) for name, value in request.extras.items() if value is not None}
    beside = {f"({name})": request.extras[name] for name in extras if extras[name] == Variable(f"({name})")}

    if by_formula:
        if isinstance(source, np.ndarray):
            source = pd.DataFrame(source, columns=columns, copy=False)
        formula = parse(first, columns, extras, request.intercept, request.labels is not None)
    else:
        targets = target_columns(second, columns)
        taken = set(columns_of(list(extras.values())))
        names = tuple([name for name in columns if name not in taken] if taken else columns)
        if isinstance(source, np.ndarray) and (taken.intersection(columns) or request.further):
            source = pd.DataFrame(source, columns=columns, copy=False)
        terms = tuple(zip(map(Variable, names)))
        formula = Formula(tuple(map(Variable, targets)), terms, request.intercept, extras, swept=names)
        beside |= targets

    if formula.extras.keys() >= {"weights", SAMPLING}:
        raise ModelError("Give weights or sampling_weights, not both: each says what a row stands for.")
    if "trials" in formula.extras and request.labels in ("classes", "ordered"):
        raise ModelError("Trials are for logistic(). Give each class a row of its own, with its count as weights=.")
    labelled = request.labels is not None and "trials" not in formula.extras
    if labelled and len(formula.responses) > 1:
        raise ModelError("A response of labels is one column. Model each alone, or join indicators into one column.")
    if request.success is not None and not labelled:
        raise ModelError("success= picks a label, but this response counts successes. Drop success=.")
    if request.further:
        further = {name: parse_further(name, text, columns, formula) for name, text in request.further.items()}
        formula = replace(formula, further=further)
    reader = Reader(formula, labelled, request.missing, {})
    read = _read_partitioned if is_dask(data) else _read_in_memory
    survey, make_rows, in_memory = read(reader, joined(data, beside) if is_dask(data) else source, beside, request)
    for own in formula.predictors:
        refuse_text_identifiers(own, survey)
    refuse_alike_levels(formula, survey)
    outcomes = _outcomes(formula.responses[0], survey, request, source, beside) if labelled else None
    encoder = Encoder.fit(reader, survey, outcomes, request.may_index)
    reported = ["Intercept", *encoder.names] if formula.intercept else encoder.names
    if len(set(reported)) < len(reported):
        repeated = [name for name, count in Counter(reported).items() if count > 1]
        raise DataError(f"More than one term would be named {listing(repeated)}. Rename or drop a column.")
    return encoder, make_rows(encoder), survey.spans, in_memory


def _outcomes(y: Variable, survey: Survey, request: Request, source: Any, beside: Mapping[str, Any]) -> tuple[str, ...]:
    name, bare = y.text, y.label_column or y.text
    if request.labels == "binary":
        return failure_and_success(name, survey, request.success)
    if request.labels == "classes":
        return classes(name, survey)
    column = beside[name] if name in beside else source[bare] if bare in column_names(source) else None
    dtype = getattr(column, "dtype", None)
    is_ordered = getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False)
    return ordered_levels(name, survey, request.order, bool(is_ordered))


def require_rows(count: int, dropped: Dropped) -> None:
    if not count:
        cause = f"after dropping {dropped}" if dropped.rows else "in the data, or none with a positive weight"
        raise DataError(f"There are no rows {cause}.")


def _extra(name: str, value: Any, columns: list[str]) -> Variable:
    if name == "trials" and isinstance(value, Real) and math.isfinite(value):
        # As an expression, one number of trials holds for new rows too.
        return Variable(label_text(float(value)), is_column=False)
    if not isinstance(value, str):
        return Variable(f"({name})")
    return Variable(value, is_column=value in columns)


def target_columns(y: Any, predictors: list[str]) -> dict[str, Any]:
    """The columns of y by name."""
    if is_arrow(y):
        # Such a column has no index, so it pairs with X by position.
        targets = {str(name or "y"): column.array for name, column in pd.DataFrame(from_arrow(y)).items()}
    elif getattr(y, "ndim", 1) == 2 and hasattr(y, "columns") and not isinstance(y.columns, pd.RangeIndex):
        if len(set(map(str, y.columns))) < len(y.columns):
            raise DataError("Two columns of y have the same name. Rename one.")
        targets = {str(name): y[name] for name in y.columns}
    elif isinstance(getattr(y, "name", None), str) and hasattr(y, "index"):
        targets = {y.name: y}
    else:
        y = y if hasattr(y, "ndim") else pd.DataFrame(list(y) if np.iterable(y) else [y]).to_numpy()
        columns = [y] if y.ndim != 2 else [getattr(y, "iloc", y)[:, at] for at in range(y.shape[1])]
        stem = "response" if {"y", "y0", "y1"}.intersection(predictors) else "y"
        targets = {f"{stem}{at if len(columns) > 1 else ''}": column for at, column in enumerate(columns)}
    if shared := [name for name in targets if name in predictors]:
        raise DataError(f"The response {listing(shared)} is also a column of X. Drop it from X, or rename it.")
    return targets


def _encode(encoder: Encoder, table: Table, dropped: Dropped, faults: Callable[[Block], Any]) -> Block:
    block = encoder.block(table, dropped)
    for mask, rule in faults(block):
        if mask.any():
            name = encoder.reader.formula.responses[0].text
            table.refuse(mask, f"The response {name!r} is {block.response[mask.argmax()]:g}", f"But {rule}.")
    return block


type _Reading = tuple[Survey, Callable[[Encoder], Rows], Source | None]


def _read_in_memory(reader: Reader, source: Any, beside: Mapping[str, Any], request: Request) -> _Reading:
    check_design(len(source), len(reader.formula.terms))
    table, dropped = reader.complete_rows(source, beside)
    require_rows(len(table), dropped)
    table = counted(reader.formula, table, request.frequencies)
    for own in reader.formula.predictors:
        refuse_numeric_identifiers(own, table, len(source))

    def make_rows(encoder: Encoder) -> Rows:
        block = _encode(encoder, table, dropped, request.faults)
        return MemoryRows.borrowing(block, table.index, table.loan(block.x))

    return Survey.of(reader, table, dropped, request.with_spans), make_rows, Source.of(source, table.kept)


def _read_partitioned(reader: Reader, frame: Any, beside: Mapping[str, Any], request: Request) -> _Reading:
    _check_mergeable(reader.formula)
    used = columns_of(reader.variables)
    reader.complete_rows(frame._meta, {})
    refuse_named_identifiers(reader.formula, [name for name in used if frame.dtypes[name].kind in "iu"])
    partitions = frame[used].to_delayed()
    with_spans, faults = request.with_spans, request.faults

    frequencies = request.frequencies

    def read(reader: Reader, partition: pd.DataFrame) -> tuple[Table, Dropped]:
        table, dropped = reader.complete_rows(partition, {})
        return counted(reader.formula, table, frequencies), dropped

    def survey_partition(partition: pd.DataFrame) -> Survey:
        return Survey.of(reader, *read(reader, partition), with_spans)

    all_numbers = all(dtype.kind in "biuf" for dtype in frame[used].dtypes)
    learns = SAMPLING in reader.formula.extras or any(variable.learns for variable in reader.variables)
    smooths = any(own.smooths for own in reader.formula.predictors)
    if all_numbers and not (reader.label_variables or with_spans or learns or smooths):
        survey = Survey(kinds=dict.fromkeys(used, False))
    else:
        survey = reduce_partitions(partitions, survey_partition, add)
        require_rows(survey.rows, survey.dropped)

    def make_rows(encoder: Encoder) -> Rows:
        return PartitionedRows(partitions, lambda part: _encode(encoder, *read(encoder.reader, part), faults))

    return survey, make_rows, None


def _check_mergeable(formula: Formula) -> None:
    for variable in (*formula.factors, *formula.responses):
        learners = [call for call in variable.calls if call in STATEFUL or call in LABELLERS]
        if len(learners) > 1:
            raise FormulaError(
                f"{variable.text!r} learns from the rows more than once, which one pass over partitioned data "
                "cannot do. Compute the inner part as a column first."
            )
