"""Explicit vectors for Numba kernels, since LLVM's own vectoriser gives up on loops like ours.

A `Vector` is a stack of rows, each of 16 lanes: a lane is a site pattern, and a row is usually a state.
Operators work lane by lane, and repeat a scalar or a single row to fit. LLVM maps a row to one AVX-512
register, two of AVX2 or four of NEON. All this exists only in compiled code; to Python a vector is `Any`.
No vector may cross a call, whose convention varies, so a function that takes one must be an `inner_helper`.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hyla.core.jit import inner_helper

LANES = 16

Vector: TypeAlias = Any
_Rows: TypeAlias = list[Any]
_Emit: TypeAlias = Callable[..., Any]

# Products and sums may fuse. Nothing is reordered, so results do not depend on the optimiser's choices.
_FUSE = ("contract",)


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(definition)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, rows: int) -> None:
        self.dtype, self.rows = dtype, rows
        super().__init__(f"{dtype}x{rows}")


class VectorsType(types.Type):  # type: ignore[misc]
    """A pointer to consecutive vectors. Storing through it converts between the precisions."""

    def __init__(self, item: VectorType) -> None:
        self.item = item
        super().__init__(f"{item}s")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        row = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES)
        super().__init__(manager, vector, ir.ArrayType(row, vector.rows))


@register_model(VectorsType)
class _VectorsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vectors: VectorsType) -> None:
        super().__init__(manager, vectors, manager.lookup(vectors.item).get_value_type().as_pointer())


def _splat(builder: Any, scalar: Any) -> Any:
    row = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(row, row, ir.VectorType(ir.IntType(32), LANES)(None))


def _filled(row_type: Any, value: float) -> Any:
    return row_type([row_type.element(value)] * LANES)


def _rows(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> _Rows:
    """The rows of a vector or scalar, in the precision and number that are wanted."""
    if not isinstance(given, VectorType):
        return [_splat(builder, context.cast(builder, value, given, wanted.dtype))] * wanted.rows
    rows = [builder.extract_value(value, row) for row in range(given.rows)]
    if given.dtype != wanted.dtype:
        convert = builder.fpext if given.dtype.bitwidth < wanted.dtype.bitwidth else builder.fptrunc
        rows = [convert(row, context.get_value_type(wanted).element) for row in rows]
    return rows * (wanted.rows // given.rows)


def _common(*operands: Any) -> VectorType | None:
    """The first vector's precision, and the most rows."""
    vectors = [operand for operand in operands if isinstance(operand, VectorType)]
    return VectorType(vectors[0].dtype, max(vector.rows for vector in vectors)) if vectors else None


def _row_by_row(emit: _Emit) -> _Emit:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            _rows(context, builder, value, given, signature.return_type)
            for value, given in zip(values, signature.args, strict=True)
        ]
        return cgutils.pack_array(builder, [emit(builder, *rows) for rows in zip(*operands, strict=True)])

    return generate


def _lanewise(emit: _Emit, *operands: Any) -> tuple[Any, _Emit]:
    return cast(VectorType, _common(*operands))(*operands), _row_by_row(emit)


