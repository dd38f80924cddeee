"""Stochastic nodes that share a relation and a shape."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.jags.distributions.base import Distribution, lies_between, possible_if
from hyla.jags.distributions.scalar import FromLibrary, Scalar
from hyla.jags.graph.graph import Graph
from hyla.jags.syntax.tree import Relation


@dataclass(frozen=True, eq=False)
class Plate:
    """Each array has a row for each stochastic node. An argument or a limit that all share may have one.

    Attributes:
        elements: Their numbers in `NodeArrays`.
        values: Their nodes: constants where they are observed, and else leaves.
        truncation: The limits of `T(,)`, or none.
        censoring: Limits within which the values are known to lie, or none.
    """

    relation: Relation
    distribution: Distribution
    elements: Ints
    values: Ints
    arguments: tuple[Ints, ...]
    truncation: tuple[Ints, ...] = ()
    censoring: tuple[Ints, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        def chosen(parts: tuple[Ints, ...]) -> tuple[Ints, ...]:
            return tuple(each if len(each) < len(self) else each[rows] for each in parts)

        parts = map(chosen, (self.arguments, self.truncation, self.censoring))
        return type(self)(self.relation, self.distribution, self.elements[rows], self.values[rows], *parts)

    @property
    def name(self) -> str:
        return self.relation.left.name

    @property
    def owners(self) -> Ints:
        """The first element of each row, by which messages name it."""
        return self.elements.reshape(len(self), -1)[:, 0]

    @property
    def parents(self) -> tuple[Ints, ...]:
        return (*self.arguments, *self.truncation, *self.censoring)

    def any_value(self, is_marked: Bools) -> Bools:
        """For each row, whether any of its nodes is marked."""
        return np.asarray(is_marked[self.values].reshape(len(self), -1).any(1))

    def mapped(self, new: Ints) -> Self:
        """The plate after a substitution."""
        parts = (
            tuple(new[each] for each in own) for own in (self.arguments, self.truncation, self.censoring)
        )
        return type(self)(self.relation, self.distribution, self.elements, new[self.values], *parts)

    def censored_to(self, graph: Graph, lower: Ints, upper: Ints) -> Self:
        return replace(self, censoring=_overlap(graph, (lower, upper), self.censoring))

    def limits(self, graph: Graph) -> tuple[Ints, ...]:
        """The range of a scalar: its support, within any truncation and censoring."""
        assert isinstance(self.distribution, Scalar)
        support = self.distribution.support(graph, *self.arguments)
        ends = _overlap(graph, _overlap(graph, support, self.truncation), self.censoring)
        return tuple(np.broadcast_to(each, len(self)) for each in ends)

    def _normalised(self, graph: Graph, log_density: Ints) -> Ints:
        if self.truncation:
            assert isinstance(self.distribution, FromLibrary)
            lower, upper = self.truncation
            mass = self.distribution.log_mass(graph, lower, upper, *self.arguments)
            log_density = graph.apply("add", log_density, graph.apply("negate", mass))
        return np.broadcast_to(log_density, len(self))

    def log_density(self, graph: Graph) -> Ints:
        found = self._normalised(graph, self.distribution.log_density(graph, self.values, *self.arguments))
        for limits in filter(None, (self.truncation, self.censoring)):
            found = possible_if(graph, lies_between(graph, self.values, *limits), found)
        return found

    def log_mass(self, graph: Graph) -> Ints:
        """The log probability of lying within the limits of the censoring."""
        assert isinstance(self.distribution, FromLibrary)
        lower, upper = _overlap(graph, self.censoring, self.truncation)
        is_possible = graph.apply("at_most", lower, upper)
        is_possible = graph.apply("and", is_possible, self.distribution.are_valid(graph, *self.arguments))
        mass = self.distribution.log_mass(graph, lower, upper, *self.arguments)
        return self._normalised(graph, possible_if(graph, is_possible, mass))

    def draw(self, graph: Graph) -> Ints:
        if not (self.truncation or self.censoring):
            return self.distribution.draw(graph, len(self), *self.arguments)
        assert isinstance(self.distribution, FromLibrary)
        lower, upper = _overlap(graph, self.censoring, self.truncation)
        return self.distribution.draw_between(graph, len(self), lower, upper, *self.arguments)


def _overlap(graph: Graph, first: tuple[Ints, ...], second: tuple[Ints, ...]) -> tuple[Ints, ...]:
    if not (first and second):
        return first or second
    return graph.apply("larger", first[0], second[0]), graph.apply("smaller", first[1], second[1])


def split(plates: list[Plate], choose: Iterable[Bools]) -> tuple[list[Plate], list[Plate]]:
    """The rows of each plate that are chosen, and the others."""
    pairs = list(zip(plates, choose, strict=True))
    return [plate[own] for plate, own in pairs if own.any()], [
        plate[~own] for plate, own in pairs if not own.all()
    ]


def joined(parts: Iterable[Ints]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *(each.ravel() for each in parts)])
