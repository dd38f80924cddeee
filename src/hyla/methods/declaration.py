"""How an option is declared. Its check, its help and its place on the command line follow from that."""

from dataclasses import dataclass, replace
from functools import cache
from math import inf
from numbers import Real
from typing import Any, get_type_hints

from hyla.core.errors import InputError

_LARGEST_COUNT = 10**15


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: float, most: float = inf) -> int:
    if _is_number(value) and least <= value <= (most if most < inf else _LARGEST_COUNT) and value % 1 == 0:
        return int(value)
    span = f" from {least} to {most:,}" if most < _LARGEST_COUNT else f", {least} or more"
    raise InputError(f"{name}={value!r} is out of range.", f"Give a whole number{span}.")


@dataclass(frozen=True)
class Option:
    """A whole number may equal `least` or `most`. A real lies strictly between them, unless it `is_share`."""

    help: str
    least: float = 0
    most: float = inf
    is_share: bool = False  # It may be 0, but not 1.
    metavar: str | None = None
    is_stored: bool = True  # A run keeps the options that change its draws.
    is_python_only: bool = False
    type: Any = None  # `declared` takes it from the annotation.

    def checked(self, name: str, value: Any) -> Any:
        if self.type is int:
            return whole_number(name, value, self.least, self.most)
        if self.type is bool:
            if value not in (True, False):
                raise InputError(f"{name}={value!r} is neither True nor False.", "Give one of those.")
            return bool(value)
        if self.type is not float:
            return value
        if self.is_share:
            is_in_range, remedy = _is_number(value) and 0 <= value < 1, "Give a share under 1, such as 0.25."
        else:
            is_in_range = _is_number(value) and self.least < value < self.most
            span = f"between {self.least} and {self.most}" if self.most < inf else f"above {self.least}"
            remedy = f"Give a number {span}."
        if not is_in_range:
            raise InputError(f"{name}={value!r} is out of range.", remedy)
        return float(value)


@cache
def declared(options: type) -> dict[str, Option]:
    """The options of a `TypedDict` whose every field is `Annotated` with an `Option`."""
    hints = get_type_hints(options, include_extras=True)
    return {name: replace(hint.__metadata__[0], type=hint.__origin__) for name, hint in hints.items()}
