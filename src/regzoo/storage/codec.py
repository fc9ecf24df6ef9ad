"""Results as plain data: a JSON document, and the arrays that it points to.

Reading builds only the records of the schema, from numbers and text, so a file cannot make it run code.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from regzoo.models.errors import ModelError
from regzoo.models.types import Array
from regzoo.storage.indexes import build_index, describe_index
from regzoo.storage.schema import RECORDS

type Document = dict[str, Any]

_NAMES = {record.kind: name for name, record in RECORDS.items()}
_SPARSE = {"csr": sparse.csr_array, "csc": sparse.csc_array}


class UnknownRecordError(Exception):
    """A record or a field that is not in this release's schema."""


def write(result: Any) -> tuple[Document, list[Array]]:
    writer = _Writer()
    return {"result": writer.node(result), "records": writer.records}, writer.arrays


class _Writer:
    """Each record and array is written once, however many refer to it."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        self._seen: dict[int, tuple[object, dict[str, int]]] = {}

    def node(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        match value:
            case None | bool() | int() | str():
                return value
            case float():
                return value if math.isfinite(value) else {"float": str(value)}
            case list():
                return [self.node(item) for item in value]
            case tuple():
                return {"tuple": self.node(list(value))}
            case Mapping():
                return {"dict": {key: self.node(item) for key, item in value.items()}}
            case pd.Index():
                return {"index": self.node(describe_index(value))}
            case pd.DataFrame():
                columns = {name: column.tolist() for name, column in value.items()}
                return {"frame": self.node(columns), "on": self.node(value.index)}
        if sparse.issparse(value):
            value = value if value.format in _SPARSE else value.tocsr()
            parts = self.node([value.data, value.indices, value.indptr])
            return {"sparse": value.format, "parts": parts, "shape": self.node(list(value.shape))}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._store(value)
        return self._seen[id(value)][1]

    def _store(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if type(value) not in _NAMES:
            name = value.__name__ if isinstance(value, type) else type(value).__name__
            raise ModelError(f"{name} is your own class, and a saved fit holds no code. Save posterior.idata instead.")
        name = _NAMES[type(value)]
        fields = {field: self.node(getattr(value, attribute)) for field, attribute in RECORDS[name].attributes.items()}
        self.records.append({"type": name, "fields": fields})
        return {"record": len(self.records) - 1}


def read(document: Document, arrays: list[Array]) -> Any:
    @cache
    def record(at: int) -> Any:
        name, fields = document["records"][at]["type"], document["records"][at]["fields"]
        if name not in RECORDS:
            raise UnknownRecordError(name)
        if unknown := fields.keys() - RECORDS[name].attributes.keys():
            raise UnknownRecordError(f"{name}.{min(unknown)}")
        return RECORDS[name].build({field: value(node) for field, node in fields.items()})

    def value(node: Any) -> Any:
        match node:
            case list():
                return [value(item) for item in node]
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(value(items))
            case {"dict": items}:
                return {key: value(item) for key, item in items.items()}
            case {"index": description}:
                return build_index(value(description))
            case {"frame": columns, "on": index}:
                return pd.DataFrame(value(columns), value(index))
            case {"sparse": form, "parts": parts, "shape": shape}:
                matrix = _SPARSE[form](tuple(value(parts)), shape=tuple(shape))
                # SciPy's products trust the positions, and would read outside the array.
                matrix.check_format()
                return matrix
            case {"array": at}:
                return arrays[at]
            case {"record": at}:
                return record(at)
        return node

    return value(document["result"])
