"""Unknowns that matter only through `sort`, which is how BUGS orders cut points or the means of a mixture.

Every order of them is a peak of its own, all alike. So only the increasing order is sampled.
"""

import math
from collections.abc import Collection

import numpy as np

from hyla.core.arrays import Ints
from hyla.jags.building.functions import is_sort
from hyla.jags.building.plates import Plate, joined, split
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.graph.traversal import reached
from hyla.jags.reduction.factors import Factors, Terms


def _sorted_sets(factors: Factors) -> list[Ints]:
    """The arguments of each sort, if the program uses them nowhere else."""
    graph, network = factors.graph, factors.network
    if not (codes := [code for code, each in enumerate(graph.operations) if is_sort(each)]):
        return []
    parents = (each for plate in network.plates for each in plate.parents)
    roots = joined([network.arrays.nodes[network.arrays.nodes >= 0], *parents])
    nodes = np.flatnonzero(reached(graph, roots))
    # One use is the node's own element.
    uses = np.bincount(np.append(roots, graph.edges(nodes)[1]), minlength=graph.size)
    arguments = (graph.edges(each[None])[1] for each in nodes[np.isin(graph.code[nodes], codes)])
    return [each for each in arguments if len(each) > 1 and (uses[each] == 2).all()]


def _is_exchangeable(plate: Plate, rows: Ints) -> bool:
    is_continuous = isinstance(plate.distribution, Scalar) and not plate.distribution.is_discrete
    return is_continuous and all((each == each[0]).all() for each in plate[rows].parents)


def sample_in_order(factors: Factors, monitored: Collection[str]) -> list[Ints]:
    """Return the elements of each set that is now increasing. Those that are `monitored` stay as they are."""
    graph, found = factors.graph, []
    for unknowns in _sorted_sets(factors):
        for plate in (
            each for each in factors.latent if each.name not in monitored and each.values.ndim == 1
        ):
            rows = np.flatnonzero(is_member := np.isin(plate.values, unknowns))
            if len(rows) == len(unknowns) and _is_exchangeable(plate, rows):
                [own], others = split([plate], [is_member])
                lower = np.append(graph.constant(-np.inf), own.values[:-1])
                factors.latent.remove(plate)
                factors.latent += [*others, own.censored_to(graph, lower, graph.constant([np.inf]))]
                factors.terms.append(Terms(graph.constant([math.lgamma(len(own) + 1)]), own.owners[:1]))
                found.append(own.elements)
                break
    return found
