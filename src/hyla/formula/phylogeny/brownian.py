"""Brownian motion on a tree, by recursion: no covariance matrix is ever formed."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.tree import Tree


def contrast_weights(tree: Tree) -> Floats:
    """For a resolved tree: how much each node differs from its parent for a unit of the parent's contrast.

    Felsenstein's (1985) contrasts, and the mean at the root, are as many independent normals as there are
    tips. Going down the tree with these weights turns them back into the tips' values. The root's weight is
    the SD of its mean.
    """
    variances, weights = tree.lengths.tolist(), [0.0] * len(tree.parents)
    for node, pair in enumerate(tree.children()):
        if pair and (total := variances[pair[0]] + variances[pair[1]]):
            left, right = (variances[child] for child in pair)
            weights[pair[0]], weights[pair[1]] = left / math.sqrt(total), -right / math.sqrt(total)
            variances[node] += left * right / total
    return np.array([*weights[:-1], math.sqrt(variances[-1])])


def bridged(tree: Tree, known: Mapping[int, Floats], step: Callable[[], Floats]) -> list[Floats]:
    """Draws at every node, given those at some tips and 0 at the root. `step` draws one of unit length."""
    order, above, lengths = tree.postorder(), tree.parents.tolist(), tree.lengths.tolist()
    means, variances = dict(known), dict.fromkeys(known, 0.0)
    for node in (node for node in order[:-1] if node in means):
        parent, own = above[node], variances[node] + lengths[node]
        if parent not in means:
            means[parent], variances[parent] = means[node], own
        elif total := variances[parent] + own:
            means[parent] = means[parent] + variances[parent] / total * (means[node] - means[parent])
            variances[parent] *= own / total
    values = [0 * step()] * len(order)
    for node in order[-2::-1]:
        start, length = values[above[node]], lengths[node]
        if node in means:
            pull = length / (length + variances[node]) if length else 0.0
            start, length = start + pull * (means[node] - start), pull * variances[node]
        values[node] = start + math.sqrt(length) * step() if length else start
    return values
