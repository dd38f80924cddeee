"""Each date held against the rest of its column, since one slip can move a root by centuries."""

import datetime
import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high
from typing import Any

from hyla.formats.cells import UnclearCell
from hyla.formats.date_cells import LIKELY_YEARS, Time, years

# How far one date may lie from all the others. A wrong century moves a day by 100 years, and old samples are
# seldom known to the day. They are often known to the year, so there only a wrong millennium is caught.
_FARTHEST_DAY, _FARTHEST_YEAR = 80, 900
_MOST_SPANS = 3  # It may also lie this many times as far away as the others span.
_YEAR_DOT_MONTH, _FEWEST_MONTHS = re.compile(r"(19|20)\d\d[.,](0[1-9]|1[0-2]?)"), 3


def _refuse_short_years(cells: Sequence[Any], starts: Sequence[float]) -> None:
    remedy = "Write the year in full. If it is of the first century, write it as a range, such as 0050:0060."
    short = [
        row for row, start in enumerate(starts) if abs(start) < 100 and not str(cells[row]).startswith("00")
    ]
    if short and median_high(starts) > LIKELY_YEARS[0]:
        raise UnclearCell(short[0], f"'{cells[short[0]]}' has no century, but the other dates do", remedy)
    # The years 98, 99, 1 and 2 would be put in the wrong order.
    if len(short) == len(starts) and all(start >= 0 and start % 1 == 0 for start in starts):
        for early, late in pairwise(sorted(set(starts))):
            if early < 30 and late >= 80:
                row = starts.index(late)
                raise UnclearCell(row, f"'{cells[row]}' has no century", "Write the years in full.")


def _refuse_future(cells: Sequence[Any], starts: Sequence[float]) -> None:
    """A simulation may be set in the future, or count from 0, but then most of its dates do."""
    tomorrow = years(datetime.date.today() + datetime.timedelta(2))  # The extra day allows for time zones.
    if LIKELY_YEARS[0] < median_high(starts) < tomorrow:
        for row, start in enumerate(starts):
            if start > tomorrow:
                raise UnclearCell(row, f"'{cells[row]}' is in the future", "Correct it.")


def _refuse_isolated(cells: Sequence[Any], times: Sequence[Time]) -> None:
    distinct = sorted({time.span[0] for time in times})
    for cut, (early, late) in enumerate(pairwise(distinct), 1):
        if (gap := late - early) <= _FARTHEST_DAY:
            continue
        few, others = sorted((distinct[:cut], distinct[cut:]), key=len)
        if len(few) == len(others) or gap <= _MOST_SPANS * (others[-1] - others[0]):
            continue
        for row, time in enumerate(times):
            # Several old years are likely to be ancient samples. Several old days are one slip, made again.
            is_odd = time.form == "day" or (time.form != "range" and len(few) == 1 and gap > _FARTHEST_YEAR)
            if is_odd and few[0] <= time.span[0] <= few[-1]:
                cause = f"'{cells[row]}' is {gap:,.0f} years from the bulk of the other dates"
                year = int(time.span[0] // 1)
                remedy = f"Correct it. If it is right, write it as a range, such as {year}:{year + 1}."
                raise UnclearCell(row, cause, remedy)


def _refuse_months_as_decimals(cells: Sequence[Any]) -> None:
    """Read as decimal years, 2014.03 and 2014.11 would all fall in the first six weeks of a year."""
    texts = {str(cell) for cell in cells}
    if all(map(_YEAR_DOT_MONTH.fullmatch, texts)) and len({text[5:] for text in texts}) >= _FEWEST_MONTHS:
        remedy = "Write a month as 2014-03, or a decimal year with three places."
        raise UnclearCell(0, f"'{cells[0]}' could be a decimal year, or a year and a month", remedy)


def refuse_odd_dates(cells: Sequence[Any], times: Sequence[Time]) -> None:
    starts = [time.span[0] for time in times]
    _refuse_short_years(cells, starts)
    _refuse_future(cells, starts)
    _refuse_isolated(cells, times)
    _refuse_months_as_decimals(cells)
