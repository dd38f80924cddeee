"""Rows of totals or means, which must not be fitted as observations."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.cells import number, unaccented
from hyla.formats.layout import Layout

_NEVER_A_LEVEL = re.compile(r"(sub-? ?tota(l|ls|is)|grand total|total geral|total general)\b.*")
_ONLY_TOTAL = re.compile(r"(total|totais|totals|soma|sum):?")
# Spreadsheets label a group's summary "Total A" or "A Total".
_TOTAL = re.compile(r"\b(total|totais|totals|soma|somatorio|sum)\b")
_MEAN = re.compile(r"\b(media|medias|mean|means|average)\b")
_HINT = re.compile(r"tota|soma|sum|m[eé]dia|mean|average", re.IGNORECASE)  # a quick first test of each cell
_FEWEST_PARTS = 3  # In 1, 2, 3 the last is the sum of the others.
_LAST_ROWS = 6  # A table may end in several summaries: the total, the mean, the SD and so on.
# A saved summary is rounded. It may be off by this share of a sum, or by this many SDs from a mean.
_SUM_ROUNDING, _MEAN_ROUNDING = 0.005, 0.05


def _is_sum(value: float, parts: Floats) -> bool:
    return bool(np.count_nonzero(parts) > 1 and abs(value - parts.sum()) <= _SUM_ROUNDING * abs(value))


def _is_mean(value: float, parts: Floats) -> bool:
    return bool(len(parts) > 1 and abs(value - parts.mean()) < _MEAN_ROUNDING * parts.std())


def _values(table: Layout, place: int) -> Floats:
    """NaN where a cell is no number."""
    cells = [row[place] for _, row in table.rows]
    known = {cell: number(cell, table.decimal_mark) for cell in set(cells)}
    values = np.array([known[cell] for cell in cells], float)
    return np.where(np.isfinite(values), values, np.nan)


def _agreeing(values: Floats, rows: Sequence[int], is_summary: Callable[[float, Floats], bool]) -> int:
    """How many of `rows` summarise the rows just above them, those just below, or all the others."""
    others = np.setdiff1d(np.flatnonzero(~np.isnan(values)), rows)
    plain, cuts = values[others], [0, *(bisect_left(others, row) for row in rows), len(others)]
    count = 0
    for row, start, cut, end in zip(rows, cuts, cuts[1:], cuts[2:], strict=False):
        whole = [plain] if row in (rows[0], rows[-1]) else []
        if any(is_summary(values[row], parts) for parts in (plain[start:cut], plain[cut:end], *whole)):
            count += 1
    return count


def _are_summaries(table: Layout, rows: Sequence[int], words: re.Pattern[str]) -> bool:
    """A level can be called "total" or "média" too, so the numbers decide."""
    columns = [_values(table, place) for place in range(len(table.headings))]
    varying = [each for each in columns if not np.isnan(each[rows]).all() and np.nanstd(each) > 0]
    is_summary = _is_sum if words is _TOTAL else _is_mean
    agreeing = [each for each in varying if 2 * _agreeing(each, rows, is_summary) > len(rows)]
    # A middle dose is the mean of the other doses, so a mean must hold in most columns.
    return bool(agreeing) if words is _TOTAL else 2 * len(agreeing) > len(varying)


def _refusal(table: Layout, row: int, label: str) -> InputError:
    cause = f"The row is a summary ('{label}'), not an observation."
    remedy = "Delete it and any like it, or else rename that cell."
    return InputError(cause, remedy, table.file, table.rows[row][0])


def _refuse_labelled(table: Layout, place: int) -> None:
    cells = [row[place] for _, row in table.rows]
    labels = {
        cell: unaccented(cell).casefold()
        for cell in dict.fromkeys(cells)
        if isinstance(cell, str) and _HINT.search(cell)
    }
    for cell, text in labels.items():
        is_last = _ONLY_TOTAL.fullmatch(text) and cells.count(cell) == 1 and cell in cells[1:][-_LAST_ROWS:]
        if is_last or _NEVER_A_LEVEL.fullmatch(text):
            raise _refusal(table, cells.index(cell), cell)
    for words in (_TOTAL, _MEAN):
        if marked := {cell for cell, text in labels.items() if words.search(text)}:
            rows = [row for row, cell in enumerate(cells) if cell in marked]
            if _are_summaries(table, rows, words):
                raise _refusal(table, rows[0], cells[rows[0]])


def _refuse_unlabelled_total(table: Layout) -> None:
    """One sum may be chance. Several are not, nor is one in the only row that has no label."""
    *others, (line, last) = table.rows
    sums = 0
    for place, cell in enumerate(last):
        value = number(cell, table.decimal_mark)
        if value is not None and np.isfinite(value):
            parts = np.nan_to_num(_values(table, place)[:-1])
            if np.count_nonzero(parts) < _FEWEST_PARTS or not _is_sum(value, parts):
                return
            sums += 1
    lacks_label = any(
        cell == "" and all(cells[place] != "" for _, cells in others) for place, cell in enumerate(last)
    )
    if sums > 1 or (sums and lacks_label):
        cause = "The row is a summary, not an observation: each of its numbers is the sum of those above."
        raise InputError(cause, "Delete it, or if it is an observation, move it up.", table.file, line)


def refuse_summary_rows(table: Layout) -> None:
    for place in range(len(table.headings)):
        _refuse_labelled(table, place)
    _refuse_unlabelled_total(table)
