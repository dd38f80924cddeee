"""A dated tree as its prior and its moves see it. `rooted` says how its nodes are numbered and linked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper
from hyla.phylo.compiled.structs import Struct, ints
from hyla.phylo.trees.rooted import children, is_tip, parent
from hyla.phylo.trees.topology import NO_NODE, Topology


@dataclass(eq=False)
class Nodes(Struct):
    """What a move may change at each node, besides its links and its lengths.

    Attributes:
        is_ancestor: Whether a tip is a sampled ancestor, which has its parent's age and no branch.
        logs: The log of each branch's length, shaped (clock, node). On an autocorrelated clock it is the log
            of the rate at the node.
    """

    ages: Floats
    is_ancestor: Ints
    logs: Floats
    # These are the node's parts of the log prior.
    age_terms: Floats
    rate_terms: Floats


@dataclass(eq=False)
class UndoLog(Struct):
    """What the current move has touched, as it was before the move. `moves.dated.changes` writes it.

    Attributes:
        touched: The nodes that were touched, in its first `count` entries.
        marks: Which of each node's terms are out of date.
        lengths: The branch lengths, shaped (clock, node).
        rows: The rows of the parameters that were touched, in its first `row_count` entries.
        has_new_lengths: Whether the lengths of each clock have changed.
        has_new_prior: Whether every node's term of the tree prior is out of date.
    """

    touched: Ints
    marks: Ints
    nodes: Nodes
    across: Ints
    lengths: Floats
    rows: Ints
    values: Floats
    has_new_lengths: Ints
    count: int
    row_count: int
    shared_term: float
    has_new_prior: int
    has_new_links: int

    @classmethod
    def of(cls, tree: Topology, nodes: Nodes, rows: int) -> Self:
        """An empty log, which keeps old ages in `nodes`, for a table of so many parameters."""
        touched, marks = np.zeros((2, tree.nodes), np.int64)
        of_nodes = touched, marks, nodes, np.zeros_like(tree.across), np.zeros_like(nodes.logs)
        of_rows = np.zeros(rows, np.int64), np.zeros(rows)
        return cls(*of_nodes, *of_rows, np.zeros(tree.sets, np.int64), 0, 0, 0.0, 0, 0)


@dataclass(eq=False)
class TimeTree(Struct):
    tree: Topology
    values: Floats  # These are the values of the parameter table.
    nodes: Nodes
    undo_log: UndoLog
    is_dated: Ints  # A node is dated if it has a calibration.

    def all_but_origin(self) -> Ints:
        return ints(np.delete(np.arange(self.tree.nodes), self.tree.taxa - 1))

    def nearest_above(self, is_marked: Ints) -> Ints:
        """For each node, its nearest marked ancestor, or else the root. The root and the origin get -1."""
        nearest = self.tree.across[::4] >> 2
        nearest[[self.tree.taxa - 1, self.tree.taxa]] = -1
        while (climbs := (nearest >= 0) & (is_marked[nearest] == 0) & (nearest[nearest] >= 0)).any():
            nearest[climbs] = nearest[nearest[climbs]]
        return nearest


@helper
def ancestor_at(state: TimeTree, node: int) -> int:
    """The sampled ancestor that hangs from a node, or NO_NODE."""
    if is_tip(state.tree, node):
        return NO_NODE
    left, right = children(state.tree, node)
    return left if state.nodes.is_ancestor[left] else right if state.nodes.is_ancestor[right] else NO_NODE


@helper
def duration(state: TimeTree, node: int) -> float:
    return state.nodes.ages[parent(state.tree, node)] - state.nodes.ages[node]


@helper
def oldest_child(state: TimeTree, node: int) -> float:
    left, right = children(state.tree, node)
    return max(state.nodes.ages[left], state.nodes.ages[right])


@helper
def sort_by_age(state: TimeTree, ages: Floats, order: Ints) -> None:
    """Sort the nodes of `all_but_origin`, youngest first. They are nearly in order, so insertion is quick.

    Ties go by number, so that the ages alone decide the order.
    """
    for place in range(1, state.tree.nodes - 1):
        node = order[place]
        while place and (ages[order[place - 1]], order[place - 1]) > (ages[node], node):
            order[place] = order[place - 1]
            place -= 1
        order[place] = node
