"""Which discrete unknowns each node depends on, and its value in each of their joint states."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.jags.building.plates import joined
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.store import ranges
from hyla.jags.graph.traversal import batches_under


def padded(rows: Sequence[tuple[int, ...]]) -> Ints:
    """The rows as a matrix, with -1 before the shorter ones."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    matrix = np.full((len(rows), max(lengths.max(initial=0), 1)), -1)
    matrix[np.arange(matrix.shape[1]) >= matrix.shape[1] - lengths[:, None]] = [
        v for row in rows for v in row
    ]
    return matrix


class Scopes:
    """A scope is a sorted tuple of variables, which are numbered by their places in `variables`.

    Attributes:
        members: The variables of each scope. Scope 0 is empty.
        of: The scope of each node under the roots.
        batches: The nodes that have any variable in scope, in the order of their computation.
        sizes: The number of states of each variable, and then a 1 for the place -1.
    """

    def __init__(self, graph: Graph, roots: Ints, variables: Ints) -> None:
        self.graph, self.variables = graph, variables
        self.members: list[tuple[int, ...]] = [(), *zip(range(len(variables)))]
        self._numbers = {each: number for number, each in enumerate(self.members)}
        self.of = np.zeros(graph.size, np.int64)
        self.of[variables] = 1 + np.arange(len(variables))
        self.batches, self.operand_count = list[Ints](), 0
        for batch in batches_under(graph, roots):
            own = self.of[graph.operands(batch)]
            self.of[batch] = last = own.max(1)
            self.operand_count += own.size
            is_mixed = ((own != last[:, None]) & (own != 0)).any(1)
            rows = list(map(tuple, own[is_mixed].tolist()))
            unions = {row: self._union(row) for row in dict.fromkeys(rows)}
            self.of[batch[is_mixed]] = list(map(unions.__getitem__, rows))
            if last.any():
                self.batches.append(batch[last > 0])

    def _union(self, scopes: tuple[int, ...]) -> int:
        union = tuple(sorted(set[int]().union(*map(self.members.__getitem__, scopes))))
        if union not in self._numbers:
            self._numbers[union] = len(self.members)
            self.members.append(union)
        return self._numbers[union]

    @cached_property
    def sizes(self) -> Ints:
        spans = self.graph.high[self.variables] - self.graph.low[self.variables] + 1
        return np.append(spans, 1).astype(np.int64)

    @cached_property
    def table_sizes(self) -> Floats:
        """The number of joint states in each scope."""
        sizes = self.sizes.astype(float).tolist()
        return np.array([math.prod(map(sizes.__getitem__, each)) for each in self.members], float)

    @property
    def table_operands(self) -> float:
        """The work of building all the tables."""
        nodes = joined(self.batches)
        return float(self.table_sizes[self.of[nodes]] @ self.graph.arity[nodes])


def strides_of(members: Ints, sizes: Ints) -> Ints:
    """In a table of joint states, the last variable changes fastest."""
    return np.cumprod(sizes[members][..., ::-1], -1)[..., ::-1] // sizes[members]


def states_of(members: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """For each joint state of each row of variables: that row, and the state of each variable, from 0."""
    counts = sizes[members].prod(1)
    rows = np.arange(len(members)).repeat(counts)
    return rows, ranges(0, counts)[:, None] // strides_of(members, sizes)[rows] % sizes[members][rows]


def places_within(joint: Ints, parts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """For each joint state of each row of `joint`: that row, and its place in the table of each part.

    `parts` is shaped (row, part, variable), and has only variables of the same row of `joint`.
    """
    joint, parts = (each[..., (each >= 0).reshape(-1, each.shape[-1]).any(0)] for each in (joint, parts))
    (rows, states), strides = states_of(joint, sizes), strides_of(parts, sizes)
    places = np.zeros((len(rows), parts.shape[1]), np.int64)
    for variables, own in zip(joint.T, states.T, strict=True):
        places += (strides * (parts == variables[:, None, None])).sum(2)[rows] * own[:, None]
    return rows, places


class Tables:
    """A node for each joint state of each node's scope. Where a state makes it constant, it is folded."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes, self.members, graph = scopes, padded(scopes.members), scopes.graph
        nodes = joined([scopes.variables, *scopes.batches])
        # A node with an empty scope is its own table.
        self._starts = np.arange(len(scopes.of))
        counts = scopes.table_sizes[scopes.of[nodes]].astype(np.int64)
        self._starts[nodes] = len(scopes.of) + counts.cumsum() - counts
        self._entries = np.arange(len(scopes.of) + counts.sum())
        self._fill(
            scopes.variables,
            graph.constant(ranges(graph.low[scopes.variables].astype(np.int64), scopes.sizes[:-1])),
        )
        for batch in scopes.batches:
            operands = graph.operands(batch)
            rows, places = places_within(
                self.members[scopes.of[batch]], self.members[scopes.of[operands]], scopes.sizes
            )
            found = self._entries[self._starts[operands][rows] + places]
            self._fill(
                batch, graph.apply_to_rows(graph.operation_of(batch[0]), found, graph.origin[batch][rows])
            )

    def _fill(self, nodes: Ints, entries: Ints) -> None:
        if len(nodes):
            self._entries[self._starts[nodes[0]] :][: len(entries)] = entries

    def entries(self, nodes: Ints) -> tuple[Ints, Ints, Ints]:
        """For each entry of the tables of some nodes: its node's number, its place, and the entry."""
        counts = self.scopes.table_sizes[self.scopes.of[nodes]].astype(np.int64)
        rows, places = np.arange(len(nodes)).repeat(counts), ranges(0, counts)
        return rows, places, self._entries[self._starts[nodes][rows] + places]
