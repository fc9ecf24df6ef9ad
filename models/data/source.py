"""The table that a model was built from, for a column that is asked for later."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, suggestion
from ..types import Array
from .table import attached

_NO_NAMES = "A model that was saved, pickled or built from a matrix has none by name: pass the labels themselves."


@dataclass(frozen=True, eq=False)
class Source:
    """`frame` shares the caller's memory, which pandas copies before any edit. The model uses the rows `kept`."""

    frame: pd.DataFrame
    kept: Array | None = None

    @classmethod
    def of(cls, data: pd.DataFrame | Array, kept: Array | None) -> "Source | None":
        """A matrix has no columns to ask for by name, so only which of its rows were used can matter."""
        if isinstance(data, pd.DataFrame):
            return cls(data.copy(deep=False), kept)
        return None if kept is None else cls(pd.DataFrame(index=pd.RangeIndex(len(data))), kept)

    @property
    def used(self) -> pd.DataFrame:
        """The model's rows."""
        return self.frame if self.kept is None else self.frame.iloc[self.kept]

    def groups(self, name: str, labels: Any) -> Array:
        """Codes from 0 up for the model's rows, from the name of a column or a label for each row of the table."""
        if isinstance(labels, str):
            if labels not in self.frame:
                advice = suggestion(labels, list(self.frame)) if self.frame.shape[1] else _NO_NAMES
                raise DataError(f"{name}={labels!r} names no column of the data. {advice}")
            labels = self.frame[labels]
        if self.kept is None or np.shape(labels)[:1] != self.kept.shape:
            column = attached(name, labels, self.frame)
            column = column if self.kept is None else column.iloc[self.kept]
        else:
            column = attached(name, labels, self.frame.iloc[self.kept, :0])
        codes = pd.factorize(column)[0]
        if (codes < 0).any():
            raise DataError(f"{name} is missing in row {column.index[codes.argmin()]}. Fill it in, or drop such rows.")
        return codes
