"""Stan's types, without their sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

_RANKS = {"vector": 1, "row_vector": 1, "matrix": 2}


@dataclass(frozen=True)
class Type:
    base: str  # This is int, real, vector, row_vector, matrix, tuple, void or function.
    dims: int = 0  # These are the dimensions of the array around the base.
    parts: tuple["Type", ...] = ()  # Only a tuple has parts.

    @property
    def rank(self) -> int:
        """The number of indices that reach a scalar, or a tuple."""
        return self.dims + _RANKS.get(self.base, 0)

    @property
    def deepest_rank(self) -> int:
        """The number of indices that reach the furthest scalar, through any tuples."""
        return self.rank + max((part.deepest_rank for part in self.parts), default=0)

    @property
    def is_scalar(self) -> bool:
        return self in (INT, REAL)

    @property
    def is_numeric(self) -> bool:
        return self.base in ("int", "real", *_RANKS)

    @property
    def has_reals(self) -> bool:
        return any(part.has_reals for part in self.parts) or self.base in ("real", *_RANKS)

    @property
    def has_ints(self) -> bool:
        return any(part.has_ints for part in self.parts) or self.base == "int"

    @property
    def promoted(self) -> "Type":
        return replace(self, base="real") if self.base == "int" else self

    def array(self, dims: int = 1) -> "Type":
        return replace(self, dims=self.dims + dims)

    def indexed(self, kept: list[bool]) -> "Type":
        """The type after some indices, of which those marked `kept` select several elements."""
        kept = kept + [True] * (self.rank - len(kept))
        inner = kept[self.dims :]
        base = (
            self.base if all(inner) else "real" if not any(inner) else "vector" if inner[0] else "row_vector"
        )
        return Type(base, sum(kept[: self.dims]), self.parts)

    def __str__(self) -> str:
        base = f"tuple({', '.join(map(str, self.parts))})" if self.parts else self.base
        return f"array[{',' * (self.dims - 1)}] {base}" if self.dims else base


INT, REAL, VOID, FUNCTION = Type("int"), Type("real"), Type("void"), Type("function")
VECTOR, ROW_VECTOR, MATRIX = Type("vector"), Type("row_vector"), Type("matrix")


def promotions(found: Type, wanted: Type) -> int | None:
    """How many ints must become reals for `found` to serve as `wanted`; None if it cannot."""
    if found.parts and found.dims == wanted.dims:
        return total_promotions(found.parts, wanted.parts)
    return 0 if found == wanted else 1 if found.promoted == wanted else None


def total_promotions(found: Sequence[Type], wanted: Sequence[Type]) -> int | None:
    costs = list(map(promotions, found, wanted))
    return None if len(found) != len(wanted) or None in costs else sum(filter(None, costs))


def common_type(first: Type, second: Type) -> Type | None:
    if first.parts and (first.dims, len(first.parts)) == (second.dims, len(second.parts)):
        parts = [common_type(*pair) for pair in zip(first.parts, second.parts, strict=True)]
        return None if None in parts else replace(first, parts=tuple(filter(None, parts)))
    return first if first == second else first.promoted if first.promoted == second.promoted else None
