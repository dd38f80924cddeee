"""Where a table stands in a file: its separator or sheet, its header, and the text above and below it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise, takewhile
from os import PathLike
from pathlib import Path
from statistics import median_high
from typing import Any, TypeAlias
from unicodedata import is_normalized

from hyla.core.errors import InputError
from hyla.formats.cells import has_decimal_comma, is_number, tidy
from hyla.formats.delimited import BLANK, SEPARATORS, Written, split_rows
from hyla.formats.spreadsheet import SPREADSHEETS, read_sheets
from hyla.formats.text import read_text

# A row is its line in the file and its cells: text, or from a spreadsheet also numbers and dates.
TableRow: TypeAlias = tuple[int, list[Any]]
# It takes the cells of a row, and gives the places of those that head a column which is wanted.
Recogniser: TypeAlias = Callable[[list[str]], list[int]]

_MOST_TITLE_ROWS, _ROWS_SAMPLED = 100, 1000  # Looking further would slow down a large table.
_RARE = 3  # Older versions of Excel leave out the empty cells at the ends of whole stretches of rows.


@dataclass(frozen=True)
class Layout:
    """Every row has a cell for each heading."""

    file: str
    separator: str  # It is empty for a spreadsheet, or for text with one column.
    sheet: str  # It is empty unless the workbook has several.
    header_line: int
    headings: list[str]
    rows: list[TableRow]
    above: list[TableRow]
    below: list[TableRow]
    has_row_names: bool  # R writes these with no heading, and here theirs is empty.

    def column(self, place: int) -> list[Any]:
        return self._cells[place :: len(self.headings)]

    @cached_property
    def _cells(self) -> list[Any]:
        return list(chain.from_iterable(cells for _, cells in self.rows))

    @cached_property
    def decimal_mark(self) -> str:
        """What a mark before three digits most likely is."""
        sample = (cell for _, cells in self.rows[:_ROWS_SAMPLED] for cell in cells)
        return "," if self.separator == ";" or any(map(has_decimal_comma, sample)) else "."


def as_headings(cells: Sequence[Any]) -> list[str]:
    return [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells]


def second_header(first_line: int) -> tuple[str, str]:
    """The cause and the remedy. Two tables in one file may be parts of one, or may be of different things."""
    remedy = "Join the tables under one header, or save the one that you mean as a file by itself."
    return f"The row is a second header; the first is on line {first_line}.", remedy


def extent(cells: Sequence[Any]) -> int:
    """How many cells there are, up to the last that is not empty."""
    count = len(cells)
    while count and cells[count - 1] == "":
        count -= 1
    return count


def _kind(cell: Any) -> str:
    if is_number(cell):
        return "number"
    return "code" if any(map(str.isdigit, str(cell))) else "word"


def _split_number(cells: Sequence[str]) -> str | None:
    """Two neighbouring cells that could be one number with a comma in it."""
    return next((f"{a},{b}" for a, b in pairwise(cells) if a and b and is_number(f"{a},{b}")), None)


def _header_place(rows: Sequence[Written], recognise: Recogniser) -> int:
    """The first row that names the most columns. A title may name as many, but is not as wide as the data."""
    counts = [len(recognise(as_headings(row.cells))) for row in rows[:_MOST_TITLE_ROWS]]
    usual, most = median_high(extent(row.cells) for row in rows[:_ROWS_SAMPLED]), max(counts)
    if not most:
        return next(place for place, row in enumerate(rows) if extent(row.cells) >= usual)
    first = counts.index(most)
    before_data = takewhile(
        lambda place: not any(map(is_number, rows[place].cells)), range(first + 1, len(counts))
    )
    rivals = [first, *(place for place in before_data if counts[place] == most)]
    return min(rivals, key=lambda place: abs(extent(rows[place].cells) - usual) > 1 or _is_lone(rows[place]))


def _is_lone(row: Written) -> bool:
    return sum(cell != "" for cell in row.cells) == 1


def _footnotes_start(body: Sequence[Written]) -> int:
    """Footnotes are lone cells of text at the end, below an empty row."""
    start = len(body)
    for place in range(len(body) - 1, 0, -1):
        if extent(body[place].cells) > 1 or is_number(body[place].cells[0]):
            break
        if body[place].line > body[place - 1].line + 1:
            start = place
    return start


class _Reading:
    """One way to read a file: with one separator, or from one sheet. It needs a row that is not empty."""

    def __init__(self, file: str, separator: str, rows: list[Written], recognise: Recogniser) -> None:
        self.file, self.separator, self._recognise = file, separator, recognise
        start = _header_place(rows, recognise)
        self.above, self.header, body = rows[:start], rows[start], rows[start + 1 :]
        headings = as_headings(self.header.cells[: extent(self.header.cells)])
        end = _footnotes_start(body) if len(headings) > 1 else len(body)
        self.body, self.below = body[:end], body[end:]
        self.has_row_names = self._has_row_names()
        self.headings = ["", *headings] if self.has_row_names else headings
        self.found = recognise(self.headings)

    @cached_property
    def _has_extra_column(self) -> bool:
        """Whether every row is one cell longer than the header, and decimal commas cannot be the cause."""
        body = self.body
        if not (self.separator and body) or any(len(row.cells) != len(self.header.cells) + 1 for row in body):
            return False
        return self.separator != "," or self._is_quoted or not all(_split_number(row.cells) for row in body)

    @cached_property
    def _is_quoted(self) -> bool:
        return all(row.starts_with_quote for row in (self.header, *self.body))

    def _has_row_names(self) -> bool:
        """R's write.table gives its row names no heading."""
        if not self._has_extra_column:
            return False
        names, ends = [row.cells[0] for row in self.body], {row.cells[-1] for row in self.body}
        if len(set(names) - {""}) < len(names) or ends == {""}:
            return False
        if self._is_quoted:
            return True
        first, last = ({_kind(cell) for cell in self.body[row].cells[1:]} for row in (0, -1))
        if first == {"word"} != last:  # That row is the header, under a title that has one word fewer.
            return False
        if len(self.header.cells) == 1 and self.separator != "\t":  # One column may well hold "Hyla arborea".
            return names == [str(number) for number in range(1, len(names) + 1)]
        # Row numbers rise. Other numbers may as well be data, in a table whose last column has no heading.
        numbers = [name for name in names if is_number(name)]
        are_row_numbers = all(map(str.isdecimal, numbers)) and numbers == sorted(numbers, key=float)
        return "" not in ends and are_row_numbers

    def _wrong_length(self, row: Written) -> tuple[str, str] | None:
        """The cause and the remedy, if the row's cells may not be under their own headings."""
        width, filled = len(self.headings), extent(row.cells)
        cells = len(row.cells) if self.separator else filled
        counts = f"The row has {cells} cells, but the header has {width}"
        is_longer = len(row.cells) > max(width, len(self.header.cells)) and not self._has_extra_column
        if self.separator == "," and (is_longer or filled > width) and (joined := _split_number(row.cells)):
            remedy = "With decimal commas, separate the cells with semicolons. Or give each column a heading."
            return f"{counts}, so '{joined}' could be one number or two.", remedy
        if filled > width and len(self._recognise(as_headings(row.cells))) >= max(len(self.found), 2):
            return second_header(self.header.line)
        if filled > width or (is_longer and self._is_odd_length(row)):
            remedy = "Give each column a heading, and put quotation marks around text that has the separator."
            return f"{counts}.", remedy
        is_short = len(row.cells) < width
        if is_short and (self.separator == BLANK or self._is_odd_length(row) or self._may_have_slipped(row)):
            return f"{counts}, so it does not show which value is missing.", "Write NA in the place of each."
        return None

    @cached_property
    def _lengths(self) -> Counter[int]:
        return Counter(len(row.cells) for row in self.body)

    @cached_property
    def _writes_empty_ends(self) -> bool:
        return any(len(row.cells) == len(self.headings) and row.cells[-1] == "" for row in self.body)

    def _is_odd_length(self, row: Written) -> bool:
        """Where rows write out their empty last cell, a rare row of another length has lost or gained one."""
        return self._writes_empty_ends and not _is_lone(row) and self._lengths[len(row.cells)] <= _RARE

    @cached_property
    def _kind_at_end(self) -> str | None:
        """What the last column mostly holds, unless it is mostly empty or ends before the table does."""
        width = len(self.headings)
        kinds = [_kind(row.cells[width - 1]) for row in self.body if extent(row.cells) == width]
        ends_early = all(len(row.cells) < width for row in self.body[-2:])
        if ends_early or 2 * len(kinds) <= len(self.body):
            return None
        return max(sorted(set(kinds)), key=kinds.count)

    def _may_have_slipped(self, row: Written) -> bool:
        """People leave out an empty note at the end of a row. A cell lost before that moves the rest left."""
        return row.cells[-1] != "" and not _is_lone(row) and _kind(row.cells[-1]) == self._kind_at_end

    def errors(self) -> Iterator[InputError]:
        width = len(self.headings)
        for row in self.body:
            if len(row.cells) != width and (problem := self._wrong_length(row)):
                yield InputError(*problem, self.file, row.line)

    def merit(self) -> tuple[int, bool, int, bool]:
        is_table = bool(self.found) or len(self.headings) > 1
        overlong = sum(extent(row.cells) > len(self.headings) for row in self.body)
        return len(self.found), is_table, -overlong if self.found else 0, self.has_row_names

    def columns_found(self) -> list[list[Any]]:
        return [[row.cells[place : place + 1] for row in self.body] for place in self.found]

    def layout(self, sheet: str = "") -> Layout:
        for error in self.errors():
            raise error
        width = len(self.headings)
        rows = [
            (line, cells if len(cells) == width else cells[:width] + [""] * (width - len(cells)))
            for line, cells, _ in self.body
        ]
        above, below = ([(row.line, row.cells) for row in part] for part in (self.above, self.below))
        source = self.file, self.separator, sheet
        return Layout(*source, self.header.line, self.headings, rows, above, below, self.has_row_names)


