"""What a distribution declares.

Its methods take nodes of a graph, with a row for each stochastic node. An argument that all rows share may
have a single row.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hyla.compiler.expression import Expr, real
from hyla.core.arrays import Ints
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ONE
from hyla.jags.graph.operations import Call, Shape
from hyla.jags.graph.reductions import along_rows
from hyla.stan.context import Context
from hyla.stan.values import Value


class Parameter(NamedTuple):
    """`rank` is 0 for a number, 1 for a vector and 2 for a matrix. Every element must lie within the ends."""

    name: str
    lower: float = -math.inf
    upper: float = math.inf
    rank: int = 0
    is_whole: bool = False


class Distribution(ABC):
    name: str
    parameters: tuple[Parameter, ...]
    is_discrete = False
    is_proper = True
    has_location = False  # If so, its first parameter is near its middle.

    def shape(self, *shapes: Shape) -> Shape:
        """That of one variate, from those of the arguments."""
        return ()

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        """Why these arguments can never serve, as a clause that follows the distribution's name."""
        lengths = {extent for each in arguments for extent in each.shape[1:]}
        return "needs vectors and matrices of one size" if len(lengths) > 1 else None

    def variants(self, graph: Graph, *arguments: Ints) -> Ints | None:
        """A number for each row, if rows with different numbers cannot be handled together."""
        return None

    @abstractmethod
    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        """The log density, with its constants, wherever the arguments and the variate are allowed."""

    def allows(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        """Whether each variate lies in the support."""
        return graph.constant([ONE])

    @abstractmethod
    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints: ...

    def are_valid(self, graph: Graph, *arguments: Ints) -> Ints:
        found = graph.constant([ONE])
        for parameter, argument in zip(self.parameters, arguments, strict=False):
            is_inside = lies_between(graph, argument, *graph.constant([parameter.lower, parameter.upper]))
            found = graph.apply("and", found, along_rows(graph, "and", is_inside.reshape(len(argument), -1)))
        return found

    def log_density(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        """As in JAGS, a parameter outside its range makes the state impossible."""
        is_possible = graph.apply("and", self.are_valid(graph, *arguments), self.allows(graph, y, *arguments))
        return possible_if(graph, is_possible, self.log_kernel(graph, y, *arguments))


class Constrained(Distribution):
    """A distribution of vectors or matrices whose elements are tied, and so need their own coordinates."""

    @abstractmethod
    def coordinates(self, graph: Graph, *arguments: Ints) -> int: ...

    @abstractmethod
    def constrain(self, graph: Graph, free: Ints, *arguments: Ints) -> tuple[Ints, Ints]:
        """The variates, and the log Jacobian of each."""

    @abstractmethod
    def unconstrain(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints: ...


def lies_between(graph: Graph, x: Ints, lower: Ints, upper: Ints) -> Ints:
    return graph.apply("and", graph.apply("at_most", lower, x), graph.apply("at_most", x, upper))


def possible_if(graph: Graph, condition: Ints, log_density: Ints | int) -> Ints:
    return graph.apply("select", condition, log_density, graph.constant(-math.inf))


@dataclass(frozen=True)
class _WithJacobian:
    name: str
    sizes: tuple[int, ...]

    def __call__(self, call: Context, free: Value) -> Sequence[Value | Expr]:
        jacobian = call.code.variable(real(0))
        own = replace(call, jacobian=jacobian)
        return [own.invoke(f"{self.name}_jacobian", free, *self.sizes), jacobian]


def stans_transform(graph: Graph, name: str, free: Ints, shape: Shape, *sizes: int) -> tuple[Ints, Ints]:
    """Values of one of Stan's constrained types, and the log Jacobian of each."""
    results = graph.call(Call(_WithJacobian(name, sizes), (free.shape[1:],), math.prod(shape) + 1), free)
    return results[:, :-1].reshape(-1, *shape), results[:, -1]
