"""The stated limits, checked before any memory is taken."""

import math
from numbers import Integral, Real

from .errors import LimitError, ModelError

MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 100_000
MAX_LEVELS = 2_000_000
MAX_CROSSED_LEVELS = 10_000
MAX_CLASSES = 200
MAX_ORDERED_LEVELS = 50
MAX_DEGREE = 30
MAX_DRAWN_VALUES = 250_000_000
MAX_CHAINS = 1_000


def memory(values: float) -> str:
    """The size of so many float64 values, in words."""
    return f"{8 * values / 1e9:,.1f} GB" if values >= 1.25e7 else f"{8 * values / 1e6:,.2g} MB"


def check_design(rows: int, columns: int, most_columns: int = MAX_COLUMNS) -> None:
    if rows * columns > MAX_CELLS or columns > most_columns:
        raise LimitError(
            f"A design of {rows:,} rows and {columns:,} columns would need {memory(rows * columns)}. "
            f"The limit is {MAX_CELLS:,} cells ({memory(MAX_CELLS)}) and {most_columns:,} columns. "
            "Use fewer terms or levels, or pass many rows as a Dask DataFrame."
        )


def check_levels(columns: list[int]) -> None:
    """For the indexed columns of each factor, the largest first. All but the first end up in one square matrix."""
    if (rest := sum(columns[1:])) > MAX_CROSSED_LEVELS:
        raise LimitError(
            f"Beside the largest factor, the others have {rest:,} columns, whose products would need "
            f"{memory(rest**2)}. The limit is {MAX_CROSSED_LEVELS:,}. Use fewer factors or levels."
        )


def check_values(what: str, values: int, remedy: str) -> None:
    if values > MAX_DRAWN_VALUES:
        raise LimitError(
            f"{what} would need {memory(values)}. The limit is {MAX_DRAWN_VALUES:,} values "
            f"({memory(MAX_DRAWN_VALUES)}). {remedy}"
        )


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def finite_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive_number(name: str, value: object) -> float:
    number = finite_number(name, value)
    if number <= 0:
        raise ModelError(f"{name} must be positive, not {value!r}.")
    return number


def probability(name: str, value: object) -> float:
    number = finite_number(name, value)
    if not 0 < number < 1:
        raise ModelError(f"{name} must lie between 0 and 1, not {value!r}.")
    return number
