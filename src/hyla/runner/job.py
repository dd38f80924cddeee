"""Drive independent runs until they are long enough, converge or are stopped."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.chain import Plan, Sampler
from hyla.core.errors import RunStopped
from hyla.core.interrupt import POLL_SECONDS, deferred_interrupt, time_limit
from hyla.core.peaks import Survey
from hyla.posterior.peaks import runs_that_missed_a_peak, summarise_surveys
from hyla.posterior.run import Origin, Run
from hyla.posterior.stopping import needs_more_draws
from hyla.runner.crew import Crew, ThreadCrew
from hyla.runner.lane import Lane, Leg, checkpoint_of, under
from hyla.runner.store import MemoryStore

# Checkpoints are this far apart, or further if they would take over a twentieth of the time.
_CHECKPOINT_SECONDS, _MOST_CHECKPOINT_SECONDS = 5.0, 45.0
# How long a stop waits for the legs in flight, once it has a checkpoint without them.
_GRACE_SECONDS = 1.0
# A crew that has worked, and then is silent for this long and for 50 of its longest waits, is given up.
_PATIENCE_SECONDS = 600.0


class Store(Protocol):
    """Where a job's draws go."""

    def append(self, run: int, block: Arrays) -> None: ...

    def discard(self, numbers: Sequence[int], run: Run) -> None:
        """Drop the draws of these runs, which `run` describes as starting again."""

    def checkpoint(self, run: Run) -> None:
        """Make the draws so far, and the state of `run`, last."""

    def draws(self) -> Arrays:
        """Cut to the length of the shortest run."""


@dataclass(frozen=True)
class Progress:
    steps: float  # the mean over runs
    goal: int
    is_tuning: bool
    extensions: int


def _goals(plan: Plan) -> Iterator[int]:
    """The steps at which a job tests whether it may stop."""
    goal = plan.steps
    while goal < plan.max_steps:
        yield goal
        goal += math.ceil((goal - plan.tuning) / 2 / plan.thin) * plan.thin
    yield plan.max_steps


def _problems_from(error: BaseException) -> list[str]:
    headline = f"{type(error).__name__}: {error}".splitlines()[0]
    return (
        [] if isinstance(error, KeyboardInterrupt | RunStopped) else [f"An error ended the run. {headline}"]
    )


def _ratios(counts: np.ndarray) -> list[float | None]:
    return [part / whole if whole else None for part, whole in counts.T.tolist()]


