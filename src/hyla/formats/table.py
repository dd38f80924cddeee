"""Tables as people save them: any common separator, decimal commas, a title above, or a spreadsheet."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.cells import UnclearCell, has_decimal_comma, number, numbers, tidy, unaccented
from hyla.formats.spreadsheet import SPREADSHEETS, read_sheets
from hyla.formats.text import read_text

# A row is its line in the file and its cells: text, or from a spreadsheet also numbers and dates.
Row: TypeAlias = tuple[int, list[Any]]

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS, _ROWS_SAMPLED, _MOST_SUMMARY_ROWS = 100, 1000, 6
_TOTAL = re.compile(r"(grand |sub-?)?(total|totais|totals|total geral|soma|sum):?")
_MEAN = re.compile(r"(media|medias|mean|average):?")
_WITH_UNIT = re.compile(r"([^(\[]*+)(.*[)\]])")
_MARK = re.compile(r"[\W_]")


@dataclass(frozen=True)
class Table:
    file: str
    separator: str  # empty for a spreadsheet, or for text with one column
    header: Row
    rows: list[Row]
    headings: list[str]  # as they are written; the header has them as they are wanted

    @property
    def names(self) -> list[str]:
        return [name for name in self.header[1] if name]

    @cached_property
    def decimal_mark(self) -> str:
        """What a mark before three digits most likely is."""
        sample = (cell for _, cells in self.rows[:_ROWS_SAMPLED] for cell in cells)
        return "," if self.separator == ";" or any(map(has_decimal_comma, sample)) else "."

    def line_of(self, name: str, row: int | None) -> int:
        return self.header[0] if row is None or row >= len(self.rows) else self.rows[row][0]

    def _error(self, name: str, row: int, cause: str, remedy: str) -> InputError:
        return InputError(f"In the column '{name}', {cause}.", remedy, self.file, self.line_of(name, row))

    def cells(self, name: str) -> list[Any]:
        if self.header[1].count(name) > 1:
            raise InputError(f"Two columns are named '{name}'.", "Rename one.", self.file, self.header[0])
        place = self.header[1].index(name)
        return [row[place] if place < len(row) else "" for _, row in self.rows]

    def numbers(self, names: Iterable[str]) -> dict[str, Floats]:
        """Columns with no missing value. Each but the longest may end before the table does."""
        columns = {name: self.cells(name) for name in names}
        if any(cells[-1] != "" for cells in columns.values()):
            columns = {name: _trimmed(cells) for name, cells in columns.items()}
        found = {}
        for name, cells in columns.items():
            try:
                found[name] = numbers(cells, self.decimal_mark)
            except UnclearCell as odd:
                remedy = odd.remedy or "Correct it; code groups as 1, 2, 3."
                raise self._error(name, odd.row, odd.cause, remedy) from None
            for row in np.flatnonzero(np.isnan(found[name])).tolist():
                raise self._error(
                    name, row, "a value is missing", "Stan has no missing values: drop the row."
                )
        return found


def _text_rows(text: str, separator: str, file: str, most: int | None = None) -> list[Row]:
    """Each row with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=separator or "\x1f", skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    try:
        for cells in islice(reader, most):
            # A cell may hold a line break, but one that holds a whole row has swallowed it.
            if most is None and reader.line_num > line and _holds_a_row(cells, separator):
                raise csv.Error
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        if most is None and reader.line_num == line:
            cause = f"A cell has more than {csv.field_size_limit():,} characters."
            raise InputError(cause, "Shorten it, or check that this is a table.", file, line) from None
        if most is None:
            cause = "A quotation mark opens a cell here that is not closed on its line."
            raise InputError(cause, "Close it, or delete it.", file, line) from None
    return rows


def _holds_a_row(cells: list[str], separator: str) -> bool:
    return any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells)


def _trimmed(cells: list[Any]) -> list[Any]:
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def unit_of(heading: str) -> str:
    found = _WITH_UNIT.fullmatch(heading)
    return found[2].strip(" ([)]") if found else ""


def _spellings(heading: str) -> list[str]:
    found = _WITH_UNIT.fullmatch(heading)
    return [heading, found[1].rstrip()] if found else [heading]


def _outline(name: str) -> str:
    """What a name shares with every heading that it could mean."""
    return _MARK.sub(" ", unaccented(name).casefold())


def _could_mean(name: str, heading: str) -> bool:
    """Of two with one outline. In the name, a dot, a blank or an underscore stands for any mark."""
    if len(name) == 1:  # in Stan, n and N are often both in use
        return name == heading
    letters = zip(unaccented(name).casefold(), unaccented(heading).casefold(), strict=True)
    return all(ours == theirs or ours in "._ " for ours, theirs in letters)


def as_wanted(headings: Sequence[str], wanted: Collection[str]) -> list[str]:
    """The one heading that differs from a wanted name only in capitals, accents, blanks or a unit takes it.

    R's read.csv turns blanks and brackets into dots, so formulas written for R have those.
    """
    names, present, taken = list(headings), set(headings), set(wanted)
    lacking = [name for name in wanted if name not in present]
    candidates = defaultdict(list)
    for place, heading in enumerate(headings if lacking else ()):
        for spelling in _spellings(heading):
            candidates[_outline(spelling)].append((place, spelling))
    for name in lacking:
        alike = {
            place
            for place, spelling in candidates[_outline(name)]
            if names[place] not in taken and _could_mean(name, spelling)
        }
        if len(alike) == 1:
            names[alike.pop()] = name
    return names


def _headings(cells: list[Any]) -> list[str]:
    return [f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in cells]


