"""Which type each column of a table has. Words make a factor only where no slip could have made them."""

import datetime
import re
from collections import Counter
from collections.abc import Collection
from statistics import mode
from typing import Any

import numpy as np

from hyla.core.errors import InputError
from hyla.formats.cells import MISSING, TRUTHS, UnclearCell, number, numbers
from hyla.formats.table import unit_of
from hyla.formula.columns import TRUTH_LEVELS, Column, Factor, as_factor, label
from hyla.formula.frame import Frame
from hyla.formula.sources import Source, text_of

_DAY = r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-](\d\d?|[^\W\d_]{3,9})[/.-](\d\d){1,2}"
_TIME = r"\d\d?:\d\d(:\d\d.*)?"
_DATE = re.compile(rf"({_DAY})([ T]{_TIME})?|{_TIME}")
_WITH_UNIT = re.compile(r"(R\$|[$€£]) ?-?\d[\d., ]*|-?\d+(?:[.,]\d+)? ?([^\d\s.,_+-][^\s_]{0,11})")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_FEWEST_MEASUREMENTS = 9  # fewer values with one unit, such as "5mg" and "10mg", are the levels of a design


def _texts(cells: list[Any]) -> Factor:
    return Factor.of_labels([None if cell in MISSING else text_of(cell) for cell in cells])


def _is_truth(cell: Any) -> bool:
    return isinstance(cell, bool) or (isinstance(cell, str) and cell.lower() in TRUTHS)


def _refuse_disguised_numbers(cells: list[Any], counts: Counter[Any], unclear: UnclearCell) -> None:
    for cell in counts:
        if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) or _DATE.fullmatch(str(cell)):
            raise UnclearCell(cells.index(cell), f"'{cell}' is a date or a time", "Turn it into a number.")
        if _SPREADSHEET_ERROR.fullmatch(str(cell)):
            raise UnclearCell(cells.index(cell), f"'{cell}' is a spreadsheet's error", "Correct it.")
    numeric = [cell for cell in counts if number(cell, ".") is not None or number(cell, ",") is not None]
    words = counts.keys() - numeric
    if 2 * sum(counts[cell] for cell in numeric) >= counts.total() or len(numeric) > 2 * len(words):
        raise unclear
    units = {
        cell: (match[1] or match[2]).casefold()
        for cell in counts
        if (match := _WITH_UNIT.fullmatch(str(cell)))
    }
    commonest = mode(units.values()) if units else None
    measured = [cell for cell, unit in units.items() if unit == commonest]
    if measured and len(measured) + len(numeric) >= max(_FEWEST_MEASUREMENTS, 2 * len(counts) / 3):
        cause = f"'{measured[0]}' is a number with a unit"
        raise UnclearCell(cells.index(measured[0]), cause, "Move the unit to the heading.")


def _typed(cells: list[Any], source: Source, is_label: bool) -> Column:
    counts = Counter(cell for cell in cells if cell not in MISSING)
    try:
        values = numbers(cells, source.decimal_mark)
    except UnclearCell as unclear:
        if not is_label:
            _refuse_disguised_numbers(cells, counts, unclear)
        return _texts(cells)
    if counts and all(map(_is_truth, counts)):
        return Factor.of_truths(values)
    # As labels, "1.1" and "1.10" are two, and so are whole numbers too long for a double.
    present = values[~np.isnan(values)]
    are_merged = len(set(map(label, np.unique(present).tolist()))) < len(counts)
    return _texts(cells) if is_label and (are_merged or (abs(present) >= 1e15).any()) else values


def _like(cells: list[Any], source: Source, model: Column, is_label: bool) -> Column:
    """New rows are read as those of the fit were, however few they are. Each label is matched by itself."""
    if isinstance(model, Factor) and model.is_truth and not is_label:
        return Factor.of_truths(numbers(cells, source.decimal_mark))
    if not (is_label or isinstance(model, Factor)):
        return numbers(cells, source.decimal_mark)
    known = set(as_factor(model).levels)

    def spelling(cell: Any) -> Any:
        value, text = number(cell, source.decimal_mark), str(cell)
        # An apostrophe is what keeps a cell from being computed in a spreadsheet.
        forms = [text, text.removeprefix("'"), *([] if value is None else [label(value)])]
        forms += [TRUTH_LEVELS[bool(value)]] * _is_truth(cell)
        return next((form for form in forms if form in known), cell)

    spelled = {cell: spelling(cell) for cell in set(cells)}
    return _texts([spelled[cell] for cell in cells])


def _require_same_unit(name: str, source: Source, like: Frame) -> None:
    before, now = like.headings.get(name, name), source.headings.get(name, name)
    units = [unit_of(heading) for heading in (before, now)]
    if all(units) and units[0] != units[1]:
        cause = f"The fit read '{before}', but this table has '{now}'."
        raise InputError(cause, "Convert the column to the unit of the fit.", source.file, source.header_line)


def read_frame(
    source: Source, names: Collection[str], labels: Collection[str], like: Frame | None = None
) -> Frame:
    """The columns in `labels` only tell rows apart, so any text will do in them."""
    headings = {name: source.headings[name] for name in names if name in source.headings}
    frame = Frame({}, source.index, source.file, source.lines, headings)
    for name in names:
        source.require(name)
        cells = source.read(name)
        if like:
            _require_same_unit(name, source, like)
        if like and isinstance(cells, Factor):
            cells = [each or "" for each in cells.labels()]
        try:
            if not isinstance(cells, list):
                frame.columns[name] = cells
            elif like:
                frame.columns[name] = _like(cells, source, like.columns[name], name in labels)
            else:
                frame.columns[name] = _typed(cells, source, name in labels)
        except UnclearCell as odd:
            remedy = odd.remedy or "Correct it, or write NA if it is missing."
            remedy += "" if like else f" If the values are categories, write factor({name}) or use --factor."
            raise frame.error(odd.row, f"In the column '{name}', {odd.cause}.", remedy) from None
    if not len(frame):
        raise InputError("The table has no rows.", "Give at least one.", source.file)
    return frame
