"""Factors nested in others, as in a/b, where only some combinations of levels occur."""

import math

import numpy as np

from ..types import Array
from .expressions import Variable
from .factors import cell_label
from .survey import Survey

type _Factors = list[tuple[Variable, bool]]
type _Cell = tuple[str, ...]


def merge_nested(terms: list[_Factors], survey: Survey) -> list[_Factors]:
    """Where some cells of a nested term are empty, make its factors one, whose levels are the cells that occur.

    Each factor comes with whether it drops a level. A term is nested if at most one does: the inner factor.
    """
    merged = []
    for term in terms:
        factors = [(variable, reduced) for variable, reduced in term if variable.text in survey.counts]
        outer = [variable for variable, reduced in factors if not reduced]
        inner = [variable for variable, reduced in factors if reduced]
        if len(factors) < 2 or len(inner) > 1 or (inner and survey.contrasts[inner[0].text] is not None):
            merged.append(term)
            continue
        text = ":".join(variable.text for variable, _ in factors)
        joint = Variable(text, is_column=False, crossed=(*outer, *inner))
        if len(_cells(joint, survey)) == math.prod(len(survey.counts[part.text]) for part in joint.crossed):
            merged.append(term)
        elif cell_columns(joint, bool(inner), survey):
            rest = [factor for factor in term if factor not in factors]
            rest.insert(term.index(factors[0]), (joint, bool(inner)))
            merged.append(rest)
    return merged


def cell_columns(joint: Variable, reduced: bool, survey: Survey) -> list[_Cell]:
    """The cells that get a column. If `reduced`, the first inner level within each outer cell is its reference."""
    cells = _cells(joint, survey)
    if not reduced:
        return cells
    references: dict[_Cell, _Cell] = {}
    return [cell for cell in cells if references.setdefault(cell[:-1], cell) != cell]


def code_cells(joint: Variable, reduced: bool, survey: Survey) -> tuple[tuple[str, ...], tuple[str, ...], Array]:
    """The names of the columns, the labels of the cells, and a row of the coding for each cell."""
    position = {cell: at for at, cell in enumerate(_cells(joint, survey))}
    columns = cell_columns(joint, reduced, survey)
    coding = np.zeros((len(position), len(columns)))
    coding[[position[cell] for cell in columns], range(len(columns))] = 1

    def name(cell: _Cell) -> str:
        levels = (*cell[:-1], f"T.{cell[-1]}") if reduced else cell
        return ":".join(f"{part.text}[{level}]" for part, level in zip(joint.crossed, levels, strict=True))

    return tuple(map(name, columns)), tuple(map(cell_label, position)), coding


def _cells(joint: Variable, survey: Survey) -> list[_Cell]:
    """Those that occur, in the order of the levels."""
    names = [part.text for part in joint.crossed]
    surveyed = next(key for key in survey.cells if set(names) <= set(key))
    cells = {tuple(cell[surveyed.index(name)] for name in names) for cell in survey.cells[surveyed]}
    ranks = [{level: at for at, level in enumerate(survey.levels(name))} for name in names]
    return sorted(cells, key=lambda cell: [rank[level] for rank, level in zip(ranks, cell, strict=True)])
