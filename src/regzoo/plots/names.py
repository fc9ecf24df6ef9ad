"""Users' names as labels: short, distinct, and never read as mathematics."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from regzoo.models.errors import printable


def short(name: object, most: int = 32) -> str:
    """A name on one line. A long one loses its middle, since names often differ only at an end."""
    text = _one_line(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def plain(name: object, most: int = 32) -> str:
    """A short name that Matplotlib will not read as mathematics."""
    return escaped(short(name, most))


def escaped(text: str) -> str:
    return text.replace("$", r"\$")


def distinct(names: Iterable[object], most: int = 32) -> list[str]:
    """Plain labels, no two alike. Long names that differ only in the middle keep that, and lose their ends."""
    texts = [_one_line(name) for name in names]
    labels = [short(text, most) for text in texts]
    for alike in _clashes(labels):
        for at, middle in zip(alike, _differing([texts[at] for at in alike]), strict=True):
            spare = max(most - len(middle) - 2, 0)
            start, end = texts[at][: (spare + 1) // 2], texts[at][len(texts[at]) - spare // 2 :]
            labels[at] = f"{start}…{short(middle, most - 2)}…{end}"
    while clashes := _clashes(labels):
        for alike in clashes:
            for number, at in enumerate(alike, 1):
                labels[at] += f" ({number})"
    return [escaped(label) for label in labels]


def _one_line(name: object) -> str:
    return printable(str(name)).replace("\n", r"\n")


def _clashes(labels: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for at, label in enumerate(labels):
        places[label].append(at)
    return [own for own in places.values() if len(own) > 1]


def _differing(texts: list[str]) -> list[str]:
    """Each without the words that all start and end with."""

    def without_shared_start(texts: list[str]) -> list[str]:
        shared = re.sub(r"[^\W_]{1,8}$", "", os.path.commonprefix(texts))  # noqa: RUF071
        return [text[len(shared) :] for text in texts]

    backwards = [text[::-1] for text in without_shared_start(texts)]
    return [text[::-1] for text in without_shared_start(backwards)]
