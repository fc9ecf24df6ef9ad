"""The fitted recipe that turns rows, old or new, into numbers."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.block import Block, Dropped
from ..data.columns import Indexed
from ..data.dates import DAY_FIRST, DURATION, MONTH_FIRST
from ..data.labels import find_levels, same_number
from ..data.table import Table, as_source, column_names
from ..errors import DataError, FormulaError, listing
from ..limits import check_design, check_levels
from ..types import Array
from .censoring import CENSORED, censoring_of
from .coding import Part, Term, code_terms, term_names
from .expressions import Variable
from .factors import Labelled, categorical
from .groups import Group, refuse_repeated_effects
from .indexing import IndexedFactor, indexed_factors, worth_indexing
from .learned import State
from .parsing import columns_of
from .reader import Reader
from .splines import Spline
from .survey import Survey
from .weights import SAMPLING, as_weights

# Which group effects rows get: those of levels seen in training, fresh ones for new levels too, or none.
type Levels = Literal["seen", "new", "none"]

_IN_A_BLOCK = {SAMPLING: "weights", CENSORED: "censoring"}


def which_levels(new_levels: bool, effects: bool) -> Levels:
    if not effects:
        return "none"
    return "new" if new_levels else "seen"


@dataclass(frozen=True, eq=False)
class Encoder:
    """For one formula.

    Attributes:
        outcomes: The labels of the response, if it has them. Of a binary one, the failure and then the success.
        indexed: The many-level factors.
        further: By name, the encoders of further predictors.
    """

    reader: Reader
    terms: tuple[Term, ...]
    states: dict[str, State]
    outcomes: tuple[str, ...] | None
    indexed: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    splines: tuple[Spline, ...] = ()
    further: dict[str, "Encoder"] = field(default_factory=dict)

    @classmethod
    def fit(cls, reader: Reader, survey: Survey, outcomes: tuple[str, ...] | None, may_index: bool) -> "Encoder":
        formula = reader.formula
        for variable in (*formula.responses, *formula.extras.values()):
            is_labels = variable.text in survey.counts and variable not in reader.label_variables
            if is_labels or variable.text in survey.widths:
                raise FormulaError(
                    f"{variable.text!r} must be one column of numbers. "
                    "Only logistic(), categorical() and ordinal() model labels."
                )
        reader = replace(reader, kinds=survey.kinds, dates=survey.dates)
        terms = code_terms(formula, survey)
        indexed = worth_indexing(terms, formula.intercept) if may_index and survey.counts else ()
        groups = tuple(Group.fit(grouping, survey) for grouping in formula.groups)
        refuse_repeated_effects(groups)
        splines = tuple(Spline.fit(smoothing, survey) for smoothing in formula.smooths)
        # A further predictor's intercept has a proper prior, which ties all its columns together.
        further = {
            name: cls.fit(replace(reader, formula=own), survey, outcomes, may_index=False)
            for name, own in formula.further.items()
        }
        encoder = cls(reader, terms, survey.states, outcomes, indexed, groups, splines, further)
        check_design(survey.largest_block, len(encoder.dense_names) + encoder.spline_columns)
        by_factor = Counter[str]()
        for group in groups:
            by_factor[group.name] += len(group.cells) * len(group.columns)
        check_levels(
            [*sorted(by_factor.values(), reverse=True), *(own.positions.size for own in encoder.indexed_factors)]
        )
        return encoder

    @cached_property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in (term[0].names if len(term) == 1 else term_names(term))]

    @cached_property
    def indexed_factors(self) -> list[IndexedFactor]:
        return indexed_factors(self.terms, self.indexed)

    @cached_property
    def dense_terms(self) -> list[Term]:
        indexed = [term for factor in self.indexed_factors for term in factor.terms]
        return [term for term in self.terms if term not in indexed] if indexed else list(self.terms)

    @cached_property
    def dense_names(self) -> list[str]:
        return [name for term in self.dense_terms for name in term_names(term)] if self.indexed else self.names

    @cached_property
    def dense_positions(self) -> Array:
        """Of the dense columns among all the names."""
        return pd.Index(self.names).get_indexer(self.dense_names) if self.indexed else np.arange(len(self.names))

    @cached_property
    def spline_columns(self) -> int:
        """How many columns of smooths follow the dense terms'."""
        return sum(len(spline.names) * spline.heights.shape[1] for spline in self.splines)

    @cached_property
    def is_plain(self) -> bool:
        """Whether each dense term is one column of numbers, as it is in the data."""
        return all(len(term) == 1 and term[0].variable.is_column and not term[0].levels for term in self.dense_terms)

    @cached_property
    def is_additive(self) -> bool:
        """Whether each dense term is one plain column or factor."""
        return self.is_plain or all(
            len(term) == 1 and (term[0].variable.is_column or term[0].levels) for term in self.dense_terms
        )

    @property
    def owners(self) -> list[str]:
        """For each column, the term of the formula that it belongs to."""
        return [":".join(part.variable.text for part in term) for term in self.terms for _ in term_names(term)]

    @property
    def notes(self) -> list[str]:
        """What the printed model should say of how the columns were read."""
        notes = []
        for name, spelling in self.reader.dates.items():
            if spelling == DURATION:
                notes.append(f"{name} is a duration in days, so its slope is per day.")
            else:
                order = f" written {spelling}" if spelling in (DAY_FIRST, MONTH_FIRST) else ""
                notes.append(f"{name} is a date{order}, counted in days from 1970-01-01, so its slope is per day.")
        return notes

    def _evaluate(self, variable: Variable, table: Table) -> Any:
        return variable.evaluate(table, {} if variable.is_column else deepcopy(self.states))

    def _dense(self, terms: Sequence[Term], table: Table) -> Array:
        widths = [math.prod(len(part.names) for part in term) for term in terms]
        matrix, start = np.ones((len(table), sum(widths)), order="F"), 0
        for term, width in zip(terms, widths, strict=True):
            if term and len(table):
                matrix[:, start : start + width] = reduce(Part.crossed, (self._columns(part, table) for part in term))
            start += width
        return matrix

    def _indexed(self, table: Table) -> Indexed:
        positions, size = [], 0
        for factor in self.indexed_factors:
            variable, (multipliers, levels) = factor.parts[0].variable, factor.positions.shape
            codes = np.zeros(0, int)
            if len(table):
                codes = _codes(variable.text, self._evaluate(variable, table), factor.levels, table)
            positions.append(size + levels * np.arange(multipliers) + codes[:, None])
            size += multipliers * levels
        values = self._dense([term for factor in self.indexed_factors for term in factor.multipliers], table)
        return Indexed(np.hstack(positions), values, size)

    def _with_groups(self, block: Block, table: Table, levels: Levels) -> Block:
        fixed = block.indexed or Indexed(np.zeros((len(table), 0), int), np.zeros((len(table), 0)), 0)
        positions, values, new_levels, size = [fixed.positions], [fixed.values], [0 * fixed.positions - 1], fixed.size
        for group in self.groups:
            count, width = len(group.cells), len(group.columns)
            codes, multipliers = np.zeros(len(table), int), np.zeros((len(table), width))
            if levels != "none" and len(table):
                codes, multipliers = group.codes(table, levels == "new"), self._dense(group.multipliers, table)
            positions.append(size + count * np.arange(width) + np.minimum(codes, count - 1)[:, None])
            values.append(multipliers)
            new_levels.append(np.repeat(codes[:, None] - count, width, axis=1))
            size += count * width
        position, value, new_level = np.hstack(positions), np.hstack(values), np.hstack(new_levels)
        fresh = Indexed(new_level.clip(0), np.where(new_level >= 0, value, 0.0), 0) if (new_level >= 0).any() else None
        return replace(block, indexed=Indexed(position, np.where(new_level < 0, value, 0.0), size), fresh=fresh)

    def _smooth(self, spline: Spline, table: Table) -> Array:
        if not len(table):
            return np.zeros((0, len(spline.names) * spline.heights.shape[1]))
        columns = spline.columns(self._evaluate(spline.smoothing.x, table))
        return columns if spline.by is None else Part.crossed(columns, self._columns(spline.by, table))

    def _encode(self, table: Table, y: Array, levels: Levels = "seen", **per_row: Any) -> Block:
        plain = self.is_plain and self.dense_names == list(table.positions)
        x = table.numbers if plain else self._dense(self.dense_terms, table)
        if self.splines:
            x = np.hstack([x, *(self._smooth(spline, table) for spline in self.splines)])
        further = tuple(own._encode(table, y, levels) for own in self.further.values())
        block = Block(x, y, **per_row, indexed=self._indexed(table) if self.indexed else None, further=further)
        return self._with_groups(block, table, levels) if self.groups else block

    def _columns(self, part: Part, table: Table) -> Array:
        value = self._evaluate(part.variable, table)
        if part.levels is None or part.coding is None:
            # A spline that would repeat the intercept goes without its first column.
            return value.reshape(len(table), -1)[:, -len(part.names) :]
        return part.columns(_codes(part.variable.text, value, part.levels, table))

    def block(self, table: Table, dropped: Dropped) -> Block:
        """Training rows as numbers."""
        formula = self.reader.formula
        y = np.empty((len(table), len(formula.responses)))
        extras = {_IN_A_BLOCK.get(name, name): np.zeros(0) for name in formula.extras}
        if len(table):
            for at, response in enumerate(formula.responses):
                value = self._evaluate(response, table)
                y[:, at] = value if self.outcomes is None else _codes(response.text, value, self.outcomes, table)
            extras = as_weights(self._extras(formula.extras, table), self.states)
        return self._encode(table, y, "seen", **extras, dropped=dropped)

    def _extras(self, variables: Mapping[str, Variable], table: Table) -> dict[str, Any]:
        extras = {name: self._evaluate(variable, table) for name, variable in variables.items()}
        if (trials := extras.get("trials")) is not None:
            table.refuse((trials < 0) | (trials % 1 != 0), "trials is not a whole number", "It counts attempts.")
        if CENSORED in extras:
            extras[_IN_A_BLOCK[CENSORED]] = censoring_of(extras.pop(CENSORED), table)
        return extras

    def without_effects(self, block: Block) -> Block:
        """Training rows, with all group effects at zero."""
        if block.indexed and self.groups:
            grouped = sum(len(group.columns) for group in self.groups)
            values = np.pad(block.indexed.values[:, :-grouped], ((0, 0), (0, grouped)))
            block = replace(block, indexed=replace(block.indexed, values=values))
        further = zip(self.further.values(), block.further, strict=True)
        return replace(block, further=tuple(own.without_effects(columns) for own, columns in further))

    def new_rows(
        self, data: Any, supplied: Mapping[str, Any], levels: Levels = "seen"
    ) -> tuple[Block, pd.Index, Array]:
        """The complete rows of new data, the index of all its rows, and a mask of the complete ones.

        An offset is required if the model has one. Weights and trials are 1 unless their columns are there,
        or the trials were one number.
        """
        formula = self.reader.formula
        if (
            isinstance(data, pd.Series)
            and data.index.inferred_type == "string"
            and data.name not in columns_of(formula.factors)
        ):
            data = data.to_frame().T.infer_objects() if set(columns_of(formula.factors)) <= set(data.index) else data
        source = as_source(data, "new")
        beside = {f"({name})": values for name, values in supplied.items() if values is not None}
        present = set(column_names(source)) if isinstance(source, pd.DataFrame) else set()
        extras = {name: Variable(f"({name})") for name in supplied if f"({name})" in beside}
        for name, variable in formula.extras.items():
            if name == "offset" and name not in extras and variable.text == "(offset)":
                raise DataError("The model has an offset, so new rows need one too. Pass offset=.")
            if name == "offset" or (name not in (SAMPLING, CENSORED) and present.issuperset(variable.columns)):
                extras.setdefault(name, variable)
        variables = [*(formula.population_factors if levels == "none" else formula.factors), *extras.values()]
        if (
            isinstance(source, np.ndarray)
            and np.ndim(data) == 1
            and 1 < len(source) == len(columns_of(formula.factors))
        ):
            source = source.T
        table = self.reader.table(source, variables, beside)
        self._refuse_lost_spelling(source)
        index, complete = (
            table.index,
            ~np.any([np.zeros(len(table), dtype=bool), *table.gaps().values()], axis=0),
        )
        table = table if complete.all() else table.take(complete)
        y = np.zeros((len(table), len(formula.responses)))
        return (
            self._encode(table, y, levels, **(self._extras(extras, table) if len(table) else {})),
            index,
            complete,
        )

    def _refuse_lost_spelling(self, source: pd.DataFrame | Array) -> None:
        """The number 3.1 may have been the label 3.1 or the label 3.10."""
        terms = [term for own in (self, *self.further.values()) for term in own.terms]
        for part in (part for term in terms for part in term if part.levels):
            name = part.variable.text if part.variable.is_column else part.variable.label_column
            if name is None or not len(source):
                continue
            numeric = isinstance(source, np.ndarray) or (source[name].dtype.kind in "iuf" and source[name].count())
            if numeric and (twins := same_number(part.levels or ())):
                raise DataError(
                    f"Column {name!r} holds numbers, which cannot tell the fit's levels {listing(twins)} apart. "
                    "Read it as text."
                )


def _codes(name: str, value: Any, levels: tuple[str, ...], table: Table) -> Array:
    labels = (value if isinstance(value, Labelled) else categorical(value)).labels
    codes = np.array(find_levels(labels.categories, levels))[labels.codes]
    if (unseen := codes < 0).any():
        table.refuse(
            unseen,
            f"Column {name!r} has a level that the model never saw, {listing(labels[unseen].unique())},",
            f"The fit knows {listing(levels)}. Drop such rows, or refit with them.",
        )
    return codes
