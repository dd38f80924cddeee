"""Functions of all the elements of a container."""

from collections.abc import Callable
from functools import partial

from hyla.compiler.expression import (
    INT,
    Expr,
    Operand,
    apply,
    const,
    equal,
    larger,
    real,
    select,
    smaller,
    value_of,
)
from hyla.stan.context import Context
from hyla.stan.library import scalars as f
from hyla.stan.registry import define, function
from hyla.stan.types import VECTOR
from hyla.stan.values import Value, each_index, kind_of, storage_order, stored

_NUMBERS = "array[] real|vector|row_vector|matrix"
_LISTS = "array[] real|vector|row_vector"


def sum_over(call: Context, x: Value, term: Callable[[Expr], Expr] = real) -> Expr:
    counts = storage_order(x.type, x.shape)
    return call.code.total(counts, lambda *index: term(x.at(*storage_order(x.type, index))))


def fold(call: Context, x: Value, start: Operand, combine: Callable[[Expr, Expr], Expr]) -> Expr:
    result = call.code.variable(start)
    with each_index(call.code, x) as index:
        call.code.set(result, combine(result, x.at(*index)))
    return result


def _needs_elements(call: Context, x: Value) -> None:
    cause = f"{call.name} needs at least one element, but {x.label.name} is empty."
    call.fail_unless(x.size > 0, cause, "Check its size.")


@function("sum", f"int(array[] int); real({_NUMBERS})")
def _sum(call: Context, x: Value) -> Expr:
    return call.code.total(x.shape, x.at, INT) if x.type.base == "int" else sum_over(call, x)


@function("prod", f"int(array[] int); real({_NUMBERS})")
def _product(call: Context, x: Value) -> Expr:
    return fold(call, x, const(1, kind_of(x.type)), Expr.__mul__)


def extreme(sign: int, call: Context, x: Value) -> Expr:
    """The largest element for a sign of 1, the smallest for -1."""
    pick = larger if sign > 0 else smaller
    if x.type.base == "int":
        _needs_elements(call, x)
        return fold(call, x, -sign * 2**62, pick)
    return fold(call, x, -sign * f.INFINITY, lambda best, new: select(f.is_nan(new), new, pick(best, new)))


define("max", f"int(array[] int); real({_NUMBERS})", partial(extreme, 1))
define("min", f"int(array[] int); real({_NUMBERS})", partial(extreme, -1))


@function("mean", f"real({_NUMBERS})")
def _mean(call: Context, x: Value) -> Expr:
    _needs_elements(call, x)
    return sum_over(call, x) / x.size


@function("variance", f"real({_NUMBERS})")
def _variance(call: Context, x: Value) -> Expr:
    x = stored(call.code, x)
    mean = call.code.freeze(_mean(call, x))
    return sum_over(call, x, lambda element: f.square(element - mean)) / larger(x.size - 1, 1)


define("sd", f"real({_NUMBERS})", lambda call, x: f.sqrt(_variance(call, x)))
define("dot_self", "real(vector|row_vector)", lambda call, x: sum_over(call, x, f.square))
define("norm1", f"real({_LISTS})", lambda call, x: sum_over(call, x, lambda element: abs(real(element))))
define("norm2", f"real({_LISTS})", lambda call, x: f.sqrt(sum_over(call, x, f.square)))


@function("squared_distance", "real(real, real); real(vector|row_vector, vector|row_vector)")
def _squared_distance(call: Context, a: Value, b: Value) -> Expr:
    return call.code.total(call.same_shape(a, b), lambda *i: f.square(a.at(*i) - b.at(*i)))


define(
    "distance", "real(vector|row_vector, vector|row_vector)", lambda *given: f.sqrt(_squared_distance(*given))
)


def _shift_for_exp(call: Context, x: Value) -> Expr:
    """The largest element, to subtract before `exp`. It is detached, since its derivatives cancel."""
    highest = fold(call, x, -f.INFINITY, larger)
    return call.code.freeze(select(equal(abs(highest), f.INFINITY), 0.0, apply("detach", highest)))


@function("log_sum_exp", f"real({_NUMBERS})")
def log_sum_exp(call: Context, x: Value) -> Expr:
    x = stored(call.code, x)
    if len(x.shape) == 1 and value_of(x.size) == 2:
        return f.log_sum_exp(x.element(0).scalar, x.element(1).scalar)
    shift = _shift_for_exp(call, x)
    return shift + f.log(sum_over(call, x, lambda element: f.exp(element - shift)))


@function("log_softmax", "V(V)")
def log_softmax(call: Context, x: Value) -> Value:
    x = stored(call.code, x)
    total = call.code.freeze(log_sum_exp(call, x))
    return Value(x.type, x.shape, lambda i: x.at(i) - total)


@function("softmax", "V(V)")
def softmax(call: Context, x: Value) -> Value:
    x = stored(call.code, x)
    shift = _shift_for_exp(call, x)
    weights = stored(call.code, Value(x.type, x.shape, lambda i: f.exp(x.at(i) - shift)))
    share = call.code.freeze(1 / sum_over(call, weights, lambda weight: weight))
    return Value(x.type, x.shape, lambda i: weights.at(i) * share)


@function("log_mix", f"real({_LISTS}, {_LISTS}|array[] vector|array[] row_vector)")
def _log_mix(call: Context, weights: Value, densities: Value) -> Expr:
    code, weights = call.code, stored(call.code, weights)
    with each_index(code, weights) as index:
        weight = weights.element(*index)
        is_share = (weight.scalar >= 0) & (weight.scalar <= 1)
        call.require(is_share, weight, "the weights of log_mix must be between 0 and 1")
    total = code.variable(0.0)
    with code.loops(densities.shape[:-1]) as index:
        row = stored(code, densities.element(*index))
        shape = call.same_shape(weights, row)
        present = Value(VECTOR, shape, lambda k: select(weights.at(k) > 0, row.at(k), -f.INFINITY))
        shift = code.freeze(apply("detach", fold(call, present, -f.INFINITY, larger)))
        mixed = code.total(shape, lambda k: f.mixture_term(weights.at(k), row.at(k) - shift))
        code.add(total, select(equal(abs(shift), f.INFINITY), shift, shift + f.log(mixed)))
    return total


define("target", "real()", lambda call: None)  # `BlockLowerer` lowers it.


@function("cumulative_sum", "V(V); array[] S(array[] S)")
def _cumulative_sum(call: Context, x: Value) -> Value:
    result, running = call.new(x.shape), call.code.variable(const(0, kind_of(x.type)))
    with call.code.loop(x.shape[0]) as i:
        call.code.add(running, x.at(i))
        call.code.set(result.at(i), running)
    return result
