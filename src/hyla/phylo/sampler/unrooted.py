"""The sweep of an unrooted tree: which moves it makes at each step, and what it records."""

import math

from hyla.core.jit import helper, kernel
from hyla.core.stream import uniform
from hyla.phylo.likelihood.evaluation import send_from
from hyla.phylo.moves.lengths import change_branch
from hyla.phylo.moves.nni import try_interchange
from hyla.phylo.moves.parameters import block_changer
from hyla.phylo.moves.spr import can_regraft, try_regraft
from hyla.phylo.sampler.log_prior import sum_branches
from hyla.phylo.sampler.state import ACCEPTANCE_GOAL, BRANCH, CompiledBlock, Proposals, State, adapt, count
from hyla.phylo.sampler.sweep import Draws, note_history, record_values, sweeper
from hyla.phylo.trees.topology import following, is_external, list_nodes, parent_of


@helper
def _move_focus(state: State) -> None:
    """Move the focus from u->v to v->w, where w follows u round v. At a tip, w is u."""
    tree = state.tree
    stem = tree.across[tree.focus]
    if stem >> 2 >= tree.taxa:
        send_from(state, state.everything.affected, tree.focus, tree.focus >> 2, tree.focus)
    tree.focus = following(tree, stem)


@helper
def _change_tree(state: State, proposals: Proposals) -> None:
    """Whether a move falls due here depends on nothing that the move changes."""
    tree, mix = state.tree, state.mix
    _move_focus(state)
    if uniform(state.stream) < mix.spr and can_regraft(tree):
        try_regraft(state, proposals)
    if uniform(state.stream) < mix.nni and not is_external(tree, tree.focus, tree.across[tree.focus]):
        try_interchange(state, proposals)
    for lengths in range(tree.sets if uniform(state.stream) < mix.branch else 0):
        accepted = change_branch(state, lengths, proposals.widths[lengths])
        count(state, proposals, BRANCH, accepted)
        adapt(state, proposals, lengths, accepted, ACCEPTANCE_GOAL, 2.0)


@helper
def _stretch(state: State, block: CompiledBlock, factor: float) -> float:
    tree = state.tree
    for slot in range(block.first_set * tree.slots, block.last_set * tree.slots):
        state.saved_lengths[slot] = tree.lengths[slot]
        tree.lengths[slot] *= factor
    return (tree.nodes - 2) * math.log(factor)  # The shares of the branches are free in all but one.


@helper
def _end_stretch(state: State, block: CompiledBlock, accepted: bool) -> None:
    tree = state.tree
    for slot in range(block.first_set * tree.slots, 0 if accepted else block.last_set * tree.slots):
        tree.lengths[slot] = state.saved_lengths[slot]


_change_block = block_changer(_stretch, _end_stretch)


@helper
def _change_parameters(state: State, proposals: Proposals) -> None:
    sum_branches(state)
    for number in range(state.block_count):
        _change_block(state, state.blocks[number], proposals)
    note_history(state, proposals)


@helper
def _record(state: State, proposals: Proposals, draw: int, draws: Draws) -> None:
    (values, parents, lengths), tree = draws, state.tree
    record_values(state, proposals, draw, values, state.priors.topology)
    list_nodes(tree)
    root = max(tree.focus, tree.across[tree.focus]) >> 2
    for node in range(tree.nodes):
        parents[draw, node] = -1 if node == root else parent_of(tree, node)
        for each in range(tree.sets):
            length = tree.lengths[each * tree.slots + tree.inward[node]]
            lengths[draw, each * tree.nodes + node] = 0.0 if node == root else length


_take_steps = sweeper(_change_tree, _change_parameters, _record)


@kernel
def sweep(state: State, proposals: Proposals, heat: float, steps: int, draws: Draws) -> None:
    _take_steps(state, proposals, heat, steps, draws)
