"""Messages are sent only when a likelihood needs them, so a move that changes no length costs none.

A node is *stale* if its message is out of date. Then so are all on its way to the focal edge, which
`tree.inward` gives, and the two ends of that edge always are. A proposal's messages overwrite the old ones,
and go stale again if it fails.
"""

from hyla.core.jit import helper
from hyla.phylo.likelihood.evaluation import send_from
from hyla.phylo.sampler.dated.state import DatedState
from hyla.phylo.trees.rooted import parent
from hyla.phylo.trees.topology import following, parent_of


@helper
def move_focus(state: DatedState) -> None:
    """Move the focus from u->v to v->w, as on an unrooted tree."""
    tree = state.tree
    tree.focus = following(tree, tree.across[tree.focus])
    tree.inward[tree.focus >> 2] = tree.focus
    for clock in range(tree.sets):
        state.is_stale[clock * tree.nodes + (tree.across[tree.focus] >> 2)] = 1


@helper
def mark_stale(state: DatedState, clock: int, node: int) -> None:
    """Mark the message that crosses the branch above a node, and all that it feeds."""
    tree, first = state.tree, clock * state.tree.nodes
    sender = node if tree.inward[node] == 4 * node else parent(tree, node)
    while not state.is_stale[first + sender]:
        state.is_stale[first + sender] = 1
        sender = parent_of(tree, sender)


@helper
def update_messages(state: DatedState, clock: int) -> None:
    tree, halves, first = state.tree, state.path, clock * state.tree.nodes
    halves[0], halves[1] = tree.focus, tree.across[tree.focus]
    size, place = 2, 0
    while place < size:
        outward = following(tree, halves[place])
        while outward != halves[place]:
            if state.is_stale[first + (tree.across[outward] >> 2)]:
                halves[size] = tree.across[outward]
                size += 1
            outward = following(tree, outward)
        place += 1
    for place in range(size - 1, 1, -1):
        half = halves[place]
        send_from(state, state.by_set[clock], half, half >> 2, half)
        state.is_stale[first + (half >> 2)] = 0


@helper
def mark_all(state: DatedState, is_stale: bool) -> None:
    tree = state.tree
    for first in range(0, tree.sets * tree.nodes, tree.nodes):
        for node in range(tree.nodes):
            state.is_stale[first + node] = is_stale
        state.is_stale[first + (tree.focus >> 2)] = state.is_stale[first + (tree.across[tree.focus] >> 2)] = 1
