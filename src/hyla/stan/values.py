"""A Stan value while it is being compiled: a shape, and a function from an index to a scalar expression.

Nothing is stored until something must be, so `a + b * x` inside a density costs no temporary vector. The
elements of a variable are places, and indexing only composes functions, so it serves both sides of `=`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from numpy.typing import NDArray

from hyla.compiler import expression as loop
from hyla.compiler.builder import Builder, counter_for
from hyla.compiler.expression import Buffer, Expr, Operand, Storage, expr, is_known_data
from hyla.compiler.statements import Declare
from hyla.stan.syntax import tree
from hyla.stan.types import INT, REAL, Type

Shape = tuple[Expr, ...]


@dataclass(frozen=True)
class Label:
    """How a message names a value: `y`, and the indices that led from there, counted from 1."""

    name: str
    indices: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Value:
    """`at` takes an index from 0 for each extent, which the caller keeps in range, and emits no statement.

    A tuple has `parts` instead; in an array of tuples, each part is an array.
    """

    type: Type
    shape: Shape
    at: Callable[..., Expr]
    parts: tuple["Value", ...] = ()
    is_autodiff: bool = False  # This is true if Stan's types say that it may depend on a parameter.
    label: Label = Label("")
    function: tree.Name | None = None  # A value of type `function` names a user's function.

    @property
    def scalar(self) -> Expr:
        return self.at()

    @property
    def size(self) -> Expr:
        return product(self.shape)

    def leaves(self) -> list["Value"]:
        return [leaf for part in self.parts for leaf in part.leaves()] if self.parts else [self]

    def with_leaves(self, change: Callable[["Value"], "Value"]) -> "Value":
        if not self.parts:
            return change(self)
        return record(self.type.dims, [part.with_leaves(change) for part in self.parts])

    def typical(self) -> Expr:
        """The expression for an element of unknown index."""
        return self.at(*map(counter_for, self.shape))

    def reads(self) -> frozenset[Storage]:
        parts = (part for leaf in self.leaves() for part in (leaf.typical(), *leaf.shape))
        return frozenset().union(*(part.reads for part in parts))

    def is_known(self) -> bool:
        """Whether it depends on nothing but data."""
        counters = [tuple(map(counter_for, leaf.shape)) for leaf in self.leaves()]
        return all(
            each in index or is_known_data(each)
            for leaf, index in zip(self.leaves(), counters, strict=True)
            for part in (leaf.at(*index), *leaf.shape)
            for each in part.reads
        )

    def element(self, *index: Operand) -> "Value":
        """The value at these leading indices."""
        leading = tuple(map(expr, index))
        return Value(
            self.type.indexed([False] * len(index)),
            self.shape[len(index) :],
            lambda *rest: self.at(*leading, *rest),
            tuple(part.element(*index) for part in self.parts),
            self.is_autodiff,
            Label(self.label.name, (*self.label.indices, *(each + 1 for each in leading))),
        )

    def broadcast_element(self, *index: Expr) -> "Value":
        """The element at this index. A scalar stands for every element."""
        return self.element(*index) if self.shape else self

    def broadcast(self, *index: Expr) -> Expr:
        return self.at(*index) if self.shape else self.scalar


def product(extents: Sequence[Expr]) -> Expr:
    return reduce(Expr.__mul__, extents, expr(1))


def kind_of(stan_type: Type) -> loop.Kind:
    return loop.INT if stan_type.base == "int" else loop.REAL


def any_autodiff(result: Type, arguments: Sequence[Value]) -> bool:
    """Whether Stan's types say that the result of a call may depend on a parameter."""
    return result.has_reals and any(each.is_autodiff for each in arguments)


def scalar(operand: Operand) -> Value:
    number = expr(operand)
    number = loop.apply("count", number) if number.kind is loop.BOOL else number
    return Value(INT if number.kind is loop.INT else REAL, (), lambda: number)


def record(dims: int, parts: Sequence[Value]) -> Value:
    """A tuple, or with `dims` an array of them."""
    types = tuple(part.type.array(-dims) for part in parts)
    is_autodiff = any(part.is_autodiff for part in parts)
    return Value(Type("tuple", dims, types), parts[0].shape[:dims], parts[0].at, tuple(parts), is_autodiff)