def _across_rows(emit: _Emit) -> Callable[..., Any]:
    """The intrinsic that combines all the rows of a vector into one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _rows(context, builder, values[0], signature.args[0], signature.args[0])
        return cgutils.pack_array(builder, [reduce(lambda a, b: emit(builder, a, b), rows)])

    return _intrinsic(lambda typing, vector: (VectorType(vector.dtype, 1)(vector), generate))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=_FUSE)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=_FUSE)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_OPERATORS: dict[Any, _Emit] = {
    operator.add: _add,
    operator.mul: _multiply,
    operator.sub: lambda builder, a, b: builder.fsub(a, b, flags=_FUSE),
    operator.truediv: lambda builder, a, b: builder.fdiv(a, b),
    operator.and_: lambda builder, a, b: builder.and_(a, b),
    operator.or_: lambda builder, a, b: builder.or_(a, b),
}
for _operator, _emit in _OPERATORS.items():
    type_callable(_operator)(lambda context: lambda a, b: _common(a, b))
    for _operands in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(_operator, *_operands)(_row_by_row(_emit))

type_callable(operator.invert)(lambda context: lambda a: _common(a))
lower_builtin(operator.invert, VectorType)(
    _row_by_row(lambda builder, a: builder.xor(a, _filled(a.type, -1)))
)

type_callable(operator.getitem)(
    lambda context: lambda vectors, index: vectors.item if isinstance(vectors, VectorsType) else None
)
type_callable(operator.setitem)(
    lambda context: lambda vectors, index, value: types.none if isinstance(vectors, VectorsType) else None
)


def _row_addresses(builder: Any, vectors: Any, index: Any, item: VectorType) -> _Rows:
    return [builder.gep(vectors, [index, ir.IntType(32)(row)]) for row in range(item.rows)]


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    addresses = _row_addresses(builder, values[0], values[1], signature.return_type)
    return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    item = signature.args[0].item
    rows = _rows(context, builder, values[2], signature.args[2], item)
    for row, address in zip(rows, _row_addresses(builder, values[0], values[1], item), strict=True):
        builder.store(row, address, align=4)
    return context.get_dummy_value()


lower_builtin(operator.getitem, VectorsType, types.Integer)(_load)
lower_builtin(operator.setitem, VectorsType, types.Integer, types.Any)(_store)


@_intrinsic
def scalars(typing: Any, vectors: Any) -> Any:
    """The same memory as a flat array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(vectors.item.dtype)(vectors), generate


@_intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(_larger, a, b)


