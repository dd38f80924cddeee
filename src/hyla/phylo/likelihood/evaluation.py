"""The likelihood over some of the shards. A branch is named by the slot that holds its lengths."""

from typing import TypeAlias

from hyla.core.jit import helper, inner_helper
from hyla.phylo.compiled.structs import call
from hyla.phylo.likelihood.compiled_shard import CompiledShard
from hyla.phylo.likelihood.process import set_process
from hyla.phylo.likelihood.thread_group import first_result, wait_for_all
from hyla.phylo.sampler.state import ShardList, State
from hyla.phylo.trees.topology import NO_NODE, behind, list_nodes, parent_of

Ends: TypeAlias = tuple[int, int, int, int]


@inner_helper
def _length(state: State, shard: CompiledShard, slot: int) -> float:
    links = shard.process.links
    return state.tree.lengths[shard.first_slot + slot] * state.values[links.rate] * links.speed


@inner_helper
def _buffers(shard: CompiledShard, left: int, right: int) -> tuple[int, int]:
    """Where the messages of a pair from `behind` are. A tip stands for its data, and stays as it is."""
    if right == NO_NODE:
        return left, right
    return shard.sources[shard.buffers[left]], shard.sources[shard.buffers[right]]


@inner_helper
def _send_to(state: State, shard: CompiledShard, buffer: int, left: int, right: int, slot: int) -> None:
    is_blank = shard.is_blank[left] > 0 if right == NO_NODE else left == right == shard.blank
    shard.sources[buffer] = shard.blank if is_blank else buffer
    if not is_blank:
        call(shard.send, (shard.messages, buffer, left, right, _length(state, shard, slot)))


@helper
def _send_shard(state: State, shard: CompiledShard, target: int, left: int, right: int, slot: int) -> None:
    left, right = _buffers(shard, left, right)
    _send_to(state, shard, shard.buffers[target], left, right, slot)


@helper
def _fill_blank(state: State, shard: CompiledShard) -> None:
    for taxon in range(state.tree.taxa):
        if shard.is_blank[taxon]:
            call(shard.send, (shard.messages, shard.blank, taxon, NO_NODE, 0.0))
            return


@helper
def send(state: State, affected: ShardList, target: int, left: int, right: int, slot: int) -> None:
    for number in range(affected.count):
        if affected.shards[number].messages:
            _send_shard(state, affected.shards[number], target, left, right, slot)


@helper
def send_from(state: State, affected: ShardList, half: int, target: int, slot: int) -> None:
    """Send the message of the subtree behind a half-edge."""
    left, right = behind(state.tree, half)
    send(state, affected, target, left, right, slot)


@helper
def call_across(state: State, shard: CompiledShard, address: int, ends: Ends, slot: int) -> float:
    """Call a kernel that takes two pairs of messages, which face each other across a branch."""
    a, b = _buffers(shard, ends[0], ends[1])
    c, d = _buffers(shard, ends[2], ends[3])
    if d == NO_NODE:
        a, b, c, d = c, d, a, b
    return float(call(address, (shard.messages, a, b, c, d, _length(state, shard, slot))))


@helper
def _gain(state: State, affected: ShardList) -> float:
    """Share the results among the threads, and take them as the likelihoods that are proposed."""
    group, first, gain = state.thread_group, first_result(state.thread_group), 0.0
    wait_for_all(group)
    for number in range(affected.count):
        shard = affected.shards[number]
        shard.proposed = group.results[first + shard.number]
        gain += shard.proposed - shard.log_likelihood
    return gain


@helper
def join(state: State, affected: ShardList, a: int, b: int, c: int, d: int, slot: int) -> float:
    """The gain in log likelihood, were a and b to face c and d. Each pair is as `behind` gives it."""
    group, first = state.thread_group, first_result(state.thread_group)
    for number in range(affected.count):
        shard = affected.shards[number]
        if shard.messages:
            group.results[first + shard.number] = call_across(state, shard, shard.join, (a, b, c, d), slot)
    return _gain(state, affected)


@helper
def focal_ends(state: State) -> Ends:
    a, b = behind(state.tree, state.tree.focus)
    c, d = behind(state.tree, state.tree.across[state.tree.focus])
    return a, b, c, d


@helper
def focal_gain(state: State, affected: ShardList, slot: int) -> float:
    a, b, c, d = focal_ends(state)
    return join(state, affected, a, b, c, d, slot)


@helper
def _send_to_ends(state: State, shard: CompiledShard, far_side: int) -> None:
    """Send every message, but keep only the ends. The others take turns in a few buffers, in the cache.

    `path` is a stack of the buffers whose messages are still needed, with those that are free above it.
    """
    tree, stack, needed, known = state.tree, state.path, 0, 0
    for place in range(tree.nodes - 1, 0, -1):
        if place == far_side:
            continue
        node = tree.order[place]
        is_end = parent_of(tree, node) in (tree.order[0], tree.order[far_side])
        if needed == known and not is_end:
            stack[known], known = shard.buffers[node], known + 1
        target = shard.buffers[node] if is_end else stack[needed]
        left, right, top = node, NO_NODE, needed
        if not tree.is_end[node]:
            left, right, needed = shard.sources[stack[top - 2]], shard.sources[stack[top - 1]], top - 2
        _send_to(state, shard, target, left, right, tree.inward[node])
        if not is_end:
            stack[top], stack[needed] = stack[needed], target
            needed += 1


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
        _fill_blank(state, shard)
        if state.keeps_only_ends:
            _send_to_ends(state, shard, far_side)
            continue
        for place in range(tree.nodes - 1, 0, -1):
            if place != far_side:
                node = tree.order[place]
                left, right = behind(tree, tree.inward[node])
                _send_shard(state, shard, node, left, right, tree.inward[node])
    return focal_gain(state, affected, tree.focus)
