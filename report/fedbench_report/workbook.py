"""A workbook's sheet as CSV, for fedbench's table reader."""

import csv
import io
from pathlib import Path
from typing import Any

import openpyxl

from .errors import InputError

MOST_ROWS = 2_000_000
MOST_BYTES = 1 << 30


def _has_cells(sheet: Any) -> bool:
    return any(cell is not None for row in sheet.iter_rows(values_only=True) for cell in row)


def _chosen_sheet(book: Any, name: str) -> Any:
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state too few rows.
    filled = {sheet.title: sheet for sheet in book.worksheets if _has_cells(sheet)}
    if name in filled:
        return filled[name]
    if not name and len(filled) == 1:
        return next(iter(filled.values()))
    if not filled:
        raise InputError("the workbook is empty")
    raise InputError(f"name one sheet with --set data.sheet=NAME; there are: {', '.join(filled)}")


def sheet_as_csv(file: Path, name: str) -> str:
    """A formula gives the value that was saved with it."""
    text = io.StringIO()
    try:
        sheet = _chosen_sheet(openpyxl.load_workbook(file, read_only=True, data_only=True), name)
        writer = csv.writer(text, lineterminator="\n")
        width = 0
        for number, row in enumerate(sheet.iter_rows(values_only=True)):
            if number >= MOST_ROWS or text.tell() > MOST_BYTES:
                raise InputError(f"the sheet is past the limit of {MOST_ROWS} rows, or of 1 GiB")
            width = max(width, len(row))
            writer.writerow([*row, *[None] * (width - len(row))])
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on the errors of zipfile and of its XML parser.
        raise InputError(f"not a workbook that can be read: {error}") from error
    return text.getvalue()
