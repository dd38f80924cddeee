"""JAGS's observable functions: data that are an exact function of unknowns, such as a censored time."""

from abc import abstractmethod

import numpy as np

from hyla.compiler.expression import Expr, apply, equal, larger, select
from hyla.core.arrays import Ints
from hyla.jags.distributions.base import Distribution, Parameter
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ONE, ZERO
from hyla.jags.graph.operations import PICK, Shape
from hyla.jags.graph.reductions import along_rows
from hyla.jags.graph.tracing import pointwise

# Decimal fractions are not exact, so two results count as equal if they differ by less than this share.
_ROUNDING = 1e-9


class Observable(Distribution):
    @abstractmethod
    def value(self, graph: Graph, *arguments: Ints) -> Ints: ...

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        return None

    def allows(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        values = y, self.value(graph, *arguments)
        is_near = pointwise(graph, lambda y, x: abs(y - x) <= _ROUNDING * larger(abs(y), 1.0), *values)
        return along_rows(graph, "and", is_near.reshape(len(is_near), -1))

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        return np.full(len(y), ZERO)

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        found = self.value(graph, *arguments)
        return np.broadcast_to(found, (rows, *found.shape[1:]))


class Censoring(Observable):
    """Its value says in which interval its first argument lies."""

    @abstractmethod
    def interval(self, graph: Graph, y: Ints, *others: Ints) -> tuple[Ints, Ints]:
        """The first argument is above the lower end, and at most the upper."""


class Interval(Censoring):
    name, parameters, is_discrete = "dinterval", (Parameter("t"), Parameter("c", rank=1)), True

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        return (
            "needs cut points in increasing order" if (np.diff(graph.value[arguments[1]]) < 0).any() else None
        )

    def are_valid(self, graph: Graph, *arguments: Ints) -> Ints:
        cuts = arguments[1]
        in_order = graph.apply("at_most", cuts[:, :-1], cuts[:, 1:])
        return along_rows(graph, "and", np.hstack([np.full((len(cuts), 1), ONE), in_order]))

    def value(self, graph: Graph, *arguments: Ints) -> Ints:
        return along_rows(graph, "add", graph.apply("less", arguments[1], arguments[0][:, None]))

    def interval(self, graph: Graph, y: Ints, *others: Ints) -> tuple[Ints, Ints]:
        lowest, highest = (np.full((len(others[0]), 1), graph.constant(end)) for end in (-np.inf, np.inf))
        lower, upper = (graph.listed(np.hstack(each)) for each in ([lowest, others[0]], [others[0], highest]))
        return graph.apply(PICK, lower, y), graph.apply(PICK, upper, y)


def _half_to_even(x: Expr) -> Expr:
    """JAGS's `dround` rounds so, although its `round` takes halves up."""
    above = apply("floor", x + 0.5)
    return select(equal(above - x, 0.5), 2 * apply("floor", above / 2), above)


class Rounding(Censoring):
    name, parameters = "dround", (Parameter("t"), Parameter("d", is_whole=True))

    def value(self, graph: Graph, *arguments: Ints) -> Ints:
        scale = graph.apply("pow", graph.constant(10), arguments[1])
        return pointwise(graph, lambda t, scale: _half_to_even(t * scale) / scale, arguments[0], scale)

    def interval(self, graph: Graph, y: Ints, *others: Ints) -> tuple[Ints, Ints]:
        half = pointwise(graph, lambda digits: 0.5 / apply("pow", 10.0, digits), *others)
        return graph.apply("subtract", y, half), graph.apply("add", y, half)


class Sum(Observable):
    """`dsum` adds its arguments element by element, and `sum` adds all of their elements."""

    parameters = ()

    def __init__(self, name: str) -> None:
        self.name = name

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0] if self.name == "dsum" else ()

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        is_unequal = self.name == "dsum" and len({each.shape[1:] for each in arguments}) > 1
        return "needs arguments of one size" if is_unequal else None

    def addends(self, *arguments: Ints) -> Ints:
        """Those of each element, along the last axis."""
        whole = [np.broadcast_to(each, (max(map(len, arguments)), *each.shape[1:])) for each in arguments]
        return (
            np.stack(whole, -1)
            if self.name == "dsum"
            else np.hstack([each.reshape(len(each), -1) for each in whole])
        )

    def value(self, graph: Graph, *arguments: Ints) -> Ints:
        return along_rows(graph, "add", self.addends(*arguments))


OBSERVABLE = (Interval(), Rounding(), Sum("dsum"), Sum("sum"))
