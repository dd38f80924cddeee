"""The loop of a dated chain: walk the focus round the tree, and make the moves that fall due."""

import math

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, kernel
from hyla.core.stream import uniform
from hyla.phylo.clocks import rates as clocks
from hyla.phylo.dating.model import HEIGHT, LENGTH, NODE_AGE
from hyla.phylo.likelihood import stale_messages
from hyla.phylo.likelihood.evaluation import recomputed_gain
from hyla.phylo.moves.dated import changes
from hyla.phylo.moves.dated.nodes import change_rate, first_scaler_width, slide_age
from hyla.phylo.moves.dated.scaling import apply_scaler, try_scaler
from hyla.phylo.moves.dated.topology import (
    can_be_ancestor,
    toggle_ancestor,
    try_interchange,
    try_regraft,
    turn,
)
from hyla.phylo.moves.parameters import block_changer
from hyla.phylo.parameters.table import TREE_LENGTH
from hyla.phylo.sampler.dated.state import STRICT, DatedState, ancestor_at, duration
from hyla.phylo.sampler.records import note_history, record_values, weigh_stone
from hyla.phylo.sampler.state import Block, Proposals, take_on
from hyla.phylo.sampler.tuning import GRADES
from hyla.phylo.trees.rooted import focal_node, is_tip, list_clade, origin_of, parent, root_of
from hyla.phylo.trees.topology import NO_NODE, list_nodes

# The nodes that a scaler of clades touches at a visit, on average: if it needs the likelihood, and if not.
_CLADE_WORK = (4.0, 16.0)


@helper
def _has_free_age(state: DatedState, node: int) -> bool:
    """The parent of a sampled ancestor moves with it, and not by itself."""
    return not state.tree_prior.is_fixed[node] and ancestor_at(state, node) == NO_NODE


@helper
def _scale_clade(state: DatedState, proposals: Proposals, node: int) -> None:
    """A larger clade costs more, and is tried that much less often."""
    size = list_clade(state.tree, node, state.clade)
    for number in range(1, state.scaler_count * (size > 3)):
        scaler = state.scalers[number]
        if not scaler.tries and uniform(state.stream) * size < _CLADE_WORK[scaler.keeps_lengths]:
            width = first_scaler_width(state) + number * GRADES + int(math.log2(size))
            try_scaler(state, proposals, scaler, node, width)


@helper
def _on_the_way_down(state: DatedState, proposals: Proposals, node: int) -> None:
    tree, schedule = state.tree, state.schedule
    if not is_tip(tree, node):
        if uniform(state.stream) < 0.5:
            turn(state, node)
        if not state.tree_prior.is_locked[node] and uniform(state.stream) < schedule.nni:
            try_interchange(state, proposals, node)
        if node != root_of(tree):
            _scale_clade(state, proposals, node)
    for clock in range(tree.sets * (node != root_of(tree))):
        if clocks.has_rate(state, clock, node):
            change_rate(state, proposals, clock, node)


@helper
def _on_the_way_up(state: DatedState, proposals: Proposals, node: int) -> None:
    if node != root_of(state.tree) and uniform(state.stream) < state.schedule.spr:
        try_regraft(state, proposals, node)
    if _has_free_age(state, node):
        slide_age(state, proposals, node, False)


@helper
def _change_tree(state: DatedState, proposals: Proposals) -> None:
    """Whether a move falls due here depends on nothing that the move changes."""
    node, is_rising = focal_node(state.tree)
    if is_rising:
        _on_the_way_up(state, proposals, node)
    else:
        _on_the_way_down(state, proposals, node)
    if can_be_ancestor(state, node):
        toggle_ancestor(state, proposals, node)
    if _has_free_age(state, node):
        if state.clocks.is_independent:
            slide_age(state, proposals, node, True)
        elif not is_rising:
            slide_age(state, proposals, node, False)


@helper
def _stretch(state: DatedState, block: Block, factor: float) -> float:
    log_ratio = apply_scaler(state, state.scalers[0], root_of(state.tree), math.log(factor))
    log_ratio += changes.prior_gain(state) - math.log(factor)
    changes.renew_lengths(state)
    return log_ratio


@helper
def _end_stretch(state: DatedState, block: Block, accepted: bool) -> None:
    changes.close(state, accepted)


_change_block = block_changer(_stretch, _end_stretch)


