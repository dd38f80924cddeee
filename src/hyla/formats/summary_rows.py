"""Rows of totals, means and the like, which must not be fitted as observations."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.cells import are_plain_numerals, number, plain_numbers, unaccented
from hyla.formats.layout import Layout

_FEWEST_PARTS = 3  # In 1, 2, 3 the last is the sum of the others.
_LAST_ROWS = 6  # A table may end in several summaries: the total, the mean, the SD and so on.
# A saved summary is rounded. It may be off by this share of a sum, or by this many SDs from a mean.
_SUM_ROUNDING, _MEAN_ROUNDING = 0.005, 0.05


def _is_sum(value: float, parts: Floats) -> bool:
    return bool(np.count_nonzero(parts) > 1 and abs(value - parts.sum()) <= _SUM_ROUNDING * abs(value))


def _is_near(statistic: Callable[[Floats], Any]) -> Callable[[float, Floats], bool]:
    return lambda value, parts: (
        len(parts) > 1 and bool(abs(value - statistic(parts)) < _MEAN_ROUNDING * parts.std())
    )


class _Summary(NamedTuple):
    label: re.Pattern[str]
    holds: Callable[[float, Floats], bool]


# Spreadsheets label a group's summary "Total A" or "A Total".
_TOTAL = _Summary(re.compile(r"\b((sub)?tota(l|is|ls)|soma|suma|somatorio|sum)\b"), _is_sum)
_MEAN = _Summary(re.compile(r"\b(medias?|means?|average|avg|promedio)\b"), _is_near(np.mean))
# The remaining labels are short or common words, so they must be the whole cell.
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    r"mediana?": np.median,
    r"s\.?d|d\.?p|st(d|andard)?\.? ?(dev(iation)?)?|desv(io)?.?pad(rao)?": lambda parts: parts.std(ddof=1),
    r"s\.?e\.?m?|ep|standard error|erro.padrao": lambda parts: parts.std(ddof=1) / np.sqrt(len(parts)),
    r"var(iance|iancia)?": lambda parts: parts.var(ddof=1),
    r"min(imum|imo)?": np.min,
    r"max(imum|imo)?": np.max,
    r"n|count|contagem": len,
}
_OVERALL = _Summary(
    re.compile(r"^(overall|geral|all|todos):?$"),
    lambda value, parts: _is_sum(value, parts) or _MEAN.holds(value, parts),
)
_SUMMARIES = [
    _TOTAL,
    _MEAN,
    _OVERALL,
    *(_Summary(re.compile(rf"^({label})[.:]?$"), _is_near(each)) for label, each in _STATISTICS.items()),
]
_ANY_LABEL = re.compile("|".join(summary.label.pattern for summary in _SUMMARIES))
_WORDS = re.compile(r"\n([^\d\n]++(?=\n)|[^ \n]*+ .*)")  # It finds lines with no digit, or with a blank.
_SUBTOTAL = re.compile(r"sub-? ?tota(l|ls|is):?|(grand total|total geral|total general)\b.*")
_ONLY_TOTAL = re.compile(r"(total|totais|totals|soma|sum):?")


def _values(table: Layout, place: int) -> Floats:
    """The numbers of a column, with NaN where a cell is no number."""
    cells, mark = table.column(place), table.decimal_mark
    if (values := plain_numbers(cells, mark)) is None:
        known = {cell: number(cell, mark) for cell in dict.fromkeys(cells)}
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


def _columns_agreeing(table: Layout, rows: Sequence[int], summary: _Summary) -> list[bool]:
    """For each column of numbers that `rows` fill, whether most of them hold this summary of the others."""
    columns = [_values(table, place) for place in range(len(table.headings))]
    varying = [each for each in columns if not np.isnan(each[rows]).all() and np.nanstd(each) > 0]
    return [2 * _agreeing(each, rows, summary.holds) > len(rows) for each in varying]


def _refusal(table: Layout, row: int, label: str) -> InputError:
    cause = f"The row is a summary ('{label}'), not an observation."
    remedy = "Delete it and any like it, or else rename that cell."
    return InputError(cause, remedy, table.file, table.rows[row][0])


def _labels(cells: Sequence[Any]) -> dict[str, str]:
    """The cells that could name a summary, in plain letters. Numbers and codes are sifted out in one pass."""
    if are_plain_numerals(cells):
        return {}
    texts = "\n".join([cell for cell in dict.fromkeys(cells) if isinstance(cell, str)])
    words = dict.fromkeys(_WORDS.findall(f"\n{texts}\n"))
    plain = {cell: unaccented(cell).casefold() for cell in words}
    return {cell: text for cell, text in plain.items() if _ANY_LABEL.search(text)}


def _refuse_labelled(table: Layout, cells: list[Any]) -> None:
    """A level can be called "total", "subtotal" or "média" too, so its place and its numbers decide."""
    labels = _labels(cells)
    for cell, text in labels.items():
        is_last = _ONLY_TOTAL.fullmatch(text) and cells.count(cell) == 1 and cell in cells[1:][-_LAST_ROWS:]
        # Unlike the rows of a level, two subtotals never follow each other.
        if is_last or (_SUBTOTAL.fullmatch(text) and (cell, cell) not in pairwise(cells)):
            raise _refusal(table, cells.index(cell), cell)
    for summary in _SUMMARIES:
        marked = {cell for cell, text in labels.items() if summary.label.search(text)}
        rows = [row for row, cell in enumerate(cells) if cell in marked] if marked else []
        # Short labels such as N, SE and max are levels too, so these count only once and below all the data.
        is_footer = len(rows) == 1 and labels.keys() >= set(cells[rows[0] :]) - {""}
        if rows and (is_footer or summary in (_TOTAL, _MEAN)) and _are_summaries(table, rows, summary):
            raise _refusal(table, rows[0], cells[rows[0]])


def _are_summaries(table: Layout, rows: Sequence[int], summary: _Summary) -> bool:
    """A middle dose is the mean of the other doses, so all but a sum must hold in most columns."""
    agreeing = _columns_agreeing(table, rows, summary)
    return any(agreeing) if summary is _TOTAL else 2 * sum(agreeing) > len(agreeing)


def _refuse_unlabelled_subtotals(table: Layout, cells: list[Any]) -> None:
    """Rows that leave a column of labels empty, and in which every number adds up a stretch of other rows."""
    if not 1 < cells.count("") <= len(cells) / _FEWEST_PARTS:
        return
    rows = [row for row, cell in enumerate(cells) if cell == ""]
    label = next(cell for cell in cells if cell != "")
    are_apart = all(later - row >= _FEWEST_PARTS for row, later in pairwise(rows[:-1]))
    if not are_apart or number(label, table.decimal_mark) is not None:
        return
    agreeing = _columns_agreeing(table, rows, _TOTAL)
    if len(agreeing) * len(rows) > _FEWEST_PARTS and all(agreeing):
        cause = "The row is a summary, not an observation: its numbers are sums of the rows next to it."
        remedy = "Delete it and any like it, or if it is an observation, fill in its empty cell."
        raise InputError(cause, remedy, table.file, table.rows[rows[0]][0])


def _refuse_unlabelled_last(table: Layout) -> None:
    """One sum may be chance. Several are not, nor are sums and means in the only row that has no label."""
    line, last = table.rows[-1]
    empty = [place for place, cell in enumerate(last) if cell == ""]
    lacks_label = any(table.column(place).count("") == 1 for place in empty)
    sums = means = 0
    for place, cell in enumerate(last):
        value = number(cell, table.decimal_mark)
        if value is not None and np.isfinite(value):
            parts = _values(table, place)[:-1]
            parts = parts[~np.isnan(parts)]
            if np.count_nonzero(parts) < _FEWEST_PARTS:
                return
            if _is_sum(value, parts):
                sums += 1
            elif lacks_label and _MEAN.holds(value, parts):
                means += 1
            else:
                return
    if sums + means > 1 or (sums and lacks_label):
        kind = "sum or the mean" if means else "sum"
        cause = f"The row is a summary, not an observation: each of its numbers is the {kind} of those above."
        raise InputError(cause, "Delete it, or if it is an observation, move it up.", table.file, line)


def refuse_summary_rows(table: Layout) -> None:
    for place in range(len(table.headings)):
        cells = table.column(place)
        _refuse_labelled(table, cells)
        _refuse_unlabelled_subtotals(table, cells)
    _refuse_unlabelled_last(table)
