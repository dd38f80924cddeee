"""Independent runs on any `concurrent.futures.Executor`.

A worker needs no memory of a job: each task brings the means to make the sampler and the state of its run.
"""

import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from hyla.core.arrays import Arrays
from hyla.core.chain import Sampler
from hyla.core.errors import RunStopped
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import Pace, RunState, Segment
from hyla.runner.workers import SEGMENT_SECONDS

_TASK_SECONDS = 0.8


@dataclass(frozen=True)
class _Assignment:
    make_sampler: Callable[[], Sampler]
    seed: int
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


class _Memory(threading.local):
    """What a worker's thread made last, which its next task is likely to need."""

    def __init__(self) -> None:
        self.samplers: dict[str, Sampler] = {}
        self.ladders: dict[tuple[str, int, int, int], Ladder] = {}


_memory = _Memory()


def _ladder_for(assignment: _Assignment, state: RunState) -> Ladder:
    ladder = _memory.ladders.get((assignment.token, state.run, state.attempt, state.step))
    _memory.ladders = {}
    if assignment.token not in _memory.samplers:
        _memory.samplers = {assignment.token: assignment.make_sampler()}
    return ladder or Ladder(_memory.samplers[assignment.token], assignment.seed, state)


def _advance(assignment: _Assignment, state: RunState, goal: int) -> list[Segment] | Exception:
    """A model's own error is returned, so that whatever is raised is the executor's."""
    try:
        started, blocks, pace = time.thread_time(), list[Arrays](), Pace(SEGMENT_SECONDS)
        ladder = _ladder_for(assignment, state)
        # A task lasts long enough to repay the building of its chains.
        end = time.monotonic() + min(max(_TASK_SECONDS, 10 * (time.thread_time() - started)), 30)
        while ladder.step < goal and (not blocks or time.monotonic() < end):
            pace.timed(goal - ladder.step, lambda steps: blocks.append(ladder.advance(steps)))
    except Exception as error:
        return error
    _memory.ladders = {(assignment.token, state.run, state.attempt, ladder.step): ladder}
    return [Segment(ladder.state(), joined(blocks), time.thread_time() - started)]


def _failure(error: BaseException) -> RunStopped:
    return RunStopped(f"A worker failed. {type(error).__name__}: {error}")


class ExecutorWorkers:
    is_joint = False

    def __init__(self, executor: Any, make_sampler: Callable[[], Sampler], seed: int, runs: int) -> None:
        # A Dask client is not an Executor itself, but gives one. Dask is not imported, since it is optional.
        with suppress(AttributeError):
            executor = executor.get_executor(pure=False)
        self._executor, self._assignment, self.capacity = executor, _Assignment(make_sampler, seed), runs
        self._tasks: dict[int, Future[list[Segment] | Exception]] = {}

    def submit(self, states: Sequence[RunState], goal: int) -> Future[list[Segment]]:
        segments: Future[list[Segment]] = Future()

        def pass_on(task: Future[list[Segment] | Exception]) -> None:
            error = CancelledError() if task.cancelled() else task.exception()
            outcome = _failure(error) if error else task.result()
            if isinstance(outcome, Exception):
                segments.set_exception(outcome)
            else:
                segments.set_result(outcome)

        try:
            task = self._tasks[states[0].run] = self._executor.submit(
                _advance, self._assignment, states[0], goal
            )
        except Exception as error:
            raise _failure(error) from error
        task.add_done_callback(pass_on)
        return segments

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
