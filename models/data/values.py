"""Reading one column as numbers or as labels."""

import math
import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..types import Array
from .tokens import MISSING_LABEL, MISSING_NUMBER

type Column = Array | pd.Categorical

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)")
# A number in a dress: 1,5 or 1 200 or $3.50 or 12% or <0.1.
_DRESSED_NUMBER = re.compile(r"[-+\u2212<>(]?\s*[$€£¥]?\s*-?\d[\d.,' \xa0\u202f]*\s*[%$€£)]?")
# 39.1 mm is a measurement if the column has many such values, while 5 mg and 10 mg may be levels.
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s*[^\d\s.,-]{1,8}\d?\.?")
_MOST_DOSES = 10
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ t].*)?")


def read_column(name: str, values: pd.Series, *, label: bool = False, number: bool = False) -> Column:
    """Numbers, or labels. With neither flag, text is numbers if all of it reads so."""
    if values.dtype.kind in "biuf" and not label:
        return values.to_numpy(float, na_value=np.nan)
    if not label and (values.dtype.kind in "mMc" or isinstance(values.dtype, pd.PeriodDtype)):
        raise _not_a_predictor(name, str(values.dtype))
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if label or (declared and not number and not _misread_numbers(values.cat.categories)):
        return as_labels(name, values)
    codes, distinct = _factorize(name, values)
    text = [str(value).strip().casefold() for value in distinct]
    parsed = np.array([_number(value, cell) for value, cell in zip(distinct, text, strict=True)], dtype=float)
    words = [at for at, cell in enumerate(text) if math.isnan(parsed[at]) and cell not in MISSING_NUMBER]
    if not words:
        return np.append(parsed, np.nan)[codes]

    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    present = counts[words].sum() + counts[~np.isnan(parsed)].sum()
    if 2 * sum(counts[at] for at in words if _DATE.fullmatch(text[at])) > present:
        raise _not_a_predictor(name, "dates")
    dressed = [_DRESSED_NUMBER, _WITH_UNIT][: 1 + (len(words) > _MOST_DOSES)]
    if number or 2 * sum(counts[at] for at in words if not any(p.fullmatch(text[at]) for p in dressed)) <= present:
        row = values.index[np.argmax(codes == words[0])]
        raise DataError(
            f"Column {name!r} {'must be' if number else 'is mostly'} numbers, but also holds "
            f"{listing([distinct[at] for at in words], most=4)} (first in row {row}). Correct these values or "
            f"set them to NaN. If the column is really labels, write C({name}) or make it categorical."
        )
    return as_labels(name, values)


def _misread_numbers(categories: pd.Index) -> bool:
    """Many numbers and a mark for "missing", which is how a reader turns a numeric column into categories."""
    words = {cell for value in categories if not _NUMBER.fullmatch(cell := str(value).strip().casefold())}
    return len(categories) > _MOST_DOSES and bool(words) and words <= MISSING_NUMBER


def as_labels(name: str, values: Any) -> pd.Categorical:
    """Text labels. The result is `ordered` if the data declared an order of levels."""
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if declared:
        values = pd.Categorical(values)
        codes, distinct = values.codes, list(values.categories)
    else:
        codes, distinct = _factorize(name, values)
    text = [label_text(value) for value in distinct]
    levels = {cell: None for cell in text if cell.strip() not in MISSING_LABEL}
    position = {level: at for at, level in enumerate(levels)}
    recode = np.array([*(position.get(cell, -1) for cell in text), -1])
    return pd.Categorical.from_codes(
        recode[codes], pd.Index(list(levels), dtype=object), ordered=declared, validate=False
    )


def label_text(value: object) -> str:
    """The same text for 4 and 4.0, so that a level survives a change of dtype."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """By value if all are numbers, and as text otherwise."""
    levels = sorted(levels)
    return sorted(levels, key=float) if all(map(_NUMBER.fullmatch, levels)) else levels


def _factorize(name: str, values: Any) -> tuple[Array, list[Any]]:
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {name!r} holds lists or other objects, not numbers or labels.") from error
    return codes, distinct.tolist()


def _number(value: object, text: str) -> float:
    if isinstance(value, Real | np.bool_):
        return float(value)
    return float(text) if _NUMBER.fullmatch(text) else math.nan


def _not_a_predictor(name: str, kind: str) -> DataError:
    return DataError(
        f"Column {name!r} holds {kind}, which have no one meaning as a number. Convert it, say to days "
        f"since a start; or write C({name}) for a level each; or leave it out with `- {name}`."
    )
