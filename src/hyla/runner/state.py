"""How far an independent run has come, as plain arrays: what workers hand back, and checkpoints hold."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hyla.core.arrays import Arrays


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


@dataclass(frozen=True, eq=False)
class RunState:
    run: int
    attempt: int = 0  # A run that misses a peak in warm-up starts again.
    step: int = 0
    arrays: Arrays = field(default_factory=dict)  # They are those of its `Ladder`, and empty at step 0.


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of a run: where it ended, its draws, and the CPU time that another process spent on it."""

    state: RunState
    draws: Arrays
    seconds: float = 0.0


def checkpoint_of(states: Sequence[RunState]) -> Arrays:
    arrays = {
        "attempts": np.array([state.attempt for state in states]),
        "steps": np.array([state.step for state in states]),
    }
    for state in states:
        arrays |= prefixed(f"run{state.run + 1}", state.arrays)
    return arrays


def states_in(checkpoint: Arrays) -> list[RunState]:
    progress = zip(checkpoint["attempts"].tolist(), checkpoint["steps"].tolist(), strict=True)
    return [
        RunState(run, attempt, step, under(f"run{run + 1}", checkpoint))
        for run, (attempt, step) in enumerate(progress)
    ]


class Pace:
    """Sizes segments by the clock. It decides where a job may pause, never what it draws."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._stride = seconds, 1

    def timed(self, most: int, take: Callable[[int], object]) -> None:
        """Call `take` with a number of steps."""
        steps, started = min(self._stride, most), time.perf_counter()
        take(steps)
        growth = self._seconds / max(time.perf_counter() - started, 1e-6)
        self._stride = max(1, min(int(steps * growth), 32 * self._stride))
