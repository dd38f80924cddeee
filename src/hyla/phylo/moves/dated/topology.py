"""Moves that change a dated tree's topology, or whether a fossil is an ancestor.

The focal edge is that above the node in hand. As on unrooted trees, it and every other branch keep their
slots, so that the way back is a move of the same kind.
"""

import math

from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.clocks import rates as clocks
from hyla.phylo.clocks.kinds import STRICT
from hyla.phylo.likelihood.stale_messages import mark_stale
from hyla.phylo.moves.attempts import chance_to_try, nni_situation, note_outcome
from hyla.phylo.moves.dated.changes import (
    OF_AGE,
    OF_BRANCH,
    OF_PATH,
    accept_or_undo,
    end_move,
    is_in_order,
    touch,
    touch_around,
)
from hyla.phylo.moves.dated.nodes import standardise_branches
from hyla.phylo.sampler.dated.state import ANCESTOR, DatedState
from hyla.phylo.sampler.state import NNI, Proposals, count
from hyla.phylo.trees.constraint_bits import keeps_constraints
from hyla.phylo.trees.rooted import hang, is_tip, parent, root_of, sister
from hyla.phylo.trees.time_tree import ancestor_at, oldest_child
from hyla.phylo.trees.topology import NO_NODE, list_nodes


@helper
def _is_allowed(state: DatedState) -> bool:
    """Locked nodes keep the hard constraints, so only the partial and negative ones are tested."""
    return is_in_order(state) and keeps_constraints(state.constraints, state.tree)


@helper
def turn(state: DatedState, node: int) -> None:
    """Let the children change places. No figure changes, but the walk can then take any order."""
    tree, left, right = state.tree, 4 * node + 1, 4 * node + 2
    first, second = tree.across[left] >> 2, tree.across[right] >> 2
    hang(tree, first, right)
    hang(tree, second, left)
    for start in range(0, tree.sets * tree.slots, tree.slots):
        tree.lengths[start + left] = tree.lengths[start + 4 * second]
        tree.lengths[start + right] = tree.lengths[start + 4 * first]


@helper
def _interchange(state: DatedState, proposals: Proposals, node: int, half: int, chance: float) -> bool:
    """NNI: the child at `half` and the node's sister change places. The age scales with its limits.

    Below the root this moves only the root, so independent clocks keep the unrooted tree's lengths.
    """
    tree, ages = state.tree, state.nodes.ages
    above, rising, sinking = parent(tree, node), tree.across[half] >> 2, sister(tree, node)
    is_at_root = above == root_of(tree)
    carries_rates = not is_at_root and uniform(state.stream) < 0.5
    touch_around(state, node)
    touch(state, sinking, OF_BRANCH)
    touch(state, above, OF_AGE)
    log_ratio = standardise_branches(state, False) if carries_rates else 0.0
    for clock in range(tree.sets if is_at_root else 0):
        log_ratio += clocks.merge(state, clock, node, sinking) if clocks.is_independent(state, clock) else 0.0

    interval, state.undo_log.has_new_links = ages[above] - oldest_child(state, node), 1
    hang(tree, rising, tree.across[4 * sinking])
    hang(tree, sinking, half)
    if ancestor_at(state, node) == NO_NODE:
        factor = (ages[above] - oldest_child(state, node)) / interval
        ages[node] = ages[above] - factor * (ages[above] - ages[node])
        log_ratio += math.log(factor)
    if not _is_allowed(state):
        return end_move(state, False)

    log_ratio += standardise_branches(state, True) if carries_rates else 0.0
    for clock in range(tree.sets if is_at_root else 0):
        log_ratio -= clocks.cut(state, clock, node, rising) if clocks.is_independent(state, clock) else 0.0
    if not is_at_root:
        back = chance_to_try(state, proposals, nni_situation(clocks.strict_length(state, node)))
        log_ratio += math.log(back / chance)
    return accept_or_undo(state, log_ratio, False)


