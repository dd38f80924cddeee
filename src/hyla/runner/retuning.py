"""New states for a run whose checkpoint is of another release's sampler.

Only its draws can be trusted to mean the same. So each run starts at its last draw, tunes again without
recording, and then takes up its old count of steps. Every release's draws are from the same posterior.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.chain import Sampler
from hyla.core.interrupt import interruptibly
from hyla.runner.ladder import Ladder
from hyla.runner.state import Pace, RunState
from hyla.runner.workers import SEGMENT_SECONDS, thread_count


def _at_step(state: RunState, step: int) -> RunState:
    counts = {name: np.full_like(part, step) for name, part in state.arrays.items() if name.endswith("/step")}
    return replace(state, step=step, arrays=state.arrays | counts)


def retuned(
    sampler: Sampler, seed: int, steps: Sequence[int], last_draws: Sequence[Arrays], threads: int | None
) -> list[RunState]:
    """The state of each run, which has taken so many `steps`. Ctrl-C abandons the work."""
    plan, stopped = sampler.plan, threading.Event()

    def retune(run: int, step: int, draw: Arrays) -> RunState:
        if not step:
            return RunState(run)
        # Stepping stones must be tuned to the stone that they have reached, and not to the first.
        first = max(step - plan.tuning, 0) if plan.keeps_tuning else 0
        # The seed is changed, so that the chains do not repeat the random numbers of their first steps.
        start = Ladder(sampler.starting_at(draw), seed + (step << 64), RunState(run)).state()
        ladder, pace = Ladder(sampler, seed, _at_step(start, first)), Pace(SEGMENT_SECONDS)
        while (left := first + min(step, plan.tuning) - ladder.step) and not stopped.is_set():
            pace.timed(left, ladder.advance)
        return _at_step(ladder.state(), step)

    def retune_all() -> list[RunState]:
        with ThreadPoolExecutor(thread_count(sampler, threads), "hyla-run") as pool:
            return list(pool.map(retune, range(plan.runs), steps, last_draws))

    def cancel(cancelled: bool) -> None:
        stopped.set()
        sampler.cancel(cancelled)

    return interruptibly(retune_all, cancel)
