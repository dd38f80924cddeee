"""The number of lineages through time, kept in step with the moves at a cost that follows their size.

A prior that depends on this number asks `take_up_move` for the nodes whose ages have changed, takes each to
its new age by `step_towards`, and adds up what changes on the way.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, inner_helper
from hyla.phylo.trees.rooted import is_tip
from hyla.phylo.trees.time_tree import TimeTree, sort_by_age

_SHARE_TO_RECOUNT = 0.25  # A move that touches this share of the nodes is quicker to count afresh.
_ALL = -1


@dataclass(eq=False)
class Lineages(TimeTree):
    """The nodes in the order of `sort_by_age`, as the last move proposed them.

    Attributes:
        places: The place of each node in `by_age`.
        counts: The number of lineages just above each place.
        moved: The nodes that the last move took elsewhere, in its first `moved_count` entries, unless it
            took them all.
    """

    ages: Floats
    by_age: Ints
    places: Ints
    counts: Ints
    moved: Ints
    moved_count: int

    @classmethod
    def of(cls, tree: TimeTree) -> Self:
        nodes = tree.tree.nodes
        return cls.extending(
            tree, np.zeros(nodes), tree.all_but_origin(), *np.zeros((3, nodes), np.int64), _ALL
        )


@inner_helper
def _added_by(state: Lineages, node: int) -> int:
    return 1 if is_tip(state.tree, node) else -1


@inner_helper
def _age_before_move(state: Lineages, node: int) -> float:
    return state.undo_log.nodes.ages[node] if state.undo_log.marks[node] else state.nodes.ages[node]


@helper
def _recount(state: Lineages, is_before_move: bool) -> None:
    for node in range(state.tree.nodes):
        state.ages[node] = _age_before_move(state, node) if is_before_move else state.nodes.ages[node]
    sort_by_age(state, state.ages, state.by_age)
    lineages = 0
    for place in range(state.tree.nodes - 1):
        lineages += _added_by(state, state.by_age[place])
        state.places[state.by_age[place]], state.counts[place] = place, lineages


@inner_helper
def _exchange(state: Lineages, place: int) -> None:
    """The nodes at this place and the next change places."""
    lower, upper = state.by_age[place], state.by_age[place + 1]
    state.by_age[place], state.by_age[place + 1] = upper, lower
    state.places[upper], state.places[lower] = place, place + 1
    state.counts[place] += _added_by(state, upper) - _added_by(state, lower)


@inner_helper
def step_towards(state: Lineages, node: int, goal: float) -> tuple[int, int, float]:
    """Take a node past its neighbour in age, or to the goal if that comes first.

    Returns the lineages in the stretch that it crossed, before and after, and the age that it reached.
    """
    place, added, reached = state.places[node], _added_by(state, node), goal
    before, after = state.counts[place], state.counts[place] - added
    if goal > state.ages[node]:
        if place < state.tree.nodes - 2 and state.ages[state.by_age[place + 1]] < goal:
            reached = state.ages[state.by_age[place + 1]]
            _exchange(state, place)
    else:
        before, after = after, before
        if place and state.ages[state.by_age[place - 1]] > goal:
            reached = state.ages[state.by_age[place - 1]]
            _exchange(state, place - 1)
    state.ages[node] = reached
    return before, after, reached


@inner_helper
def _is_out_of_order(state: Lineages, place: int) -> bool:
    """Whether the node at this place belongs after the next."""
    if not 0 <= place < state.tree.nodes - 2:
        return False
    lower, upper = state.by_age[place], state.by_age[place + 1]
    return (state.ages[lower], lower) > (state.ages[upper], upper)


@helper
def settle(state: Lineages, node: int) -> None:
    """Take a node to the place that its age gives it."""
    while _is_out_of_order(state, state.places[node] - 1):
        _exchange(state, state.places[node] - 1)
    while _is_out_of_order(state, state.places[node]):
        _exchange(state, state.places[node])


@helper
def take_up_move(state: Lineages) -> bool:
    """Go back to the ages before this move, list the nodes that it has `moved`, and return True.

    After a large move, or a change of the prior's parameters, count the new ages afresh and return False.
    """
    undo_log = state.undo_log
    if undo_log.has_new_prior or undo_log.count > _SHARE_TO_RECOUNT * state.tree.nodes + 4:
        _recount(state, False)
        state.moved_count = _ALL
        return False
    if state.moved_count == _ALL:
        _recount(state, True)
    for place in range(state.moved_count):
        state.ages[state.moved[place]] = _age_before_move(state, state.moved[place])
        settle(state, state.moved[place])
    state.moved_count = 0
    for place in range(undo_log.count):
        if state.nodes.ages[undo_log.touched[place]] != state.ages[undo_log.touched[place]]:
            state.moved[state.moved_count] = undo_log.touched[place]
            state.moved_count += 1
    return True
