"""The one way in which a dated tree changes. A move first names what it will change, by `touch`.

It ends with `accept_or_undo`, which works out the prior and the likelihood of only what was touched.
"""

import math

from hyla.core.jit import helper
from hyla.phylo.clocks import rates as clocks
from hyla.phylo.compiled.structs import call
from hyla.phylo.likelihood.evaluation import focal_gain
from hyla.phylo.likelihood.stale_messages import mark_stale, stop_setting_aside, take_back, update_messages
from hyla.phylo.sampler.dated.state import DatedState
from hyla.phylo.sampler.state import accepts, log_density
from hyla.phylo.trees.rooted import children, is_tip, origin_of, root_of
from hyla.phylo.trees.time_tree import Nodes, duration

# These mark what is out of date at a node: the prior of its age, or the prior and the lengths of its branch.
# The last marks a branch up to which the messages turn round.
OF_AGE, OF_BRANCH, OF_PATH = 1, 2, 4


@helper
def _copy_node(state: DatedState, node: int, source: Nodes, target: Nodes) -> None:
    target.ages[node], target.is_ancestor[node] = source.ages[node], source.is_ancestor[node]
    target.age_terms[node], target.rate_terms[node] = source.age_terms[node], source.rate_terms[node]
    for place in range(node, state.tree.sets * state.tree.nodes, state.tree.nodes):
        target.logs[place] = source.logs[place]


@helper
def touch(state: DatedState, node: int, what: int) -> None:
    tree, undo_log = state.tree, state.undo_log
    if not undo_log.marks[node]:
        undo_log.touched[undo_log.count] = node
        undo_log.count += 1
        _copy_node(state, node, state.nodes, undo_log.nodes)
        for half in range(4 * node, 4 * node + 3):
            undo_log.across[half] = tree.across[half]
        for clock in range(tree.sets):
            undo_log.lengths[clock * tree.nodes + node] = tree.lengths[clock * tree.slots + 4 * node]
    undo_log.marks[node] |= what


@helper
def touch_around(state: DatedState, node: int) -> None:
    """Touch a node whose age or links will change, and the branches that meet at it."""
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
    undo_log = state.undo_log
    undo_log.rows[undo_log.row_count], undo_log.values[undo_log.row_count] = row, state.values[row]
    undo_log.row_count += 1


@helper
def _age_term(state: DatedState, node: int) -> float:
    prior = state.tree_prior
    term = log_density(state.calibrations[node], state.nodes.ages[node]) if state.is_dated[node] else 0.0
    return term + call(prior.node_term, (prior.state, node)) if prior.node_term else term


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
    undo_log = state.undo_log
    for place in range(undo_log.count):
        node = undo_log.touched[place]
        if node != root_of(state.tree) and not (duration(state, node) > 0.0 or state.nodes.is_ancestor[node]):
            return False
    return True


@helper
def prior_gain(state: DatedState) -> float:
    undo_log, nodes, prior = state.undo_log, state.nodes, state.tree_prior
    if not is_in_order(state):
        return -math.inf
    if prior.refresh and call(prior.refresh, (prior.state, undo_log.has_new_prior)):
        undo_log.has_new_prior = 1
    if undo_log.has_new_prior:
        touch_all(state, OF_AGE)
    gain, has_new_ages = 0.0, False
    for place in range(undo_log.count):
        node = undo_log.touched[place]
        if undo_log.marks[node] & OF_AGE:
            nodes.age_terms[node], has_new_ages = _age_term(state, node), True
            gain += nodes.age_terms[node] - undo_log.nodes.age_terms[node]
        if undo_log.marks[node] & OF_BRANCH and node != root_of(state.tree):
            nodes.rate_terms[node] = _rate_term(state, node)
            gain += nodes.rate_terms[node] - undo_log.nodes.rate_terms[node]
    if has_new_ages and prior.shared_term:
        state.shared_term = call(prior.shared_term, (prior.state,))
    gain += state.shared_term - undo_log.shared_term
    return gain if gain < math.inf else -math.inf  # A density's pole, or a NaN, is rejected.


@helper
def _set_length(state: DatedState, clock: int, node: int, length: float) -> None:
    tree, first = state.tree, clock * state.tree.slots
    if length != tree.lengths[first + 4 * node]:
        state.undo_log.has_new_lengths[clock] = 1
        mark_stale(state, clock, node)
    tree.lengths[first + 4 * node] = tree.lengths[first + tree.across[4 * node]] = length


@helper
def renew_lengths(state: DatedState) -> None:
    undo_log = state.undo_log
    for place in range(undo_log.count):
        node = undo_log.touched[place]
        if undo_log.marks[node] & OF_BRANCH and node != root_of(state.tree):
            for clock in range(state.tree.sets):
                _set_length(state, clock, node, clocks.branch_length(state, clock, node))


@helper
def _likelihood_gain(state: DatedState) -> float:
    gain = 0.0
    for clock in range(state.tree.sets):
        affected = state.by_set[clock]
        if state.undo_log.has_new_lengths[clock] or state.undo_log.has_new_links:
            update_messages(state, clock)
            gain += focal_gain(state, affected, state.tree.focus)
        else:
            for number in range(affected.count):
                affected.shards[number].proposed = affected.shards[number].log_likelihood
    return gain


@helper
def _undo(state: DatedState) -> None:
    tree, undo_log, prior = state.tree, state.undo_log, state.tree_prior
    set_aside = stop_setting_aside(state)
    for place in range(undo_log.row_count):
        state.values[undo_log.rows[place]] = undo_log.values[place]
    for place in range(undo_log.count):
        node = undo_log.touched[place]
        _copy_node(state, node, undo_log.nodes, state.nodes)
        for half in range(4 * node, 4 * node + 3 if undo_log.has_new_links else 0):
            tree.across[half] = undo_log.across[half]
    for clock in range(tree.sets):
        has_changed = undo_log.has_new_lengths[clock] or undo_log.has_new_links
        for place in range(undo_log.count if has_changed else 0):
            node = undo_log.touched[place]
            _set_length(state, clock, node, undo_log.lengths[clock * tree.nodes + node])
            if undo_log.marks[node] & OF_PATH:
                mark_stale(state, clock, node)
    take_back(state, set_aside)
    state.shared_term = undo_log.shared_term
    if undo_log.has_new_prior and prior.refresh:
        call(prior.refresh, (prior.state, 1))


@helper
def end_move(state: DatedState, is_kept: bool) -> bool:
    undo_log = state.undo_log
    if not is_kept:
        _undo(state)
    for place in range(undo_log.count):
        undo_log.marks[undo_log.touched[place]] = 0
    for clock in range(state.tree.sets):
        undo_log.has_new_lengths[clock] = 0
    undo_log.count = undo_log.row_count = undo_log.has_new_prior = undo_log.has_new_links = 0
    undo_log.shared_term, state.set_aside_count = state.shared_term, 0
    return is_kept


@helper
def accept_or_undo(state: DatedState, log_ratio: float, keeps_lengths: bool) -> bool:
    """`log_ratio` is the Hastings ratio. With `keeps_lengths`, the branches change only by rounding."""
    if log_ratio > -math.inf:
        log_ratio += prior_gain(state)
    if not -math.inf < log_ratio < math.inf:
        return end_move(state, False)
    if not keeps_lengths:
        renew_lengths(state)
    return end_move(state, accepts(state, state.everything.affected, _likelihood_gain(state), log_ratio))
