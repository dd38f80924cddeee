"""Fitch parsimony on 512 sites at a time, one bit each, to tell where a pruned subtree would fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyla.core.jit import inner_helper, kernel
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES, Vector
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.compiled.vectors import Vectors, new_vectors
from hyla.phylo.trees.topology import Topology, behind

_SITES_IN_A_VECTOR = 32 * LANES


@dataclass(eq=False)
class StateSets(Struct):
    """Fitch's sets of states at each node.

    Attributes:
        below: The sets of the subtree that a node carries, shaped (chunk, node). A tip's are its data.
        above: The sets of the rest of the tree at each node, for one chunk at a time.
    """

    chunks: int
    below: Vectors
    above: Vectors

    @classmethod
    def of(cls, sites: NDArray[np.bool_]) -> "StateSets":
        """The sets of cells that are shaped (taxon, site, state)."""
        taxa, count, states = sites.shape
        nodes, chunks = 2 * taxa - 2, -(-count // _SITES_IN_A_VECTOR)
        padding = chunks * _SITES_IN_A_VECTOR - count
        padded = np.pad(sites, [(0, 0), (0, padding), (0, 0)], constant_values=True)
        bits = padded.reshape(taxa, chunks, _SITES_IN_A_VECTOR, states).transpose(1, 0, 3, 2)
        below = new_vectors(chunks * nodes, states, np.uint32)
        words = np.ascontiguousarray(np.packbits(bits, axis=3)).view(np.uint32)
        below.reshape(chunks, nodes, states, LANES)[:, :taxa] = words
        return cls(chunks, below, new_vectors(nodes, states, np.uint32))


@inner_helper
def _fitch(a: Vector, b: Vector) -> Vector:
    shared = a & b
    return shared | (~simd.union_of_rows(shared) & (a | b))


@kernel
def add_regraft_costs(sets: StateSets, tree: Topology, far_side: int) -> float:
    """Add the steps that u's subtree would cost on the branch above each node beyond v, were v taken out.

    `far_side` is what `list_nodes` returned. v's two children stand for the same, merged branch. An end
    keeps the sets that it last had.
    """
    below, above = sets.below, sets.above
    for chunk in range(sets.chunks):
        start = chunk * tree.nodes
        for place in range(tree.listed - 1, -1, -1):
            node = tree.order[place]
            if not tree.is_end[node]:
                left, right = behind(tree, tree.inward[node])
                below[start + node] = _fitch(below[start + left], below[start + right])

        pruned = below[start + tree.order[0]]
        for place in range(far_side, tree.listed):
            node = tree.order[place]
            if place > far_side:
                branch = _fitch(above[node], below[start + node])
                tree.costs[node] += simd.count_bits(~simd.union_of_rows(branch & pruned))
            if not tree.is_end[node]:
                left, right = behind(tree, tree.inward[node])
                above[left], above[right] = below[start + right], below[start + left]
                if place > far_side:
                    above[left] = _fitch(above[node], above[left])
                    above[right] = _fitch(above[node], above[right])
    return 0.0
