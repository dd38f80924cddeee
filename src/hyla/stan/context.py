"""What a library function is given: the code being built, and the means to refuse its arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from hyla.compiler.builder import Builder
from hyla.compiler.expression import TRUE, Buffer, Expr, Operand, equal, expr, real
from hyla.compiler.layout import MOST_ELEMENTS
from hyla.core.errors import InputError
from hyla.stan.registry import OVERLOADS, LibrarySource, Overload
from hyla.stan.syntax import tree
from hyla.stan.syntax.tokens import Place
from hyla.stan.types import VOID, Type
from hyla.stan.values import Label, Value, allocate, any_autodiff, converted, copy, scalar

# This stands for a number in a message. A Stan program can contain it only in a comment or a string.
NUMBER = "\0"

StanFunction: TypeAlias = tree.Function | LibrarySource

_BOUNDS_REMEDY = "Check the data, and declare each parameter with the bounds that the model needs."


def show(number: float) -> str:
    return str(int(number)) if abs(number) < 1e15 and number == int(number) else f"{number:.10g}"


def filled(template: str, numbers: Sequence[float]) -> str:
    *pieces, last = template.split(NUMBER)
    return "".join(piece + show(number) for piece, number in zip(pieces, numbers, strict=False)) + last


@dataclass(frozen=True)
class CheckSite:
    """A check in a Stan program. The numbers that it reports go into `cause`."""

    place: Place
    cause: str
    remedy: str
    is_fatal: bool

    def error(self, details: Sequence[float]) -> InputError:
        return self.place.error(filled(self.cause, details), self.remedy)


@dataclass(frozen=True)
class Context:
    code: Builder
    place: Place
    name: str = ""  # This is the name of the function that is called.
    result: Type = VOID
    stream: Buffer | None = None
    # A careful call also checks for values that would only make the density infinite or NaN. That slows the
    # sampler and rejects the same points, so it is done only to explain a failure, and outside the density.
    is_careful: bool = True
    # This expands a user's function, or a library function that is written in Stan.
    inline: Callable[[StanFunction, Sequence[Value], "Context"], Value] | None = None
    jacobian: Expr | None = None
    drops_constants: bool = False
    # This is what `callback_` means to a solver. Its first argument tells whether derivatives are wanted.
    callback: Callable[..., Value] | None = None

    def expand(self, function: StanFunction, *arguments: Value) -> Value:
        assert self.inline
        return self.inline(function, arguments, self)

    def invoke(self, name: str, *arguments: Value | Expr | float) -> Value:
        """Call another function of the library."""
        values = [each if isinstance(each, Value) else scalar(each) for each in arguments]
        types = [value.type for value in values]
        fits = [(fit, each) for each in OVERLOADS[name] if (fit := each.rule(types))]
        (_, result), overload = min(fits, key=lambda pair: pair[0][0])
        return replace(self, result=result).lowered(overload, values)

    def lowered(self, overload: Overload, arguments: Sequence[Value]) -> Value:
        result = overload.lower(self, *arguments)
        value = result if isinstance(result, Value) else scalar(0 if result is None else result)
        if self.result == VOID:
            return value
        return replace(converted(value, self.result), is_autodiff=any_autodiff(self.result, arguments))

    @property
    def distribution(self) -> str:
        return self.name.rpartition("_")[0]

    def keeps(self, *held: Value) -> bool:
        """`~` drops a term of a density if none of the values that it holds varies."""
        return not self.drops_constants or any(value.is_autodiff for value in held)

    def kept(self, term: Expr, *held: Value) -> Expr:
        return term if self.keeps(*held) else real(0)

    def fail_unless(self, condition: Expr, cause: str, remedy: str, *numbers: Operand) -> None:
        """End the run: the program is wrong. Each `NUMBER` in `cause` stands for one of the numbers."""
        self.code.check(condition, CheckSite(self.place, cause, remedy, is_fatal=True), *numbers)

    def reject_unless(
        self, condition: Expr, cause: str, *numbers: Operand, remedy: str = _BOUNDS_REMEDY
    ) -> None:
        self.code.check(condition, CheckSite(self.place, cause, remedy, is_fatal=False), *numbers)

    def require(
        self, condition: Expr, element: Value, need: str, *numbers: Operand, remedy: str = _BOUNDS_REMEDY
    ) -> None:
        """Reject unless the condition holds, naming a scalar and saying what it has to be."""
        name, indices = named(element.label)
        if name.replace(".", "").lstrip("-").isdigit():
            self.reject_unless(condition, f"The value is {name}, but {need}.", *numbers, remedy=remedy)
        else:
            cause = f"{name} is {NUMBER}, but {need}."
            self.reject_unless(condition, cause, *indices, real(element.scalar), *numbers, remedy=remedy)

    def same_extent(self, first: Expr, second: Expr, what: str, other: str) -> Expr:
        """The extent, once it is checked that the two agree; the constant one, if there is one."""
        cause = f"The sizes do not match: {NUMBER} for {what}, but {NUMBER} for {other}."
        remedy = "Check the declared sizes and the indices."
        self.fail_unless(equal(first, second), cause, remedy, first, second)
        return second if second.op == "const" and first.op != "const" else first

    def same_shape(self, *values: Value) -> tuple[Expr, ...]:
        """The shape of those values that are not scalars."""
        first, *others = [value for value in values if value.shape] or values[:1]
        shape = first.shape
        for other in others:
            extents = zip(shape, other.shape, strict=True)
            shape = tuple(self.same_extent(*pair, first.label.name, other.label.name) for pair in extents)
        return shape

    def valid_shape(self, shape: Sequence[Operand], what: str) -> tuple[Expr, ...]:
        extents, count = tuple(map(expr, shape)), expr(1.0)
        for extent in extents:
            cause = f"The size of {what} is {NUMBER}."
            self.fail_unless(extent >= 0, cause, "A size cannot be negative.", extent)
            count *= extent
        is_small = count <= MOST_ELEMENTS if extents else TRUE
        cause = f"{what} would have {NUMBER} elements; the most is {MOST_ELEMENTS:,}."
        self.fail_unless(is_small, cause, "Check its sizes.", count)
        is_refused = is_small is expr(False) or any(extent.bounds[1] < 0 for extent in extents)
        return tuple(expr(0) for _ in extents) if is_refused else extents

    def new(
        self, shape: Sequence[Operand], fill: Value | None = None, stan_type: Type | None = None
    ) -> Value:
        """Storage for the result, or for a temporary of `stan_type`."""
        extents = self.valid_shape(shape, f"the result of {self.name}")
        value = allocate(self.code, stan_type or self.result, extents)
        if fill:
            copy(self.code, value, fill)
        return value


def named(label: Label) -> tuple[str, tuple[Expr, ...]]:
    """A label as part of a message, and the numbers that go in it."""
    name = label.name or "the value"
    if not label.indices:
        return name, ()
    name = name if name.replace(".", "_").isidentifier() else f"({name})"
    return f"{name}[{', '.join(NUMBER * len(label.indices))}]", label.indices
