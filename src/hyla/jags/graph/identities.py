"""Identities that make a node simpler, or keep its digits.

A rule yields pairs: the rows to which it applies, and their nodes, or a function that makes these from those
rows. The first pair that applies to a row is taken.
"""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Bools, Floats, Ints
from hyla.jags.graph.operations import PICK, Operation

ZERO, ONE = 0, 1  # A small whole number is its own node.

Replacement: TypeAlias = Ints | int | Callable[[Ints], Ints]
Cases: TypeAlias = Iterator[tuple[Bools, Replacement]]


class Nodes(Protocol):
    """What the rules need of a graph."""

    value: Floats
    low: Floats
    high: Floats
    arity: Ints
    is_whole: Bools

    def has(self, nodes: Ints, operation: Operation) -> Bools: ...
    def is_constant(self, nodes: Ints) -> Bools: ...
    def operand(self, nodes: Ints, position: int | Ints = 0) -> Ints: ...
    def constant(self, numbers: ArrayLike) -> Ints: ...
    def apply(self, operation: str, *operands: Ints | int) -> Ints: ...


def _is_one_less(graph: Nodes, x: Ints) -> Bools:
    """Whether it has the form 1 - y."""
    return graph.has(x, "subtract") & (graph.operand(x) == ONE)


def _add(graph: Nodes, a: Ints, b: Ints) -> Cases:
    # What is impossible stays so, whatever is added to its log density.
    yield (b == ZERO) | (graph.value[a] == -np.inf), a
    yield (a == ZERO) | (graph.value[b] == -np.inf), b


