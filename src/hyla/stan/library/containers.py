"""Sizes, and functions that build, reshape or take parts of containers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hyla.compiler.expression import Const, Expr, Operand, apply, equal, expr, real, select
from hyla.stan.context import NUMBER, Context
from hyla.stan.indexing import Span, check_index, checked_span, view, whole
from hyla.stan.library.operators import as_matrix, as_result, transposed
from hyla.stan.registry import define, function
from hyla.stan.types import MATRIX, VECTOR, Type
from hyla.stan.values import (
    Value,
    converted,
    copy,
    detached,
    flat_index,
    kind_of,
    known,
    product,
    record,
    scalar,
    storage_order,
    stored,
)

_LISTS = "V(V{0}); array[] T(array[] T{0})"
_RESULTS_BY_SUFFIX = {"vector": "vector", "row_vector": "row_vector"}
_RESULTS_BY_SUFFIX |= {"array": "array[] real", "int_array": "array[] int"}
_FLAT = "vector|row_vector|array[] real"

define("rows", "int(M)", lambda call, x: as_matrix(x).shape[0])
define("cols", "int(M)", lambda call, x: as_matrix(x).shape[1])
define("size", "int(N); int(array[] T)", lambda call, x: x.shape[0] if x.type.dims else x.size)
define("num_elements", "int(T)", lambda call, x: sum((leaf.size for leaf in x.leaves()), expr(0)))


def listed(call: Context, extents: tuple[int, ...], numbers: Sequence[Expr]) -> Value:
    """A container of these numbers, its last index running fastest. The constants are data, and not code."""
    constants = [each.value if isinstance(each, Const) else 0 for each in numbers]
    table = known(np.array(constants, kind_of(call.result).value).reshape(extents), call.result)
    pairs = zip(np.ndindex(extents), numbers, strict=True)
    computed = [(index, number) for index, number in pairs if not isinstance(number, Const)]
    if not computed:
        return table
    result = call.new(extents, table if len(computed) < len(numbers) else None)
    for index, number in computed:
        call.code.set(result.element(*index).scalar, number)
    return result


def stacked(call: Context, elements: Sequence[Value]) -> Value:
    """An array, row vector or matrix with these elements or rows, which have one type."""
    if elements and elements[0].parts:
        columns = zip(*(element.parts for element in elements), strict=True)
        parts = [stacked(replace(call, result=column[0].type.array()), column) for column in columns]
        return record(call.result.dims, parts)
    if elements and not elements[0].shape:
        return listed(call, (len(elements),), [element.scalar for element in elements])
    result = call.new((len(elements), *(call.same_shape(*elements) if elements else ())))
    for number, element in enumerate(elements):
        copy(call.code, result.element(number), element)
    return result


define("dims", "array[] int(T)", lambda call, x: stacked(call, [scalar(extent) for extent in x.shape]))


@function("rep_vector", "vector(real, int)")
@function("rep_row_vector", "row_vector(real, int)")
@function("rep_matrix", "matrix(real, int, int)")
@function("rep_array", "array[] T(T, int); array[,] T(T, int, int); array[,,] T(T, int, int, int)")
def _repeated(call: Context, x: Value, *counts: Value) -> Value:
    shape = call.valid_shape([count.scalar for count in counts], f"the result of {call.name}")
    if call.result.dims:
        return _in_array(stored(call.code, x), shape)
    return Value(call.result, shape, lambda *index: real(x.scalar))


def _in_array(x: Value, shape: tuple[Expr, ...]) -> Value:
    if x.parts:
        return record(x.type.dims + len(shape), [_in_array(part, shape) for part in x.parts])
    return Value(x.type.array(len(shape)), shape + x.shape, lambda *index: x.at(*index[len(shape) :]))


@function("rep_matrix", "matrix(V, int)")
def _repeated_vector(call: Context, x: Value, count: Value) -> Value:
    x = stored(call.code, x)
    columns = Value(MATRIX, call.valid_shape([x.shape[0], count.scalar], "the matrix"), lambda i, j: x.at(i))
    return columns if x.type == VECTOR else transposed(columns)


def _generated(name: str, elements: str, formula: Callable[..., Operand]) -> None:
    """`zeros_vector(n)` and its like: the formula takes the index, the size and the other arguments."""

    def lower(call: Context, count: Value, *others: Value) -> Value:
        shape = call.valid_shape([count.scalar], f"the result of {call.name}")
        if name == "one_hot":
            check_index(call, others[0].scalar, shape[0], call.name)
        cast = expr if call.result.base == "int" else real
        numbers = [each.scalar for each in others]
        return Value(call.result, shape, lambda i: cast(formula(i, shape[0], *numbers)))

    for suffix, result in _RESULTS_BY_SUFFIX.items():
        if (name, suffix) != ("linspaced", "int_array"):
            define(f"{name}_{suffix}", f"{result}({elements})", lower)


def _evenly_spaced(i: Expr, count: Expr, first: Expr, last: Expr) -> Expr:
    return select(equal(i, count - 1), real(last), first + i * ((last - first) / (count - 1)))


_generated("zeros", "int", lambda i, n: 0)
_generated("ones", "int", lambda i, n: 1)
_generated("one_hot", "int, int", lambda i, n, k: apply("count", equal(i + 1, k)))
_generated("linspaced", "int, real, real", _evenly_spaced)


@function("linspaced_int_array", "array[] int(int, int, int)")
def _linspaced_ints(call: Context, count: Value, lower: Value, upper: Value) -> Value:
    """As in Eigen: equal steps that may stop short of the upper end, or else each value equally often."""
    [n], span = call.valid_shape([count.scalar], "the array"), upper.scalar - lower.scalar
    call.require(span >= 0, upper, "the upper end must not be below the lower")
    step, repeats = apply("quotient", span, n - 1), apply("quotient", n + span, span + 1)

    def at(i: Expr) -> Expr:
        offset = select(span + 1 < n, apply("quotient", i, repeats), i * step)
        return select(equal(n, 1), upper.scalar, lower.scalar + offset)

    return Value(call.result, (n,), at)


@function("uniform_simplex", "vector(int)")
def _uniform_simplex(call: Context, count: Value) -> Value:
    return Value(VECTOR, call.valid_shape([count.scalar], "the simplex"), lambda i: 1 / count.scalar)


@function("identity_matrix", "matrix(int)")
def _identity_matrix(call: Context, count: Value) -> Value:
    shape = call.valid_shape([count.scalar] * 2, "the matrix")
    return Value(MATRIX, shape, lambda i, j: select(equal(i, j), 1.0, 0.0))


def _span(call: Context, x: Value, axis: int, first: Operand, count: Operand) -> Span:
    [length] = call.valid_shape([count], f"the result of {call.name}")
    return checked_span(call, expr(first), length, x.shape[axis], x.label.name)


def _position(call: Context, x: Value, axis: int, index: Value) -> Expr:
    check_index(call, index.scalar, x.shape[axis], x.label.name)
    return index.scalar - 1


def _segment(call: Context, x: Value, first: Operand, count: Value) -> Value:
    return view(x, [_span(call, x, 0, first, count.scalar)])


define("head", _LISTS.format(", int"), lambda call, x, n: _segment(call, x, 1, n))
define("tail", _LISTS.format(", int"), lambda call, x, n: _segment(call, x, x.shape[0] - n.scalar + 1, n))
define("segment", _LISTS.format(", int, int"), lambda call, x, i, n: _segment(call, x, i.scalar, n))
define(
    "reverse", _LISTS.format(""), lambda call, x: view(x, [Span(x.shape[0], lambda i: x.shape[0] - 1 - i)])
)
define("row", "row_vector(matrix, int)", lambda call, x, i: view(x, [_position(call, x, 0, i)]))
define(
    "col", "vector(matrix, int)", lambda call, x, j: view(x, [whole(x.shape[0]), _position(call, x, 1, j)])
)


@function("sub_col", "vector(matrix, int, int, int)")
def _sub_col(call: Context, x: Value, i: Value, j: Value, count: Value) -> Value:
    return view(x, [_span(call, x, 0, i.scalar, count.scalar), _position(call, x, 1, j)])


@function("sub_row", "row_vector(matrix, int, int, int)")
def _sub_row(call: Context, x: Value, i: Value, j: Value, count: Value) -> Value:
    return view(x, [_position(call, x, 0, i), _span(call, x, 1, j.scalar, count.scalar)])


@function("block", "matrix(matrix, int, int, int, int)")
def _block(call: Context, x: Value, i: Value, j: Value, rows: Value, columns: Value) -> Value:
    return view(x, [_span(call, x, 0, i.scalar, rows.scalar), _span(call, x, 1, j.scalar, columns.scalar)])


def _joined(call: Context, first: Value, second: Value) -> Value:
    """One after the other along the first index. An empty one need not match in the other indices."""
    if first.parts:
        pairs = zip(first.parts, second.parts, strict=True)
        return record(first.type.dims, [_joined(call, *pair) for pair in pairs])
    is_empty = equal(first.shape[0], 0), equal(second.shape[0], 0)
    rest = []
    for one, other in zip(first.shape[1:], second.shape[1:], strict=True):
        cause = f"{call.name} cannot join parts of sizes {NUMBER} and {NUMBER}."
        fits = equal(one, other) | ((is_empty[0] | is_empty[1]) & bool(first.type.dims))
        call.fail_unless(fits, cause, "Check their sizes.", one, other)
        rest.append(select(is_empty[0], other, one))
    result = call.new((first.shape[0] + second.shape[0], *rest), stan_type=first.type)
    for start, part in ((expr(0), first), (first.shape[0], second)):
        copy(call.code, view(result, [Span(part.shape[0], start.__add__)]), part)
    return result


@function("append_array", "array[] T(array[] T, array[] T)")
def _append_array(call: Context, first: Value, second: Value) -> Value:
    return _joined(call, converted(first, call.result), converted(second, call.result))


def _piece(x: Value) -> Value:
    return as_matrix(x) if x.shape else Value(MATRIX, (expr(1), expr(1)), lambda i, j: real(x.scalar))


@function("append_row", "vector(vector|real, vector); vector(vector, real)")
@function("append_row", "matrix(matrix|row_vector, matrix|row_vector)")
def _append_row(call: Context, first: Value, second: Value) -> Value:
    return as_result(call, _joined(call, _piece(first), _piece(second)))


@function("append_col", "row_vector(row_vector|real, row_vector); row_vector(row_vector, real)")
@function("append_col", "matrix(matrix|vector, matrix|vector)")
def _append_col(call: Context, first: Value, second: Value) -> Value:
    result = transposed(_joined(call, transposed(_piece(first)), transposed(_piece(second))))
    return as_result(call, result)


@function("to_vector", f"vector({_FLAT}|matrix)")
@function("to_row_vector", f"row_vector({_FLAT}|matrix)")
def flattened(call: Context, x: Value) -> Value:
    if len(x.shape) == 1:
        return Value(call.result, x.shape, lambda i: real(x.at(i)))
    result, extents = call.new([x.size]), storage_order(x.type, x.shape)
    with call.code.loops(extents) as index:
        call.code.set(result.at(flat_index(extents, index)), x.at(*storage_order(x.type, index)))
    return result


def _to_array_rule(arguments: Sequence[Type]) -> tuple[int, Type] | None:
    if len(arguments) != 1 or not arguments[0].rank or arguments[0].rank > arguments[0].dims > 0:
        return None
    return (0, Type("int" if arguments[0].base == "int" else "real", 1)) if arguments[0].is_numeric else None


def _to_array(call: Context, x: Value) -> Value:
    return replace(x, type=call.result) if len(x.shape) == 1 else flattened(call, x)


define("to_array_1d", "array[] S(a vector, matrix or array of scalars)", _to_array, _to_array_rule)
define("to_array_2d", "array[,] real(matrix)", lambda call, x: replace(x, type=call.result))
define("to_matrix", "matrix(M)", lambda call, x: as_matrix(x))
define(
    "to_matrix",
    "matrix(array[,] real|array[] row_vector)",
    lambda call, x: Value(MATRIX, x.shape, lambda i, j: real(x.at(i, j))),
)


@function("to_matrix", f"matrix({_FLAT}|matrix, int, int); matrix({_FLAT}|matrix, int, int, int)")
def _reshaped(call: Context, x: Value, rows: Value, columns: Value, by_column: Value | None = None) -> Value:
    m, n = shape = call.valid_shape([rows.scalar, columns.scalar], "the matrix")
    call.same_extent(x.size, product(shape), x.label.name, "the matrix")
    flat = flattened(replace(call, result=VECTOR), x)
    by_row = equal(by_column.scalar if by_column else 1, 0)
    return Value(MATRIX, shape, lambda i, j: flat.at(select(by_row, i * n + j, j * m + i)))


_SORTABLE = "V(V); array[] S(array[] S)"


def _order(call: Context, x: Value) -> Value:
    keys = call.invoke("to_vector", x)
    return call.invoke("ascending_", detached(call.invoke("-", keys) if "desc" in call.name else keys))


def _sorted(call: Context, x: Value) -> Value:
    x, order = stored(call.code, x), _order(call, x)
    return view(x, [Span(x.shape[0], lambda i: order.at(i) - 1)])


define("sort_asc sort_desc", _SORTABLE, _sorted)
define("sort_indices_asc sort_indices_desc", f"array[] int({_FLAT})", _order)
define("rank", f"int({_FLAT}, int)", lambda call, x, i: call.invoke("rank_", call.invoke("to_vector", x), i))


@function("quantile", f"real({_FLAT}, real); array[] real({_FLAT}, array[] real)")
def _quantile(call: Context, x: Value, shares: Value) -> Value:
    listed = shares if shares.shape else call.invoke("rep_array", shares, 1)
    found = call.invoke("quantiles_", call.invoke("to_vector", x), listed)
    return found if shares.shape else found.element(0)


@function("hypergeometric_3F2 hypergeometric_pFq", f"real({_FLAT}, {_FLAT}, real)")
def _hypergeometric(call: Context, a: Value, b: Value, z: Value) -> Value:
    return call.invoke("hypergeometric_series_", call.invoke("to_vector", a), call.invoke("to_vector", b), z)
