"""The derivative of each operation, and the chain rule over one expression."""

import math
from collections.abc import Callable, Set
from functools import reduce
from operator import or_

from hyla.compiler.expression import (
    REAL,
    TRUE,
    Expr,
    Load,
    Operand,
    Storage,
    Var,
    apply,
    equal,
    larger,
    operands_first,
    select,
)

_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)


def _power_slopes(result: Expr, base: Expr, exponent: Expr) -> tuple[Expr, Expr]:
    """As in Stan, the slopes that would be infinite at a base of zero are zero."""
    is_singular = equal(base, 0) & (exponent < 1)
    lower_power = select(equal(base, 0), select(equal(exponent, 1), 1.0, 0.0), result / base)
    by_base = apply("weigh", exponent, lower_power)
    by_exponent = apply("weigh", result, apply("log", base))
    return select(is_singular, 0.0, by_base), select(is_singular, 0.0, by_exponent)


def _angle_slopes(_: Expr, y: Expr, x: Expr) -> tuple[Expr, Expr]:
    """The slopes of atan2. Its arguments are scaled first, so that their squares stay in range."""
    size = larger(abs(x), abs(y))
    across, up = x / size, y / size
    factor = 1 / (size * (across * across + up * up))
    return across * factor, -up * factor


# Each takes the result and the arguments, and gives the slope in each argument.
_SLOPES: dict[str, Callable[..., tuple[Operand, ...]]] = {
    "add": lambda _, a, b: (1, 1),
    "subtract": lambda _, a, b: (1, -1),
    "multiply": lambda _, a, b: (b, a),
    "divide": lambda result, a, b: (1 / b, -result * (1 / b)),
    "negate": lambda _, x: (-1,),
    "select": lambda _, condition, a, b: (0, 1, 1),
    "weigh": lambda _, weight, x: (x, weight),
    "abs": lambda _, x: (select(x > 0, 1.0, select(x < 0, -1.0, x)),),
    "sqrt": lambda result, x: (select(equal(x, 0), 0.0, 0.5 / result),),  # At zero this follows Stan.
    "cbrt": lambda result, x: (1 / (3 * result * result),),
    "pow": _power_slopes,
    "hypot": lambda result, a, b: (a / result, b / result),
    "fmod": lambda _, a, b: (1, -apply("trunc", a / b)),
    "exp": lambda result, x: (result,),
    "expm1": lambda _, x: (apply("exp", x),),
    "log": lambda _, x: (1 / x,),
    "log2": lambda _, x: (math.log2(math.e) / x,),
    "log10": lambda _, x: (math.log10(math.e) / x,),
    "log1p": lambda _, x: (1 / (1 + x),),
    "log1p_exp": lambda _, x: (apply("inv_logit", x),),
    "inv_logit": lambda result, x: (result * apply("inv_logit", -x),),
    "erf": lambda _, x: (_TWO_OVER_ROOT_PI * apply("exp", -x * x),),
    "erfc": lambda _, x: (-_TWO_OVER_ROOT_PI * apply("exp", -x * x),),
    "lgamma": lambda _, x: (apply("digamma", x),),
    "tgamma": lambda result, x: (result * apply("digamma", x),),
    "digamma": lambda _, x: (apply("trigamma", x),),
    "trigamma": lambda _, x: (apply("tetragamma", x),),
    "sin": lambda _, x: (apply("cos", x),),
    "cos": lambda _, x: (-apply("sin", x),),
    "tan": lambda result, x: (1 + result * result,),
    "asin": lambda _, x: (1 / apply("sqrt", 1 - x * x),),
    "acos": lambda _, x: (-1 / apply("sqrt", 1 - x * x),),
    "atan": lambda _, x: (1 / (1 + x * x),),
    "atan2": _angle_slopes,
    "sinh": lambda _, x: (apply("cosh", x),),
    "cosh": lambda _, x: (apply("sinh", x),),
    "tanh": lambda _, x: (1 / (apply("cosh", x) * apply("cosh", x)),),
    "asinh": lambda _, x: (1 / apply("hypot", x, 1.0),),
    "acosh": lambda _, x: (1 / (apply("sqrt", x - 1) * apply("sqrt", x + 1)),),
    "atanh": lambda _, x: (1 / (1 - x * x),),
}
# These have a derivative of zero, wherever they have one.
_WITHOUT_SLOPE = {"detach", "to_real", "from_bits", "floor", "ceil", "round", "trunc"}


def is_inactive(node: Expr, active: Set[Storage]) -> bool:
    """Whether no derivative flows through this node."""
    if isinstance(node, Load):
        return node.buffer not in active
    return node.kind is not REAL or node.op in _WITHOUT_SLOPE or active.isdisjoint(node.reads)


def active_leaves(root: Expr, active: Set[Storage]) -> list[Expr]:
    nodes = operands_first([root], lambda node: is_inactive(node, active))
    return [node for node in nodes if isinstance(node, Var | Load)]


def _relevant_when(node: Expr, position: int) -> Expr:
    if node.op == "select":
        return node.args[0] if position == 1 else ~node.args[0]
    return ~equal(node.args[0], 0) if node.op == "weigh" and position == 1 else TRUE


def pull_back(root: Expr, seed: Expr, guard: Expr, active: Set[Storage]) -> dict[Expr, Expr]:
    """`seed` times the derivative of `root` in each active variable and element; zero unless `guard` holds.

    An adjoint carries the condition under which its node matters. The side of a `select` that is not
    taken may have an infinite slope, and multiplying that by zero would give NaN.
    """
    shares: dict[Expr, dict[Expr, Expr]] = {root: {guard: seed}}
    leaves: dict[Expr, Expr] = {}
    for node in reversed(list(operands_first([root], lambda node: is_inactive(node, active)))):
        (guard, adjoint), *others = shares[node].items()
        if others:
            guard = reduce(or_, shares[node])
            adjoint = reduce(Expr.__add__, (select(when, share, 0.0) for when, share in shares[node].items()))
        if isinstance(node, Var | Load):
            leaves[node] = select(guard, adjoint, 0.0)
            continue
        slopes = _SLOPES[node.op](node, *node.args)
        for position, (arg, slope) in enumerate(zip(node.args, slopes, strict=True)):
            if not is_inactive(arg, active):
                when, found = guard & _relevant_when(node, position), shares.setdefault(arg, {})
                found[when] = found[when] + adjoint * slope if when in found else adjoint * slope
    return leaves
