"""A quick tree from the distances between sequences, for checking their dates before a run."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.tree import Tree
from hyla.phylo.data.patterns import Patterns

# Past this share of the differences that unrelated sequences have, a distance is only known to be large.
_SATURATED = 0.95


def _sites_in_common(is_marked: NDArray[np.bool_], weights: Ints) -> NDArray[np.float32]:
    """For each pair of taxa, the sites at which both are marked. Patterns with no mark add nothing."""
    used = np.flatnonzero(is_marked.any(axis=0))
    marks = is_marked.take(used, axis=1).astype(np.float32)
    return (marks * weights[used].astype(np.float32)) @ marks.T


def pairwise_distances(parts: Sequence[Patterns]) -> Floats:
    """Substitutions over all sites, by Jukes and Cantor's correction, from the sites that both have."""
    taxa = len(parts[0].tips)
    substitutions, compared = np.zeros((taxa, taxa)), np.zeros((taxa, taxa))
    for part in parts:
        is_known = part.is_certain
        shared = _sites_in_common(is_known, part.weights)
        states = (part.tips[..., state] & is_known for state in range(part.states))
        equal = sum(_sites_in_common(each, part.weights) for each in states)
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
        criteria = own - shares[:, None]
        criteria -= shares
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
