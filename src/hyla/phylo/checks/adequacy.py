"""Alignments simulated from the posterior, beside the real one: could the model have made these data?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.tree import Tree
from hyla.phylo.likelihood.pruning import Process
from hyla.phylo.parameters.linking import Division

# Sites are independent under every model, so a sample of them makes a valid check, if a weaker one.
_MOST_CELLS = 150_000
UNKNOWN = -1
# Branches are simulated in batches with about this many cells and transition probabilities.
_NUMBERS_IN_A_BATCH = 1 << 19


def _cumulative(chances: Floats) -> Floats:
    sums = chances.cumsum(-1)
    return sums / sums[..., -1:]


def _pick(cumulative: Floats, uniforms: Floats) -> Ints:
    """The state in whose interval each uniform number falls. Each has a row of `cumulative`."""
    return (cumulative > uniforms[:, None]).argmax(1)


class _PossibleChanges(NamedTuple):
    """The cells of a batch of branches in which the state may change, in the order of the branches."""

    branches: Ints
    sites: Ints
    uniforms: Floats
    rows: Ints  # The state above the branch is added to this, to give the cell's row of the table.
    table: Floats  # Each row has the cumulative probabilities of the state below a branch.


def _possible_changes(
    cumulative: Floats, uniforms: Floats, categories: Ints, is_variable: NDArray[np.bool_]
) -> _PossibleChanges:
    """`cumulative` is shaped (branch, category, from, to), and `uniforms` (branch, site).

    On a short branch most numbers leave the state as it is, whatever that state and the site's category.
    """
    _, category_count, states, _ = cumulative.shape
    lower, upper = cumulative.diagonal(-1, 2, 3).max((1, 2)), cumulative.diagonal(0, 2, 3).min((1, 2))
    places = np.flatnonzero(((uniforms < lower[:, None]) | (uniforms >= upper[:, None])) & is_variable)
    branches = places // len(categories)
    sites = places - branches * len(categories)
    rows = (branches * category_count + categories[sites]) * states
    return _PossibleChanges(branches, sites, uniforms.take(places), rows, cumulative.reshape(-1, states))


def _descend(
    states: NDArray[np.int8], tree: Tree, nodes: Ints, depths: Ints, changes: _PossibleChanges
) -> None:
    """Give these nodes their states, a depth at a time, since branches at one depth are independent."""
    cuts, flat = np.flatnonzero(np.diff(depths, prepend=0, append=0)), states.reshape(-1)
    cells, parents = nodes[changes.branches] * states.shape[1] + changes.sites, tree.parents[nodes]
    levels, spans = pairwise(cuts.tolist()), pairwise(changes.branches.searchsorted(cuts).tolist())
    for level, span in zip(starmap(slice, levels), starmap(slice, spans), strict=True):
        states[nodes[level]] = states.take(parents[level], axis=0)
        if span.start < span.stop:
            chances = changes.table.take(changes.rows[span] + flat[cells[span]], axis=0)
            flat[cells[span]] = _pick(chances, changes.uniforms[span])


def simulate(tree: Tree, process: Process, sites: int, random: np.random.Generator) -> Ints:
    """Simulate an alignment, as states shaped (taxon, site)."""
    categories = random.choice(len(process.weights), sites, p=process.weights / process.weights.sum())
    is_variable = random.random(sites) >= process.pinvar
    states = np.empty((len(tree.parents), sites), np.int8)
    states[tree.root] = _pick(_cumulative(process.frequencies)[categories], random.random(sites))

    downwards, depths, parents = tree.postorder()[-2::-1], [0] * len(states), tree.parents.tolist()
    for node in downwards:
        depths[node] = depths[parents[node]] + 1
    step = max(_NUMBERS_IN_A_BATCH // (sites + process.frequencies.size * process.frequencies.shape[1]), 1)
    for start in range(0, len(downwards), step):
        batch = downwards[start : start + step]
        order = np.argsort([depths[node] for node in batch], kind="stable")
        nodes, uniforms = np.take(batch, order), random.random((len(batch), sites))[order]
        transitions = process.transitions(tree.lengths[nodes])
        changes = _possible_changes(_cumulative(transitions), uniforms, categories, is_variable)
        _descend(states, tree, nodes, np.take(depths, nodes), changes)
    return states[: len(tree.taxa)].astype(np.int64)


def _counts(cells: Ints, states: int) -> NDArray[np.intp]:
    """How often each state occurs in each row. Unknown cells are counted in a column that is then dropped."""
    places = cells + (np.arange(len(cells))[:, None] * (states + 1) - UNKNOWN)
    return np.bincount(places.ravel("K"), minlength=len(cells) * (states + 1)).reshape(len(cells), -1)[:, 1:]


def entropy(cells: Ints, states: int) -> float:
    counts = _counts(cells, states).sum(axis=0)
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log2(shares))


def heterogeneity(cells: Ints, states: int) -> float:
    """The chi-square of taxa against states, whose null distribution is simulated (Foster 2004)."""
    counts = _counts(cells, states)
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)
    return float(((counts - expected)[expected > 0] ** 2 / expected[expected > 0]).sum())


def states_per_site(cells: Ints, states: int) -> float:
    return float((_counts(cells.T, states) > 0).sum(1).mean())


def distinct_patterns(cells: Ints, states: int) -> float:
    return float(len({column.tobytes() for column in np.ascontiguousarray(cells.T, np.int8)}))


STATISTICS: dict[str, Callable[[Ints, int], float]] = {
    "Composition: entropy, in bits": entropy,
    "Composition: chi-square among taxa": heterogeneity,
    "Distinct site patterns": distinct_patterns,
    "States in a site, on average": states_per_site,
}


@dataclass(frozen=True)
class Adequacy:
    """The `STATISTICS` of the real alignment and of the simulated ones.

    Attributes:
        sites: The number of sites that were compared.
        observed: The value of each statistic in the real alignment.
        simulated: Their values in the simulations, shaped (draw, statistic).
    """

    sites: int
    observed: Floats
    simulated: Floats


def adequacy(
    division: Division, draws: Sequence[tuple[Tree, Floats]], share: float, random: np.random.Generator
) -> Adequacy:
    """The draws are trees with the table's values. `share` is this division's part of the work allowed.

    Cells that are missing or ambiguous in the data are left out of the simulations too.
    """
    patterns = division.patterns
    most = max(int(share * _MOST_CELLS / len(patterns.tips)), 100)
    chosen = random.permutation(patterns.of_site)[:most]
    tips, is_known = patterns.tips[:, chosen], patterns.is_certain.take(chosen, axis=1)

    def figures(states: Ints) -> list[float]:
        cells = np.where(is_known, states, UNKNOWN)
        return [each(cells, patterns.states) for each in STATISTICS.values()]

    simulated = [
        figures(simulate(tree, Process(division.links, values), tips.shape[1], random))
        for tree, values in draws
    ]
    return Adequacy(tips.shape[1], np.array(figures(tips.argmax(axis=2))), np.array(simulated))