@helper
def try_interchange(state: DatedState, proposals: Proposals, node: int) -> None:
    tree, is_ancestor = state.tree, state.nodes.is_ancestor
    half = 4 * node + (2 if uniform(state.stream) < 0.5 else 1)
    if is_ancestor[tree.across[half] >> 2] or is_ancestor[sister(tree, node)]:
        return
    is_at_root = parent(tree, node) == root_of(tree)
    situation = nni_situation(clocks.strict_length(state, node))
    chance = 1.0 if is_at_root else chance_to_try(state, proposals, situation)
    if uniform(state.stream) < chance:
        accepted = _interchange(state, proposals, node, half, chance)
        count(state, proposals, NNI, accepted)
        if not is_at_root:
            note_outcome(state, proposals, situation, accepted)


@helper
def _relink(state: DatedState, joint: int, old: int, new: int) -> None:
    tree, half = state.tree, state.tree.across[4 * old]
    touch(state, parent(tree, joint), OF_AGE)
    touch(state, parent(tree, new), OF_AGE)
    for node in (joint, old, new):
        touch(state, node, OF_PATH)
        for clock in range(tree.sets):
            mark_stale(state, clock, node)
    state.undo_log.has_new_links = 1
    hang(tree, old, tree.across[4 * joint])
    hang(tree, joint, tree.across[4 * new])
    hang(tree, new, half)


@helper
def regraft(state: DatedState, node: int, new: int, age: float, as_ancestor: bool, log_ratio: float) -> bool:
    """The node's parent goes to this age on the branch above `new`, which may be the one that it is on."""
    tree, nodes = state.tree, state.nodes
    joint, old, was_ancestor = parent(tree, node), sister(tree, node), nodes.is_ancestor[node]
    carries_rate = not (was_ancestor or as_ancestor) and uniform(state.stream) < 0.5
    touch_around(state, joint)
    touch(state, node, OF_AGE)
    touch(state, new, OF_BRANCH)
    for clock in range(tree.sets):
        if state.clocks.distributions[clock] != STRICT:
            if as_ancestor and not was_ancestor:
                log_ratio += clocks.log_prior(state, clock, node)
            elif carries_rate and clocks.is_independent(state, clock):
                log_ratio += clocks.standardise(state, clock, node)
            log_ratio += clocks.lift_out(state, clock, joint, old)

    if new != old:
        _relink(state, joint, old, new)
    nodes.ages[joint], nodes.is_ancestor[node] = age, as_ancestor
    is_allowed = _is_allowed(state)
    for clock in range(tree.sets if is_allowed else 0):
        if state.clocks.distributions[clock] != STRICT:
            log_ratio -= clocks.let_in(state, clock, joint, new)
            if was_ancestor and not as_ancestor:
                nodes.logs[clock * tree.nodes + node] = clocks.draw_from_prior(state, clock, node)
                log_ratio -= clocks.log_prior(state, clock, node)
            elif carries_rate and clocks.is_independent(state, clock):
                log_ratio += clocks.unstandardise(state, clock, node)

    accepted = accept_or_undo(state, log_ratio if is_allowed else -math.inf, False)
    if new != old and accepted:
        list_nodes(tree)
    return accepted


@helper
def can_be_ancestor(state: DatedState, node: int) -> bool:
    return bool(state.has_sampled_ancestors) and is_tip(state.tree, node) and state.nodes.ages[node] > 0.0


@helper
def toggle_ancestor(state: DatedState, proposals: Proposals, fossil: int) -> None:
    """Give a sampled ancestor a branch, or take a fossil's away (Gavryushkina et al. 2014).

    The square of a uniform favours short branches, which are what competes with none.
    """
    tree, ages = state.tree, state.nodes.ages
    joint, other = parent(tree, fossil), sister(tree, fossil)
    if joint == root_of(tree) or state.is_fixed[joint] or ages[other] >= ages[fossil]:
        return
    interval, is_ancestor = ages[parent(tree, joint)] - ages[fossil], bool(state.nodes.is_ancestor[fossil])
    stem = interval * uniform(state.stream) ** 2 if is_ancestor else ages[joint] - ages[fossil]
    log_density = -0.5 * math.log(4.0 * stem * interval)
    if is_ancestor:
        accepted = regraft(state, fossil, other, ages[fossil] + stem, False, -log_density)
    else:
        accepted = regraft(state, fossil, other, ages[fossil], True, log_density)
    count(state, proposals, ANCESTOR, accepted)
