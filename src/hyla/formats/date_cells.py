"""The cells of one column as spans of time: calendar dates, decimal years, ages, and ranges of these."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from hyla.formats.cells import MISSING, UnclearCell, is_number, numbers, unaccented

Span: TypeAlias = tuple[float, float]

LIKELY_YEARS = (1500, 2200)  # A number outside these is more likely an age, a count or a slip.
HOW = "Write dates as 2014-03-25, 2014-03 or 2014.23, and an uncertain one as a range, such as 2010:2014."
_HOW_FOR_AGES = "Give a number from 0 up, or a range such as 66:72."
_ABSENT = {each.lower() for each in MISSING} | {"?", "-", "--", "none", "null", ".", "unknown"}
_ABSENT |= {"xxxx-xx-xx", "19xx-xx-xx", "20xx-xx-xx"}  # Nextstrain writes these for an unknown decade.

_ENGLISH = "january february march april may june july august september october november december"
_PORTUGUESE = "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro"
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(zip(_ENGLISH.split(), _PORTUGUESE.split(), strict=True), 1)
    for name in names
    for length in range(3, len(name) + 1)
}
_PARTS = {
    "Y": r"(?P<year>\d{4})",
    "M": r"(?P<month>\d\d?|xx)",
    "N": rf"(?P<month>{'|'.join(_MONTHS)})\.?",
    "D": r"(?P<day>\d\d?|xx)",
    "T": r"(?:[ t]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:z|utc|[ap]m|[+-]\d\d(?::?\d\d)?)?)?",
    "_": r"(?:[-/. ]| de |, )?",
}
_FORMS = [
    re.compile(form.translate(str.maketrans(_PARTS)))
    for form in ("Y[-/]M(?:[-/]DT)?", r"Y\.M\.D", "M[-/]Y", "(?:D_)?N_Y", "N D,? Y", "Y_N(?:_D)?")
]
_FORMS.append(re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"))
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})" + _PARTS["T"])
_DECADE = re.compile(r"(\d{3})x(?:-xx){0,2}")
_RANGE_MARK = re.compile(r" ?(?:[:\N{EN DASH}]|\.\.|, |\b(?:to|a|ate)\b|(?<=[\dx])(?: ?-)|(?<=[\dx]{2})/) ?")
_LONGEST_CELL = 100


class Time(NamedTuple):
    span: Span
    form: Literal["day", "period", "number", "range"]  # A period is a month, a year or a decade.


def years(day: datetime.date) -> float:
    """The start of a day, in decimal years."""
    first, last = datetime.date(day.year, 1, 1), datetime.date(day.year, 12, 31)
    return day.year + (day - first).days / ((last - first).days + 1)


def _period(year: str, month: str | None, day: str | None) -> Time:
    if month in (None, "xx"):
        return Time((int(year), int(year) + 1), "period")
    first = datetime.date(int(year), _MONTHS.get(month) or int(month), 1)
    if day in (None, "xx"):
        return Time((years(first), years((first + datetime.timedelta(31)).replace(day=1))), "period")
    start = first.replace(day=int(day))
    return Time((years(start), years(start + datetime.timedelta(1))), "day")


def _calendar(text: str, is_day_first: bool) -> Time:
    if found := _DECADE.fullmatch(text):
        return Time((10 * int(found[1]), 10 * int(found[1]) + 10), "period")
    if found := _YEAR_LAST.fullmatch(text):
        day, month = (found[1], found[3]) if is_day_first else (found[3], found[1])
        return _period(found[4], month, day)
    parts = next(found for form in _FORMS if (found := form.fullmatch(text))).groupdict()
    return _period(parts["year"], parts["month"], parts.get("day"))


def _text(cell: Any) -> str:
    return unaccented(str(cell)).lower()


def is_absent(cell: Any) -> bool:
    return _text(cell) in _ABSENT


def is_calendar_date(cell: Any) -> bool:
    text = _text(cell)
    return any(form.fullmatch(text) for form in (*_FORMS, _YEAR_LAST, _DECADE))


def _ends(cell: Any, are_ages: bool) -> list[Any]:
    """The one value in a cell, or the two ends of its range; or none, if it can be read in no one way."""

    def is_value(text: str) -> bool:
        return is_number(text) or (not are_ages and is_calendar_date(text))

    if isinstance(cell, int | float) and not isinstance(cell, bool) and not is_calendar_date(f"{cell:.15g}"):
        return [cell]
    text = f"{cell:.15g}" if isinstance(cell, float) else _text(cell)
    text = text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text
    if is_value(text):
        return [text]
    cuts = _RANGE_MARK.finditer(text) if len(text) <= _LONGEST_CELL else ()
    pairs = [
        ends
        for cut in cuts
        if all(map(is_value, ends := [text[: cut.start()], text[cut.end() :]]))
        # 11/14 is a month or a day, but 2011/2014 is a range.
        and ("/" not in cut[0] or min(map(len, ends)) >= 4)
    ]
    return pairs[0] if len(pairs) == 1 else []


def _is_day_first(cells: Sequence[Any], ends: Sequence[tuple[int, Any]]) -> bool:
    matches = ((row, _YEAR_LAST.fullmatch(str(end))) for row, end in ends)
    found = [(row, int(each[1]), int(each[3])) for row, each in matches if each]
    day_first, month_first = (any(each[place] > 12 for each in found) for place in (1, 2))
    remedy = "Put the year first, as in 2014-03-25."
    if day_first == month_first and (odd := [row for row, first, second in found if first != second]):
        reason = "the column does not show whether days or months come first"
        raise UnclearCell(odd[0], f"'{cells[odd[0]]}' is ambiguous, as {reason}", remedy)
    # A spreadsheet that expects months first swaps the days that it can, and leaves the others as text.
    converted = [(row, cell) for row, cell in enumerate(cells) if isinstance(cell, datetime.date)]
    if found and all(day.day <= 12 for _, day in converted):
        for row, day in converted:
            if day.day != day.month:
                cause = f"the day and month of {day:%Y-%m-%d} may be swapped"
                raise UnclearCell(row, f"{cause}, as other dates were left as text", remedy)
    return day_first


def _numbers(cells: Sequence[Any], ends: Sequence[tuple[int, Any]], are_ages: bool, mark: str) -> list[float]:
    try:
        values = numbers([end for _, end in ends], mark).tolist()
    except UnclearCell as odd:
        raise UnclearCell(ends[odd.row][0], odd.cause, odd.remedy) from None
    for (row, end), value in zip(ends, values, strict=True):
        if not (0 if are_ages else -1e12) <= value < 1e12:
            raise UnclearCell(row, f"'{cells[row]}' is out of range", _HOW_FOR_AGES if are_ages else HOW)
        if not are_ages and value > LIKELY_YEARS[1]:
            remedy = f"If it is a spreadsheet's number for a day, format the column as dates. {HOW}"
            raise UnclearCell(row, f"'{cells[row]}' is not a year", remedy)
        if not are_ages and re.fullmatch(r"0\d([.,]\d+)?", str(end)):
            raise UnclearCell(row, f"'{cells[row]}' has no century", HOW)
    return values


def read_times(cells: Sequence[Any], are_ages: bool, decimal_mark: str) -> list[Time]:
    """A day by itself is its noon. A month is the whole of it, as is a day at the end of a range."""
    ends = []
    for row, cell in enumerate(cells):
        if is_absent(cell):
            remedy = "Give a range, such as 2010:2014, or leave the sequence out."
            raise UnclearCell(row, "a value is missing", _HOW_FOR_AGES if are_ages else remedy)
        if not (own := _ends(cell, are_ages)):
            raise UnclearCell(row, f"'{cell}' cannot be read", _HOW_FOR_AGES if are_ages else HOW)
        ends += [(row, end) for end in own]
    dated = [] if are_ages else [each for each in ends if is_calendar_date(each[1])]
    numbered = [each for each in ends if are_ages or not is_calendar_date(each[1])]
    is_day_first = _is_day_first(cells, dated)
    found: list[list[Time]] = [[] for _ in cells]
    for row, end in dated:
        try:
            found[row].append(_calendar(end, is_day_first))
        except (ValueError, OverflowError):
            raise UnclearCell(row, f"there is no such date as '{cells[row]}'", HOW) from None
    for (row, end), value in zip(numbered, _numbers(cells, numbered, are_ages, decimal_mark), strict=True):
        # Among days and months, a bare year is the whole of that year.
        is_whole_year = bool(dated) and value.is_integer() and (not isinstance(end, str) or end.isdecimal())
        found[row].append(Time((value, value + 1 if is_whole_year else value), "number"))
    return list(map(_joined, found))


def _joined(ends: Sequence[Time]) -> Time:
    start, end = min(each.span[0] for each in ends), max(each.span[1] for each in ends)
    if len(ends) > 1:
        return Time((start, end), "range")
    return Time(((start + end) / 2,) * 2, "day") if ends[0].form == "day" else ends[0]
