"""The look that all plots share. It is set on each artist, so Matplotlib's settings stay the user's."""

import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from regzoo.models.errors import printable
from regzoo.models.types import Array

# Keyword arguments for an artist.
type Look = dict[str, Any]

# Okabe and Ito's palette. The likelihood has the colour of its peak, the MLE.
COLORS: Mapping[str, str] = MappingProxyType(
    {
        "mle": "#E69F00",
        "map": "#D55E00",
        "closed_form": "#009E73",
        "laplace": "#000000",
        "posterior": "#0072B2",
        "prior": "#CC79A7",
        "likelihood": "#E69F00",
        "data": "#3B4148",
    }
)
# Shapes repeat what colours say, for print and for eyes that see no colour.
MARKERS = {"mle": "s", "map": "D", "closed_form": "o", "laplace": "o", "posterior": "o"}
LINES = {"mle": "--", "map": "-", "closed_form": "-", "laplace": ":", "posterior": "-"}
# For terms and chains, which must not be taken for answers: from Paul Tol's muted palette.
SERIES = ("#332288", "#44AA99", "#882255", "#999933", "#AA4499", "#117733", "#CC6677", "#6699CC")
INK, MUTED, FAINT = "#22272E", "#66707A", "#C9CED4"
MOST_POINTS = 3000
# The id of each artist that draws a point for each row.
ROWS = "rows"

_DETACHED = ContextVar("detached", default=False)


@contextmanager
def detached() -> Iterator[None]:
    """Make figures that pyplot never hears of, which need no backend and no closing."""
    token = _DETACHED.set(True)
    try:
        yield
    finally:
        _DETACHED.reset(token)


def new_figure(width: float, height: float) -> Figure:
    layout = ConstrainedLayoutEngine(w_pad=0.09, h_pad=0.06)
    if _DETACHED.get():
        return Figure((width, height), layout=layout)
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout=layout)


def panel(ax: Axes | None, width: float = 6.8, height: float = 4.4) -> Axes:
    """The user's axes or new ones, styled."""
    ax = new_figure(width, height).add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(which="both", color=FAINT, labelcolor=INK, labelsize=8.5)
    ax.grid(False)
    return ax


def panels(count: int, columns: int, width: float, height: float) -> list[Axes]:
    """A new grid, given the size of one panel, with room for a legend and a caption."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(max(width * columns, 6.0), height * rows + 0.8)
    return [panel(figure.add_subplot(rows, columns, at + 1)) for at in range(count)]


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def short(name: object, most: int = 32) -> str:
    """A name on one line. A long one loses its middle, since names often differ only at an end."""
    text = printable(str(name)).replace("\n", r"\n")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def plain(name: object, most: int = 32) -> str:
    """A short name that Matplotlib will not read as mathematics."""
    return _escaped(short(name, most))


def _escaped(text: str) -> str:
    return text.replace("$", r"\$")


def _wrapped(text: str, inches: float) -> str:
    return _escaped(textwrap.fill(text, max(int(inches * 15.5), 24)))


def label(ax: Axes, x: str = "", y: str = "", title: str = "", note: str = "") -> None:
    """Name the axes. The note goes underneath in small print, and is the only text that is escaped here."""
    ax.set_xlabel(x, color=INK, fontsize=9.5)
    ax.set_ylabel(y, color=INK, fontsize=9.5)
    if title:
        ax.set_title(title, loc="left", color=INK, fontsize=10.5, fontweight="bold")
    if note.strip():
        inches = ax.get_position().width * figure_of(ax).get_figwidth()
        ax.annotate(
            _wrapped(note.strip(), inches), (0, 0), (0, -6), xycoords=("axes fraction", ax.xaxis.label),
            textcoords="offset points", va="top", color=MUTED, fontsize=8, annotation_clip=False, gid="note",
        )  # fmt: skip


def caption(figure: Figure, note: str) -> None:
    """Small print under all the panels."""
    text = _wrapped(note.strip(), figure.get_figwidth())
    figure.supxlabel(text, x=0.01, ha="left", color=MUTED, fontsize=8, gid="note")


def legend(owner: Axes | Figure, **placement: Any) -> None:
    """One entry for each label. A figure's legend goes above its panels."""
    entries: dict[str, Any] = {}
    for ax in owner.axes if isinstance(owner, Figure) else [owner]:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if isinstance(owner, Figure):
        placement = {"loc": "outside upper left", "ncols": int(owner.get_figwidth() / 1.5)} | placement
    if entries:
        look: Look = {"fontsize": 8.5, "labelcolor": INK, "edgecolor": "none", "framealpha": 0.8}
        owner.legend(list(entries.values()), list(entries), **look, **placement)


def drawn_rows(count: int) -> tuple[Array, str]:
    """The positions of the rows to draw, always the same ones, and a sentence if they are not all."""
    if count <= MOST_POINTS:
        return np.arange(count), ""
    chosen = np.sort(np.random.default_rng(0).choice(count, MOST_POINTS, replace=False))
    return chosen, f"Points are a random {MOST_POINTS:,} of the {count:,} rows."


def points(ax: Axes, x: Array, y: Array, **look: Any) -> None:
    """Rows of data, smaller and fainter as there are more."""
    size, alpha = (22, 0.75) if len(x) < 100 else (11, 0.45) if len(x) < 1000 else (6, 0.25)
    usual: Look = {"s": size, "alpha": alpha, "linewidths": 0, "rasterized": len(x) > 500, "gid": ROWS}
    usual["color"] = COLORS["data"]
    ax.scatter(x, y, **(usual | look))
