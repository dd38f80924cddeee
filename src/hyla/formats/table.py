"""A table of observations, whose columns are asked for by name."""

import gc
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from os import PathLike
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.cells import MISSING, SPREADSHEET_ERROR, UnclearCell, is_number, numbers
from hyla.formats.delimited import BLANK, SEPARATORS
from hyla.formats.headings import as_wanted
from hyla.formats.layout import Layout, as_headings, extent, read_layout, second_header
from hyla.formats.passed_over import note_layout
from hyla.formats.summary_rows import refuse_summary_rows


@dataclass(frozen=True)
class Table:
    layout: Layout
    columns: list[str]  # These are the headings, spelled as they are wanted.

    @property
    def names(self) -> list[str]:
        return [name for name in self.columns if name]

    @property
    def respelled(self) -> dict[str, str]:
        """The heading of each column that is wanted under another spelling."""
        pairs = zip(self.columns, self.layout.headings, strict=True)
        return {name: heading for name, heading in pairs if name != heading}

    def line_of(self, name: str, row: int | None) -> int:
        rows = self.layout.rows
        return self.layout.header_line if row is None or row >= len(rows) else rows[row][0]

    def _error(self, name: str, row: int, cause: str, remedy: str) -> InputError:
        line = self.line_of(name, row)
        return InputError(f"In the column '{name}', {cause}.", remedy, self.layout.file, line)

    def cells(self, name: str) -> list[Any]:
        if self.columns.count(name) > 1:
            cause = f"Two columns are named '{name}'."
            raise InputError(cause, "Rename one.", self.layout.file, self.layout.header_line)
        return self.layout.column(self.columns.index(name))

    def numbers(self, names: Iterable[str], allows_missing: bool = False) -> dict[str, Floats]:
        """Columns with no missing value. Each but the longest may end before the table does.

        With `allows_missing` all have the table's length, and NaN where a cell is empty or NA.
        """
        columns = {name: self.cells(name) for name in names}
        if not allows_missing and any(cells[-1] != "" for cells in columns.values()):
            columns = {name: cells[: extent(cells)] for name, cells in columns.items()}
        found = {}
        for name, cells in columns.items():
            try:
                found[name] = numbers(cells, self.layout.decimal_mark)
            except UnclearCell as odd:
                remedy = odd.remedy or "Correct it; code groups as 1, 2, 3."
                raise self._error(name, odd.row, odd.cause, remedy) from None
            for row in np.flatnonzero(np.isnan(found[name]) & (not allows_missing)).tolist():
                remedy = "Stan has no missing values: drop the row."
                raise self._error(name, row, "a value is missing", remedy)
        return found


def _places(wanted: Collection[str], headings: list[str]) -> list[int]:
    place_of = {name: place for place, name in enumerate(as_wanted(headings, wanted))}
    return [place_of[name] for name in dict.fromkeys(wanted) if name in place_of]


def _refuse_second_header(layout: Layout, wanted: Collection[str]) -> None:
    headings = {heading for heading in layout.headings if heading and not is_number(heading)}
    found = len(_places(wanted, layout.headings))
    for line, cells in layout.rows:
        if len(headings.intersection(cells)) > 1 and len(_places(wanted, as_headings(cells))) >= found:
            raise InputError(*second_header(layout.header_line), layout.file, line)


def _numeric(cells: list[Any]) -> set[int]:
    return {place for place, cell in enumerate(cells) if is_number(cell)}


def _refuse_data_above(layout: Layout) -> None:
    """A title may hold a number, but it does not hold several in the very places where the data do."""
    usual = _numeric(layout.rows[0][1])
    for line, cells in layout.above:
        if len(usual) > 1 and _numeric(cells) == usual:
            cause = f"The row looks like data, but the header is below it, on line {layout.header_line}."
            raise InputError(cause, "Keep one table in the file, with its header on top.", layout.file, line)


def _refuse_other_separator(layout: Layout) -> None:
    """Rows that were pasted from another file would pass for footnotes, or for rows with missing values."""
    usual, width = _numeric(layout.rows[0][1]), len(layout.headings)
    if len(usual) < 2:
        return
    rows = layout.below if all(layout.column(1)) else (*layout.rows, *layout.below)
    lone = [(line, cells[0]) for line, cells in rows if not any(cells[1:])]
    for (line, cell), separator in product(lone, SEPARATORS + BLANK):
        parts = [part.strip(' "') for part in str(cell).split(separator)]
        if len(parts) == width and _numeric(parts) == usual:
            cause = "The row looks like data, but has another separator than the header."
            raise InputError(cause, "Use one separator throughout.", layout.file, line)


def _refuse_commented_rows(layout: Layout) -> None:
    """R's read.table leaves out a line that starts with #, and its read.csv does not."""
    if not layout.separator or "#" not in "".join(layout.column(0)):
        return
    marked = [row for row in layout.rows if row[1][0].startswith("#")]
    if 2 * len(marked) >= len(layout.rows):  # Labels such as #12 are no comments.
        return
    for line, cells in marked:
        if _numeric(cells) and cells[0] not in MISSING and not SPREADSHEET_ERROR.fullmatch(cells[0]):
            cause = "The row starts with #, so it could be a comment or an observation."
            raise InputError(cause, "Delete the row, or the #.", layout.file, line)


@contextmanager
def _without_collecting_cycles() -> Iterator[None]:
    """Rows hold no cycles, and Python's search for some, again as the rows grow, would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collecting_cycles()
def read_table(path: str | PathLike[str], wanted: Collection[str], text: str | None = None) -> Table:
    """`wanted` names the columns that the caller hopes for, which settles the separator and the header.

    `text` is that of a file which the caller has read already. The lines that are passed over are logged.
    """
    layout = read_layout(path, partial(_places, wanted), text)
    if _places(wanted, layout.headings):
        if not layout.rows:
            remedy = "Put the values under the names."
            raise InputError("The table has no rows.", remedy, path, layout.header_line)
        _refuse_second_header(layout, wanted)
        _refuse_data_above(layout)
        _refuse_other_separator(layout)
        _refuse_commented_rows(layout)
        refuse_summary_rows(layout)
        note_layout(layout)
    return Table(layout, as_wanted(layout.headings, wanted))
