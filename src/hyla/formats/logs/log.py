"""What a reader makes of one run in one file, and which of a log's lines count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.core.model import Variable

# What stands for the program where a file does not tell it.
UNKNOWN_PROGRAMS = SOME_TABLE, SOME_NEXUS, SOME_NEWICK = "Tracer", "NEXUS", "Newick"
MEND = "Mend or delete that line, or copy the file again."


@dataclass(eq=False, kw_only=True)
class Log:
    path: Path
    program: str
    steps: Ints  # one for each draw, rising
    notes: list[str] = field(default_factory=list)
    is_finished: bool = True

    @property
    def interval(self) -> int:
        """The usual number of steps between two draws."""
        return int(np.median(np.diff(self.steps))) if len(self.steps) > 1 else 1


@dataclass(eq=False, kw_only=True)
class Trace(Log):
    names: list[str]
    values: Floats  # (draw, column)
    line: int | None = None  # of the names
    warmup: int = 0  # in draws
    variables: tuple[Variable, ...] = ()  # where the file knows more than the names tell
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class TreeLog(Log):
    """Where the trees are. They are parsed on a second reading, once it is known which are wanted."""

    places: Ints  # of each draw's tree, among those of `texts`
    texts: Callable[[], Iterator[tuple[int, str]]]  # every tree's line and Newick text
    translation: dict[str, str] = field(default_factory=dict)
    listed_taxa: list[str] = field(default_factory=list)
    is_rooted: bool | None = None  # None if the file does not say


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def lasting_rows(
    path: Path, lines: Sequence[int], steps: Ints, is_whole: NDArray[np.bool_], fault: str
) -> tuple[Ints, list[str]]:
    """The rows that make up the chain, and notes on the rest.

    A run that was killed leaves half a row. One that is restarted from a checkpoint then logs some steps
    again, and only the later rows lead on to the end. A row that is cut short anywhere else has this `fault`.
    """
    rows, notes = np.flatnonzero(is_whole), []
    if not rows.size and len(lines) < 2:
        remedy = "Wait until the program has written some, or check that the file was copied whole."
        raise InputError("The file has no complete draw.", remedy, path, lines[0] if lines else None)
    for row in np.flatnonzero(~is_whole).tolist():
        if row == len(steps) - 1:
            notes.append(f"{path.name} ends in the middle of line {lines[row]:,}, which was left out.")
        elif is_whole[row + 1] and steps[row + 1] <= steps[max(row - 1, 0) : row + 1].max():
            notes.append(f"Line {lines[row]:,} of {path.name} was cut short by a restart, and was left out.")
        else:
            raise InputError(fault, MEND, path, lines[row])
    least_later = np.minimum.accumulate(steps[rows][::-1])[::-1][1:]
    is_lasting = np.append(steps[rows[:-1]] < least_later, True)
    if not is_lasting.all():
        turn = rows[1:][np.diff(steps[rows]) <= 0][0]
        notes.append(
            f"{path.name} goes back to step {steps[turn]:,} at line {lines[turn]:,}, as after a restart. "
            f"The later lines count, and replace {counted(int((~is_lasting).sum()), 'earlier draw')}."
        )
    return rows[is_lasting], notes
