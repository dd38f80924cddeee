"""Random trees, and their covariances the slow way."""

import numpy as np

from hyla.core.tree import Tree


def random_tree(random, tips, odd=False):
    """An odd one has polytomies, nodes with one child and branches of no length."""
    parents, waiting = [-1] * tips, list(range(tips))
    while len(waiting) > 1:
        random.shuffle(waiting)
        for _ in range(min(random.choice([1, 2, 2, 3, 4]) if odd else 2, len(waiting))):
            parents[waiting.pop()] = len(parents)
        waiting.append(len(parents))
        parents.append(-1)
    lengths = random.exponential(1, len(parents))
    lengths[tips:] *= random.random(len(parents) - tips) > 0.2 * odd
    lengths[-1] = 0
    return Tree(tuple(f"sp_{tip:02}" for tip in range(tips)), np.array(parents), lengths)


def shared_paths(tree):
    """For each two nodes, the length of the path from the root that they have in common."""
    on_path = np.zeros((len(tree.parents),) * 2)
    for start in range(len(tree.parents)):
        node = start
        while tree.parents[node] >= 0:
            on_path[start, node], node = 1, tree.parents[node]
    return (on_path * np.nan_to_num(tree.lengths)) @ on_path.T


def distances(tree):
    shared = shared_paths(tree)[: len(tree.taxa), : len(tree.taxa)]
    return np.add.outer(np.diag(shared), np.diag(shared)) - 2 * shared


def covariance(tree, tips=None):
    """From the last ancestor of these tips, and scaled to their mean depth."""
    tips = range(len(tree.taxa)) if tips is None else tips
    shared = shared_paths(tree)[np.ix_(tips, tips)]
    shared -= shared.min()
    return shared / np.diag(shared).mean()