def _is_tidy(text: str) -> bool:
    """A quick test of many cells at once, which most large tables pass."""
    return " " not in text and text.isprintable() and is_normalized("NFC", text)


def _reading(file: str, separator: str, rows: list[Written], recognise: Recogniser) -> _Reading | None:
    for start in range(0, len(rows), _ROWS_SAMPLED):
        some = rows[start : start + _ROWS_SAMPLED]
        if not (separator and _is_tidy("|".join(chain.from_iterable(row.cells for row in some)))):
            tidied = cache(tidy) if separator else tidy
            for row in some:
                row.cells[:] = map(tidied, row.cells)
    kept = [row for row in rows if row.cells.count("") < len(row.cells)]
    return _Reading(file, separator, kept, recognise) if kept else None


def _empty(file: str) -> InputError:
    return InputError("The file is empty.", "Give a table with the names of its columns on top.", file)


def _blanks_may_separate(reading: _Reading, rows: Sequence[Written]) -> bool:
    """Blanks separate only where no other mark does: "Altura (cm),Peso (kg)" has two columns."""
    marked = {row.line for row in rows if set(SEPARATORS).intersection("".join(row.cells))}
    if reading.header.line in marked:
        return not reading.found and not any(reading.errors())
    return not (reading.body and reading.body[0].line in marked and any(reading.errors()))


