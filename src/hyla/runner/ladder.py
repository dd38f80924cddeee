"""One independent run: its chains on a ladder of heats, and the swaps between them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.chain import UNHEATED, Rung, Sampler
from hyla.core.seeding import new_stream
from hyla.runner.state import RunState, prefixed, under

# With swaps in alternating even and odd rounds, round trips are fastest near this rate (Syed et al. 2022).
_SWAP_RATE = 0.5
_FIRST_TEMP = 0.1  # This is the default of MrBayes.
# The log of the ratio of neighbouring heats stays within these bounds.
_NARROWEST_GAP, _WIDEST_GAP = 1e-5, math.log(10)
# Handing a chain to another thread pays only if it then works for this long.
_SECONDS_WORTH_A_THREAD = 3e-4
# A resting chain works for one round of swaps in this many. A run that is still going after this many turns'
# worth of steps may be held up by peaks, so from there they rest ever less. Both are judgements.
_ROUNDS_OF_REST, _TURNS_OF_REST = 64, 150


def heats_for(temp: float, count: int) -> list[float]:
    return [1 / (1 + temp * place) for place in range(count)]


def joined(blocks: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


class Ladder:
    """Chain `order[i]` stands on `rungs[i]`; a swap exchanges two chains' places. Only rung 0 is recorded.

    `holds` says which chains are in this process. The ladder itself is then kept alike in several.
    """

    def __init__(
        self,
        sampler: Sampler,
        seed: int,
        state: RunState,
        holds: Callable[[int], bool] = lambda chain: True,
        pool: Executor | None = None,
    ) -> None:
        self.plan = plan = sampler.plan
        self.run, self.attempt, self._pool = state.run, state.attempt, pool
        moves, first = len(sampler.moves), state.attempt * plan.heats
        self.rungs = [
            Rung(heat, sampler.new_tuning(), np.zeros(moves), np.zeros(moves), is_hot=heat < 1)
            for heat in heats_for(_FIRST_TEMP if plan.temp is None else plan.temp, plan.heats)
        ]
        self.order = list(range(plan.heats))
        self.chains = {
            number: sampler.new_chain(new_stream(seed, state.run, first + number), state.run, state.attempt)
            for number in filter(holds, self.order)
        }
        self._swap_seed = np.random.SeedSequence(seed, spawn_key=(state.run,))
        self._random = np.random.default_rng(self._swap_seed)
        self.step, self._seconds_per_step = state.step, 0.0
        self._swaps = np.zeros((2, plan.heats - 1), np.int64)  # The rows count those made and those tried.
        self._swap_draws = 0
        self._shown = 0  # The draws come from this rung, which is the unheated one except in the search.
        if state.arrays:
            self._restore(state.arrays)

    def advance(self, steps: int) -> Arrays:
        """Take this many steps with every chain; return the draws of whichever was unheated."""
        end, blocks = self.step + steps, []
        while self.step < end:
            blocks.append(self.walk_towards(end))
            if self.is_swap_due:
                self.swap(self.tempered())
        return joined(blocks)

    def next_stop(self, end: int) -> int:
        every = self.plan.swap_every
        return min(end, self.step + every - self.step % every) if self.plan.heats > 1 else end

    def walk_towards(self, end: int) -> Arrays:
        """Take steps up to the next swap. There are no draws if the unheated chain is elsewhere."""
        steps = self.next_stop(end) - self.step
        places = [place for place, number in enumerate(self.order) if number in self.chains]
        for rung in self.rungs[1:]:
            rung.is_resting = self._is_time_to_rest
        shown = self._shown

        def walk(place: int) -> Arrays:
            started = time.perf_counter()  # A thread's own clock is too coarse on Windows.
            draws = self.chains[self.order[place]].advance(steps, self.rungs[place], place == shown)
            self._seconds_per_step = (time.perf_counter() - started) / steps
            return draws

        is_worth_threads = len(places) > 1 and steps * self._seconds_per_step > _SECONDS_WORTH_A_THREAD
        blocks = list(self._pool.map(walk, places) if self._pool and is_worth_threads else map(walk, places))
        self.step += steps
        if shown not in places:
            return {}
        draws = blocks[places.index(shown)]
        if self.plan.records_chains:
            draws["chains"] = np.full((len(draws["values"]), 1), self.order[shown], np.int32)
        return draws

    @property
    def _is_time_to_rest(self) -> bool:
        plan, rounds = self.plan, self.step // self.plan.swap_every + 1
        if self.step < plan.search or not plan.search:
            return bool(plan.search)
        patience = min(_TURNS_OF_REST * plan.turn / (rounds * plan.swap_every), 1)
        return rounds % 2 ** round(math.log2(max(_ROUNDS_OF_REST * patience**2, 1))) > 0

    @property
    def is_swap_due(self) -> bool:
        return self.plan.heats > 1 and self.step % self.plan.swap_every == 0

    def tempered(self) -> dict[int, float]:
        return {number: chain.tempered for number, chain in self.chains.items()}

    def _go_on_searching(self, tempered: Mapping[int, float]) -> None:
        """The trace stays near the peaks: it shows the latest chain that has climbed and is not the worst."""
        if self.plan.starts_a_turn(self.step):
            self.order = [*self.order[1:], self.order[0]]
        if self.step < 2 * self.plan.turn or self.step == self.plan.search:
            self._shown = 0
        else:
            resting = range(len(self.order) - 1, 0, -1)[: self.step // self.plan.turn - 1]
            climbed = [*resting] if self.plan.is_climbing(self.step) else [0, *resting]
            worst = min(climbed, key=lambda place: tempered[self.order[place]])
            self._shown = next((place for place in climbed if place != worst), worst)
        learned = self.rungs[0].tuning
        for rung in self.rungs[1:] if self.step == self.plan.search else ():
            rung.tuning |= {name: part.copy() for name, part in learned.items() if UNHEATED not in name}

    def swap(self, tempered: Mapping[int, float]) -> None:
        if self.step <= self.plan.search:
            self._go_on_searching(tempered)
            return
        order, rungs, round_number = self.order, self.rungs, self.step // self.plan.swap_every
        for cooler in range(round_number % 2, len(order) - 1, 2):
            hotter = cooler + 1
            gain = tempered[order[hotter]] - tempered[order[cooler]]
            chance = math.exp(min((rungs[cooler].heat - rungs[hotter].heat) * gain, 0))
            swapped, self._swap_draws = self._random.random() < chance, self._swap_draws + 1
            if swapped:
                order[cooler], order[hotter] = order[hotter], order[cooler]
            if self.step > self.plan.tuning:
                self._swaps[:, cooler] += int(swapped), 1
            elif self.plan.temp is None and not math.isnan(chance):
                self._tune_gap(cooler, chance, round_number)

    def _tune_gap(self, cooler: int, chance: float, round_number: int) -> None:
        """Robbins-Monro steps give every gap the same swap rate, which also settles the hottest heat."""
        gap = math.log(self.rungs[cooler].heat / self.rungs[cooler + 1].heat)
        wanted = gap * math.exp((chance - _SWAP_RATE) * (round_number / 2 + 1) ** -0.6)
        shift = math.exp(gap - min(max(wanted, _NARROWEST_GAP), _WIDEST_GAP))
        for rung in self.rungs[cooler + 1 :]:
            rung.heat *= shift

    def state(self) -> RunState:
        """A copy of the state: that of the ladder, of the chains that are here, and of their rungs."""
        arrays: dict[str, Any] = {
            "order": self.order,
            "heats": [rung.heat for rung in self.rungs],
            "swaps": self._swaps,
            "coins": self._swap_draws,
            "shown": self._shown,
            "moves": [self.rungs[0].accepted, self.rungs[0].proposed],
        }
        for place, number in enumerate(self.order):
            if number in self.chains:
                arrays |= prefixed(f"chain{number}", self.chains[number].save())
                arrays |= prefixed(f"rung{place}", self.rungs[place].tuning)
        return RunState(
            self.run, self.attempt, self.step, {name: np.array(part) for name, part in arrays.items()}
        )

    def _restore(self, arrays: Arrays) -> None:
        self.order, self._swaps, self._swap_draws = (
            arrays["order"].tolist(),
            arrays["swaps"].copy(),
            int(arrays["coins"]),
        )
        self._shown = int(arrays["shown"])
        self._random = np.random.Generator(np.random.PCG64(self._swap_seed).advance(self._swap_draws))
        for place, (rung, heat) in enumerate(zip(self.rungs, arrays["heats"].tolist(), strict=True)):
            rung.heat = heat
            rung.tuning = {name: part.copy() for name, part in under(f"rung{place}", arrays).items()}
        if 0 in self.chains:  # The counts of several processes are added up, so one takes the old ones.
            self.rungs[0].accepted[:], self.rungs[0].proposed[:] = arrays["moves"]
        for number, chain in self.chains.items():
            chain.restore(under(f"chain{number}", arrays))
