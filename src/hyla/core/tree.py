"""A tree as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes 0..n-1 are the tips, in the order of `taxa`; inner nodes follow, in any order.

    `lengths[i]` belongs to the branch above node i, and is NaN where unknown. The root's parent is -1
    and its length 0. An unrooted tree hangs from any inner node, so a binary one has 2n - 2 nodes.
    """

    taxa: tuple[str, ...]
    parents: Ints
    lengths: Floats
    is_trusted: bool = True  # It is False if the run that gave the tree is known to be unreliable.

    @property
    def root(self) -> int:
        return int(self.parents.argmin())

    def children(self) -> list[list[int]]:
        below: list[list[int]] = [[] for _ in self.parents]
        for node, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                below[parent].append(node)
        return below

    def with_tips(self, taxa: tuple[str, ...], nodes: Sequence[int]) -> "Tree":
        """The tree with `nodes` as its tips, named `taxa`. Any other tip becomes a childless inner node."""
        order = [*nodes, *sorted(set(range(len(self.parents))) - set(nodes))]
        renumbered = np.append(np.argsort(order), -1)
        return Tree(taxa, renumbered[self.parents[order]], self.lengths[order])

    def hung_from(self, node: int) -> "Tree":
        parents, lengths = self.parents.copy(), self.lengths.copy()
        below, length = -1, 0.0
        while node >= 0:
            above, next_length = int(parents[node]), float(lengths[node])
            parents[node], lengths[node] = below, length
            below, node, length = node, above, next_length
        return Tree(self.taxa, parents, lengths)

    def postorder(self) -> list[int]:
        """Every node, each after its children. There is no recursion, so a tree may be of any depth."""
        children = self.children()
        order, pending = [], [self.root]
        while pending:
            order.append(pending.pop())
            pending.extend(children[order[-1]])
        return order[::-1]
