"""Which rows hold a bound on the response, and not the response itself."""

from typing import Any

import numpy as np

from ..data.labels import level_name
from ..data.table import Table
from ..errors import listing
from ..types import Array
from .factors import categorical

CENSORED = "censored"
_SIDES = {"left": -1.0, "none": 0.0, "right": 1.0}


def censoring_of(value: Any, table: Table) -> Array:
    labels = categorical(value).labels
    sides = np.array([_SIDES.get(level_name(label).casefold(), np.nan) for label in labels.categories])[labels.codes]
    if (unknown := np.isnan(sides)).any():
        table.refuse(
            unknown,
            f"censored= holds {listing(labels[unknown].unique(), most=4)},",
            "Its cells must be 'left', 'right' or 'none', since 1 and True mean censored in some programs and seen "
            "in others. Make the column with, say, np.where(event == 1, 'none', 'right').",
        )
    return sides
