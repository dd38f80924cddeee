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
from hyla.posterior.diagnostics.peaks import runs_that_missed_a_peak, summarise_surveys
from hyla.posterior.forecast import forecast
from hyla.posterior.run import Origin, Run
from hyla.posterior.stopping import needs_more_draws
from hyla.runner.state import RunState, Segment, checkpoint_of, under
from hyla.runner.store import MemoryStore
from hyla.runner.workers import ThreadWorkers, Workers

# Checkpoints are this far apart, or further if they would take over a twentieth of the time.
_CHECKPOINT_SECONDS, _MOST_CHECKPOINT_SECONDS = 5.0, 45.0
# A stop waits this long for the segments under way, once it has a checkpoint without them.
_GRACE_SECONDS = 1.0
# Workers are taken to be lost if they fall silent for this long, and for 50 of their longest waits.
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
    steps: float  # This is the mean over the runs.
    goal: int
    is_tuning: bool
    extensions: int
    # It gives the slowest quantity, if that is known yet, and the step at which the job is likely to end,
    # if that is known. It costs as much as a summary.
    outlook: Callable[[], tuple[str, int | None]]


def _goals(plan: Plan) -> Iterator[int]:
    """The steps at which a job tests whether it may stop."""
    goal = plan.steps
    while goal < plan.max_steps:
        yield goal
        goal += math.ceil((goal - plan.tuning) * plan.growth / plan.thin) * plan.thin
    yield plan.max_steps


def _problems_from(error: BaseException) -> list[str]:
    headline = f"{type(error).__name__}: {error}".splitlines()[0]
    is_a_stop = isinstance(error, KeyboardInterrupt | RunStopped)
    return [] if is_a_stop else [f"An error ended the run. {headline}"]


def _ratios(counts: np.ndarray) -> list[float | None]:
    return [part / whole if whole else None for part, whole in counts.T.tolist()]


