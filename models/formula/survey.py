"""What must be known of all the rows before any can be encoded. Surveys of partitions add up."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..data.block import Dropped
from ..data.table import Table
from ..data.values import sorted_levels
from ..errors import DataError, listing, warn
from ..types import Array
from .expressions import quoted
from .reader import Reader
from .transforms import Labelled, State, categorical, merge_states

# With more levels than this, and a level for every other row, a column names its rows.
MOST_LEVELS_OF_A_SMALL_FACTOR = 10
_IDENTIFIER = re.compile(r"(?:^|[ _.])(?:id|rownames?)$|^(?:index|row|unnamed: \d+)$", re.IGNORECASE)


@dataclass
class Survey:
    """Each dict but `kinds` and `states` is keyed by the text of a variable."""

    rows: int = 0
    largest_block: int = 0
    dropped: Dropped = field(default_factory=Dropped)
    kinds: dict[str, bool] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    declared: dict[str, list[str]] = field(default_factory=dict)
    contrasts: dict[str, Any] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)
    # The least and the greatest value, and one between if there is any.
    spans: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, reader: Reader, table: Table, dropped: Dropped, with_spans: bool) -> "Survey":
        survey = cls(len(table), len(table), dropped)
        if not len(table):
            return survey
        survey.kinds = {name: isinstance(column, pd.Categorical) for name, column in table.others.items()}
        survey.kinds |= dict.fromkeys(table.positions, False)
        for variable in reader.variables:
            is_label = reader.binary and variable in reader.formula.responses
            if variable.is_column and variable.text in table.positions and not with_spans:
                continue
            value = variable.evaluate(table, survey.states)
            if is_label or isinstance(value, Labelled):
                survey._count(variable.text, value if isinstance(value, Labelled) else categorical(value))
            elif value.ndim == 2:
                survey.widths[variable.text] = value.shape[1]
            elif with_spans:
                survey.spans[variable.text] = span(value)
        return survey

    def _count(self, name: str, value: Labelled) -> None:
        levels = list(value.labels.categories)
        counts = np.bincount(value.labels.codes, minlength=len(levels))
        self.counts[name] = Counter({level: int(n) for level, n in zip(levels, counts, strict=True) if n})
        self.contrasts[name] = value.contrasts
        if value.levels is not None or value.labels.ordered:
            self.declared[name] = list(value.levels or levels)
        if value.levels and (stray := set(self.counts[name]) - set(value.levels)):
            raise DataError(f"{name} has the values {listing(sorted(stray))}, which are not among its levels.")

    def __add__(self, other: "Survey") -> "Survey":
        for name in self.kinds.keys() & other.kinds.keys():
            if self.kinds[name] != other.kinds[name]:
                raise DataError(
                    f"Column {name!r} holds numbers in one partition and labels in another. "
                    f"Correct it, or write C({name}) if it is labels."
                )

        def joined(name: str, merge: Any) -> dict[str, Any]:
            left, right = getattr(self, name), getattr(other, name)
            return left | right | {key: merge(key, left[key], right[key]) for key in left.keys() & right.keys()}

        return Survey(
            self.rows + other.rows,
            max(self.largest_block, other.largest_block),
            self.dropped + other.dropped,
            self.kinds | other.kinds,
            joined("states", merge_states),
            joined("counts", lambda _, left, right: left + right),
            # Partitions that each list only the levels that they hold have declared no order.
            joined("declared", lambda _, left, right: left if left == right else []),
            self.contrasts | other.contrasts,
            self.widths | other.widths,
            joined("spans", lambda _, left, right: span(np.concatenate([left, right]))),
        )

    def levels(self, name: str) -> tuple[str, ...]:
        """The levels that occur, in their declared order or else sorted."""
        order = self.declared.get(name) or sorted_levels(self.counts[name])
        return tuple(level for level in order if level in self.counts[name])

    def review(self, swept: tuple[str, ...], remedy: str) -> None:
        """Refuse identifiers that `.` swept in, and point out levels that look like one another."""
        for name in swept:
            count = len(self.counts.get(name, ()))
            if count > self.rows / 2 and (count > MOST_LEVELS_OF_A_SMALL_FACTOR or count == self.rows > 3):
                raise DataError(
                    f"Column {name!r} has {count:,} different values in {self.rows:,} rows, so it looks like an "
                    f"identifier or free text. {remedy.format(quoted(name))}"
                )
            if not count and _IDENTIFIER.search(name):
                warn(
                    f"Column {name!r} is named like an identifier, but used as a number. {remedy.format(quoted(name))}"
                )
        for name, counts in self.counts.items():
            spellings = defaultdict(list)
            for level in counts:
                spellings[" ".join(normalize("NFKC", level).casefold().split()).rstrip(".")].append(level)
            if alike := [listing(sorted(group)) for group in spellings.values() if len(group) > 1]:
                warn(f"Levels of {name!r} differ only by case or spaces, and are kept apart: {'; '.join(alike[:5])}.")


def span(values: Array) -> Array:
    low, high = values.min(), values.max()
    return np.unique(np.concatenate([[low, high], values[(values > low) & (values < high)][:1]]))
