"""Reading one column as numbers or as labels."""

import math
import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..types import Array
from .dates import as_days, date_spelling
from .labels import label_text, same_number
from .tokens import MISSING_LABEL, MISSING_NUMBER, NUMBER, TRUTH, quoted

type Column = Array | pd.Categorical

# A number in a dress: 1,5 or 1 200 or $3.50 or 12% or <0.1.
_DRESSED_NUMBER = re.compile(r"[-+\u2212<>(]?\s*[$€£¥]?\s*-?\d[\d.,' \xa0\u202f]*\s*[%$€£)]?")
# 39.1 mm is a measurement if the column has many such values, while 5 mg and 10 mg may be levels.
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s*[^\d\s.,-]{1,8}\d?\.?")
# A class of counts: 3+ or 3 or more or 3-5.
_CLASS = re.compile(r"\d+\s*(\+|or more|-\s*\d+)")
_ZERO_PADDED = re.compile(r"0\d+")
_FEW_LEVELS = 10


def read_column(name: str, values: pd.Series, *, label: bool = False, number: bool = False) -> Column:
    """Numbers, or labels. With neither flag, dates are days, and text is numbers if that loses nothing."""
    if values.dtype.kind in "biuf" and not label:
        return values.to_numpy(float) if isinstance(values.dtype, np.dtype) else values.to_numpy(float, na_value=np.nan)
    values = _from_arrow_dictionary(values)
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if label or (declared and not number and not _misread_numbers(values.cat.categories)):
        return as_labels(name, values)
    if not number and (spelling := date_spelling(name, values)):
        return as_days(name, values, spelling)
    if values.dtype.kind in "mMc" or isinstance(values.dtype, pd.PeriodDtype):
        as_factor = "" if number else f", or write C({quoted(name)}) for a level each"
        raise DataError(f"Column {name!r} holds {values.dtype}, not numbers. Convert it to numbers{as_factor}.")
    return _read_text(name, values, number)


def _read_text(name: str, values: pd.Series, number: bool) -> Column:
    codes, distinct = _factorize(name, values)
    text = [str(value).strip().casefold() for value in distinct]
    parsed = np.array([_number(value, cell, number) for value, cell in zip(distinct, text, strict=True)], dtype=float)
    words = [at for at, cell in enumerate(text) if math.isnan(parsed[at]) and cell not in MISSING_NUMBER]
    if not number and any(map(_ZERO_PADDED.fullmatch, text)):
        return as_labels(name, values, (codes, distinct))
    if not number and (twins := same_number(text)):
        if len(distinct) > max(_FEW_LEVELS, len(values) / 2):
            raise DataError(
                f"Column {name!r} holds {listing(twins)}, which are two labels but one number. For labels, write "
                f"C({quoted(name)}) or make it categorical. For numbers, convert it with pd.to_numeric."
            )
        return as_labels(name, values, (codes, distinct))
    if not words:
        return np.append(parsed, np.nan)[codes]

    row = values.index[np.argmax(codes == words[0])]
    held = f"{listing([distinct[at] for at in words], most=4)} (first in row {row})"
    if number and np.isnan(parsed).all():
        raise DataError(
            f"Column {name!r} must be numbers, but holds {held}. Recode it. If it is a response, logistic() "
            f"models one label against the rest, as in ({quoted(name)} == {str(distinct[words[0]])!r}) ~ x."
        )
    if number:
        raise DataError(f"Column {name!r} must be numbers, but also holds {held}. Correct these or set them to NaN.")

    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    present = counts[words].sum() + counts[~np.isnan(parsed)].sum()
    dressed = (_DRESSED_NUMBER, _WITH_UNIT) if len(words) > _FEW_LEVELS else (_DRESSED_NUMBER,)
    plain_words = sum(counts[at] for at in words if not any(dress.fullmatch(text[at]) for dress in dressed))
    classes = len(distinct) <= _FEW_LEVELS and all(_CLASS.fullmatch(text[at]) for at in words)
    if 2 * plain_words <= present and not classes:
        raise DataError(
            f"Column {name!r} is mostly numbers, but also holds {held}. For labels, write C({quoted(name)}) "
            "wherever the formula uses it, or make it categorical. For numbers, correct these or set them to NaN."
        )
    return as_labels(name, values, (codes, distinct))


def _misread_numbers(categories: pd.Index) -> bool:
    """Many numbers and a mark for "missing", which is how a reader turns a numeric column into categories."""
    text = [str(value).strip().casefold() for value in categories]
    words = {cell for cell in text if not NUMBER.fullmatch(cell)}
    if len(text) <= _FEW_LEVELS or not words or not words <= MISSING_LABEL | {"."}:
        return False
    return not (any(map(_ZERO_PADDED.fullmatch, text)) or same_number(text))


def _from_arrow_dictionary(values: pd.Series) -> pd.Series:
    # Only Arrow's dictionary type has `ordered`.
    if not hasattr(getattr(values.dtype, "pyarrow_dtype", None), "ordered"):
        return values
    return with_settled_order(values.array.__arrow_array__().to_pandas().set_axis(values.index))


def with_settled_order(values: pd.Series) -> pd.Series:
    """Arrow and polars list unordered categories as they first appear, which would make the baseline arbitrary."""
    return values if values.cat.ordered else values.cat.reorder_categories(values.cat.categories.sort_values())


def as_labels(name: str, values: Any, factorized: tuple[Array, list[Any]] | None = None) -> pd.Categorical:
    """Text labels. The result is `ordered` if the data declared an order of levels."""
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if declared:
        values = pd.Categorical(values)
        codes, distinct = values.codes, list(values.categories)
    else:
        codes, distinct = factorized or _factorize(name, values)
    text = [label_text(value) for value in distinct]
    levels = {cell: None for cell in text if cell.strip() not in MISSING_LABEL}
    position = {level: at for at, level in enumerate(levels)}
    recode = np.array([*(position.get(cell, -1) for cell in text), -1])
    return pd.Categorical.from_codes(
        recode[codes], pd.Index(list(levels), dtype=object), ordered=declared, validate=False
    )


def _factorize(name: str, values: Any) -> tuple[Array, list[Any]]:
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {name!r} holds lists or other objects, not numbers or labels.") from error
    return codes, distinct.tolist()


def _number(value: object, text: str, truth_counts: bool) -> float:
    if isinstance(value, Real | np.bool_):
        return float(value)
    if truth_counts and text in TRUTH:
        return TRUTH[text]
    return float(text) if NUMBER.fullmatch(text) else math.nan
