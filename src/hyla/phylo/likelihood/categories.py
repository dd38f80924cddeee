"""Each site's category is drawn from its posterior, and the tree is then moved given those categories.

That is data augmentation, and is exact. With many taxa the whole tree all but settles a site's category, so
the moves of any one part mix nearly as well as before, at a fraction of the cost. The parameters would not:
they are moved in the mixed form, with the categories summed out, and the categories are then drawn afresh
(van Dyk and Park 2008). A heated likelihood is no mixture, so only an unheated chain assigns its sites.
"""

import numpy as np

from hyla.core.jit import helper, kernel
from hyla.core.stream import next_word, uniform
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES
from hyla.phylo.compiled.structs import call
from hyla.phylo.likelihood.compiled_shard import CompiledShard
from hyla.phylo.likelihood.evaluation import call_across, focal_ends, recomputed_gain
from hyla.phylo.likelihood.lanes import assign_lanes
from hyla.phylo.sampler.state import State, keep_proposed


@helper
def _draw_counts(shard: CompiledShard) -> None:
    """A site that falls in the invariable class is counted nowhere, since the tree does not bear on it."""
    process, patterns = shard.process, shard.lanes.pattern_count
    shares, weights = simd.scalars(process.shares), simd.scalars(shard.mixed_weights)
    completed_shares = simd.scalars(process.completed_shares)
    for place in range(process.categories * patterns):
        shard.counts[place] = 0
    for pattern in range(patterns):
        first = pattern // LANES * process.categories * LANES + pattern % LANES
        for _ in range(int(weights[pattern])):
            chance, category = uniform(shard.stream), 0
            while category < process.categories and chance >= shares[first + category * LANES]:
                category += 1
            if category < process.categories:
                share = completed_shares[first + category * LANES]
                is_completed = share > 0.0 and uniform(shard.stream) < share
                shown = process.completed_by[pattern] if is_completed else pattern
                shard.counts[category * patterns + shown] += 1


@helper
def _point_at_form(state: State, is_assigned: bool) -> None:
    whole, state.is_assigned = state.everything.affected, is_assigned
    for number in range(whole.count):
        shard = whole.shards[number]
        if shard.assigned:
            shard.messages = shard.assigned if is_assigned else shard.mixed


@helper
def take_up_form(state: State) -> None:
    """Work out the messages and the likelihood in the form that `is_assigned` and the counts give."""
    whole = state.everything.affected
    for number in range(whole.count if state.is_assigned else 0):
        shard = whole.shards[number]
        if shard.assigned:
            assign_lanes(shard.lanes, shard.counts, shard.process.categories)
            call(shard.lay_out, (shard.assigned,))
    _point_at_form(state, bool(state.is_assigned))
    recomputed_gain(state, whole)
    keep_proposed(state, whole)


@helper
def assign_categories(state: State) -> None:
    """The messages must be up to date. Each shard draws from its own stream, as one thread alone has it."""
    tree, whole = state.tree, state.everything.affected
    for number in range(whole.count):
        shard = whole.shards[number]
        for word in range(4):
            shard.stream[word] = next_word(state.stream) | np.uint64(word == 0)
        if shard.assigned:
            call_across(state, shard, shard.weigh, focal_ends(state), tree.focus)
            _draw_counts(shard)
    state.is_assigned, state.keeps_only_ends = 1, 0
    take_up_form(state)


@helper
def sum_out_categories(state: State, keeps_only_ends: bool) -> None:
    lacks_messages, state.keeps_only_ends = state.keeps_only_ends, keeps_only_ends
    if state.is_assigned:
        state.is_assigned = 0
        take_up_form(state)
    elif lacks_messages:
        recomputed_gain(state, state.everything.affected)


@helper
def mixed_log_likelihood(state: State) -> float:
    """The likelihood with the categories summed out. It leaves the chain as it is."""
    if not state.is_assigned:
        return state.log_likelihood
    whole, total = state.everything.affected, 0.0
    _point_at_form(state, False)
    state.keeps_only_ends = 1
    recomputed_gain(state, whole)
    state.keeps_only_ends = 0
    for number in range(whole.count):
        total += whole.shards[number].proposed
    _point_at_form(state, True)
    recomputed_gain(state, whole)
    return total


@kernel
def recompute(state: State) -> None:
    take_up_form(state)


@kernel
def log_likelihood_of(state: State) -> float:
    return mixed_log_likelihood(state)
