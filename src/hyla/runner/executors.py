"""Independent runs on any `concurrent.futures.Executor`.

A worker needs no memory of a job: each task brings the recipe of the sampler and the state of its run.
"""

import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future
from dataclasses import dataclass, field

from hyla.core.arrays import Arrays
from hyla.core.chain import Sampler
from hyla.core.errors import RunStopped
from hyla.runner.crew import LEG_SECONDS
from hyla.runner.ladder import Ladder, joined
from hyla.runner.lane import Lane, Leg, Pace

_TASK_SECONDS = 0.8


@dataclass(frozen=True)
class _Assignment:
    recipe: Callable[[], Sampler]
    seed: int
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


class _Memory(threading.local):
    """What a worker's thread made last, which its next task is likely to need."""

    def __init__(self) -> None:
        self.samplers: dict[str, Sampler] = {}
        self.ladders: dict[tuple[str, int, int, int], Ladder] = {}


_memory = _Memory()


def _ladder_for(assignment: _Assignment, lane: Lane) -> Ladder:
    ladder = _memory.ladders.get((assignment.token, lane.run, lane.attempt, lane.step))
    _memory.ladders = {}
    if assignment.token not in _memory.samplers:
        _memory.samplers = {assignment.token: assignment.recipe()}
    return ladder or Ladder(_memory.samplers[assignment.token], assignment.seed, lane)


def _advance(assignment: _Assignment, lane: Lane, goal: int) -> list[Leg] | Exception:
    """A model's own error is returned, so that whatever is raised is the executor's."""
    try:
        started, blocks, pace = time.thread_time(), list[Arrays](), Pace(LEG_SECONDS)
        ladder = _ladder_for(assignment, lane)
        # A task lasts long enough to repay the building of its chains.
        end = time.monotonic() + min(max(_TASK_SECONDS, 10 * (time.thread_time() - started)), 30)
        while ladder.step < goal and (not blocks or time.monotonic() < end):
            pace.timed(goal - ladder.step, lambda steps: blocks.append(ladder.advance(steps)))
    except Exception as error:
        return error
    _memory.ladders = {(assignment.token, lane.run, lane.attempt, ladder.step): ladder}
    return [Leg(ladder.lane(), joined(blocks), time.thread_time() - started)]


def _failure(error: BaseException) -> RunStopped:
    return RunStopped(f"A worker failed. {type(error).__name__}: {error}")


class ExecutorCrew:
    is_joint = False

    def __init__(self, executor: Executor, recipe: Callable[[], Sampler], seed: int, runs: int) -> None:
        self._executor, self._assignment, self.capacity = executor, _Assignment(recipe, seed), runs
        self._tasks: dict[int, Future[list[Leg] | Exception]] = {}

    def submit(self, lanes: Sequence[Lane], goal: int) -> Future[list[Leg]]:
        legs: Future[list[Leg]] = Future()

        def pass_on(task: Future[list[Leg] | Exception]) -> None:
            error = CancelledError() if task.cancelled() else task.exception()
            outcome = _failure(error) if error else task.result()
            if isinstance(outcome, Exception):
                legs.set_exception(outcome)
            else:
                legs.set_result(outcome)

        try:
            task = self._tasks[lanes[0].run] = self._executor.submit(
                _advance, self._assignment, lanes[0], goal
            )
        except Exception as error:
            raise _failure(error) from error
        task.add_done_callback(pass_on)
        return legs

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
