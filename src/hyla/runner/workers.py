"""The workers that take the steps. A job hands them the states of its runs, and gets segments back."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from hyla.core.arrays import Arrays
from hyla.core.chain import Sampler
from hyla.runner.ladder import Ladder
from hyla.runner.state import Pace, RunState, Segment

# Chosen so that Ctrl-C feels immediate, while handing over a segment takes a small share of its time.
SEGMENT_SECONDS = 0.1


class Workers(Protocol):
    capacity: int  # They take this many tasks at once.
    is_joint: bool  # A joint task holds all runs, and any other just one.

    def submit(self, states: Sequence[RunState], goal: int) -> Future[list[Segment]]:
        """Advance each run by some steps, no further than `goal`."""

    def close(self) -> None: ...


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def thread_count(sampler: Sampler, wanted: int | None) -> int:
    return 1 if sampler.holds_gil else wanted or available_cores()


class ThreadWorkers:
    """Threads go to runs first, then to their coupled chains, and any more into each likelihood."""

    is_joint = False

    def __init__(self, sampler: Sampler, seed: int, threads: int | None = None) -> None:
        plan = sampler.plan
        threads = thread_count(sampler, threads)
        self.capacity = min(threads, plan.runs)
        working = 1 if plan.search else plan.heats
        self._sampler = sampler.sharing(max(threads // (plan.runs * working), 1))
        self._seed = seed
        self._run_pool = ThreadPoolExecutor(self.capacity, "hyla-run")
        has_spare = threads > plan.runs and working > 1
        self._chain_pool = ThreadPoolExecutor(threads, "hyla-chain") if has_spare else None
        self._ladders: dict[int, Ladder] = {}
        self._pace = Pace(SEGMENT_SECONDS)  # One serves all runs, since they advance together.

    def _advance(self, state: RunState, goal: int) -> list[Segment]:
        if state.run not in self._ladders or self._ladders[state.run].attempt != state.attempt:
            self._ladders[state.run] = Ladder(self._sampler, self._seed, state, pool=self._chain_pool)
        ladder, draws = self._ladders[state.run], Arrays()
        self._pace.timed(goal - state.step, lambda steps: draws.update(ladder.advance(steps)))
        return [Segment(ladder.state(), draws)]

    def submit(self, states: Sequence[RunState], goal: int) -> Future[list[Segment]]:
        return self._run_pool.submit(self._advance, states[0], goal)

    def close(self) -> None:
        self._sampler.cancel()
        for pool in filter(None, (self._run_pool, self._chain_pool)):
            pool.shutdown()
        self._sampler.cancel(False)
        self._ladders.clear()
