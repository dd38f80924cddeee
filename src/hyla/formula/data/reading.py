"""Which type each column of a table has. Words make a factor only where no slip could have made them."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Collection
from statistics import mode
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.cells import MISSING, SPREADSHEET_ERROR, TRUTHS, UnclearCell, is_number, number, numbers
from hyla.formats.headings import unit_of
from hyla.formula.data.columns import Column, Factor, as_factor, collated, label, levels_by_number
from hyla.formula.data.frame import Frame
from hyla.formula.data.sources import RawColumn, Source, cells_of, text_of

_DAY = r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-](\d\d?|[^\W\d_]{3,9})[/.-](\d\d){1,2}"
_TIME = r"\d\d?:\d\d(:\d\d.*)?"
_DATE = re.compile(rf"({_DAY})([ T]{_TIME})?|{_TIME}")
_WITH_UNIT = re.compile(r"(R\$|[$€£]) ?-?\d[\d., ]*|-?\d+(?:[.,]\d+)? ?([^\d\s.,_+-][^\s_]{0,11})")
# Examples are 5.2 ± 0.1 and 5.2 (0.1), or '5.2 and ="5.2", by which a spreadsheet keeps a number as text.
_DECORATED = re.compile(r"-?[\d.,]+ ?(?:(?:±|\+/?-) ?[\d.,]+|\([\d.,]+\))|(?:'|=\")-?[\d.,]+\"?")
_LIMIT = re.compile(r"[<>≤≥]=? ?(-?[\d.,]+([eE][+-]?\d+)?|[A-Z]{2,3})")  # Examples are <0.1 and <LOD.
_CORRECT = "Correct it, or write NA if it is missing."
_FEWEST_MEASUREMENTS = 9  # Fewer values with one unit, such as "5mg" and "10mg", are a design's levels.


def _texts(cells: list[Any]) -> Factor:
    if not set(map(type, cells)) <= {str}:
        cells = list(map(text_of, cells))
    factor = Factor.of_labels(cells)
    return factor.with_levels(level for level in factor.levels if level not in MISSING)


def _is_truth(cell: Any) -> bool:
    return isinstance(cell, bool) or (isinstance(cell, str) and cell.lower() in TRUTHS)


def _refuse_disguised_numbers(cells: list[Any], unclear: UnclearCell) -> None:
    counts = Counter(cells)
    for cell in MISSING:
        del counts[cell]
    for cell in counts:
        if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) or _DATE.fullmatch(str(cell)):
            raise UnclearCell(cells.index(cell), f"'{cell}' is a date or a time", "Turn it into a number.")
    numeric = [cell for cell in counts if is_number(cell)]
    words = counts.keys() - numeric
    # A level may be a number, as in "0", "low" and "high". It is seldom a fraction, or beside a limit.
    if numeric and (
        2 * sum(counts[cell] for cell in numeric) >= counts.total()
        or len(numeric) >= len(words)
        or any((number(cell, ".") or number(cell, ",") or 0) % 1 for cell in numeric)
        or any(_LIMIT.fullmatch(str(cell)) for cell in words)
    ):
        raise unclear
    if 2 * sum(bool(_DECORATED.fullmatch(str(cell))) for cell in words) > len(counts):
        raise unclear
    matches = {cell: _WITH_UNIT.fullmatch(str(cell)) for cell in counts}
    units = {cell: (match[1] or match[2]).casefold() for cell, match in matches.items() if match}
    commonest = mode(units.values()) if units else None
    measured = [cell for cell, unit in units.items() if unit == commonest]
    if measured and len(measured) + len(numeric) >= max(_FEWEST_MEASUREMENTS, 2 * len(counts) / 3):
        cause = f"'{measured[0]}' is a number with a unit"
        raise UnclearCell(cells.index(measured[0]), cause, "Move the unit to the heading.")


def _refuse_spreadsheet_errors(cells: list[Any]) -> None:
    for cell in dict.fromkeys(cells):
        if isinstance(cell, str) and SPREADSHEET_ERROR.fullmatch(cell):
            raise UnclearCell(cells.index(cell), f"'{cell}' is a spreadsheet's error", _CORRECT)


def _labels(cells: list[Any], values: Floats, is_group: bool) -> Column:
    """Labels that look like numbers become numbers only if those would be written the same again.

    The levels of a factor are often amounts, so there 0,5 is 0.5 and 2.0 is 2.
    """
    value_of = dict(zip(cells, values.tolist(), strict=True))
    value_of = {cell: value for cell, value in value_of.items() if not math.isnan(value)}
    written = {text_of(cell) or "": value for cell, value in value_of.items()}
    if len(set(written.values())) == len(written) and all(
        label(value) == (text if is_group else text.replace(",", ".").removesuffix(".0"))
        for text, value in written.items()
    ):
        return values
    texts = [text_of(cell) if cell in value_of else None for cell in cells]
    return Factor.of_labels(texts, lambda text: (written[text], collated(text)))


def _refuse_stray_truth(cells: list[Any], values: Floats) -> None:
    """Beside 0 and 1, TRUE is 1. Among measurements it is a slip."""
    is_binary = (values == 0) | (values == 1)
    if not (is_binary | np.isnan(values)).all():
        for row in np.flatnonzero(is_binary).tolist():
            if _is_truth(cells[row]):
                raise UnclearCell(row, f"'{cells[row]}' is not a number")


def _typed(cells: list[Any], source: Source, is_label: bool, is_group: bool) -> Column:
    try:
        values = numbers(cells, source.decimal_mark)
    except UnclearCell as unclear:
        _refuse_spreadsheet_errors(cells)
        if not is_label:
            _refuse_disguised_numbers(cells, unclear)
        return _texts(cells)
    has_only_truths = all(cell in MISSING or _is_truth(cell) for cell in cells)
    if has_only_truths and not (is_group or np.isnan(values).all()):
        return Factor.of_truths(values)
    if is_label:
        return _labels(cells, values, is_group)
    _refuse_stray_truth(cells, values)
    return values


def _is_code(text: str) -> bool:
    """Whether it would be another label if it were written as a number, as 007, 12E3 and 1.10 would."""
    return is_number(text) and not re.fullmatch(r"-?(0|[1-9]\d*)([.,](0|\d*[1-9]))?", text)


def _like(cells: list[Any], source: Source, model: Column, is_label: bool, is_group: bool) -> Column:
    """New rows are read as those of the fit were, however few they are. Each label is matched by itself."""
    _refuse_spreadsheet_errors(cells)
    if isinstance(model, Factor) and model.is_truth and not is_label:
        return Factor.of_truths(numbers(cells, source.decimal_mark))
    if not (is_label or isinstance(model, Factor)):
        return numbers(cells, source.decimal_mark)
    known = set(as_factor(model).levels)
    by_number = levels_by_number(known)
    # Among groups such as 01234, the text 1234 is a new group. A number has no spelling to tell them apart.
    are_codes = is_group and isinstance(model, Factor) and any(map(_is_code, known))

    def spelling(cell: Any) -> Any:
        value, text = number(cell, source.decimal_mark), str(cell)
        # An apostrophe is what keeps a cell from being computed in a spreadsheet.
        forms = [text, text.removeprefix("'")]
        if _is_truth(cell):
            forms.append("TRUE" if value else "FALSE")
        if value is not None and not (are_codes and isinstance(cell, str)):
            forms += [label(value), by_number.get(label(value), text)]
        return next((form for form in forms if form in known), cell)

    spelled = {cell: spelling(cell) for cell in set(cells)}
    return _texts([spelled[cell] for cell in cells])


def _column(raw: RawColumn, source: Source, model: Column | None, is_label: bool, is_group: bool) -> Column:
    """`model` is the column of the fit, if these are new rows."""
    if isinstance(raw, Factor):
        if model is None:
            return raw
        raw = [each or "" for each in raw.labels()]
    elif not isinstance(raw, list):
        if raw.dtype.kind != "b" and not (is_label or isinstance(model, Factor)):
            return raw.astype(float)
        # No number is unclear, so it is enough to read each distinct one.
        distinct, places = np.unique(raw, return_inverse=True)
        return _column(cells_of(distinct.tolist()), source, model, is_label, is_group)[places]
    if model is None:
        return _typed(raw, source, is_label, is_group)
    return _like(raw, source, model, is_label, is_group)


def _require_same_unit(name: str, source: Source, like: Frame) -> None:
    before, now = like.headings.get(name, name), source.headings.get(name, name)
    units = [unit_of(heading) for heading in (before, now)]
    if all(units) and units[0] != units[1]:
        cause = f"The fit read '{before}', but this table has '{now}'."
        raise InputError(cause, "Convert the column to the unit of the fit.", source.file, source.header_line)


def read_frame(
    source: Source,
    names: Collection[str],
    labels: Collection[str],
    groups: Collection[str] = (),
    like: Frame | None = None,
) -> Frame:
    """The columns in `labels` only tell rows apart, so any text will do. Some of them are `groups`.

    New rows are read `like` the table of the fit.
    """
    headings = {name: source.headings[name] for name in names if name in source.headings}
    has_r_arithmetic = like is None or like.has_r_arithmetic
    frame = Frame({}, source.index, source.file, source.lines, headings, has_r_arithmetic)
    for name in names:
        source.require(name)
        cells = source.read(name)
        if like:
            _require_same_unit(name, source, like)
        try:
            model = like.columns[name] if like else None
            frame.columns[name] = _column(cells, source, model, name in labels, name in groups)
        except UnclearCell as odd:
            remedy = odd.remedy or _CORRECT
            if not like and odd.remedy != _CORRECT:
                remedy += f" If the values are categories, write factor({name}) or use --factor."
            raise frame.error(odd.row, f"In the column '{name}', {odd.cause}.", remedy) from None
    if not len(frame):
        raise InputError("The table has no rows.", "Give at least one.", source.file)
    return frame
