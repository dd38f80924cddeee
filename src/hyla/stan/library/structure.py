"""Checks that a vector or matrix has the structure that a type or a function needs."""

from hyla.compiler.expression import Expr
from hyla.stan.context import NUMBER, Context, named
from hyla.stan.library.reductions import sum_over
from hyla.stan.values import Value

TOLERANCE = 1e-8  # Stan's


def require_whole(call: Context, condition: Expr, value: Value, fault: str, *numbers: Expr) -> None:
    subject, indices = named(value.label)
    call.reject_unless(condition, f"{subject} {fault}.", *indices, *numbers)


def require_simplex(call: Context, x: Value) -> None:
    total = sum_over(call, x)
    require_whole(call, abs(total - 1) <= TOLERANCE, x, f"is not a simplex: it sums to {NUMBER}", total)
    with call.code.loop(x.shape[0]) as k:
        call.require(x.at(k) >= 0, x.element(k), "a simplex has no negative element")
