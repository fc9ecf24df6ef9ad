"""The one interface through which engines see the rows: a reduction over blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, NoAnswerError
from ..types import Array
from .block import Block, add

# Above this size the caller's array is used in place, since a copy would double the memory.
LARGEST_COPY = 2**25


class Rows(ABC):
    in_memory = False

    @abstractmethod
    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        """One pass over the data."""

    def sum[T](self, summarise: Callable[[Block], T], rows: int, merge: Callable[[T, T], T] = add) -> T:
        """One pass, in tiles of so many rows."""
        return self.reduce(lambda block: block.fold(summarise, merge, rows), merge)

    def loaded(self, purpose: str) -> "MemoryRows":
        """These rows if they are in memory. They are never loaded on the quiet."""
        raise NoAnswerError(
            f"{purpose} needs the rows in memory, and this model has only summaries of partitioned data. "
            "Build it from data.compute(), or from a sample of the rows."
        )


@dataclass(frozen=True, eq=False)
class MemoryRows(Rows):
    """The one-block case. `index` labels the rows that were kept."""

    block: Block
    index: pd.Index
    _witness: Array = field(init=False, repr=False)

    in_memory = True

    def __post_init__(self) -> None:
        def own(part: Array | None) -> Any:
            if part is None:
                return None
            part = part.view() if part.ndim == 2 and part.nbytes > LARGEST_COPY else part.copy()
            part.flags.writeable = False
            return part

        block = self.block
        x, y, weights, offset, trials = map(own, (block.x, block.y, block.weights, block.offset, block.trials))
        object.__setattr__(self, "block", Block(x, y, weights, offset, trials, block.dropped))
        object.__setattr__(self, "_witness", self._sample().copy())

    def _sample(self) -> Array:
        x = self.block.x
        return x[:: max(len(x) // 256, 1)] if x.nbytes > LARGEST_COPY else x[:0]

    def loaded(self, purpose: str) -> "MemoryRows":
        if len(self._witness) and not np.array_equal(self._witness, self._sample()):
            raise DataError(
                "X was changed after the model was built. A large X is used in place, to save memory: "
                "build the model again, or pass X.copy()."
            )
        return self

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        return summarise(self.loaded("").block)


@dataclass(frozen=True)
class AbsentRows(Rows):
    """What a saved fit to partitioned data has in place of rows."""

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        raise NoAnswerError(
            "This needs another pass over the data, and a saved fit to partitioned data holds only "
            "summaries. Build the model from the data again."
        )
