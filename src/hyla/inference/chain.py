"""What NUTS and Metropolis share: a position, warm-up in windows, and the recording of draws."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Plan, Rung
from hyla.core.target import Density, Target
from hyla.inference.start import Evaluator, Init, find_start


@dataclass(frozen=True)
class VectorSampler:
    """The part of a `Sampler` that is the same for any method on a `Target`."""

    target: Target
    plan: Plan
    inits: tuple[Init, ...] = (None,)  # one for all runs, or one for each
    taxa: tuple[str, ...] = ()

    @property
    def holds_gil(self) -> bool:
        return self.target.holds_gil

    @property
    def memory(self) -> int:
        """Mostly the positions and gradients of the last window of warm-up, which is held thrice."""
        return 8 * self.target.dimension * (2 * self.plan.tuning + 100)

    def sharing(self, threads: int) -> Self:
        return self

    def starting_as(self, run: int) -> Self:
        return replace(self, inits=(self.inits[run % len(self.inits)],))


def window_ends(first: int, last_end: int, growth: float) -> list[int]:
    """Windows that grow from `first` steps up to step `last_end`; the last takes in a short remainder."""
    ends, length = [0], float(first)
    while ends[-1] + length * (1 + growth) <= last_end:
        ends.append(ends[-1] + round(length))
        length *= growth
    return [*ends[1:], last_end] if last_end >= first else []


class VectorChain(ABC):
    """The states that a window of warm-up has visited so far are kept on the rung, under "window"."""

    def __init__(self, sampler: VectorSampler, density: Density, windows: list[int], stream: Stream) -> None:
        self.target, self.plan, self.windows = sampler.target, sampler.plan, windows
        self.density = density
        self.workspace = density.new_workspace()
        self.evaluate = Evaluator(density)
        self.stream = stream
        seeds = np.random.default_rng(stream)
        # Generated quantities draw from a stream of their own, so adding one never changes the parameters.
        self.generator: Stream = seeds.bit_generator.random_raw(4)
        self.position = self._start(sampler.inits[0], seeds)
        self.step = 0
        self._pauses = sorted({*windows, self.plan.tuning})

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        return find_start(self.target, self.evaluate, init, random)

    def _recorded(self, points: Floats, statistics: Floats) -> tuple[Floats, Floats]:
        """For a chain that moves in coordinates of its own: the same in the target's."""
        return points, statistics

    @abstractmethod
    def _walk(self, steps: int, rung: Rung) -> tuple[Floats, Floats]:
        """Take steps. For each, give the state (step, row, coordinate), position first, and statistics."""

    @abstractmethod
    def _learn(self, visited: Floats, rung: Rung) -> None:
        """Tune the rung's proposals to a finished window."""

    @abstractmethod
    def _end_tuning(self, rung: Rung) -> None: ...

    @property
    def is_tuning(self) -> bool:
        return self.step < self.plan.tuning

    def count(self, chances: Floats, rung: Rung) -> None:
        """Of acceptance. Rounded to multiples of a power of two, they sum alike however they are grouped."""
        if not self.is_tuning:
            rung.proposed += len(chances)
            rung.accepted += (chances * 2**20).round().sum() / 2**20

    def check(self, status: int) -> None:
        if status:
            raise self.density.explain(status, self.workspace)

    def advance(self, steps: int, rung: Rung, record: bool) -> Arrays:
        ends = sorted(
            {self.step + steps, min(max(self.plan.tuning, self.step), self.step + steps)} - {self.step}
        )
        blocks = [self._advance_to(end, rung, record) for end in ends]
        return {"values": np.concatenate(blocks) if blocks[1:] else blocks[0]} if record else {}

    def _advance_to(self, end: int, rung: Rung, record: bool) -> Floats:
        """Within the warm-up, or after it."""
        generator, recorded = None if self.is_tuning else self.generator, []
        while self.step < end:
            pause = self._pauses[bisect_right(self._pauses, self.step)] if self.is_tuning else end
            visited, own = self._walk(min(pause, end) - self.step, rung)
            due = slice(-(self.step + 1) % self.plan.thin, None, self.plan.thin)
            recorded.append(self._recorded(visited[due, 0], own[due]))
            self.step += len(visited)
            if self.windows and self.step <= self.windows[-1]:
                self._remember(visited, rung)
            if self.step == self.plan.tuning:
                self._end_tuning(rung)
        if not record:
            return np.empty(0)
        positions, statistics = map(np.concatenate, zip(*recorded, strict=True))
        return np.concatenate([self.target.draws(positions, generator), statistics], axis=1)

    def _remember(self, visited: Floats, rung: Rung) -> None:
        if "window" in rung.tuning:
            visited = np.concatenate([rung.tuning.pop("window"), visited])
        if self.step in self.windows:
            self._learn(visited, rung)
        else:
            rung.tuning["window"] = visited

    def save(self) -> Arrays:
        parts = {name: getattr(self, name) for name in ("position", "stream", "generator", "step")}
        return {name: np.array(part) for name, part in parts.items()}

    def restore(self, state: Arrays) -> None:
        self.position, self.step = state["position"].copy(), int(state["step"])
        self.stream, self.generator = state["stream"].copy(), state["generator"].copy()
