"""A chain of dated trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hyla.core.arrays import Arrays, Stream
from hyla.core.chain import Plan
from hyla.phylo.chain import TreeChain
from hyla.phylo.compiled_state import new_states
from hyla.phylo.dating.compiled import dated_state, topology_of
from hyla.phylo.dating.starts import dated_start
from hyla.phylo.kernels.dated.sweep import sweep, take_stock
from hyla.phylo.kernels.lanes import Precision
from hyla.phylo.target import MoveMix, TreeTarget

_NODE_FIELDS = ("ages", "is_ancestor", "logs")


class DatedChain(TreeChain):
    """A draw's "lengths" are durations. It adds "ages" and, for each clock if any is relaxed, "rates"."""

    _sweep = staticmethod(sweep)  # type: ignore[assignment]

    def _begin(
        self,
        target: TreeTarget,
        plan: Plan,
        mix: MoveMix,
        precisions: Sequence[Precision],
        stream: Stream,
        threads: int,
    ) -> Sequence[Any]:
        assert target.layout
        start, nodes = dated_start(target, np.random.default_rng(stream)), 2 * len(target.taxa) - 1
        self._widths = dict.fromkeys(["parents", "lengths", "ages"], nodes)
        self._widths["rates"] = nodes * target.sets * target.layout.is_relaxed
        shared = new_states(
            target, plan, mix, precisions, stream, lambda: topology_of(start), start.values, threads
        )
        return [dated_state(state, target, start) for state in shared]

    def _take_stock(self, is_restored: bool) -> None:
        # Saved lengths stay: after a move along a ridge, they follow from the ages only up to rounding.
        self._together(lambda state: take_stock(state, is_restored))

    def save(self) -> Arrays:
        return super().save() | self._state.nodes.snapshot(*_NODE_FIELDS)

    def restore(self, state: Arrays) -> None:
        for own in self._states:
            own.nodes.load(state, *_NODE_FIELDS)
        super().restore(state)
