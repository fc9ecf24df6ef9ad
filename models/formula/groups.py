"""Group effects as columns: a level for each row, and the multipliers of that level's effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from ..data.labels import find_levels
from ..data.moments import IndexedMoments
from ..data.table import Table
from ..errors import DataError, FormulaError, listing
from ..types import Array
from .additions import Grouping
from .coding import Term, code_terms, term_names
from .parsing import Formula
from .survey import Survey

# A slope's variance, beside its mean square, below which the sums cannot tell it from a constant.
_CONSTANT = 1e-12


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

    def has_levels_of(self, other: "Group") -> bool:
        """Whether both divide the rows alike: g:h and h:g do, and so do g and g:h if each g has one h."""
        own, others = set(self.grouping.by), set(other.grouping.by)
        return (own <= others or others <= own) and len(self.cells) == len(other.cells)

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
            combination = pd.MultiIndex.from_arrays(codes)
            level = pd.MultiIndex.from_arrays(self.cells.T).get_indexer(combination)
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


def refuse_repeated_effects(groups: Sequence[Group]) -> None:
    """The data could tell only the sum of two such variances."""
    for first, second in combinations(groups, 2):
        if not first.has_levels_of(second):
            continue
        earlier = [set(column.split(":")) for column in first.columns]
        repeated = [f"{column}|{second.name}" for column in second.columns if set(column.split(":")) in earlier]
        if repeated and first.name == second.name:
            raise FormulaError(f"The formula has {listing(repeated)} twice. A bar implies 1, unless it is (0 + x | g).")
        if repeated:
            raise FormulaError(
                f"The formula has {listing(repeated)} twice: {first.name!r} and {second.name!r} divide the rows into "
                "the same levels, so the data cannot tell their effects apart. Keep one of them."
            )


def refuse_constant_slopes(groups: Sequence[Group], sums: IndexedMoments, weight: float) -> None:
    """The groups' columns are the last of `sums`."""
    columns = [(group, column) for group in groups for column in group.columns]
    levels = np.array([len(group.cells) for group, _ in columns])
    starts = len(sums.totals) - levels.sum() + np.cumsum(levels) - levels
    means, squares = np.add.reduceat([sums.totals, sums.gram.diagonal()], starts, axis=1) / weight
    constant = squares - means**2 <= _CONSTANT * squares
    for at in np.flatnonzero(constant):
        group, column = columns[at]
        beside_another = sum(group.has_levels_of(columns[other][0]) for other in np.flatnonzero(constant)) > 1
        if column != "Intercept" and (beside_another or not squares[at]):
            fault = "repeats the intercept" if squares[at] else "multiplies zero"
            raise DataError(
                f"{column!r} is constant in the rows used, so its slope in ({group.grouping.text}) only {fault}. "
                "Drop it, or centre it if it varies in its last digits."
            )
