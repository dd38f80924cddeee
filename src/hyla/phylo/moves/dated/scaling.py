"""Moves that multiply many ages, rates and parameters at once. `scalers` says which go together."""

import math

from hyla.core.jit import helper
from hyla.phylo.clocks import rates as clocks
from hyla.phylo.moves.dated.changes import OF_AGE, OF_BRANCH, accept_or_undo, touch, touch_row
from hyla.phylo.sampler.dated.state import SCALER, CompiledScaler, DatedState, has_free_age
from hyla.phylo.sampler.state import ACCEPTANCE_GOAL, Proposals, adapt, bactrian, count, log_density
from hyla.phylo.trees.rooted import children, is_tip, list_clade, root_of
from hyla.phylo.trees.time_tree import oldest_child


@helper
def _scale_rows(state: DatedState, scaler: CompiledScaler, log_factor: float) -> float:
    """Multiply parameters, or the odds of shares. Returns the log ratio of priors and Jacobians."""
    total = 0.0
    for place in range(scaler.count):
        row, change = scaler.rows[place], scaler.powers[place] * log_factor
        touch_row(state, row)
        old, density = state.values[row], state.priors.rows[row]
        excess = 1.0 + old * math.expm1(change) if scaler.is_share[place] else 1.0
        state.values[row] = old * math.exp(change) / excess
        total += change - 2.0 * math.log(excess)
        total += log_density(density, state.values[row]) - log_density(density, old)
    return total


@helper
def _scale_gaps(state: DatedState, size: int, log_factor: float) -> float:
    """Multiply the time from each free fork to its older child. Returns the log Jacobian.

    Where the tips are level that multiplies the ages. Where they are not it keeps every fork above its
    tips, which multiplying ages would not (Bouckaert 2022).
    """
    tree, ages, before = state.tree, state.nodes.ages, state.undo_log.nodes.ages
    factor, total = math.exp(log_factor), 0.0
    for place in range(size - 1, -1, -1):
        node = state.clade[place]
        if not is_tip(tree, node) and has_free_age(state, node):
            left, right = children(tree, node)
            ages[node] = oldest_child(state, node) + factor * (ages[node] - max(before[left], before[right]))
            total += log_factor
    return total


@helper
def apply_scaler(state: DatedState, scaler: CompiledScaler, top: int, log_factor: float) -> float:
    """Scale a node, its branch and all below it. Returns the log ratio of Jacobians and rows' priors."""
    tree, clade, log_ratio = state.tree, state.clade, 0.0
    size, first = list_clade(tree, top, clade, tree.nodes), int(top == root_of(tree))
    what = (OF_AGE if scaler.gaps else 0) | (OF_BRANCH if scaler.changes_rates else 0)
    for place in range(size if what else 0):
        touch(state, clade[place], what)
    for clock in range(tree.sets):
        for place in range(size - 1 if scaler.carries[clock] else -1, first - 1, -1):
            if not state.nodes.is_ancestor[clade[place]]:
                log_ratio += clocks.standardise(state, clock, clade[place])

    state.undo_log.has_new_prior = scaler.changes_ages
    log_ratio += _scale_rows(state, scaler, log_factor)
    if scaler.gaps:
        log_ratio += _scale_gaps(state, size, scaler.gaps * log_factor)

    for clock in range(tree.sets):
        for place in range(first, size if scaler.carries[clock] or scaler.shifts[clock] else 0):
            if not state.nodes.is_ancestor[clade[place]]:
                if not scaler.carries[clock] or place == 0:
                    state.nodes.logs[clock * tree.nodes + clade[place]] += scaler.shifts[clock] * log_factor
                if scaler.carries[clock]:
                    log_ratio += clocks.unstandardise(state, clock, clade[place])
    return log_ratio


@helper
def try_scaler(state: DatedState, proposals: Proposals, scaler: CompiledScaler, top: int, width: int) -> None:
    log_ratio = apply_scaler(state, scaler, top, proposals.widths[width] * bactrian(state.stream))
    accepted = accept_or_undo(state, log_ratio, bool(scaler.keeps_lengths))
    count(state, proposals, SCALER, accepted)
    adapt(state, proposals, width, accepted, ACCEPTANCE_GOAL, 4.0)
