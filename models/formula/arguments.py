"""Checks on what a formula passes to a function, so that nothing is read as something else."""

from typing import Any

import numpy as np

from ..errors import FormulaError
from ..limits import finite_number
from ..types import Array


def numbers(value: Any) -> Array:
    """Floats, so that True + True is 2 and no integer or string can grow without bound."""
    if not isinstance(value, int | float | np.generic | np.ndarray) or np.asarray(value).dtype.kind in "UO":
        raise TypeError("it needs a number or a column of numbers")
    return np.asarray(value, dtype=float)


def flag(name: str, value: object) -> bool:
    if not (isinstance(value, int) and value in (0, 1)):
        raise FormulaError(f"{name} must be True or False.")
    return bool(value)


def constant(name: str, value: Any) -> float:
    if np.ndim(value):
        raise FormulaError(f"{name} must be one number.")
    return finite_number(name, value.item() if isinstance(value, np.ndarray) else value)