def _without_footnotes(body: list[Row], width: int) -> list[Row]:
    """Footnotes are lone cells of text at the end, below an empty row."""
    end = kept = len(body)
    while end > 1 and width > 1 and len(body[end - 1][1]) == 1 and number(body[end - 1][1][0]) is None:
        end -= 1
        kept = end if body[end][0] > body[end - 1][0] + 1 else kept
    return body[:kept]


def _laid_out(file: str, separator: str, rows: list[Row], wanted: Collection[str]) -> Table | None:
    """The header is the widest of the rows that name the most of what is wanted."""
    rows = [(line, cells) for line, row in rows if (cells := _trimmed(list(map(tidy, row))))]
    if not rows:
        return None

    def merit(row: int) -> tuple[int, int]:
        return len(set(as_wanted(_headings(rows[row][1]), wanted)).intersection(wanted)), len(rows[row][1])

    start = max(range(min(len(rows), _MOST_TITLE_ROWS)), key=merit)
    if not merit(start)[0]:
        # Nothing wanted is there. For the message, take the first row that is as wide as most.
        start = next(row for row, (_, cells) in enumerate(rows) if len(cells) >= len(rows[len(rows) // 2][1]))
    names, body = _headings(rows[start][1]), rows[start + 1 :]
    # R's write.table gives its row names no heading. Rows of "146,685" must not be taken for that.
    is_numbered = all(
        len(cells) == len(names) + 1 and cells[0] == str(n) for n, (_, cells) in enumerate(body, 1)
    )
    if body and is_numbered and separator != ",":
        names = ["", *names]
    return Table(
        file,
        separator,
        (rows[start][0], as_wanted(names, wanted)),
        _without_footnotes(body, len(names)),
        names,
    )


def _overlong(table: Table) -> list[Row]:
    return [row for row in table.rows if len(row[1]) > len(table.header[1])]


def _likeliest(readings: Iterable[Table | None], wanted: Collection[str], file: str) -> Table:
    def merit(table: Table) -> tuple[int, int, int]:
        found = len(set(wanted).intersection(table.names))
        return found, -len(_overlong(table)), len(table.names) if not found else 0

    # Blanks separate cells only where no other mark does: "Altura (cm),Peso (kg)" has two columns.
    plausible = (
        table
        for table in readings
        if table and not (table.separator == " " and set(_SEPARATORS) & set("".join(table.names)))
    )
    table = max(plausible, key=merit, default=None)
    if table is None:
        raise InputError("The file is empty.", "Give a table with the names of its columns on top.", file)
    return table


def _holds_a_mean(table: Table, row: int) -> bool:
    for place, cell in enumerate(table.rows[row][1]):
        column = (
            number(cells[place], table.decimal_mark) for _, cells in table.rows[:row] if place < len(cells)
        )
        values = np.array([each for each in column if each is not None and np.isfinite(each)])
        found = number(cell, table.decimal_mark)
        if found is not None and len(values) > 2 and abs(found - values.mean()) < 0.05 * values.std():
            return True
    return False


def _refuse_summaries(table: Table) -> None:
    """A level can be called "média" too, so a row of that name must also hold a column's mean."""
    for row in range(max(len(table.rows) - _MOST_SUMMARY_ROWS, 1), len(table.rows)):
        line, cells = table.rows[row]
        for place, cell in enumerate(cells):
            word = unaccented(str(cell)).casefold()
            if not (_TOTAL.fullmatch(word) or (_MEAN.fullmatch(word) and _holds_a_mean(table, row))):
                continue
            if sum(place < len(other) and other[place] == cell for _, other in table.rows) == 1:
                cause = f"The row is a summary ('{cell}'), not an observation."
                raise InputError(
                    cause, "Delete it and any like it, or else rename that cell.", table.file, line
                )


def _only_sheet(path: str | PathLike[str], wanted: Collection[str]) -> Table:
    tables = {
        name: _laid_out(str(path), "", list(enumerate(rows, 1)), wanted)
        for name, rows in read_sheets(path).items()
    }
    table = _likeliest(tables.values(), wanted, str(path))
    found = set(wanted).intersection(table.names)
    rivals = {
        name: each
        for name, each in tables.items()
        if each and each.rows and found and found <= set(each.names)
    }
    if any(list(map(each.cells, found)) != list(map(table.cells, found)) for each in rivals.values()):
        cause = f"The sheets {', '.join(map(repr, rivals))} all have the columns that the model needs."
        raise InputError(cause, "Save the one that you mean as a file by itself.", path)
    return table


def read_table(path: str | PathLike[str], wanted: Collection[str], text: str | None = None) -> Table:
    """`wanted` names the columns that the caller hopes for, which settles the separator and the header.

    `text` is that of a file which the caller has read already: a pipe cannot be read again.
    """
    file = str(path)
    if Path(path).suffix.lower() in SPREADSHEETS:
        table = _only_sheet(path, wanted)
    else:
        text = read_text(path) if text is None else text
        separators = ["", *(each for each in _SEPARATORS + " " if each in text)]
        heads = (
            _laid_out(file, each, _text_rows(text, each, file, _ROWS_SAMPLED), wanted) for each in separators
        )
        separator = _likeliest(heads, wanted, file).separator
        table = _likeliest(
            [_laid_out(file, separator, _text_rows(text, separator, file), wanted)], wanted, file
        )
    for line, cells in _overlong(table):
        cause = f"The row has {len(cells)} cells, but the header has {len(table.header[1])}."
        raise InputError(cause, "With decimal commas, separate the cells with semicolons.", file, line)
    if not table.rows and set(wanted) & set(table.names):
        raise InputError("The table has no rows.", "Put the values under the names.", file, table.header[0])
    _refuse_summaries(table)
    return table
