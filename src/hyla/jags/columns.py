"""The columns of a draw: the continuous unknowns that are sampled, and whatever is monitored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.errors import InputError, suggest
from hyla.core.variable import Role, Variable
from hyla.jags.building.arrays import FROM_DATA, UNDEFINED
from hyla.jags.building.evaluation import Evaluator
from hyla.jags.building.network import Network
from hyla.jags.building.plates import joined
from hyla.jags.building.rows import NotYet, Rows
from hyla.jags.graph.reductions import along_rows
from hyla.jags.posterior import Posterior
from hyla.jags.syntax.parser import parse_variable

DEVIANCE = "deviance"


def _is_deviance(network: Network, name: str) -> bool:
    return name == DEVIANCE and name not in network.arrays.shapes


def monitored_elements(network: Network, text: str) -> Ints:
    """Those of a name such as "psi" or "z[1:3, 2]" that are defined."""
    arrays = network.arrays
    try:
        node, evaluator = parse_variable(text), Evaluator(network.graph, arrays)
        for index in node.parts:
            evaluator.known(index, Rows(), "an index")
        elements = evaluator.elements(node, evaluator.indices(node, Rows())).ravel()
    except NotYet as obstacle:
        defined = dict.fromkeys(each.left.name for each in network.relations)
        remedy = suggest(obstacle.expression.text, defined, f"The nodes are {', '.join(defined)}.")
        raise InputError(f"'{text}' cannot be monitored, since the model has no such node.", remedy) from None
    except InputError as error:
        raise InputError(
            f"'{text}' cannot be monitored. {error.cause}", "Give a name, such as psi or z[1:3]."
        ) from None
    if not len(elements := elements[arrays.defined_by[elements] != UNDEFINED]):
        raise InputError(f"'{text}' cannot be monitored, since no statement defines it.", "Check the loops.")
    return elements


def _unknowns(network: Network) -> Ints:
    """The continuous unknowns; in a model that has none, the discrete ones; or else all that it computes."""
    for is_discrete in (False, True):
        plates = (each for each in network.plates if each.distribution.is_discrete == is_discrete)
        if len(found := joined(each.elements[~network.graph.is_constant(each.values)] for each in plates)):
            return found
    return np.flatnonzero(~np.isin(network.arrays.defined_by, [UNDEFINED, FROM_DATA]))


@dataclass(frozen=True, eq=False)
class Columns:
    """An array of which only some elements are kept is stored flat, with their indices as labels.

    Attributes:
        elements: The element of each column, but for a last one of the deviance.
        shown: What a summary lists, if that is not everything.
    """

    variables: tuple[Variable, ...]
    elements: Ints
    shown: tuple[str, ...]

    @classmethod
    def of(cls, posterior: Posterior, monitors: Sequence[str], also: Ints | None = None) -> "Columns":
        """`also` has further elements to keep."""
        network, graph, arrays = posterior.network, posterior.graph, posterior.network.arrays
        is_kept, is_free = np.zeros((2, len(arrays.nodes)), bool)
        for each in posterior.parameters:
            is_free[each.plate.elements] = ~graph.is_constant(each.values)
            is_kept[each.plate.elements] = ~graph.is_constant(each.plate.values)
        is_kept[posterior.jumping_elements] = True
        if also is not None:
            is_kept[also] = True
        shown = list[str]()
        for text in monitors:
            elements = (
                np.empty(0, np.int64) if _is_deviance(network, text) else monitored_elements(network, text)
            )
            is_kept[elements], name = True, text.partition("[")[0].strip()
            is_part = name != text.strip() and arrays.shapes[name]
            shown += [f"{name}[{each}]" for each in arrays.labels(name, elements)] if is_part else [name]
        if not monitors:
            is_kept[_unknowns(network)] = True
        found = []
        for name in dict.fromkeys([*(each.left.name for each in network.relations), *arrays.shapes]):
            whole = arrays.elements(name)
            if len(own := whole[is_kept[whole]].ravel()):
                role: Role = "parameter" if is_free[own].all() else "derived"
                labels = () if own.size == whole.size else (tuple(arrays.labels(name, own)),)
                found.append((Variable(name, own.shape if labels else whole.shape, role, labels), own))
        found.sort(key=lambda pair: pair[0].role != "parameter")
        deviance = [
            Variable(DEVIANCE, role="derived") for each in set(monitors) if _is_deviance(network, each)
        ]
        variables = (*(each for each, _ in found), *deviance)
        return cls(variables, joined(own for _, own in found), tuple(dict.fromkeys(shown)))

    @property
    def count(self) -> int:
        return sum(each.size for each in self.variables)

    def nodes(self, network: Network) -> Ints:
        """The node of each column, in the network."""
        graph, nodes = network.graph, network.arrays.nodes[self.elements]
        if len(nodes) == self.count:
            return nodes
        terms = joined([graph.constant([0]), *(each.log_density(graph) for each in network.observed)])
        return np.append(nodes, graph.apply("multiply", along_rows(graph, "add", terms), graph.constant(-2)))

    def places(self, elements: Ints) -> Ints:
        """The column of each element, or -1 if it has none."""
        places = np.full(max(self.elements.max(initial=0), elements.max(initial=0)) + 1, -1)
        places[self.elements] = np.arange(len(self.elements))
        return places[elements]
