"""Storage for a value whose shape is settled only inside a branch: the result of `?:` or of a function."""

from hyla.compiler.builder import Builder
from hyla.compiler.expression import Buffer, const
from hyla.compiler.statements import Resize
from hyla.stan.types import Type
from hyla.stan.values import Value, copy, kind_of, record, scalar, stored_in


class Slot:
    def __init__(self, code: Builder, stan_type: Type) -> None:
        self._parts = [Slot(code, part.array(stan_type.dims)) for part in stan_type.parts]
        self._buffer: Buffer | None = None
        if self._parts:
            self.value: Value = record(stan_type.dims, [part.value for part in self._parts])
        elif stan_type.rank:
            self._buffer = Buffer(kind_of(stan_type), code.variable(0))
            code.declare(self._buffer)
            self.value = stored_in(
                self._buffer, stan_type, tuple(code.variable(0) for _ in range(stan_type.rank))
            )
        else:
            self.value = scalar(code.variable(const(0, kind_of(stan_type))))

    def set(self, code: Builder, value: Value) -> None:
        """The value must not read this slot."""
        for part, source in zip(self._parts, value.parts, strict=True):
            part.set(code, source)
        if self._buffer:
            for place, extent in zip(
                (*self.value.shape, self._buffer.size), (*value.shape, value.size), strict=True
            ):
                code.set(place, extent)
            code.emit(Resize(self._buffer))
        if not self._parts:
            copy(code, Value(value.type, value.shape, self.value.at), value)