def _subtract(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (b == ZERO) | (graph.value[a] == -np.inf), a
    yield a == b, ZERO
    yield a == ZERO, lambda rows: graph.apply("negate", b[rows])
    yield (a == ONE) & _is_one_less(graph, b), graph.operand(b, 1)


def _times_infinity(graph: Nodes, x: Ints, infinity: Ints) -> Ints:
    """As in `b * log(dose)` at a dose of zero. A choice by the sign has a finite derivative."""
    otherwise = graph.apply("select", graph.apply("less", x, ZERO), graph.apply("negate", infinity), ZERO)
    return graph.apply("select", graph.apply("less", ZERO, x), infinity, otherwise)


def _multiply(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (a == ZERO) | (b == ONE), a  # As in JAGS, zero times anything is zero.
    yield (b == ZERO) | (a == ONE), b
    yield a == b, lambda rows: graph.apply("square", a[rows])
    yield np.isinf(graph.value[a]), lambda rows: _times_infinity(graph, b[rows], a[rows])
    yield np.isinf(graph.value[b]), lambda rows: _times_infinity(graph, a[rows], b[rows])


def _weigh(graph: Nodes, weight: Ints, x: Ints) -> Cases:
    yield graph.is_constant(weight) | (x == ZERO), lambda rows: graph.apply("multiply", weight[rows], x[rows])


def _divide(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (a == ZERO) | (b == ONE), a
    first, second = graph.operand(b), graph.operand(b, 1)
    yield (a == ONE) & graph.has(b, "divide") & (first == ONE), second
    is_odds = graph.has(b, "add") & (first == ONE) & graph.has(second, "exp")
    log_odds = graph.operand(second)
    yield is_odds & (a == second), lambda rows: graph.apply("inv_logit", log_odds[rows])
    yield is_odds & (a == ONE), lambda rows: graph.apply("inv_logit", graph.apply("negate", log_odds[rows]))


def _negate(graph: Nodes, x: Ints) -> Cases:
    yield graph.has(x, "negate"), graph.operand(x)


def _exp(graph: Nodes, x: Ints) -> Cases:
    yield graph.has(x, "log") & (graph.low[graph.operand(x)] >= 0), graph.operand(x)


def _log_of_complement(graph: Nodes, log_odds: Ints) -> Ints:
    return graph.apply("negate", graph.apply("log1p_exp", log_odds))


def _log(graph: Nodes, x: Ints) -> Cases:
    first, second = graph.operand(x), graph.operand(x, 1)

    def log(nodes: Ints) -> Ints:
        return graph.apply("log", nodes)

    yield graph.has(x, "exp"), first
    yield (
        graph.has(x, "inv_logit"),
        lambda rows: _log_of_complement(graph, graph.apply("negate", first[rows])),
    )
    is_complement = _is_one_less(graph, x) & graph.has(second, "inv_logit")
    yield is_complement, lambda rows: _log_of_complement(graph, graph.operand(second[rows]))
    yield graph.has(x, "sqrt"), lambda rows: graph.apply("multiply", graph.constant(0.5), log(first[rows]))
    is_ratio = graph.has(x, "divide")
    yield is_ratio & (first == ONE), lambda rows: graph.apply("negate", log(second[rows]))
    is_odds = is_ratio & _is_one_less(graph, second) & (graph.operand(second, 1) == first)
    yield is_odds & graph.has(first, "inv_logit"), graph.operand(first)
    has_exp = graph.has(first, "exp") | graph.has(second, "exp")
    has_offset = (graph.value[first] > 0) | (graph.value[second] > 0)
    is_scaled = graph.has(x, "multiply") & has_exp & has_offset
    yield is_scaled, lambda rows: graph.apply("add", log(first[rows]), log(second[rows]))


def _log1p(graph: Nodes, x: Ints) -> Cases:
    inner = graph.operand(x)
    yield graph.has(x, "expm1"), inner
    is_chance = graph.has(x, "negate") & (graph.has(inner, "inv_logit") | _is_one_less(graph, inner))
    yield is_chance, lambda rows: graph.apply("log", graph.apply("subtract", ONE, inner[rows]))


def _lgamma(graph: Nodes, x: Ints) -> Cases:
    yield graph.is_whole[x], lambda rows: graph.apply("lgamma_of_whole", x[rows])


def _less(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield graph.high[a] < graph.low[b], ONE
    yield graph.low[a] >= graph.high[b], ZERO


def _at_most(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield graph.high[a] <= graph.low[b], ONE
    yield graph.low[a] > graph.high[b], ZERO


def _equal(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (graph.high[a] < graph.low[b]) | (graph.low[a] > graph.high[b]), ZERO


def _and(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (a == ZERO) | (b == ONE), a
    yield (b == ZERO) | (a == ONE), b


def _or(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (a == ONE) | (b == ZERO), a
    yield (b == ONE) | (a == ZERO), b


def _select(graph: Nodes, condition: Ints, a: Ints, b: Ints) -> Cases:
    yield condition == ZERO, b
    yield graph.is_constant(condition) | (a == b), a


def _larger(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (a == b) | (graph.low[a] >= graph.high[b]), a
    yield graph.low[b] >= graph.high[a], b


def _smaller(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield (a == b) | (graph.high[a] <= graph.low[b]), a
    yield graph.high[b] <= graph.low[a], b


def _log_sum_exp(graph: Nodes, a: Ints, b: Ints) -> Cases:
    yield graph.value[b] == -np.inf, a
    yield graph.value[a] == -np.inf, b


def _pick(graph: Nodes, choices: Ints, index: Ints) -> Cases:
    place = graph.value[index]
    is_inside = (place >= 0) & (place < graph.arity[choices])
    yield is_inside, lambda rows: graph.operand(choices[rows], place[rows].astype(np.int64))
    yield graph.is_constant(index), lambda rows: graph.constant(np.nan)


RULES: dict[Operation, Callable[..., Cases]] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "weigh": _weigh,
    "divide": _divide,
    "negate": _negate,
    "exp": _exp,
    "log": _log,
    "log1p": _log1p,
    "lgamma": _lgamma,
    "less": _less,
    "at_most": _at_most,
    "equal": _equal,
    "and": _and,
    "or": _or,
    "select": _select,
    "larger": _larger,
    "smaller": _smaller,
    "log_sum_exp": _log_sum_exp,
    PICK: _pick,
}
