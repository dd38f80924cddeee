"""Delimited text, cut into rows and cells."""

import csv
import io
from itertools import islice
from typing import Any, NamedTuple

from hyla.core.errors import InputError

# A mark that comes later is the likelier to stand inside a cell, as in 1,5 or in a sequence's name.
SEPARATORS = "\t;,|"
BLANK = " "


class Written(NamedTuple):
    """A row as the file has it, with any empty cells at its end."""

    line: int
    cells: list[Any]
    starts_with_quote: bool = False


def _holds_a_row(cells: list[str], separator: str) -> bool:
    return any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells)


def split_rows(text: str, separator: str, file: str, most: int | None = None) -> list[Written]:
    """An empty separator gives one column. With `most`, only the first rows are tried, and nothing fails."""
    lines = list(islice(io.StringIO(text), most))
    if separator == BLANK:
        # R's write.table puts a backslash before a quotation mark in a cell.
        lines = [line.strip().replace('\\"', '""') + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True)
    rows: list[Written] = []
    line = 1
    try:
        for cells in reader:
            # A cell may hold a line break, but one that holds a whole row has swallowed it.
            if most is None and reader.line_num > line and _holds_a_row(cells, separator):
                raise csv.Error
            rows.append(Written(line, cells, lines[line - 1].startswith('"')))
            line = reader.line_num + 1
    except csv.Error:
        if most is None and reader.line_num == line:
            cause = f"A cell has more than {csv.field_size_limit():,} characters."
            raise InputError(cause, "Shorten it, or check that this is a table.", file, line) from None
        if most is None:
            cause = "A quotation mark opens a cell here that is not closed on its line."
            raise InputError(cause, "Close it, or delete it.", file, line) from None
    return rows
