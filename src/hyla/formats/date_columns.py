"""Which columns of a table name the taxa, and which say when they lived."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from hyla.core.errors import InputError, suggest
from hyla.formats.cells import is_number, number, unaccented
from hyla.formats.date_cells import LIKELY_YEARS, is_absent, is_calendar_date
from hyla.formats.headings import as_wanted
from hyla.formats.layout import Layout, as_headings


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NAME = _set("name names nome taxon taxa strain sample amostra species especie tip label node accession")
_ROW_NUMBER = _set("x unnamed")  # R and pandas make these headings of an empty one.
_DATE, _AGE = _set("date dates data fecha"), _set("age ages idade")
_YEAR, _MONTH, _DAY = _set("year years yr yyyy ano anos aaaa"), _set("month mes mm"), _set("day dia dd")
_PART_OF_YEAR = _set("month mes mo mon m day dia dy d doy week semana epiweek quarter trimestre")
_BEFORE_PRESENT = _set("bp ap ybp calbp ka kya kyr ma mya myr ago before antes atras")
_BEFORE_COMMON_ERA = _set("bc bce ac")
_SAMPLING = _set(
    "collection collected sampling sampled isolation isolated coleta colheita amostragem isolamento"
)
# A date or an age with one of these words is that of a host or of a record.
_NOT_OF_SAMPLE = _set(
    "host patient paciente hospedeiro birth dob nascimento nasc death submitted submission submissao "
    "release released update updated modified created published publication publicacao "
    "described description sequencing"
)
# Any word beyond these may change what a heading means, as in "vaccination date", "14C date" or "age group".
_NEUTRAL = _set(
    "of in on the de da do em sample amostra specimen tip taxon fossil "
    "num numeric numerical decimal iso dt time mm dd cal calibrated mean median"
)
_OF_CALENDAR = _DATE | _SAMPLING | (_YEAR - {"years", "anos"}) | _set("ad ce dc") | _BEFORE_COMMON_ERA
_OF_FOSSILS = _set("extinct extant fossil extinto extinta")
_LOWER, _UPPER = _set("min minimum minima minimo lower"), _set("max maximum maxima maximo upper")
_BOUND_WORDS = _LOWER | _UPPER
_BOUNDS = {frozenset([word]) for word in _BOUND_WORDS}
_INITIAL = re.compile(r"\b([A-Za-z])\.(?=[A-Za-z]\b)")  # It finds the initials in B.P. and a.C.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_RUN_TOGETHER = re.compile(r"\b(collection|sampling|sample|num|decimal|tip|min|max)(date|age|year)\b")
_AGE_UNIT = " The ages of fossils may instead be headed with their unit, as in 'age (Ma)' or 'age (BP)'."
_CHOOSE = "Name the right one with --{0}-column, or in Python with {0}_column=."


def _words(heading: str) -> frozenset[str]:
    """The words of a heading, however it is written: CollectionDate, collection_date or "Data de coleta"."""
    plain = _INITIAL.sub(lambda letter: letter[1].upper(), unaccented(heading))
    found = " ".join(_WORD.findall(plain)).lower()
    words = _set(_RUN_TOGETHER.sub(r"\1 \2", found))
    return words | {"date"} if found in ("collected", "collected on", "sampled", "sampled on") else words


def _is_time(words: frozenset[str]) -> bool:
    return bool(words & (_DATE | _YEAR | _AGE)) or words - _BEFORE_PRESENT in _BOUNDS


def recognised(headings: list[str]) -> list[int]:
    """The first heading that speaks of time, and the first other one that speaks of names."""
    words = list(map(_words, headings))
    times = [place for place, own in enumerate(words) if _is_time(own)]
    names = [place for place, own in enumerate(words) if own & _NAME and place not in times]
    return times[:1] + names[:1]


class TimeColumns(NamedTuple):
    places: tuple[int, ...]
    form: Literal["one", "range", "parts"]  # The parts are those of a date, from its year down.
    are_ages: bool | None  # It is None if the headings do not say.


@dataclass(frozen=True)
class Columns:
    table: Layout

    def shown(self, places: Sequence[int], joint: str = ", ") -> str:
        headings = self.table.headings
        names = (repr(headings[place]) if headings[place] else f"number {place + 1}" for place in places)
        return joint.join(names)

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, self.table.file, self.table.header_line)

    def words(self, place: int) -> frozenset[str]:
        return _words(self.table.headings[place])

    def cells(self, place: int) -> list[Any]:
        return self.table.column(place)

    def place_of(self, name: str) -> int:
        """The column with this heading, or else with this number, counted from 1."""
        headings = as_wanted(self.table.headings, [name])
        if headings.count(name) > 1:
            raise self.error(f"Two columns are named '{name}'.", "Rename one, or give its number.")
        if name in headings:
            return headings.index(name)
        if name in map(str, range(1, len(headings) + 1)):
            return int(name) - 1
        listing = f"Its columns are: {self.shown(range(len(headings)))}."
        raise self.error(f"The table has no column '{name}'.", suggest(name, headings, listing))


def _is_row_number(columns: Columns, place: int) -> bool:
    return place == 0 and columns.words(0) <= _ROW_NUMBER and all(map(is_number, columns.cells(0)))


def name_column_of(columns: Columns, taxon_named: Callable[[str], str | None]) -> int:
    """Where taxa have numbers for names, row numbers and counts can match them too."""
    places = [place for place in range(len(columns.table.headings)) if not _is_time(columns.words(place))]
    if any(columns.words(place) & _NAME for place in places):
        places = [place for place in places if not _is_row_number(columns, place)]
    taxa = {place: list(map(taxon_named, as_headings(columns.cells(place)))) for place in places}
    counts = {place: len(set(own) - {None}) for place, own in taxa.items()}
    if not any(counts.values()):
        remedy = "Give each its whole name, as the alignment has it. " + _CHOOSE.format("name")
        raise InputError("The table names no taxon of the alignment.", remedy, columns.table.file or None)
    best = max(places, key=counts.__getitem__)
    rivals = [
        place
        for place in places
        if counts[place]
        and (2 * counts[place] > counts[best] or columns.words(place) & _NAME)
        and any(own and other and own != other for own, other in zip(taxa[place], taxa[best], strict=True))
    ]
    if rivals:
        shown = columns.shown(sorted([best, *rivals]), " and ")
        raise columns.error(f"The columns {shown} name different taxa in one row.", _CHOOSE.format("name"))
    return best


def _share(cells: Sequence[Any], holds: Callable[[Any], bool]) -> float:
    present = [cell for cell in cells if not is_absent(cell)]
    return sum(map(holds, present)) / max(len(present), 1)


def _is_year(cell: Any) -> bool:
    return any(LIKELY_YEARS[0] < (number(cell, mark) or 0) < LIKELY_YEARS[1] for mark in ".,")


def _is_finer_than_year(cell: Any) -> bool:
    return is_calendar_date(cell) or (_is_year(cell) and any((number(cell, mark) or 0) % 1 for mark in ".,"))


def _are_ages(words: frozenset[str]) -> bool | None:
    """Whether a heading means ages; None if it leaves that open, as "years" and "radiocarbon date" do."""
    if words & (_AGE | _BEFORE_PRESENT):
        return True
    return False if words & (_DATE | _YEAR) and words - _BOUND_WORDS <= _OF_CALENDAR | _NEUTRAL else None


def _range(columns: Columns, lower: int, upper: int) -> TimeColumns:
    words = columns.words(lower) | columns.words(upper)
    # RevBayes heads the ends of an age just "min" and "max".
    is_plain_age = words <= _BOUND_WORDS and _share(columns.cells(upper), _is_year) < 0.5
    has_days = _share(columns.cells(upper), is_calendar_date) > 0
    return TimeColumns((lower, upper), "range", True if is_plain_age and not has_days else _are_ages(words))


def _holds_whole_years(columns: Columns, place: int) -> bool:
    cells = columns.cells(place)
    return _share(cells, _is_year) > 0.5 and not _share(cells, _is_finer_than_year)


def _starting_at(columns: Columns, place: int) -> TimeColumns:
    """A column of years takes with it any columns of their months and days."""
    words, places = columns.words(place), [place]
    others = {each: columns.words(each) for each in range(len(columns.table.headings)) if each != place}
    if not _are_ages(words) and _holds_whole_years(columns, place):
        for part in (_MONTH, _DAY):
            found = [each for each, own in others.items() if own & part and own - part <= words]
            if len(found) != 1:
                break
            places += found
    return TimeColumns(tuple(places), "parts" if places[1:] else "one", _are_ages(words))


def _candidates(columns: Columns, places: Sequence[int]) -> list[TimeColumns]:
    """The columns whose heading speaks of time, and those whose cells look like dates."""
    found = []
    for place in places:
        words, cells = columns.words(place), columns.cells(place)
        if _is_time(words):
            is_candidate = any(map(str.isdigit, "".join(map(str, cells))))
        else:
            is_candidate = _share(cells, lambda cell: is_calendar_date(cell) or _is_year(cell)) > 0.5
        if not is_candidate or words & _UPPER:
            continue
        if words & _LOWER:
            uppers = [each for each in places if columns.words(each) & _UPPER]
            partners = [each for each in uppers if columns.words(each) - _UPPER == words - _LOWER]
            found += [_range(columns, place, each) for each in partners]
        else:
            found.append(_starting_at(columns, place))
    return found


def _gives_way(columns: Columns, other: TimeColumns, date: TimeColumns) -> bool:
    """Whether `other` is what tables of samples commonly hold beside their dates."""
    words, own = columns.words(other.places[0]), columns.words(date.places[0])
    if date.are_ages is not False or date.form == "range":
        return False
    if other.are_ages:  # A plain age beside the day of sampling is the patient's.
        is_dated = date.form == "parts" or _share(columns.cells(date.places[0]), _is_finer_than_year) > 0
        return is_dated and other.form == "one" and not words & _BEFORE_PRESENT
    if date.form == other.form == "one" and columns.cells(date.places[0]) == columns.cells(other.places[0]):
        return True
    is_plain = bool(own & _DATE) and _says_sampled(own)
    is_whole_date = words & _DATE or (words & _YEAR and other.form == "parts")
    if is_whole_date or _share(columns.cells(other.places[0]), is_calendar_date):
        return is_plain and not _says_sampled(words)
    # What is left is a column of years, or of numbers that only look like years, such as lengths.
    if not _is_time(words):
        return True
    # A plain "date" that contradicts the years beside it may be that of a download.
    pairs = zip(*(as_headings(columns.cells(each.places[0])) for each in (other, date)), strict=True)
    agrees = 2 * sum(year in day for year, day in pairs) > len(columns.table.rows)
    return is_plain and not _holds_whole_years(columns, date.places[0]) and (agrees or bool(own & _SAMPLING))


def _says_sampled(words: frozenset[str]) -> bool:
    """Whether a heading means the time of sampling, as "date" does and "date of onset" does not."""
    return bool(words & _SAMPLING) or (bool(words) and words <= _DATE)


def says_before_present(columns: Columns, ages: TimeColumns) -> bool:
    """Whether the table shows that its ages are those of fossils, by their unit or by a taxon's status."""
    cells = {str(cell).lower() for _, cells in columns.table.rows for cell in cells}
    return bool(columns.words(ages.places[0]) & (_BEFORE_PRESENT | _OF_FOSSILS) or cells & _OF_FOSSILS)


