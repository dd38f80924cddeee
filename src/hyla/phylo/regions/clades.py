"""The clades of a tree that hangs from its last tip, which on a dated tree is the origin.

A clade's *key* is the sum of its taxa's random keys. These are positive, so a clade's key is above the keys
of all clades inside it. Two clades share a key about once in 2 ** 50 pairs.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.jit import helper
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.trees.topology import Topology, behind, following, onward


@dataclass(eq=False)
class Clades(Struct):
    """The keys and `up` are right only during the visits to the regions, and after `list_clades`.

    Attributes:
        keys: The key of the clade below each node.
        up: Each node's half-edge that leads towards the last tip.
        members: The nodes that `list_clades` last listed.
        holders: For each split of the plan, the node that last had it.
    """

    keys: Ints
    up: Ints
    members: Ints
    holders: Ints
    # A jump between resolutions has this work space.
    old_nodes: Ints
    new_nodes: Ints
    sources: Ints
    next_halves: Ints
    has_changed: Ints
    saved_across: Ints

    @classmethod
    def of(cls, tree: Topology) -> Self:
        keys, up, *others = np.zeros((9, tree.nodes), np.int64)
        keys[: tree.taxa - 1] = 1 + np.random.PCG64(0).random_raw(tree.taxa - 1) % (2**62 // tree.taxa)
        up[tree.taxa - 1] = -1
        return cls(keys, up, *others, np.zeros_like(tree.across))  # type: ignore[call-arg]


def scrambled(key: Any) -> Any:
    """Sums of keys are alike for many sets of clades, but sums of scrambled keys are not."""
    mixed = (key ^ (key >> 30)) * 0x3F58476D1CE4E5B9
    return mixed ^ (mixed >> 27)


_scrambled = helper(scrambled)


@helper
def signature(clades: Clades, size: int) -> int:
    """A number for the topology of the nodes that were last listed."""
    total = 0
    for place in range(size):
        total += _scrambled(clades.keys[clades.members[place]])
    return total


@helper
def node_above(tree: Topology, clades: Clades, node: int) -> int:
    return tree.across[clades.up[node]] >> 2


@helper
def list_clades(tree: Topology, clades: Clades, half: int) -> int:
    """List the nodes beyond a half-edge that leads down, as far as the ends, and return their number."""
    members, up, size, place = clades.members, clades.up, 1, 0
    members[0], up[tree.across[half] >> 2] = tree.across[half] >> 2, tree.across[half]
    while place < size:
        downward = onward(tree, up[members[place]])
        while downward != up[members[place]]:
            child = tree.across[downward] >> 2
            members[size], up[child] = child, tree.across[downward]
            size, downward = size + 1, following(tree, downward)
        place += 1
    for place in range(size - 1, -1, -1):
        if not tree.is_end[members[place]]:
            left, right = behind(tree, up[members[place]])
            clades.keys[members[place]] = clades.keys[left] + clades.keys[right]
    return size


@helper
def list_all_clades(tree: Topology, clades: Clades) -> int:
    return list_clades(tree, clades, 4 * (tree.taxa - 1))
