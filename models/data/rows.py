"""The one interface through which engines see the rows: a reduction over blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from ..errors import DataError, NoAnswerError
from ..types import Array
from .block import Block, add
from .loan import Loan
from .moments import Moments

# Above this size the caller's array is used in place, since a copy would double the memory.
LARGEST_COPY = 2**25

type Fingerprint = dict[str, list[float]]

# While `uninterrupted`, the loans that are known to be intact.
_intact: ContextVar[set[Loan] | None] = ContextVar("intact", default=None)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Around passes between which the caller cannot edit an array, so that one check serves for them all."""
    known = _intact.get()
    token = _intact.set(set() if known is None else known)
    try:
        yield
    finally:
        _intact.reset(token)


def is_large(matrix: Array) -> bool:
    return matrix.nbytes > LARGEST_COPY


class Rows(ABC):
    in_memory = False

    @property
    def is_own_copy(self) -> bool:
        """Whether a later pass is sure to find these rows as they are now."""
        return False

    @abstractmethod
    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        """One pass over the data."""

    def sum[T](self, summarise: Callable[[Block], T], rows: int, merge: Callable[[T, T], T] = add) -> T:
        """One pass, in tiles of so many rows."""
        return self.reduce(lambda block: block.fold(summarise, merge, rows), merge)

    def loaded(self, purpose: str) -> "MemoryRows":
        """These rows if they are in memory. They are never loaded on the quiet."""
        rows = self.unchecked(purpose)
        rows.check()
        return rows

    def saveable(self) -> "Rows":
        """These rows if they can be written out as they were when the model was built."""
        return AbsentRows()

    def unchecked(self, purpose: str) -> "MemoryRows":
        """As `loaded`, for a reader of anything but the predictors, which alone can be borrowed."""
        raise NoAnswerError(
            f"{purpose} needs the rows in memory, and this model has only summaries of partitioned data. "
            "Build it from data.compute(), or from a sample of the rows."
        )


@dataclass(frozen=True, eq=False)
class MemoryRows(Rows):
    """The one-block case. `index` labels the rows that were kept."""

    block: Block
    index: pd.Index
    _loan: Loan | None = field(default=None, init=False, repr=False)

    in_memory = True

    def __post_init__(self) -> None:
        def own(part: Array | None) -> Any:
            if part is None:
                return None
            # By columns, since NumPy is slow along short rows.
            part = part.view() if part.ndim == 2 and is_large(part) else part.copy("F")
            part.flags.writeable = False
            return part

        def owned(block: Block) -> Block:
            parts = {name: own(getattr(block, name)) for name in ("x", "y", "weights", "offset", "trials", "censoring")}
            return replace(block, **parts, further=tuple(map(owned, block.further)))

        object.__setattr__(self, "block", owned(self.block))
        object.__setattr__(self, "index", self.index.copy())

    @classmethod
    def borrowing(cls, block: Block, index: pd.Index, loan: Loan | None) -> "MemoryRows":
        """Rows whose predictors are in the caller's memory, if there is a `loan`."""
        rows = cls(block, index)
        object.__setattr__(rows, "_loan", loan)
        return rows

    @property
    def is_own_copy(self) -> bool:
        return self._loan is None

    def check(self) -> None:
        known = _intact.get()
        if self._loan is None or self._loan in (known or ()):
            return
        # The first pass builds the model, so the caller has had no chance to edit.
        if self._loan.passes and not self._loan.intact():
            raise DataError(
                "X was changed after the model was built. A large array is used in place, to save memory: "
                "build the model again, from X.copy() if X will change again."
            )
        if known is not None:
            known.add(self._loan)

    def unchecked(self, purpose: str) -> "MemoryRows":
        return self

    def saveable(self) -> Rows:
        return self if self._loan is None or self._loan.intact() else AbsentRows()

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        self.check()
        if self._loan is not None:
            self._loan.passes += 1
        return summarise(self.block)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # A pickle owns its numbers, so it needs no loan.
        return (MemoryRows, (self.block, self.index)) if self.saveable() is self else (AbsentRows, ())


@dataclass(frozen=True, eq=False)
class FurtherRows(Rows):
    """Rows as one further predictor sees them."""

    rows: Rows
    number: int

    @property
    def is_own_copy(self) -> bool:
        return self.rows.is_own_copy

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        return self.rows.reduce(lambda block: summarise(block.of_further(self.number)), merge)


def _not_kept(purpose: str) -> NoAnswerError:
    return NoAnswerError(
        f"{purpose} needs the rows in memory, and this fit was saved or pickled without them. "
        "Give them back with rz.load(path, data=frame), or keep them with rz.save(fit, path, data=True)."
    )


@dataclass(frozen=True, eq=False)
class AbsentRows(Rows):
    """What a saved fit has in place of rows. The `fingerprint` tells them again when they are offered."""

    fingerprint: Fingerprint | None = None

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        raise _not_kept("This")

    def unchecked(self, purpose: str) -> MemoryRows:
        raise _not_kept(purpose)


@dataclass(frozen=True, eq=False)
class Margins:
    """What a saved fit has in place of `Moments`, if it needs no products of one column with another."""

    count: int
    weight: float
    log_weight: float
    mean: Array
    sd: Array

    @classmethod
    def of(cls, moments: Moments) -> Any:
        return cls(moments.count, moments.weight, moments.log_weight, moments.mean, moments.sd)

    @property
    def root(self) -> Array:
        raise _not_kept("This")

    indexed = further = root
