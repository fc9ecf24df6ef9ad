"""Columns that could be fitted, but almost surely not as the user meant."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from unicodedata import normalize

import numpy as np

from ..data.table import Table
from ..data.tokens import quoted
from ..errors import DataError, listing
from .parsing import Formula
from .survey import Survey

# With more levels than this, and a level for every other row, a column names its rows.
MOST_LEVELS_OF_A_SMALL_FACTOR = 10
# These patterns see a name as lower-case words with spaces between.
_IDENTIFIER = re.compile(r"(.* )?(id|uid|rownames?)|id .*|index|row|unnamed \d+")
_PERHAPS_IDENTIFIER = re.compile(r"(.* )?(no|nr|num|number|key|code|serial|obs|case|subject|record)")
# Real predictors of these names may well count 1, 2, 3.
_STEPS = re.compile(r"(.* )?(t|time|trend|period|step|hour|day|week|month|quarter|year|age|dose)s?( ?\d+)?")
# x0, x1 are the names of unnamed columns. A capital X is what R calls a file's row names.
_ANY_PREDICTOR = re.compile(r"x\d*|X\d+")


def refuse_text_identifiers(formula: Formula, survey: Survey) -> None:
    for name in filter(survey.counts.__contains__, formula.swept):
        count = len(survey.counts[name])
        if count > survey.rows / 2 and (count > MOST_LEVELS_OF_A_SMALL_FACTOR or count == survey.rows > 3):
            evidence = f"has {count:,} different values in {survey.rows:,} rows"
            raise _identifier(formula, name, f"{evidence}, so it looks like an identifier or free text")


def refuse_named_identifiers(formula: Formula, whole_columns: Iterable[str]) -> None:
    for name in whole_columns:
        if _IDENTIFIER.fullmatch(_words(name)) and name in formula.swept:
            raise _identifier(formula, name, "is named like an identifier, and would get a slope")


def refuse_numeric_identifiers(formula: Formula, table: Table, rows: int) -> None:
    """`rows` counts those that were dropped too."""
    if not formula.swept:
        return
    # The first few rows clear most columns, which then need no pass.
    head = table.numbers[:16]
    suspects = {*compress(table.positions, (head == np.rint(head)).all(axis=0).tolist()), *table.others}
    for name in filter(suspects.difference(table.dates).__contains__, formula.swept):
        if _ANY_PREDICTOR.fullmatch(name):
            continue
        column, words = table[name], _words(name)
        if not isinstance(column, np.ndarray) or _STEPS.fullmatch(words):
            continue
        named = _IDENTIFIER.fullmatch(words)
        if not named and len(set(column[:16])) < len(column[:16]):
            continue
        distinct = np.unique(column)
        if len(distinct) <= 2 or (distinct % 1).any():
            continue
        refuse_named_identifiers(formula, [name])
        if len(distinct) == len(column) == table.observations > MOST_LEVELS_OF_A_SMALL_FACTOR:
            calendar_years = 1500 < distinct[0] < distinct[-1] < 2200
            consecutive = distinct[-1] - distinct[0] < rows
            if (consecutive and not calendar_years) or _PERHAPS_IDENTIFIER.fullmatch(words):
                raise _identifier(formula, name, "numbers the rows, so it looks like an identifier")


def refuse_alike_levels(formula: Formula, survey: Survey) -> None:
    for variable in (*formula.factors, *formula.responses) if survey.counts else ():
        if not variable.is_column or variable.text not in survey.counts:
            continue
        spellings = defaultdict(list)
        for level in survey.counts[variable.text]:
            spellings[normalize("NFKC", level).casefold().rstrip(".")].append(level)
        if alike := [listing(sorted(group)) for group in spellings.values() if len(group) > 1]:
            keep = f", or write C({quoted(variable.text)}) in a formula to keep them apart"
            raise DataError(
                f"Levels of {variable.text!r} differ only by case or a final stop: {'; '.join(alike[:5])}. "
                f"Give them one spelling, say with .str.lower(){'' if variable in formula.responses else keep}."
            )


def _words(name: str) -> str:
    """PassengerId and passenger_id are both "passenger id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _identifier(formula: Formula, name: str, evidence: str) -> DataError:
    term = quoted(name)
    if formula.text is None:
        remedy = f"Drop {term} from X, or use a formula that names it."
    else:
        remedy = f"Leave it out with '. - {term}', or name it to keep it: '. + {term}', or '. + C({term})' for levels."
    return DataError(f"Column {name!r} {evidence}. {remedy}")
