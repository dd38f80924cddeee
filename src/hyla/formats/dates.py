"""A table of when each sequence was sampled, or of how old each fossil is."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from hyla.core.errors import InputError
from hyla.formats.cells import UnclearCell, is_number, tidy
from hyla.formats.date_cells import HOW, LIKELY_YEARS, Span, is_absent, is_calendar_date, read_times
from hyla.formats.date_columns import (
    Columns,
    TimeColumns,
    name_column_of,
    recognised,
    says_before_present,
    time_columns_of,
)
from hyla.formats.headings import as_wanted
from hyla.formats.layout import Layout, TableRow, as_headings, read_layout, second_header
from hyla.formats.odd_dates import refuse_odd_dates
from hyla.formats.passed_over import lines_named, note_layout, note_lines

TaxonNamed: TypeAlias = Callable[[str], str | None]

_RECENT = 1900  # Under a heading that does not say, a number below this may well be an age.
_log = logging.getLogger("hyla")


@dataclass(frozen=True)
class TipTimes:
    """For each taxon, the earliest and latest year, or the least and greatest age."""

    are_ages: bool
    spans: Mapping[str, Sequence[float]]
    origin: str = ""  # This names the file and the columns that were read.


def _table(path: str | PathLike[str], taxon_named: TaxonNamed, given: Sequence[str]) -> Layout:
    """A file with no header gets empty headings."""

    def is_data(cells: list[str]) -> bool:
        return any(taxon_named(cell) or is_calendar_date(cell) for cell in cells)

    def recognise(cells: list[str]) -> list[int]:
        if is_data(cells) or any(map(is_number, cells)) or sum(map(bool, cells)) < 2:
            return []
        named = [place for place, name in enumerate(as_wanted(cells, given)) if name in given]
        return list(dict.fromkeys([*named, *recognised(cells)]))

    table = read_layout(path, recognise)
    for row, (line, cells) in enumerate(table.rows):
        # A title can pass for a header, with the true one just below it. Joined files may repeat theirs.
        is_just_below = row == 0 and not any(map(str.isdigit, "".join(as_headings(cells))))
        if cells != table.headings and len(recognise(as_headings(cells))) >= (1 if is_just_below else 2):
            raise InputError(*second_header(table.header_line), path, line)
    has_numbers = any(map(is_number, table.headings))
    if is_data(table.headings) or (has_numbers and not recognised(table.headings)[1:]):
        rows = [(table.header_line, table.headings), *table.rows]
        return replace(table, headings=[""] * len(table.headings), rows=rows)
    return table


def _whole_date(parts: Sequence[Any]) -> str:
    """A date from its parts, from the year down, as far as they are known."""
    year, *rest = (text.removesuffix(".0") for text in as_headings(parts))
    if is_absent(year):
        return year
    month, day = ("XX" if is_absent(part) else part for part in (*rest, "")[:2])
    return f"{year}-{month}-{day}"


def _spans(table: Layout, taxa: Sequence[str], times: TimeColumns) -> list[Span]:
    """`table` has a row for each of `taxa`."""
    columns = list(map(table.column, times.places))
    if times.form == "parts":
        columns = [list(map(_whole_date, zip(*columns, strict=True)))]
    spans = []
    try:
        for cells in columns:
            found = read_times(cells, bool(times.are_ages), table.decimal_mark)
            if times.are_ages is None and not any(map(is_calendar_date, cells)):
                _require_years(table, [time.span for time in found])
            if not times.are_ages:
                refuse_odd_dates(cells, found)
            spans.append([time.span for time in found])
    except UnclearCell as odd:
        cause, line = f"For '{taxa[odd.row]}', {odd.cause}.", table.rows[odd.row][0]
        raise InputError(cause, odd.remedy or HOW, table.file or None, line or None) from None
    return [(min(map(min, ends)), max(map(max, ends))) for ends in zip(*spans, strict=True)]


def _look_like_years(spans: Sequence[Span]) -> bool:
    return all(_RECENT < start < LIKELY_YEARS[1] for start, _ in spans)


def _require_years(table: Layout, spans: Sequence[Span]) -> None:
    if not _look_like_years(spans):
        remedy = "Head their column 'date' if larger is later, or 'age' if larger is older."
        raise InputError("The numbers could be dates or ages.", remedy, table.file, table.header_line)


def _check_plain_ages(table: Layout, spans: Sequence[Span], heading: str) -> None:
    """Nothing in the table says whose ages these are."""
    if _look_like_years(spans):
        remedy = "Head their column 'date' if larger is later, or 'age (BP)' if larger is older."
        raise InputError("The numbers could be dates or ages.", remedy, table.file, table.header_line)
    _log.warning(
        "%s: %s is read as the ages of fossils, so a larger number means that the taxon lived longer ago. "
        "If these are the ages of patients or hosts, give the dates of sampling instead.",
        table.file,
        heading,
    )


def _with_living(table: Layout, spans: Sequence[Span]) -> list[Span]:
    """To RevBayes, a taxon whose least age is 0 is alive; its greatest age is that of its oldest fossil."""
    living = [
        row
        for row, (least, most) in enumerate(spans)
        if least == 0 < most and "extinct" not in (str(cell).lower() for cell in table.rows[row][1])
    ]
    if living:
        _log.warning(
            "%s, %s: as in RevBayes, a least age of 0 means alive, unless a cell of the row says 'extinct'.",
            table.file,
            lines_named([table.rows[row][0] for row in living]),
        )
    return [(0.0, 0.0) if row in living else span for row, span in enumerate(spans)]


def _by_taxon(table: Layout, taxa: Sequence[str], spans: Sequence[Span]) -> dict[str, Span]:
    found: dict[str, Span] = {}
    for (line, _), taxon, span in zip(table.rows, taxa, spans, strict=True):
        if found.setdefault(taxon, span) != span:
            cause = f"'{taxon}' has two different values."
            raise InputError(cause, "Keep one row for it.", table.file or None, line or None)
    return found


def _of_mapping(source: Mapping[str, Any]) -> Layout:
    def plain(value: Any) -> Any:
        is_numeric = isinstance(value, np.integer | np.floating) and not isinstance(value, np.timedelta64)
        return value.item() if is_numeric else tidy(value)

    rows: list[TableRow] = [(0, [str(name), plain(value)]) for name, value in source.items()]
    return Layout("", "", "", 0, ["name", "date"], rows, [], [], False)


def tip_times(
    source: str | PathLike[str] | Mapping[str, Any],
    taxon_named: TaxonNamed,
    date_column: str | None = None,
    name_column: str | None = None,
) -> tuple[TipTimes, list[str]]:
    """The times of the taxa, and the names that are of no taxon. A mapping holds dates, by name."""
    if isinstance(source, str | PathLike):
        given = [name_column, date_column, *(date_column or "").split(":")]
        table = _table(source, taxon_named, list(filter(None, given)))
    else:
        table = _of_mapping(source)
    whole = Columns(table)
    named = name_column_of(whole, taxon_named) if name_column is None else whole.place_of(name_column)
    names = as_headings(whole.cells(named))
    taxa = [taxon for name in names if (taxon := taxon_named(name))]
    if not taxa:
        cause = f"The column {whole.shown([named])} names no taxon of the alignment."
        raise whole.error(cause, "Give each its whole name, as the alignment has it.")
    own = replace(table, rows=[row for row, name in zip(table.rows, names, strict=True) if taxon_named(name)])
    times = time_columns_of(Columns(own), named, date_column)
    spans = _spans(own, taxa, times)
    if times.are_ages and date_column is None and not says_before_present(Columns(own), times):
        _check_plain_ages(own, spans, whole.shown(times.places, " with "))
    if times.form == "range" and times.are_ages:
        spans = _with_living(own, spans)
    found = TipTimes(bool(times.are_ages), _by_taxon(own, taxa, spans))
    others = {line: name for (line, _), name in zip(table.rows, names, strict=True) if not taxon_named(name)}
    if not table.file:
        return found, [name for name in names if not taxon_named(name)]
    noun, plural = "ages" if times.are_ages else "dates", "s" if times.places[1:] else ""
    used = f"{noun} from the column{plural} {whole.shown(times.places)}; names from {whole.shown([named])}"
    if len(table.headings) > len(times.places) + 1:
        _log.warning("%s: %s. The other columns are not used.", table.file, used)
    note_layout(table)
    note_lines(table.file, list(others), "with no taxon of the alignment")
    return replace(found, origin=f"{Path(table.file).name}: {used}"), list(others.values())
