"""The cells of one column as numbers, whichever decimal mark they use."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hyla.core.arrays import Floats

# Among words only these are missing: "none", "?" and sodium's "Na" can all be levels of a factor.
MISSING = {"", "NA", "N/A", "n/a", "#N/A", "#N/D", "NaN", "nan", "<NA>"}
_MISSING_NUMBER = {each.lower() for each in MISSING} | {"null", "."}
SPREADSHEET_ERROR = re.compile(r"#[A-ZÚ/0_]+[!?]|#{3,}|Err:\d{3}")
TRUTHS = {"true": True, "false": False, "verdadeiro": True, "falso": False}
_WORDS = TRUTHS | {"inf": math.inf, "-inf": -math.inf}
# Joined files leave a byte-order mark in a cell, and text from web pages brings the others.
_INVISIBLE = dict.fromkeys(
    map(ord, "\0\N{BYTE ORDER MARK}\N{ZERO WIDTH SPACE}\N{SOFT HYPHEN}\N{LEFT-TO-RIGHT MARK}")
)


class UnclearCell(Exception):
    """A cell that cannot be taken for a number. Whoever knows the file turns it into a message."""

    def __init__(self, row: int, cause: str, remedy: str | None = None) -> None:
        self.row, self.cause, self.remedy = row, cause, remedy


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} ][0-9]{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?")


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN_CHARACTERS, _USUAL_GAPS = re.compile(r"[-+.0-9eE|]*"), ("", "NA")


def tidy(cell: Any) -> Any:
    """The cell without what cannot be seen, which would still make two levels of one."""
    if not isinstance(cell, str):
        return cell
    visible = cell if cell.isprintable() else cell.translate(_INVISIBLE)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def unaccented(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFD", text) if not unicodedata.combining(each))


def number(cell: Any, decimal: str = ".") -> float | None:
    """The number in a cell: NaN if it is missing, and None if it is no number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) else None
    text = cell.replace("\N{MINUS SIGN}", "-")
    if _PATTERNS[decimal].fullmatch(text):
        return float(text.replace("," if decimal == "." else ".", "").replace(" ", "").replace(",", "."))
    if text.lower() in _MISSING_NUMBER:
        return math.nan
    return float(_WORDS[text.lower()]) if text.lower() in _WORDS else None


def is_number(cell: Any) -> bool:
    """Whether a cell is a number under either decimal mark. A missing value is not."""
    if isinstance(cell, str):
        text = cell.replace("\N{MINUS SIGN}", "-")
        return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())
    return isinstance(cell, int | float)


def has_decimal_comma(cell: Any) -> bool:
    return isinstance(cell, str) and number(cell, ".") is None and number(cell, ",") is not None


def _reading(distinct: Iterable[Any], mark: str) -> dict[Any, float] | None:
    """The number in each cell, unless one of them is none."""
    found = {}
    for cell in distinct:
        if (value := number(cell, mark)) is None:
            return None
        found[cell] = value
    return found


def _odd_cell(cells: Sequence[Any], distinct: Collection[Any]) -> UnclearCell:
    for cell in distinct:
        if number(cell, ".") is None and number(cell, ",") is None:
            return UnclearCell(cells.index(cell), f"'{cell}' is not a number")
    unread = ([row for row, cell in enumerate(cells) if number(cell, mark) is None] for mark in ".,")
    row = min(unread, key=len)[0]
    return UnclearCell(row, f"'{cells[row]}' has another decimal mark than the rest", "Use one.")


def are_plain_numerals(cells: Sequence[Any]) -> bool:
    """Whether all are text with only digits, points, signs and exponents, as programs write large tables."""
    try:
        return bool(_PLAIN_CHARACTERS.fullmatch("|".join(cells).replace("NA", "")))
    except TypeError:
        return False


def plain_numbers(cells: Sequence[Any], mark: str) -> Floats | None:
    """The numbers, if Python itself can read them all, which is several times as fast as `number`."""
    if mark == "." and are_plain_numerals(cells):
        with suppress(ValueError):
            return np.array([math.nan if cell in _USUAL_GAPS else float(cell) for cell in cells], float)
    return None


def numbers(cells: Sequence[Any], expected_mark: str = ".") -> Floats:
    """The numbers, with NaN for missing ones. The rest of the file implies the decimal `expected_mark`."""
    if (plain := plain_numbers(cells, expected_mark)) is not None:
        return plain
    distinct = dict.fromkeys(cells)
    with_point, with_comma = (_reading(distinct, mark) for mark in ".,")
    reading = with_comma if with_point is None else with_point
    if reading is None:
        raise _odd_cell(cells, distinct)
    if with_point and with_comma:
        # If both readings hold and differ, every mark in the column could separate thousands.
        doubtful = [cell for cell in distinct if abs(with_point[cell] - with_comma[cell]) > 0]
        if odd := next((cell for cell in doubtful if expected_mark not in cell), None):
            raise UnclearCell(
                cells.index(odd),
                f"'{odd}' is ambiguous: it could be {with_point[odd]:g} or {with_comma[odd]:g}",
                "Save it with no thousands marks, or with one more decimal place.",
            )
        reading = with_comma if expected_mark == "," else with_point
    return np.array([reading[cell] for cell in cells], float)
