"""Drive independent runs on threads until they are long enough, converge or are stopped."""

import math
import os
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.chain import LOG_MASS, Sampler
from hyla.core.interrupt import POLL_SECONDS, deferred_interrupt
from hyla.posterior.estimates import summarise
from hyla.posterior.folder import RunFolder
from hyla.posterior.run import Origin, Run
from hyla.posterior.verdict import judge
from hyla.runner.ladder import Ladder
from hyla.runner.store import Store

# The clock sizes the blocks of steps. It decides where a job may pause, never what it draws.
_BLOCK_SECONDS = 0.1
_COMMIT_SECONDS = 5.0
# How long a stop waits for the blocks in flight before it cancels them.
_GRACE_SECONDS = 1.0
_LOG_NEGLIGIBLE, _MOST_RESTARTS = math.log(1e-6), 6


@dataclass(frozen=True)
class Progress:
    steps: float  # the mean over runs
    goal: int
    is_tuning: bool
    extensions: int


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _problems_from(error: BaseException) -> list[str]:
    headline = f"{type(error).__name__}: {error}".splitlines()[0]
    return [f"An error ended the run. {headline}"] if isinstance(error, Exception) else []


class _Lane:
    """A run and its draws so far. The chains are made on first use, so that workers find their starts."""

    def __init__(self, sampler: Sampler, seed: int, number: int) -> None:
        self.number = number
        self.restarts: int = -1
        self._make_ladder = lambda: Ladder(sampler, seed, number, self.restarts)
        self.restart()

    def restart(self) -> None:
        self.restarts += 1
        self.ladder: Ladder | None = None
        self.step = 0
        self.stride = 1

    def advance(self, goal: int) -> tuple[int, Arrays]:
        self.ladder = self.ladder or self._make_ladder()
        steps, started = min(self.stride, goal - self.step), time.perf_counter()
        block = self.ladder.advance(steps)
        growth = _BLOCK_SECONDS / max(time.perf_counter() - started, 1e-6)
        self.stride = max(1, min(int(steps * growth), 8 * self.stride))
        return steps, block


