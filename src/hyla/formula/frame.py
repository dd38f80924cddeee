"""The columns that a formula uses, each with its type."""

import datetime
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formats.cells import MISSING, TRUTHS, UnclearCell, number, numbers
from hyla.formula.columns import Column, Factor, label
from hyla.formula.sources import Source, text_of
from hyla.formula.syntax import listed

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?|\d{1,2}[/.-]\d{1,2}[/.-](\d\d){1,2}( \d{1,2}:\d\d.*)?")
_WITH_UNIT = re.compile(r"(?:R\$|[$€£]) ?-?\d[\d., ]*|-?\d+(?:[.,]\d+)? ?(?:[%°$€]|[^\W\d]{1,3})")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_FEWEST_MEASUREMENTS = 9  # fewer values with one unit, such as "5mg" and "10mg", are the levels of a design


@dataclass(frozen=True)
class Frame:
    columns: dict[str, Column]
    index: Any
    file: str | None = None
    lines: Sequence[int] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.index)

    def error(self, row: int, cause: str, remedy: str) -> InputError:
        if self.file:
            return InputError(cause, remedy, self.file, self.lines[row])
        return InputError(f"Row {self.index[row]}: {cause}", remedy)

    def to_json(self) -> str:
        index, columns = self.index, {name: _plain(column) for name, column in self.columns.items()}
        if isinstance(index, range):
            return json.dumps({"first_row": index.start, "rows": len(index), "columns": columns})
        named = {"values": index.tolist(), "names": list(index.names), "type": str(index.dtype)}
        return json.dumps({"index": named, "columns": columns}, default=str)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        columns = {name: _column(each) for name, each in stored["columns"].items()}
        if "index" not in stored:
            return cls(columns, range(stored["first_row"], stored["first_row"] + stored["rows"]))
        import pandas as pd

        values, names, kind = (stored["index"][key] for key in ("values", "names", "type"))
        if len(names) > 1:
            return cls(columns, pd.MultiIndex.from_tuples(map(tuple, values), names=names))
        return cls(columns, pd.Index(values, kind if kind.startswith("datetime") else None, name=names[0]))


def _plain(column: Column) -> Any:
    if isinstance(column, Factor):
        return {"levels": column.levels, "ordered": column.ordered, "codes": column.codes.tolist()}
    return np.where(np.isnan(column), None, column.astype(object)).tolist()  # type: ignore[call-overload]


def _column(plain: Any) -> Column:
    if isinstance(plain, list):
        return np.array(plain, float)
    return Factor(np.array(plain["codes"], np.intp), tuple(plain["levels"]), plain["ordered"])


def _texts(cells: list[Any]) -> Factor:
    return Factor.of_labels([None if cell in MISSING else text_of(cell) for cell in cells])


def _is_truth(cell: Any) -> bool:
    return isinstance(cell, bool) or (isinstance(cell, str) and cell.lower() in TRUTHS)


def _refuse_disguised_numbers(
    cells: list[Any], counts: Counter[Any], unclear: UnclearCell, mark: str
) -> None:
    """Words make a factor only where no slip of the hand could have made them."""
    for cell in counts:
        if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) or _DATE.fullmatch(str(cell)):
            raise UnclearCell(cells.index(cell), f"'{cell}' is a date or a time", "Turn it into a number.")
        if _SPREADSHEET_ERROR.fullmatch(str(cell)):
            raise UnclearCell(cells.index(cell), f"'{cell}' is a spreadsheet's error", "Correct it.")
    numeric = [cell for cell in counts if number(cell, ".") is not None or number(cell, ",") is not None]
    words = counts.keys() - numeric
    if 2 * sum(counts[cell] for cell in numeric) >= counts.total() or len(numeric) > 2 * len(words):
        raise unclear
    measured = [cell for cell in counts if _WITH_UNIT.fullmatch(str(cell))]
    units = {re.sub(r"[-\d., ]", "", cell) for cell in measured}
    if len(measured) + len(numeric) >= _FEWEST_MEASUREMENTS and len(units) == 1:
        cause = f"'{measured[0]}' is a number with a unit"
        raise UnclearCell(cells.index(measured[0]), cause, "Move the unit to the heading.")


