"""NUTS on several targets of one program, such as a regression on each of many trees."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Plan, Rung
from hyla.core.seeding import new_stream
from hyla.core.target import Target
from hyla.inference.hmc.nuts import Nuts, NutsChain

_PILOT_STEPS = 500  # This is the default warm-up of NUTS.
_FIRST_PILOT = 2**30  # This is the key of its random stream, which no run has.


@dataclass(frozen=True)
class PooledNuts(Nuts):
    """NUTS with equally many runs on each target, ordered by target.

    If coordinates mean the same in all targets, each chain starts from the end of a pilot's warm-up on the
    first target. The chains of one target have different pilots, so they are still independent.
    """

    # With Stan's 0.8, some among hundreds of chains would learn too long a step size and get stuck.
    adapt_delta: float = 0.9
    targets: Sequence[Target] = ()
    pilot_seed: int | None = None
    _pilots: dict[int, tuple[Floats, Arrays]] = field(default_factory=dict, compare=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, compare=False)

    def starting_at(self, draw: Arrays) -> Self:
        """A copy that starts at this draw. Its pilots start there too, so it needs pilots of its own."""
        return replace(super().starting_at(draw), _pilots={}, _lock=threading.Lock())

    def _on(self, target: Target, plan: Plan) -> Nuts:
        return Nuts(target, plan, self.inits, adapt_delta=self.adapt_delta, max_treedepth=self.max_treedepth)

    def _pilot(self, chain: int) -> tuple[Floats, Arrays]:
        assert self.pilot_seed is not None
        with self._lock:
            if chain not in self._pilots:
                sampler = self._on(self.targets[0], replace(self.plan, tuning=_PILOT_STEPS))
                pilot = sampler.new_chain(new_stream(self.pilot_seed, _FIRST_PILOT + chain), chain)
                rung = Rung(1.0, sampler.new_tuning(), np.zeros(1), np.zeros(1))
                pilot.advance(_PILOT_STEPS, rung, False)
                self._pilots[chain] = pilot.position, rung.tuning
            return self._pilots[chain]

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> NutsChain:
        number, chain = divmod(run, self.plan.runs // len(self.targets))
        own = self._on(self.targets[number], self.plan).new_chain(stream, chain, attempt)
        if self.pilot_seed is not None and not attempt:
            own.take_over(*self._pilot(chain))
        return own
