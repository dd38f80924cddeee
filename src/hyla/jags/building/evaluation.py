"""The nodes of an expression, for all the rows of its loops at once.

A result has a first axis for the rows, of length 1 if all rows share it. A negative number in it stands for
an element that is not defined yet: see `NodeArrays`.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Bools, Floats, Ints
from hyla.core.errors import InputError
from hyla.jags.building.arrays import UNDEFINED, NodeArrays, shown
from hyla.jags.building.functions import FUNCTIONS, BadArguments, squeezed
from hyla.jags.building.rows import NotYet, Ragged, Rows, require_alike
from hyla.jags.distributions.base import lies_between
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ONE, ZERO
from hyla.jags.graph.operations import PICK, Shape
from hyla.jags.graph.store import MOST_NODES, too_many_nodes
from hyla.jags.syntax import tree
from hyla.stan.context import show

_STEPS = {"step", "<", "<=", ">", ">=", "round", "trunc"}


class RandomIndex(NamedTuple):
    """The elements that an expression picks by an unknown index."""

    expression: tree.Variable
    picked: Ints


def awaited_in(*values: Ints) -> Ints:
    """For each row, a negative number if it waits for an element."""
    return np.min(np.broadcast_arrays(*(each.reshape(len(each), -1).min(1) for each in values)), 0)


def _once_known(function: Callable[..., Ints], *values: Ints) -> Ints:
    """The function of some values. A row that waits for an element is given ones, and goes on waiting."""
    if not values or (awaited := awaited_in(*values)).min() >= 0:
        return function(*values)
    found = function(*(np.where(each < 0, ONE, each) for each in values))
    return np.where(awaited < 0, awaited, found.T).T


class Evaluator:
    def __init__(self, graph: Graph, arrays: NodeArrays) -> None:
        self.graph, self.arrays = graph, arrays
        self.random_indices = list[RandomIndex]()
        self.steps = list[Ints]()  # These are the results of functions that jump.
        self.is_complete: Callable[[str], bool] = lambda name: (
            False
        )  # Whether all its relations have elements.

    def where(self, rows: Rows, row: int) -> str:
        counters = [f"{name} = {show(self.graph.value[own[row]])}" for name, own in rows.counters.items()]
        return f" when {', '.join(counters)}" if counters else ""

    def value(self, node: tree.Expression, rows: Rows) -> Ints:
        match node:
            case tree.Number():
                return self.graph.constant([node.value])
            case tree.Variable(name=name, indices=()) if name in rows.counters:
                return rows.counters[name]
            case tree.Variable():
                return squeezed(self._subset(node, rows))
            case tree.Chain(operators=(":", *_)):
                return squeezed(self.graph.constant(self.sequence(node, rows)))
            case tree.Chain() if node.operators[0] != "%*%":
                return self._chain(node, rows)
            case tree.Application(name="length" | "dim", arguments=(argument,)):
                return self._size(node, argument, rows)
            case tree.Application() if FUNCTIONS[node.name].is_elementwise:
                return self._application(node, rows)
        return self._on_distinct_rows(node, rows)

    def _on_distinct_rows(self, node: tree.Expression, rows: Rows) -> Ints:
        """A sum over a whole column must not be taken again for each row that it does not depend on."""
        assert isinstance(node, tree.Chain | tree.Application)
        distinct, groups = rows.distinct(node.names)
        try:
            found = (
                self._chain(node, distinct)
                if isinstance(node, tree.Chain)
                else self._application(node, distinct)
            )
        except Ragged as ragged:
            raise Ragged(ragged.keys[groups]) from None
        return found if len(found) == 1 else found[groups]

    def _applied(self, node: tree.Expression, name: str, *values: Ints) -> Ints:
        try:
            found = _once_known(lambda *own: FUNCTIONS[name].apply(self.graph, *own), *values)
        except BadArguments as clause:
            if (awaited := int(awaited_in(*values).min())) < 0:
                raise NotYet(node, ~awaited) from None
            raise node.place.error(
                f"In {node.text}, {name} {clause}.", "Check the indices and the data."
            ) from None
        if name in _STEPS:
            self.steps.append(found[found >= 0])
        return found

    def _chain(self, node: tree.Chain, rows: Rows) -> Ints:
        found = self.value(node.operands[0], rows)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            found = self._applied(node, operator, found, self.value(operand, rows))
        return found

    def _application(self, node: tree.Application, rows: Rows) -> Ints:
        return self._applied(node, node.name, *(self.value(each, rows) for each in node.arguments))

    def _size(self, node: tree.Application, argument: tree.Expression, rows: Rows) -> Ints:
        is_whole = (
            isinstance(argument, tree.Variable) and not argument.parts and argument.name not in rows.counters
        )
        shape = self.shape_of(argument) if is_whole else self.value(argument, rows).shape[1:]
        return squeezed(self.graph.constant([[math.prod(shape)] if node.name == "length" else shape or (1,)]))

    def known(self, node: tree.Expression, rows: Rows, purpose: str) -> Floats:
        """The values of an expression that must be whole numbers, and must depend only on data."""
        nodes = self.value(node, rows)
        if nodes.min() < 0:
            raise NotYet(node, ~int(nodes.min()))
        if not self.graph.is_constant(nodes).all():
            cause = f"{node.text} depends on an unknown, but {purpose} must be fixed."
            raise node.place.error(
                cause, "Give it as data; or loop to a fixed limit, and multiply by step()."
            )
        self._require_whole(node, nodes, rows, purpose)
        return self.graph.value[nodes].round()

    @np.errstate(invalid="ignore")
    def _require_whole(self, node: tree.Expression, nodes: Ints, rows: Rows, purpose: str) -> None:
        values = self.graph.value[nodes]
        is_wrong = self.graph.is_constant(nodes) & ~(abs(values - values.round()) < 1e-8)
        for row, *rest in np.argwhere(is_wrong)[:1]:
            value = f"{values[row, *rest]:.10g}{self.where(rows, row)}"
            cause = f"{node.text} is {value}, but {purpose} must be whole."
            raise node.place.error(cause, "Check the data, or use round().")

    def ends(self, node: tree.Chain, rows: Rows) -> tuple[Floats, Floats]:
        """The first number of a range, and its length. As in JAGS, a range that runs backwards is empty."""
        ends = [self.known(each, rows, "the ends of a range") for each in node.operands]
        if len(ends) > 2 or max(each.ndim for each in ends) > 1:
            raise node.place.error(
                f"The range {node.text} needs one number at each end.", "Check the indices."
            )
        lengths = (ends[1] - ends[0] + 1).clip(0)
        if np.broadcast_to(lengths, rows.count).sum() > MOST_NODES * (rows.count if len(lengths) == 1 else 1):
            raise too_many_nodes(node.place.error)
        return ends[0], lengths

    def sequence(self, node: tree.Chain, rows: Rows) -> Floats:
        first, lengths = self.ends(node, rows)
        require_alike(lengths.astype(np.int64))
        if not lengths[0]:
            raise node.place.error(f"The range {node.text} is empty{self.where(rows, 0)}.", "Check its ends.")
        return (first[:1] if (first == first[0]).all() else first)[:, None] + np.arange(lengths[0])

    def shape_of(self, node: tree.Expression) -> Shape:
        """The shape of its array, with an extent for each of its indices."""
        assert isinstance(node, tree.Variable)
        if (shape := self.arrays.shapes.get(node.name)) is None:
            raise NotYet(node, node.name)
        if node.indices and len(node.indices) != len(shape):
            if math.prod(shape) == 1:
                return (1,) * len(node.indices)
            count = f"{len(node.indices)} {'index' if len(node.indices) == 1 else 'indices'}"
            raise node.place.error(
                f"{node.text} has {count}, but {node.name} has {shown(shape)}.", "Check the commas."
            )
        return shape

    def indices(self, node: tree.Variable, rows: Rows) -> list[Ints]:
        """For each dimension, the nodes of the indices, shaped (row, place). Constants are checked."""
        found, shape = [], self.shape_of(node)
        for number, (index, extent) in enumerate(
            zip(node.indices or [None] * len(shape), shape, strict=True)
        ):
            nodes = self.value(index, rows) if index else self.graph.constant([np.arange(extent) + 1])
            if index and nodes.ndim > 2:
                raise index.place.error(f"The index {index.text} is a matrix.", "Give a number or a vector.")
            nodes = nodes.reshape(len(nodes), -1)
            if index:
                self._require_whole(index, np.where(nodes < 0, ONE, nodes), rows, "an index")
                self._require_inside(node, number, self.graph.value[np.where(nodes < 0, ONE, nodes)], rows)
            found.append(nodes)
        return found

    def _require_inside(self, node: tree.Variable, dimension: int, values: Floats, rows: Rows) -> None:
        shape = self.shape_of(node)
        for row, place in np.argwhere((values < 0.5) | (values > shape[dimension] + 0.5))[:1]:
            raise self.out_of_range(
                node,
                dimension,
                values[row, place],
                f"{self.where(rows, row)}, but {node.name} has {shown(shape)}",
            )

    @staticmethod
    def out_of_range(node: tree.Variable, dimension: int, value: float, context: str) -> InputError:
        which = f"index {dimension + 1}" if len(node.indices) > 1 else "the index"
        remedy = (
            "Indices start at 1. Note that 1:n - 1 means (1:n) - 1."
            if value < 1
            else "Check the loops and the data."
        )
        return node.place.error(f"In {node.text}, {which} is {show(value)}{context}.", remedy)

    def elements(self, node: tree.Variable, indices: Sequence[Ints]) -> Ints:
        """The elements at every combination of some constant indices."""
        found = np.zeros(1, np.int64)
        if max(map(len, indices), default=1) * math.prod(each.shape[1] for each in indices) > 2 * MOST_NODES:
            raise too_many_nodes()
        for index, extent in zip(indices, self.shape_of(node), strict=True):
            places = self.graph.value[index].round().astype(np.int64) - 1
            found = found[..., None] * extent + places.reshape(len(places), *(1,) * (found.ndim - 1), -1)
        return found + self.arrays.start_of(node.name)

    def _subset(self, node: tree.Variable, rows: Rows) -> Ints:
        def at(*indices: Ints) -> Ints:
            is_random = np.array(
                np.broadcast_arrays(*(~self.graph.is_constant(each).all(1) for each in indices))
            )
            if not is_random.any():
                return self.arrays.nodes[self.elements(node, indices)]
            require_alike(2 ** np.arange(len(indices)) @ is_random)
            return self._picked(node, indices, is_random[:, 0])

        return _once_known(at, *self.indices(node, rows))

    def _picked(self, node: tree.Variable, indices: Sequence[Ints], is_random: Bools) -> Ints:
        """Where some indices are unknown, each element is picked from all those that they could name."""
        graph, shape, free = self.graph, self.shape_of(node), np.flatnonzero(is_random)
        fixed, place, is_inside = list(indices), graph.constant([ZERO]), graph.constant([ONE])
        for dimension in free.tolist():
            if not graph.is_whole[indices[dimension]].all():
                cause = f"In {node.text}, an index is an unknown that need not be a whole number."
                raise node.place.error(cause, "Use round() or trunc(), or give it a discrete distribution.")
            fixed[dimension], extent = (
                graph.constant([np.arange(shape[dimension]) + 1]),
                graph.constant(shape[dimension]),
            )
            own = np.expand_dims(
                indices[dimension], [1 + each for each in range(len(shape)) if each != dimension]
            )
            place = graph.apply(
                "add", graph.apply("multiply", place, extent), graph.apply("subtract", own, ONE)
            )
            if len(free) > 1:  # With one, the pick itself knows its range.
                is_inside = graph.apply("and", is_inside, lies_between(graph, own, graph.constant(1), extent))
        elements = np.moveaxis(self.elements(node, fixed), free + 1, range(-len(free), 0))
        elements = np.expand_dims(elements.reshape(*elements.shape[: -len(free)], -1), tuple(free + 1))
        choices = self.arrays.nodes[elements]
        if self.is_complete(node.name):
            choices[self.arrays.defined_by[elements] == UNDEFINED] = graph.constant(np.nan)
        place = graph.apply("select", is_inside, place, graph.constant(-1))
        # An element that the index cannot reach is no parent, so an unknown lag makes no cycle.
        places = np.arange(choices.shape[-1])
        is_reached = (graph.low[place][..., None] <= places) & (places <= graph.high[place][..., None])
        if not is_reached.all():
            choices = np.where(is_reached, choices, graph.constant(np.nan))
        picked = _once_known(lambda own: graph.apply(PICK, graph.listed(own), place), choices)
        self.random_indices.append(RandomIndex(node, picked[picked >= 0]))
        return picked
