"""JAGS's functions, on nodes. The first axis of an argument counts rows, and may have length 1."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hyla.compiler.expression import Operand, equal, select
from hyla.core.arrays import Floats, Ints
from hyla.jags.building.arrays import shown, without_ones
from hyla.jags.building.rows import require_alike
from hyla.jags.distributions.base import Distribution
from hyla.jags.distributions.observable import Observable
from hyla.jags.distributions.registry import DISTRIBUTIONS
from hyla.jags.distributions.scalar import FromLibrary
from hyla.jags.graph import matrices
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ONE, ZERO
from hyla.jags.graph.operations import PICK, Call, Operation
from hyla.jags.graph.reductions import along_rows
from hyla.jags.graph.store import MOST_NODES, too_many_nodes
from hyla.jags.graph.tracing import invoked, pointwise
from hyla.stan.library import scalars


class BadArguments(Exception):
    """Its text is a clause that follows the function's name."""


class Function(NamedTuple):
    """`arity` is None for any number of arguments. A function that is not elementwise reads whole arrays."""

    apply: Callable[..., Ints]
    arity: int | None = 1
    is_elementwise: bool = False


def squeezed(nodes: Ints) -> Ints:
    """As in JAGS, an extent of 1 is dropped."""
    return nodes.reshape(len(nodes), *without_ones(nodes.shape[1:]))


def with_rank(nodes: Ints, rank: int) -> Ints:
    """One number also serves as a vector or a matrix."""
    nodes = squeezed(nodes)
    if nodes.ndim not in (1, rank + 1):
        raise BadArguments(
            f"needs {('one number', 'a vector', 'a matrix')[rank]}, not {shown(nodes.shape[1:])}"
        )
    return nodes.reshape(len(nodes), *(nodes.shape[1:] or (1,) * rank))


def _aligned(*arguments: Ints) -> list[Ints]:
    shapes = list(dict.fromkeys(filter(None, (without_ones(each.shape[1:]) for each in arguments))))
    if len(shapes) > 1:
        raise BadArguments(f"needs arguments of one size, not {shown(shapes[0])} and {shown(shapes[1])}")
    return [with_rank_of(each, len(shapes[0]) if shapes else 0) for each in map(squeezed, arguments)]


def with_rank_of(nodes: Ints, rank: int) -> Ints:
    return nodes.reshape(*nodes.shape, *(1,) * (rank + 1 - nodes.ndim))


def _operation(name: str, arity: int = 1) -> Function:
    return Function(lambda graph, *own: graph.apply(name, *_aligned(*own)), arity, is_elementwise=True)


def _formula(function: Callable[..., Operand], arity: int = 1) -> Function:
    return Function(
        lambda graph, *own: pointwise(graph, function, *_aligned(*own)), arity, is_elementwise=True
    )


def _elements(*arguments: Ints) -> Ints:
    """All their elements, each argument's first index fastest."""
    columns = [np.moveaxis(each.T, -1, 0).reshape(len(each), -1) for each in arguments]
    return np.hstack([np.broadcast_to(each, (max(map(len, columns)), each.shape[1])) for each in columns])


def _reduction(operation: str) -> Function:
    return Function(lambda graph, *own: along_rows(graph, operation, _elements(*own)), None)


def _mean(graph: Graph, x: Ints) -> Ints:
    return graph.apply("divide", along_rows(graph, "add", _elements(x)), graph.constant(x[0].size))


def _sd(graph: Graph, x: Ints) -> Ints:
    squares = graph.apply("square", graph.apply("subtract", _elements(x), _mean(graph, x)[:, None]))
    return pointwise(
        graph, lambda total: scalars.sqrt(total / (x[0].size - 1.0)), along_rows(graph, "add", squares)
    )


def _inner_product(graph: Graph, a: Ints, b: Ints) -> Ints:
    if a[0].size != b[0].size:
        raise BadArguments(f"needs arguments of one size, not {shown(a.shape[1:])} and {shown(b.shape[1:])}")
    return along_rows(graph, "add", graph.apply("multiply", _elements(a), _elements(b)))


def _square_matrix(nodes: Ints) -> Ints:
    matrix = with_rank(nodes, 2)
    if matrix.shape[1] != matrix.shape[2]:
        raise BadArguments(f"needs a square matrix, not {shown(matrix.shape[1:])}")
    return matrix


def _log_determinant(graph: Graph, x: Ints) -> Ints:
    half = matrices.half_log_determinant(graph, matrices.cholesky_factor(graph, _square_matrix(x)))
    return graph.apply("multiply", half, graph.constant(2))