def converted(value: Value, wanted: Type) -> Value:
    """The value with its ints promoted as `wanted` requires."""
    if value.type == wanted:
        return value
    if value.parts:
        pairs = zip(value.parts, wanted.parts, strict=True)
        return record(wanted.dims, [converted(part, each.array(wanted.dims)) for part, each in pairs])
    return replace(value, type=wanted, at=lambda *index: loop.real(value.at(*index)))


def storage_order(stan_type: Type, items: Sequence[Any]) -> tuple[Any, ...]:
    """As in Stan, arrays run through their last index fastest, and matrices through their first."""
    return (*items[:-2], items[-1], items[-2]) if stan_type.base == "matrix" else tuple(items)


def flat_index(shape: Sequence[Expr], index: Sequence[Expr]) -> Expr:
    offset = expr(0)
    for extent, position in zip(shape, index, strict=True):
        offset = offset * extent + position
    return offset


def laid_out(flat: Callable[[Expr], Expr], stan_type: Type, shape: Shape) -> Value:
    """A value whose elements, in the order of storage, are those that `flat` gives for 0, 1, 2 and so on."""
    extents = storage_order(stan_type, shape)
    return Value(stan_type, shape, lambda *i: flat(flat_index(extents, storage_order(stan_type, i))))


def stored_in(buffer: Buffer, stan_type: Type, shape: Shape, start: Operand = 0) -> Value:
    return laid_out(lambda offset: buffer[offset + start], stan_type, shape)


def known(array: NDArray[Any], stan_type: Type, name: str = "t") -> Value:
    """The value of some data. A scalar becomes a constant of the code, and an array stays in memory."""
    if not array.ndim:
        return scalar(loop.const(array, kind_of(stan_type)))
    buffer = Buffer.holding(array.transpose(storage_order(stan_type, range(array.ndim))), name)
    return stored_in(buffer, stan_type, tuple(map(expr, array.shape)))


@contextmanager
def each_index(code: Builder, value: Value) -> Iterator[tuple[Expr, ...]]:
    with code.loops(storage_order(value.type, value.shape)) as index:
        yield storage_order(value.type, index)


def allocate(code: Builder, stan_type: Type, shape: Sequence[Operand], name: str = "t") -> Value:
    """New storage, which the caller must fill."""
    if not shape:
        variable = loop.Var(kind_of(stan_type), name)
        code.emit(Declare(variable))
        return Value(stan_type, (), lambda: variable)
    extents = tuple(code.freeze(expr(extent)) for extent in shape)
    return stored_in(code.buffer(kind_of(stan_type), product(extents), name), stan_type, extents)


def copy(code: Builder, target: Value, source: Value) -> None:
    for place, value in zip(target.leaves(), source.leaves(), strict=True):
        with each_index(code, place) as index:
            code.set(place.at(*index), value.broadcast(*index))


def snapshot(code: Builder, value: Value) -> Value:
    """A copy in new storage."""

    def copied(leaf: Value) -> Value:
        target = allocate(code, leaf.type, leaf.shape)
        copy(code, target, leaf)
        return replace(leaf, shape=target.shape, at=target.at)

    return value.with_leaves(copied)


def stored(code: Builder, value: Value) -> Value:
    """The value in a form that costs no more than a load, for a caller that reads elements many times."""

    def is_cheap(leaf: Value) -> bool:
        element = leaf.typical()
        element = element.args[0] if element.op in ("to_real", "detach") else element
        is_integer_scalar = not leaf.shape and element.kind is loop.INT
        return not element.args or isinstance(element, loop.Load) or is_integer_scalar

    return value.with_leaves(lambda leaf: leaf if is_cheap(leaf) else snapshot(code, leaf))


def detached(value: Value) -> Value:
    """The same numbers, through which no derivative flows."""

    def detach(leaf: Value) -> Value:
        return replace(leaf, at=lambda *i: loop.apply("detach", leaf.at(*i))) if leaf.type.has_reals else leaf

    return value.with_leaves(detach)
