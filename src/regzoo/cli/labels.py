"""What a formula or a fit knows about the columns of DATA, which the file alone cannot say."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import pandas as pd

from regzoo.files.columns import MISSING_TEXT
from regzoo.models.data.tokens import MISSING_NUMBER
from regzoo.models.formula.parsing import label_columns
from regzoo.models.model import Model

_NUMERAL = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?")


def in_formula(formula: str, expressions: str) -> set[str]:
    """The columns that the formula calls labels, unless the weights, offset or trials need their numbers."""
    return {name for name in label_columns(formula) if not _mentions(expressions, name)}


def response_column(formula: str) -> set[str]:
    """The column that the response is, unless it is an expression."""
    return label_columns(f"~ C({formula.partition('~')[0].strip()})")


def known_levels(model: Model, effects: bool) -> dict[str, set[str]]:
    """The levels of each column that the fit took as labels. Without `effects`, the groups' are not needed."""
    levels: dict[str, set[str]] = {}
    encoder = model.encoder
    groups = [group for own in (encoder, *encoder.further.values()) for group in own.groups if effects]
    parts = [part for own in (encoder, *encoder.further.values()) for term in own.terms for part in term]
    parts += [part for group in groups for term in group.multipliers for part in term]
    factors = [(part.variable, part.levels) for part in parts]
    factors += [pair for group in groups for pair in zip(group.grouping.by, group.labels, strict=True)]
    for variable, known in factors:
        column = variable.text if variable.is_column else variable.label_column
        if column in encoder.reader.label_columns and known:
            levels.setdefault(column, set()).update(known)
    return levels


def with_index_as_columns(frame: Any, text: str | None = None) -> Any:
    """Copy into columns the named levels of a stored index: those that `text` mentions, or all."""
    names = [name for name in getattr(frame, "_meta", frame).index.names if name and name not in frame.columns]
    names = [name for name in names if text is None or _mentions(text, name)]

    def copy_levels(part: pd.DataFrame) -> pd.DataFrame:
        return part.assign(**{name: part.index.get_level_values(name) for name in names})

    return _each_partition(frame, copy_levels) if names else frame


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.(])", text) is not None


def as_fitted(frame: Any, levels: Mapping[str, Collection[str]]) -> Any:
    """Labels as a fit spells them: 2.50 is its level 2.5, and NA is missing unless it is a level."""
    return _respelled(frame, {name: partial(_nearest_levels, levels=levels[name]) for name in levels})


def without_missing_text(frame: Any, names: Collection[str], levels: Collection[str]) -> Any:
    """NA in a response is no class, unless it is one of `levels`."""

    def known(labels: list[str]) -> list[str | None]:
        return [None if label in MISSING_TEXT and label not in levels else label for label in labels]

    return _respelled(frame, dict.fromkeys(names, known))


def without_point_zero(frame: Any, names: Collection[str]) -> Any:
    """pandas writes 1.0 and 2.0 for the whole numbers of a column with gaps, whose levels are 1 and 2."""

    def whole(labels: list[str]) -> list[str | None]:
        all_whole = all(re.fullmatch(r"-?\d+\.0", label) for label in labels)
        return [label.removesuffix(".0") if all_whole else label for label in labels]

    return _respelled(frame, dict.fromkeys(names, whole))


def _nearest_levels(labels: list[str], levels: Collection[str]) -> list[str | None]:
    # A level that the file also has is not on offer: 1.10 beside 1.1 is another label.
    by_value: dict[float | None, list[str]] = {}
    for level in set(levels) - set(labels):
        by_value.setdefault(_value(level), []).append(level)
    missing = MISSING_NUMBER if all(map(_NUMERAL.fullmatch, levels)) else ()

    def nearest(label: str) -> str | None:
        if label in levels:
            return label
        if label in MISSING_TEXT or label.casefold() in missing:
            return None
        equal = by_value.get(_value(label), []) if _NUMERAL.fullmatch(label) else []
        return equal[0] if len(equal) == 1 else label

    return [nearest(label) for label in labels]


def _value(label: str) -> float | None:
    return float(label.replace(",", ".")) if _NUMERAL.fullmatch(label) else None


def _respelled(frame: Any, rules: Mapping[str, Callable[[list[str]], list[str | None]]]) -> Any:
    def respell(part: pd.DataFrame) -> pd.DataFrame:
        for name in rules.keys() & set(part.select_dtypes("category")):
            old = list(part[name].cat.categories)
            if all(isinstance(label, str) for label in old) and (new := rules[name](old)) != old:
                levels = pd.CategoricalDtype(pd.Index(new, dtype=str).dropna().unique())
                part = part.assign(**{name: part[name].map(dict(zip(old, new, strict=True))).astype(levels)})
        return part

    return _each_partition(frame, respell) if rules else frame


def _each_partition(frame: Any, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Any:
    if isinstance(frame, pd.DataFrame):
        return change(frame)
    return frame.map_partitions(change, meta=change(frame._meta), enforce_metadata=False)
