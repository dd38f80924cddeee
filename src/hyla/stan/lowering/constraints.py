"""Constrained types: the maps to and from unconstrained coordinates, which are Stan's, and the checks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from hyla.compiler.expression import Buffer, Expr, apply, expr
from hyla.stan.context import NUMBER, Context
from hyla.stan.library.bounds import Bounds
from hyla.stan.types import MATRIX, VECTOR, Type
from hyla.stan.values import (
    Shape,
    Value,
    allocate,
    copy,
    each_index,
    laid_out,
    product,
)

_REMEDY = "Change the value, or the declaration."
# The library's functions for these types are not named after them.
_FUNCTIONS = {
    "sum_to_zero_vector": "sum_to_zero",
    "sum_to_zero_matrix": "sum_to_zero",
    "row_stochastic_matrix": "stochastic_row",
    "column_stochastic_matrix": "stochastic_column",
}
# The types whose values fill a bounded region, over which a flat prior is proper.
BOUNDED = {"simplex", "unit_vector", "corr_matrix", "cholesky_factor_corr"}
BOUNDED |= {"row_stochastic_matrix", "column_stochastic_matrix"}
# The types whose elements satisfy an equation, and so fill no volume.
TIED = BOUNDED | {"cov_matrix", "cholesky_factor_cov", "sum_to_zero_vector", "sum_to_zero_matrix"}


def _free_shape(type_name: str, shape: Shape) -> Shape:
    """The shape of the coordinates of one vector or matrix."""
    rows, columns = shape[0], shape[-1]
    triangle = apply("quotient", columns * (columns - 1), 2)
    shapes = {
        "simplex": (rows - 1,),
        "sum_to_zero_vector": (rows - 1,),
        "sum_to_zero_matrix": (rows - 1, columns - 1),
        "row_stochastic_matrix": (rows, columns - 1),
        "column_stochastic_matrix": (rows - 1, columns),
        "cholesky_factor_corr": (triangle,),
        "corr_matrix": (triangle,),
        "cov_matrix": (triangle + rows,),
        "cholesky_factor_cov": (rows * columns - triangle,),
    }
    return shapes.get(type_name, shape)


def free_size(context: Context, type_name: str, stan_type: Type, shape: Shape) -> Expr:
    if type_name == stan_type.base:
        return product(shape)
    own = shape[stan_type.dims :]
    free = _free_shape(type_name, own)
    fewest_rows = {"cholesky_factor_cov": own[-1], "unit_vector": expr(1)}.get(type_name, expr(0))
    is_possible = own[0] >= fewest_rows
    for extent in free:
        is_possible &= extent >= 0
    cause = f"A {type_name} cannot have the size {' x '.join(NUMBER * len(own))}."
    context.fail_unless(is_possible, cause, "Check the sizes.", *own)
    return product(shape[: stan_type.dims] + free)


@dataclass
class Constraint(ABC):
    """The constraint of a variable, or of a leaf of a tuple. `free` is a flat vector of its coordinates."""

    context: Context

    @abstractmethod
    def constrain(self, free: Value, like: Value) -> Value:
        """The value, with the type and shape of `like`. Its log Jacobian is added to the context's."""

    @abstractmethod
    def unconstrain(self, value: Value, free: Value) -> None: ...

    @abstractmethod
    def check(self, value: Value) -> None: ...