@dataclass
class _Job:
    sampler: Sampler
    lanes: list[_Lane]
    empty: Run
    store: Store
    threads: int
    deadline: float
    folder: RunFolder | None
    report: Callable[[Progress], None]
    cancel: Callable[[], None]
    interrupted: Callable[[], bool]
    extensions: int = 0
    next_commit: float = -math.inf

    def snapshot(self, finished: bool = False) -> Run:
        """The run so far. Lanes that are ahead are cut to the length of the last."""
        run = replace(self.empty, finished=finished, draws=self.store.draws() or self.empty.draws)
        ladders = [lane.ladder for lane in self.lanes if lane.ladder]
        acceptance = {}
        for number, move in enumerate(self.sampler.moves):
            proposed = sum(float(ladder.rungs[0].proposed[number]) for ladder in ladders)
            accepted = sum(float(ladder.rungs[0].accepted[number]) for ladder in ladders)
            acceptance[move] = accepted / proposed if proposed else None
        run = replace(run, acceptance=acceptance)
        if restarts := sum(lane.restarts for lane in self.lanes):
            times = "Once" if restarts == 1 else f"{restarts} times"
            run = replace(
                run,
                notes=[f"{times} in warm-up, a chain was caught on a peak of negligible mass and restarted."],
            )
        if self.sampler.plan.heats > 1:
            heats = [[rung.heat for rung in ladder.rungs] for ladder in ladders]
            run = replace(run, heats=heats, swap_rates=[ladder.swap_rates for ladder in ladders])
        return run

    def _take(self, lane: _Lane, steps: int, block: Arrays) -> None:
        lane.step += steps
        self.store.append(lane.number, block)
        if self.folder:
            self.folder.append(lane.number, block)
            if time.monotonic() >= self.next_commit:
                self.folder.try_commit(self.empty)
                self.next_commit = time.monotonic() + _COMMIT_SECONDS

    def reach(self, goal: int, pool: ThreadPoolExecutor) -> bool:
        """Advance the lanes in turn until each is at step `goal`. False if the job was stopped first."""
        waiting = [lane for lane in self.lanes if lane.step < goal]
        flying: dict[Future[tuple[int, Arrays]], _Lane] = {}
        while waiting or flying:
            if self.interrupted() or time.monotonic() >= self.deadline:
                for future in wait(flying, _GRACE_SECONDS).done:
                    self._take(flying[future], *future.result())
                return all(lane.step == goal for lane in self.lanes)
            while waiting and len(flying) < self.threads:
                lane = min(waiting, key=lambda each: each.step)
                waiting.remove(lane)
                flying[pool.submit(lane.advance, goal)] = lane
            for future in wait(flying, POLL_SECONDS, FIRST_COMPLETED).done:
                lane = flying.pop(future)
                self._take(lane, *future.result())
                if lane.step < goal:
                    waiting.append(lane)
            steps = [lane.step for lane in self.lanes]
            self.report(
                Progress(float(np.mean(steps)), goal, min(steps) < self.empty.tuning, self.extensions)
            )
        return True

    def _stranded(self) -> list[_Lane]:
        """The runs that settled where there is next to no mass, compared with where another did."""
        bounds = [lane.ladder.rungs[0].tuning.get(LOG_MASS) if lane.ladder else None for lane in self.lanes]
        floor = max((each[0] for each in bounds if each is not None), default=-math.inf) + _LOG_NEGLIGIBLE
        return [
            lane
            for lane, each in zip(self.lanes, bounds, strict=True)
            if each is not None and each[1] < floor
        ]

    def tune(self, pool: ThreadPoolExecutor) -> bool:
        """A stranded run starts again from a new point of its own. It learns nothing from the others."""
        while self.reach(self.sampler.plan.tuning, pool):
            stranded = [lane for lane in self._stranded() if lane.restarts < _MOST_RESTARTS]
            if not stranded:
                return True
            for lane in stranded:
                lane.restart()
                self.store.discard(lane.number)
                if self.folder:
                    self.folder.discard(lane.number, self.empty)
        return False

    def complete(self) -> Run:
        plan = self.sampler.plan
        goal = plan.steps
        with ThreadPoolExecutor(self.threads, "hyla-chain") as pool:
            try:
                is_tuned = self.tune(pool)
                while is_tuned and self.reach(goal, pool):
                    run = self.snapshot(finished=True)
                    if goal >= plan.max_steps or not judge(run, summarise(run)).needs_more_draws:
                        return run
                    self.extensions += 1
                    half = math.ceil((goal - plan.tuning) / 2 / plan.thin) * plan.thin
                    goal = min(goal + half, plan.max_steps)
                return self.snapshot()
            except BaseException as error:
                if self.folder:
                    self.folder.try_commit(replace(self.empty, problems=_problems_from(error)))
                raise
            finally:
                self.cancel()


def run(
    sampler: Sampler,
    seed: int = 1,
    threads: int | None = None,
    *,
    origin: Origin | None = None,
    outgroup: int = 0,
    max_time: float | None = None,
    folder: RunFolder | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
    cancel: Callable[[], None] = lambda: None,
) -> Run:
    """Sample. Ctrl-C or `max_time` gives the draws so far, as a run that is not `finished`.

    Draws are appended to `folder` as they come. `cancel` must free a chain that is caught in a long loop;
    it is called whenever the job ends.
    """
    plan = sampler.plan
    columns = sum(variable.size for variable in sampler.variables)
    empty = Run(
        sampler.variables,
        {"values": np.empty((plan.runs, 0, columns))},
        origin or Origin(seed=seed),
        finished=False,
        thin=plan.thin,
        tuning=plan.tuning,
        burnin=plan.burnin,
        taxa=sampler.taxa,
        outgroup=outgroup,
    )
    lanes = [_Lane(sampler, seed, number) for number in range(plan.runs)]
    store = Store(plan.runs, max(plan.steps, plan.max_steps) // plan.thin)
    threads = 1 if sampler.holds_gil else min(threads or available_cores(), plan.runs)
    deadline = time.monotonic() + (math.inf if max_time is None else max_time)
    with deferred_interrupt() as interrupted:
        job = _Job(sampler, lanes, empty, store, threads, deadline, folder, report, cancel, interrupted)
        return job.complete()
