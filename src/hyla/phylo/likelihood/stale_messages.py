"""Messages are sent only when a likelihood needs them, so a move that changes no length costs none.

A node is *stale* if its message is out of date. Then so are all on its way to the focal edge, which
`tree.inward` gives, and the two ends of that edge always are. A move sets aside the messages that it
makes stale, and takes them back if it fails. If they are too many, they are overwritten and sent again.
"""

from hyla.core.jit import helper
from hyla.phylo.likelihood.evaluation import send_from
from hyla.phylo.likelihood.site_sums import SPARE_MESSAGES
from hyla.phylo.sampler.dated.state import DatedState
from hyla.phylo.trees.rooted import parent
from hyla.phylo.trees.topology import NO_NODE, behind, following, parent_of


@helper
def turn_focus(state: DatedState, half: int) -> None:
    """Move the focus from u->v to a half-edge of v, as on an unrooted tree."""
    tree = state.tree
    tree.focus = half
    tree.inward[tree.focus >> 2] = tree.focus
    for clock in range(tree.sets):
        state.is_stale[clock * tree.nodes + (tree.across[tree.focus] >> 2)] = 1


@helper
def _exchange_with_spare(state: DatedState, message: int, spare: int) -> None:
    nodes, buffers = state.tree.nodes, state.buffers
    first = message // nodes * (nodes + SPARE_MESSAGES)
    own, other = first + message % nodes, first + nodes + spare
    buffers[own], buffers[other] = buffers[other], buffers[own]


@helper
def _mark_from(state: DatedState, clock: int, sender: int) -> None:
    first = clock * state.tree.nodes
    while not state.is_stale[first + sender]:
        state.is_stale[first + sender] = 1
        if state.set_aside_count < SPARE_MESSAGES:
            state.set_aside[state.set_aside_count] = first + sender
            _exchange_with_spare(state, first + sender, state.set_aside_count)
        state.set_aside_count += 1
        sender = parent_of(state.tree, sender)


@helper
def mark_stale(state: DatedState, clock: int, node: int) -> None:
    """Mark the message that crosses the branch above a node, and all that it feeds."""
    tree = state.tree
    _mark_from(state, clock, node if tree.inward[node] == 4 * node else parent(tree, node))


@helper
def stop_setting_aside(state: DatedState) -> int:
    """Call this before a move is undone. It returns how many messages can be taken back."""
    count, state.set_aside_count = state.set_aside_count, SPARE_MESSAGES
    return count if count <= SPARE_MESSAGES else 0


@helper
def take_back(state: DatedState, count: int) -> None:
    """Once a move is undone, the messages that were set aside are right again."""
    tree = state.tree
    for spare in range(count - 1, -1, -1):
        _exchange_with_spare(state, state.set_aside[spare], spare)
        state.is_stale[state.set_aside[spare]] = 0
    for spare in range(count):  # None may be fresh if one that feeds it is stale.
        clock, node = divmod(state.set_aside[spare], tree.nodes)
        left, right = behind(tree, tree.inward[node])
        first = clock * tree.nodes
        if right != NO_NODE and (state.is_stale[first + left] or state.is_stale[first + right]):
            _mark_from(state, clock, node)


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
