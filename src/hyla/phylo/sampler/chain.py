"""One tree chain: its passage between Python and the compiled sweep."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Rung
from hyla.phylo.compiled.vectors import Precision
from hyla.phylo.likelihood.evaluation import recompute
from hyla.phylo.sampler import starts, tuning
from hyla.phylo.sampler.new_state import ChainSettings, new_states
from hyla.phylo.sampler.state import Proposals, State
from hyla.phylo.sampler.stones import Stones
from hyla.phylo.sampler.unrooted import sweep
from hyla.phylo.trees.topology import Topology

MakeStates: TypeAlias = Callable[[Callable[[], Topology], Floats], list[State]]
# This holds the state of each thread, and the widths of the arrays that hold a tree.
Beginning: TypeAlias = tuple[Sequence[Any], dict[str, int]]

_STATE_FIELDS = ("stream", "step", "values", "log_likelihood")
_TREE_FIELDS = ("focus", "across", "lengths")


def _copy_for_follower(rung: Rung) -> Proposals:
    """A further thread learns the same as the first, on copies. Nothing reads its history."""
    learned = "widths", "tries", "attempts", "successes", "stone"
    copies = {name: rung.tuning[name].copy() for name in learned}
    copies["history"] = np.empty_like(rung.tuning["history"])
    return Proposals(**rung.tuning | copies, proposed=rung.proposed.copy(), accepted=rung.accepted.copy())


class TreeChain:
    """A `core.chain.Chain` whose heat multiplies the log likelihood, and not the prior."""

    _sweep = staticmethod(sweep)

    def __init__(self, settings: ChainSettings, precisions: Sequence[Precision], stream: Stream) -> None:
        target, plan, stones = settings.target, settings.plan, settings.stones
        self._target, self._plan, self._stones = target, plan, stones
        make = partial(new_states, settings, precisions, stream)
        self._states, widths = self._begin(np.random.default_rng(stream), settings.start, make)
        self._state, *followers = self._states
        self._pool = ThreadPoolExecutor(len(followers), "hyla-shards") if followers else None
        self._recompute(is_restored=False)
        self._widths = {"values": 2 + len(target.table.recorded) + (2 if stones else 0), **widths}
        self._refits = tuning.refit_steps(plan.tuning)
        if stones:  # The proposals of a stone are fitted to the last stone, and again to its own start.
            each = [stones.after(number * plan.tuning, plan) for number in range(1, stones.count + 1)]
            self._refits = sorted({*self._refits, *(step for stone in each for step in stone[:2])})
        self._step, self._power = 0, 1.0
        self._views: dict[tuple[int, ...], Proposals] = {}

    def _begin(self, random: np.random.Generator, draw: Arrays | None, make: MakeStates) -> Beginning:
        start = starts.start_at(self._target, draw) if draw else starts.random_start(self._target, random)
        parents, lengths, values = start
        states = make(lambda: Topology.of(parents, lengths), values)
        return states, {"parents": parents.size, "lengths": lengths.size}

    def _recompute(self, is_restored: bool) -> None:
        self._together(recompute)

    def _together(self, work: Callable[[Any], object]) -> None:
        """Do the work on every thread's state at once, since the threads wait for one another."""
        others = [self._pool.submit(work, state) for state in self._states[1:]] if self._pool else []
        work(self._state)
        for other in others:
            other.result()

    @property
    def tempered(self) -> float:
        return self._power * self._state.log_likelihood

    def advance(self, steps: int, rung: Rung, record: bool) -> Arrays:
        end, blocks = self._step + steps, []
        for refit in (step for step in self._refits if self._step < step <= end):
            blocks.append(self._sweep_to(refit, rung, record))
            tuning.refit(rung.tuning, self._target.table, self._target.blocks)
            if self._stones and refit % self._plan.tuning == 0:
                rung.tuning["history"][:] = 0
        last = self._sweep_to(end, rung, record)
        if not blocks:
            return last
        return {name: np.concatenate([each[name] for each in (*blocks, last)]) for name in last}

    def save(self) -> Arrays:
        shards = self._state.everything.affected.shards
        likelihoods = {"likelihoods": np.array([each.log_likelihood for each in shards])}
        return self._state.snapshot(*_STATE_FIELDS) | self._state.tree.snapshot(*_TREE_FIELDS) | likelihoods

    def restore(self, state: Arrays) -> None:
        for own in self._states:
            own.load(state, *_STATE_FIELDS)
            own.tree.load(state, *_TREE_FIELDS)
        self._recompute(is_restored=True)
        # The saved likelihoods stay: summed at another edge, they may round otherwise.
        for own in self._states:
            own.load(state, "log_likelihood")
            for shard, saved in zip(own.everything.affected.shards, state["likelihoods"], strict=True):
                shard.load({"log_likelihood": saved}, "log_likelihood")
        self._step = int(state["step"])

    def _step_on_stone(self, stones: Stones) -> None:
        stone = stones.after(self._step, self._plan)
        settings = {"tuning": stone.settled, "gap": stone.gap}
        settings |= {"noted_from": stone.start, "noted_to": stone.start + self._plan.tuning}
        for state in self._states:
            state.schedule.load(settings, *settings)
        self._power = stone.power

    def _sweep_to(self, step: int, rung: Rung, record: bool) -> Arrays:
        if self._stones:
            self._step_on_stone(self._stones)
        due = step // self._plan.thin - self._step // self._plan.thin if record else 0
        draws = {
            name: np.empty((due, width), np.int32 if name == "parents" else float)
            for name, width in self._widths.items()
        }
        heat, steps = rung.heat * self._power, step - self._step
        views = {state: _copy_for_follower(rung) for state in self._states[1:]}
        views[self._state] = self._view_of(rung)

        def take_steps(state: State) -> None:
            rows = due if state is self._state else 0
            self._sweep(state, views[state], heat, steps, tuple(array[:rows] for array in draws.values()))

        self._together(take_steps)
        if self._stones:
            draws["values"][:, -2] = self._power
        self._step = step
        return {name: array for name, array in draws.items() if array.shape[1]}

    def _view_of(self, rung: Rung) -> Proposals:
        """A view holds on to its arrays, so their ids cannot come to mean others while it is kept."""
        key = (id(rung.proposed), id(rung.accepted), *map(id, rung.tuning.values()))
        if key not in self._views:
            if len(self._views) > self._plan.heats:
                self._views.clear()
            self._views[key] = Proposals(**rung.tuning, proposed=rung.proposed, accepted=rung.accepted)
        return self._views[key]
