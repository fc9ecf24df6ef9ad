"""What a report is made of. The template draws each part by its `kind`, and escapes all of its text."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib
import pandas as pd

from regzoo.inference.results.display import as_text
from regzoo.models.errors import LimitError, NoAnswerError
from regzoo.plots.style import detached
from regzoo.reporting.concealing import conceal

type Part = dict[str, Any]

# Text stays text, so that the browser's fonts draw any script; and fixed ids make the page reproducible.
_DRAWING: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "regzoo",
    "svg.image_inline": True,
    "text.usetex": False,
}


def text(words: str, tone: str = "") -> Part:
    """The tone is "good", "bad", "missing" or "small". A finding is "lead", or "lead bad"."""
    return {"kind": "text", "words": words, "tone": tone}


def bullets(items: list[tuple[str, str]]) -> Part:
    """A list, in which each item is a name and what is said of it."""
    return {"kind": "bullets", "entries": items}


def listing(words: str) -> Part:
    return {"kind": "listing", "words": words}


def table(frame: pd.DataFrame, folded: str = "") -> Part:
    """With `folded`, the table hides behind that heading until it is opened."""
    cells = as_text(frame)
    return {
        "kind": "table",
        "columns": list(cells),
        "rows": list(cells.itertuples(name=None)),
        "folded": folded,
    }


def picture(description: str, plot: Callable[..., Any], *args: Any, **options: Any) -> Part:
    try:
        with detached(narrow=True), matplotlib.rc_context(_DRAWING), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure, image = plot(*args, **options).figure, io.BytesIO()
            figure.savefig(image, format="svg", dpi=250, metadata={"Date": None, "Creator": None})
    except (NoAnswerError, LimitError) as error:
        return text(f"{description}: not drawn. {error}", "missing")
    return {
        "kind": "picture",
        "description": description,
        "image": base64.b64encode(image.getvalue()).decode(),
    }


def picture_of_rows(description: str, plot: Callable[..., Any], *args: Any, points: bool, **options: Any) -> Part:
    def concealed() -> Any:
        figure = plot(*args, **options).figure
        conceal(figure, points)
        return figure

    return picture(description, concealed)


def until_refused(parts: Iterable[Part]) -> list[Part]:
    """The parts that can be had, and then the reason why the rest cannot."""
    made = []
    try:
        for part in parts:
            made.append(part)
    except (NoAnswerError, LimitError) as error:
        made.append(text(str(error), "missing"))
    return made
