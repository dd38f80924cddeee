"""Who takes the steps. The job only hands out lanes and gets legs back, so it is the same for all."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from hyla.core.arrays import Arrays
from hyla.core.chain import Sampler
from hyla.runner.ladder import Ladder
from hyla.runner.lane import Lane, Leg, Pace

LEG_SECONDS = 0.1


class Crew(Protocol):
    capacity: int  # the orders that it takes at once
    is_joint: bool  # whether an order holds all lanes, or just one

    def submit(self, lanes: Sequence[Lane], goal: int) -> Future[list[Leg]]:
        """Advance each lane by some steps, no further than `goal`."""

    def close(self) -> None: ...


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ThreadCrew:
    """Threads go to runs first, then to their coupled chains, and any more into each likelihood."""

    is_joint = False

    def __init__(
        self,
        sampler: Sampler,
        seed: int,
        threads: int | None = None,
        cancel: Callable[[], None] = lambda: None,
    ) -> None:
        """`cancel` must free a chain that is caught in a long loop."""
        plan = sampler.plan
        threads = 1 if sampler.holds_gil else threads or available_cores()
        self.capacity = min(threads, plan.runs)
        self._sampler = sampler.sharing(max(threads // (plan.runs * plan.heats), 1))
        self._seed, self._cancel = seed, cancel
        self._run_pool = ThreadPoolExecutor(self.capacity, "hyla-run")
        has_spare = threads > plan.runs and plan.heats > 1
        self._chain_pool = ThreadPoolExecutor(threads, "hyla-chain") if has_spare else None
        self._ladders: dict[int, Ladder] = {}
        self._pace = Pace(LEG_SECONDS)  # for all, since the job keeps them abreast

    def _advance(self, lane: Lane, goal: int) -> list[Leg]:
        if lane.run not in self._ladders or self._ladders[lane.run].attempt != lane.attempt:
            self._ladders[lane.run] = Ladder(self._sampler, self._seed, lane, pool=self._chain_pool)
        ladder, draws = self._ladders[lane.run], Arrays()
        self._pace.timed(goal - lane.step, lambda steps: draws.update(ladder.advance(steps)))
        return [Leg(ladder.lane(), draws)]

    def submit(self, lanes: Sequence[Lane], goal: int) -> Future[list[Leg]]:
        return self._run_pool.submit(self._advance, lanes[0], goal)

    def close(self) -> None:
        self._cancel()
        for pool in filter(None, (self._run_pool, self._chain_pool)):
            pool.shutdown()
        self._ladders.clear()
