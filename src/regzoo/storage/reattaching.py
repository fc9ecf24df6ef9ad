"""Giving a loaded fit its training rows back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regzoo.inference.results.estimate import Estimate
from regzoo.models.data.partitioned import PartitionedRows, is_dask, joined
from regzoo.models.data.rows import Margins, MemoryRows, Rows
from regzoo.models.data.source import Source
from regzoo.models.data.table import as_source
from regzoo.models.errors import DataError, ModelError
from regzoo.models.formula.declare import target_columns
from regzoo.models.formula.parsing import columns_of
from regzoo.models.measure import measure
from regzoo.models.model import Model, with_source
from regzoo.storage.fingerprint import fingerprint, matches
from regzoo.storage.sharing import on_model


def with_rows(result: Any, data: Any, per_row: Mapping[str, Any]) -> Any:
    """`data` is a table or `(X, y)`, and `per_row` the weights and the like that were given as arrays."""
    model = result if isinstance(result, Model) else result.model
    rows, source = _read(model, data, per_row)
    moments = measure(model.encoder, rows, model.basis, model.likelihood).moments
    if not matches(fingerprint(model.rows, model.moments), fingerprint(rows, moments)):
        difference = "the values, or the order of the rows, differ"
        if moments.count != model.n:
            difference = f"they have {moments.count:,} usable rows, and the fit had {model.n:,}"
        raise DataError(
            f"These are not the data of this fit: their fingerprint does not match, as {difference}. "
            "Pass the table that was fitted. To predict other rows, load without data= and call predict(new)."
        )
    moments = moments if isinstance(model.moments, Margins) else model.moments
    whole = with_source(replace(model, rows=rows, moments=moments), source)
    return on_model(result, whole, _with_whole_information)


def _read(model: Model, data: Any, per_row: Mapping[str, Any]) -> tuple[Rows, Source | None]:
    encoder, reader = model.encoder, model.encoder.reader
    arrays = {name for name, variable in reader.formula.extras.items() if variable.text == f"({name})"}
    for name in sorted(arrays - per_row.keys()):
        raise ModelError(f"The fit was given {name}= as an array, so its rows need that too. Pass {name}= to load.")
    for name in sorted(per_row.keys() - arrays):
        raise ModelError(f"The fit was not given {name}= as an array, so load takes none. Drop it.")
    beside = {f"({name})": values for name, values in per_row.items()}
    if isinstance(data, tuple) and len(data) == 2:
        data, responses = data[0], list(target_columns(data[1], []).values())
        if len(responses) != len(model.targets):
            raise DataError(f"y has {len(responses)} columns, and the fit had {len(model.targets)}.")
        beside |= dict(zip(model.targets, responses, strict=True))

    if is_dask(data):
        partitions = joined(data, beside)[columns_of(reader.variables)].to_delayed()
        return PartitionedRows(partitions, lambda part: encoder.block(*reader.complete_rows(part, {}))), None
    data = as_source(data, "data")
    table, dropped = reader.complete_rows(data, beside)
    block = encoder.block(table, dropped)
    return MemoryRows.borrowing(block, table.index, table.loan(block.x)), Source.of(data, table.kept)


def _with_whole_information(estimate: Estimate) -> Estimate:
    """It was saved for the nonzero coefficients alone, and the rows can give it for all."""
    mode = estimate.mode
    return estimate if np.isfinite(mode.curvature).all() else replace(estimate, mode=replace(mode, information=None))