@_intrinsic
def where_positive(typing: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(builder: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", test, test.type(None)), chosen, otherwise)

    return _lanewise(emit, test, chosen, otherwise)


@_intrinsic
def like(typing: Any, example: Any, value: Any) -> Any:
    """A scalar or vector in the precision of `example`, which is otherwise unused."""
    return _lanewise(lambda builder, example, value: value, example, value)


@_intrinsic
def bits_from(typing: Any, example: Any, words: Any, first: Any) -> Any:
    """A vector like `example` of ones and zeros. Its rows are the bits of `words` from bit `first` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.extract_value(values[1], 0)
        row = builder.lshr(row, _splat(builder, context.cast(builder, values[2], types.int64, words.dtype)))
        real = context.get_value_type(example).element
        masked = (builder.and_(row, _filled(row.type, 1 << bit)) for bit in range(example.rows))
        tests = (builder.icmp_unsigned("!=", each, row.type(None)) for each in masked)
        return cgutils.pack_array(
            builder, [builder.select(each, _filled(real, 1), real(None)) for each in tests]
        )

    return example(example, words, types.int64), generate


largest_row, sum_of_rows, union_of_rows = map(_across_rows, (_larger, _add, _OPERATORS[operator.or_]))


@_intrinsic
def transform(typing: Any, entries: Any, start: Any, vector: Any) -> Any:
    """A square matrix times each lane's column. The matrix lies by rows in `entries`, from `start`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        matrix = builder.gep(values[0], [values[1]])
        rows = _rows(context, builder, values[2], vector, vector)

        def term(i: int, j: int) -> Any:
            entry = builder.load(builder.gep(matrix, [ir.IntType(32)(i * len(rows) + j)]))
            return _multiply(builder, _splat(builder, entry), rows[j])

        states = range(len(rows))
        sums = [reduce(lambda a, b: _add(builder, a, b), (term(i, j) for j in states)) for i in states]
        return cgutils.pack_array(builder, sums)

    return vector(entries, types.intp, vector), generate


@_intrinsic
def spread(typing: Any, example: Any, entries: Any, start: Any) -> Any:
    """A vector like `example`, each of whose rows repeats one of the entries from `start` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(values[1], [values[2]])
        places = [builder.gep(first, [ir.IntType(32)(row)]) for row in range(example.rows)]
        return cgutils.pack_array(builder, [_splat(builder, builder.load(place)) for place in places])

    return example(example, entries, types.intp), generate


def _fold_lanes(builder: Any, row: Any) -> Any:
    width = LANES // 2
    while width:
        partners = ir.VectorType(ir.IntType(32), LANES)([lane ^ width for lane in range(LANES)])
        row = builder.fadd(row, builder.shuffle_vector(row, row, partners))
        width //= 2
    return builder.extract_element(row, ir.IntType(32)(0))


@_intrinsic
def sum_of_lanes(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fold_lanes(builder, builder.extract_value(values[0], 0))

    return vector.dtype(vector), generate


@_intrinsic
def count_bits(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.extract_value(values[0], 0)
        bits = ir.IntType(LANES * vector.dtype.bitwidth)
        count = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(bits, [bits]), f"llvm.ctpop.i{bits.width}"
        )
        return builder.trunc(builder.call(count, [builder.bitcast(row, bits)]), row.type.element)

    return vector.dtype(vector), generate


# Each has the mantissa's bits and the exponent's bias. Added to 2 ** bits, a small whole number lands in the
# low bits of the mantissa. So exponents pass to and from reals without conversions, which AVX2 lacks.
_FORMATS = {32: (23, 127), 64: (52, 1023)}


@_intrinsic
def exponent_of(typing: Any, vector: Any) -> Any:
    """floor(log2(x)), for positive x."""
    bits, bias = _FORMATS[vector.dtype.bitwidth]

    def emit(builder: Any, row: Any) -> Any:
        words = ir.VectorType(ir.IntType(vector.dtype.bitwidth), LANES)
        biased = builder.lshr(builder.bitcast(row, words), _filled(words, bits))
        shifted = builder.bitcast(builder.or_(biased, _filled(words, (bias + bits) << bits)), row.type)
        return builder.fsub(shifted, _filled(row.type, 2.0**bits + bias))

    return _lanewise(emit, vector)


@_intrinsic
def power_of_two(typing: Any, vector: Any) -> Any:
    """2 ** k, for a whole k within the normal range."""
    bits, bias = _FORMATS[vector.dtype.bitwidth]

    def emit(builder: Any, row: Any) -> Any:
        words = ir.VectorType(ir.IntType(vector.dtype.bitwidth), LANES)
        biased = builder.bitcast(builder.fadd(row, _filled(row.type, 2.0**bits + bias)), words)
        return builder.bitcast(builder.shl(biased, _filled(words, bits)), row.type)

    return _lanewise(emit, vector)


def _polynomial(vector: Any, coefficients: list[float]) -> tuple[Any, _Emit]:
    def emit(builder: Any, x: Any) -> Any:
        constants = [_filled(x.type, coefficient) for coefficient in reversed(coefficients)]
        return reduce(lambda total, term: _add(builder, _multiply(builder, total, x), term), constants)

    return _lanewise(emit, vector)


@_intrinsic
def _atanh_ratio(typing: Any, square: Any) -> Any:
    """atanh(s) / s as a series in s ** 2. For |s| < 0.172 each term adds five bits."""
    terms = _FORMATS[square.dtype.bitwidth][0] // 5 + 1
    return _polynomial(square, [1 / (2 * k + 1) for k in range(terms)])


@_intrinsic
def _expm1_ratio(typing: Any, r: Any) -> Any:
    """expm1(r) / r, to double precision for |r| < 0.35."""
    return _polynomial(r, [1 / math.factorial(k) for k in range(1, 14)])


LOG_2 = math.log(2.0)
_ROOT_2 = math.sqrt(2.0)
_ROUNDER = 1.5 * 2.0**52


@inner_helper
def split_log(x: Vector) -> tuple[Vector, Vector]:
    """A small r and a whole k with log(x) = r + k log(2). Kept apart, they lose nothing in float32."""
    k = exponent_of(x * _ROOT_2)
    mantissa = x * power_of_two(0.0 - k)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return (s + s) * _atanh_ratio(s * s), k


@inner_helper
def expm1(x: Vector) -> Vector:
    """exp(x) - 1 in double precision, for x up to 700."""
    x = maximum(x, -700.0)
    k = (x * (1.0 / LOG_2) + _ROUNDER) - _ROUNDER
    r = x - k * LOG_2
    scale = power_of_two(k)
    return scale * (r * _expm1_ratio(r)) + (scale - 1.0)
