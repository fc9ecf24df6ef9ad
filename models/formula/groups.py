"""Group effects as columns: a level for each row, and the multipliers of that level's effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.labels import find_levels
from ..data.table import Table
from ..errors import DataError, listing
from ..types import Array
from .additions import Grouping
from .coding import Term, code_terms, term_names
from .parsing import Formula
from .survey import Survey


@dataclass(frozen=True, eq=False)
class Group:
    """It is encoded with a column for each multiplier and level.

    Attributes:
        multipliers: The terms left of the bar. The intercept is an empty one.
        labels: For each grouping column, its labels.
        cells: For each level, its position among those of each column.
    """

    grouping: Grouping
    multipliers: tuple[Term, ...]
    labels: tuple[tuple[str, ...], ...]
    cells: Array

    @classmethod
    def fit(cls, grouping: Grouping, survey: Survey) -> "Group":
        names = tuple(variable.text for variable in grouping.by)
        labels = tuple(map(survey.levels, names))
        cells = np.arange(len(labels[0]))[:, None]
        if len(names) > 1:
            occurring = zip(labels, zip(*survey.cells[names], strict=True), strict=True)
            cells = np.unique(np.column_stack([find_levels(list(own), known) for known, own in occurring]), axis=0)
        if len(cells) < 2:
            raise DataError(
                f"{grouping.name!r} has only one level, so nothing can vary over it. Drop ({grouping.text})."
            )
        slopes = code_terms(Formula((), grouping.terms, grouping.intercept), survey)
        return cls(grouping, ((), *slopes) if grouping.intercept else slopes, labels, cells)

    @cached_property
    def name(self) -> str:
        return self.grouping.name

    @cached_property
    def columns(self) -> list[str]:
        """The names of each level's effects."""
        return [name or "Intercept" for term in self.multipliers for name in term_names(term)]

    @cached_property
    def levels(self) -> list[str]:
        if len(self.labels) == 1:
            return list(self.labels[0])
        parts = [np.array(own, dtype=object)[codes] for own, codes in zip(self.labels, self.cells.T, strict=True)]
        return [":".join(cell) for cell in zip(*parts, strict=True)]

    def codes(self, table: Table, allow_new: bool) -> Array:
        """The level of each row. Those that the fit never saw are numbered on from the last."""
        values = [variable.evaluate(table, {}).labels for variable in self.grouping.by]
        codes = []
        for own, known in zip(values, self.labels, strict=True):
            position = np.array(find_levels(own.categories, known))
            codes.append(np.where(position >= 0, position, len(known) + np.arange(len(position)))[own.codes])
        if len(codes) == 1:
            level, combination = np.where(codes[0] < len(self.cells), codes[0], -1), codes[0]
        else:
            combinations = pd.MultiIndex.from_arrays(codes)
            level, combination = pd.MultiIndex.from_arrays(self.cells.T).get_indexer(combinations), combinations
        unseen = level < 0
        if not unseen.any():
            return level
        if not allow_new:
            first = [":".join(str(own[row]) for own in values) for row in np.flatnonzero(unseen)[:200]]
            table.refuse(
                unseen,
                f"{self.name!r} has a level that the model never saw, {listing(dict.fromkeys(first))},",
                "Pass new_levels=True to draw effects for new levels, or effects=False to leave all effects out.",
            )
        level[unseen] = len(self.cells) + pd.factorize(combination[unseen])[0]
        return level