def _typed(cells: list[Any], source: Source, is_label: bool) -> Column:
    counts = Counter(cell for cell in cells if cell not in MISSING)
    try:
        values = numbers(cells, source.decimal_mark)
    except UnclearCell as unclear:
        if not is_label:
            _refuse_disguised_numbers(cells, counts, unclear, source.decimal_mark)
        return _texts(cells)
    if counts and all(map(_is_truth, counts)):
        return Factor.of_truths(values)
    # As labels, "1.1" and "1.10" are two, and so are whole numbers too long for a double.
    present = values[~np.isnan(values)]
    are_merged = len(set(map(label, np.unique(present).tolist()))) < len(counts)
    return _texts(cells) if is_label and (are_merged or (abs(present) >= 1e15).any()) else values


def _like(cells: list[Any], source: Source, model: Column, is_label: bool) -> Column:
    """New rows are read as those of the fit were, however few they are."""
    if isinstance(model, Factor) and not model.is_truth:
        known = set(model.levels)

        def spelling(cell: Any) -> Any:
            value = None if cell in known else number(cell, source.decimal_mark)
            return value if value is not None and label(value) in known else cell

        return _texts(list(map(spelling, cells)))
    if is_label:
        return _typed(cells, source, is_label)
    values = numbers(cells, source.decimal_mark)
    return Factor.of_truths(values) if isinstance(model, Factor) else values


def read_frame(
    source: Source, names: Collection[str], labels: Collection[str], like: Frame | None = None
) -> Frame:
    """The columns in `labels` only tell rows apart, so any text will do in them."""
    frame = Frame({}, source.index, source.file, source.lines)
    for name in names:
        source.require(name)
        cells = source.read(name)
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


def with_levels(frame: Frame, name: str, levels: Sequence[Any], ordered: bool = False) -> Frame:
    """The column as a factor. Levels that are not named come after those that are, unless it is ordered."""
    column = frame.columns[name]
    factor = column if isinstance(column, Factor) else Factor.of_numbers(column)
    named = [_level_meant(level, factor.levels) for level in levels]
    others = [level for level in factor.used if level not in named]
    if len(set(named)) < len(named):
        raise InputError(f"A level of '{name}' is named twice.", "Name each once.")
    if others and ordered:
        row = int(np.argmax(factor.codes == factor.levels.index(others[0])))
        cause = f"In the column '{name}', '{others[0]}' is not in the order given."
        raise frame.error(row, cause, suggest(others[0], named, "Add it to the order."))
    for level in named if others else ():
        if level not in factor.used:
            remedy = suggest(level, others, f"Its levels are: {listed(factor.used)}.")
            raise InputError(f"The column '{name}' has no level '{level}'.", remedy, frame.file)
    relevelled = replace(
        factor.with_levels(named + others), ordered=ordered or (factor.ordered and not levels)
    )
    return replace(frame, columns=frame.columns | {name: relevelled})


def _level_meant(given: Any, levels: Collection[str]) -> str:
    text = " ".join((text_of(given) or "").split())
    value = number(text)
    return label(value) if text not in levels and value is not None and label(value) in levels else text


def declared_factors(factors: Any, what: str) -> Mapping[str, Sequence[Any]]:
    """A list of columns, or a mapping from each to its levels, first the reference."""
    if factors is None or isinstance(factors, str):
        return {} if factors is None else {factors: ()}
    if not isinstance(factors, Mapping):
        return dict.fromkeys(factors, ())
    if any(isinstance(levels, set | frozenset) for levels in factors.values()):
        raise InputError(f"In {what}, a set has no order.", "Give the levels as a list.")
    return {
        name: () if levels is None else [levels] if np.ndim(levels) == 0 else list(levels)
        for name, levels in factors.items()
    }
