"""The likelihood over some of the partitions. A branch is named by the slot that holds its lengths."""

from hyla.core.jit import helper, kernel
from hyla.phylo.compiled.structs import call
from hyla.phylo.likelihood.compiled_shard import Partition
from hyla.phylo.likelihood.process import set_process
from hyla.phylo.likelihood.thread_group import meet, next_board
from hyla.phylo.sampler.state import Selection, State, take_on
from hyla.phylo.trees.topology import NO_NODE, behind, list_nodes


@helper
def _length(state: State, partition: Partition, slot: int) -> float:
    return state.tree.lengths[partition.first_slot + slot] * state.values[partition.rate] * partition.speed


@helper
def send(state: State, reach: Selection, target: int, left: int, right: int, slot: int) -> None:
    for number in range(reach.count):
        partition = reach.partitions[number]
        if partition.messages:
            call(partition.send, (partition.messages, target, left, right, _length(state, partition, slot)))


@helper
def send_from(state: State, reach: Selection, half: int, target: int, slot: int) -> None:
    """The message of the subtree behind a half-edge."""
    left, right = behind(state.tree, half)
    send(state, reach, target, left, right, slot)


@helper
def join(state: State, reach: Selection, a: int, b: int, c: int, d: int, slot: int) -> float:
    """The gain in log likelihood, were a and b to face c and d. Each pair is as `behind` gives it."""
    if d == NO_NODE:
        a, b, c, d = c, d, a, b
    team, board, gain = state.team, next_board(state.team), 0.0
    for number in range(reach.count):
        partition = reach.partitions[number]
        if partition.messages:
            ends = partition.messages, a, b, c, d, _length(state, partition, slot)
            team.posted[board + partition.shard] = call(partition.join, ends)
    meet(team)
    for number in range(reach.count):
        partition = reach.partitions[number]
        partition.proposed = team.posted[board + partition.shard]
        gain += partition.proposed - partition.log_likelihood
    return gain


@helper
def focal_gain(state: State, reach: Selection, slot: int) -> float:
    a, b = behind(state.tree, state.tree.focus)
    c, d = behind(state.tree, state.tree.across[state.tree.focus])
    return join(state, reach, a, b, c, d, slot)


@helper
def recomputed_gain(state: State, reach: Selection) -> float:
    """Work out every process and message anew, a partition at a time so that it stays in the cache."""
    tree, far_side = state.tree, list_nodes(state.tree)
    for number in range(reach.count):
        partition = reach.partitions[number]
        if not partition.messages:
            continue
        set_process(partition.process, state.values)
        call(partition.prepare, (partition.messages,))
        for place in range(tree.nodes - 1, 0, -1):
            if place != far_side:
                node = tree.order[place]
                left, right = behind(tree, tree.inward[node])
                length = _length(state, partition, tree.inward[node])
                call(partition.send, (partition.messages, node, left, right, length))
    return focal_gain(state, reach, tree.focus)


@kernel
def recompute(state: State) -> None:
    recomputed_gain(state, state.everything.reach)
    take_on(state, state.everything.reach)
