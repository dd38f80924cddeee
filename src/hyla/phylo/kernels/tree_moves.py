"""Moves at the focal edge u->v. Each leaves the focus where it is, and returns whether it was accepted."""

import math

from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.kernels.density import (
    branch_prior,
    focal_likelihood,
    join,
    send,
    send_from,
    tree_length_prior,
)
from hyla.phylo.kernels.state import State, accepts, bactrian
from hyla.phylo.kernels.structs import call
from hyla.phylo.kernels.topology import Topology, behind, following, link, list_nodes, parent_of
from hyla.phylo.parameters import TREE_LENGTH

# How much one step of parsimony counts against a place, in the log of its weight, at heat 1.
_GUIDANCE = 1.5


@helper
def move_focus(state: State) -> None:
    """From u->v to v->w, where w follows u round v. At a tip, w is u."""
    tree = state.tree
    stem = tree.across[tree.focus]
    if stem >> 2 >= tree.taxa:
        send_from(state, tree.focus, tree.focus >> 2, tree.lengths[tree.focus])
    tree.focus = following(tree, stem)


@helper
def change_branch(state: State, width: float) -> bool:
    """A step in the cube root of the length, whose posterior is then near normal, and about as wide on a
    short branch as on a long one (Wilson and Hilferty 1931). So one width serves all branches."""
    tree = state.tree
    focus, stem = tree.focus, tree.across[tree.focus]
    old = tree.lengths[focus]
    old_root = old ** (1.0 / 3.0)
    new_root = abs(old_root + width * bactrian(state.stream))
    new = new_root**3
    old_sum = state.values[TREE_LENGTH]
    new_sum = old_sum - old + new
    log_ratio = (
        2.0 * math.log(new_root / old_root)
        + (branch_prior(state, focus, stem, new) - branch_prior(state, focus, stem, old))
        + (tree_length_prior(state, new_sum) - tree_length_prior(state, old_sum))
    )
    if not (log_ratio > -math.inf and accepts(state, focal_likelihood(state, new), log_ratio)):
        return False
    link(tree, focus, stem, new)
    state.values[TREE_LENGTH] = new_sum
    return True


@helper
def _shuffled_slots(state: State, half: int) -> tuple[int, int]:
    """The two other half-edges of an inner node, in the order that a fair coin gives."""
    first = following(state.tree, half)
    second = following(state.tree, first)
    return (first, second) if uniform(state.stream) < 0.5 else (second, first)


@helper
def interchange(state: State) -> bool:
    """NNI: a subtree at u and one at v, each with its branch, take each other's slots."""
    tree = state.tree
    near, near_other = _shuffled_slots(state, tree.focus)
    far, far_other = _shuffled_slots(state, tree.across[tree.focus])
    leaving, arriving = tree.across[near], tree.across[far]
    staying_near, staying_far = tree.across[near_other] >> 2, tree.across[far_other] >> 2
    proposed = join(state, arriving >> 2, staying_near, leaving >> 2, staying_far, tree.lengths[tree.focus])
    if not accepts(state, proposed, 0.0):
        return False
    link(tree, near, arriving, tree.lengths[arriving])
    link(tree, far, leaving, tree.lengths[leaving])
    return True


@helper
def _weigh_places(state: State, far_side: int, left: int, right: int) -> None:
    """Turn `costs` into the weight of regrafting above each node beyond v. `left` stands for staying."""
    tree = state.tree
    for node in range(tree.nodes):
        tree.costs[node] = 0.0
    for number in range(state.partition_count):
        partition = state.partitions[number]
        call(partition.add_regraft_costs, (partition.state_sets, tree, far_side))
    least = math.inf
    for place in range(far_side + 1, tree.nodes):
        least = min(least, tree.costs[tree.order[place]])
    # A hot chain is guided less, but never not at all. The floor keeps every place within reach.
    guidance = _GUIDANCE * max(state.heat, 0.25)
    for place in range(far_side + 1, tree.nodes):
        node = tree.order[place]
        tree.costs[node] = math.exp(max(guidance * (least - tree.costs[node]), -30.0))
    tree.costs[right] = 0.0


@helper
def _weight_except(tree: Topology, far_side: int, excluded: int) -> float:
    total = 0.0
    for place in range(far_side + 1, tree.nodes):
        if tree.order[place] != excluded:
            total += tree.costs[tree.order[place]]
    return total


