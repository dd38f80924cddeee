"""The chain's loop: walk the focus round the tree, and make the moves that fall due."""

import math

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, kernel
from hyla.core.stream import uniform
from hyla.phylo.kernels.parameter_moves import change_block
from hyla.phylo.kernels.prior import block_prior, sum_branches
from hyla.phylo.kernels.state import BRANCH, Proposals, State, adapt, count
from hyla.phylo.kernels.topology import is_external, list_nodes, parent_of
from hyla.phylo.kernels.tree_moves import can_regraft, change_branch, move_focus, try_interchange, try_regraft
from hyla.phylo.tuning import HISTORY_ROWS


@helper
def _change_tree(state: State, proposals: Proposals) -> None:
    """Whether a move falls due here depends on nothing that the move changes."""
    tree, schedule = state.tree, state.schedule
    if uniform(state.stream) < schedule.spr and can_regraft(tree):
        try_regraft(state, proposals)
    if uniform(state.stream) < schedule.nni and not is_external(tree, tree.focus, tree.across[tree.focus]):
        try_interchange(state, proposals)
    for lengths in range(tree.sets if uniform(state.stream) < schedule.branch else 0):
        accepted = change_branch(state, lengths, proposals.widths[lengths])
        count(state, proposals, BRANCH, accepted)
        adapt(state, proposals, lengths, accepted, 0.35, 2.0)


@helper
def _change_parameters(state: State, proposals: Proposals) -> None:
    schedule, whole = state.schedule, state.everything
    sum_branches(state)
    for number in range(state.block_count):
        change_block(state, state.blocks[number], proposals)
    if schedule.noted_from < state.step <= schedule.noted_to:
        noted = (
            (state.step - schedule.noted_from - 1) * HISTORY_ROWS // (schedule.noted_to - schedule.noted_from)
        )
        for column in range(whole.moved):
            row = whole.rows[column]
            proposals.history[noted * whole.moved + column] = (
                state.values[row] * state.values[state.priors.scales[row]]
            )


@helper
def _weigh(stone: Floats, log_weight: float) -> None:
    """`stone` holds the log of the sum of the weights since the last draw, and their number."""
    stone[0] = np.logaddexp(stone[0], log_weight) if stone[1] else log_weight
    stone[1] += 1.0


@helper
def _record(
    state: State, proposals: Proposals, draw: int, values: Floats, parents: Ints, lengths: Floats
) -> None:
    tree, priors, whole, stone = state.tree, state.priors, state.everything, proposals.stone
    values[draw, 0], values[draw, 1] = state.log_likelihood, priors.topology + block_prior(state, whole)
    for column in range(whole.moved):
        row = whole.rows[column]
        values[draw, 2 + column] = state.values[row] / priors.units[row]
        if priors.rows[row].tail:  # MrBayes's LnPr has the density of kappa / (1 + kappa), not of kappa
            values[draw, 1] += 2.0 * math.log1p(state.values[row])
    if values.shape[1] > 2 + whole.moved:
        values[draw, -1], stone[1] = stone[0] - math.log(stone[1]) if stone[1] else math.nan, 0.0

    list_nodes(tree)
    root = max(tree.focus, tree.across[tree.focus]) >> 2
    for node in range(tree.nodes):
        parents[draw, node] = -1 if node == root else parent_of(tree, node)
        for each in range(tree.sets):
            length = tree.lengths[each * tree.slots + tree.inward[node]]
            lengths[draw, each * tree.nodes + node] = 0.0 if node == root else length


@kernel
def sweep(
    state: State,
    proposals: Proposals,
    heat: float,
    steps: int,
    values: Floats,
    parents: Ints,
    lengths: Floats,
) -> None:
    """Take steps, and put the draws that fall due in the arrays, unless these are empty."""
    schedule = state.schedule
    state.heat = heat
    draw = 0
    for _ in range(steps):
        state.step += 1
        move_focus(state)
        _change_tree(state, proposals)
        if state.step % schedule.period == 0:
            _change_parameters(state, proposals)
        if state.step > schedule.tuning and not math.isnan(schedule.gap):
            _weigh(proposals.stone, schedule.gap * state.log_likelihood)
        if state.step % schedule.thin == 0 and draw < len(values):
            _record(state, proposals, draw, values, parents, lengths)
            draw += 1
