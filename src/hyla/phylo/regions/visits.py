"""After each tour, the focus visits the regions in turn, and walks round each as if its borders were tips.

The focus is uniform and independent of the tree under the target, so it may be drawn afresh at any time. A
walk in a region starts from a branch drawn there, and the next tour from one drawn in the whole tree.
"""

from collections.abc import Callable
from typing import Any

from hyla.core.jit import helper
from hyla.core.stream import below, uniform
from hyla.phylo.moves.spr import can_regraft, list_places, renew_parsimony
from hyla.phylo.regions.clades import list_all_clades, list_clades, node_above, signature
from hyla.phylo.regions.plan import RegionPlan
from hyla.phylo.sampler.state import Proposals, State
from hyla.phylo.trees.topology import list_nodes

_TRIES_AT_ONCE = 3  # To reach a rogue and weigh its places costs more than a try.
# These are judgements. This share of a large region's nodes end a window, and a walk there is so long.
_WINDOW_CUT, _WINDOW_STEPS = 0.08, 200
_AT_WINDOW = 2  # This bit of `is_end` marks the ends of a window.


@helper
def _note_holders(state: State, plan: RegionPlan, size: int) -> None:
    clades = state.clades
    for place in range(size):
        node, low, high = clades.members[place], 0, plan.sizes[1] - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if plan.splits[middle] < clades.keys[node] else (low, middle)
        if plan.splits[low] == clades.keys[node]:
            clades.holders[low] = node


@helper
def _has_borders(state: State, plan: RegionPlan, region: int) -> bool:
    for place in range(plan.border_starts[region], plan.border_starts[region + 1]):
        if state.clades.keys[state.clades.holders[plan.borders[place]]] != plan.splits[plan.borders[place]]:
            return False
    return True


@helper
def _confine(state: State, plan: RegionPlan, region: int, upper: int, is_confined: bool) -> None:
    """Make the nodes beyond the borders ends, or plain nodes again. `upper` leads down into the region."""
    tree, first = state.tree, plan.border_starts[region]
    for place in range(first, plan.border_starts[region + 1]):
        node = upper >> 2 if place == first else state.clades.holders[plan.borders[place]]
        tree.is_end[node] = is_confined or node < tree.taxa
    tree.confined_to = plan.border_starts[region + 1] - first if is_confined else 0


@helper
def _cut_window(state: State, size: int) -> None:
    """Make some of a large region's nodes ends too, so that each SPR has few places to weigh.

    Each node is taken independently, and no move in the window changes which were. So the target stays.
    """
    tree = state.tree
    for place in range(size):
        if uniform(state.stream) < _WINDOW_CUT:
            tree.is_end[state.clades.members[place]] |= _AT_WINDOW
    list_nodes(tree)
    tree.confined_to = tree.listed // 2 + 1


@helper
def _resolution(state: State, plan: RegionPlan, region: int, size: int) -> int:
    """The number of the resolution that was just listed, or -1 if it is not a known one."""
    own = signature(state.clades, size)
    for number in range(plan.resolution_starts[region], plan.resolution_starts[region + 1]):
        if plan.signatures[number] == own:
            return number
    return -1


def region_visitor(
    turn_focus: Callable[[Any, int], None],
    change_tree: Callable[[Any, Proposals], None],
    jump: Callable[[Any, Proposals, int, int], None],
    try_regraft: Callable[[Any, Proposals, int], bool],
) -> Callable[[Any, Proposals], None]:
    """The visits, for one kind of tree.

    `turn_focus` moves the focus from u->v to a half-edge of v. `jump` takes a region and its present
    resolution, with the focus leading down into it.
    """

    @helper
    def move_focus_above(state: State, target: int) -> None:
        """The focus climbs until it is above the target, descends to it, and is left leading down."""
        tree, clades, steps = state.tree, state.clades, 0
        is_rising = clades.up[tree.focus >> 2] == tree.focus
        node = (tree.focus if is_rising else tree.across[tree.focus]) >> 2
        while node != target:
            if clades.keys[node] < clades.keys[target]:
                tree.focus, node = clades.up[node], node_above(tree, clades, node)
                turn_focus(state, clades.up[node])
            else:
                state.path[steps], target = target, node_above(tree, clades, target)
                steps += 1
        tree.focus = tree.across[clades.up[node]]
        for step in range(steps - 1, -1, -1):
            turn_focus(state, tree.across[clades.up[state.path[step]]])

    @helper
    def draw_focus(state: State, node: int) -> None:
        move_focus_above(state, node)
        if uniform(state.stream) < 0.5:
            state.tree.focus = state.clades.up[node]

    @helper
    def visit(state: State, proposals: Proposals, region: int) -> None:
        tree, clades, plan = state.tree, state.clades, proposals.regions
        upper = tree.across[clades.up[clades.holders[plan.borders[plan.border_starts[region]]]]]
        _confine(state, plan, region, upper, True)
        size = list_clades(tree, clades, upper)
        resolution = _resolution(state, plan, region, size)
        if resolution >= 0 and uniform(state.stream) < state.mix.region_jump:
            move_focus_above(state, clades.members[0])
            jump(state, proposals, region, resolution)
            list_clades(tree, clades, upper)
        is_large = tree.confined_to > state.mix.spr_taxa
        walks = -(-plan.steps[region] // _WINDOW_STEPS) if is_large else min(plan.steps[region], 1)
        for _ in range(walks):
            draw_focus(state, clades.members[below(state.stream, size)])
            _confine(state, plan, region, upper, False)
            renew_parsimony(state)
            _confine(state, plan, region, upper, True)
            if is_large:
                _cut_window(state, size)
            for _ in range(plan.steps[region] // walks if tree.confined_to > 3 else 0):
                change_tree(state, proposals)
            for place in range(size if is_large else 0):
                tree.is_end[clades.members[place]] &= ~_AT_WINDOW
            list_clades(tree, clades, upper)
        _confine(state, plan, region, upper, False)
        _note_holders(state, plan, size)

    @helper
    def visit_rogue(state: State, proposals: Proposals, rogue: int) -> None:
        tree, clades, plan, moves, far_side = state.tree, state.clades, proposals.regions, 0, 0
        node, due = clades.holders[plan.rogues[rogue]], plan.rogue_tries[rogue]
        tries = _TRIES_AT_ONCE * int(due / _TRIES_AT_ONCE + uniform(state.stream))
        if not tries or clades.keys[node] != plan.splits[plan.rogues[rogue]]:
            return
        move_focus_above(state, node)
        tree.focus = clades.up[node]
        for _ in range(tries if can_regraft(tree) else 0):
            far_side = far_side or list_places(state, True)
            if try_regraft(state, proposals, far_side):
                moves, far_side = moves + 1, 0
        plan.rogue_counts[2 * rogue] += tries
        plan.rogue_counts[2 * rogue + 1] += moves
        if moves:
            _note_holders(state, plan, list_all_clades(tree, clades))

    @helper
    def visit_regions(state: State, proposals: Proposals) -> None:
        tree, plan = state.tree, proposals.regions
        if not plan.sizes[1]:
            return
        _note_holders(state, plan, list_all_clades(tree, state.clades))
        for region in range(plan.sizes[0]):
            if _has_borders(state, plan, region):
                visit(state, proposals, region)
        for rogue in range(plan.sizes[2] if state.mix.spr else 0):
            visit_rogue(state, proposals, rogue)
        node = below(state.stream, tree.nodes - 1)
        draw_focus(state, node if node < tree.taxa - 1 else node + 1)

    return visit_regions
