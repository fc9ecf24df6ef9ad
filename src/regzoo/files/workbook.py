"""Excel and OpenDocument workbooks."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from regzoo.models.errors import DataError, listing, suggestion, warn

from .body import TAIL_ROWS, column_names, count_footer, has_cells, to_columns, to_table
from .frames import Cells
from .header import HEAD_ROWS, find_header
from .options import Options, option


def read(file: Path, options: Options) -> Cells:
    """The cells of one worksheet."""
    try:
        with file.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheet = book.get_sheet_by_name(_choose_sheet(book, options.sheet), load_merged_cells=False)
        values = sheet.to_python(skip_empty_area=False)[options.skip :]
    except CalamineError as error:
        raise DataError(f"this is not a workbook that can be read ({error}).") from None
    header = find_header([[_text(value) for value in row] for row in values[:HEAD_ROWS]], options.skip)
    width = len(header.names)
    rows = [[_exact_text(value) for value in row] for row in values[header.position + 1 :]]
    del rows[len(rows) - count_footer(rows[-TAIL_ROWS:], width) :]
    columns = to_columns(enumerate(rows), width)
    names = column_names(header.names, [has_cells(column) for column in columns])
    return Cells(to_table(columns, header.names, names))


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None) -> str:
    names = book.sheet_names
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        return names[wanted]
    if wanted is not None:
        if str(wanted) not in names:
            raise DataError(f"there is no sheet {wanted!r}. {suggestion(str(wanted), names)}")
        return str(wanted)
    if len(names) > 1:
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        sheets.sort(key=lambda sheet: min(sheet.height, sheet.width) < 2)  # covers and notes go last
        names = [sheet.name for sheet in sheets if sheet.height] or names[:1]
    if len(names) > 1:
        warn(f"Read sheet {names[0]!r}, not {listing(names[1:])}. For another: {option('sheet', names[1])}.")
    return names[0]


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).strip()


def _exact_text(value: object) -> str:
    """A stored 1.234 gains an exponent, so that it cannot be taken for a typed one with grouped digits."""
    text = _text(value)
    return f"{text}e0" if isinstance(value, float) and "." in text and "e" not in text else text
