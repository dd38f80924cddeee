"""Independent draws of a tree's height and length under the coalescent, which need no run of the prior."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.phylo.dating.model import HEIGHT, LENGTH, NODE_AGE
from hyla.phylo.parameters.priors import Beta, Fixed, PositivePrior
from hyla.phylo.target import TreeTarget

_DRAWS = 2000  # More would hardly change a curve.


def _draws_of(prior: PositivePrior, random: np.random.Generator) -> Floats:
    if isinstance(prior, Fixed):
        return np.full(_DRAWS, prior.values[0])
    shares = (random.permutation(_DRAWS) + 0.5) / _DRAWS
    return np.array(list(map(prior.quantile, shares.tolist())))


def _root_ages_and_durations(
    tip_ages: Floats, sizes: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each row of ages, the age of a random tree's root and the sum of the durations of its branches.

    All trees go back in time together, an event at a time: either two lineages join, or a tip adds one.
    """
    trees, tips = tip_ages.shape
    arrivals = np.column_stack([np.sort(tip_ages), np.full(trees, np.inf)])
    rows, arrived, lineages = np.arange(trees), np.ones(trees, np.intp), np.ones(trees)
    ages, durations = arrivals[:, 0], np.zeros(trees)
    for _ in range(2 * tips - 2):
        with np.errstate(divide="ignore"):  # A lone lineage waits for ever.
            joining = ages + random.standard_exponential(trees) * sizes / (lineages * (lineages - 1) / 2)
        arrival = arrivals[rows, arrived]
        is_arrival, reached = arrival <= joining, np.minimum(arrival, joining)
        durations += lineages * (reached - ages)
        ages, arrived, lineages = reached, arrived + is_arrival, lineages + 2 * is_arrival - 1
    return ages, durations


def coalescent_priors(target: TreeTarget, random: np.random.Generator) -> dict[str, Floats]:
    """Draws from the prior of each derived column; none unless the coalescent alone shapes the tree."""
    if not (dated := target.dated):
        return {}
    from hyla.phylo.tree_priors.coalescent import Coalescent  # This loads Numba.

    prior, timescale = dated.dating.tree_prior, dated.timescale
    is_free = not target.split_rules and target.trees.role == "start"
    if not (type(prior) is Coalescent and is_free and timescale.fossils == len(timescale.calibrations)):
        return {}
    (size,) = prior.parameters
    assert not isinstance(size.prior, Beta)
    tip_ages = np.zeros((_DRAWS, timescale.taxa))
    for tip, each in timescale.calibrations.items():
        tip_ages[:, tip] = _draws_of(each.prior, random)
    ages, durations = _root_ages_and_durations(tip_ages, prior.copies * _draws_of(size.prior, random), random)
    rates = _draws_of(dated.dating.rate, random)
    found = {HEIGHT: ages * rates, LENGTH: durations * rates, NODE_AGE: ages}
    return {target.table.rows[each.row].name: found[each.quantity] for each in dated.derived}
