"""Writing to the terminal: results on stdout, and everything else on stderr."""

import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from regzoo.models.errors import printable

from .wording import in_flags

_WIDEST_PROSE = 100
_ERASE_LINE = "\r\x1b[K"


def width() -> int:
    """The columns that output may fill."""
    return max(shutil.get_terminal_size((_WIDEST_PROSE, 24)).columns, 40)


def wrapped(text: str, indent: int = 0, hanging: int = 2) -> str:
    """A paragraph that fits the terminal. Words stay whole, since one may be a number or a name."""
    return textwrap.fill(
        printable(text),
        min(width(), _WIDEST_PROSE),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_long_words=False,
        break_on_hyphens=False,
    )


def show(text: str = "", style: str = "") -> None:
    """Print to stdout. As `Text`, nothing in it is taken for markup."""
    if style:
        Console(soft_wrap=True).print(Text(printable(text), style))
    else:
        print(printable(text))


def tell(message: str) -> None:
    """Print one line to stderr."""
    _overwrite_status("")
    print(printable(" ".join(message.splitlines())), file=sys.stderr, flush=True)


@contextmanager
def status(message: str) -> Iterator[None]:
    """A line that lasts as long as the work. It is not animated, so the sampler's bar can replace it."""
    _overwrite_status(message[: width() - 1])
    try:
        yield
    finally:
        _overwrite_status("")


def _overwrite_status(message: str) -> None:
    if sys.stderr.isatty():
        print(_ERASE_LINE + message, end="", file=sys.stderr, flush=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each distinct warning once, as one line with no file name or source."""
    seen = set()

    def show_warning(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            tell(f"Warning: {in_flags(str(message))}")

    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        yield
