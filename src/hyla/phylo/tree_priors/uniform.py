"""The uniform prior of ages (Ronquist et al. 2012).

Each dated node, and the root, is the top of a region, in which the next dated nodes count as tips.
"""

import math
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.jit import kernel
from hyla.phylo.compiled.structs import ints
from hyla.phylo.tree_priors.compiled import CompiledPrior
from hyla.phylo.tree_priors.prior import Rows, TreePrior
from hyla.phylo.trees.rooted import is_tip, origin_of, root_of
from hyla.phylo.trees.time_tree import TimeTree, sort_by_age

_SMALLEST_PRODUCT = 1e-200  # A running product is moved into a sum of logs before it can underflow.


@dataclass(eq=False)
class _Regions(TimeTree):
    tops: Ints  # Each node is in the region below this node.
    tips: Ints  # This counts the tips of the region below each top.
    # The rest is work space.
    by_age: Ints
    lineages: Ints
    tips_seen: Ints


@kernel
def _shared_term(state: _Regions) -> float:
    """Each tip but the youngest and the oldest brings an age, uniform from its own to the top of the region.

    At each such age, two of the lineages that are there join.
    """
    sort_by_age(state, state.nodes.ages, state.by_age)
    tree, ages = state.tree, state.nodes.ages
    for node in range(root_of(tree), tree.nodes):
        state.lineages[node] = state.tips_seen[node] = 0
    total, product = 0.0, 1.0
    for place in range(tree.nodes - 2):
        node = state.by_age[place]
        top = state.tops[node]
        lineages, tips = state.lineages[top], state.tips[top]
        if is_tip(tree, node) or state.is_dated[node]:
            product /= ages[top] - ages[node] if 0 < state.tips_seen[top] < tips - 1 else 1.0
            state.tips_seen[top] += 1
            state.lineages[top] += 1
        else:
            could_have_brought_it = lineages - (2 if state.tips_seen[top] == tips else 1)
            product *= could_have_brought_it / (0.5 * lineages * (lineages - 1))
            state.lineages[top] -= 1
        if not _SMALLEST_PRODUCT < product < 1.0 / _SMALLEST_PRODUCT:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _root_term(state: TimeTree, node: int) -> float:
    """Where only the root is dated, the prior depends on its age alone."""
    is_root = node == root_of(state.tree)
    return -(origin_of(state.tree) - 2) * math.log(state.nodes.ages[node]) if is_root else 0.0


@dataclass(frozen=True)
class UniformAges(TreePrior):
    name = mrbayes_name = "uniform"

    def __str__(self) -> str:
        return "uniform, given the root's age"

    def compiled(self, tree: TimeTree, rows: Rows) -> CompiledPrior:
        nodes, taxa, root = tree.tree.nodes, tree.tree.taxa - 1, tree.tree.taxa
        if not np.delete(tree.is_dated, root).any():
            constant = (taxa - 1) * math.log(2) - math.lgamma(taxa + 1) - math.log(taxa - 1)
            return CompiledPrior.of(tree, node_term=_root_term, constant=constant)
        tops = tree.nearest_above(tree.is_dated)
        counts_as_tip = (tops >= 0) & ((np.arange(nodes) < taxa) | (tree.is_dated > 0))
        tips = ints(np.bincount(tops[counts_as_tip], minlength=nodes))
        state = _Regions.extending(tree, tops, tips, tree.all_but_origin(), *np.zeros((2, nodes), np.int64))
        return CompiledPrior.of(state, shared_term=_shared_term)
