"""The chain's loop: walk the focus round the tree, and make the moves that fall due."""

import math

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, kernel
from hyla.core.stream import uniform
from hyla.phylo.moves.parameters import block_changer
from hyla.phylo.moves.spr import can_regraft, change_branch, move_focus, try_interchange, try_regraft
from hyla.phylo.sampler.log_prior import sum_branches
from hyla.phylo.sampler.records import note_history, record_values, weigh_stone
from hyla.phylo.sampler.state import BRANCH, Block, Proposals, State, adapt, count
from hyla.phylo.trees.topology import is_external, list_nodes, parent_of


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
def _stretch(state: State, block: Block, factor: float) -> float:
    tree = state.tree
    for slot in range(block.first_set * tree.slots, block.last_set * tree.slots):
        state.saved_lengths[slot] = tree.lengths[slot]
        tree.lengths[slot] *= factor
    return (tree.nodes - 2) * math.log(factor)  # every branch but one


@helper
def _end_stretch(state: State, block: Block, accepted: bool) -> None:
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
def _record_tree(state: State, draw: int, parents: Ints, lengths: Floats) -> None:
    tree = state.tree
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
        weigh_stone(state, proposals)
        if state.step % schedule.thin == 0 and draw < len(values):
            record_values(state, proposals, draw, values)
            _record_tree(state, draw, parents, lengths)
            draw += 1
