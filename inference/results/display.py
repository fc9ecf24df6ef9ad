"""Results as a title, tables and notes, in a terminal and in a notebook."""

import textwrap
from abc import ABC, abstractmethod
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.errors import printable
from regzoo.models.model import Model

_MOST_ROWS = 60


def number(value: Any) -> str:
    """Four digits, with an exact zero as 0 and no answer as a dash."""
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else "0" if value == 0 else f"{value:#.4g}"


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell and label as printable text."""

    def label(value: Any) -> Any:
        return printable(value).replace("\n", r"\n") if isinstance(value, str) else value

    cells = {name: column.map("{:.3f}".format if name == "r_hat" else number) for name, column in table.items()}
    return pd.DataFrame(cells, table.index).rename(index=label, columns=label)


class Displayed(ABC):
    model: Model

    @abstractmethod
    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        """What this is, its tables, and sentences about them."""

    def _title(self, what: str) -> str:
        success = f", for {self.model.targets[0]} = {self.model.success}" if self.model.success else ""
        return f"{what}: {self.model.name}, {self.model.n:,} rows{success}"

    def __repr__(self) -> str:
        what, tables, notes = self.contents()
        parts = [as_text(table).to_string(max_rows=_MOST_ROWS, index_names=False) for table in tables]
        prose = "\n".join(textwrap.fill(printable(note), 96) for note in notes)
        return "\n\n".join(part for part in (printable(self._title(what)), *parts, prose) if part)

    def _repr_html_(self) -> str:
        what, tables, notes = self.contents()
        parts = [as_text(table).to_html(max_rows=_MOST_ROWS, index_names=False, border=0) for table in tables]
        html = "".join([f"<p><b>{escape(self._title(what))}</b></p>", *parts, *(f"<p>{escape(n)}</p>" for n in notes)])
        # A notebook would typeset a name between dollar signs, unless each is in an element of its own.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html.replace("$", "<span>$</span>")}</div>'
