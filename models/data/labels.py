"""Labels: how they are spelled, ordered, and matched to the levels that a fit knows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np

from .tokens import NUMBER, TRUTH

# What a trip through a file adds to a whole number or to a day.
_IDLE_ZEROS = re.compile(r"(-?\d+)\.0+|(\d{4}-\d\d-\d\d)[ T]00:00:00(?:\.0+)?")


def label_text(value: object) -> str:
    """The same text for 4 and 4.0, so that a level survives a change of dtype."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def level_name(value: object) -> str:
    """A label without what the eye cannot see: padding, and the choice of Unicode form."""
    return " ".join(normalize("NFC", label_text(value)).split())


def level_key(value: object) -> str:
    """One text for the ways in which programs write one value: True, TRUE and 1, or 4 and 4.0."""
    name = level_name(value)
    if name.casefold() in TRUTH:
        return str(TRUTH[name.casefold()])
    found = _IDLE_ZEROS.fullmatch(name)
    return (found[1] or found[2]) if found else name


def find_levels(labels: Iterable[str], levels: Sequence[str]) -> list[int]:
    """The position of each label among `levels`, or -1. Another spelling counts if it fits only one level."""
    exact = {level: at for at, level in enumerate(levels)}
    labels = list(labels)
    if all(label in exact for label in labels):
        return [exact[label] for label in labels]
    keys = [level_key(level) for level in levels]
    uses = Counter(keys)
    by_key = {key: at for at, key in enumerate(keys) if uses[key] == 1}
    return [exact.get(label, exact.get(level_name(label), by_key.get(level_key(label), -1))) for label in labels]


def same_number(labels: Iterable[str]) -> list[str]:
    """Two labels that only their spelling keeps apart, such as 3.1 and 3.10, if there are any."""
    first: dict[float, str] = {}
    for label in filter(NUMBER.fullmatch, labels):
        other = first.setdefault(float(label), label)
        if other != label and level_key(other) != level_key(label):
            return [other, label]
    return []


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """By value if all are numbers, a top class such as 3+ included, and as text otherwise."""
    levels = sorted(levels)
    if all(NUMBER.fullmatch(level.removesuffix("+")) for level in levels):
        return sorted(levels, key=lambda level: float(level.removesuffix("+")))
    return levels
