"""A table of when each sequence was sampled, or of how old each fossil is."""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeAlias

from hyla.core.errors import InputError
from hyla.formats.cells import MISSING, UnclearCell, numbers, tidy, unaccented
from hyla.formats.table import read_table

Span: TypeAlias = tuple[float, float]

_DATE_WORDS, _AGE_WORDS = ("date", "data", "year", "ano"), ("age", "idade")
_NAME_WORDS = ("name", "nome", "taxon", "strain", "sample", "amostra", "species", "especie")
_MONTHS = (
    "jan",
    "feb fev",
    "mar",
    "apr abr",
    "may mai",
    "jun",
    "jul",
    "aug ago",
    "sep set",
    "oct out",
    "nov",
    "dec dez",
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d?|xx)(?:[-/](\d\d?|xx))?(?:[ t]\d\d?:[\d:.]+z?)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?: \d\d?:[\d:]+)?")
_MONTH_AND_YEAR = re.compile(r"(?:(\d\d?)[-/ ])?([a-z]{3})[a-z]*[-/ ](\d{4})|()(\d\d?)[-/](\d{4})")
_RANGE = re.compile(r"\s*(?:[:\N{EN DASH}]|(?<=\d)-|\bto\b)\s*")
_LIKELY_YEARS = (1500, 2200)
_HOW = "Write dates as 2014-03-25, 2014-03 or 2014.23, and an uncertain one as a range, such as 2010:2014."


@dataclass(frozen=True)
class TipTimes:
    """For each taxon, the earliest and latest year, or the least and greatest age."""

    are_ages: bool
    spans: Mapping[str, Sequence[float]]


def _years(day: datetime.date) -> float:
    first, last = datetime.date(day.year, 1, 1), datetime.date(day.year, 12, 31)
    return day.year + (day - first).days / ((last - first).days + 1)


