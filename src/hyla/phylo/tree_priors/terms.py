"""The log prior of the topology and the ages: a term for each node, and one that they share."""

import math

from hyla.core.jit import helper
from hyla.phylo.sampler.dated.state import (
    BIRTH_DEATH,
    COALESCENT,
    FOSSILIZED,
    LEVEL,
    UNIFORM,
    DatedState,
    ancestor_at,
)
from hyla.phylo.sampler.state import log_density
from hyla.phylo.tree_priors.epochs import epoch_of, log_flow, log_forks_until, survival
from hyla.phylo.trees.rooted import is_tip, origin_of, root_of
from hyla.phylo.trees.topology import NO_NODE

_LOG_2 = math.log(2.0)
_CUT = 0.95  # MrBayes's: where fossils stop, as a share of the youngest age that the tree has
_FLUSH = 1e-200  # a running product is moved into a sum of logs before it can underflow


@helper
def _fossilized_term(state: DatedState, node: int) -> float:
    """Given the root's age, and that both its sides were sampled. Each fork has two orientations."""
    prior, epochs, age = state.tree_prior, state.tree_prior.epochs, state.nodes.ages[node]
    epoch = epoch_of(epochs, age)
    if node == root_of(state.tree):
        return _LOG_2 + 2.0 * (log_flow(epochs, epoch, age) - math.log(survival(epochs, epoch, age)))
    if not is_tip(state.tree, node):
        is_fork = ancestor_at(state, node) == NO_NODE
        return _LOG_2 + epochs.log_birth[epoch] + log_flow(epochs, epoch, age) if is_fork else 0.0
    if age == 0.0:
        return math.log(prior.sampled)
    if state.nodes.is_ancestor[node]:
        return math.log(epochs.sampling[epoch])
    unseen = 1.0 if prior.removes else 1.0 - survival(epochs, epoch, age)
    return math.log(epochs.sampling[epoch] * unseen) - log_flow(epochs, epoch, age)


@helper
def _birth_death_term(state: DatedState, node: int) -> float:
    """Given the root's age and the number of tips, other ages are independent (Yang and Rannala 1997)."""
    prior, epochs, age = state.tree_prior, state.tree_prior.epochs, state.nodes.ages[node]
    if node == root_of(state.tree):
        return -(origin_of(state.tree) - 2 + prior.unsampled) * log_forks_until(epochs, age)
    return epochs.log_birth[0] + math.log(prior.sampled) + log_flow(epochs, 0, age)


@helper
def age_term(state: DatedState, node: int) -> float:
    tree, prior, age = state.tree, state.tree_prior, state.nodes.ages[node]
    term = log_density(prior.calibrations[node], age) if prior.is_dated[node] else 0.0
    if prior.kind == FOSSILIZED:
        return term + _fossilized_term(state, node)
    if prior.kind == BIRTH_DEATH and not is_tip(tree, node):
        return term + _birth_death_term(state, node)
    if prior.kind == LEVEL and node == root_of(tree):
        return term - (origin_of(tree) - 2) * math.log(age)
    return term


@helper
def _youngest(state: DatedState) -> float:
    """Of the fossils and the inner nodes."""
    least = math.inf
    for node in range(state.tree.nodes):
        if state.nodes.ages[node] > 0.0:
            least = min(least, state.nodes.ages[node])
    return least


@helper
def cut_age(state: DatedState) -> float:
    """Under diversified sampling, every species that was left out split off since (Zhang et al. 2016)."""
    epochs = state.tree_prior.epochs
    return _CUT * min(_youngest(state), epochs.starts[2] if epochs.count > 2 else math.inf)


@helper
def _sort_by_age(state: DatedState) -> None:
    """By insertion, as they are nearly in order. Ties go by number, so that the ages alone decide."""
    order, ages = state.tree_prior.by_age, state.nodes.ages
    for place in range(1, state.tree.nodes - 1):
        node = order[place]
        while place and (ages[order[place - 1]], order[place - 1]) > (ages[node], node):
            order[place] = order[place - 1]
            place -= 1
        order[place] = node


@helper
def _coalescent_term(state: DatedState) -> float:
    """Kingman's, with tips of any age (Rodrigo and Felsenstein 1999)."""
    prior, ages = state.tree_prior, state.nodes.ages
    lineages, last, pair_time = 0, 0.0, 0.0
    for place in range(state.tree.nodes - 1):
        node = prior.by_age[place]
        pair_time += 0.5 * lineages * (lineages - 1) * (ages[node] - last)
        lineages, last = lineages + 2 * is_tip(state.tree, node) - 1, ages[node]
    size = prior.copies * state.values[prior.population]
    return -pair_time / size - (origin_of(state.tree) - 1) * math.log(size)


@helper
def _uniform_term(state: DatedState) -> float:
    """Ronquist et al. (2012), for each dated node's region, in which the next dated nodes count as tips.

    Each tip but the youngest and the oldest brings an age, uniform from its own to the top of the region.
    At each such age, two of the lineages that are there join.
    """
    tree, prior, ages = state.tree, state.tree_prior, state.nodes.ages
    for node in range(root_of(tree), tree.nodes):
        prior.lineages[node] = prior.tips_seen[node] = 0
    total, product = 0.0, 1.0
    for place in range(tree.nodes - 2):
        node = prior.by_age[place]
        top = prior.regions[node]
        lineages, tips = prior.lineages[top], prior.region_tips[top]
        if is_tip(tree, node) or prior.is_dated[node]:
            product /= ages[top] - ages[node] if 0 < prior.tips_seen[top] < tips - 1 else 1.0
            prior.tips_seen[top] += 1
            prior.lineages[top] += 1
        else:
            could_have_brought_it = lineages - 1 - (prior.tips_seen[top] == tips)
            product *= could_have_brought_it / (0.5 * lineages * (lineages - 1))
            prior.lineages[top] -= 1
        if not _FLUSH < product < 1.0 / _FLUSH:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@helper
def shared_term(state: DatedState) -> float:
    prior = state.tree_prior
    if prior.kind in (UNIFORM, COALESCENT):
        _sort_by_age(state)
        return _uniform_term(state) if prior.kind == UNIFORM else _coalescent_term(state)
    if prior.unsampled:  # they are all younger than the forks in the tree (Höhna et al. 2011)
        youngest = prior.epochs.starts[1] if prior.has_cut else _youngest(state)
        return prior.unsampled * log_forks_until(prior.epochs, youngest)
    return 0.0
