"""A jump from one known resolution of a region to another, however poor the trees between them.

Höhna and Drummond (2012) propose topologies by how often they were met. Here the branch lengths go along:
each keeps its distance, in the cube root, from the mean that it has in the resolution. Branches that both
resolutions have stay themselves, and the others are paired in order, so the way back undoes the way there.
"""

import math

from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.likelihood.evaluation import focal_gain, send_from
from hyla.phylo.parameters.table import TREE_LENGTH
from hyla.phylo.regions.clades import list_clades
from hyla.phylo.regions.plan import RegionPlan
from hyla.phylo.sampler.log_prior import branch_prior, tree_length_prior
from hyla.phylo.sampler.state import REGION_JUMP, Proposals, State, accepts, count
from hyla.phylo.trees.constraint_bits import keeps_constraints


@helper
def _choose(state: State, plan: RegionPlan, region: int, old: int) -> int:
    remaining, chosen = uniform(state.stream) * (1.0 - plan.weights[old]), old
    for number in range(plan.resolution_starts[region], plan.resolution_starts[region + 1]):
        if number != old and remaining >= 0.0:
            chosen, remaining = number, remaining - plan.weights[number]
    return chosen


@helper
def _place_of(plan: RegionPlan, resolution: int, key: int) -> int:
    """The place of a clade within a resolution, or -1 if it has none."""
    first = plan.clade_starts[resolution]
    low, high = first, plan.clade_starts[resolution + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if plan.keys[middle] > key else (low, middle)
    return low - first if plan.keys[low] == key else -1


@helper
def _pair_clades(state: State, plan: RegionPlan, old: int, new: int, size: int) -> None:
    """Give each new clade the node of an old one, and mark the nodes whose children will change."""
    clades, first, new_first, unpaired = state.clades, plan.clade_starts[old], plan.clade_starts[new], 0
    for place in range(size):
        node = clades.members[place]
        clades.old_nodes[_place_of(plan, old, clades.keys[node])] = node
    for place in range(size):
        source = _place_of(plan, old, plan.keys[new_first + place])
        if source < 0:
            while _place_of(plan, new, plan.keys[first + unpaired]) >= 0:
                unpaired += 1
            source, unpaired = unpaired, unpaired + 1
        clades.sources[place], clades.new_nodes[place] = source, clades.old_nodes[source]
    for place in range(1, size):
        before = clades.old_nodes[plan.above[first + clades.sources[place]]]
        after = clades.new_nodes[plan.above[new_first + place]]
        if before != after:
            clades.has_changed[before] = clades.has_changed[after] = 1


@helper
def _copy_links(state: State, size: int, is_back: bool) -> None:
    """Save the half-edges of the region's nodes and the one above it, or bring them back."""
    tree, clades = state.tree, state.clades
    across, to_across = (clades.saved_across, tree.across) if is_back else (tree.across, clades.saved_across)
    lengths = state.saved_lengths if is_back else tree.lengths
    to_lengths = tree.lengths if is_back else state.saved_lengths
    for place in range(size + 1):
        node = clades.members[place] if place < size else tree.focus >> 2
        for half in range(4 * node, 4 * node + 3):
            to_across[half] = across[half]
            for first in range(0, tree.sets * tree.slots, tree.slots):
                to_lengths[first + half] = lengths[first + half]


@helper
def _up_half(state: State, node: int) -> int:
    return state.clades.up[node] if state.tree.is_end[node] else 4 * node


@helper
def _relink(state: State, plan: RegionPlan, new: int, size: int) -> None:
    """A fair coin gives each node's cyclic order, as the target has them."""
    tree, clades = state.tree, state.clades
    for place in range(size):
        node, upper = clades.new_nodes[place], tree.focus
        if place:
            parent = clades.new_nodes[plan.above[plan.clade_starts[new] + place]]
            upper = clades.next_halves[parent]
            clades.next_halves[parent] ^= 3
        if not tree.is_end[node]:
            clades.next_halves[node] = 4 * node + (1 if uniform(state.stream) < 0.5 else 2)
        tree.across[upper], tree.across[_up_half(state, node)] = _up_half(state, node), upper


@helper
def _shift_lengths(state: State, plan: RegionPlan, old: int, new: int, size: int, lengths: int) -> float:
    """Shift one set of lengths, and its tree length. Returns the log ratio of priors and Jacobians."""
    tree, clades, first, row = state.tree, state.clades, lengths * state.tree.slots, TREE_LENGTH + lengths
    log_ratio = -tree_length_prior(state, lengths, state.values[row])
    for place in range(size):
        node, half = clades.new_nodes[place], _up_half(state, clades.new_nodes[place])
        before = after = state.saved_lengths[first + clades.up[node]]
        shift = plan.centres[(plan.clade_starts[new] + place) * tree.sets + lengths]
        shift -= plan.centres[(plan.clade_starts[old] + clades.sources[place]) * tree.sets + lengths]
        if shift:
            root = before ** (1.0 / 3.0)
            if root + shift <= 0.0:
                return -math.inf
            after, clades.has_changed[node] = (root + shift) ** 3, 1
            log_ratio += 2.0 * math.log1p(shift / root)
            log_ratio += branch_prior(state, lengths, half, tree.across[half], after)
            log_ratio -= branch_prior(state, lengths, half, tree.across[half], before)
        tree.lengths[first + half] = tree.lengths[first + tree.across[half]] = after
        state.values[row] += after - before
    return log_ratio + tree_length_prior(state, lengths, state.values[row])


@helper
def _send_changed(state: State) -> None:
    """Bring the messages in line with the region as it now is."""
    tree, clades = state.tree, state.clades
    size = list_clades(tree, clades, tree.focus)
    for place in range(size - 1, 0, -1):
        node = clades.members[place]
        if clades.has_changed[node]:
            send_from(state, state.everything.affected, clades.up[node], node, clades.up[node])
            clades.has_changed[tree.across[clades.up[node]] >> 2] = 1


@helper
def jump_resolutions(state: State, proposals: Proposals, region: int, old: int) -> None:
    """A proposal overwrites messages, which are restored at the end if the last one failed."""
    tree, clades, plan, affected = state.tree, state.clades, proposals.regions, state.everything.affected
    size, is_stale = plan.clade_starts[old + 1] - plan.clade_starts[old], False
    for _ in range(plan.jumps[region]):
        new = _choose(state, plan, region, old)
        weight, new_weight = plan.weights[old], plan.weights[new]
        log_ratio = math.log(weight * (1.0 - weight) / (new_weight * (1.0 - new_weight)))
        _pair_clades(state, plan, old, new, size)
        _copy_links(state, size, False)
        _relink(state, plan, new, size)
        for lengths in range(tree.sets):
            state.saved_values[TREE_LENGTH + lengths] = state.values[TREE_LENGTH + lengths]
            log_ratio += _shift_lengths(state, plan, old, new, size, lengths)

        accepted = False
        if log_ratio > -math.inf and keeps_constraints(state.constraints, tree):
            _send_changed(state)
            accepted = accepts(state, affected, focal_gain(state, affected, tree.focus), log_ratio)
            is_stale = not accepted
        if accepted:
            old = new
        else:
            _copy_links(state, size, True)
            list_clades(tree, clades, tree.focus)
            for lengths in range(tree.sets):
                state.values[TREE_LENGTH + lengths] = state.saved_values[TREE_LENGTH + lengths]
        count(state, proposals, REGION_JUMP, accepted)
    if is_stale:
        _send_changed(state)
    for place in range(size):
        clades.has_changed[clades.members[place]] = 0
