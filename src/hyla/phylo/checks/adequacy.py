"""Alignments simulated from the posterior, beside the real one: could the model have made these data?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.tree import Tree
from hyla.phylo.likelihood.pruning import Process
from hyla.phylo.parameters.linking import Division

# Sites are independent under every model, so a sample of them makes a valid check, if a weaker one.
_MOST_CELLS = 150_000
UNKNOWN = -1


def simulate(tree: Tree, process: Process, sites: int, random: np.random.Generator) -> Ints:
    """Simulate an alignment, as states shaped (taxon, site)."""

    def pick(cumulative: Floats, rows: Ints) -> Ints:
        # With its number added to each row, one search serves them all.
        table = (cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]).ravel()
        found = table.searchsorted(rows + random.random(sites), "right") - rows * cumulative.shape[1]
        return found.clip(0, cumulative.shape[1] - 1)

    categories = random.choice(len(process.weights), sites, p=process.weights / process.weights.sum())
    is_invariable = random.random(sites) < process.pinvar
    count = process.frequencies.shape[1]
    states = np.empty((len(tree.parents), sites), np.int16)
    states[tree.root] = pick(process.frequencies.cumsum(1), categories)
    for node in reversed(tree.postorder()[:-1]):
        above = states[tree.parents[node]]
        transitions = process.transitions(tree.lengths[node]).reshape(-1, count)
        states[node] = np.where(is_invariable, above, pick(transitions.cumsum(1), categories * count + above))
    return states[: len(tree.taxa)].astype(np.int64)


def _counts(cells: Ints, states: int) -> NDArray[np.intp]:
    """How often each state occurs in each row."""
    places = (np.arange(len(cells))[:, None] * states + cells)[cells != UNKNOWN]
    return np.bincount(places, minlength=len(cells) * states).reshape(len(cells), states)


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
    tips = patterns.tips[:, random.permutation(patterns.of_site)[:most]]
    is_known = tips.sum(axis=2) == 1

    def figures(states: Ints) -> list[float]:
        return [each(np.where(is_known, states, UNKNOWN), patterns.states) for each in STATISTICS.values()]

    simulated = [
        figures(simulate(tree, Process(division.links, values), tips.shape[1], random))
        for tree, values in draws
    ]
    return Adequacy(tips.shape[1], np.array(figures(tips.argmax(axis=2))), np.array(simulated))
