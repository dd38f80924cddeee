"""The one way in which a dated tree changes. A move touches what it will change, changes it, and settles.

Settling works out the prior and the likelihood of only what was touched, and keeps it or puts it back.
"""

import math

from hyla.core.jit import helper
from hyla.phylo.clocks import rates as clocks
from hyla.phylo.likelihood.evaluation import focal_gain
from hyla.phylo.likelihood.stale_messages import mend, spoil
from hyla.phylo.sampler.dated.state import BIRTH_DEATH, DatedState, Nodes, duration
from hyla.phylo.sampler.state import accepts
from hyla.phylo.tree_priors.epochs import set_epochs
from hyla.phylo.tree_priors.terms import age_term, cut_age, shared_term
from hyla.phylo.trees.rooted import children, is_tip, origin_of, root_of

# What is out of date at a node: the prior of its age; that of its branch, and the branch's lengths.
OF_AGE, OF_BRANCH = 1, 2


@helper
def _copy_node(state: DatedState, node: int, source: Nodes, target: Nodes) -> None:
    target.ages[node], target.is_ancestor[node] = source.ages[node], source.is_ancestor[node]
    target.age_terms[node], target.rate_terms[node] = source.age_terms[node], source.rate_terms[node]
    for place in range(node, state.tree.sets * state.tree.nodes, state.tree.nodes):
        target.logs[place] = source.logs[place]


@helper
def touch(state: DatedState, node: int, what: int) -> None:
    tree, journal = state.tree, state.journal
    if not journal.marks[node]:
        journal.touched[journal.count] = node
        journal.count += 1
        _copy_node(state, node, state.nodes, journal.nodes)
        for half in range(4 * node, 4 * node + 3):
            journal.across[half] = tree.across[half]
        for clock in range(tree.sets):
            journal.lengths[clock * tree.nodes + node] = tree.lengths[clock * tree.slots + 4 * node]
    journal.marks[node] |= what


@helper
def touch_around(state: DatedState, node: int) -> None:
    """A node whose age or links will change, and the branches that meet at it."""
    touch(state, node, OF_AGE | OF_BRANCH)
    if not is_tip(state.tree, node):
        for child in children(state.tree, node):
            touch(state, child, OF_BRANCH)


@helper
def touch_all(state: DatedState, what: int) -> None:
    for node in range(state.tree.nodes):
        if node != origin_of(state.tree):
            touch(state, node, what)


@helper
def touch_row(state: DatedState, row: int) -> None:
    journal = state.journal
    journal.rows[journal.row_count], journal.values[journal.row_count] = row, state.values[row]
    journal.row_count += 1


@helper
def _renew_epochs(state: DatedState) -> None:
    prior = state.tree_prior
    if prior.has_cut:
        prior.epochs.starts[1] = cut_age(state)
    if prior.kind >= BIRTH_DEATH:
        set_epochs(state)


@helper
def _rate_term(state: DatedState, node: int) -> float:
    total = 0.0
    for clock in range(state.tree.sets):
        if clocks.has_rate(state, clock, node):
            total += clocks.log_prior(state, clock, node)
    return total


@helper
def is_in_order(state: DatedState) -> bool:
    """Whether every branch that was touched runs forwards in time."""
    journal = state.journal
    for place in range(journal.count):
        node = journal.touched[place]
        if node != root_of(state.tree) and not (duration(state, node) > 0.0 or state.nodes.is_ancestor[node]):
            return False
    return True


@helper
def prior_gain(state: DatedState) -> float:
    journal, nodes, prior = state.journal, state.nodes, state.tree_prior
    if not is_in_order(state):
        return -math.inf
    if journal.has_new_epochs or (prior.has_cut and cut_age(state) != prior.epochs.starts[1]):
        journal.has_new_epochs = 1
        _renew_epochs(state)
        touch_all(state, OF_AGE)
    gain, has_new_ages = 0.0, False
    for place in range(journal.count):
        node = journal.touched[place]
        if journal.marks[node] & OF_AGE:
            nodes.age_terms[node], has_new_ages = age_term(state, node), True
            gain += nodes.age_terms[node] - journal.nodes.age_terms[node]
        if journal.marks[node] & OF_BRANCH and node != root_of(state.tree):
            nodes.rate_terms[node] = _rate_term(state, node)
            gain += nodes.rate_terms[node] - journal.nodes.rate_terms[node]
    if has_new_ages:
        prior.shared_term = shared_term(state)
    gain += prior.shared_term - journal.shared_term
    return gain if gain < math.inf else -math.inf  # a density's pole, or a NaN


@helper
def _set_length(state: DatedState, clock: int, node: int, length: float) -> None:
    tree, first = state.tree, clock * state.tree.slots
    if length != tree.lengths[first + 4 * node]:
        state.journal.has_new_lengths[clock] = 1
        spoil(state, clock, node)
    tree.lengths[first + 4 * node] = tree.lengths[first + tree.across[4 * node]] = length


@helper
def renew_lengths(state: DatedState) -> None:
    journal = state.journal
    for place in range(journal.count):
        node = journal.touched[place]
        if journal.marks[node] & OF_BRANCH and node != root_of(state.tree):
            for clock in range(state.tree.sets):
                _set_length(state, clock, node, clocks.branch_length(state, clock, node))


@helper
def _likelihood_gain(state: DatedState) -> float:
    gain = 0.0
    for clock in range(state.tree.sets):
        reach = state.by_set[clock]
        if state.journal.has_new_lengths[clock] or state.journal.has_new_links:
            mend(state, clock)
            gain += focal_gain(state, reach, state.tree.focus)
        else:
            for number in range(reach.count):
                reach.partitions[number].proposed = reach.partitions[number].log_likelihood
    return gain


@helper
def _undo(state: DatedState) -> None:
    tree, journal = state.tree, state.journal
    for place in range(journal.row_count):
        state.values[journal.rows[place]] = journal.values[place]
    for place in range(journal.count):
        node = journal.touched[place]
        _copy_node(state, node, journal.nodes, state.nodes)
        for half in range(4 * node, 4 * node + 3 * journal.has_new_links):
            tree.across[half] = journal.across[half]
    for clock in range(tree.sets):
        for place in range(journal.count if journal.has_new_lengths[clock] or journal.has_new_links else 0):
            node = journal.touched[place]
            _set_length(state, clock, node, journal.lengths[clock * tree.nodes + node])
    state.tree_prior.shared_term = journal.shared_term
    if journal.has_new_epochs:
        _renew_epochs(state)


@helper
def close(state: DatedState, is_kept: bool) -> bool:
    journal = state.journal
    if not is_kept:
        _undo(state)
    for place in range(journal.count):
        journal.marks[journal.touched[place]] = 0
    for clock in range(state.tree.sets):
        journal.has_new_lengths[clock] = 0
    journal.count = journal.row_count = journal.has_new_epochs = journal.has_new_links = 0
    journal.shared_term = state.tree_prior.shared_term
    return is_kept


@helper
def settle(state: DatedState, log_ratio: float, keeps_lengths: bool) -> bool:
    """`log_ratio` is Hastings's. With `keeps_lengths` the move is known to change them only by rounding."""
    if log_ratio > -math.inf:
        log_ratio += prior_gain(state)
    if not -math.inf < log_ratio < math.inf:
        return close(state, False)
    if not keeps_lengths:
        renew_lengths(state)
    return close(state, accepts(state, state.everything.reach, _likelihood_gain(state), log_ratio))