@helper
def _mean_tree_length(state: DatedState) -> float:
    tree, total = state.tree, 0.0
    for slot in range(tree.sets * tree.slots):
        total += tree.lengths[slot]
    return total / (2.0 * tree.sets)


@helper
def _change_parameters(state: DatedState, proposals: Proposals) -> None:
    for clock in range(state.tree.sets):
        stale_messages.mend(state, clock)
    state.values[TREE_LENGTH], is_exact = _mean_tree_length(state), True
    for number in range(state.block_count):
        block = state.blocks[number]
        _change_block(state, block, proposals)
        is_exact &= block.first_rate == block.last_rate
    # Where shares of the rate were moved, the other subsets' messages are right only up to rounding.
    stale_messages.mark_all(state, not is_exact)
    note_history(state, proposals)
    for number in range(1, state.scaler_count):
        scaler, width = state.scalers[number], first_scaler_width(state) + number * GRADES
        for _ in range(scaler.tries):
            try_scaler(state, proposals, scaler, root_of(state.tree), width)


@helper
def _derived(state: DatedState, what: int, node: int) -> float:
    tree, nodes, rate = state.tree, state.nodes, state.values[state.clocks.rate]
    if what in (NODE_AGE, HEIGHT):
        return nodes.ages[node] * (rate if what == HEIGHT else 1.0)
    time = fossils = ancestors = 0.0
    for each in range(tree.nodes):
        if each != origin_of(tree) and each != root_of(tree):
            time += duration(state, each)
            fossils += is_tip(tree, each) and nodes.ages[each] > 0.0
            ancestors += nodes.is_ancestor[each]
    return rate * time if what == LENGTH else ancestors / fossils


@helper
def _record(
    state: DatedState, draw: int, values: Floats, parents: Ints, lengths: Floats, ages: Floats, rates: Floats
) -> None:
    """Without the origin, so inner nodes' numbers are one less."""
    tree, nodes, origin = state.tree, state.nodes, origin_of(state.tree)
    values[draw, 1] += state.tree_prior.shared_term
    for column in range(tree.nodes - 1):
        node = column + (column >= origin)
        is_root = node == root_of(tree)
        values[draw, 1] += nodes.age_terms[node] + nodes.rate_terms[node]
        parents[draw, column] = -1 if is_root else parent(tree, node) - 1
        lengths[draw, column], ages[draw, column] = (
            0.0 if is_root else duration(state, node),
            nodes.ages[node],
        )
        for clock in range(tree.sets * state.clocks.is_relaxed):
            rate = 1.0
            if not (is_root or nodes.is_ancestor[node] or state.clocks.kinds[clock] == STRICT):
                rate = tree.lengths[clock * tree.slots + 4 * node] / clocks.strict_length(state, node)
            rates[draw, clock * (tree.nodes - 1) + column] = rate


@kernel
def take_stock(state: DatedState, keeps_lengths: bool) -> None:
    """Work out all that follows from the ages, rates and parameters, at the start or from a checkpoint."""
    list_nodes(state.tree)
    stale_messages.mark_all(state, True)
    changes.touch_all(state, changes.OF_AGE | changes.OF_BRANCH)
    state.journal.has_new_epochs = 1
    changes.prior_gain(state)
    if not keeps_lengths:
        changes.renew_lengths(state)
    changes.close(state, True)
    recomputed_gain(state, state.everything.reach)
    take_on(state, state.everything.reach)


@kernel
def sweep(
    state: DatedState,
    proposals: Proposals,
    heat: float,
    steps: int,
    values: Floats,
    parents: Ints,
    lengths: Floats,
    ages: Floats,
    rates: Floats,
) -> None:
    """Take steps, and put the draws that fall due in the arrays, unless these are empty."""
    schedule, derived = state.schedule, state.derived
    state.heat, draw = heat, 0
    for _ in range(steps):
        state.step += 1
        stale_messages.move_focus(state)
        _change_tree(state, proposals)
        if state.step % schedule.period == 0:
            _change_parameters(state, proposals)
        weigh_stone(state, proposals)
        if state.step % schedule.thin == 0 and draw < len(values):
            for first in range(0, 3 * state.derived_count, 3):
                state.values[derived[first + 1]] = _derived(state, derived[first], derived[first + 2])
            record_values(state, proposals, draw, values)
            _record(state, draw, values, parents, lengths, ages, rates)
            draw += 1
