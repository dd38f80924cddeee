"""The sweep of an unrooted tree: which moves it makes at each step, and what it records."""

import math

from hyla.core.jit import helper, kernel
from hyla.core.stream import uniform
from hyla.phylo.likelihood.evaluation import send_from
from hyla.phylo.moves.lengths import change_branch
from hyla.phylo.moves.nni import try_interchange
from hyla.phylo.moves.parameters import block_changer
from hyla.phylo.moves.region_jump import jump_resolutions
from hyla.phylo.moves.spr import can_regraft, is_regraft_due, list_places, try_regraft
from hyla.phylo.regions.visits import region_visitor
from hyla.phylo.sampler.log_prior import sum_branches
from hyla.phylo.sampler.state import ACCEPTANCE_GOAL, BRANCH, CompiledBlock, Proposals, State, adapt, count
from hyla.phylo.sampler.sweep import Draws, note_history, record_values, sweeper
from hyla.phylo.trees.topology import list_nodes, onward, parent_of

_WIDEST_CLIMB = 8.0  # From a new start, the steps in a length are up to this many times as wide.


@helper
def _turn_focus(state: State, half: int) -> None:
    """Move the focus from u->v to a half-edge of v."""
    tree = state.tree
    if half != tree.across[tree.focus]:
        send_from(state, state.everything.affected, tree.focus, tree.focus >> 2, tree.focus)
    tree.focus = half


@helper
def _change_tree(state: State, proposals: Proposals) -> None:
    """Whether a move falls due here depends on nothing that the move changes."""
    tree, mix = state.tree, state.mix
    _turn_focus(state, onward(tree, tree.across[tree.focus]))
    if is_regraft_due(state) and can_regraft(tree):
        try_regraft(state, proposals, list_places(state, False))
    is_inner = not (tree.is_end[tree.focus >> 2] or tree.is_end[tree.across[tree.focus] >> 2])
    if uniform(state.stream) < mix.nni and is_inner:
        try_interchange(state, proposals)
    is_climbing = state.step <= state.schedule.frozen_to
    for lengths in range(tree.sets if uniform(state.stream) < mix.branch or is_climbing else 0):
        widening = _WIDEST_CLIMB ** uniform(state.stream) if is_climbing else 1.0
        accepted = change_branch(state, lengths, widening * proposals.widths[lengths])
        count(state, proposals, BRANCH, accepted)
        if not is_climbing:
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


@helper
def _update_messages(state: State) -> None:
    """The moves of an unrooted tree leave them up to date."""


_visit_regions = region_visitor(_turn_focus, _change_tree, jump_resolutions, try_regraft)
_take_steps = sweeper(_update_messages, _change_tree, _visit_regions, _change_parameters, _record)


@kernel
def sweep(state: State, proposals: Proposals, heat: float, steps: int, draws: Draws) -> None:
    _take_steps(state, proposals, heat, steps, draws)
