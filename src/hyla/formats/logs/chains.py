"""Which lines of a log make up which chain.

A run that was killed leaves half a row. One that is restarted from a checkpoint logs a few steps again, and
only the later rows lead on to the end. But logs that were joined also go back, and there every row counts.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Ints
from hyla.core.errors import InputError
from hyla.formats.logs.log import MEND, counted

# Fewer draws than this cannot be judged as a run, so they are a false start.
_FEWEST_OF_A_RUN = 10
# So is a somewhat longer stretch that would lie within the burn-in of the one that follows it.
_LONGEST_FALSE_START, _BRIEF = 100, 0.1
# Restarts that are this many, and replace this share of all the rows, are rather chains that take turns.
_MANY_RESTARTS, _MOST_REPLACED = 10, 0.25


class Chain(NamedTuple):
    rows: Ints
    notes: list[str]


def _notes_on_cut_rows(
    path: Path, lines: Sequence[int], steps: Ints, is_whole: NDArray[np.bool_], fault: str
) -> list[str]:
    if not is_whole.any() and len(lines) < 2:
        remedy = "Wait until the program has written some, or check that the file was copied whole."
        raise InputError("The file has no complete draw.", remedy, path, lines[0] if lines else None)
    notes = []
    for row in np.flatnonzero(~is_whole).tolist():
        if row == len(steps) - 1:
            notes.append(f"{path.name} ends in the middle of line {lines[row]:,}, which was left out.")
        elif is_whole[row + 1] and steps[row + 1] <= steps[max(row - 1, 0) : row + 1].max():
            notes.append(f"Line {lines[row]:,} of {path.name} was cut short by a restart, and was left out.")
        else:
            raise InputError(fault, MEND, path, lines[row])
    return notes


def _is_another_run(kept: int, replaced: int, following: int) -> bool:
    """A checkpoint lies past the start, and what it repeats is short beside what came before and after."""
    is_brief = kept + replaced < _BRIEF * (kept + following)
    if replaced < _FEWEST_OF_A_RUN or (is_brief and (kept or replaced < _LONGEST_FALSE_START)):
        return False
    return replaced > kept or 2 * replaced > kept + following


def chains_in(
    path: Path, lines: Sequence[int], steps: Ints, is_whole: NDArray[np.bool_], fault: str
) -> list[Chain]:
    """The rows of each, and notes on the rest. A row cut short with no restart after it has this `fault`."""
    notes, rows = _notes_on_cut_rows(path, lines, steps, is_whole, fault), np.flatnonzero(is_whole)
    turns = [0, *(np.flatnonzero(np.diff(steps[rows]) <= 0) + 1).tolist(), len(rows)]
    chains: list[list[int]] = [[]]
    restarts, replaced = [], 0
    for start, end in pairwise(turns):
        own = chains[-1]
        kept = bisect_left(own, steps[rows[start]], key=steps.__getitem__)
        if _is_another_run(kept, len(own) - kept, end - start):
            chains.append(own := [])
        elif own:
            restarts.append(rows[start])
            replaced += len(own) - kept
            del own[kept:]
        own += rows[start:end].tolist()

    if len(restarts) >= _MANY_RESTARTS and replaced > _MOST_REPLACED * len(rows):
        times = f"{len(restarts):,} times"
        cause = f"The steps go back {times}, so the lines seem to be of several chains in turn."
        remedy = "Add a column called chain that says whose each line is, or give each chain its own file."
        raise InputError(cause, remedy, path, lines[restarts[0]])
    if restarts:
        notes.append(
            f"{path.name} goes back to step {steps[restarts[0]]:,} at line {lines[restarts[0]]:,}, as after "
            f"a restart. The later lines count, and replace {counted(replaced, 'earlier draw')}."
        )
    if chains[1:]:
        line = lines[chains[1][0]]
        notes.append(f"{path.name} starts again at line {line:,}, so it was read as {len(chains):,} runs.")
    return [Chain(np.array(each, np.intp), notes) for each in chains]
