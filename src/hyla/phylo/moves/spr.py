"""Subtree pruning and regrafting (SPR) at the focal edge u->v. Dated trees share its weights of places."""

import math

from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.compiled.structs import call
from hyla.phylo.likelihood.evaluation import join, send, send_from
from hyla.phylo.moves.attempts import chance_to_try, note_outcome, spr_situation
from hyla.phylo.sampler.log_prior import branch_prior
from hyla.phylo.sampler.state import MOST_STEPS, ROGUE_SPR, SPR, Proposals, State, accepts, count
from hyla.phylo.trees.constraint_bits import allows
from hyla.phylo.trees.plateaus import find_plateaus
from hyla.phylo.trees.topology import (
    SPARE_SLOTS,
    Topology,
    behind,
    link,
    list_nodes,
    parent_of,
    shuffled_halves,
)

_FLOOR = 1e-13  # No place has less than this share of the best one's weight.
_HOPELESS = 1e-3  # A rogue is tried less if all other places have under this share of its own one's weight.
# An NNI reaches the adjacent places for less, so an SPR gives them only this share of their weight.
_ADJACENT = 0.03
# The spare slots hold the lengths of these three branches.
_MERGED, _NEAR, _FAR = range(SPARE_SLOTS)


@helper
def _count_costs(state: State, far_side: int) -> None:
    """Fill `costs` with the steps of parsimony that regrafting above each node beyond v would take."""
    tree = state.tree
    for place in range(far_side, tree.listed):
        tree.costs[tree.order[place]] = 0.0
    for number in range(state.guide_count):
        call(state.guides[2 * number], (state.guides[2 * number + 1], state.tree, far_side))


@helper
def renew_parsimony(state: State) -> None:
    """Bring every node's sets of states up to date, before some nodes become ends."""
    list_nodes(state.tree)
    _count_costs(state, state.tree.listed)


@helper
def is_regraft_due(state: State) -> bool:
    """An SPR weighs every place that it could reach, so where those are many it is tried less."""
    share = min(state.mix.spr_taxa / (state.tree.confined_to or state.tree.taxa), 1.0)
    return uniform(state.stream) < state.mix.spr * (share if state.step > state.schedule.search else 1.0)


@helper
def _weigh_places(state: State, far_side: int) -> None:
    """Fill `costs` with the weight of regrafting above each node beyond v, and fill `plateaus`."""
    tree, least, weights = state.tree, math.inf, state.step_weights
    _count_costs(state, far_side)
    for place in range(far_side + 1, tree.listed):
        node = tree.order[place]
        least, tree.plateaus[node] = min(least, tree.costs[node]), node
    if state.has_rogue:
        find_plateaus(tree, far_side)
    # A hot chain is guided less, but never not at all. The floor keeps every place within reach.
    guidance = state.mix.rogue_guidance if state.has_rogue else state.mix.guidance
    factor = math.exp(-guidance * max(state.heat, 0.25))
    for steps in range(1, MOST_STEPS):
        weights[steps] = max(weights[steps - 1] * factor, _FLOOR)
    for place in range(far_side + 1, tree.listed):
        node = tree.order[place]
        tree.costs[node] = weights[min(int(tree.costs[node] - least), MOST_STEPS - 1)]


@helper
def _upper_end(tree: Topology, node: int) -> int:
    """The upper end of the branch above a node, if v were taken out."""
    stem, parent = tree.across[tree.focus], parent_of(tree, node)
    if parent != stem >> 2:
        return parent
    left, right = behind(tree, stem)
    return left + right - node


@helper
def _weight_from(tree: Topology, here: int, here_end: int, there: int) -> float:
    if tree.plateaus[there] == tree.plateaus[here]:
        return 0.0
    end = _upper_end(tree, there)
    is_adjacent = (end == here) | (end == here_end) | (there == here_end)
    return tree.costs[there] * (_ADJACENT if is_adjacent else 1.0)


@helper
def _weight_of_leaving(tree: Topology, far_side: int, here: int) -> float:
    total, here_end = 0.0, _upper_end(tree, here)
    for place in range(far_side + 1, tree.listed):
        total += _weight_from(tree, here, here_end, tree.order[place])
    return total


@helper
def _choose_place(state: State, far_side: int, current: int, leaving: float) -> int:
    tree = state.tree
    remaining = uniform(state.stream) * leaving
    chosen, current_end = current, _upper_end(tree, current)
    for place in range(far_side + 1, tree.listed):
        weight = _weight_from(tree, current, current_end, tree.order[place])
        if weight > 0.0 and remaining >= 0.0:
            chosen = tree.order[place]
            remaining -= weight
    return chosen


@helper
def log_choice_ratio(staying: float, leaving: float, arriving: float, leaving_again: float) -> float:
    """The chance of choosing the way back over that of the way there. Both prune to the same tree."""
    return math.log((staying / leaving_again) / (arriving / leaving))


@helper
def chance_to_regraft(state: State, proposals: Proposals, staying: float, leaving: float) -> float:
    if state.has_rogue:
        return min(leaving / (_HOPELESS * staying), 1.0)
    return chance_to_try(state, proposals, spr_situation(staying, leaving))


@helper
def log_regraft_ratio(
    state: State, proposals: Proposals, staying: float, leaving: float, arriving: float, leaving_again: float
) -> float:
    """The log Hastings ratio of trying an SPR and choosing its place, from the weights at both ends."""
    chance = chance_to_regraft(state, proposals, staying, leaving)
    chance_back = chance_to_regraft(state, proposals, arriving, leaving_again)
    return math.log(chance_back / chance) + log_choice_ratio(staying, leaving, arriving, leaving_again)