def _transposed(graph: Graph, x: Ints) -> Ints:
    return x.reshape(len(x), 1, -1) if x.ndim < 3 else x.swapaxes(1, 2) if x.ndim == 3 else with_rank(x, 2)


def _matrix_product(graph: Graph, a: Ints, b: Ints) -> Ints:
    """A vector is a row or a column, whichever fits."""
    if max(a.ndim, b.ndim) > 3:
        raise BadArguments("needs vectors or matrices")
    lefts = [a] if a.ndim == 3 else [a.reshape(len(a), 1, -1), a.reshape(len(a), -1, 1)]
    rights = [b] if b.ndim == 3 else [b.reshape(len(b), -1, 1), b.reshape(len(b), 1, -1)]
    for left, right in (
        (left, right) for left in lefts for right in rights if left.shape[2] == right.shape[1]
    ):
        return squeezed(matrices.product(graph, left, right))
    raise BadArguments(f"cannot multiply {shown(a.shape[1:])} by {shown(b.shape[1:])}")


def _order_of_numbers(x: Floats) -> Floats:
    return x.argsort(kind="stable").astype(float) + 1


def _order(graph: Graph, x: Ints) -> Ints:
    x = with_rank(x, 1)
    order = invoked(graph, "sort_indices_asc", x.shape[1:], x, twin=_order_of_numbers, is_whole=True)
    return graph.apply("within", order, ONE, graph.constant(x.shape[1]))


def _sorted(graph: Graph, x: Ints) -> Ints:
    x = with_rank(x, 1)
    return invoked(graph, "sort_asc", x.shape[1:], x, twin=np.sort, is_whole=bool(graph.is_whole[x].all()))


def is_sort(operation: Operation) -> bool:
    return isinstance(operation, Call) and operation.twin is np.sort


def _repeated(graph: Graph, x: Ints, times: Ints) -> Ints:
    """As in JAGS and R, one count repeats the whole vector, and several repeat each element."""
    x, counts = with_rank(x, 1), graph.value[with_rank(times, 1)]
    if not ((counts >= 0) & (counts % 1 == 0)).all() or counts.shape[1] not in (1, x.shape[1]):
        raise BadArguments("needs counts that are data: one, or one for each element")
    require_alike(np.unique(counts, axis=0, return_inverse=True)[1].ravel())
    if not counts[0].sum():
        raise BadArguments("would give no elements")
    if counts[0].sum() * x.size > MOST_NODES:
        raise too_many_nodes()
    return np.tile(x, int(counts[0, 0])) if counts.shape[1] == 1 else x.repeat(counts[0].astype(int), 1)


def _interpolated(graph: Graph, at: Ints, xs: Ints, ys: Ints) -> Ints:
    """Beyond the ends it is level."""
    at, xs, ys = with_rank(at, 0), with_rank(xs, 1), with_rank(ys, 1)
    if xs.shape[1] != ys.shape[1] or xs.shape[1] < 2:
        raise BadArguments("needs two vectors of one length")
    passed = graph.apply("at_most", xs[:, :-1], at[:, None])
    passed[:, 0] = ZERO
    step = along_rows(graph, "add", passed)
    ends = [
        graph.apply(PICK, graph.listed(own), step) for each in (xs, ys) for own in (each[:, :-1], each[:, 1:])
    ]
    share = pointwise(graph, lambda x, left, right: (x - left) / (right - left), at, *ends[:2])
    share = graph.apply("smaller", graph.apply("larger", share, ZERO), ONE)
    return pointwise(graph, lambda share, left, right: left + share * (right - left), share, *ends[2:])


def arguments_for(distribution: Distribution, graph: Graph, *arguments: Ints) -> tuple[Ints, ...]:
    """The arguments in the ranks that the distribution needs, once they are checked."""
    parameters = distribution.parameters
    if not parameters and arguments:
        found = tuple(map(squeezed, arguments))
    else:
        found = tuple(with_rank(each, own.rank) for each, own in zip(arguments, parameters, strict=True))
    for each, parameter in zip(found, parameters, strict=False):
        if parameter.is_whole and not graph.is_whole[each].all():
            raise BadArguments(f"needs its {parameter.name} to be a whole number")
    require_alike(distribution.variants(graph, *found))
    if problem := distribution.problem(graph, *found):
        raise BadArguments(problem)
    return found


