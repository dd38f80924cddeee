"""A chain of dated trees."""

import numpy as np

from hyla.core.arrays import Arrays, Floats
from hyla.phylo.sampler.chain import TREE_FIELDS, Beginning, MakeStates, TreeChain
from hyla.phylo.sampler.dated.new_state import dated_state, nodes_of, topology_of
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

    def _new_start(self, random: np.random.Generator, values: Floats) -> Arrays:
        """The clock and the tree prior start afresh, since they must suit the new ages."""
        start, table = dated_start(self._target, random), self._target.table
        of_tree = [row for row in table.free if table.rows[row].is_of_tree]
        values[of_tree] = start.values[of_tree]
        arrays = topology_of(start).snapshot(*TREE_FIELDS) | nodes_of(start).snapshot(*_NODE_FIELDS)
        return arrays | {"values": values}

    def _load(self, state: Arrays) -> None:
        super()._load(state)
        for own in self._states:
            own.nodes.load(state, *_NODE_FIELDS)

    def save(self) -> Arrays:
        return (
            super().save() | self._state.nodes.snapshot(*_NODE_FIELDS) | self._state.snapshot("shared_term")
        )

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        for own in self._states:  # A prior may keep this by sums of changes, which round otherwise.
            own.load(state, "shared_term")
            own.undo_log.load(state, "shared_term")
