"""The sweep of a dated tree: which moves it makes at each step, and what it records."""

import math

from hyla.core.jit import helper, kernel
from hyla.core.stream import uniform
from hyla.phylo.clocks import rates as clocks
from hyla.phylo.dating.model import HEIGHT, LENGTH, NODE_AGE
from hyla.phylo.likelihood import stale_messages
from hyla.phylo.likelihood.categories import take_up_form
from hyla.phylo.moves.dated import changes
from hyla.phylo.moves.dated.clusters import shift_cluster
from hyla.phylo.moves.dated.nodes import change_rate, first_scaler_width, slide_age
from hyla.phylo.moves.dated.scaling import apply_scaler, try_scaler
from hyla.phylo.moves.dated.spr import try_regraft
from hyla.phylo.moves.dated.topology import can_be_ancestor, toggle_ancestor, try_interchange, turn
from hyla.phylo.moves.parameters import block_changer
from hyla.phylo.moves.spr import is_regraft_due, list_places
from hyla.phylo.parameters.table import TREE_LENGTH
from hyla.phylo.regions.visits import region_visitor
from hyla.phylo.sampler.dated.state import DatedState, has_free_age
from hyla.phylo.sampler.state import CompiledBlock, Proposals
from hyla.phylo.sampler.sweep import Draws, note_history, record_values, sweeper
from hyla.phylo.sampler.tuning import BINS
from hyla.phylo.trees.rooted import focal_node, is_tip, list_clade, origin_of, parent, root_of
from hyla.phylo.trees.time_tree import duration
from hyla.phylo.trees.topology import list_nodes, onward

# At a visit, a scaler of clades touches this many nodes on average: if it needs the likelihood, and if not.
# These are a judgement, which keeps the cost of a step the same in a tree of any size.
_CLADE_WORK = (4.0, 16.0)


@helper
def _scale_clade(state: DatedState, proposals: Proposals, node: int) -> None:
    """A larger clade costs more, and is tried that much less often."""
    for number in range(1, state.scaler_count):
        scaler = state.scalers[number]
        if not scaler.tries:
            most = int(_CLADE_WORK[scaler.keeps_lengths] / uniform(state.stream))
            size = list_clade(state.tree, node, state.clade, most)
            if 3 < size <= most:
                width = first_scaler_width(state) + number * BINS + int(math.log2(size))
                try_scaler(state, proposals, scaler, node, width)


@helper
def _on_the_way_down(state: DatedState, proposals: Proposals, node: int) -> None:
    tree, mix = state.tree, state.mix
    if not is_tip(tree, node):
        if uniform(state.stream) < 0.5:
            turn(state, node)
        is_inner = not (tree.is_end[node] or tree.is_end[parent(tree, node)])
        if is_inner and not state.is_locked[node] and uniform(state.stream) < mix.nni:
            try_interchange(state, proposals, node)
        if node != root_of(tree) and not tree.confined_to:
            _scale_clade(state, proposals, node)
        for _ in range(mix.clusters if has_free_age(state, node) else 0):
            shift_cluster(state, proposals, node)
    for clock in range(0 if node == root_of(tree) else tree.sets):
        if clocks.has_rate(state, clock, node):
            change_rate(state, proposals, clock, node)


@helper
def _on_the_way_up(state: DatedState, proposals: Proposals, node: int) -> None:
    if not state.tree.is_end[parent(state.tree, node)] and is_regraft_due(state):
        try_regraft(state, proposals, list_places(state, False))
    if has_free_age(state, node):
        slide_age(state, proposals, node, False)


@helper
def _change_tree(state: DatedState, proposals: Proposals) -> None:
    """Whether a move falls due here depends on nothing that the move changes."""
    stale_messages.turn_focus(state, onward(state.tree, state.tree.across[state.tree.focus]))
    node, is_rising = focal_node(state.tree)
    if is_rising:
        _on_the_way_up(state, proposals, node)
    else:
        _on_the_way_down(state, proposals, node)
    if can_be_ancestor(state, node):
        toggle_ancestor(state, proposals, node)
    if has_free_age(state, node):
        if state.clocks.is_independent:
            slide_age(state, proposals, node, True)
        elif not is_rising:
            slide_age(state, proposals, node, False)


@helper
def _change_whole_tree(state: DatedState, proposals: Proposals) -> None:
    _change_tree(state, proposals)
    for number in range(1, 0 if state.step % state.mix.scaler_period else state.scaler_count):
        scaler, width = state.scalers[number], first_scaler_width(state) + number * BINS
        for _ in range(scaler.tries):
            try_scaler(state, proposals, scaler, root_of(state.tree), width)


