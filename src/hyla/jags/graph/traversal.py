"""Walking a graph a level at a time, and putting nodes in the place of its leaves."""

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.store import ranges


class Links:
    """Edges from leaves to other nodes, such as from a stochastic node to its parameters."""

    def __init__(self, leaves: Ints, targets: Ints) -> None:
        order = leaves.argsort(kind="stable")
        self._leaves, self._targets = leaves[order], targets[order]

    def edges(self, nodes: Ints) -> tuple[Ints, Ints]:
        starts, ends = (self._leaves.searchsorted(nodes, side) for side in ("left", "right"))
        return nodes.repeat(ends - starts), self._targets[ranges(starts, ends - starts)]


def _edges(graph: Graph, nodes: Ints, links: Links | None) -> tuple[Ints, Ints]:
    if links is None:
        return graph.edges(nodes)
    users, operands = map(np.concatenate, zip(graph.edges(nodes), links.edges(nodes), strict=True))
    return users, operands


def reached(graph: Graph, roots: Ints, links: Links | None = None, stops: Bools | None = None) -> Bools:
    """Which nodes the roots depend on, themselves included. The operands of `stops` are not followed."""
    is_reached, nodes = np.zeros(graph.size, bool), roots.ravel()
    while len(nodes := np.unique(nodes[~is_reached[nodes]])):
        is_reached[nodes] = True
        nodes = _edges(graph, nodes if stops is None else nodes[~stops[nodes]], links)[1]
    return is_reached


def levels(graph: Graph, nodes: Ints, links: Links) -> Ints:
    """The depth of each node if links count as operands; -1 if it is in a cycle or depends on one."""
    users, operands = _edges(graph, nodes, links)
    to_users, waiting = Links(operands, users), np.bincount(users, minlength=graph.size)
    found, ready, level = np.full(graph.size, -1), nodes[waiting[nodes] == 0], 0
    while len(ready):
        found[ready], level = level, level + 1
        later, counts = np.unique(to_users.edges(ready)[1], return_counts=True)
        waiting[later] -= counts
        ready = later[waiting[later] == 0]
    return found[nodes]


def batches(graph: Graph, nodes: Ints, depths: Ints | None = None) -> list[Ints]:
    """The nodes that have operands, in batches of one operation, each after those that it depends on."""
    if depths is None:
        nodes = nodes[graph.arity[nodes] > 0]
        depths = graph.depth[nodes]
    keys = np.array([graph.arity[nodes], graph.code[nodes], depths])
    order = np.lexsort(keys)
    return np.split(nodes[order], np.flatnonzero(np.diff(keys[:, order]).any(0)) + 1) if len(nodes) else []


def batches_under(graph: Graph, roots: Ints) -> list[Ints]:
    return batches(graph, np.flatnonzero(reached(graph, roots)))


def depends_on(graph: Graph, roots: Ints, leaves: Ints) -> Bools:
    """For each node under the roots, whether it depends on any of these leaves."""
    found = np.zeros(graph.size, bool)
    found[leaves] = True
    for batch in batches_under(graph, roots) if leaves.size else ():
        found[batch] |= found[graph.operands(batch)].any(1)
    return found


def substituted(graph: Graph, roots: Ints, leaves: Ints, replacements: Ints) -> Ints:
    """For each node under the roots, what it becomes when these leaves are replaced.

    A replacement may itself hold leaves that are replaced, if that makes no cycle.
    """
    links = Links(leaves, replacements)
    nodes, new = np.flatnonzero(reached(graph, roots, links)), np.arange(graph.size)
    depths = levels(graph, nodes, links)
    assert (depths >= 0).all()
    for batch in batches(graph, nodes[depths > 0], depths[depths > 0]):
        if not graph.arity[batch[0]]:
            new[batch] = new[links.edges(batch)[1]]
        else:
            operation, operands = graph.operation_of(batch[0]), new[graph.operands(batch)]
            new[batch] = graph.apply_to_rows(operation, operands, graph.origin[batch])
    return new