@helper
def _carry(state: State, steps: int, start: int, keep: bool) -> None:
    """Send messages along `path`, from where v was to the two sides of where it goes.

    They go to the two spare messages or, to `keep` them, to their nodes.
    """
    tree, path, affected, spare = state.tree, state.path, state.everything.affected, 4 * state.tree.nodes
    carried = start if keep else tree.nodes
    send_from(state, affected, tree.inward[start], carried, spare + _MERGED)
    for step in range(steps, 0, -1):
        node, onward = path[step], path[step - 1]
        left, right = behind(tree, tree.inward[node])
        target = node if keep else tree.nodes
        slot = spare + _NEAR if step == 1 else tree.inward[onward]
        send(state, affected, target, carried, right if left == onward else left, slot)
        carried = target
    send_from(state, affected, tree.inward[path[0]], path[0] if keep else tree.nodes + 1, spare + _FAR)


@helper
def _propose_lengths(state: State, ahead_end: int, back_end: int, far_end: int) -> float:
    """Fill the spare slots, and return the log ratio of priors and Jacobians.

    Either the two branches that v leaves merge, and the one that it joins is cut at a uniform point; or v
    takes along its branch that lies on the way, and no length changes. Each kind is its own way back.
    """
    tree, stem, near_end = state.tree, state.tree.across[state.tree.focus], state.tree.across[far_end]
    is_merging, share, log_ratio = uniform(state.stream) < 0.5, uniform(state.stream), 0.0
    for lengths in range(tree.sets):
        first = lengths * tree.slots
        ahead, back = tree.lengths[first + ahead_end], tree.lengths[first + back_end]
        cut = tree.lengths[first + far_end]
        merged, near, far = back, ahead, cut
        if is_merging:
            merged, near, far = ahead + back, cut * share, cut - cut * share
            log_ratio += math.log(cut / merged)
        spare = first + 4 * tree.nodes
        tree.lengths[spare + _MERGED] = merged
        tree.lengths[spare + _NEAR], tree.lengths[spare + _FAR] = near, far
        log_ratio += (
            branch_prior(state, lengths, ahead_end, back_end, merged)
            + branch_prior(state, lengths, stem, near_end, near)
            + branch_prior(state, lengths, stem, far_end, far)
            - branch_prior(state, lengths, stem, ahead_end, ahead)
            - branch_prior(state, lengths, stem, back_end, back)
            - branch_prior(state, lengths, near_end, far_end, cut)
        )
    return log_ratio


@helper
def _regraft(state: State, chosen: int, log_ratio: float) -> bool:
    """v, with the subtree behind u, moves to the branch above `chosen`."""
    tree, path = state.tree, state.path
    stem = tree.across[tree.focus]
    left, right = behind(tree, stem)
    steps, path[0] = 0, chosen
    while path[steps] != left and path[steps] != right:
        path[steps + 1] = parent_of(tree, path[steps])
        steps += 1
    start = right if path[steps] == left else left

    ahead_end, back_end, far_end = tree.inward[path[steps]], tree.inward[start], tree.inward[chosen]
    near_end, spare, affected = tree.across[far_end], 4 * tree.nodes, state.everything.affected
    first, second = shuffled_halves(tree, state.stream, stem)
    if not allows(state.constraints, tree, ((ahead_end, back_end), (first, near_end), (second, far_end))):
        return False
    log_ratio += _propose_lengths(state, ahead_end, back_end, far_end)
    a, b = behind(tree, tree.focus)
    _carry(state, steps, start, False)
    if not accepts(state, affected, join(state, affected, a, b, tree.nodes, tree.nodes + 1, stem), log_ratio):
        return False

    _carry(state, steps, start, True)
    link(tree, ahead_end, back_end, spare + _MERGED)
    link(tree, first, near_end, spare + _NEAR)
    link(tree, second, far_end, spare + _FAR)
    return True


@helper
def list_places(state: State, is_rogue: bool) -> int:
    """List and weigh the places, and return v's place in the list. They hold until an SPR succeeds.

    On the climb from a random tree most subtrees are misplaced, so half are then taken for rogues.
    """
    state.has_rogue = is_rogue or (state.step <= state.schedule.search and uniform(state.stream) < 0.5)
    far_side = list_nodes(state.tree)
    _weigh_places(state, far_side)
    return far_side


@helper
def note_regraft(state: State, proposals: Proposals, situation: int, accepted: bool) -> bool:
    count(state, proposals, ROGUE_SPR if state.has_rogue else SPR, accepted)
    if not state.has_rogue:
        note_outcome(state, proposals, situation, accepted)
    return accepted


@helper
def try_regraft(state: State, proposals: Proposals, far_side: int) -> bool:
    """SPR guided by parsimony (Zhang, Huelsenbeck and Ronquist 2020). `far_side` is from `list_places`."""
    tree = state.tree
    left, right = behind(tree, tree.across[tree.focus])
    tree.costs[right] = 0.0  # `left` stands for staying.
    staying, leaving = tree.costs[left], _weight_of_leaving(tree, far_side, left)
    if not leaving:
        return False
    situation = spr_situation(staying, leaving)
    if uniform(state.stream) >= chance_to_regraft(state, proposals, staying, leaving):
        return False
    chosen = _choose_place(state, far_side, left, leaving)
    arriving, leaving_again = tree.costs[chosen], _weight_of_leaving(tree, far_side, chosen)
    log_ratio = log_regraft_ratio(state, proposals, staying, leaving, arriving, leaving_again)
    return note_regraft(state, proposals, situation, _regraft(state, chosen, log_ratio))


@helper
def can_regraft(tree: Topology) -> bool:
    """Whether there is another branch for v to move to."""
    stem = tree.across[tree.focus]
    if tree.is_end[stem >> 2]:
        return False
    left, right = behind(tree, stem)
    return not (tree.is_end[left] and tree.is_end[right])
