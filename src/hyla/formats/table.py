"""Tables as people save them: any common separator, decimal commas, a title above, or a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.text import read_bytes, read_text

SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

# A row is its line in the file and its cells: text, or from a spreadsheet also numbers.
Row: TypeAlias = tuple[int, list[Any]]

_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_TITLE_ROWS = 100
_MISSING = {"", "na", "n/a", "nan", "#n/a", "null", "none", "."}
_SUMMARIES = re.compile(
    r"(grand )?(total|totais|totals|total geral|soma|sum|média|mean|average):?", re.IGNORECASE
)
_WORDS = {"true": "1", "false": "0", "verdadeiro": "1", "falso": "0", "inf": "inf", "-inf": "-inf"}


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} ][0-9]{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?")


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def _tidy(cell: Any) -> Any:
    return " ".join(unicodedata.normalize("NFC", cell).split()) if isinstance(cell, str) else cell


def _number(cell: Any, decimal: str) -> float | None:
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) else None
    text = cell.replace("\N{MINUS SIGN}", "-")
    if _PATTERNS[decimal].fullmatch(text):
        return float(text.replace("," if decimal == "." else ".", "").replace(" ", "").replace(",", "."))
    return float(_WORDS[text.lower()]) if text.lower() in _WORDS else None


@dataclass(frozen=True)
class Table:
    file: str
    separator: str  # empty for a spreadsheet, or for text with one column
    header: Row
    rows: list[Row]

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.header[1] if name != ""]

    def line_of(self, name: str, row: int | None) -> int:
        return self.header[0] if row is None or row >= len(self.rows) else self.rows[row][0]

    def _error(self, name: str, row: int, cause: str, remedy: str) -> InputError:
        return InputError(f"In the column '{name}', {cause}.", remedy, self.file, self.line_of(name, row))

    def numbers(self, name: str) -> Floats:
        """A column, down to its last cell that is not blank. A missing value among them is an error."""
        if self.header[1].count(name) > 1:
            raise InputError(f"Two columns are named '{name}'.", "Rename one.", self.file, self.header[0])
        place = self.header[1].index(name)
        cells = [row[place] if place < len(row) else "" for _, row in self.rows]
        while cells and cells[-1] == "":
            cells.pop()
        for row, cell in enumerate(cells):
            if isinstance(cell, str) and cell.lower() in _MISSING:
                raise self._error(
                    name, row, "a value is missing", "Stan has no missing values: drop the row."
                )

        with_point, with_comma = ([_number(cell, decimal) for cell in cells] for decimal in ".,")
        if None in with_point and None in with_comma:
            likelier = min(with_point, with_comma, key=lambda numbers: numbers.count(None))
            row = likelier.index(None)
            if (with_point[row], with_comma[row]) != (None, None):
                raise self._error(
                    name, row, f"'{cells[row]}' has another decimal mark than the rest", "Use one."
                )
            raise self._error(
                name, row, f"'{cells[row]}' is not a number", "Correct it; code groups as 1, 2, 3."
            )
        if None in with_point or None in with_comma or with_point == with_comma:
            return np.array(with_comma if None in with_point else with_point)

        # Every mark in the column could separate thousands. The separator says what its users mean by one.
        row = next(row for row in range(len(cells)) if with_point[row] != with_comma[row])
        mark = "," if "," in cells[row] else "."
        if (mark == ",") != (self.separator == ";"):
            cause = f"'{cells[row]}' could be {with_point[row]:g} or {with_comma[row]:g}"
            raise self._error(
                name, row, cause, "Save it with no thousands marks, or with one more decimal place."
            )
        return np.array(with_comma if mark == "," else with_point)


def _text_rows(text: str, separator: str, file: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator or "\x1f", skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise InputError(
            f"The table cannot be read ({error}).", "Check its quotes.", file, reader.line_num
        ) from None


def _sheets(path: str | PathLike[str]) -> list[list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = [book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(
            f"The spreadsheet cannot be read ({error}).", "Save it again, or as CSV.", path
        ) from None
    return [[(line, list(cells)) for line, cells in enumerate(sheet, 1)] for sheet in sheets]


def _trimmed(cells: list[Any]) -> list[Any]:
    cells = list(map(_tidy, cells))
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def _as_wanted(name: Any, names: list[Any], wanted: Collection[str]) -> Any:
    """A heading in other capitals stands for the one wanted name that it can mean."""
    alike = [each for each in wanted if each.casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 and alike[0] not in names and len(alike[0]) > 1 else name


def _laid_out(file: str, separator: str, rows: list[Row], wanted: Collection[str]) -> Table | None:
    """The header is the first of the rows that name the most of what is wanted."""
    rows = [(line, cells) for line, row in rows if (cells := _trimmed(row))]
    if not rows:
        return None
    start = max(
        range(min(len(rows), _MOST_TITLE_ROWS)),
        key=lambda row: sum(_as_wanted(cell, [], wanted) in wanted for cell in rows[row][1]),
    )
    (line, names), body = rows[start], rows[start + 1 :]
    names = [_as_wanted(name, names, wanted) for name in names]
    # R's write.table gives its row names no heading. Rows of "146,685" must not be taken for that.
    is_numbered = all(
        len(cells) == len(names) + 1 and cells[0] == str(n) for n, (_, cells) in enumerate(body, 1)
    )
    if body and is_numbered and separator != ",":
        names = ["", *names]
    return Table(file, separator, (line, names), body)


def _overlong(table: Table) -> list[Row]:
    return [row for row in table.rows if len(row[1]) > len(table.header[1])]


def read_table(path: str | PathLike[str], wanted: Collection[str]) -> Table:
    """`wanted` names the columns that the caller hopes for, which settles the separator and the header."""
    file = str(path)
    if Path(path).suffix.lower() in SPREADSHEETS:
        readings = [_laid_out(file, "", rows, wanted) for rows in _sheets(path)]
    else:
        text = read_text(path)
        separators = ["", *(each for each in _SEPARATORS if each in text)]
        readings = [_laid_out(file, each, _text_rows(text, each, file), wanted) for each in separators]

    def merit(table: Table) -> tuple[int, int, int]:
        found = sum(name in table.names for name in wanted)
        return found, -len(_overlong(table)), len(table.names) if not found else 0

    table = max(filter(None, readings), key=merit, default=None)
    if table is None:
        raise InputError("The file is empty.", "Give a table with the names of its columns on top.", file)
    for line, cells in _overlong(table):
        cause = f"The row has {len(cells)} cells, but the header has {len(table.header[1])}."
        raise InputError(cause, "With decimal commas, separate the cells with semicolons.", file, line)
    if not table.rows:
        raise InputError("The table has no rows.", "Put the values under the names.", file, table.header[0])
    line, last = table.rows[-1]
    for place, cell in enumerate(last):
        others = (cells[place] for _, cells in table.rows[:-1] if place < len(cells))
        if _SUMMARIES.fullmatch(str(cell)) and cell not in others:
            raise InputError(
                f"The last row is a summary ('{cell}'), not an observation.", "Delete it.", file, line
            )
    return table
