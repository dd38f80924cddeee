"""Arithmetic, comparison and the products of vectors and matrices."""

import operator
from functools import partial

from hyla.compiler.builder import counter_for
from hyla.compiler.expression import Expr, Load, apply, equal, expr, real, stride, value_of
from hyla.stan.context import Context
from hyla.stan.library.elementwise import Formula, elementwise, mapped, on_scalars
from hyla.stan.library.scalars import power
from hyla.stan.registry import Lowering, define, function
from hyla.stan.types import MATRIX
from hyla.stan.values import Value, scalar, stored

# A product with up to this many terms in each element is unrolled, so that it fuses with what uses it. Higher
# limits would store fewer products, and lengthen the code.
_FUSED_WITH_VECTOR, _FUSED_WITH_MATRIX = 24, 4

_SCALARS = "int(int, int); real(real, real)"
_WITH_SCALAR = "M(M, real); M(real, M)"


def _arithmetic(names: str, signatures: str, formula: Formula) -> None:
    define(names, signatures, partial(mapped, formula))


_arithmetic("+ add", f"{_SCALARS}; M(M, M); {_WITH_SCALAR}", operator.add)
_arithmetic("- subtract", f"{_SCALARS}; M(M, M); {_WITH_SCALAR}", operator.sub)
_arithmetic("* multiply", f"{_SCALARS}; {_WITH_SCALAR}", operator.mul)
_arithmetic(".* elt_multiply", f"{_SCALARS}; M(M, M); {_WITH_SCALAR}", operator.mul)
_arithmetic("/ divide", f"real(real, real); {_WITH_SCALAR}", operator.truediv)
_arithmetic("./ elt_divide", f"real(real, real); M(M, M); {_WITH_SCALAR}", operator.truediv)
_arithmetic("^", "real(real, real)", power)
elementwise(".^", 2, power)
_arithmetic("- minus", "N(N)", operator.neg)
_arithmetic("+ plus", "S(S); M(M)", lambda x: x)

on_scalars("< logical_lt", "int(real, real)", operator.lt)
on_scalars("<= logical_lte", "int(real, real)", operator.le)
on_scalars("> logical_gt", "int(real, real)", operator.gt)
on_scalars(">= logical_gte", "int(real, real)", operator.ge)
on_scalars("== logical_eq", "int(real, real)", equal)
on_scalars("!= logical_neq", "int(real, real)", lambda a, b: ~equal(a, b))
on_scalars("! logical_negation", "int(real)", lambda x: equal(x, 0))
on_scalars("logical_and", "int(real, real)", lambda a, b: ~equal(a, 0) & ~equal(b, 0))
on_scalars("logical_or", "int(real, real)", lambda a, b: ~equal(a, 0) | ~equal(b, 0))


@function("/ %/% ./ divide elt_divide", "int(int, int)")
def _quotient(call: Context, dividend: Value, divisor: Value) -> Expr:
    call.require(~equal(divisor.scalar, 0), divisor, "an integer cannot be divided by zero")
    return apply("quotient", dividend.scalar, divisor.scalar)


@function("% modulus", "int(int, int)")
def _remainder(call: Context, dividend: Value, divisor: Value) -> Expr:
    return dividend.scalar - _quotient(call, dividend, divisor) * divisor.scalar


@function("' transpose", "row_vector(vector); vector(row_vector); matrix(matrix)")
def _transpose(call: Context, x: Value) -> Value:
    return Value(call.result, x.shape[::-1], lambda *index: x.at(*index[::-1]))


def transposed(matrix: Value) -> Value:
    return Value(MATRIX, matrix.shape[::-1], lambda i, j: matrix.at(j, i), label=matrix.label)


def as_matrix(x: Value) -> Value:
    if x.type.base == "vector":
        return Value(MATRIX, (x.shape[0], expr(1)), lambda i, j: x.at(i), label=x.label)
    if x.type.base == "row_vector":
        return Value(MATRIX, (expr(1), x.shape[0]), lambda i, j: x.at(j), label=x.label)
    return x


def as_result(call: Context, matrix: Value) -> Value:
    """The inverse of `as_matrix`, for the type that the call gives."""
    if call.result.base == "vector":
        return Value(call.result, matrix.shape[:1], lambda i: matrix.at(i, expr(0)))
    if call.result.base == "row_vector":
        return Value(call.result, matrix.shape[1:], lambda j: matrix.at(expr(0), j))
    return matrix if call.result.rank else scalar(matrix.at(expr(0), expr(0)))


def _is_transposed(matrix: Value) -> bool:
    """Whether its rows are contiguous, so that the innermost loop should run along them."""
    i, j = map(counter_for, matrix.shape)
    element = matrix.at(i, j)
    return isinstance(element, Load) and stride(element.index, j, frozenset([j])) == 1


def matrix_product(call: Context, left: Value, right: Value) -> Value:
    code, (rows, columns) = call.code, (left.shape[0], right.shape[1])
    first = f"the columns of {left.label.name or 'the first'}"
    second = f"the rows of {right.label.name or 'the second'}"
    inner = call.same_extent(left.shape[1], right.shape[0], first, second)
    left = left if value_of(columns) == 1 else stored(code, left)
    right = right if value_of(rows) == 1 else stored(code, right)
    count, is_vector = value_of(inner), 1 in (value_of(rows), value_of(columns))
    if count is not None and count <= (_FUSED_WITH_VECTOR if is_vector else _FUSED_WITH_MATRIX):
        terms = list(map(expr, range(count)))
        return Value(
            MATRIX,
            (rows, columns),
            lambda i, j: sum((left.at(i, k) * right.at(k, j) for k in terms), real(0)),
        )

    product = call.new((rows, columns), scalar(0.0), MATRIX)
    if value_of(rows) == 1 or _is_transposed(left):
        with code.loops([columns, rows]) as (j, i):
            code.set(product.at(i, j), code.total([inner], lambda k: left.at(i, k) * right.at(k, j)))
    else:
        with code.loops([columns, inner, rows]) as (j, k, i):
            code.add(product.at(i, j), left.at(i, k) * right.at(k, j))
    return product


@function("* multiply", "vector(matrix, vector); row_vector(row_vector, matrix); matrix(matrix, matrix)")
@function("* multiply", "matrix(vector, row_vector)")
def _multiply(call: Context, left: Value, right: Value) -> Value:
    return as_result(call, matrix_product(call, as_matrix(left), as_matrix(right)))


@function("* multiply", "real(row_vector, vector)")
@function("dot_product", "real(vector|row_vector, vector|row_vector); real(array[] real, array[] real)")
def _dot_product(call: Context, left: Value, right: Value) -> Expr:
    return call.code.total(call.same_shape(left, right), lambda i: real(left.at(i)) * right.at(i))


def _alias(name: str) -> Lowering:
    return lambda call, *arguments: call.invoke(name, *arguments)


define("\\", "vector(matrix, vector); matrix(matrix, matrix)", _alias("mdivide_left"))
define("/", "row_vector(row_vector, matrix); matrix(matrix, matrix)", _alias("mdivide_right"))
