"""Where each node of a summary tree is drawn."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.posterior.trees import SummaryTree

STRONG_SUPPORT = 0.95


@dataclass(frozen=True, eq=False)
class Phylogram:
    taxa: tuple[str, ...]
    parents: Ints
    across: Floats  # from the root
    down: Floats  # in rows
    support: dict[int, float]
    bar: float  # the length of the scale bar; 0 for a tree with no lengths
    unit: str


def phylogram(summary: SummaryTree, is_rooted: bool) -> Phylogram:
    """Small clades are drawn before large ones, which keeps a long tree easy to follow."""
    tree, children, order = summary.tree, summary.tree.children(), summary.tree.postorder()
    has_lengths = bool(np.nansum(tree.lengths) > 0)
    lengths = np.nan_to_num(tree.lengths) if has_lengths else np.ones(len(order))
    sizes, across, down = np.ones(len(order)), np.zeros(len(order)), np.zeros(len(order))
    for node in order:
        sizes[node] = sizes[children[node]].sum() or 1
    for node in reversed(order):  # `down` is at first the top row of each clade
        row = down[node]
        for child in sorted(children[node], key=lambda child: sizes[child]):
            across[child], down[child] = across[node] + lengths[child], row
            row += sizes[child]
    for node in filter(children.__getitem__, order):
        down[node] = (down[children[node]].min() + down[children[node]].max()) / 2
    bar = float(f"{across.max() / 5:.0e}") if has_lengths else 0.0
    unit = "units of branch length" if is_rooted else "substitutions per site"
    return Phylogram(tree.taxa, tree.parents, across, down, summary.support, bar, unit)
