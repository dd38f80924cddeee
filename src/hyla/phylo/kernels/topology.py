"""An unrooted binary tree as half-edges, with one directed edge in focus.

Node v owns the half-edges 4v, 4v + 1 and 4v + 2, in cyclic order; a tip owns only 4v. The cyclic orders and
the focus are part of the Markov chain's state: nothing may sort, rebuild or reset them.
"""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper
from hyla.core.tree import Tree
from hyla.phylo.kernels.structs import Struct

NO_NODE = -1


@dataclass(eq=False)
class Topology(Struct):
    taxa: int
    nodes: int
    focus: int  # the half-edge at u of the focal edge u->v
    across: Ints  # the other half of each half-edge
    lengths: Floats  # of each half-edge's branch; 0 in unused slots
    # Filled by `list_nodes`.
    order: Ints
    inward: Ints
    pending: Ints
    costs: Floats  # of regrafting above each node: see `parsimony`

    @classmethod
    def of(cls, tree: Tree) -> "Topology":
        """From a binary tree that hangs from a node with three children."""
        nodes = len(tree.parents)
        across, lengths = np.zeros(4 * nodes, np.int64), np.zeros(4 * nodes)
        unused = list(range(0, 4 * nodes, 4))
        for node, parent in enumerate(tree.parents.tolist()):
            if parent >= 0:
                halves = [unused[node], unused[parent]]
                across[halves], lengths[halves] = halves[::-1], tree.lengths[node]
                unused[node] += 1
                unused[parent] += 1
        order, inward, pending = np.zeros((3, nodes), np.int64)
        return cls(len(tree.taxa), nodes, 0, across, lengths, order, inward, pending, np.zeros(nodes))


@helper
def following(tree: Topology, half: int) -> int:
    """The next half-edge round the same node."""
    if half >> 2 < tree.taxa:
        return half
    return half - 2 if half & 3 == 2 else half + 1


@helper
def behind(tree: Topology, half: int) -> tuple[int, int]:
    """The two other neighbours of the half-edge's node; for a tip, itself and NO_NODE."""
    if half >> 2 < tree.taxa:
        return half >> 2, NO_NODE
    second = following(tree, half)
    return tree.across[second] >> 2, tree.across[following(tree, second)] >> 2


@helper
def is_external(tree: Topology, half: int, other: int) -> bool:
    return min(half, other) >> 2 < tree.taxa


@helper
def link(tree: Topology, half: int, other: int, length: float) -> None:
    tree.across[half], tree.across[other] = other, half
    tree.lengths[half] = tree.lengths[other] = length


@helper
def list_nodes(tree: Topology) -> int:
    """List the nodes in preorder, first u's side and then v's, and return v's place in `order`.

    `inward` gets each node's half-edge that leads towards the focal edge.
    """
    stem = tree.across[tree.focus]
    tree.pending[0], tree.pending[1] = stem, tree.focus
    waiting, far_side = 2, 0
    for place in range(tree.nodes):
        waiting -= 1
        half = tree.pending[waiting]
        tree.order[place], tree.inward[half >> 2] = half >> 2, half
        if half == stem:
            far_side = place
        outward = following(tree, half)
        while outward != half:
            tree.pending[waiting] = tree.across[outward]
            waiting += 1
            outward = following(tree, outward)
    return far_side


@helper
def parent_of(tree: Topology, node: int) -> int:
    """The next node towards the focal edge, as of the last `list_nodes`. u and v are each other's."""
    return tree.across[tree.inward[node]] >> 2
