"""A pandas index as numbers, text and simpler indexes, and back."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

# Labels that JSON has no word for: the type, and how it is read from its text. Subclasses come before their bases.
_LABELS: dict[str, tuple[Any, Callable[[str], Any]]] = {
    "NA": (type(pd.NA), lambda text: pd.NA),
    "NaT": (type(pd.NaT), lambda text: pd.NaT),
    "timestamp": (dt.datetime | np.datetime64, pd.Timestamp),
    "duration": (dt.timedelta | np.timedelta64, pd.Timedelta),
    "date": (dt.date, dt.date.fromisoformat),
    "time": (dt.time, dt.time.fromisoformat),
    "decimal": (Decimal, Decimal),
    "complex": (complex, complex),
    "uuid": (UUID, UUID),
}


def describe_index(index: pd.Index) -> dict[str, Any]:
    return _contents(index) | {"names": [_describe_label(name) for name in index.names]}


def build_index(description: dict[str, Any]) -> pd.Index:
    return _from_contents(description).set_names([_build_label(name) for name in description["names"]])


def _contents(index: Any) -> dict[str, Any]:
    match index:
        case pd.RangeIndex():
            return {"range": [index.start, index.stop, index.step]}
        case pd.MultiIndex():
            return {"levels": list(index.levels), "codes": [np.asarray(codes) for codes in index.codes]}
        case pd.CategoricalIndex():
            return {"categories": index.categories, "codes": index.codes, "ordered": index.ordered}
        case pd.IntervalIndex():
            return {"left": index.left, "right": index.right, "closed": index.closed}
        case pd.PeriodIndex():
            return {"periods": index.asi8, "dtype": str(index.dtype)}
        case pd.DatetimeIndex() | pd.TimedeltaIndex():
            ticks = {"ticks": index.asi8, "dtype": index.dtype.base.name, "zone": _zone(index)}
            # The name of a calendar with holidays of its own does not bring it back.
            named = index.freq is not None and _has_named_frequency(index)
            return ticks | {"frequency": index.freqstr if named else None}
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "biuf":
        return {"numbers": index.to_numpy()}
    return {"labels": [_describe_label(label) for label in index.tolist()], "dtype": _dtype_name(index)}


def _from_contents(contents: dict[str, Any]) -> pd.Index:
    match contents:
        case {"range": bounds}:
            return pd.RangeIndex(*bounds)
        case {"levels": levels, "codes": codes}:
            return pd.MultiIndex(levels, codes)
        case {"columns": columns}:
            return pd.MultiIndex.from_arrays(columns)
        case {"categories": categories, "codes": codes, "ordered": ordered}:
            return pd.CategoricalIndex(pd.Categorical.from_codes(codes, categories, ordered))
        case {"left": left, "right": right, "closed": closed}:
            return pd.IntervalIndex.from_arrays(left, right, closed)
        case {"periods": ordinals, "dtype": dtype}:
            return pd.PeriodIndex(pd.arrays.PeriodArray(ordinals, dtype=dtype))
        case {"ticks": ticks, "dtype": dtype, "zone": zone, "frequency": frequency}:
            times: Any = pd.Index(ticks.view(dtype))
            return type(times)(times.tz_localize("UTC").tz_convert(zone) if zone else times, freq=frequency)
        case {"numbers": numbers}:
            return pd.Index(numbers)
    return pd.Index(list(map(_build_label, contents["labels"])), dtype=contents["dtype"], tupleize_cols=False)


def _has_named_frequency(index: Any) -> bool:
    with suppress(ValueError):
        return bool(pd.tseries.frequencies.to_offset(index.freqstr) == index.freq)
    return False


def _dtype_name(index: pd.Index) -> str:
    """Some of Arrow's types cannot be read from their names. Their labels are then kept as objects."""
    with suppress(TypeError, NotImplementedError):
        if pd.api.types.pandas_dtype(str(index.dtype)).kind == index.dtype.kind:
            return str(index.dtype)
    return "object"


def _zone(index: Any) -> str | None:
    """A name by which pandas finds the time zone again. Failing that it is UTC, which keeps the instants."""
    if getattr(index, "tz", None) is None:
        return None
    return next((name for name in _zone_names(index) if _shows_the_same_clock(index, name)), "UTC")


def _zone_names(index: Any) -> list[str]:
    # dateutil's zones print as tzfile('/usr/share/zoneinfo/Europe/Paris').
    place = str(index.tz).removeprefix("tzfile('").removesuffix("')").rpartition("zoneinfo/")[2]
    offset = index.tz.utcoffset(None)
    return [str(index.tz), f"dateutil/{place}", *([] if offset is None else [str(dt.timezone(offset))])]


def _shows_the_same_clock(index: Any, zone: str) -> bool:
    with suppress(KeyError, ValueError, OSError):
        moved = index.tz_convert(zone)
        return moved.tz is not None and moved.tz_localize(None).equals(index.tz_localize(None))
    return False


def _describe_label(label: Any) -> Any:
    for name, (kind, _) in _LABELS.items():
        if isinstance(label, kind):
            return [name, str(label)]
    match label:
        case None | str() | int() | float() | np.number() | np.bool_():
            return label
        case tuple():
            return tuple(map(_describe_label, label))
        case bytes():
            return ["bytes", label.hex()]
        case pd.Period() | pd.Interval():
            return ["only", pd.Index([label])]
    return str(label)


def _build_label(description: Any) -> Any:
    if isinstance(description, tuple):
        return tuple(map(_build_label, description))
    match description:
        case ["bytes", text]:
            return bytes.fromhex(text)
        case ["only", index]:
            return index[0]
        case [name, text]:
            return _LABELS[name][1](text)
    return description
