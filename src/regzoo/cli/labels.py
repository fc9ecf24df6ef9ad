"""What a formula or a fit knows about the columns of DATA, which the file alone cannot say."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import pandas as pd

from regzoo.files.columns import MISSING_TEXT
from regzoo.models.data.tokens import MISSING_NUMBER
from regzoo.models.formula.expressions import Variable
from regzoo.models.formula.parsing import Formula, columns_of, parse
from regzoo.models.formula.reader import Reader
from regzoo.models.model import Model

_NUMERAL = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?")


def parsed(formula: str, options: Mapping[str, Any], columns: list[str]) -> Formula:
    """The formula, with the options that name columns too."""
    given = {name: options[name] for name in ("weights", "offset", "trials") if options[name] is not None}
    extras = {name: Variable(text, is_column=text in columns) for name, text in given.items()}
    return parse(formula, columns, extras, intercept=True)


def label_columns(formula: Formula) -> set[str]:
    """The columns that the formula calls labels."""
    return Reader(formula, binary=False, missing="drop", kinds={}).label_columns


def known_levels(model: Model) -> dict[str, set[str]]:
    """The levels of each column that the fit took as labels."""
    levels: dict[str, set[str]] = {}
    for term in model.encoder.terms:
        for part in term:
            column = part.variable.text if part.variable.is_column else part.variable.label_column
            if column in model.encoder.reader.label_columns and part.levels:
                levels.setdefault(column, set()).update(part.levels)
    return levels


def with_named_index(frame: Any, formula: Formula) -> Any:
    """A stored index is no predictor, unless the formula names it."""
    named = set(columns_of([*formula.responses, *formula.factors, *formula.extras.values()])) - set(formula.swept)
    if wanted := [name for name in index_names(frame) if name in named]:
        return _each_partition(frame, lambda part: part.assign(**{n: part.index.get_level_values(n) for n in wanted}))
    return frame


def index_names(frame: Any) -> list[str]:
    """The levels of the index that have names of their own."""
    return [name for name in getattr(frame, "_meta", frame).index.names if name is not None and name not in frame.columns]


def as_fitted(frame: Any, levels: Mapping[str, Collection[str]]) -> Any:
    """Labels as a fit spells them: 2.50 is its level 2.5, and NA is missing unless it is a level."""
    return _respelled(frame, {name: partial(_nearest_levels, levels=levels[name]) for name in levels})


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