@helper
def _choose_place(state: State, far_side: int, current: int) -> int:
    tree = state.tree
    remaining = uniform(state.stream) * _weight_except(tree, far_side, current)
    chosen = current
    for place in range(far_side + 1, tree.nodes):
        node = tree.order[place]
        if node != current and tree.costs[node] > 0.0 and remaining >= 0.0:
            chosen = node
            remaining -= tree.costs[node]
    return chosen


@helper
def log_choice_ratio(tree: Topology, far_side: int, current: int, chosen: int) -> float:
    """The chance of choosing the way back over that of the way there. Both prune to the same tree."""
    back = tree.costs[current] / _weight_except(tree, far_side, chosen)
    there = tree.costs[chosen] / _weight_except(tree, far_side, current)
    return math.log(back / there)


@helper
def _carry(state: State, steps: int, start: int, merged: float, near: float, far: float, keep: bool) -> None:
    """Send messages along `path`, from where v was to the two sides of where it goes.

    They go to the two spare messages or, to `keep` them, to their nodes.
    """
    tree, path = state.tree, state.path
    carried = start if keep else tree.nodes
    send_from(state, tree.inward[start], carried, merged)
    for step in range(steps, 0, -1):
        node, onward = path[step], path[step - 1]
        left, right = behind(tree, tree.inward[node])
        target = node if keep else tree.nodes
        length = near if step == 1 else tree.lengths[tree.inward[onward]]
        send(state, target, carried, right if left == onward else left, length)
        carried = target
    send_from(state, tree.inward[path[0]], path[0] if keep else tree.nodes + 1, far)


@helper
def regraft(state: State) -> bool:
    """SPR guided by parsimony (Zhang, Huelsenbeck and Ronquist 2020): v, with the subtree behind u, moves.

    Either the two branches that v leaves merge, and the one that it joins is cut at a uniform point; or v
    takes along its branch that lies on the way, and no length changes. Each kind is its own way back.
    """
    tree, path = state.tree, state.path
    stem = tree.across[tree.focus]
    left, right = behind(tree, stem)
    far_side = list_nodes(tree)
    _weigh_places(state, far_side, left, right)
    chosen = _choose_place(state, far_side, left)

    steps, path[0] = 0, chosen
    while path[steps] != left and path[steps] != right:
        path[steps + 1] = parent_of(tree, path[steps])
        steps += 1
    start = right if path[steps] == left else left

    left_end, right_end, far_end = tree.inward[left], tree.inward[right], tree.inward[chosen]
    near_end = tree.across[far_end]
    ahead, astern = tree.lengths[tree.inward[path[steps]]], tree.lengths[tree.inward[start]]
    cut = tree.lengths[far_end]
    if uniform(state.stream) < 0.5:
        merged, near = ahead + astern, cut * uniform(state.stream)
        far, log_jacobian = cut - near, math.log(cut / merged)
    else:
        merged, near, far, log_jacobian = astern, ahead, cut, 0.0
    log_ratio = (
        log_choice_ratio(tree, far_side, left, chosen)
        + log_jacobian
        + branch_prior(state, left_end, right_end, merged)
        + branch_prior(state, stem, near_end, near)
        + branch_prior(state, stem, far_end, far)
        - branch_prior(state, stem, left_end, tree.lengths[left_end])
        - branch_prior(state, stem, right_end, tree.lengths[right_end])
        - branch_prior(state, near_end, far_end, cut)
    )
    a, b = behind(tree, tree.focus)
    _carry(state, steps, start, merged, near, far, False)
    if not accepts(state, join(state, a, b, tree.nodes, tree.nodes + 1, tree.lengths[stem]), log_ratio):
        return False

    _carry(state, steps, start, merged, near, far, True)
    first, second = _shuffled_slots(state, stem)
    link(tree, left_end, right_end, merged)
    link(tree, first, near_end, near)
    link(tree, second, far_end, far)
    return True


@helper
def can_regraft(tree: Topology) -> bool:
    """Whether there is another branch for v to move to."""
    stem = tree.across[tree.focus]
    left, right = behind(tree, stem)
    return max(left, right) >= tree.taxa
