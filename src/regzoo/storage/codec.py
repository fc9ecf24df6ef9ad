"""Results as plain data: a JSON document, and the arrays that it points to.

Reading builds only the classes listed here, from numbers and text, so a file cannot make it run code.
The class names and field names are the file format: see docs/saving.md before changing one.
"""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from regzoo.inference.answers.path import Path
from regzoo.inference.optimize.mode import Mode
from regzoo.inference.results.closed_form import ClosedForm
from regzoo.inference.results.estimate import Approximation, Estimate
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models import likelihoods, priors
from regzoo.models.data.block import Block, Dropped
from regzoo.models.data.least_squares import Factor
from regzoo.models.data.moments import Moments
from regzoo.models.data.rows import AbsentRows, MemoryRows, Rows
from regzoo.models.errors import ModelError
from regzoo.models.formula.coding import Part
from regzoo.models.formula.encoder import Encoder
from regzoo.models.formula.expressions import Variable
from regzoo.models.formula.parsing import Formula
from regzoo.models.formula.reader import Reader
from regzoo.models.model import Model
from regzoo.models.terms import bases
from regzoo.models.terms.bases.base import Axes, Components
from regzoo.models.terms.coordinates import Coordinates
from regzoo.models.types import Array

SAVEABLE = (Estimate, Approximation, ClosedForm, Posterior, Path, Comparison, Model)
_PARTS = (
    Mode, Axes, Components, Coordinates, Factor, Block, Dropped, Part, Encoder, Variable, Formula, Moments, Reader,
    AbsentRows, MemoryRows,
)  # fmt: skip
CLASSES: dict[str, Any] = {kind.__name__: kind for kind in (*SAVEABLE, *_PARTS)} | {
    f"{module.__name__.rpartition('.')[2]}.{name}": getattr(module, name)
    for module in (priors, likelihoods, bases)
    for name in module.__all__
}
_NAMES = {kind: name for name, kind in CLASSES.items()}


def saved_fields(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if field.init]


class Writer:
    """Each object and array is written once, however many refer to it."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        self._seen: dict[int, tuple[object, dict[str, int]]] = {}

    def write(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, list):
            return [self.write(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.write(list(value))}
        if isinstance(value, Mapping):
            return {"dict": {key: self.write(item) for key, item in value.items()}}
        if isinstance(value, pd.Index):
            return {
                "index": self.write(_labels(value)),
                "name": None if value.name is None else str(value.name),
            }
        if isinstance(value, pd.DataFrame):
            return {
                "frame": self.write({name: column.tolist() for name, column in value.items()}),
                "on": self.write(value.index),
            }
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._store(value)
        return self._seen[id(value)][1]

    def _store(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, Rows) and not value.in_memory:
            value = AbsentRows()
        if type(value) not in _NAMES:
            name = value.__name__ if isinstance(value, type) else type(value).__name__
            raise ModelError(f"{name} is your own class, and a saved fit holds no code. Save posterior.idata instead.")
        own = {name: self.write(getattr(value, name)) for name in saved_fields(type(value))}
        self.objects.append({"class": _NAMES[type(value)], "fields": own})
        return {"object": len(self.objects) - 1}


def _labels(index: pd.Index) -> Any:
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iuf":
        return index.to_numpy()
    if isinstance(index, pd.DatetimeIndex):
        moments = index.tz_convert("UTC").tz_localize(None) if index.tz else index
        return {
            "ticks": moments.to_numpy().view(np.int64),
            "unit": index.unit,
            "zone": index.tz and str(index.tz),
        }
    if isinstance(index, pd.MultiIndex):
        return tuple(index.get_level_values(level) for level in range(index.nlevels))
    return [label if isinstance(label, str | int | float) else str(label) for label in index.tolist()]


def _index(labels: Any, name: str | None) -> pd.Index:
    if isinstance(labels, tuple):
        return pd.MultiIndex.from_arrays(labels)
    if isinstance(labels, dict):
        moments = pd.DatetimeIndex(labels["ticks"].view(f"datetime64[{labels['unit']}]"), name=name)
        return moments.tz_localize("UTC").tz_convert(labels["zone"]) if labels["zone"] else moments
    return pd.Index(labels, name=name)


def read(objects: list[dict[str, Any]], arrays: list[Array]) -> Any:
    """The last object, which is the result. Each refers only to those before it."""
    built: list[Any] = []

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
            case {"index": labels, "name": name}:
                return _index(value(labels), name)
            case {"frame": columns, "on": index}:
                return pd.DataFrame(value(columns), value(index))
            case {"array": at}:
                return arrays[at]
            case {"object": at}:
                return built[at]
        return node

    for entry in objects:
        kind, own = CLASSES[entry["class"]], {name: value(node) for name, node in entry["fields"].items()}
        built.append(kind(own["family"], *own["args"], **own["kwargs"]) if kind is priors.Custom else kind(**own))
    return built[-1]