@dataclass
class _Job:
    sampler: Sampler
    workers: Workers
    states: list[RunState]
    empty: Run
    store: Store
    report: Callable[[Progress], None]
    should_stop: Callable[[], bool]
    seconds: Callable[[], dict[str, float]]
    remote_seconds: float = 0.0
    extensions: int = 0
    next_checkpoint: float = -math.inf
    longest_wait: float = 0.0
    survey: dict[str, Any] | None = None  # It is known once the warm-up is over.

    def described(self) -> Run:
        """The run so far, but for its draws."""
        begun, seconds = [state.arrays for state in self.states if state.arrays], self.seconds()
        seconds["sample"] = seconds.get("sample", 0.0) + self.remote_seconds
        moves = sum((arrays["moves"] for arrays in begun), np.zeros((2, len(self.sampler.moves))))
        acceptance = dict(zip(self.sampler.moves, _ratios(moves), strict=True))
        run = replace(self.empty, acceptance=acceptance, seconds=seconds, state=checkpoint_of(self.states))
        run = replace(run, survey=self.survey or {})
        if restarts := sum(state.attempt for state in self.states):
            times = "Once" if restarts == 1 else f"{restarts} times"
            note = f"{times} in warm-up, a chain had missed a peak that another found, and was restarted."
            run = replace(run, notes=[note])
        if self.sampler.plan.heats > 1:
            heats = [arrays["heats"].tolist() for arrays in begun]
            run = replace(run, heats=heats, swap_rates=[_ratios(arrays["swaps"]) for arrays in begun])
        return run

    def snapshot(self, finished: bool = False) -> Run:
        return replace(self.described(), finished=finished, draws=self.store.draws() or self.empty.draws)

    def _outlook(self) -> tuple[str, int | None]:
        plan, found = self.sampler.plan, forecast(self.snapshot())
        if not found:
            return "", plan.steps if plan.steps == plan.max_steps else None
        furthest = max(state.step for state in self.states)
        likely = (
            goal
            for goal in _goals(plan)
            if goal >= furthest and goal - max(plan.tuning, plan.burnin * goal) >= found.kept_steps
        )
        return found.slowest, next(likely, plan.max_steps)

    def _checkpoint(self) -> None:
        started = time.monotonic()
        self.store.checkpoint(self.described())
        interval = min(max(_CHECKPOINT_SECONDS, 20 * (time.monotonic() - started)), _MOST_CHECKPOINT_SECONDS)
        self.next_checkpoint = time.monotonic() + interval

    def _take(self, segments: Sequence[Segment]) -> None:
        for segment in segments:
            self.store.append(segment.state.run, segment.draws)
            self.states[segment.state.run] = segment.state
            self.remote_seconds += segment.seconds

    def _hand_out(self, goal: int, pending: dict[Future[list[Segment]], list[int]]) -> None:
        """The runs that are furthest behind go first."""
        busy = {run for runs in pending.values() for run in runs}
        waiting = sorted(
            (state for state in self.states if state.step < goal and state.run not in busy),
            key=lambda state: state.step,
        )
        tasks = [waiting] if waiting and self.workers.is_joint else [[state] for state in waiting]
        for task in tasks[: self.workers.capacity - len(pending)]:
            pending[self.workers.submit(task, goal)] = [state.run for state in task]

    def reach(self, goal: int) -> bool:
        """Advance the runs until each is at step `goal` or beyond. False if the job was stopped first."""
        pending: dict[Future[list[Segment]], list[int]] = {}
        waited = 0.0
        while (least := min(state.step for state in self.states)) < goal:
            if self.should_stop():
                self._checkpoint()
                for future in wait(pending, _GRACE_SECONDS).done:
                    with suppress(RunStopped):  # Ctrl-C reaches the workers of a process pool too.
                        self._take(future.result())
                return all(state.step >= goal for state in self.states)
            self._hand_out(goal, pending)
            done = wait(pending, POLL_SECONDS, FIRST_COMPLETED).done
            # Polls are counted and not the clock, so that a laptop may sleep.
            self.longest_wait = max(self.longest_wait, waited + POLL_SECONDS) if done else self.longest_wait
            waited = 0.0 if done else waited + POLL_SECONDS
            if self.remote_seconds and waited > max(_PATIENCE_SECONDS, 50 * self.longest_wait):
                raise RunStopped(f"No worker has answered for {waited:.0f} seconds.")
            if self.should_stop():
                continue
            for future in done:
                del pending[future]
                self._take(future.result())
            if done and time.monotonic() >= self.next_checkpoint:
                self._hand_out(goal, pending)
                self._checkpoint()
            steps = sum(state.step for state in self.states) / len(self.states)
            self.report(Progress(steps, goal, least < self.empty.tuning, self.extensions, self._outlook))
        return True

    def tune(self) -> bool:
        """A run that missed a peak starts again and searches for longer. It is not told where to look."""
        plan = self.sampler.plan
        while self.survey is None:
            if not self.reach(plan.tuning):
                return False
            found = ((state.run, Survey.held_in(under("rung0", state.arrays))) for state in self.states)
            surveys = {number: survey for number, survey in found if survey}
            may_restart = {state.run for state in self.states if state.attempt < plan.restarts}
            if not (missed := runs_that_missed_a_peak(surveys, self.empty, may_restart)):
                self.survey = summarise_surveys(surveys, self.empty) if surveys else {}
                break
            for number in missed:
                self.states[number] = RunState(number, self.states[number].attempt + 1)
            self.store.discard(missed, self.described())
        return True

    def complete(self) -> Run:
        plan, suspects = self.sampler.plan, list[str]()
        # A resumed job has passed the tests that lie behind its furthest run.
        for self.extensions, goal in enumerate(_goals(plan)):
            if goal < max(state.step for state in self.states):
                continue
            if not (self.tune() and self.reach(goal)):
                break
            if goal < plan.max_steps:  # The test may take long.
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
    workers: Workers | None = None,
    empty: Run | None = None,
    states: Sequence[RunState] = (),
    store: Store | None = None,
    max_time: float | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
    seconds: Callable[[], dict[str, float]] = dict,
) -> Run:
    """Sample, from the start or from `states`. Ctrl-C or `max_time` gives a run that is not `finished`."""
    plan = sampler.plan
    with (
        time_limit(max_time) as is_time_up,
        deferred_interrupt() as interrupted,
        closing(workers or ThreadWorkers(sampler, seed, threads)) as own_workers,
    ):
        job = _Job(
            sampler,
            own_workers,
            list(states or map(RunState, range(plan.runs))),
            empty or empty_run(sampler, Origin(seed=seed)),
            store or MemoryStore(plan.runs, plan.max_steps // plan.thin),
            report,
            lambda: interrupted() or is_time_up(),
            seconds,
        )
        try:
            return job.complete()
        except BaseException as error:
            if any(state.step for state in job.states):
                with suppress(OSError, RunStopped):
                    job.store.checkpoint(replace(job.described(), problems=_problems_from(error)))
            raise
