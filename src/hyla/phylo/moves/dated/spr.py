"""SPR on a dated tree, guided by parsimony, among the branches of the right age in one constrained clade.

The *stem* is the time from the subtree's top to its parent. It stays as it is (Höhna et al. 2008), or is
drawn with the new branch from a log-logistic distribution about the old one. That favours the ages that the
subtree's substitutions suit, and its long tails reach all others. A *scale* of 0 keeps the stem.
"""

import math

from hyla.core.jit import helper, inner_helper
from hyla.core.stream import uniform
from hyla.phylo.moves.attempts import spr_situation
from hyla.phylo.moves.dated.topology import can_be_ancestor, regraft
from hyla.phylo.moves.spr import chance_to_regraft, log_regraft_ratio, note_regraft
from hyla.phylo.sampler.dated.state import DatedState
from hyla.phylo.sampler.state import Proposals
from hyla.phylo.trees.rooted import focal_node, parent, sister
from hyla.phylo.trees.topology import Topology

_KEEPING = 0.25  # This share of the SPRs keep the stem. It is a judgement.


@inner_helper
def _below(tree: Topology, sender: int) -> int:
    """The lower node of the branch along which a node sends its message."""
    return sender if tree.inward[sender] & 3 == 0 else tree.across[tree.inward[sender]] >> 2


@inner_helper
def _stems(state: DatedState, node: int, place: int) -> tuple[float, float]:
    """The shortest and longest stems that reach the branch above `place`, without the node's parent."""
    tree, ages = state.tree, state.nodes.ages
    above = parent(tree, place)
    oldest = ages[parent(tree, above) if above == parent(tree, node) else above]
    return max(ages[place] - ages[node], 0.0), oldest - ages[node]


@inner_helper
def _mass(shortest: float, longest: float, scale: float) -> float:
    """The chance that a stem is drawn between these two."""
    return scale * (longest - shortest) / ((scale + shortest) * (scale + longest)) if scale else 1.0


@helper
def _scale(state: DatedState, stem: float) -> float:
    """A sampled ancestor has no stem, so the wait for a substitution is added."""
    return stem + 1.0 / (state.values[state.clocks.rate] * state.mix.sites)


@helper
def _list_branches(state: DatedState, node: int, far_side: int, keeps_stem: bool) -> int:
    """List in `clade` the senders of the branches that the subtree can reach, and their stems in `stems`."""
    tree, ages, locked_above = state.tree, state.nodes.ages, state.locked_above
    joint, size = parent(tree, node), 0
    stem = ages[joint] - ages[node]
    for far in range(far_side + 1, tree.listed):
        place = _below(tree, tree.order[far])
        shortest, longest = _stems(state, node, place)
        is_in_time = (ages[place] < ages[joint]) & (stem < longest) if keeps_stem else shortest < longest
        is_open = (locked_above[place] == locked_above[joint]) & (state.nodes.is_ancestor[place] == 0)
        state.clade[size] = tree.order[far]
        state.stems[2 * size], state.stems[2 * size + 1] = shortest, longest
        size += 1 if is_in_time & is_open & (place != joint) else 0
    return size


@inner_helper
def _weight_from(state: DatedState, sender: int, entry: int, scale: float) -> float:
    tree, other = state.tree, state.clade[entry]
    weight = tree.costs[other] * _mass(state.stems[2 * entry], state.stems[2 * entry + 1], scale)
    return weight if tree.plateaus[other] != tree.plateaus[sender] else 0.0


@helper
def _weight_of_leaving(state: DatedState, size: int, sender: int, scale: float) -> float:
    total = 0.0
    for entry in range(size):
        total += _weight_from(state, sender, entry, scale)
    return total


@helper
def _choose_branch(state: DatedState, size: int, old: int, scale: float, leaving: float) -> int:
    remaining, chosen = uniform(state.stream) * leaving, old
    for entry in range(size):
        weight = _weight_from(state, old, entry, scale)
        if weight > 0.0 and remaining >= 0.0:
            chosen, remaining = state.clade[entry], remaining - weight
    return chosen


@helper
def _chance_as_ancestor(state: DatedState, node: int, place: int) -> float:
    return 0.5 if can_be_ancestor(state, node) and state.nodes.ages[place] < state.nodes.ages[node] else 0.0


@helper
def _draw_stem(state: DatedState, node: int, place: int, scale: float) -> float:
    if uniform(state.stream) < _chance_as_ancestor(state, node, place):
        return 0.0
    shortest, longest = _stems(state, node, place)
    mass = uniform(state.stream) * _mass(shortest, longest, scale)
    return shortest + mass * (scale + shortest) ** 2 / (scale - mass * (scale + shortest))


@helper
def _log_landing(state: DatedState, node: int, place: int, stem: float, scale: float) -> float:
    """The log density of a stem on this branch, times the branch's mass."""
    (shortest, longest), chance = _stems(state, node, place), _chance_as_ancestor(state, node, place)
    density = scale / (scale + stem) ** 2
    return math.log((1.0 - chance) * density if stem else chance * _mass(shortest, longest, scale))


@helper
def try_regraft(state: DatedState, proposals: Proposals, far_side: int) -> bool:
    """The focal node is pruned with its parent. `far_side` is from `list_places`."""
    tree, ages, node = state.tree, state.nodes.ages, focal_node(state.tree)[0]
    joint, old, keeps_stem = parent(tree, node), sister(tree, node), uniform(state.stream) < _KEEPING
    if state.is_locked[joint] or state.nodes.is_ancestor[old]:
        return False
    size, stem = _list_branches(state, node, far_side, keeps_stem), ages[joint] - ages[node]
    scale = 0.0 if keeps_stem else _scale(state, stem)
    staying, leaving = tree.costs[old], _weight_of_leaving(state, size, old, scale)
    if not leaving:
        return False
    situation = spr_situation(staying, leaving)
    if uniform(state.stream) >= chance_to_regraft(state, proposals, staying, leaving):
        return False
    sender = _choose_branch(state, size, old, scale, leaving)
    new, age, as_ancestor, log_ratio = _below(tree, sender), ages[joint], not stem, 0.0
    if not keeps_stem:
        new_stem = _draw_stem(state, node, new, scale)
        age, as_ancestor = ages[node] + new_stem, not new_stem
        log_ratio -= _log_landing(state, node, new, new_stem, scale)
        scale = _scale(state, new_stem)
        log_ratio += _log_landing(state, node, old, stem, scale)
    arriving, leaving_again = tree.costs[sender], _weight_of_leaving(state, size, sender, scale)
    log_ratio += log_regraft_ratio(state, proposals, staying, leaving, arriving, leaving_again)
    return note_regraft(state, proposals, situation, regraft(state, node, new, age, as_ancestor, log_ratio))
