"""The likelihood over all partitions, and the prior."""

from hyla.core.jit import helper, kernel
from hyla.phylo.kernels.partition import set_process
from hyla.phylo.kernels.state import State, log_density
from hyla.phylo.kernels.structs import call
from hyla.phylo.kernels.topology import NO_NODE, behind, is_external, list_nodes
from hyla.phylo.parameters import TREE_LENGTH


@helper
def send(state: State, target: int, left: int, right: int, length: float) -> None:
    for number in range(state.partition_count):
        partition = state.partitions[number]
        call(partition.send, (partition.messages, target, left, right, length))


@helper
def send_from(state: State, half: int, target: int, length: float) -> None:
    """The message of the subtree behind a half-edge, over a branch of this length."""
    left, right = behind(state.tree, half)
    send(state, target, left, right, length)


@helper
def join(state: State, a: int, b: int, c: int, d: int, length: float) -> float:
    """The log likelihood when a and b face c and d. Each pair is as `behind` gives it."""
    if d == NO_NODE:
        a, b, c, d = c, d, a, b
    total = 0.0
    for number in range(state.partition_count):
        partition = state.partitions[number]
        total += call(partition.join, (partition.messages, a, b, c, d, length))
    return total


@helper
def focal_likelihood(state: State, length: float) -> float:
    a, b = behind(state.tree, state.tree.focus)
    c, d = behind(state.tree, state.tree.across[state.tree.focus])
    return join(state, a, b, c, d, length)


@kernel
def recompute(state: State) -> float:
    """Work out every process and message anew, and return the log likelihood."""
    tree = state.tree
    for number in range(state.partition_count):
        set_process(state.partitions[number], state.values)
    far_side = list_nodes(tree)
    for place in range(tree.nodes - 1, 0, -1):
        if place != far_side:
            node = tree.order[place]
            send_from(state, tree.inward[node], node, tree.lengths[tree.inward[node]])
    return focal_likelihood(state, tree.lengths[tree.focus])


@helper
def branch_prior(state: State, half: int, other: int, length: float) -> float:
    """A branch's own terms of the log prior, were it to link these half-edges. The rest is in the sum."""
    priors = state.priors
    return log_density(priors.external if is_external(state.tree, half, other) else priors.internal, length)


@helper
def tree_length_prior(state: State, tree_length: float) -> float:
    return log_density(state.priors.rows[TREE_LENGTH], tree_length)


@helper
def log_prior(state: State) -> float:
    tree, priors = state.tree, state.priors
    total = priors.topology
    for number in range(priors.free_count):
        row = priors.free[number]
        total += log_density(priors.rows[row], state.values[row])
    for half in range(4 * tree.nodes):
        if tree.lengths[half] and half < tree.across[half]:
            total += branch_prior(state, half, tree.across[half], tree.lengths[half])
    return total


@helper
def sum_branches(state: State) -> None:
    """Moves keep the tree length up to date, but their rounding errors would add up."""
    total = 0.0
    for half in range(4 * state.tree.nodes):
        total += state.tree.lengths[half]
    state.values[TREE_LENGTH] = total / 2.0
