"""Whether a proposed topology keeps to the constraints. Each is a bit, so 64 are tested at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.jit import helper
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.trees.constraints import SplitRule
from hyla.phylo.trees.topology import Topology, behind, list_nodes

_Pair: TypeAlias = tuple[int, int]


@dataclass(eq=False)
class ConstraintBits(Struct):
    words: int
    # For each (word, node), these mark the constraints with a taxon of that side below the node.
    inside: Ints
    outside: Ints
    wanted: Ints  # Each word has the bits of the constraints that some branch must meet.
    # The rest is work space.
    inside_above: Ints
    outside_above: Ints
    trial: Topology

    @classmethod
    def of(cls, split_rules: Sequence[SplitRule], trial: Topology) -> Self:
        words = -(-len(split_rules) // 64)
        marks, wanted = np.zeros((2, words, trial.nodes), np.uint64), np.zeros(words, np.uint64)
        for number, rule in enumerate(split_rules):
            word, bit = number // 64, np.uint64(1 << number % 64)
            wanted[word] |= np.uint64(0) if rule.is_negative else bit
            for side, taxa in zip(marks, (rule.inside, rule.outside), strict=True):
                side[word, [tip for tip in range(trial.taxa) if taxa >> tip & 1]] |= bit
        inside, outside = marks.view(np.int64).reshape(2, -1)
        inside_above, outside_above = np.zeros((2, trial.nodes), np.int64)
        return cls(words, inside, outside, wanted.view(np.int64), inside_above, outside_above, trial)


@helper
def _met(bits: ConstraintBits, word: int, far_side: int) -> int:
    """The constraints whose sides some branch parts."""
    tree, inside, outside, first = bits.trial, bits.inside, bits.outside, word * bits.trial.nodes
    inside_above, outside_above = bits.inside_above, bits.outside_above
    for place in range(tree.nodes - 1, -1, -1):
        node = tree.order[place]
        if node >= tree.taxa:
            left, right = behind(tree, tree.inward[node])
            inside[first + node] = inside[first + left] | inside[first + right]
            outside[first + node] = outside[first + left] | outside[first + right]
    near, far, met = tree.order[0], tree.order[far_side], 0
    for node, other in ((near, far), (far, near)):
        inside_above[node], outside_above[node] = inside[first + other], outside[first + other]
    for place in range(tree.nodes):
        node = tree.order[place]
        met |= (inside[first + node] & outside_above[node] & ~outside[first + node] & ~inside_above[node]) | (
            outside[first + node] & inside_above[node] & ~inside[first + node] & ~outside_above[node]
        )
        if node >= tree.taxa:
            left, right = behind(tree, tree.inward[node])
            for child, sister in ((left, right), (right, left)):
                inside_above[child] = inside_above[node] | inside[first + sister]
                outside_above[child] = outside_above[node] | outside[first + sister]
    return met


@helper
def _trial_is_allowed(bits: ConstraintBits) -> bool:
    far_side = list_nodes(bits.trial)
    for word in range(bits.words):  # noqa: SIM110 (Numba has no `all` over a generator)
        if _met(bits, word, far_side) != bits.wanted[word]:
            return False
    return True


@helper
def allows(bits: ConstraintBits, tree: Topology, links: tuple[_Pair, _Pair, _Pair]) -> bool:
    """Whether the tree would keep to the constraints, with these pairs of half-edges linked."""
    if not bits.words:
        return True
    trial = bits.trial
    for half in range(4 * tree.nodes):
        trial.across[half] = tree.across[half]
    for half, other in links:
        trial.across[half], trial.across[other] = other, half
    return _trial_is_allowed(bits)


@helper
def keeps_constraints(bits: ConstraintBits, tree: Topology) -> bool:
    unchanged = tree.focus, tree.across[tree.focus]
    return allows(bits, tree, (unchanged, unchanged, unchanged))
