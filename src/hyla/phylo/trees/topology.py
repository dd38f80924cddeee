"""An unrooted binary tree as half-edges, with one directed edge in focus.

Node v owns the half-edges 4v, 4v + 1 and 4v + 2, in cyclic order; a tip owns only 4v. The cyclic orders and
the focus are part of the Markov chain's state: nothing may sort, rebuild or reset them.
"""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats, Ints, Stream
from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.compiled.structs import Struct, ints

NO_NODE = -1


# Each set of branch lengths has a slot for every half-edge, and then these, for lengths that are proposed.
SPARE_SLOTS = 3


@dataclass(eq=False)
class Topology(Struct):
    """The links and the branch lengths of a tree.

    Attributes:
        sets: The number of sets of branch lengths.
        slots: The number of slots in each set.
        focus: The half-edge at u of the focal edge u->v.
        across: The other half of each half-edge.
        lengths: The length of each half-edge's branch, or 0 if it has none, shaped (set, slot).
        is_end: Whether walks and lists stop at each node. They stop at the tips and, while the focus
            is confined to a region, at the nodes just beyond its borders.
        confined_to: The number of that region's ends, or 0 if the focus is free.
        costs: The cost of regrafting above each node, which `parsimony` counts and an SPR turns into a
            weight.
        plateaus: A number for the place above each node. An SPR goes only to a place with another number.
    """

    taxa: int
    nodes: int
    sets: int
    slots: int
    focus: int
    across: Ints
    lengths: Floats
    is_end: Ints
    confined_to: int
    # `list_nodes` fills these.
    listed: int
    order: Ints
    inward: Ints
    pending: Ints
    costs: Floats
    plateaus: Ints

    @classmethod
    def of(cls, parents: Ints, lengths: Floats) -> "Topology":
        """Convert a binary tree that hangs from a node with three children, and its lengths (set, node)."""
        sets, nodes = lengths.shape
        across, slots = np.zeros(4 * nodes, np.int64), np.zeros((sets, 4 * nodes + SPARE_SLOTS))
        unused = list(range(0, 4 * nodes, 4))
        for node, parent in enumerate(parents.tolist()):
            if parent >= 0:
                halves = [unused[node], unused[parent]]
                across[halves], slots[:, halves] = halves[::-1], lengths[:, node, None]
                unused[node] += 1
                unused[parent] += 1
        order, inward, pending, plateaus = np.zeros((4, nodes), np.int64)
        sizes = nodes // 2 + 1, nodes, sets, slots.shape[1]
        is_end = ints(np.arange(nodes) < sizes[0])
        lists = order, inward, pending
        return cls(*sizes, 0, across, slots.ravel(), is_end, 0, 0, *lists, np.zeros(nodes), plateaus)


@helper
def following(tree: Topology, half: int) -> int:
    """The next half-edge round the same node."""
    if half >> 2 < tree.taxa:
        return half
    return half - 2 if half & 3 == 2 else half + 1


@helper
def onward(tree: Topology, half: int) -> int:
    """The half-edge by which a walk leaves the node that it entered by `half`. At an end it turns back."""
    return half if tree.is_end[half >> 2] else following(tree, half)


@helper
def shuffled_halves(tree: Topology, stream: Stream, half: int) -> tuple[int, int]:
    """The two other half-edges of an inner node, in the order that a fair coin gives."""
    first = following(tree, half)
    second = following(tree, first)
    return (first, second) if uniform(stream) < 0.5 else (second, first)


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
def link(tree: Topology, half: int, other: int, slot: int) -> None:
    """Join two half-edges by a branch with the lengths in `slot`."""
    tree.across[half], tree.across[other] = other, half
    for first in range(0, tree.sets * tree.slots, tree.slots):
        tree.lengths[first + half] = tree.lengths[first + other] = tree.lengths[first + slot]


@helper
def list_nodes(tree: Topology) -> int:
    """List the nodes as far as the ends, in preorder, first u's side and then v's. Returns v's place.

    `inward` gets each node's half-edge that leads towards the focal edge.
    """
    stem = tree.across[tree.focus]
    tree.pending[0], tree.pending[1] = stem, tree.focus
    waiting, far_side, place = 2, 0, 0
    while waiting:
        waiting -= 1
        half = tree.pending[waiting]
        tree.order[place], tree.inward[half >> 2] = half >> 2, half
        if half == stem:
            far_side = place
        place, outward = place + 1, onward(tree, half)
        while outward != half:
            tree.pending[waiting] = tree.across[outward]
            waiting += 1
            outward = following(tree, outward)
    tree.listed = place
    return far_side


@helper
def parent_of(tree: Topology, node: int) -> int:
    """The next node towards the focal edge, as of the last `list_nodes`. u and v are each other's."""
    return tree.across[tree.inward[node]] >> 2
