"""The chain's loop: walk the focus round the tree, and make the moves that fall due."""

import math

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, kernel
from hyla.core.stream import uniform
from hyla.phylo.kernels.density import log_prior
from hyla.phylo.kernels.parameter_moves import change_parameters
from hyla.phylo.kernels.state import BRANCH, NNI, SPR, Proposals, State, adapt, count
from hyla.phylo.kernels.topology import is_external, list_nodes, parent_of
from hyla.phylo.kernels.tree_moves import can_regraft, change_branch, interchange, move_focus, regraft
from hyla.phylo.tuning import HISTORY_ROWS


@helper
def _change_tree(state: State, proposals: Proposals) -> None:
    """Whether a move is tried depends on nothing that the move changes."""
    tree, schedule = state.tree, state.schedule
    if uniform(state.stream) < schedule.spr and can_regraft(tree):
        count(state, proposals, SPR, regraft(state))
    if uniform(state.stream) < schedule.nni and not is_external(tree, tree.focus, tree.across[tree.focus]):
        count(state, proposals, NNI, interchange(state))
    if uniform(state.stream) < schedule.branch:
        accepted = change_branch(state, proposals.widths[BRANCH])
        count(state, proposals, BRANCH, accepted)
        adapt(state, proposals, BRANCH, accepted, 0.35, 2.0)


@helper
def _record(state: State, draw: int, values: Floats, parents: Ints, lengths: Floats) -> None:
    tree, priors = state.tree, state.priors
    values[draw, 0], values[draw, 1] = state.log_likelihood, log_prior(state)
    for column in range(priors.free_count):
        row = priors.free[column]
        values[draw, 2 + column] = state.values[row]
        if priors.rows[row].tail:  # MrBayes's LnPr has the density of kappa / (1 + kappa), not of kappa
            values[draw, 1] += 2.0 * math.log1p(state.values[row])

    list_nodes(tree)
    for node in range(tree.nodes):
        parents[draw, node], lengths[draw, node] = parent_of(tree, node), tree.lengths[tree.inward[node]]
    root = max(tree.focus, tree.across[tree.focus]) >> 2
    parents[draw, root], lengths[draw, root] = -1, 0.0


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
    schedule, rows = state.schedule, state.priors.row_count
    state.heat = heat
    draw = 0
    for _ in range(steps):
        state.step += 1
        move_focus(state)
        _change_tree(state, proposals)
        if state.step % schedule.period == 0:
            change_parameters(state, proposals)
            if state.step <= schedule.tuning:
                place = (state.step - 1) * HISTORY_ROWS // schedule.tuning
                for row in range(rows):
                    proposals.history[place * rows + row] = state.values[row]
        if state.step % schedule.thin == 0 and draw < len(values):
            _record(state, draw, values, parents, lengths)
            draw += 1