def _casts_doubt(columns: Columns, place: int, chosen: TimeColumns) -> bool:
    """Whether a column that is no candidate itself suggests that the chosen one is not the whole answer."""
    words = columns.words(place)
    if chosen.are_ages:
        return not says_before_present(columns, chosen)
    if not _holds_whole_years(columns, chosen.places[0]) or len(chosen.places) == 3:
        return False
    return chosen.are_ages is None or bool(words & _PART_OF_YEAR and not words & _NOT_OF_SAMPLE)


def _is_plainly_of_sample(columns: Columns, chosen: TimeColumns, is_alone: bool) -> bool:
    """A table of nothing but names and dates was made for dating. Among metadata, the heading must say so."""
    words = columns.words(chosen.places[0]) - _BOUND_WORDS - _NEUTRAL
    if chosen.are_ages:
        return bool(words & _BEFORE_PRESENT) or words <= _AGE | _YEAR
    return is_alone or bool(words & _SAMPLING) or words <= _OF_CALENDAR | _YEAR


def _not_of_sample(columns: Columns, places: Sequence[int]) -> InputError:
    cause = f"The column {columns.shown(places)} may not be the date or age of the sample itself."
    return columns.error(cause, _CHOOSE.format("date"))


def _without_candidate(columns: Columns, others: Sequence[int]) -> TimeColumns:
    """The one column that is left, whose cells then get a message of their own if they are no dates."""
    timed = [place for place in others if _is_time(columns.words(place))]
    left = timed or [place for place in others if columns.table.headings[place]] or others
    if timed[1:]:
        cause = f"The columns {columns.shown(timed, ' and ')} could all be meant."
    elif len(left) != 1:
        cause = "No column is headed 'date' or 'age'."
    elif columns.words(left[0]) & (_NOT_OF_SAMPLE | _BOUND_WORDS):
        raise _not_of_sample(columns, left)
    else:
        return _starting_at(columns, left[0])
    raise columns.error(cause, _CHOOSE.format("date"))


