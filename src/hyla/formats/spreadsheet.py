"""The cells of a workbook's sheets."""

import io
import zipfile
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from hyla.core.errors import InputError
from hyla.formats.text import MOST_BYTES, read_bytes

SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

# The reader has the same limit, but for each sheet and from its first value, not from A1.
_MOST_CELLS = 100_000_000
_SAVE_AGAIN = "Save it again, or as CSV."
_SAVE_LESS = "Copy just the table, without any stray cell far from it, to a new file."


def _unmerged(
    rows: list[list[Any]], merges: Iterable[tuple[tuple[int, int], tuple[int, int]]]
) -> list[list[Any]]:
    """A cell that is merged downwards, such as a site beside its samples, belongs to each of those rows."""
    for (top, column), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(cell != "" for cell in row):
                row[column] = rows[top][column]
    return rows


def _check_unpacked_size(data: bytes, path: str | PathLike[str]) -> None:
    if not data.startswith(b"PK"):  # An .xls file is not zipped.
        return
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(part.file_size for part in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError("The spreadsheet is damaged.", _SAVE_AGAIN, path) from None
    if size > MOST_BYTES:
        cause = f"The spreadsheet unpacks to more than {MOST_BYTES // 10**6:,} MB."
        raise InputError(cause, _SAVE_LESS, path)


def read_sheets(path: str | PathLike[str]) -> dict[str, list[list[Any]]]:
    """The rows of each sheet, from A1. An error such as #DIV/0! is its text, as in a CSV file."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    data = read_bytes(path)
    _check_unpacked_size(data, path)
    has_merges = Path(path).suffix.lower() != ".ods"  # The reader does not report them in that format.
    sheets, cells = {}, 0
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            last_row, last_column = sheet.end or (0, 0)
            if (cells := cells + (last_row + 1) * (last_column + 1)) > _MOST_CELLS:
                raise InputError(f"The sheets span more than {_MOST_CELLS:,} cells.", _SAVE_LESS, path)
            rows = [
                [cell.value if isinstance(cell, CellError) else cell for cell in row]
                for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
            ]
            sheets[name] = _unmerged(rows, sheet.merged_cell_ranges if has_merges else [])
    except CalamineError as error:
        remedy = _SAVE_LESS if "limit" in str(error) else _SAVE_AGAIN
        raise InputError(f"The spreadsheet cannot be read ({error}).", remedy, path) from None
    return sheets
