"""The structs of the tree sampler, and the calls by address between its kernels."""

from dataclasses import dataclass, fields, make_dataclass
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from hyla.core import structs
from hyla.core.arrays import Ints
from hyla.phylo.compiled.simd import VectorsType, VectorType

_Plain = TypeVar("_Plain")


def ints(values: object) -> Ints:
    return np.array(values, np.int64).ravel()


@dataclass(eq=False)
class Struct(structs.Struct):
    """Kernels see an array shaped (item, row, lane) as vectors."""

    @staticmethod
    def _pointer_to(array: NDArray[Any]) -> Any:
        dtype = from_dtype(array.dtype)
        return VectorsType(VectorType(dtype, array.shape[1])) if array.ndim == 3 else types.CPointer(dtype)


@cache
def _struct_class(plain: Any) -> type:
    members = [(each.name, each.type) for each in fields(plain)]
    return make_dataclass(plain.__name__, members, bases=(Struct,), eq=False)


def as_struct(plain: _Plain) -> _Plain:
    """A copy for kernels of a plain dataclass, whose fields are numbers or tuples of whole numbers."""
    values = (ints(each) if isinstance(each, tuple) else each for each in vars(plain).values())
    return _struct_class(cast(Any, type(plain)))(*values)


def address_of(function: Any, *examples: Any) -> int:
    """The C entry point of a kernel that returns a float, compiled for arguments like these."""
    return structs.entry_point(function, tuple(map(function.typeof_pyval, examples)), types.float64)


def _call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call what `address_of` gave. An address may stand for a struct whose type the caller cannot know."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [builder.extract_value(values[1], place) for place in range(len(arguments))]
        prototype = ir.FunctionType(ir.DoubleType(), [operand.type for operand in operands])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), operands)

    return types.float64(address, arguments), generate


call = intrinsic(_call)
