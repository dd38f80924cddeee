"""The cells of one column as numbers, whichever decimal mark they use."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from hyla.core.arrays import Floats

# Among words only these are missing: "none", "?" and sodium's "Na" can all be levels of a factor.
MISSING = {"", "NA", "N/A", "n/a", "#N/A", "#N/D", "NaN", "nan", "<NA>"}
_MISSING_NUMBER = {each.lower() for each in MISSING} | {"null", "."}
TRUTHS = {"true": True, "false": False, "verdadeiro": True, "falso": False}
_WORDS = TRUTHS | {"inf": math.inf, "-inf": -math.inf}


class UnclearCell(Exception):
    """A cell that cannot be taken for a number. Whoever knows the file turns it into a message."""

    def __init__(self, row: int, cause: str, remedy: str | None = None) -> None:
        self.row, self.cause, self.remedy = row, cause, remedy


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} ][0-9]{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?")


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy(cell: Any) -> Any:
    return (
        " ".join(unicodedata.normalize("NFC", cell.replace("\0", "")).split())
        if isinstance(cell, str)
        else cell
    )


def unaccented(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFD", text) if not unicodedata.combining(each))


def number(cell: Any, decimal: str = ".") -> float | None:
    """NaN if the cell is missing, and None if it is no number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) else None
    text = cell.replace("\N{MINUS SIGN}", "-")
    if _PATTERNS[decimal].fullmatch(text):
        return float(text.replace("," if decimal == "." else ".", "").replace(" ", "").replace(",", "."))
    if text.lower() in _MISSING_NUMBER:
        return math.nan
    return float(_WORDS[text.lower()]) if text.lower() in _WORDS else None


def is_number(cell: Any) -> bool:
    """Under either decimal mark. A missing value is none."""
    if isinstance(cell, str):
        text = cell.replace("\N{MINUS SIGN}", "-")
        return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())
    return isinstance(cell, int | float)


def has_decimal_comma(cell: Any) -> bool:
    return isinstance(cell, str) and number(cell, ".") is None and number(cell, ",") is not None


def numbers(cells: Sequence[Any], expected_mark: str = ".") -> Floats:
    """NaN where a value is missing. `expected_mark` is the decimal mark that the rest of the file implies."""
    distinct = dict.fromkeys(cells)
    with_point, with_comma = ({cell: number(cell, mark) for cell in distinct} for mark in ".,")
    readings = [each for each in (with_point, with_comma) if None not in each.values()]
    if not readings:
        likelier = min(with_point, with_comma, key=lambda each: sum(each[cell] is None for cell in cells))
        words = [cell for cell in distinct if with_point[cell] is None and with_comma[cell] is None]
        if words:
            raise UnclearCell(cells.index(words[0]), f"'{words[0]}' is not a number")
        odd = next(cell for cell in distinct if likelier[cell] is None)
        raise UnclearCell(cells.index(odd), f"'{odd}' has another decimal mark than the rest", "Use one.")

    reading = readings[0]
    # If both readings hold and differ, every mark in the column could separate thousands.
    doubtful = [cell for cell in distinct if abs((reading[cell] or 0) - (readings[-1][cell] or 0)) > 0]
    if doubtful:
        if odd := next((cell for cell in doubtful if expected_mark not in cell), None):
            raise UnclearCell(
                cells.index(odd),
                f"'{odd}' is ambiguous: it could be {with_point[odd]:g} or {with_comma[odd]:g}",
                "Save it with no thousands marks, or with one more decimal place.",
            )
        reading = with_comma if expected_mark == "," else with_point
    return np.array([reading[cell] for cell in cells], float)
