"""Storage for a value whose shape is settled only inside a branch: the result of `?:` or of a function."""

from hyla.compiler.builder import Builder
from hyla.compiler.expression import Buffer, const
from hyla.stan.types import Type
from hyla.stan.values import Shape, Value, copy, kind_of, product, record, scalar, stored_in


class Slot:
    def __init__(self, code: Builder, stan_type: Type) -> None:
        self._parts = [Slot(code, part.array(stan_type.dims)) for part in stan_type.parts]
        self._buffer: Buffer | None = None
        if self._parts:
            self.value: Value = record(stan_type.dims, [part.value for part in self._parts])
        elif stan_type.rank:
            self._buffer = code.resizable(kind_of(stan_type))
            shape = tuple(code.variable(0) for _ in range(stan_type.rank))
            self.value = stored_in(self._buffer, stan_type, shape)
        else:
            self.value = scalar(code.variable(const(0, kind_of(stan_type))))

    def resize(self, code: Builder, shape: Shape) -> None:
        if self._buffer:
            code.resize(self._buffer, product(shape))
            for place, extent in zip(self.value.shape, shape, strict=True):
                code.set(place, extent)

    def set(self, code: Builder, value: Value) -> None:
        """Store a value, which must not read this slot."""
        for part, source in zip(self._parts, value.parts, strict=True):
            part.set(code, source)
        if not self._parts:
            self.resize(code, value.shape)
            copy(code, Value(value.type, value.shape, self.value.at), value)
