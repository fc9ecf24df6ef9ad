"""What must be known of all the rows before any can be encoded. Surveys of partitions add up."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..data.block import Dropped
from ..data.labels import level_name, sorted_levels
from ..data.table import Table
from ..data.tokens import quoted
from ..errors import DataError, listing
from ..types import Array
from .factors import Labelled, categorical, cells
from .learned import State, merge_states
from .reader import Reader
from .weights import SAMPLING, sampling_state

_MOST_DISTINCT = 100_000


@dataclass
class Survey:
    """Each dict but `kinds`, `dates`, `states` and `cells` is keyed by the text of a variable.

    `rows` counts a row as often as its frequency and its trials say.
    """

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
    dates: dict[str, str] = field(default_factory=dict)
    # Whether a variable's columns add up to 1, as a factor's do.
    spans_constant: dict[str, bool] = field(default_factory=dict)
    # The factors whose levels the formula itself lists.
    listed: set[str] = field(default_factory=set)
    # For the factors that meet in a term, the combinations of levels that occur.
    cells: dict[tuple[str, ...], set[tuple[str, ...]]] = field(default_factory=dict)
    # For each variable of a smooth, its distinct values in order, evenly thinned if they are very many.
    distinct: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, reader: Reader, table: Table, dropped: Dropped, with_spans: bool) -> "Survey":
        survey = cls(table.observations, len(table), dropped)
        if not len(table):
            return survey
        survey.kinds = {name: isinstance(column, pd.Categorical) for name, column in table.others.items()}
        survey.kinds |= dict.fromkeys(table.positions, False)
        survey.dates = dict(table.dates)
        if SAMPLING in reader.formula.extras:
            survey.states[SAMPLING] = sampling_state(reader.formula, table)
        factors, formula = {}, reader.formula
        smoothed = {smooth.x for own in formula.predictors for smooth in own.smooths}
        smoothed_columns = {variable.text for variable in smoothed}
        needs_no_survey = set() if with_spans else table.positions.keys() - smoothed_columns
        for variable in reader.variables:
            if variable.is_column and variable.text in needs_no_survey:
                continue
            is_label = variable in reader.label_variables
            value = variable.evaluate(table, survey.states)
            if is_label or isinstance(value, Labelled):
                factors[variable.text] = value if isinstance(value, Labelled) else categorical(value)
                survey._count(variable.text, factors[variable.text])
            elif value.ndim == 2:
                survey.widths[variable.text] = value.shape[1]
                sums_to_one = np.allclose(value.sum(axis=1), 1, rtol=0, atol=1e-10)
                survey.spans_constant[variable.text] = value.shape[1] > 1 and sums_to_one
            else:
                if with_spans:
                    survey.spans[variable.text] = span(value)
                if variable in smoothed:
                    survey.distinct[variable.text] = _distinct(value)
        terms = [term for own in formula.predictors for term in own.terms if len(term) > 1]
        terms += [term for own in formula.predictors for group in own.groups for term in (*group.terms, group.by)]
        for term in terms if factors else ():
            names = tuple(variable.text for variable in term if variable.text in factors)
            if len(names) > 1 and names not in survey.cells:
                survey.cells[names] = set(cells([factors[name] for name in names])[1])
        return survey

    def _count(self, name: str, value: Labelled) -> None:
        levels = [level_name(label) for label in value.labels.categories]
        self.counts[name] = Counter()
        for level, count in zip(levels, np.bincount(value.labels.codes, minlength=len(levels)), strict=True):
            if count:
                self.counts[name][level] += int(count)
        self.contrasts[name] = value.contrasts
        if value.levels is not None:
            self.listed.add(name)
        if value.levels is not None or value.labels.ordered:
            self.declared[name] = list(dict.fromkeys(value.levels or levels))
        if value.levels and (stray := set(self.counts[name]) - set(value.levels)):
            raise DataError(f"{name} has the values {listing(sorted(stray))}, which are not among its levels.")

    def __add__(self, other: "Survey") -> "Survey":
        for name in self.kinds.keys() & other.kinds.keys():
            if self.kinds[name] != other.kinds[name]:
                raise DataError(
                    f"Column {name!r} holds numbers in one partition and labels in another. "
                    f"Correct it, or write C({quoted(name)}) wherever the formula uses it."
                )
            if self.dates.get(name) != other.dates.get(name):
                raise DataError(f"The partitions of {name!r} spell its dates differently. Convert it with to_datetime.")

        def joined(name: str, merge: Any) -> dict[Any, Any]:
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
            self.dates | other.dates,
            joined("spans_constant", lambda _, left, right: left and right),
            self.listed | other.listed,
            joined("cells", lambda _, left, right: left | right),
            joined("distinct", lambda _, left, right: _distinct(np.concatenate([left, right]))),
        )

    def levels(self, name: str) -> tuple[str, ...]:
        """The levels that occur, in their declared order or else sorted."""
        order = self.declared.get(name) or sorted_levels(self.counts[name])
        return tuple(level for level in order if level in self.counts[name])

    def like_a_factor(self, name: str) -> bool:
        """Whether one of its columns must go, beside an intercept."""
        return name in self.counts or self.spans_constant.get(name, False)


def _distinct(values: Array) -> Array:
    distinct = np.unique(values)
    return distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_DISTINCT)).round().astype(int)]


def span(values: Array) -> Array:
    low, high = values.min(), values.max()
    return np.unique(np.concatenate([[low, high], values[(values > low) & (values < high)][:1]]))