def _chosen(columns: Columns, name_place: int) -> TimeColumns:
    others = [place for place in range(len(columns.table.headings)) if place != name_place]
    found = _candidates(columns, [place for place in others if not columns.words(place) & _NOT_OF_SAMPLE])
    if not found:
        return _without_candidate(columns, others)
    for chosen in found:
        if all(other == chosen or _gives_way(columns, other, chosen) for other in found):
            break
    else:
        shown = " and ".join(columns.shown(each.places, " with ") for each in found)
        raise columns.error(f"The columns {shown} could all be meant.", _CHOOSE.format("date"))
    unused = [place for place in others if place not in chosen.places and not _is_row_number(columns, place)]
    if doubts := [place for place in unused if _casts_doubt(columns, place, chosen)]:
        doubt = "may be the ages of patients" if chosen.are_ages else "may be only part of the date"
        cause = f"Beside {columns.shown(doubts[:3])}, the values in {columns.shown(chosen.places)} {doubt}."
        raise columns.error(cause, _CHOOSE.format("date") + (_AGE_UNIT if chosen.are_ages else ""))
    if not _is_plainly_of_sample(columns, chosen, is_alone=not unused):
        raise _not_of_sample(columns, chosen.places)
    return chosen


def time_columns_of(columns: Columns, name_place: int, given: str | None) -> TimeColumns:
    """`given` is one heading, or those of a range's two ends with a colon between them."""
    if given is None:
        found = _chosen(columns, name_place)
    elif given.count(":") == 1 and given not in columns.table.headings:
        found = _range(columns, *(columns.place_of(end.strip()) for end in given.split(":")))
    else:
        found = _starting_at(columns, columns.place_of(given))
    if columns.words(found.places[0]) & _BEFORE_COMMON_ERA and not found.are_ages:
        cause = f"The years in {columns.shown(found.places[:1])} count backwards."
        raise columns.error(cause, "Head the column 'year', and write 500 BC as -499.")
    return found
