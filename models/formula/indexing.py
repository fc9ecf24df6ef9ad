"""Which factors are held as a level for each row, and not as a column for each level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..types import Array
from .coding import SEVERAL_LEVELS, Part, Term, term_names

# With so many levels in one factor, sparse algebra is faster than dense.
MANY_LEVELS = 100


@dataclass(frozen=True, eq=False)
class IndexedFactor:
    """The terms that hold one factor. Each is the factor's indicators times a few dense columns, its multipliers.

    It is encoded with a column for each multiplier and level, the reference level included.

    Attributes:
        starts: Where each term's columns start among the encoder's names.
    """

    name: str
    terms: tuple[Term, ...]
    starts: tuple[int, ...]

    @cached_property
    def parts(self) -> list[Part]:
        """The factor, as each term codes it."""
        return [part for term in self.terms for part in term if part.variable.text == self.name]

    @property
    def levels(self) -> tuple[str, ...]:
        return self.parts[0].levels or ()

    @cached_property
    def multipliers(self) -> list[Term]:
        """Each term without the factor. That of the factor's own term is empty, and stands for a column of ones."""
        return [tuple(part for part in term if part.variable.text != self.name) for term in self.terms]

    @cached_property
    def positions(self) -> Array:
        """By multiplier and level, the position among the encoder's names, or -1 for a reference level."""
        rows = []
        for term, factor, start in zip(self.terms, self.parts, self.starts, strict=True):
            places = np.moveaxis(column_positions(term, start), term.index(factor), -1)
            by_column = places.reshape(-1, len(factor.names), order="F")
            rows.append(np.where(factor.indicators >= 0, by_column[:, factor.indicators], -1))
        return np.vstack(rows)


def column_positions(term: Term, start: int) -> Array:
    """The positions of a term's columns, with an axis for each part."""
    shape = [len(part.names) for part in term]
    return start + np.arange(int(np.prod(shape))).reshape(shape, order="F")


def indexed_factors(terms: tuple[Term, ...], names: tuple[str, ...]) -> list[IndexedFactor]:
    starts = np.cumsum([0, *(len(term_names(term)) for term in terms)]).tolist() if names else []
    factors = []
    for name in names:
        own = [at for at, term in enumerate(terms) if _holds(term, name)]
        factors.append(IndexedFactor(name, tuple(terms[at] for at in own), tuple(starts[at] for at in own)))
    return factors


def worth_indexing(terms: tuple[Term, ...], intercept: bool) -> tuple[str, ...]:
    """The factors to index, those with most levels first. Once one has many, several levels are enough for others."""
    levels = {part.variable.text: len(part.levels) for term in terms for part in term if part.levels}
    if max(levels.values(), default=0) < MANY_LEVELS:
        return ()
    chosen: list[str] = []
    for name in sorted(levels, key=levels.__getitem__, reverse=True):
        if levels[name] >= SEVERAL_LEVELS and _can_index(terms, (*chosen, name), intercept):
            chosen.append(name)
    return tuple(chosen)


def _holds(term: Term, name: str) -> bool:
    return any(part.variable.text == name for part in term)


def _can_index(terms: tuple[Term, ...], names: tuple[str, ...], intercept: bool) -> bool:
    """Each must be coded by indicators, in terms of its own, with a dense column for each reference level's effect."""
    if any(sum(_holds(term, name) for name in names) > 1 for term in terms):
        return False
    dense = {column for term in terms if not any(_holds(term, name) for name in names) for column in term_names(term)}
    dense |= {""} if intercept else set()
    for factor in indexed_factors(terms, names):
        for part, multiplier in zip(factor.parts, factor.multipliers, strict=True):
            if part.indicators.ndim != 1:
                return False
            if part.reduced and not part.variable.crossed and not dense.issuperset(term_names(multiplier)):
                return False
    return True
