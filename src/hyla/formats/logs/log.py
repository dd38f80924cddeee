"""What a reader makes of one run in one file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.problem import joined
from hyla.core.variable import Variable

# These stand for the program where a file does not tell it.
UNKNOWN_PROGRAMS = SOME_TABLE, SOME_NEXUS, SOME_NEWICK = "Tracer", "NEXUS", "Newick"
MEND = "Mend or delete that line, or copy the file again."


@dataclass(eq=False, kw_only=True)
class Log:
    path: Path
    program: str
    steps: Ints  # There is one for each draw, in rising order.
    notes: list[str] = field(default_factory=list)
    is_finished: bool = True

    @property
    def interval(self) -> int:
        """The usual number of steps between two draws."""
        return int(np.median(np.diff(self.steps))) if len(self.steps) > 1 else 1


@dataclass(eq=False, kw_only=True)
class Trace(Log):
    names: list[str]
    values: Floats  # It is shaped (draw, column).
    line: int | None = None  # The names are on this line.
    warmup: int = 0  # This counts draws, and not steps.
    variables: tuple[Variable, ...] = ()  # They are given if the file knows more than the names tell.
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class TreeLog(Log):
    """Where the trees are. They are parsed on a second reading, once it is known which are wanted."""

    places: Ints  # Each draw's tree has this place among the `texts`.
    texts: Callable[[], Iterator[tuple[int, str]]]  # It gives every tree's line and Newick text.
    translation: dict[str, str] = field(default_factory=dict)
    listed_taxa: list[str] = field(default_factory=list)
    is_rooted: bool | None = None  # It is None if the file does not say.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return joined(shown)