def _log_density(distribution: Distribution, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
    own = arguments_for(distribution, graph, *arguments)
    shape = distribution.shape(*(each.shape[1:] for each in own))
    if without_ones(y.shape[1:]) != without_ones(shape):
        raise BadArguments(f"needs its first argument to have {shown(shape)}")
    return distribution.log_density(graph, y.reshape(len(y), *shape), *own)


def _observable(distribution: Observable, graph: Graph, *arguments: Ints) -> Ints:
    return distribution.value(graph, *arguments_for(distribution, graph, *arguments))


def _of_distribution(kind: str, distribution: FromLibrary, graph: Graph, *arguments: Ints) -> Ints:
    """The density, the cumulative probability or the quantile, as R names them by a first letter."""
    whole = np.broadcast_arrays(*_aligned(*arguments))
    x, *own = (each.ravel() for each in whole)
    if kind == "q":
        found = distribution.quantile(graph, x, *own)
    else:
        logs = (
            distribution.log_density(graph, x, *own) if kind == "d" else distribution.tails(graph, x, *own)[0]
        )
        found = graph.apply("exp", logs)
    return np.broadcast_to(found, x.shape).reshape(whole[0].shape)


_SAME_NAMES = "abs cos cosh exp log sin sinh sqrt tan tanh trunc negate acos acosh asin asinh atan atanh"

FUNCTIONS: dict[str, Function] = {
    **{name: _operation(name) for name in _SAME_NAMES.split()},
    **{f"arc{name}": _operation(f"a{name}") for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    **{sign: _operation(name, 2) for sign, name in {"+": "add", "-": "subtract", "*": "multiply"}.items()},
    **{sign: _operation(name, 2) for sign, name in {"/": "divide", "<": "less", "<=": "at_most"}.items()},
    "==": _operation("equal", 2),
    "equals": _operation("equal", 2),
    ">": _formula(lambda a, b: a > b, 2),
    ">=": _formula(lambda a, b: a >= b, 2),
    "!=": _formula(lambda a, b: ~equal(a, b), 2),
    "&&": _formula(lambda a, b: ~equal(a, 0) & ~equal(b, 0), 2),
    "||": _formula(lambda a, b: ~equal(a, 0) | ~equal(b, 0), 2),
    "!": _formula(lambda x: equal(x, 0)),
    "round": _formula(lambda x: scalars.floor(x + 0.5)),
    "step": _formula(lambda x: x >= 0),
    "ifelse": _formula(lambda test, a, b: select(equal(test, 0), b, a), 3),
    "pow": _formula(scalars.power, 2),
    "ilogit": _operation("inv_logit"),
    "logit": _formula(scalars.logit),
    "cloglog": _formula(lambda p: scalars.log(-scalars.log1m(p))),
    "icloglog": _formula(lambda x: -scalars.expm1(-scalars.exp(x))),
    "phi": _formula(lambda x: 0.5 * scalars.erfc(x * -math.sqrt(0.5))),
    "probit": _formula(scalars.normal_quantile),
    "loggam": _operation("lgamma"),
    "logfact": _formula(lambda x: scalars.lgamma(x + 1)),
    "sum": _reduction("add"),
    "prod": _reduction("multiply"),
    "max": _reduction("larger"),
    "min": _reduction("smaller"),
    "mean": Function(_mean),
    "sd": Function(_sd),
    "c": Function(lambda graph, *own: _elements(*own), None),
    "inprod": Function(_inner_product, 2),
    "interp.lin": Function(_interpolated, 3),
    "inverse": Function(lambda graph, x: matrices.inverse(graph, _square_matrix(x))),
    "logdet": Function(_log_determinant),
    "t": Function(_transposed),
    "%*%": Function(_matrix_product, 2),
    "order": Function(_order),
    "rank": Function(lambda graph, x: _order(graph, _order(graph, x))),
    "sort": Function(_sorted),
    "rep": Function(_repeated, 2),
    "mexp": Function(
        lambda graph, x: invoked(graph, "matrix_exp", _square_matrix(x).shape[1:], _square_matrix(x))
    ),
}
for _name, _each in DISTRIBUTIONS.items():
    _arity = len(_each.parameters)
    if isinstance(_each, Observable):
        FUNCTIONS.setdefault(_name, Function(partial(_observable, _each), _arity or None))
    elif _each.is_proper:
        FUNCTIONS[f"logdensity.{_name.removeprefix('d')}"] = Function(
            partial(_log_density, _each), _arity + 1
        )
    if isinstance(_each, FromLibrary) and _each.is_proper and _name.startswith("d"):
        for _kind in "dpq" if _each.has_tails else "d":
            FUNCTIONS[_kind + _name[1:]] = Function(partial(_of_distribution, _kind, _each), _arity + 1, True)