def _span(year: int, month: int | None, day: int | None) -> Span:
    """A day is its noon; a month or a year is the whole of it."""
    if month is None:
        return year, year + 1
    if day is None:
        return _years(datetime.date(year, month, 1)), _years(
            datetime.date(year + month // 12, month % 12 + 1, 1)
        )
    start = datetime.date(year, month, day)
    return ((_years(start) + _years(start + datetime.timedelta(1))) / 2,) * 2


def _is_day_first(cells: Sequence[str]) -> bool:
    found = [
        (row, int(each[1]), int(each[3]))
        for row, cell in enumerate(cells)
        if (each := _YEAR_LAST.fullmatch(cell))
    ]
    day_first, month_first = (any(each[place] > 12 for each in found) for place in (1, 2))
    if day_first == month_first and (odd := [row for row, first, second in found if first != second]):
        cause = (
            f"'{cells[odd[0]]}' is ambiguous, as the column does not show whether days or months come first"
        )
        raise UnclearCell(odd[0], cause, "Put the year first, as in 2014-03-25.")
    return day_first


def _calendar_span(cell: str, is_day_first: bool) -> Span | None:
    if found := _YEAR_FIRST.fullmatch(cell):
        return _span(
            int(found[1]), *(int(each) if (each or "").isdecimal() else None for each in found.groups()[1:])
        )
    if found := _YEAR_LAST.fullmatch(cell):
        return _span(
            int(found[4]), int(found[3 if is_day_first else 1]), int(found[1 if is_day_first else 3])
        )
    if found := _MONTH_AND_YEAR.fullmatch(cell):
        day, name, year = found.groups()[:3] if found[2] else found.groups()[3:]
        month = next((number for number, names in enumerate(_MONTHS, 1) if name in names.split()), name)
        return _span(int(year), int(month), int(day) if day else None)
    return None


def _spans(cells: Sequence[Any], are_ages: bool, decimal_mark: str) -> list[Span]:
    texts = [unaccented(str(cell)).lower() for cell in cells]
    is_day_first, found = not are_ages and _is_day_first(texts), {}
    for row, text in enumerate(texts):
        if cells[row] in MISSING or text in ("?", "none"):
            raise UnclearCell(
                row, "a value is missing", "Give a range, such as 2010:2014, or leave the sequence out."
            )
        try:
            if not are_ages and (span := _calendar_span(text, is_day_first)):
                found[row] = span
        except (ValueError, OverflowError):
            raise UnclearCell(row, f"there is no such date as '{cells[row]}'", _HOW) from None
    rest = [row for row in range(len(cells)) if row not in found]
    ends = [
        (row, end)
        for row in rest
        for end in (_RANGE.split(texts[row], 1) if isinstance(cells[row], str) else [cells[row]])
    ]
    try:
        values = numbers([end for _, end in ends], decimal_mark).tolist()
    except UnclearCell as odd:
        row = ends[odd.row][0]
        cause = odd.cause if odd.remedy else f"'{cells[row]}' cannot be read"
        raise UnclearCell(
            row, cause, odd.remedy or ("Give a number, or a range such as 66:72." if are_ages else _HOW)
        ) from None
    has_days = bool(found)
    for (row, end), value in zip(ends, values, strict=True):
        if not (0 if are_ages else -1e12) <= value < 1e12:
            raise UnclearCell(
                row, f"'{cells[row]}' is out of range", "Give ages from 0 up." if are_ages else _HOW
            )
        if value > _LIKELY_YEARS[1] and not are_ages:
            remedy = f"If it is a spreadsheet's number for a day, format the column as dates. {_HOW}"
            raise UnclearCell(row, f"'{cells[row]}' is not a year", remedy)
        # Among days and months, a bare year is the whole of that year.
        latest = value + (has_days and value.is_integer() and (not isinstance(end, str) or end.isdecimal()))
        earlier = found.get(row, (value, latest))
        found[row] = min(earlier[0], value), max(earlier[1], latest)
    return [found[row] for row in range(len(cells))]


def _time_column(
    headings: Sequence[str], others: Sequence[int], file: str | None, line: int
) -> tuple[int, bool | None]:
    """Its place, and whether its heading says that it holds ages; None if it does not say."""
    words = {place: re.findall(r"[a-z]+", unaccented(headings[place]).lower()) for place in others}
    for known in (*([word] for word in _DATE_WORDS), _AGE_WORDS):
        fitting = [place for place in others if set(words[place]) & set(known)]
        fitting = [place for place in fitting if len(words[place]) == 1] or fitting
        if len(fitting) > 1:
            cause = f"The columns {', '.join(repr(headings[place]) for place in fitting)} could all be meant."
            raise InputError(cause, "Head the right one just 'date', or 'age'.", file, line)
        if fitting:
            return fitting[0], bool(set(words[fitting[0]]) & set(_AGE_WORDS))
    if len(others) != 1:
        raise InputError(
            "No column is headed 'date' or 'age'.", "Give one with names, and one of those.", file, line
        )
    return others[0], None


def tip_times(
    source: str | PathLike[str] | Mapping[str, Any], taxon_named: Callable[[str], str | None]
) -> tuple[TipTimes, list[str]]:
    """Those of the taxa, and the names that are of no taxon. A mapping holds dates, by name."""
    file, mark, headings, top = None, ".", ["name", "date"], 0
    if isinstance(source, str | PathLike):
        table = read_table(source, (*_DATE_WORDS, *_AGE_WORDS, *_NAME_WORDS))
        file, mark, headings, top, rows = (
            table.file,
            table.decimal_mark,
            table.headings,
            table.header[0],
            table.rows,
        )
        if table.separator and any(map(taxon_named, headings)):
            rows, headings = [(top, headings), *rows], [""] * len(headings)
    else:
        rows = [(0, [str(name), tidy(value)]) for name, value in source.items()]
    rows = [(line, [*cells, *[""] * (len(headings) - len(cells))]) for line, cells in rows]

    def name_in(cell: Any) -> str:
        return f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else str(cell)

    matches = [
        sum(bool(taxon_named(name_in(cells[place]))) for _, cells in rows) for place in range(len(headings))
    ]
    if not any(matches):
        raise InputError(
            "The table names no taxon of the alignment.",
            "Give each its whole name, as the alignment has it.",
            file,
        )
    named = matches.index(max(matches))
    place, are_ages = _time_column(
        headings, [each for each in range(len(headings)) if each != named], file, top
    )
    own = [
        (line, taxon, cells[place]) for line, cells in rows if (taxon := taxon_named(name_in(cells[named])))
    ]
    try:
        spans = _spans([cell for _, _, cell in own], bool(are_ages), mark)
    except UnclearCell as odd:
        line, taxon, _ = own[odd.row]
        raise InputError(f"For '{taxon}', {odd.cause}.", odd.remedy or _HOW, file, line or None) from None
    if are_ages is None and not all(_LIKELY_YEARS[0] < year < _LIKELY_YEARS[1] for year, _ in spans):
        remedy = "Head their column 'date' if larger is later, or 'age' if larger is older."
        raise InputError("The numbers could be dates or ages.", remedy, file, top)
    found: dict[str, Span] = {}
    for (line, taxon, _), span in zip(own, spans, strict=True):
        if found.setdefault(taxon, span) != span:
            raise InputError(
                f"'{taxon}' has two different values.", "Keep one row for it.", file, line or None
            )
    strangers = [name for _, cells in rows if not taxon_named(name := name_in(cells[named]))]
    return TipTimes(bool(are_ages), found), strangers