@dataclass
class Elementwise(Constraint):
    """Bounds, or an offset and a multiplier, or neither. Each is a scalar or has the variable's shape."""

    bounds: Mapping[str, Value]

    def at(self, index: Sequence[Expr]) -> Bounds:
        """The bounds of one element."""
        own = {word: bound.at(*index[len(index) - len(bound.shape) :]) for word, bound in self.bounds.items()}
        return Bounds(**own)

    @contextmanager
    def _elements(self, value: Value) -> Iterator[tuple[tuple[Expr, ...], Bounds]]:
        for word, bound in self.bounds.items():
            for extents in zip(value.shape[::-1], bound.shape[::-1], strict=False):
                self.context.same_extent(*extents, value.label.name, f"its {word} bound")
        with each_index(self.context.code, value) as index:
            yield index, self.at(index)

    def constrain(self, free: Value, like: Value) -> Value:
        source, code = laid_out(free.at, like.type, like.shape), self.context.code
        if not self.bounds:
            return source
        value = allocate(code, like.type, like.shape, like.label.name)
        with self._elements(like) as (index, bounds):
            code.set(value.at(*index), bounds.constrain(self.context, source.at(*index), like.label.name))
        return value

    def unconstrain(self, value: Value, free: Value) -> None:
        self.check(value)
        coordinates = laid_out(free.at, value.type, value.shape)
        with self._elements(value) as (index, bounds):
            self.context.code.set(coordinates.at(*index), bounds.unconstrain(value.at(*index)))

    def check(self, value: Value) -> None:
        with self._elements(value) as (index, bounds):
            element = value.element(*index)
            ends = {"lower": (bounds.lower, element.scalar >= bounds.lower)}
            ends["upper"] = bounds.upper, element.scalar <= bounds.upper
            for word, (end, holds) in ends.items():
                if word in self.bounds:
                    need = f"it is declared with {word}={NUMBER}"
                    self.context.require(holds, element, need, end, remedy=_REMEDY)


@dataclass
class Folded(Elementwise):
    """An SD as the size of a signed one: scale * |sinh(x)|, which is linear near 0 and logarithmic far out.

    Where the data allow an SD of 0, its log has a long tail and a steep wall, which no one step size suits.
    Here a trajectory passes through 0 instead (compare Frühwirth-Schnatter and Wagner 2010).
    """

    scales: Sequence[float]

    def _scale(self, index: tuple[Expr, ...]) -> Expr:
        return Buffer.holding(np.array(self.scales))[index[0]] if index else expr(self.scales[0])

    def constrain(self, free: Value, like: Value) -> Value:
        source, code = laid_out(free.at, like.type, like.shape), self.context.code
        value = allocate(code, like.type, like.shape, like.label.name)
        with each_index(code, like) as index:
            x, scale = source.at(*index), self._scale(index)
            code.set(value.at(*index), scale * abs(apply("sinh", x)))
            if self.context.jacobian is not None:  # Each value has two coordinates.
                code.add(self.context.jacobian, apply("log", scale / 2 * apply("cosh", x)))
        return value

    def unconstrain(self, value: Value, free: Value) -> None:
        self.check(value)
        with each_index(self.context.code, value) as index:
            x = apply("asinh", value.at(*index) / self._scale(index))
            self.context.code.set(laid_out(free.at, value.type, value.shape).at(*index), x)


@dataclass
class Structured(Constraint):
    """A simplex, a correlation matrix and the like. The work is done in `library/transforms.stan`."""

    type_name: str

    def _function(self, suffix: str) -> str:
        return f"{_FUNCTIONS.get(self.type_name, self.type_name)}_{suffix}"

    def _coordinates(self, free: Value, like: Value) -> Value:
        dims = like.type.dims
        own = _free_shape(self.type_name, like.shape[dims:])
        return laid_out(free.at, (VECTOR if len(own) == 1 else MATRIX).array(dims), like.shape[:dims] + own)

    def constrain(self, free: Value, like: Value) -> Value:
        code, coordinates = self.context.code, self._coordinates(free, like)
        own, value = like.shape[like.type.dims :], allocate(code, like.type, like.shape, like.label.name)
        is_flattened = like.type.rank > coordinates.type.rank
        sizes = own if self.type_name == "cholesky_factor_cov" else own[:1] if is_flattened else ()
        with code.loops(like.shape[: like.type.dims]) as index:
            constrained = self.context.invoke(self._function("jacobian"), coordinates.element(*index), *sizes)
            copy(code, value.element(*index), constrained)
        return value

    def unconstrain(self, value: Value, free: Value) -> None:
        code = self.context.code
        with code.loops(value.shape[: value.type.dims]) as index:
            found = self.context.invoke(self._function("unconstrain"), value.element(*index))
            copy(code, self._coordinates(free, value).element(*index), found)

    def check(self, value: Value) -> None:
        with self.context.code.loops(value.shape[: value.type.dims]) as index:
            self.context.invoke(f"require_{self._function('')}", value.element(*index))
