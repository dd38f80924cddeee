"""A sum of nodes with like terms collected. So a thousand Bernoulli trials become two logarithms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Bools, Floats, Ints
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.reductions import sums
from hyla.jags.graph.traversal import batches, reached

_SIGNS = {"add": (1.0, 1.0), "subtract": (1.0, -1.0), "negate": (-1.0,)}


class WeightedSum(NamedTuple):
    nodes: Ints
    weights: Floats
    constant: float


def _linear_parts(graph: Graph, batch: Ints) -> Iterator[tuple[Ints, Ints, Floats | float]]:
    """Those of the nodes that are linear in an operand, that operand, and its coefficient."""
    operation = str(graph.operation_of(batch[0]))
    for position, sign in enumerate(_SIGNS.get(operation, ())):
        yield batch, graph.operand(batch, position), sign
    for position in range(2) if operation == "multiply" else ():
        factors = graph.value[graph.operand(batch, 1 - position)]
        is_known = np.isfinite(factors)
        yield batch[is_known], graph.operand(batch[is_known], position), factors[is_known]
    if operation == "select":
        yield batch, graph.operand(batch, 1), 1.0


@np.errstate(invalid="ignore")
def collected(graph: Graph, roots: Ints, is_held: Bools | None = None) -> WeightedSum:
    """`is_held` marks the nodes that depend only on held values. Those are taken to be possible."""
    weights, every = np.bincount(roots, minlength=graph.size).astype(float), np.arange(graph.size)
    is_linear = np.isin(graph.code[every], list(map(graph.code_of, [*_SIGNS, "multiply"])))
    if is_held is not None:
        is_check = graph.has(every, "select") & (graph.value[graph.operand(every, 2)] == -np.inf)
        is_linear |= is_check & is_held[graph.operand(every)]
    linear = np.flatnonzero(reached(graph, roots, stops=~is_linear) & is_linear)
    for batch in reversed(batches(graph, linear)):
        parts = list(_linear_parts(graph, batch))
        for nodes, operands, coefficients in parts:
            np.add.at(weights, operands, coefficients * weights[nodes])
        for nodes, *_ in parts:
            weights[nodes] = 0
    nodes = np.flatnonzero(weights)
    constants, nodes = nodes[graph.is_constant(nodes)], nodes[~graph.is_constant(nodes)]
    return WeightedSum(nodes, weights[nodes], float(weights[constants] @ graph.value[constants]))


def given_held_values(graph: Graph, roots: Ints, is_held: Bools) -> WeightedSum:
    """The sum without the terms of held values alone. Those that multiply one node are added up first."""
    nodes, weights, constant = collected(graph, roots, is_held)
    nodes, weights = nodes[~is_held[nodes]], weights[~is_held[nodes]]
    first, second = graph.operand(nodes), graph.operand(nodes, 1)
    is_product = (graph.has(nodes, "weigh") | graph.has(nodes, "multiply")) & (
        is_held[first] | is_held[second]
    )
    factors, others = (
        each[is_product] for each in np.where(is_held[first], [first, second], [second, first])
    )
    others, which = np.unique(others, return_inverse=True)
    totals = sums(
        graph, graph.apply("multiply", graph.constant(weights[is_product]), factors), which, len(others)
    )
    nodes = np.append(nodes[~is_product], graph.apply("weigh", totals, others))
    return WeightedSum(nodes, np.append(weights[~is_product], np.ones(len(others))), constant)