@dataclass
class _Job:
    sampler: Sampler
    crew: Crew
    lanes: list[Lane]
    empty: Run
    store: Store
    report: Callable[[Progress], None]
    should_stop: Callable[[], bool]
    seconds: Callable[[], dict[str, float]]
    remote_seconds: float = 0.0
    extensions: int = 0
    next_checkpoint: float = -math.inf
    longest_wait: float = 0.0
    survey: dict[str, Any] | None = None  # known once the warm-up is over

    def described(self) -> Run:
        """The run so far, but for its draws."""
        states, seconds = [lane.state for lane in self.lanes if lane.state], self.seconds()
        seconds["sample"] = seconds.get("sample", 0.0) + self.remote_seconds
        moves = sum((state["moves"] for state in states), np.zeros((2, len(self.sampler.moves))))
        acceptance = dict(zip(self.sampler.moves, _ratios(moves), strict=True))
        run = replace(self.empty, acceptance=acceptance, seconds=seconds, state=checkpoint_of(self.lanes))
        run = replace(run, survey=self.survey or {})
        if restarts := sum(lane.attempt for lane in self.lanes):
            times = "Once" if restarts == 1 else f"{restarts} times"
            note = f"{times} in warm-up, a chain had missed a peak that another found, and was restarted."
            run = replace(run, notes=[note])
        if self.sampler.plan.heats > 1:
            heats = [state["heats"].tolist() for state in states]
            run = replace(run, heats=heats, swap_rates=[_ratios(state["swaps"]) for state in states])
        return run

    def snapshot(self, finished: bool = False) -> Run:
        return replace(self.described(), finished=finished, draws=self.store.draws() or self.empty.draws)

    def _checkpoint(self) -> None:
        started = time.monotonic()
        self.store.checkpoint(self.described())
        interval = min(max(_CHECKPOINT_SECONDS, 20 * (time.monotonic() - started)), _MOST_CHECKPOINT_SECONDS)
        self.next_checkpoint = time.monotonic() + interval

    def _take(self, legs: Sequence[Leg]) -> None:
        for leg in legs:
            self.store.append(leg.lane.run, leg.draws)
            self.lanes[leg.lane.run] = leg.lane
            self.remote_seconds += leg.seconds

    def _hand_out(self, goal: int, flying: dict[Future[list[Leg]], list[int]]) -> None:
        """The lanes that are furthest behind go first."""
        busy = {run for runs in flying.values() for run in runs}
        waiting = sorted(
            (lane for lane in self.lanes if lane.step < goal and lane.run not in busy),
            key=lambda lane: lane.step,
        )
        orders = [waiting] * bool(waiting) if self.crew.is_joint else [[lane] for lane in waiting]
        for order in orders[: self.crew.capacity - len(flying)]:
            flying[self.crew.submit(order, goal)] = [lane.run for lane in order]

    def reach(self, goal: int) -> bool:
        """Advance the lanes until each is at step `goal` or beyond. False if the job was stopped first."""
        flying: dict[Future[list[Leg]], list[int]] = {}
        waited = 0.0
        while (least := min(lane.step for lane in self.lanes)) < goal:
            if self.should_stop():
                self._checkpoint()
                for future in wait(flying, _GRACE_SECONDS).done:
                    with suppress(RunStopped):  # Ctrl-C reaches the workers of a process pool too
                        self._take(future.result())
                return all(lane.step >= goal for lane in self.lanes)
            self._hand_out(goal, flying)
            done = wait(flying, POLL_SECONDS, FIRST_COMPLETED).done
            # Polls are counted and not the clock, so that a laptop may sleep.
            self.longest_wait = max(self.longest_wait, waited + POLL_SECONDS) if done else self.longest_wait
            waited = 0.0 if done else waited + POLL_SECONDS
            if self.remote_seconds and waited > max(_PATIENCE_SECONDS, 50 * self.longest_wait):
                raise RunStopped(f"No worker has answered for {waited:.0f} seconds.")
            if self.should_stop():
                continue
            for future in done:
                del flying[future]
                self._take(future.result())
            if done and time.monotonic() >= self.next_checkpoint:
                self._hand_out(goal, flying)
                self._checkpoint()
            steps = sum(lane.step for lane in self.lanes) / len(self.lanes)
            self.report(Progress(steps, goal, least < self.empty.tuning, self.extensions))
        return True

    def tune(self) -> bool:
        """A run that missed a peak starts again and searches for longer. It is not told where to look."""
        plan = self.sampler.plan
        while self.survey is None:
            if not self.reach(plan.tuning):
                return False
            found = ((lane.run, Survey.held_in(under("rung0", lane.state))) for lane in self.lanes)
            surveys = {number: survey for number, survey in found if survey}
            may_restart = {lane.run for lane in self.lanes if lane.attempt < plan.restarts}
            if not (missed := runs_that_missed_a_peak(surveys, self.empty, may_restart)):
                self.survey = summarise_surveys(surveys, self.empty) if surveys else {}
                break
            for number in missed:
                self.lanes[number] = Lane(number, self.lanes[number].attempt + 1)
            self.store.discard(missed, self.described())
        return True

    def complete(self) -> Run:
        plan, suspects = self.sampler.plan, list[str]()
        # A resumed job has passed the tests that lie behind its foremost lane.
        for self.extensions, goal in enumerate(_goals(plan)):
            if goal < max(lane.step for lane in self.lanes):
                continue
            if not (self.tune() and self.reach(goal)):
                break
            if goal < plan.max_steps:  # the test may take long
                self._checkpoint()
            run = self.snapshot(finished=True)
            if goal >= plan.max_steps or not needs_more_draws(run, suspects, self.extensions):
                return run
            del run
        self._checkpoint()
        return self.snapshot()


def empty_run(sampler: Sampler, origin: Origin, outgroup: int = 0) -> Run:
    plan, columns = sampler.plan, sum(variable.size for variable in sampler.variables)
    layout = {"thin": plan.thin, "tuning": plan.tuning, "burnin": plan.burnin}
    draws = {"values": np.empty((plan.runs, 0, columns))}
    return Run(sampler.variables, draws, origin, False, taxa=sampler.taxa, outgroup=outgroup, **layout)  # type: ignore[arg-type]


def run(
    sampler: Sampler,
    seed: int = 1,
    threads: int | None = None,
    *,
    crew: Crew | None = None,
    empty: Run | None = None,
    lanes: Sequence[Lane] = (),
    store: Store | None = None,
    max_time: float | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
    seconds: Callable[[], dict[str, float]] = dict,
) -> Run:
    """Sample, from the start or from `lanes`. Ctrl-C or `max_time` gives a run that is not `finished`."""
    plan = sampler.plan
    with (
        time_limit(max_time) as is_time_up,
        deferred_interrupt() as interrupted,
        closing(crew or ThreadCrew(sampler, seed, threads)) as workers,
    ):
        job = _Job(
            sampler,
            workers,
            list(lanes or map(Lane, range(plan.runs))),
            empty or empty_run(sampler, Origin(seed=seed)),
            store or MemoryStore(plan.runs, plan.max_steps // plan.thin),
            report,
            lambda: interrupted() or is_time_up(),
            seconds,
        )
        try:
            return job.complete()
        except BaseException as error:
            if any(lane.step for lane in job.lanes):
                with suppress(OSError, RunStopped):
                    job.store.checkpoint(replace(job.described(), problems=_problems_from(error)))
            raise
