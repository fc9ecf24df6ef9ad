"""Dates and durations as numbers of days."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..types import Array
from .tokens import MISSING_NUMBER, quoted

# How a column's dates are to be read. These words are saved with a fit.
PLAIN, DAY_FIRST, MONTH_FIRST, DURATION = "plain", "day first", "month first", "duration"

_TIME = r"(?P<time>[ t]\d\d?:\d\d.*)?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_PLAIN_FORMS = (
    re.compile(rf"(?P<year>\d{{4}})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?){_TIME}"),
    re.compile(rf"(?P<day>\d\d?)[- ]?{_MONTH_NAME}[- ]?(?P<year>\d{{4}}){_TIME}"),
    re.compile(rf"{_MONTH_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}}){_TIME}"),
)
_YEAR_LAST = {
    DAY_FIRST: re.compile(rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{{4}}){_TIME}"),
    MONTH_FIRST: re.compile(rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.](?P<year>\d{{4}}){_TIME}"),
}
_CELLS_PROBED = 50
_SHORTEST = len("1/1/2024")


def date_spelling(name: str, values: pd.Series) -> str | None:
    """How to read this column as days, or None if it does not hold dates."""
    if values.dtype.kind == "m":
        return DURATION
    if values.dtype.kind == "M":
        return PLAIN
    if values.dtype.kind != "O" or isinstance(values.dtype, pd.CategoricalDtype):
        return None
    forms = (*_PLAIN_FORMS, _YEAR_LAST[DAY_FIRST])
    head = values.iloc[:_CELLS_PROBED]
    head = values.dropna().iloc[:_CELLS_PROBED] if head.hasnans else head
    probe = [cell for cell in _cells(head.tolist()) if cell not in MISSING_NUMBER]
    if 2 * sum(any(form.fullmatch(cell) for form in forms) for cell in probe if len(cell) >= _SHORTEST) <= len(probe):
        return None
    year_last = [found for cell in _cells(values.unique()) if (found := _YEAR_LAST[DAY_FIRST].fullmatch(cell))]
    if not year_last:
        return PLAIN
    first_is_day = any(int(found["day"]) > 12 for found in year_last)
    second_is_day = any(int(found["month"]) > 12 for found in year_last)
    if first_is_day == second_is_day:
        raise DataError(
            f"Column {name!r} holds dates such as {year_last[0][0]!r}, which do not settle whether the day or the "
            f"month comes first. Convert it with pd.to_datetime(..., format=...), or write its dates as 2024-01-31. "
            f"For a level each, write C({quoted(name)})."
        )
    return DAY_FIRST if first_is_day else MONTH_FIRST


def as_days(name: str, values: pd.Series, spelling: str) -> Array:
    """The length of each duration, or the days since 1970 began, in UTC where a date has a time zone."""
    if values.dtype.kind == "f" or values.isna().all():
        return values.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(values)
    if spelling == DURATION:
        lengths = pd.to_timedelta(distinct if values.dtype.kind == "m" else _with_units(distinct), errors="coerce")
    else:
        stamps = distinct if values.dtype.kind == "M" else [_iso(cell, spelling) for cell in _cells(distinct)]
        moments = pd.DatetimeIndex(pd.to_datetime(stamps, format="ISO8601", utc=True, errors="coerce"))
        lengths = moments.tz_localize(None).to_numpy() - np.datetime64(0, "s")
    days = np.asarray(lengths / np.timedelta64(1, "D"), dtype=float)
    unread = distinct[np.isnan(days)]
    if stray := [value for value, cell in zip(unread, _cells(unread), strict=True) if cell not in MISSING_NUMBER]:
        kind, example = ("durations", "3 days") if spelling == DURATION else ("dates", "2024-01-31")
        raise DataError(
            f"Column {name!r} is read as {kind}, but holds {listing(stray, most=4)}. "
            f"Write such values as {example!r}, or set them to NaN."
        )
    return np.append(days, np.nan)[codes]


def _cells(values: Iterable[object]) -> list[str]:
    return [str(value).strip().casefold() for value in values]


def _with_units(values: Iterable[object]) -> list[str | None]:
    """pandas would take a bare number for nanoseconds."""
    return [cell if re.search("[a-z:]", cell) else None for cell in _cells(values)]


def _iso(cell: str, spelling: str) -> str | None:
    forms = (*_PLAIN_FORMS, _YEAR_LAST[spelling]) if spelling in _YEAR_LAST else _PLAIN_FORMS
    for form in forms:
        if found := form.fullmatch(cell):
            month = _MONTHS.index(found["month"]) + 1 if found["month"] in _MONTHS else int(found["month"])
            return f"{found['year']}-{month:02}-{int(found['day']):02}{(found['time'] or '').upper()}"
    return None
