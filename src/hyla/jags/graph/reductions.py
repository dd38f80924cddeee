"""Sums, products and the like, over groups of any lengths. Pairs are joined level by level."""

import numpy as np

from hyla.core.arrays import Ints
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.store import ranges


def reduced(graph: Graph, operation: str, nodes: Ints, groups: Ints, count: int, empty: int) -> Ints:
    """A node for each of `count` groups. The members of a group must be neighbours."""
    while True:
        is_first = np.diff(groups, prepend=-1) != 0
        if is_first.all():
            break
        is_left = ranges(0, np.diff(np.flatnonzero(is_first), append=len(groups))) % 2 == 0
        rights, nodes = np.flatnonzero(~is_left), nodes.copy()
        nodes[rights - 1] = graph.apply(operation, nodes[rights - 1], nodes[rights])
        nodes, groups = nodes[is_left], groups[is_left]
    found = np.full(count, empty)
    found[groups] = nodes
    return found


def along_rows(graph: Graph, operation: str, nodes: Ints) -> Ints:
    """Reduce the last axis."""
    count, length = nodes.size // nodes.shape[-1], nodes.shape[-1]
    groups = np.arange(count).repeat(length)
    if operation == "add":
        return sums(graph, nodes.ravel(), groups, count).reshape(nodes.shape[:-1])
    return reduced(graph, operation, nodes.ravel(), groups, count, ZERO).reshape(nodes.shape[:-1])


@np.errstate(invalid="ignore")
def sums(graph: Graph, nodes: Ints, groups: Ints, count: int) -> Ints:
    """The sum of each group. Its terms are sorted and counted, so sums that differ only in order are one."""
    is_constant = graph.is_constant(nodes)
    values, owners = graph.value[nodes[is_constant]], groups[is_constant]
    constants = np.bincount(owners, values, count).astype(float)
    constants[owners[values == -np.inf]] = -np.inf
    is_needed = ~is_constant & (constants > -np.inf)[groups]
    keys, repeats = np.unique(groups[is_needed] * graph.size + nodes[is_needed], return_counts=True)
    groups, terms = np.divmod(keys, graph.size)
    terms = graph.apply("multiply", graph.constant(repeats), terms)
    return graph.apply("add", reduced(graph, "add", terms, groups, count, ZERO), graph.constant(constants))


def log_sums(graph: Graph, nodes: Ints, groups: Ints, count: int) -> Ints:
    """The log of each group's sum of exponentials. The members of a group must be neighbours."""
    is_possible, impossible = graph.value[nodes] != -np.inf, int(graph.constant(-np.inf))
    nodes, groups = nodes[is_possible], groups[is_possible]
    is_long = np.bincount(groups, minlength=count) > 2
    in_long = is_long[groups]
    found = reduced(graph, "log_sum_exp", nodes[~in_long], groups[~in_long], count, impossible)
    if is_long.any():
        nodes, groups = nodes[in_long], groups[in_long]
        highest = graph.apply("detach", reduced(graph, "larger", nodes, groups, count, ZERO))
        shares = reduced(graph, "add", graph.apply("share", nodes, highest[groups]), groups, count, ZERO)
        found[is_long] = graph.apply("add", highest[is_long], graph.apply("log", shares[is_long]))
    return found
