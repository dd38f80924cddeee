"""A chain of dated trees."""

import numpy as np

from hyla.core.arrays import Arrays
from hyla.phylo.sampler.chain import Beginning, MakeStates, TreeChain
from hyla.phylo.sampler.dated.new_state import dated_state, topology_of
from hyla.phylo.sampler.dated.starts import dated_start, dated_start_at
from hyla.phylo.sampler.dated.sweep import recompute_all, sweep

_NODE_FIELDS = ("ages", "is_ancestor", "logs")


class DatedChain(TreeChain):
    """A draw's "lengths" are durations. It adds "ages" and, for each clock if any is relaxed, "rates"."""

    _sweep = staticmethod(sweep)  # type: ignore[assignment]

    def _begin(self, random: np.random.Generator, draw: Arrays | None, make: MakeStates) -> Beginning:
        target = self._target
        assert target.dated
        start = dated_start_at(target, draw) if draw else dated_start(target, random)
        nodes = 2 * len(target.taxa) - 1
        plain = make(lambda: topology_of(start), start.values)
        states = [dated_state(state, target, start) for state in plain]
        widths = dict.fromkeys(["parents", "lengths", "ages"], nodes)
        return states, widths | {"rates": nodes * target.sets if target.dated.is_relaxed else 0}

    def _recompute(self, is_restored: bool) -> None:
        # Saved lengths stay: after a move along a ridge, they follow from the ages only up to rounding.
        self._together(lambda state: recompute_all(state, is_restored))

    def save(self) -> Arrays:
        return super().save() | self._state.nodes.snapshot(*_NODE_FIELDS)

    def restore(self, state: Arrays) -> None:
        for own in self._states:
            own.nodes.load(state, *_NODE_FIELDS)
        super().restore(state)
