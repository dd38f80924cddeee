"""Runs are compared draw by draw, so they must have as many draws, as far apart."""

from collections.abc import Mapping, Sequence

import numpy as np

from hyla.core.arrays import Ints
from hyla.formats.logs.log import Log, counted, listed


def differences(own: Mapping[str, str], first: Mapping[str, str]) -> str:
    """The names that a file lacks and adds, beside the first file. Names are matched by their keys."""
    lacking = [name for key, name in first.items() if key not in own]
    added = [name for key, name in own.items() if key not in first]
    parts = [f"{verb} {listed(names)}" for verb, names in (("lacks", lacking), ("adds", added)) if names]
    return ", and ".join(parts)


def common_rows(logs: Sequence[Log], noun: str) -> tuple[list[Ints], list[str]]:
    """The draws to take from each run, and notes on the rest."""
    widest, chosen, notes = max(log.interval for log in logs), [], []
    for log in logs:
        stride, remainder = divmod(widest, log.interval)
        chosen.append(np.arange(0, len(log.steps), 1 if remainder else stride))
        if stride > 1 and not remainder and len(log.steps) > 1:
            notes.append(
                f"{log.path.name} was thinned to one {noun} in {stride:,}, to match a run that was logged "
                f"every {widest:,} steps."
            )
    length = min(map(len, chosen))
    losses = [
        f"{len(rows) - length:,} of {log.path.name}"
        for log, rows in zip(logs, chosen, strict=True)
        if len(rows) > length
    ]
    if losses:
        notes.append(
            f"The runs differ in length, so each was cut to its first {counted(length, noun)}, "
            f"which leaves out the last {listed(losses)}."
        )
    return [rows[:length] for rows in chosen], notes
