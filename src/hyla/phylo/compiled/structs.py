"""Dataclasses that kernels see as C structs.

A struct reaches a kernel as one pointer, and its arrays as bare pointers. So a call from Python costs the
same however much state there is, and kernels count no references. The price: an array has no length there.
"""

import zlib
from dataclasses import MISSING, Field, dataclass, fields, make_dataclass
from functools import cache
from typing import Any, Self, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from hyla.core.arrays import Ints, aligned_zeros
from hyla.phylo.compiled.simd import VectorsType, VectorType

_WORD = ir.IntType(64)
_Plain = TypeVar("_Plain")


def ints(values: object) -> Ints:
    return np.array(values, np.int64).ravel()


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{name}{zlib.crc32(repr(members).encode()):08x}")


@dataclass(eq=False)
class Struct:
    """A field is an int, a float, a struct, a tuple of structs of one type, or a contiguous array.

    An array shaped (item, row, lane) is seen as vectors, and any other as flat. Kernels may assign to
    numbers and into arrays; Python only into arrays, and it reads the numbers as kernels left them.
    """

    def __post_init__(self) -> None:
        self._words = aligned_zeros(len(fields(self)), np.int64)
        self._numbers: dict[str, Any] = {}
        self._held: list[Any] = []
        members = {field.name: self._place(field, slot) for slot, field in enumerate(fields(self))}
        self._numba_type_ = StructType(type(self).__name__, members)
        self.address: int = self._words.ctypes.data

    def _place(self, field: Field[Any], slot: int) -> Any:
        """Write a field into its word, and return its type."""
        name = field.name
        assert field.default is MISSING, "Python would read the class's default, and not the struct's word."
        value, word = getattr(self, name), self._words[slot : slot + 1]
        if isinstance(value, Struct):
            word[0] = value.address
            return value._numba_type_
        if isinstance(value, tuple):
            addresses = np.array([item.address for item in value], np.int64)
            self.keep_alive(addresses)
            word[0] = addresses.ctypes.data
            return types.CPointer(value[0]._numba_type_)
        if isinstance(value, np.ndarray):
            assert value.flags.c_contiguous
            word[0] = value.ctypes.data
            dtype = from_dtype(value.dtype)
            is_vectors = value.ndim == 3
            return VectorsType(VectorType(dtype, value.shape[1])) if is_vectors else types.CPointer(dtype)
        self._numbers[name] = word.view(np.float64 if field.type is float else np.int64)
        self._numbers[name][0] = value
        delattr(self, name)
        return from_dtype(self._numbers[name].dtype)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_numbers", ()):
            raise AttributeError(name)
        return self._numbers[name].item()

    @classmethod
    def extending(cls, base: "Struct", *more: Any, **named: Any) -> Self:
        """A struct of a subclass of `base`'s class. It shares `base`'s arrays, and copies its numbers."""
        inherited = {each.name: getattr(base, each.name) for each in fields(base)}
        others = (each.name for each in fields(cls) if each.name not in inherited)
        found = cls(**inherited, **dict(zip(others, more, strict=False)), **named)
        found.keep_alive(base)
        return found

    def keep_alive(self, *owners: object) -> None:
        """Tie the life of what is held only by address to that of the struct."""
        self._held.extend(owners)

    def snapshot(self, *names: str) -> dict[str, Any]:
        return {name: np.array(getattr(self, name)) for name in names}

    def load(self, snapshot: Any, *names: str) -> None:
        for name in names:
            (self._numbers[name] if name in self._numbers else getattr(self, name))[...] = snapshot[name]


@cache
def _struct_class(plain: Any) -> type:
    members = [(each.name, each.type) for each in fields(plain)]
    return make_dataclass(plain.__name__, members, bases=(Struct,), eq=False)


def as_struct(plain: _Plain) -> _Plain:
    """A copy for kernels of a plain dataclass, whose fields are numbers or tuples of whole numbers."""
    values = (ints(each) if isinstance(each, tuple) else each for each in vars(plain).values())
    return _struct_class(cast(Any, type(plain)))(*values)


@register_model(StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: StructType) -> None:
        super().__init__(manager, struct, _WORD.as_pointer())


@infer_getattr
class _StructAttributes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.members.get(name)


def _member(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    word = builder.gep(pointer, [_WORD(list(struct.members).index(name))])
    return builder.bitcast(word, context.get_value_type(struct.members[name]).as_pointer())


def _get(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    return builder.load(_member(context, builder, struct, pointer, name))


def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, values[1], given, struct.members[name])
    builder.store(value, _member(context, builder, struct, values[0], name))


def _unbox(struct: StructType, instance: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(instance, "address")
    pointer = unboxer.builder.bitcast(unboxer.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


lower_getattr_generic(StructType)(_get)
lower_setattr_generic(StructType)(_set)
unbox(StructType)(_unbox)


def address_of(function: Any, *examples: Any) -> int:
    """The C entry point of a kernel that returns a float, compiled for arguments like these."""
    signature = tuple(function.typeof_pyval(example) for example in examples)
    function.compile(signature)
    assert function.overloads[signature].signature.return_type == types.float64, "It must return a float."
    return types.CompileResultWAP(function.overloads[signature]).address


def _call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call what `address_of` gave. An address may stand for a struct whose type the caller cannot know."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [builder.extract_value(values[1], place) for place in range(len(arguments))]
        prototype = ir.FunctionType(ir.DoubleType(), [operand.type for operand in operands])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), operands)

    return types.float64(address, arguments), generate


call = intrinsic(_call)