def _of_text(text: str, file: str, recognise: Recogniser) -> Layout:
    trials = []
    for separator in ["", *(each for each in SEPARATORS + BLANK if each in text)]:
        rows = split_rows(text, separator, file, _ROWS_SAMPLED)
        trial = _reading(file, separator, rows, recognise)
        if trial and (separator != BLANK or _blanks_may_separate(trial, rows)):
            trials.append(trial)
    separator = max(trials, key=_Reading.merit).separator if trials else ""
    if not (reading := _reading(file, separator, split_rows(text, separator, file), recognise)):
        raise _empty(file)
    return reading.layout()


def _of_workbook(file: str, recognise: Recogniser) -> Layout:
    sheets = {
        name: reading
        for name, rows in read_sheets(file).items()
        if (reading := _reading(file, "", [Written(*each) for each in enumerate(rows, 1)], recognise))
    }
    if not sheets:
        raise _empty(file)
    chosen = max(sheets, key=lambda name: (len(sheets[name].found), bool(sheets[name].body)))
    best = sheets[chosen]
    rivals = {name: each for name, each in sheets.items() if each.body and len(each.found) == len(best.found)}
    if any(each.columns_found() != best.columns_found() for each in rivals.values()):
        cause = f"The sheets {', '.join(map(repr, rivals))} all have the columns that the model needs."
        raise InputError(cause, "Save the one that you mean as a file by itself.", file)
    return best.layout(chosen if len(sheets) > 1 else "")


def read_layout(path: str | PathLike[str], recognise: Recogniser, text: str | None = None) -> Layout:
    """`text` is that of a file which the caller has read already: a pipe cannot be read again."""
    if Path(path).suffix.lower() in SPREADSHEETS:
        return _of_workbook(str(path), recognise)
    return _of_text(read_text(path) if text is None else text, str(path), recognise)
