"""Dataclasses that kernels see as C structs.

A struct reaches a kernel as one pointer, and its arrays as bare pointers. So a call from Python costs the
same however much state there is, and kernels count no references. The price: an array has no length there.
"""

import zlib
from dataclasses import MISSING, Field, dataclass, fields
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

from hyla.core.arrays import aligned_zeros

_WORD = ir.IntType(64)


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{name}{zlib.crc32(repr(members).encode()):08x}")


@dataclass(eq=False)
class Struct:
    """A field is an int, a float, a struct, a tuple of structs of one type, or a contiguous array.

    Kernels see an array as flat. They may assign to numbers and into arrays; Python only into arrays, and it
    reads the numbers as kernels left them.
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
            return self._pointer_to(value)
        self._numbers[name] = word.view(np.float64 if field.type is float else np.int64)
        self._numbers[name][0] = value
        delattr(self, name)
        return from_dtype(self._numbers[name].dtype)

    @staticmethod
    def _pointer_to(array: NDArray[Any]) -> Any:
        return types.CPointer(from_dtype(array.dtype))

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


def entry_point(function: Any, signature: tuple[Any, ...], result: Any) -> int:
    """The address at which C could call a kernel, compiled for these types of arguments and of result."""
    function.compile(signature)
    assert function.overloads[signature].signature.return_type == result, f"It must return {result}."
    return types.CompileResultWAP(function.overloads[signature]).address
