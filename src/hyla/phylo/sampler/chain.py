"""One tree chain: its passage between Python and the compiled sweep."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import UNHEATED, Rung
from hyla.phylo.likelihood.categories import log_likelihood_of, recompute
from hyla.phylo.parameters.table import TREE_LENGTH
from hyla.phylo.regions.notes import FEWEST_NOTES, Notes, Timetable, take_note, thin_notes
from hyla.phylo.regions.plan import RegionPlan, no_regions
from hyla.phylo.regions.planning import REGIONS, plan_effort
from hyla.phylo.regions.rogues import survey
from hyla.phylo.sampler import starts, tuning
from hyla.phylo.sampler.new_state import ChainSettings, new_states
from hyla.phylo.sampler.state import Proposals, State
from hyla.phylo.sampler.stones import Stones
from hyla.phylo.sampler.unrooted import sweep
from hyla.phylo.trees.topology import Topology

MakeStates: TypeAlias = Callable[[Callable[[], Topology], Floats], list[State]]
# This holds the state of each thread, and the widths of the arrays that hold a tree.
Beginning: TypeAlias = tuple[Sequence[Any], dict[str, int]]
_Result = TypeVar("_Result")

TREE_FIELDS = ("focus", "across", "lengths")
_STATE_FIELDS = ("stream", "step", "values", "log_likelihood", "is_assigned")
_LAST_VALUES = f"{UNHEATED} values"  # Each turn of the search leaves its parameters here for the next.


def _proposals(arrays: Arrays, proposed: Floats, accepted: Floats) -> Proposals:
    regions = RegionPlan(**{name: arrays.get(REGIONS + name, none) for name, none in no_regions().items()})
    own = {name: array for name, array in arrays.items() if UNHEATED not in name}
    return Proposals(**own, regions=regions, proposed=proposed, accepted=accepted)


def _copy_for_follower(rung: Rung) -> Proposals:
    """A further thread learns the same as the first, on copies. Nothing reads its history."""
    learned = "widths", "tries", "attempts", "successes", "block_travel", "stone", REGIONS + "rogue_counts"
    copies = {name: rung.tuning[name].copy() for name in learned if name in rung.tuning}
    copies["history"] = np.empty_like(rung.tuning["history"])
    return _proposals(rung.tuning | copies, rung.proposed.copy(), rung.accepted.copy())


class TreeChain:
    """A `core.chain.Chain` whose heat multiplies the log likelihood, and not the prior."""

    _sweep = staticmethod(sweep)

    def __init__(self, settings: ChainSettings, stream: Stream) -> None:
        target, plan, stones = settings.target, settings.plan, settings.stones
        self._target, self._plan, self._stones = target, plan, stones
        make = partial(new_states, settings, stream)
        self._states, widths = self._begin(np.random.default_rng(stream), settings.start, make)
        self._state, *followers = self._states
        self._pool = ThreadPoolExecutor(len(followers), "hyla-shards") if followers else None
        self._recompute(is_restored=False)
        self._widths = {"values": 2 + len(target.table.recorded) + (2 if stones else 0), **widths}
        self._refits = tuning.refit_steps(plan.tuning)
        if stones:  # The proposals of a stone are fitted to the last stone, and again to its own start.
            each = [stones.after(number * plan.tuning, plan) for number in range(1, stones.count + 1)]
            self._refits = sorted({*self._refits, *(step for stone in each for step in stone[:2])})
        self._timetable = Timetable(plan, target.tour)
        self._step, self._power = 0, 1.0
        self._name = int(stream[0]) >> 1
        self._views: dict[tuple[int, ...], Proposals] = {}

    def _begin(self, random: np.random.Generator, draw: Arrays | None, make: MakeStates) -> Beginning:
        start = starts.start_at(self._target, draw) if draw else starts.random_start(self._target, random)
        parents, lengths, values = start
        states = make(lambda: Topology.of(parents, lengths), values)
        return states, {"parents": parents.size, "lengths": lengths.size}

    def _new_start(self, random: np.random.Generator, values: Floats) -> Arrays:
        """A random tree that suits these values, in the arrays that `save` gives."""
        parents = starts.random_topology(self._target, random)
        lengths = starts.random_lengths(self._target, parents, random)
        values[TREE_LENGTH : TREE_LENGTH + len(lengths)] = lengths.sum(axis=1)
        return Topology.of(parents, lengths).snapshot(*TREE_FIELDS) | {"values": values}

    def _load(self, state: Arrays) -> None:
        for own in self._states:
            own.load(state, *_STATE_FIELDS)
            own.load({"keeps_only_ends": 0}, "keeps_only_ends")
            own.tree.load(state, *TREE_FIELDS)
            own.schedule.load(state, "frozen_to")
            for number, shard in enumerate(own.everything.affected.shards):
                shard.counts[:] = state[f"counts{number}"]

    def _recompute(self, is_restored: bool) -> None:
        self._together(recompute)

    def _together(self, work: Callable[[Any], _Result]) -> _Result:
        """Do the work on every thread's state at once, since the threads wait for one another."""
        others = [self._pool.submit(work, state) for state in self._states[1:]] if self._pool else []
        result = work(self._state)
        for other in others:
            other.result()
        return result

    def _log_likelihood(self) -> float:
        return self._together(log_likelihood_of) if self._state.is_assigned else self._state.log_likelihood

    @property
    def tempered(self) -> float:
        return self._power * self._log_likelihood()

    def advance(self, steps: int, rung: Rung, record: bool) -> Arrays:
        if rung.is_resting:
            return self._rest(steps, rung, record)
        end, blocks = self._step + steps, list[Arrays]()
        while self._step < end or not blocks:
            if steps and self._plan.starts_a_turn(self._step):
                self._start_turn(rung.tuning[_LAST_VALUES])
            place = bisect_right(self._refits, self._step)
            refit = self._refits[place] if place < len(self._refits) else math.inf
            note = math.inf if rung.is_hot else self._timetable.next_note(self._step)
            blocks.append(self._sweep_to(int(min(end, refit, note)), rung, record))
            if self._step == refit:
                tuning.refit(rung.tuning, self._target)
                if self._stones and refit % self._plan.tuning == 0:
                    rung.tuning["history"][:] = 0
            if self._step == note:
                self._learn(rung.tuning)
        if len(blocks) == 1:
            return blocks[0]
        return {name: np.concatenate([each[name] for each in blocks]) for name in blocks[0]}

    def _draws_due(self, step: int, record: bool) -> int:
        return step // self._plan.thin - self._step // self._plan.thin if record else 0

    def _rest(self, steps: int, rung: Rung, record: bool) -> Arrays:
        due = self._draws_due(self._step + steps, record)
        still = self._take_steps(0, rung, min(due, 1)) if record else {}
        self._step += steps
        for state in self._states:
            state.load({"step": self._step}, "step")
        return {name: array.repeat(due, axis=0) for name, array in still.items()}

    def _start_turn(self, values: Floats) -> None:
        """Start again at a random tree. With parameters that are already right, the climb is short."""
        start = self._new_start(np.random.default_rng(self._state.stream), values.copy())
        self._load(
            self.save()
            | start
            | {"frozen_to": np.array(self._step + self._plan.turn // 2), "is_assigned": np.array(0)}
        )
        self._recompute(is_restored=False)

    def _learn(self, learned: Arrays) -> None:
        target, step, plans = self._target, self._step, self._timetable.plans
        take_note(learned, self._state, self._name, self._log_likelihood(), has_lengths=not target.dated)
        if self._plan.starts_a_turn(step):
            learned[_LAST_VALUES] = self._state.values.copy()
        if step in plans:
            notes = Notes.held_in(learned)
            notes, since = notes.rows(slice(notes.count)), ([0, *plans])[plans.index(step)]
            if np.count_nonzero(notes.steps > since) >= FEWEST_NOTES:
                plan_effort(learned, target, notes, since, survey(self._state))
                if step > self._plan.tuning:
                    tuning.fit_blocks(learned, target, notes.values[:, 1:])
            thin_notes(learned, step)

    def save(self) -> Arrays:
        state, shards = self._state, self._state.everything.affected.shards
        own = {
            "likelihoods": np.array([each.log_likelihood for each in shards]),
            "name": np.array(self._name),
        }
        for number, copies in enumerate(
            zip(*(each.everything.affected.shards for each in self._states), strict=True)
        ):
            own[f"counts{number}"] = max(copies, key=lambda shard: shard.assigned).counts.astype(np.int32)
        own |= state.schedule.snapshot("frozen_to")
        return state.snapshot(*_STATE_FIELDS) | state.tree.snapshot(*TREE_FIELDS) | own

    def restore(self, state: Arrays) -> None:
        self._load(state)
        self._recompute(is_restored=True)
        # The saved likelihoods stay: summed at another edge, they may round otherwise.
        for own in self._states:
            own.load(state, "log_likelihood")
            for shard, saved in zip(own.everything.affected.shards, state["likelihoods"], strict=True):
                shard.load({"log_likelihood": saved}, "log_likelihood")
        self._step, self._name = int(state["step"]), int(state["name"])

    def _step_on_stone(self, stones: Stones) -> None:
        stone = stones.after(self._step, self._plan)
        settings = {"tuning": stone.settled, "adapting_to": stone.settled, "gap": stone.gap}
        settings |= {"noted_from": stone.start, "noted_to": stone.start + self._plan.tuning}
        for state in self._states:
            state.schedule.load(settings, *settings)
        self._power = stone.power

    def _sweep_to(self, step: int, rung: Rung, record: bool) -> Arrays:
        if self._stones:
            self._step_on_stone(self._stones)
        elif self._step >= self._plan.tuning:
            adapting_to = 0 if rung.is_hot else self._timetable.adapting_to(self._step)
            for state in self._states:
                state.schedule.load({"adapting_to": adapting_to}, "adapting_to")
        return self._take_steps(step - self._step, rung, self._draws_due(step, record))

    def _take_steps(self, steps: int, rung: Rung, due: int) -> Arrays:
        draws = {
            name: np.empty((due, width), np.int32 if name == "parents" else float)
            for name, width in self._widths.items()
        }
        heat = rung.heat * self._power
        views = {state: _copy_for_follower(rung) for state in self._states[1:]}
        views[self._state] = self._view_of(rung)

        def take_steps(state: State) -> None:
            # A draw may need a likelihood, which all threads work out together. So each of them records.
            arrays = draws.values() if state is self._state else map(np.empty_like, draws.values())
            self._sweep(state, views[state], heat, steps, tuple(arrays))

        self._together(take_steps)
        if self._stones:
            draws["values"][:, -2] = self._power
        self._step += steps
        return {name: array for name, array in draws.items() if array.shape[1]}

    def _view_of(self, rung: Rung) -> Proposals:
        """A view holds on to its arrays, so their ids cannot come to mean others while it is kept."""
        arrays = rung.proposed, rung.accepted, *rung.tuning.values()
        key = tuple(map(id, arrays))
        if key not in self._views:
            if len(self._views) > self._plan.heats:
                self._views.clear()
            self._views[key] = _proposals(rung.tuning, rung.proposed, rung.accepted)
            self._views[key].keep_alive(arrays)
        return self._views[key]
