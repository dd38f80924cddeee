"""A quick tree from the distances between sequences, for checking their dates before a run."""

from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.tree import Tree
from hyla.phylo.data.patterns import Patterns

# Past this share of the differences that unrelated sequences have, a distance is only known to be large.
_SATURATED = 0.95


def pairwise_distances(parts: Sequence[Patterns]) -> Floats:
    """Substitutions over all sites, by Jukes and Cantor's correction, from the sites that both have."""
    taxa = len(parts[0].tips)
    substitutions, compared = np.zeros((taxa, taxa)), np.zeros((taxa, taxa))
    for part in parts:
        is_known, weights = part.tips.sum(axis=2) == 1, part.weights.astype(np.float32)
        shared = (is_known * weights) @ is_known.T.astype(np.float32)
        states = (part.tips[..., state] & is_known for state in range(part.states))
        equal = sum((each * weights) @ each.T.astype(np.float32) for each in states)
        limit = 1 - 1 / max(part.states, 2)
        differing = (shared - equal).astype(float) / np.maximum(shared, 1)
        substitutions -= shared * limit * np.log1p(-np.minimum(differing / limit, _SATURATED))
        compared += shared
    per_site = substitutions / np.maximum(compared, 1)
    per_site[compared == 0] = per_site[compared > 0].mean() if compared.any() else 0
    np.fill_diagonal(per_site, 0)
    return per_site * sum(int(part.weights.sum()) for part in parts)


def neighbour_joining(distances: Floats) -> Tree:
    """Saitou and Nei's (1987) tree, rooted at its last join, with no names and no negative length."""
    taxa, table = len(distances), distances.copy()
    parents, lengths = np.full(2 * taxa - 1, -1), np.zeros(2 * taxa - 1)
    nodes, totals = np.arange(taxa), distances.sum(1)
    for left in range(taxa, 1, -1):
        own, shares = table[:left, :left], totals[:left] / max(left - 2, 1)
        criteria = own - shares[:, None] - shares
        np.fill_diagonal(criteria, np.inf)
        first, second = sorted(np.unravel_index(criteria.argmin(), criteria.shape))
        gap, joined = own[first, second], 2 * taxa - left
        length = min(max((gap + shares[first] - shares[second]) / 2, 0), max(gap, 0))
        parents[nodes[[first, second]]] = joined
        lengths[nodes[[first, second]]] = length, max(gap - length, 0)

        # The new node takes the first one's row, and the last row fills the second's.
        row = (own[first] + own[second] - gap) / 2
        row[[first, second]] = 0
        totals[:left] += row - own[first] - own[second]
        own[first], own[:, first], totals[first], nodes[first] = row, row, row.sum(), joined
        own[second], totals[second], nodes[second] = own[-1], totals[left - 1], nodes[left - 1]
        own[:, second] = own[:, -1]
    return Tree(("",) * taxa, parents, lengths)
