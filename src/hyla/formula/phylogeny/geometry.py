"""Rooting, pruning and resolving a tree. Each takes time in proportion to its size."""

from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.tree import Tree


def depths(tree: Tree) -> Floats:
    found, above, lengths = [0.0] * len(tree.parents), tree.parents.tolist(), tree.lengths.tolist()
    for node in tree.postorder()[-2::-1]:
        found[node] = found[above[node]] + lengths[node]
    return np.array(found)


def tips_below(tree: Tree, tips: Sequence[int]) -> list[int]:
    """The number of these tips below each node."""
    counts, above = np.bincount(tips, minlength=len(tree.parents)).tolist(), tree.parents.tolist()
    for node in tree.postorder()[:-1]:
        counts[above[node]] += counts[node]
    return list(counts)


def last_ancestor(tree: Tree, tips: Sequence[int]) -> int:
    counts = tips_below(tree, tips)
    return next(node for node in tree.postorder() if counts[node] == len(tips))


def _rooted_above(tree: Tree, node: int, height: float) -> Tree:
    """The tree rooted at a new node, this far up the branch."""
    root = len(tree.parents)
    parents = np.append(tree.parents, tree.parents[node])
    lengths = np.append(tree.lengths, tree.lengths[node] - height)
    parents[node], lengths[node] = root, height
    return Tree(tree.taxa, parents, lengths).hung_from(root)


def rooted_at_midpoint(tree: Tree) -> Tree:
    """The root is halfway between the two tips that are furthest apart."""
    tips = len(tree.taxa)
    hung = tree.hung_from(int(depths(tree)[:tips].argmax()))
    away = depths(hung)
    node = int(away[:tips].argmax())
    half = away[node] / 2
    while away[hung.parents[node]] > half:
        node = int(hung.parents[node])
    return _rooted_above(hung, node, away[node] - half)


def rooted_on(tree: Tree, outgroup: Sequence[int]) -> Tree:
    """The root is on the branch that leads to all other tips, where both sides are most nearly level."""
    hung, ingroup = tree.hung_from(outgroup[0]), sorted(set(range(len(tree.taxa))) - set(outgroup))
    node = last_ancestor(hung, ingroup)
    away = depths(hung.hung_from(node))
    height = max((away[list(outgroup)].mean() - away[ingroup].mean()) / 2, 0.0)
    counts = tips_below(hung, range(len(tree.taxa)))
    # The branch may go on past a former root.
    while height > hung.lengths[node] and counts[hung.parents[node]] == counts[node]:
        height, node = height - hung.lengths[node], int(hung.parents[node])
    return _rooted_above(hung, node, min(height, hung.lengths[node]))


def parts_at_root(tree: Tree, tips: Sequence[int]) -> bool:
    """Whether these tips, and no others, are on one side of the root."""
    own, every = tips_below(tree, tips), tips_below(tree, range(len(tree.taxa)))
    return any(own[child] == every[child] == len(tips) for child in tree.children()[tree.root])


def pruned(tree: Tree, tips: Sequence[int]) -> Tree:
    """The tree of these tips, in this order, from their last ancestor. A node comes after its children."""
    counts, above, own = tips_below(tree, tips), tree.parents.tolist(), tree.lengths.tolist()
    parents, lengths = [-1] * len(tips), [0.0] * len(tips)
    arrivals: dict[int, list[int]] = {tip: [place] for place, tip in enumerate(tips)}
    for node in (node for node in tree.postorder() if counts[node]):
        kept, *others = below = arrivals.pop(node)
        if others:
            kept = len(parents)
            _join(parents, lengths, below)
        if counts[node] == len(tips):
            break
        lengths[kept] += own[node]
        arrivals.setdefault(above[node], []).append(kept)
    return Tree(tuple(tree.taxa[tip] for tip in tips), np.array(parents), np.array(lengths))


def _join(parents: list[int], lengths: list[float], children: Sequence[int]) -> None:
    for child in children:
        parents[child] = len(parents)
    parents.append(-1)
    lengths.append(0.0)


def resolved(tree: Tree) -> Tree:
    """A pruned tree, with branches of no length that make it binary, and so of a known size."""
    tips = len(tree.taxa)
    parents, lengths, numbers = [-1] * tips, tree.lengths[:tips].tolist(), list(range(tips))
    for children, length in zip(tree.children()[tips:], tree.lengths[tips:].tolist(), strict=True):
        joined = numbers[children[0]]
        for child in children[1:]:
            _join(parents, lengths, [joined, numbers[child]])
            joined = len(parents) - 1
        lengths[joined] = length
        numbers.append(joined)
    return Tree(tree.taxa, np.array(parents), np.array(lengths))
