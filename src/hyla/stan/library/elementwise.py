"""Constants, and functions that apply to each element of a container."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial

from hyla.compiler.expression import REAL, Expr, Operand, apply, equal, larger, real, select, smaller
from hyla.compiler.operations import LIBM
from hyla.stan.context import Context
from hyla.stan.library import scalars as f
from hyla.stan.registry import Lowering, define, function
from hyla.stan.syntax.expressions import LARGEST_INT
from hyla.stan.types import Type, common_type
from hyla.stan.values import Value, each_index, scalar

Formula = Callable[..., Expr]


def mapped(formula: Formula, call: Context, *values: Value) -> Value:
    """Scalars among the arguments go with every element of the others."""
    shape = call.same_shape(*values)
    return Value(call.result, shape, lambda *i: formula(*(each.broadcast(*i) for each in values)))


def _elementwise_rule(count: int, keeps_ints: bool, arguments: Sequence[Type]) -> tuple[int, Type] | None:
    if len(arguments) != count or not all(each.is_numeric for each in arguments):
        return None
    containers = [each for each in arguments if each.rank] or [arguments[0]]
    result = containers[0]
    for other in containers[1:]:
        if other.base == "int" or result.base == "int":
            # An array of ints may go with a vector or matrix of the same rank.
            result = common_type(result, other) or (other if result.base == "int" else result)
            if other.rank != containers[0].rank:
                return None
        elif other != result:
            return None
    return 0, result if keeps_ints and all(each.base == "int" for each in arguments) else result.promoted


def _define_elementwise(names: str, count: int, lower: Lowering, keeps_ints: bool = False) -> None:
    signature = f"R({', '.join(['any numbers'] * count)})"
    define(names, signature, lower, partial(_elementwise_rule, count, keeps_ints))


def elementwise(names: str, count: int, formula: Formula, keeps_ints: bool = False) -> None:
    on_reals = formula if keeps_ints else lambda *operands: formula(*map(real, operands))
    _define_elementwise(names, count, partial(mapped, on_reals), keeps_ints)


def by_loop(names: str, count: int, compute: Formula) -> None:
    """Like `elementwise`, for a function that emits statements. It takes the context and then reals."""

    def lower(call: Context, *values: Value) -> Value:
        result = call.new(call.same_shape(*values))
        with each_index(call.code, result) as index:
            numbers = [real(each.broadcast(*index)) for each in values]
            call.code.set(result.at(*index), compute(call, *numbers))
        return result

    _define_elementwise(names, count, lower)


def _invoked(name: str, call: Context, *numbers: Expr) -> Expr:
    return call.invoke(f"{name}_", *numbers).scalar


def on_scalars(names: str, signatures: str, formula: Callable[..., Operand]) -> None:
    define(names, signatures, lambda call, *values: formula(*(value.scalar for value in values)))


def _rounded(x: Expr) -> Expr:
    return apply("to_int", x + select(x < 0, -0.5, 0.5))


def _choose(n: Expr, k: Expr) -> Expr:
    ways = select((k < 0) | (k > n), 0.0, f.exp(f.lchoose(n, k)))
    return ways if REAL in (n.kind, k.kind) else _rounded(ways)


def _whole_factorial(name: str, call: Context, x: Value, n: Value) -> Expr:
    return _rounded(_invoked(name, call, real(x.scalar), real(n.scalar)))


_CONSTANTS = {
    "pi": math.pi,
    "e": math.e,
    "sqrt2": math.sqrt(2),
    "log2": math.log(2),
    "log10": math.log(10),
    "not_a_number": math.nan,
    "positive_infinity": math.inf,
    "negative_infinity": -math.inf,
    "machine_precision": sys.float_info.epsilon,
}
for _name, _value in _CONSTANTS.items():
    on_scalars(_name, "real()", partial(real, _value))

for _name, _count in {**LIBM, "sqrt": 1, "digamma": 1, "trigamma": 1, "inv_logit": 1, "log1p_exp": 1}.items():
    if _name != "pow":
        elementwise(_name, _count, partial(apply, _name))

elementwise("abs", 1, abs, keeps_ints=True)
elementwise("square", 1, f.square)
elementwise("inv", 1, lambda x: 1 / x)
elementwise("inv_sqrt", 1, lambda x: 1 / f.sqrt(x))
elementwise("inv_square", 1, lambda x: 1 / (x * x))
elementwise("exp2", 1, lambda x: f.power(2, x))
elementwise("log1m", 1, f.log1m)
elementwise("log1m_exp", 1, f.log1m_exp)
elementwise("logit", 1, f.logit)
elementwise("log_inv_logit", 1, f.log_inv_logit)
elementwise("log1m_inv_logit", 1, lambda x: -f.log1p_exp(x))
elementwise("inv_cloglog", 1, lambda x: -f.expm1(-f.exp(smaller(x, 7.0))))
elementwise("Phi", 1, lambda x: 0.5 * f.erfc(x * -math.sqrt(0.5)))
elementwise("Phi_approx", 1, lambda x: f.inv_logit(x * (0.07056 * x * x + 1.5976)))

elementwise("pow", 2, f.power)
elementwise("fmin", 2, lambda a, b: select(f.is_nan(a), b, smaller(a, b)))
elementwise("fmax", 2, lambda a, b: select(f.is_nan(a), b, larger(a, b)))
elementwise("fdim", 2, lambda a, b: select(a <= b, 0.0, a - b))
elementwise("lmultiply", 2, lambda a, b: select(equal(a, 0) & equal(b, 0), 0.0, a * f.log(b)))
elementwise("lbeta", 2, f.lbeta)
elementwise("beta", 2, lambda a, b: f.exp(f.lbeta(a, b)))
elementwise("lchoose", 2, f.lchoose)
elementwise("log_sum_exp", 2, f.log_sum_exp)
elementwise("log_diff_exp", 2, f.log_diff_exp)
elementwise("log_inv_logit_diff", 2, lambda a, b: f.log_inv_logit(a) - f.log1p_exp(b) + f.log1m_exp(b - a))
elementwise("log_rising_factorial", 2, f.log_rising)
elementwise("log_falling_factorial", 2, lambda x, n: f.log_rising(x - n + 1, n))
# The power comes as two factors, since it may be out of range where the result is not.
elementwise("ldexp", 2, lambda x, n: x * f.power(2, f.floor(n / 2)) * f.power(2, n - f.floor(n / 2)))
elementwise("fma", 3, lambda a, b, c: a * b + c)

elementwise("inv_Phi std_normal_qf", 1, f.normal_quantile)
elementwise("std_normal_log_qf", 1, f.normal_log_quantile)
elementwise("inv_erfc", 1, lambda x: f.normal_quantile(x / 2) * -math.sqrt(0.5))
elementwise("binary_log_loss", 2, lambda y, p: -select(equal(y, 0), f.log1m(p), f.log(p)))
elementwise("choose", 2, _choose, keeps_ints=True)

_WRITTEN_IN_STAN = {
    1: "lambert_w0 lambert_wm1",
    2: "gamma_p gamma_q owens_t lmgamma rising_factorial falling_factorial log_modified_bessel_first_kind "
    "bessel_first_kind bessel_second_kind modified_bessel_first_kind modified_bessel_second_kind",
    4: "student_t_qf",
}
for _count, _names in _WRITTEN_IN_STAN.items():
    for _name in _names.split():
        if _name.endswith("factorial"):
            define(_name, "int(int, int)", partial(_whole_factorial, _name))
        by_loop(_name, _count, partial(_invoked, _name))

on_scalars("min", "int(int, int)", smaller)
on_scalars("max", "int(int, int)", larger)
on_scalars("step", "real(real)", lambda x: select(x < 0, 0.0, 1.0))
on_scalars("int_step", "int(real)", lambda x: x > 0)
on_scalars("is_nan", "int(real)", f.is_nan)
on_scalars("is_inf", "int(real)", lambda x: equal(abs(real(x)), math.inf))
on_scalars("if_else", "real(int, real, real)", lambda c, a, b: select(equal(c, 0), real(b), a))


@function("log_mix", "real(real, real, real)")
def _log_mix(call: Context, weight: Value, first: Value, second: Value) -> Expr:
    share = real(weight.scalar)
    call.require((share >= 0) & (share <= 1), weight, "the weight of log_mix must be between 0 and 1")
    return f.log_mix(share, real(first.scalar), real(second.scalar))


@function(
    "to_int", "int(real); " + "; ".join(f"array[{',' * n}] int(array[{',' * n}] real)" for n in range(7))
)
def _to_int(call: Context, x: Value) -> Value:
    with call.code.loops(x.shape) as index:
        element = x.element(*index)
        call.require(abs(element.scalar) <= LARGEST_INT, element, "to_int needs a number that fits an int")
    return mapped(partial(apply, "to_int"), call, x) if x.shape else scalar(apply("to_int", x.scalar))
