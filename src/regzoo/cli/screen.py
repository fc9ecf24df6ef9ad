"""Models and tables, laid out for the width of the terminal. No name or number is ever cut."""

from collections.abc import Iterable, Iterator

import pandas as pd
from rich.cells import cell_len

from regzoo.inference.results.display import as_text
from regzoo.inference.results.effects import smooth_terms
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.model import Model
from regzoo.reporting.measures import smoothness_to_show

from . import terminal
from .questions import Findings
from .wording import in_flags

type Column = list[str]  # the lines of the heading, and then the cells

_HEADING_LINES = 2


def model_paragraphs(model: Model) -> tuple[str, str, list[str]]:
    """The heading, statements and notes of the printed model, with its own line breaks undone."""
    heading, statements, notes = str(model).split("\n\n")
    return heading.replace("\n  ", " "), statements, notes.replace("\n    ", " ").splitlines()


def show_model(model: Model) -> None:
    heading, statements, notes = model_paragraphs(model)
    terminal.show(terminal.wrapped(heading), "bold")
    terminal.show()
    show_statements(statements)
    terminal.show()
    for note in notes:
        terminal.show(terminal.wrapped(note.strip(), indent=2))


def show_statements(statements: str) -> None:
    for line in statements.splitlines():
        terminal.show(terminal.wrapped(line, hanging=8))


def show_answers(comparison: Comparison) -> None:
    for table in comparison.contents()[1]:
        show_table(table)
    if smooth_terms(comparison.model):
        terminal.show()
        show_table(smoothness_to_show(comparison))


def show_findings(findings: Findings) -> None:
    for title, table in (("Contrasts", findings.contrasts), ("Slopes", findings.slopes)):
        if table is not None:
            terminal.show(f"{title}, averaged over the rows, with 89% intervals", "bold")
            show_table(table.set_axis([": ".join(map(str, row)) for row in table.index.to_frame().to_numpy()]))
            terminal.show()
    if findings.r2 is not None:
        for target, fitted, held_out in findings.r2.itertuples():
            which = f" of {target}" if len(findings.r2) > 1 else ""
            unseen = "" if pd.isna(held_out) else f", and {held_out:z.3f} by leave-one-out"
            terminal.show(terminal.wrapped(f"R²{which}: {fitted:z.3f}{unseen}."))


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        terminal.show(terminal.wrapped(in_flags(note)))


def show_table(table: pd.DataFrame) -> None:
    text = as_text(table)
    labels = [""] * _HEADING_LINES + [str(label) for label in text.index]
    columns = [[*_heading(str(name)), *map(str, cells)] for name, cells in text.items()]
    # Labels give way first: one that is too long gets a line to itself.
    room = terminal.width() - sum(_width(column) + 1 for column in columns)
    margin = min(_width(labels), max(room, 12))
    for at, group in enumerate(_groups(columns, terminal.width() - margin)):
        widths = [_width(column) for column in group]
        gap = 2 if margin + sum(widths) + 2 * len(group) <= terminal.width() else 1
        lines = [
            _line(label, margin, cells, [width + gap for width in widths])
            for label, *cells in zip(labels, *group, strict=True)
        ]
        terminal.show(("\n" if at else "") + "\n".join(filter(None, lines[:_HEADING_LINES])), "bold")
        terminal.show("\n".join(lines[_HEADING_LINES:]))


def _heading(name: str) -> list[str]:
    """Two short lines, since a heading is often wider than its numbers."""
    above, _, below = name.strip().replace("gap/", "gap/ ").rpartition(" ")
    return [above, below]


def _width(column: Column) -> int:
    return max(map(cell_len, column))


def _groups(columns: list[Column], room: int) -> Iterator[list[Column]]:
    """The columns, in as few tables as fit."""
    group: list[Column] = []
    for column in columns:
        if group and sum(_width(each) + 1 for each in [*group, column]) > room:
            yield group
            group = []
        group.append(column)
    yield group


def _line(label: str, margin: int, cells: list[str], widths: list[int]) -> str:
    numbers = "".join(" " * (width - cell_len(cell)) + cell for cell, width in zip(cells, widths, strict=True))
    spare = margin - cell_len(label)
    return (label + (" " * spare if spare >= 0 else "\n" + " " * margin) + numbers).rstrip()
