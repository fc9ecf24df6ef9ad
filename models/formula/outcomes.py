"""The labels of a response: failure and success, classes, or ordered levels."""

import math
import re
from collections.abc import Iterable

from ..data.labels import find_levels, label_text, level_name, sorted_levels
from ..data.tokens import NUMBER
from ..errors import DataError, LimitError, ModelError, listing
from ..limits import MAX_CLASSES, MAX_ORDERED_LEVELS
from .survey import Survey

# Either label of such a pair tells what the other is.
_KNOWN_PAIRS = (
    ("0", "1"), ("False", "True"), ("FALSE", "TRUE"), ("false", "true"), ("No", "Yes"), ("NO", "YES"), ("no", "yes"),
)  # fmt: skip
_SUCCESS_WORDS = {
    "yes", "y", "true", "t", "success", "positive", "pos", "+", "1", "case", "cases", "event", "present", "detected",
    "hit", "correct", "pass", "passed", "win", "won", "accept", "accepted", "admit", "admitted", "approved",
}  # fmt: skip
_FAILURE_WORDS = {
    "no", "false", "negative", "neg", "0", "control", "controls", "ctrl", "none", "never", "absent", "censored",
    "healthy", "normal", "placebo",
}  # fmt: skip
_NEGATIONS = ("no", "non", "not", "un", "in", "im", "dis", "never", "without", "didnot")


def failure_and_success(name: str, survey: Survey, success: object) -> tuple[str, ...]:
    levels = _both_labels(name, survey, success)
    if success is not None:
        (position,) = find_levels([label_text(success)], levels)
        if position < 0:
            raise DataError(f"success={success!r} is not a label of {name!r}, which has {listing(levels)}.")
        return levels[::-1] if position == 0 else levels
    return levels[::-1] if name not in survey.listed and first_is_success(*levels) else levels


def classes(name: str, survey: Survey) -> tuple[str, ...]:
    """Those that occur, in their declared or sorted order."""
    return _counted(name, survey.levels(name), "classes", MAX_CLASSES)


def ordered_levels(name: str, survey: Survey, order: Iterable[object] | None, is_ordered: bool) -> tuple[str, ...]:
    """Lowest first, with any that are declared but in no row. `is_ordered` says whether the column's type is."""
    seen = list(survey.counts[name])
    levels = survey.declared.get(name) or seen
    if order is not None:
        levels = [level_name(level) for level in order]
        if len(set(levels)) < len(levels):
            raise ModelError("order= must list each level once, from the lowest to the highest.")
        levels = [level if level in seen else _but_for_rounding(level, set(seen) - set(levels)) for level in levels]
        places = find_levels(seen, levels)
        if stray := [level for level, place in zip(seen, places, strict=True) if place < 0]:
            raise DataError(f"{name!r} has the values {listing(sorted(stray))}, which are not in order=.")
    elif not (survey.declared.get(name) and (is_ordered or name in survey.listed)):
        levels = sorted_levels(levels)
        if not all(NUMBER.fullmatch(level.removesuffix("+")) or level in ("False", "True") for level in levels):
            raise DataError(
                f"The levels of {name!r} have no order: {listing(levels)}. Pass order=[...], from the lowest to the "
                "highest, or make the column an ordered categorical."
            )
    return _counted(name, tuple(levels), "levels", MAX_ORDERED_LEVELS)


def _but_for_rounding(level: str, values: Iterable[str]) -> str:
    """The value that is this number, as 0.3 is 3 * 0.1, or in single precision. If there is none, the level."""
    if not NUMBER.fullmatch(level) or float(level).is_integer():
        return level
    alike = [own for own in values if NUMBER.fullmatch(own) and math.isclose(float(own), float(level), rel_tol=1e-7)]
    return alike[0] if len(alike) == 1 else level


def _counted(name: str, labels: tuple[str, ...], what: str, most: int) -> tuple[str, ...]:
    if len(labels) < 2:
        raise DataError(f"The response {name!r} needs at least two {what}, but has only {listing(labels)}.")
    if len(labels) > most:
        raise LimitError(
            f"The response {name!r} has {len(labels):,} {what}, and the limit is {most}. Merge some, or if it is a "
            "measurement, use linear()."
        )
    return labels


def _both_labels(name: str, survey: Survey, success: object) -> tuple[str, ...]:
    """In their declared or sorted order. One of them may be in no row, if it is known all the same."""
    levels = survey.levels(name)
    fractions = [level for level in levels if NUMBER.fullmatch(level) and float(level) % 1]
    if any(0 < float(level) < 1 or success is None for level in fractions):
        raise DataError(
            f"The response {name!r} holds {listing(fractions, most=4)}, and a fraction is not a label. For shares, "
            "make the response the number of successes, and pass trials= for the number of attempts."
        )
    if len(levels) == 2:
        return levels
    if len(levels) > 2:
        raise DataError(
            f"A Bernoulli response needs exactly two labels, but {name!r} has {len(levels):,}: {listing(levels)}. "
            "Use categorical() for classes, or ordinal() if they have an order. Pass trials= if it counts successes."
        )
    for pair in (tuple(survey.declared.get(name, ())), *_KNOWN_PAIRS):
        names_success = success is None or find_levels([label_text(success)], pair) != [-1]
        if len(pair) == 2 and levels[0] in pair and names_success:
            return pair
    if success is None:
        raise DataError(
            f"A Bernoulli response needs exactly two labels, but {name!r} has 1: {listing(levels)}. "
            "Say which label is the success with success=, or make it a categorical that declares both."
        )
    if level_name(success).casefold() == levels[0].casefold():
        return f"not {levels[0]}", levels[0]
    return levels[0], level_name(success)


def first_is_success(first: str, second: str) -> bool:
    """Whether the words overrule the order, by which the second would be the success."""
    first, second = first.casefold(), second.casefold()
    if NUMBER.fullmatch(first) and NUMBER.fullmatch(second):
        return (first, second) == ("1", "0")
    if _negates(first, second) or _negates(second, first):
        return _negates(second, first)
    return _leaning(first) > _leaning(second)


def _negates(label: str, other: str) -> bool:
    label, other = (re.sub(r"[\W_]", "", text) for text in (label, other))
    return any(label == prefix + other for prefix in _NEGATIONS)


def _leaning(label: str) -> int:
    if label in _SUCCESS_WORDS:
        return 1
    return -1 if label in _FAILURE_WORDS or re.match(r"(no|non|not)[ _-]", label) else 0
