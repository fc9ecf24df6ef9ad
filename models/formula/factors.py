"""The values of categorical factors, alone and crossed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.labels import level_key, level_name
from ..data.values import as_labels
from ..errors import FormulaError
from ..types import Array


@dataclass(frozen=True, eq=False)
class Labelled:
    """The value of a categorical factor."""

    labels: pd.Categorical
    contrasts: Any = None
    levels: tuple[str, ...] | None = None


def categorical(values: Any, contrasts: Any = None, *, levels: Sequence[Any] | None = None) -> Labelled:
    if contrasts is not None and not hasattr(contrasts, "get_coding_matrix"):
        raise FormulaError("The second argument of C() must be a contrast, such as contr.sum or contr.treatment('b').")
    if isinstance(values, Labelled):
        names = values.levels if levels is None else _listed_levels(levels)
        return Labelled(values.labels, contrasts or values.contrasts, names)
    labels = values if isinstance(values, pd.Categorical) else as_labels("C()", np.asarray(values))
    return Labelled(labels, contrasts, None if levels is None else _listed_levels(levels))


def _listed_levels(levels: Any) -> tuple[str, ...]:
    names = tuple(map(level_name, levels)) if isinstance(levels, list) else ()
    if not names or len(set(names)) < len(names):
        raise FormulaError("levels must be a list with each level once, as in levels=['low', 'high'].")
    return names


def cells(factors: Sequence[Labelled]) -> tuple[Array, list[tuple[str, ...]]]:
    """Each row's cell, as a position among the combinations of levels that occur."""
    cell = np.zeros(len(factors[0].labels), dtype=int)
    for factor in factors:
        cell = pd.factorize(cell * len(factor.labels.categories) + factor.labels.codes)[0]
    one_row_each = np.unique(cell, return_index=True)[1]
    return cell, list(zip(*(map(level_name, factor.labels[one_row_each]) for factor in factors), strict=True))


def cell_label(levels: Sequence[str]) -> str:
    return str(tuple(map(level_key, levels)))


def crossed_labels(factors: Sequence[Labelled]) -> Labelled:
    cell, combinations = cells(factors)
    return Labelled(pd.Categorical(list(map(cell_label, combinations)))[cell])
