"""Functions of Stan's library as nodes of the graph, so that no density or generator is written twice."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any, TypeAlias

import numpy as np

from hyla.compiler.expression import (
    REAL,
    Buffer,
    Const,
    Expr,
    Operand,
    Var,
    equal,
    expr,
    operands_first,
    real,
)
from hyla.core.arrays import Floats, Ints
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.operations import Call, Shape, computed
from hyla.stan.context import Context
from hyla.stan.lowering.blocks import BlockLowerer
from hyla.stan.lowering.expressions import Mode
from hyla.stan.syntax import tree
from hyla.stan.syntax.tokens import Place
from hyla.stan.values import Value

# It takes a context and some reals, and gives one result or several.
ScalarFunction: TypeAlias = Callable[..., Any]

_CASTS = {"to_real", "count"}


def new_context(stream: Buffer | None = None) -> Context:
    lowerer = BlockLowerer({}, Mode(is_careful=False, stream=stream))
    lowerer.may_fold = False
    return lowerer.context(tree.Node(Place("", None, 0)))


def _results(found: Expr | float | Sequence[Expr]) -> list[Expr]:
    return list(map(expr, found if isinstance(found, Sequence) else [found]))


def _translated(graph: Graph, roots: Sequence[Expr], given: dict[Expr, Ints]) -> list[Ints]:
    """Columns that hold only constants stay numbers, since a node for each step would be thrown away."""
    nodes = dict(given)
    numbers: dict[Expr, Floats] = {
        each: graph.value[own] for each, own in given.items() if graph.is_constant(own).all()
    }

    def nodes_of(part: Expr) -> Ints:
        if part not in nodes:
            nodes[part] = graph.constant(numbers[part])
        return nodes[part]

    for part in operands_first(roots, given.__contains__):
        name = "trunc" if part.op == "to_int" else part.op
        if isinstance(part, Const):
            numbers[part] = np.array(float(part.value))
        elif all(each in numbers for each in part.args):
            own = [numbers[each] for each in part.args]
            numbers[part] = own[0] if name in _CASTS else computed(name, own)
        else:
            operands = list(map(nodes_of, part.args))
            nodes[part] = operands[0] if name in _CASTS else graph.apply(name, *operands)
    return list(map(nodes_of, roots))


@dataclass(frozen=True)
class _OfScalars:
    function: ScalarFunction

    def __call__(self, call: Context, *arguments: Value) -> list[Expr]:
        """It is not run on NaN, which might keep one of its loops from ending."""
        numbers, code = [each.scalar for each in arguments], call.code
        with code.captured() as statements:
            found = _results(self.function(call, *numbers))
        results = [code.variable(math.nan) for _ in found]
        with code.when(reduce(and_, (equal(each, each) for each in numbers), expr(True))):
            code.emit(*statements)
            for result, value in zip(results, found, strict=True):
                code.set(result, real(value))
        return list(results)


def traced(graph: Graph, function: ScalarFunction, *arguments: Ints) -> list[Ints]:
    """The results of a function of reals, for each element of the arguments.

    If it is one expression, it is written out as nodes, which are then shared and folded like any others.
    """
    shape = np.broadcast_shapes(*(each.shape for each in arguments))
    if not math.prod(shape):
        arguments = tuple(np.zeros(1, np.int64) for _ in arguments)
        return [np.empty(shape, np.int64) for _ in traced(graph, function, *arguments)]
    # A constant that all rows share is passed as such, so that the function may choose a better form.
    symbols = [
        expr(float(graph.value[each.flat[0]]))
        if (each == each.flat[0]).all() and graph.is_constant(each).all()
        else Var(REAL)
        for each in arguments
    ]
    call = new_context()
    roots = _results(function(call, *symbols))
    if call.code.statements:
        columns = [np.broadcast_to(each, shape).ravel() for each in arguments]
        results = graph.call(Call(_OfScalars(function), ((),) * len(columns), len(roots)), *columns)
        return [each.reshape(shape) for each in results.T]
    given: dict[Expr, Ints] = {
        s: each for s, each in zip(symbols, arguments, strict=True) if isinstance(s, Var)
    }
    return [np.broadcast_to(each, shape) for each in _translated(graph, roots, given)]


def pointwise(graph: Graph, function: Callable[..., Operand], *arguments: Ints) -> Ints:
    """Do as `traced`, for a plain expression."""
    return traced(graph, lambda call, *numbers: function(*numbers), *arguments)[0]


def drawn(
    graph: Graph, function: ScalarFunction, shape: Shape, *arguments: Ints, is_whole: bool = False
) -> Ints:
    """An independent draw for each element of the shape."""
    columns = [np.broadcast_to(each, shape).ravel() for each in arguments]
    call = Call(_OfScalars(function), ((),) * len(columns), is_random=True, is_whole=is_whole)
    return graph.call(call, *columns, graph.leaves(math.prod(shape))).reshape(shape)


@dataclass(frozen=True)
class _Invoked:
    name: str

    def __call__(self, call: Context, *arguments: Value) -> list[Value]:
        return [call.invoke(self.name, *arguments)]


def invoked(graph: Graph, name: str, shape: Shape, *arguments: Ints, **traits: Any) -> Ints:
    """A function of Stan's library, on each row of its arguments. Its result has this shape."""
    call = Call(_Invoked(name), tuple(each.shape[1:] for each in arguments), math.prod(shape), **traits)
    return graph.call(call, *arguments).reshape(-1, *shape)
