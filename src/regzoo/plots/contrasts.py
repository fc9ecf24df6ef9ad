"""Contrasts, slopes and averages, a row each."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from regzoo.inference.questions import averages
from regzoo.models.errors import ModelError

from .forest import MOST_ROWS
from .holding import response_name
from .inputs import Result, fit_of, kind_of
from .names import plain
from .style import COLORS, MUTED, label, name_rows, panel, tick_names


def contrast(
    source: Result | pd.DataFrame, x: str | None = None, *args: Any, ax: Axes | None = None, **options: Any
) -> Axes:
    """Each contrast with its interval, beside the line of no difference.

    Args:
        source: Any result, or the table that `regzoo.contrast`, `regzoo.slopes` or `regzoo.average` returns.
        x: With a result, the input to contrast.
        *args: With a result, as in `regzoo.contrast`.
        ax: Where to draw.
        **options: With a result, as in `regzoo.contrast`: `values`, `by`, `kind`, `prob` and the rest.
    """
    if isinstance(source, pd.DataFrame):
        if x is not None or options or not {"mean", "lower", "upper"} <= set(source):
            raise ModelError("Pass a result and an input, or alone a table from contrast(), slopes() or average().")
        table, color, title, note = source, COLORS["posterior"], "", "Lines are the table's intervals."
        response = "the prediction"
    else:
        fit = fit_of(source)
        if x is None:
            raise ModelError("Name the input to contrast, as in plots.contrast(fit, 'treatment').")
        table, color, title = averages.contrast(fit, x, *args, **options), COLORS[kind_of(fit)], plain(x, 50)
        note = f"Lines are {100 * options.get('prob', 0.89):g}% intervals."
        in_own_units = len(fit.model.targets) == 1 and options.get("units") != "original"
        response = response_name(fit.model, 0) if in_own_units else "the prediction"
    if not 0 < len(table) <= MOST_ROWS:
        raise ModelError(f"There are {len(table):,} rows, and a plot takes 1 to {MOST_ROWS}. Choose some with values=.")

    ax, rows = panel(ax, 6.8, 1.5 + 0.27 * len(table)), np.arange(len(table))
    name_rows(ax, tick_names(_row_names(table.index), 48), len(table))
    what, no_change = _measure(table.index)
    if no_change is not None:
        ax.axvline(no_change, color=MUTED, lw=0.8, gid="no change")
    ax.hlines(rows, table["lower"], table["upper"], color=color, lw=2, gid="intervals")
    ax.plot(table["mean"].to_numpy(), rows, "o", color=color, ms=5, gid="means")
    label(ax, f"{what} {response}", title=title, note=note)
    return ax


def _row_names(index: pd.Index) -> list[str]:
    def part(name: Any, value: Any) -> str:
        return str(value) if name in (None, "contrast", "input", "target") else f"{name} = {value}"

    return [", ".join(map(part, index.names, row)) for row in index.to_frame().itertuples(index=False)]


def _measure(index: pd.Index) -> tuple[str, float | None]:
    """What the rows are, and the value that means no change."""
    if index.names[0] == "input":
        return "average slope of", 0.0
    if index.names[0] != "contrast":
        return "average of", None
    # Levels with a sign in them are in brackets, so the sign outside all brackets is the contrast's own.
    is_ratio = " / " in re.sub(r"\([^()]*\)", "", index.get_level_values(0)[0])
    return ("ratio for", 1.0) if is_ratio else ("average difference in", 0.0)
