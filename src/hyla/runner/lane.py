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
class Lane:
    run: int
    attempt: int = 0  # a run that is stranded in warm-up starts again
    step: int = 0
    state: Arrays = field(default_factory=dict)  # of its `Ladder`; empty at step 0


@dataclass(frozen=True, eq=False)
class Leg:
    """A stretch of a run: where it ended, its draws, and the CPU time that another process spent on it."""

    lane: Lane
    draws: Arrays
    seconds: float = 0.0


def checkpoint_of(lanes: Sequence[Lane]) -> Arrays:
    arrays = {
        "attempts": np.array([lane.attempt for lane in lanes]),
        "steps": np.array([lane.step for lane in lanes]),
    }
    for lane in lanes:
        arrays |= prefixed(f"run{lane.run + 1}", lane.state)
    return arrays


def lanes_in(checkpoint: Arrays) -> list[Lane]:
    progress = zip(checkpoint["attempts"].tolist(), checkpoint["steps"].tolist(), strict=True)
    return [
        Lane(run, attempt, step, under(f"run{run + 1}", checkpoint))
        for run, (attempt, step) in enumerate(progress)
    ]


class Pace:
    """Sizes legs by the clock. It decides where a job may pause, never what it draws."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._stride = seconds, 1

    def timed(self, most: int, take: Callable[[int], object]) -> None:
        """Call `take` with a number of steps."""
        steps, started = min(self._stride, most), time.perf_counter()
        take(steps)
        growth = self._seconds / max(time.perf_counter() - started, 1e-6)
        self._stride = max(1, min(int(steps * growth), 32 * self._stride))
