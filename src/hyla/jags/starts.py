"""From values of a program's unknowns back to coordinates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.jags.building.arrays import shown, without_ones
from hyla.jags.building.plates import joined
from hyla.jags.data import as_numbers
from hyla.jags.distributions.base import Constrained
from hyla.jags.graph.operations import WITHIN
from hyla.jags.graph.programs import compile_values
from hyla.jags.graph.reductions import along_rows
from hyla.jags.graph.traversal import substituted
from hyla.jags.posterior import Posterior
from hyla.stan.context import show
from hyla.stan.data import Source


def values_of_elements(posterior: Posterior, values: Mapping[str, Any] | Source) -> Floats:
    """A number for each element of the program, which is NaN unless the start gives one."""
    source, arrays = values if isinstance(values, Source) else Source(values), posterior.network.arrays
    found = np.full(len(arrays.nodes), np.nan)
    for name in (each for each in source.values if each in arrays.shapes):
        given, shape = as_numbers(source, name), arrays.shapes[name]
        if without_ones(given.shape) != without_ones(shape):
            cause = f"The start of {name} has {shown(given.shape)}, but in the model it has {shown(shape)}."
            raise source.error(name, cause, "Give a value or NA for each element.")
        found[arrays.elements(name).ravel()] = given.ravel()
    for elements in posterior.ordered:
        found[elements] = np.sort(found[elements])
    return found


class InverseNodes(NamedTuple):
    """The coordinates as functions of the sampled continuous unknowns.

    Attributes:
        elements: Those of the unknowns.
        given: A leaf for each. If it is NaN, its coordinates keep the values that they have.
    """

    elements: Ints
    given: Ints
    coordinates: Ints


def inverse_nodes(posterior: Posterior) -> InverseNodes:
    graph = posterior.graph
    elements, given, values, coordinates = list[Ints](), list[Ints](), list[Ints](), list[Ints]()
    for each in posterior.parameters:
        is_unknown = ~graph.is_constant(each.plate.values)
        leaves = np.where(is_unknown, graph.leaves(*is_unknown.shape), each.plate.values)
        is_given = graph.deferred("equal", leaves, leaves)
        chosen = graph.apply("select", is_given, leaves, each.values)
        values.append((graph.deferred(WITHIN, chosen, *each.limits) if each.limits else chosen)[is_unknown])
        if isinstance(each.plate.distribution, Constrained):
            is_given = along_rows(graph, "and", is_given.reshape(len(leaves), -1))[:, None]
        else:
            is_given = is_given[is_unknown].reshape(each.free.shape)
        coordinates.append(graph.apply("select", is_given, each.unconstrained(graph), each.free))
        elements.append(each.plate.elements[is_unknown])
        given.append(leaves[is_unknown])
    leaves, replacements = joined(posterior.factors.leaves), joined(posterior.factors.replacements)
    own = posterior.network.arrays.nodes[joined(elements)]
    is_other = ~np.isin(leaves, own)
    pairs = joined([leaves[is_other], own]), joined([replacements[is_other], *values])
    roots = joined([*coordinates, posterior.coordinates[sum(each.size for each in coordinates) :]])
    return InverseNodes(joined(elements), joined(given), substituted(graph, roots, *pairs)[roots])


class Inverse:
    """The compiled form of `inverse_nodes`."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, (self.elements, given, nodes) = posterior, inverse_nodes(posterior)
        self._compiled = compile_values(posterior.graph, joined([given, posterior.coordinates]), nodes)

    def positions(self, values: Floats, fallback: Floats) -> Floats:
        """A position for each row of values of `elements`."""
        inputs = np.hstack([values, np.broadcast_to(fallback, (len(values), len(fallback)))])
        return self._compiled.on_rows(inputs)

    def checked_position(self, values: Floats, fallback: Floats) -> Floats:
        position, first = self.positions(values[None], fallback)[0], 0
        for each in self._posterior.parameters:
            own, first = position[first:][: each.free.size].reshape(each.free.shape), first + each.free.size
            for row in np.flatnonzero(~np.isfinite(own).reshape(len(own), -1).all(1))[:1]:
                element = each.plate.owners[min(row, len(each.plate) - 1)]
                # Limits that depend on other unknowns may hold at another random start.
                if all(self._posterior.graph.is_constant(end[row]) for end in each.limits):
                    value = f", {show(values[self.elements == element][0])}," if each.limits else ""
                    cause = f"The start of {{}}{value} is not inside the range that its distribution allows."
                    raise self._posterior.network.error(element, cause, "Change it, or leave it out.")
        return position
