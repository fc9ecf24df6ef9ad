"""A run of rows as numbers."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from ..threads import slices, thread_map
from ..types import Array, Matrix
from .columns import Columns, Indexed
from .stacked import StackedColumns

# A tile and the temporaries made from it should stay in one core's cache.
TILE_CELLS = 2**16


@dataclass(frozen=True)
class Dropped:
    """How many rows were left out for missing values, in all and by column."""

    rows: int = 0
    by_column: dict[str, int] = field(default_factory=dict)

    def __add__(self, other: "Dropped") -> "Dropped":
        return Dropped(self.rows + other.rows, dict(Counter(self.by_column) + Counter(other.by_column)))

    def __str__(self) -> str:
        counts = [f"{name}: {count:,}" for name, count in self.by_column.items()]
        columns = ", ".join(counts[:12]) + (f" and {len(counts) - 12:,} more columns" if len(counts) > 12 else "")
        return f"{self.rows:,} {'row' if self.rows == 1 else 'rows'} with missing values ({columns})"


@dataclass(frozen=True, eq=False)
class Block:
    """Encoded predictors `x` (row, column), targets `y` (row, target), and optional per-row numbers.

    The columns of many-level factors and of group effects are not in `x`, but `indexed`. In new rows,
    `fresh` has the same slots for levels that the fit never saw: a number for the level, and the multipliers.
    Once `x` is made into the columns that theta multiplies, `encoded` is what it was.

    Attributes:
        censoring: -1 where the response is at most `y`, 1 where it is at least `y`, and 0 where it was seen.
        further: The columns of each further predictor, such as that of log sigma.
        to_classes: In designed rows, takes theta to the coefficients of each class against the first.
    """

    x: Array
    y: Array
    weights: Array | None = None
    offset: Array | None = None
    trials: Array | None = None
    dropped: Dropped = Dropped()
    indexed: Indexed | None = None
    fresh: Indexed | None = None
    encoded: Array | None = None
    censoring: Array | None = None
    further: tuple["Block", ...] = ()
    to_classes: Matrix | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Array) -> "Block":
        def cut(part: Any) -> Any:
            return None if part is None else part[rows]

        return Block(
            x=self.x[rows],
            y=self.y[rows],
            weights=cut(self.weights),
            offset=cut(self.offset),
            trials=cut(self.trials),
            indexed=cut(self.indexed),
            fresh=cut(self.fresh),
            censoring=cut(self.censoring),
            further=tuple(map(cut, self.further)),
            to_classes=self.to_classes,
        )

    @property
    def columns(self) -> Columns | StackedColumns:
        own = Columns(self.x, self.indexed)
        if self.to_classes is not None:
            return StackedColumns((own,) * (self.to_classes.shape[0] // own.size), self.to_classes)
        if self.further:
            return StackedColumns((own, *(Columns(other.x, other.indexed) for other in self.further)))
        return own

    @property
    def has_new_levels(self) -> bool:
        return any(own.fresh is not None for own in (self, *self.further))

    def of_further(self, number: int) -> "Block":
        """These rows, with the columns of one further predictor alone."""
        return replace(self.further[number], weights=self.weights, trials=self.trials, dropped=self.dropped)

    @property
    def responses(self) -> "Block":
        """Without the columns, so that it costs little to pick rows from it."""
        return replace(self, x=self.y, indexed=None, fresh=None, further=(), to_classes=None)

    @property
    def observations(self) -> Array | None:
        """How much each row counts among the others: its weight times its trials."""
        if self.trials is None:
            return self.weights
        return self.trials if self.weights is None else self.weights * self.trials

    @property
    def response(self) -> Array:
        return self.y[..., 0]

    @property
    def has_whole_weights(self) -> bool:
        """Frequencies are whole, except in some fits that release 0.1.0 saved."""
        return self.weights is None or np.allclose(self.weights, self.weights.round(), rtol=1e-9, atol=0)

    def singly(self, split_trials: bool = True) -> tuple["Block", Array]:
        """Rows of one observation each, and how often each occurs, for weights that are frequencies."""
        counts = np.ones(len(self)) if self.weights is None else self.weights
        single = replace(self, weights=None)
        if self.trials is not None and split_trials:
            counts = np.concatenate([counts * self.response, counts * (self.trials - self.response)])
            occurring = np.flatnonzero(counts)
            success = (occurring < len(self)).astype(float)
            single, counts = replace(single[occurring % len(self)], y=success[:, None], trials=None), counts[occurring]
        return single, np.round(counts).astype(np.int64)

    def fold[T](self, summarise: Callable[["Block"], T], merge: Callable[[T, T], T], rows: int) -> T:
        """Summarise tiles of so many rows on all cores, and merge them in an order that never varies."""
        if len(self) <= rows:
            return summarise(self)
        return fold(slices(len(self), rows), lambda tile: summarise(self[tile]), merge)

    def collect[T](self, function: Callable[["Block"], T], rows: int) -> list[T]:
        """The result for each tile, in order."""
        return self.fold(lambda tile: [function(tile)], add, rows)


# Fixed, not taken from the number of cores, so that rounding is the same on every machine.
_BATCHES = 16


def fold[A, T](items: Sequence[A], summarise: Callable[[A], T], merge: Callable[[T, T], T]) -> T:
    batches = slices(len(items), max(-(-len(items) // _BATCHES), 4))
    return reduce(merge, thread_map(lambda batch: reduce(merge, map(summarise, items[batch])), batches))


def tile_rows(columns: int) -> int:
    """Rows per tile: few enough for the cache, and enough to be worth a column-by-column summary."""
    return max(TILE_CELLS // max(columns, 1), 4 * columns)


def add(left: Any, right: Any) -> Any:
    """Add two summaries, or two tuples of them. Lists are joined."""
    return tuple(map(operator.add, left, right)) if isinstance(left, tuple) else left + right
