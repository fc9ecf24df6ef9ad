"""The look that all plots share. It is set on each artist, so Matplotlib's settings stay the user's."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from regzoo.models.errors import NoAnswerError
from regzoo.models.types import Array

from .names import distinct, escaped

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
MOST_PANELS = 24
# The id of each artist that draws a point for each row.
ROWS = "rows"

# At this width, in inches, the text of a figure that fills a phone's screen is as large as its small print.
NARROW = 3.6

_DETACHED = ContextVar("detached", default=False)
_NARROWED = ContextVar("narrowed", default=False)


class Sheet(Figure):
    """A notebook shows a cell's last value, and then each figure that is still open. This one is shown once."""

    def _repr_mimebundle_(self, **_: Any) -> None:
        from matplotlib import pyplot

        if "inline" in pyplot.get_backend():
            pyplot.close(self)


@contextmanager
def detached(narrow: bool = False) -> Iterator[None]:
    """Make figures that pyplot never hears of, which need no backend and no closing. Narrow ones suit a phone."""
    was_detached, was_narrowed = _DETACHED.set(True), _NARROWED.set(narrow)
    try:
        yield
    finally:
        _DETACHED.reset(was_detached)
        _NARROWED.reset(was_narrowed)


def new_figure(width: float, height: float) -> Figure:
    layout = ConstrainedLayoutEngine(w_pad=0.09, h_pad=0.06)
    if _NARROWED.get():
        width = NARROW
    if _DETACHED.get():
        return Figure((width, height), layout=layout)
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout=layout, FigureClass=Sheet)


def is_narrow() -> bool:
    return _NARROWED.get()


def tick_names(names: Iterable[object], most: int = 32) -> list[str]:
    """Distinct labels that leave room for the plot beside them."""
    return distinct(names, min(most, 22) if is_narrow() else most)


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
    if is_narrow():
        columns = min(columns, 2 if width < 3 else 1)
    rows = -(-count // columns)
    figure = new_figure(max(width * columns, 6.0), height * rows + 0.8)
    return [panel(figure.add_subplot(rows, columns, at + 1)) for at in range(count)]


def own_panels(count: int, ax: Axes | None, choose: str, width: float, height: float) -> list[Axes]:
    """The user's one panel, or a new grid. `choose` names the options that pick fewer."""
    if count > (MOST_PANELS if ax is None else 1):
        where = "one figure" if ax is None else "ax="
        raise NoAnswerError(f"{count:,} panels are too many for {where}. Choose fewer with {choose}.")
    return panels(count, 2 if count == 4 else 3, width, height) if ax is None else [panel(ax)]


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _wrapped(text: str, inches: float) -> str:
    return escaped(textwrap.fill(text, max(int(inches * 15.5), 24)))


def _refilled(label: str, width: int) -> str:
    """A break must not come between a dollar sign and its escape."""
    return escaped(textwrap.fill(label.replace(r"\$", "$"), width))


def label(ax: Axes, x: str = "", y: str = "", title: str = "", note: str = "") -> None:
    """Name the axes. The note goes underneath in small print, and is the only text that is escaped here."""
    ax.set_xlabel(x, color=INK, fontsize=9.5)
    ax.set_ylabel(y, color=INK, fontsize=9.5)
    if is_narrow() and len(figure_of(ax).axes) == 1:
        # Beside long tick labels, the axes alone may be too narrow for the text.
        ax.set_xlabel(_refilled(x, 34), loc="center" if y else "right")
        if title:
            figure_of(ax).suptitle(_refilled(title, 38), x=0.02, ha="left", color=INK, size=10, weight="bold")
        if note.strip():
            caption(figure_of(ax), note)
        return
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
    if is_narrow() and isinstance(owner, Axes):
        placement = {"loc": "lower left", "bbox_to_anchor": (-0.12, 1.0)}
        placement["ncols"] = 2 if max(map(len, entries), default=0) < 20 else 1
        if owner.child_axes:  # a second axis is in the way
            placement |= {"loc": "upper left", "bbox_to_anchor": (-0.12, -0.25)}
    elif isinstance(owner, Figure):
        placement = {"loc": "outside upper left", "ncols": int(owner.get_figwidth() / 1.5)} | placement
    if entries:
        look: Look = {"fontsize": 8.5, "labelcolor": INK, "edgecolor": "none", "framealpha": 0.8}
        owner.legend(list(entries.values()), list(entries), **look, **placement)


def name_rows(ax: Axes, names: list[str], room: int) -> None:
    """A striped row for each name, from the top, with room for so many."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(room - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    for row in range(0, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=FAINT, alpha=0.18, lw=0, zorder=0)


def name_levels(ax: Axes, levels: pd.Index) -> None:
    """Along the x axis, as far as there is room."""
    ax.use_sticky_edges = False
    if len(levels) > (18 if is_narrow() else 40):
        ax.set_xticks([])
        return
    crowded = sum(len(str(level)) + 1 for level in levels) > (30 if is_narrow() else 60)
    slant: Look = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(levels)), distinct(levels, 20), **slant)


def spread_out(labels: pd.Series, width: float = 0.22) -> Array:
    """A place on the x axis for each row, near its level's."""
    return labels.cat.codes.to_numpy() + np.random.default_rng(0).uniform(-width, width, len(labels))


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


def responses(ax: Axes, x: Any, y: Array, censoring: Array | None, colors: Array | None = None, **look: Any) -> None:
    """As `points`, with a hollow triangle for a censored row, which points to where its value lies."""
    across, colors = np.asarray(x), np.full(len(y), COLORS["data"]) if colors is None else colors
    sides = np.zeros(len(y)) if censoring is None else censoring
    seen = sides == 0
    points(ax, across[seen], y[seen], color=colors[seen], **look)
    for side, marker, name in ((-1, "v", "Censored from the left"), (1, "^", "Censored from the right")):
        if (own := sides == side).any():
            hollow: Look = {"color": None, "facecolors": "none", "edgecolors": colors[own], "linewidths": 0.7}
            points(ax, across[own], y[own], marker=marker, label=name, **hollow, **look)
