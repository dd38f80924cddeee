"""One independent run: its chains on a ladder of heats, and the swaps between them."""

import math
from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.chain import Rung, Sampler
from hyla.core.seeding import new_stream

# With swaps in alternating even and odd rounds, round trips are fastest near this rate (Syed et al. 2022).
_SWAP_RATE = 0.5
_FIRST_TEMP = 0.1
# Bounds on the log of the ratio of neighbouring heats.
_NARROWEST_GAP, _WIDEST_GAP = 1e-5, math.log(10)


def heats_for(temp: float, count: int) -> list[float]:
    return [1 / (1 + temp * place) for place in range(count)]


def joined(blocks: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


class Ladder:
    """`chains[i]` stands on `rungs[i]`; a swap exchanges the chains' places. Only rung 0 is recorded."""

    def __init__(self, sampler: Sampler, seed: int, run: int, attempt: int = 0) -> None:
        self.plan = plan = sampler.plan
        moves = len(sampler.moves)
        self.rungs = [
            Rung(heat, sampler.new_tuning(), np.zeros(moves), np.zeros(moves))
            for heat in heats_for(_FIRST_TEMP if plan.temp is None else plan.temp, plan.heats)
        ]
        places = range(attempt * plan.heats, (attempt + 1) * plan.heats)
        self.chains = [sampler.new_chain(new_stream(seed, run, place), run) for place in places]
        self.random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run,)))
        self.step = 0
        self.swaps_tried = [0] * (plan.heats - 1)
        self.swaps_made = [0] * (plan.heats - 1)

    def advance(self, steps: int) -> Arrays:
        """Take this many steps with every chain; return the draws of whichever was unheated."""
        end, every, blocks = self.step + steps, self.plan.swap_every, []
        while self.step < end:
            stride = end - self.step
            if self.plan.heats > 1:
                stride = min(stride, every - self.step % every)
            blocks.append(self.chains[0].advance(stride, self.rungs[0], True))
            for chain, rung in zip(self.chains[1:], self.rungs[1:], strict=True):
                chain.advance(stride, rung, False)
            self.step += stride
            if self.step % every == 0:
                self._swap(self.step // every)
        return joined(blocks)

    def _swap(self, round_number: int) -> None:
        chains, rungs = self.chains, self.rungs
        for cooler in range(round_number % 2, len(chains) - 1, 2):
            hotter = cooler + 1
            gain = chains[hotter].tempered - chains[cooler].tempered
            chance = math.exp(min((rungs[cooler].heat - rungs[hotter].heat) * gain, 0))
            swapped = self.random.random() < chance
            if swapped:
                chains[cooler], chains[hotter] = chains[hotter], chains[cooler]
            if self.step > self.plan.tuning:
                self.swaps_tried[cooler] += 1
                self.swaps_made[cooler] += swapped
            elif self.plan.temp is None and not math.isnan(chance):
                self._tune_gap(cooler, chance, round_number)

    def _tune_gap(self, cooler: int, chance: float, round_number: int) -> None:
        """Robbins-Monro steps give every gap the same swap rate, which also settles the hottest heat."""
        gap = math.log(self.rungs[cooler].heat / self.rungs[cooler + 1].heat)
        wanted = gap * math.exp((chance - _SWAP_RATE) * (round_number / 2 + 1) ** -0.6)
        shift = math.exp(gap - min(max(wanted, _NARROWEST_GAP), _WIDEST_GAP))
        for rung in self.rungs[cooler + 1 :]:
            rung.heat *= shift

    @property
    def swap_rates(self) -> list[float | None]:
        pairs = zip(self.swaps_made, self.swaps_tried, strict=True)
        return [made / tried if tried else None for made, tried in pairs]
