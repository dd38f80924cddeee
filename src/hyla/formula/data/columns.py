"""What a variable holds: numbers, a factor, or the several columns of a polynomial."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.formats.cells import number, unaccented

Rows: TypeAlias = NDArray[np.intp]

_TRUTH_LEVELS = ("FALSE", "TRUE")
_MOST_EXACT = 1e15  # A longer whole number loses digits in a label.


def collated(text: str) -> tuple[Any, ...]:
    """R's order in English or Portuguese: marks, digits, letters; then by accent; then lower case first."""
    marks = "_-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
    letters = [
        (0, 0) if each == " " else (1, marks.index(each)) if each in marks else (2, ord(each))
        for each in unaccented(text).casefold()
    ]
    return letters, text.casefold(), text.swapcase()


def label(value: float) -> str:
    """The text of a number, when it is a level."""
    return f"{value + 0.0:.15g}"


def _as_number(text: str) -> str:
    """The label of the number that a text spells, or else the text itself."""
    value = number(text, ".") if "," not in text else number(text, ",")
    return text if value is None or not abs(value) < _MOST_EXACT else label(value)


def levels_by_number(levels: Iterable[str]) -> dict[str, str]:
    """Under the label of a number, the one level that spells it: under "7", the level "007"."""
    spellings = defaultdict(list)
    for level in levels:
        spellings[_as_number(level)].append(level)
    return {plain: own[0] for plain, own in spellings.items() if len(own) == 1}


def levels_meant(texts: Iterable[str], levels: Collection[str]) -> list[str]:
    """Each text is kept, unless it is no level and just one level is the same number."""
    known, by_number = set(levels), levels_by_number(levels)
    return [text if text in known else by_number.get(_as_number(text), text) for text in texts]


@dataclass(frozen=True)
class Factor:
    codes: Rows  # A missing value has the code -1.
    levels: tuple[str, ...]
    ordered: bool = False

    @classmethod
    def of_labels(cls, labels: Sequence[str | None], key: Callable[[str], Any] = collated) -> Self:
        levels = sorted(filter(None, set(labels)), key=key)
        code: dict[str | None, int] = {level: place for place, level in enumerate(levels)}
        return cls(np.fromiter(map(code.get, labels, repeat(-1)), np.intp, len(labels)), tuple(levels))

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        distinct, places = np.unique(values, return_inverse=True)
        named = cls.of_labels([None if np.isnan(each) else label(each) for each in distinct.tolist()], float)
        return named[places]

    @classmethod
    def of_truths(cls, values: Floats) -> Self:
        return cls(np.where(np.isnan(values), -1, values != 0).astype(np.intp), _TRUTH_LEVELS)

    def __getitem__(self, rows: Rows | slice) -> Self:
        return replace(self, codes=self.codes[rows])

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def is_truth(self) -> bool:
        return self.levels == _TRUTH_LEVELS

    @property
    def used(self) -> list[str]:
        return [self.levels[code] for code in np.flatnonzero(np.bincount(self.codes + 1)[1:]).tolist()]

    def labels(self) -> list[str | None]:
        return list(np.array([*self.levels, None], object)[self.codes])

    def with_levels(self, levels: Iterable[str]) -> Self:
        """Values that are not among these levels become missing."""
        code = {level: place for place, level in enumerate(dict.fromkeys(levels))}
        recoded = np.array([*(code.get(level, -1) for level in self.levels), -1], np.intp)
        return replace(self, codes=recoded[self.codes], levels=tuple(code))


@dataclass(frozen=True)
class Basis:
    """Columns that R names by adding a suffix to the variable."""

    values: Floats
    suffixes: tuple[str, ...]

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows])


Column: TypeAlias = Floats | Factor


def is_missing(column: Column) -> NDArray[np.bool_]:
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


def as_factor(column: Column) -> Factor:
    return column if isinstance(column, Factor) else Factor.of_numbers(column)
