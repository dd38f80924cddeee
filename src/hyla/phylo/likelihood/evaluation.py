"""The likelihood over some of the shards. A branch is named by the slot that holds its lengths."""

from hyla.core.jit import helper, kernel
from hyla.phylo.compiled.structs import call
from hyla.phylo.likelihood.compiled_shard import CompiledShard
from hyla.phylo.likelihood.process import set_process
from hyla.phylo.likelihood.thread_group import first_result, wait_for_all
from hyla.phylo.sampler.state import ShardList, State, keep_proposed
from hyla.phylo.trees.topology import NO_NODE, behind, list_nodes


@helper
def _length(state: State, shard: CompiledShard, slot: int) -> float:
    links = shard.process.links
    return state.tree.lengths[shard.first_slot + slot] * state.values[links.rate] * links.speed


@helper
def send(state: State, affected: ShardList, target: int, left: int, right: int, slot: int) -> None:
    for number in range(affected.count):
        shard = affected.shards[number]
        if shard.messages:
            call(shard.send, (shard.messages, target, left, right, _length(state, shard, slot)))


@helper
def send_from(state: State, affected: ShardList, half: int, target: int, slot: int) -> None:
    """Send the message of the subtree behind a half-edge."""
    left, right = behind(state.tree, half)
    send(state, affected, target, left, right, slot)


@helper
def join(state: State, affected: ShardList, a: int, b: int, c: int, d: int, slot: int) -> float:
    """The gain in log likelihood, were a and b to face c and d. Each pair is as `behind` gives it."""
    if d == NO_NODE:
        a, b, c, d = c, d, a, b
    group, first, gain = state.thread_group, first_result(state.thread_group), 0.0
    for number in range(affected.count):
        shard = affected.shards[number]
        if shard.messages:
            ends = shard.messages, a, b, c, d, _length(state, shard, slot)
            group.results[first + shard.number] = call(shard.join, ends)
    wait_for_all(group)
    for number in range(affected.count):
        shard = affected.shards[number]
        shard.proposed = group.results[first + shard.number]
        gain += shard.proposed - shard.log_likelihood
    return gain


@helper
def focal_gain(state: State, affected: ShardList, slot: int) -> float:
    a, b = behind(state.tree, state.tree.focus)
    c, d = behind(state.tree, state.tree.across[state.tree.focus])
    return join(state, affected, a, b, c, d, slot)


@helper
def recomputed_gain(state: State, affected: ShardList) -> float:
    """Work out every process and message anew, a shard at a time so that it stays in the cache."""
    tree, far_side = state.tree, list_nodes(state.tree)
    for number in range(affected.count):
        shard = affected.shards[number]
        if not shard.messages:
            continue
        set_process(shard.process, state.values)
        call(shard.prepare, (shard.messages,))
        for place in range(tree.nodes - 1, 0, -1):
            if place != far_side:
                node = tree.order[place]
                left, right = behind(tree, tree.inward[node])
                length = _length(state, shard, tree.inward[node])
                call(shard.send, (shard.messages, node, left, right, length))
    return focal_gain(state, affected, tree.focus)


@kernel
def recompute(state: State) -> None:
    recomputed_gain(state, state.everything.affected)
    keep_proposed(state, state.everything.affected)
