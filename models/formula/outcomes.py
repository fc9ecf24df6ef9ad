"""The two labels of a binary response, and which of them is the success."""

import re

from ..data.labels import find_levels, label_text, level_name
from ..data.tokens import NUMBER
from ..errors import DataError, listing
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


def both_labels(name: str, survey: Survey, success: object) -> tuple[str, ...]:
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
            "Recode it to two, or pass trials= if it counts successes."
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
