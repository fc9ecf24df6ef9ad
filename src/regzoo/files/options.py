"""What a user can say about a file."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass

from regzoo.models.errors import DataError, suggestion

# Marks that can only group digits: space, no-break space, narrow no-break space and two apostrophes.
SPACERS = " \u00a0\u202f'\u2019"


def option(name: str, value: object) -> str:
    """An option as it is typed in Python and on the command line."""
    return f"{name}={value!r} (--{name} {shlex.quote(str(value))})"


@dataclass(frozen=True)
class Options:
    """The arguments of `read_table`. None leaves the choice to the reader."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    skip: int | None = None
    labels: Collection[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", frozenset([self.labels] if isinstance(self.labels, str) else self.labels))
        if self.sep in ("\\t", "tab"):  # a real tab is hard to type in a shell
            object.__setattr__(self, "sep", "\t")
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise DataError(f"The separator must be one character, as in {option('sep', ';')}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"Use {option('decimal', '.')} or {option('decimal', ',')}.")
        if self.thousands not in (None, ".", ",", *SPACERS):
            raise DataError("thousands (--thousands) must be a point, a comma, a space or an apostrophe.")
        if self.decimal is not None and self.decimal == self.thousands:
            raise DataError("decimal (--decimal) and thousands (--thousands) must differ.")
        if self.skip is not None and (not isinstance(self.skip, int) or self.skip < 0):
            raise DataError(f"skip (--skip) counts the lines above the header; it cannot be {self.skip!r}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise DataError(
                f"There is no encoding {self.encoding!r}. Try one such as {option('encoding', 'cp1252')}."
            ) from None

    @property
    def stated_decimal(self) -> str | None:
        """The decimal mark, if it was given or follows from the thousands mark."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")

    def check_labels(self, names: Collection[str]) -> None:
        """Refuse a label column that is not among `names`."""
        for name in sorted(str(name) for name in self.labels if name not in names):
            raise DataError(f"there is no column {name!r} to read as labels. {suggestion(name, filter(None, names))}")