@helper
def _stretch(state: DatedState, block: CompiledBlock, factor: float) -> float:
    log_ratio = apply_scaler(state, state.scalers[0], root_of(state.tree), math.log(factor))
    log_ratio += changes.prior_gain(state) - math.log(factor)
    changes.renew_lengths(state)
    return log_ratio


@helper
def _end_stretch(state: DatedState, block: CompiledBlock, accepted: bool) -> None:
    changes.end_move(state, accepted)


_change_block = block_changer(_stretch, _end_stretch)


@helper
def _mean_tree_length(state: DatedState) -> float:
    tree, total = state.tree, 0.0
    for slot in range(tree.sets * tree.slots):
        total += tree.lengths[slot]
    return total / (2.0 * tree.sets)


@helper
def _update_messages(state: DatedState) -> None:
    for clock in range(state.tree.sets):
        stale_messages.update_messages(state, clock)


@helper
def _change_parameters(state: DatedState, proposals: Proposals) -> None:
    state.values[TREE_LENGTH], is_exact = _mean_tree_length(state), True
    # The blocks keep the messages right by themselves, so a stretch must not set any aside.
    stale_messages.mark_all(state, True)
    for number in range(state.block_count):
        block = state.blocks[number]
        _change_block(state, block, proposals)
        is_exact &= block.first_rate == block.last_rate
    # Where shares of the rate were moved, the other subsets' messages are right only up to rounding.
    stale_messages.mark_all(state, not is_exact)
    note_history(state, proposals)


@helper
def _derived(state: DatedState, what: int, node: int) -> float:
    tree, nodes, rate = state.tree, state.nodes, state.values[state.clocks.rate]
    if what in (NODE_AGE, HEIGHT):
        return nodes.ages[node] * (rate if what == HEIGHT else 1.0)
    time = fossils = ancestors = 0.0
    for each in range(tree.nodes):
        if each != origin_of(tree) and each != root_of(tree):
            time += duration(state, each)
            fossils += 1.0 if is_tip(tree, each) and nodes.ages[each] > 0.0 else 0.0
            ancestors += nodes.is_ancestor[each]
    return rate * time if what == LENGTH else ancestors / fossils


@helper
def _record(state: DatedState, proposals: Proposals, draw: int, draws: Draws) -> None:
    """A draw leaves the origin out, so the numbers of the inner nodes are one less."""
    values, parents, lengths, ages, rates = draws
    tree, nodes, origin = state.tree, state.nodes, origin_of(state.tree)
    for number in range(state.derived_count):
        derived = state.derived[number]
        state.values[derived.row] = _derived(state, derived.quantity, derived.node)
    record_values(state, proposals, draw, values, state.tree_prior.constant)
    values[draw, 1] += state.shared_term
    for column in range(tree.nodes - 1):
        node = column if column < origin else column + 1
        is_root = node == root_of(tree)
        values[draw, 1] += nodes.age_terms[node] + nodes.rate_terms[node]
        parents[draw, column] = -1 if is_root else parent(tree, node) - 1
        lengths[draw, column] = 0.0 if is_root else duration(state, node)
        ages[draw, column] = nodes.ages[node]
        for clock in range(tree.sets if state.clocks.is_relaxed else 0):
            rate = 1.0
            if not is_root and clocks.has_rate(state, clock, node):
                rate = tree.lengths[clock * tree.slots + 4 * node] / clocks.strict_length(state, node)
            rates[draw, clock * (tree.nodes - 1) + column] = rate


@kernel
def recompute_all(state: DatedState, keeps_lengths: bool) -> None:
    """Work out all that follows from the ages, rates and parameters, at the start or from a checkpoint."""
    list_nodes(state.tree)
    stale_messages.mark_all(state, True)
    changes.touch_all(state, changes.OF_AGE | changes.OF_BRANCH)
    state.undo_log.has_new_prior = 1
    changes.prior_gain(state)
    if not keeps_lengths:
        changes.renew_lengths(state)
    changes.end_move(state, True)
    take_up_form(state)


@helper
def _no_jump(state: DatedState, proposals: Proposals, region: int, resolution: int) -> None:
    """No resolutions are planned for a dated tree."""


_visit_regions = region_visitor(stale_messages.turn_focus, _change_tree, _no_jump, try_regraft)
_take_steps = sweeper(_update_messages, _change_whole_tree, _visit_regions, _change_parameters, _record)


@kernel
def sweep(state: DatedState, proposals: Proposals, heat: float, steps: int, draws: Draws) -> None:
    _take_steps(state, proposals, heat, steps, draws)
