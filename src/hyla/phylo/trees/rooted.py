"""A rooted tree, as an unrooted one with one more tip: the *origin*, above the root, which has no data.

So the likelihood, the walk of the focus, parsimony and constraints are those of unrooted trees. The origin is
the last tip and the root the first inner node. Half-edge 4v leads up from node v, and the other two down.
"""

from hyla.core.arrays import Ints
from hyla.core.jit import helper
from hyla.phylo.trees.topology import Topology


@helper
def root_of(tree: Topology) -> int:
    return tree.taxa


@helper
def origin_of(tree: Topology) -> int:
    return tree.taxa - 1


@helper
def is_tip(tree: Topology, node: int) -> bool:
    return node < tree.taxa


@helper
def parent(tree: Topology, node: int) -> int:
    return tree.across[4 * node] >> 2


@helper
def children(tree: Topology, node: int) -> tuple[int, int]:
    return tree.across[4 * node + 1] >> 2, tree.across[4 * node + 2] >> 2


@helper
def sister(tree: Topology, node: int) -> int:
    return tree.across[tree.across[4 * node] ^ 3] >> 2


@helper
def hang(tree: Topology, node: int, half: int) -> None:
    """Hang a node from a half-edge that leads down."""
    tree.across[4 * node], tree.across[half] = half, 4 * node


@helper
def focal_node(tree: Topology) -> tuple[int, bool]:
    """The node below the focal edge, and whether the walk is on its way up from it."""
    node = tree.focus >> 2
    if tree.focus & 3 or node == origin_of(tree):
        return tree.across[tree.focus] >> 2, False
    return node, True


@helper
def list_clade(tree: Topology, top: int, clade: Ints, most: int) -> int:
    """List `top` and the nodes below it, each before its children, and return their number.

    The list is cut short once it has more than `most`.
    """
    clade[0], size, place = top, 1, 0
    while place < size <= most:
        if not is_tip(tree, clade[place]):
            clade[size], clade[size + 1] = children(tree, clade[place])
            size += 2
        place += 1
    return size
