"""Chains over the ranks of `mpirun`.

Rank 0 runs the job and writes the folder; the others serve it. A chain stays on its rank. Every rank keeps
every ladder and makes the same swaps, so a round exchanges one density for each chain. Only while a rung
still learns does its tuning follow its heat to another rank.
"""

import atexit
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from hyla.core.arrays import Arrays
from hyla.core.chain import Sampler
from hyla.core.errors import InputError
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import Pace, RunState, Segment

_SEGMENT_SECONDS, _NAP_SECONDS = 0.4, 0.002


class _Share:
    """One rank's chains. An error is kept until the next exchange, so that all ranks stop together."""

    def __init__(self, world: Any, make_sampler: Callable[[], Sampler], seed: int, threads: int) -> None:
        self._world, self._make_sampler = world, make_sampler
        self._seed, self._threads = seed, threads
        self._ladders: dict[int, Ladder] = {}
        # By run and rung, the ranks whose copy of its tuning is up to date, where that is not all of them.
        self._informed: dict[tuple[int, int], set[int]] = {}
        self._error: Exception | None = None
        self._sampler: Sampler | None = None

    def _rank_of(self, sampler: Sampler, run: int, chain: int) -> int:
        """Neighbours share a rank, so that whole ladders do where they can. Resting chains need none."""
        plan = sampler.plan
        chain = 0 if plan.search else chain
        return int((run * plan.heats + chain) * self._world.size // (plan.runs * plan.heats))

    def _guarded(self, work: Callable[[], object]) -> None:
        try:
            if not self._error:
                work()
        except Exception as error:
            self._error = error

    def _exchange(self, message: Any) -> list[Any]:
        messages, errors = zip(*self._world.allgather((message, self._error)), strict=True)
        for error in filter(None, errors):
            raise _Abandoned from error
        return list(messages)

    def _take_up(self, states: Sequence[RunState]) -> None:
        sampler = self._sampler = self._sampler or self._make_sampler().sharing(self._threads)
        for state in states:
            own = [
                self._rank_of(sampler, state.run, chain) == self._world.rank
                for chain in range(sampler.plan.heats)
            ]
            self._ladders[state.run] = Ladder(sampler, self._seed, state, own.__getitem__)

    def _swap(self, sampler: Sampler, ladders: Sequence[Ladder]) -> None:
        """Make a round of swaps on the ladders that span several ranks."""
        found = self._exchange({ladder.run: ladder.tempered() for ladder in ladders})
        wanted = []
        for ladder in ladders:
            before = list(ladder.order)
            ladder.swap({chain: value for each in found for chain, value in each[ladder.run].items()})
            for place, chains in enumerate(zip(before, ladder.order, strict=True)):
                source, holder = (self._rank_of(sampler, ladder.run, chain) for chain in chains)
                if holder not in (informed := self._informed.get((ladder.run, place), {holder})):
                    informed.update(range(self._world.size))
                    wanted.append((ladder.run, place, source))
        if wanted:
            mine = {
                (run, place): self._ladders[run].rungs[place].tuning
                for run, place, source in wanted
                if source == self._world.rank
            }
            for rank, sent in enumerate(self._exchange(mine)):
                for (run, place), tuning in sent.items() if rank != self._world.rank else ():
                    self._ladders[run].rungs[place].tuning = tuning

    def _walk(self, sampler: Sampler, ladder: Ladder, end: int, blocks: dict[int, Arrays]) -> None:
        plan, start = sampler.plan, ladder.step
        if start < plan.tuning or plan.keeps_tuning:
            for place, chain in enumerate(ladder.order):
                self._informed[ladder.run, place] = {self._rank_of(sampler, ladder.run, chain)}
        stop = ladder.next_stop(end)
        self._guarded(lambda: blocks.update({start: ladder.walk_towards(end)}))
        ladder.step = stop

    def _advance(self, sampler: Sampler, ends: dict[int, int]) -> dict[int, dict[int, Arrays]]:
        """The draws made here, by run and by the step before them."""
        last, blocks = sampler.plan.heats - 1, {run: dict[int, Arrays]() for run in ends}
        spanning = {
            run for run in ends if self._rank_of(sampler, run, 0) != self._rank_of(sampler, run, last)
        }
        for run in ends.keys() - spanning:
            if (ladder := self._ladders[run]).chains:
                self._guarded(lambda: blocks[run].update({0: ladder.advance(ends[run] - ladder.step)}))  # noqa: B023
        while going := [
            self._ladders[run] for run in sorted(spanning) if self._ladders[run].step < ends[run]
        ]:
            for ladder in going:
                self._walk(sampler, ladder, ends[ladder.run], blocks[ladder.run])
            if due := [ladder for ladder in going if ladder.is_swap_due]:
                self._swap(sampler, due)
        return blocks

    def segment(self, fresh: Sequence[RunState], ends: dict[int, int]) -> list[Segment]:
        """Every rank calls this with the same order. Only rank 0 gets the segments."""
        started = time.process_time()
        self._guarded(lambda: self._take_up(fresh))
        self._exchange(None)
        assert self._sampler
        blocks = self._advance(self._sampler, ends)
        self._exchange(None)
        own = {run: (self._ladders[run].state(), blocks[run]) for run in ends if self._ladders[run].chains}
        reports = self._world.gather((own, time.process_time() - started))
        if not reports:
            return []
        seconds = sum(spent for _, spent in reports[1:]) / len(ends)
        return [_merged([parts[run] for parts, _ in reports if run in parts], seconds) for run in ends]


class _Abandoned(Exception):
    """Some rank had the error that is the cause of this."""


def _merged(parts: Sequence[tuple[RunState, dict[int, Arrays]]], seconds: float) -> Segment:
    arrays = {name: array for state, _ in parts for name, array in state.arrays.items()}
    arrays["moves"] = sum((state.arrays["moves"] for state, _ in parts[1:]), parts[0][0].arrays["moves"])
    blocks = {start: block for _, own in parts for start, block in own.items() if block}
    return Segment(
        replace(parts[0][0], arrays=arrays), joined([blocks[start] for start in sorted(blocks)]), seconds
    )


def _tell(world: Any, *order: Any) -> None:
    for rank in range(1, world.size):
        world.send(order, rank)


def _serve(world: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # Rank 0 stops the job, once it has a checkpoint.
        signal.signal(number, signal.SIG_IGN)
    while True:
        while not world.iprobe(0):  # A blocking receive would spin.
            time.sleep(_NAP_SECONDS)
        match world.recv(source=0):
            case ("begin", *arguments):
                share = _Share(world, *arguments)
            case ("segment", fresh, ends):
                with suppress(_Abandoned):
                    share.segment(fresh, ends)
            case _:
                return


@cache
def join() -> Any:
    """The communicator, on rank 0. Any other rank serves until rank 0 exits, and then exits too."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        remedy = 'Install an MPI library, such as Open MPI, and then: pip install ".[mpi]"'
        raise InputError("MPI is not available.", remedy) from None
    world = MPI.COMM_WORLD
    if world.rank == 0:
        atexit.register(_tell, world, "quit")
        return world
    try:
        _serve(world)
    except BaseException:
        traceback.print_exc()
        world.Abort(1)  # The other ranks would otherwise wait for ever.
    raise SystemExit(0)


class MpiWorkers:
    capacity, is_joint = 1, True

    def __init__(
        self, make_sampler: Callable[[], Sampler], sampler: Sampler, seed: int, threads: int | None
    ) -> None:
        self._world = world = join()
        # A rank takes its chains in turn, so any more threads go into the likelihood.
        _tell(world, "begin", make_sampler, seed, threads or 1)
        self._share = _Share(world, lambda: sampler, seed, threads or 1)
        self._pool, self._pace = ThreadPoolExecutor(1, "hyla-mpi"), Pace(_SEGMENT_SECONDS)
        self._attempts: dict[int, int] = {}

    def _advance(self, states: Sequence[RunState], goal: int) -> list[Segment]:
        fresh, segments = [state for state in states if self._attempts.get(state.run) != state.attempt], []
        self._attempts |= {state.run: state.attempt for state in fresh}

        def take(steps: int) -> None:
            ends = {state.run: min(state.step + steps, goal) for state in states}
            _tell(self._world, "segment", fresh, ends)
            segments.extend(self._share.segment(fresh, ends))

        try:
            self._pace.timed(goal - min(state.step for state in states), take)
        except _Abandoned as abandoned:
            raise abandoned.__cause__ or abandoned from None
        return segments

    def submit(self, states: Sequence[RunState], goal: int) -> Future[list[Segment]]:
        return self._pool.submit(self._advance, states, goal)

    def close(self) -> None:
        self._pool.shutdown()
