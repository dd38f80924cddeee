"""Statements of the loop language. Control flow is structured, with no jumps, so that it can be reversed."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self, TypeAlias

from hyla.compiler.expression import Buffer, Expr, Load, Storage, Var, operands_first, substitute

Body: TypeAlias = tuple["Statement", ...]
Listener: TypeAlias = Callable[[float], None]


def storage_of(place: Expr) -> Storage:
    """A place is a variable, or an element of a buffer."""
    assert isinstance(place, Var | Load)
    return place.buffer if isinstance(place, Load) else place


def _moved(place: Expr, rewrite: Callable[[Expr], Expr]) -> Expr:
    return place.buffer[rewrite(place.index)] if isinstance(place, Load) else place


class Failure(Protocol):
    @property
    def is_fatal(self) -> bool:
        """Whether the program is broken. If not, it only rejects its input."""


@dataclass(frozen=True, eq=False)
class Statement:
    """A subclass names the fields that hold its expressions and its bodies, so that a pass can reach them."""

    expression_fields: ClassVar[tuple[str, ...]] = ()
    body_fields: ClassVar[tuple[str, ...]] = ()

    @property
    def expressions(self) -> tuple[Expr, ...]:
        """What the statement itself evaluates, leaving out its bodies."""
        return tuple(getattr(self, name) for name in self.expression_fields)

    @property
    def bodies(self) -> tuple[Body, ...]:
        return tuple(getattr(self, name) for name in self.body_fields) if self.body_fields else ()

    @property
    def written(self) -> tuple[Storage, ...]:
        """What the statement itself changes, leaving out its bodies."""
        return ()

    def with_expressions(self, rewrite: Callable[[Expr], Expr]) -> Self:
        new = {name: rewrite(getattr(self, name)) for name in self.expression_fields}
        return replace(self, **new) if new else self

    def with_bodies(self, rewrite: Callable[[Body], Iterable["Statement"]]) -> Self:
        if not self.body_fields:
            return self
        return replace(self, **{name: tuple(rewrite(getattr(self, name))) for name in self.body_fields})

    @cached_property
    def reads(self) -> frozenset[Storage]:
        own = (expression.reads for expression in self.expressions)
        return frozenset().union(*own, *map(reads, self.bodies))

    @cached_property
    def writes(self) -> frozenset[Storage]:
        return frozenset(self.written).union(*map(writes, self.bodies))


@dataclass(frozen=True, eq=False)
class Declare(Statement):
    """The storage is used only from here to the end of this body, and is set before it is read."""

    storage: Storage

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.storage.size,) if isinstance(self.storage, Buffer) else ()

    @property
    def written(self) -> tuple[Storage, ...]:
        return (self.storage,)


class Resize(Declare):
    """Give a buffer that was declared further out the size that its size variable now has."""


@dataclass(frozen=True, eq=False)
class Write(Statement):
    place: Expr

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return self.place.args

    @property
    def written(self) -> tuple[Storage, ...]:
        return (storage_of(self.place),)

    def with_expressions(self, rewrite: Callable[[Expr], Expr]) -> Self:
        return replace(self, place=_moved(self.place, rewrite))


@dataclass(frozen=True, eq=False)
class Assignment(Write):
    value: Expr

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*self.place.args, self.value)

    def with_expressions(self, rewrite: Callable[[Expr], Expr]) -> Self:
        return replace(self, place=_moved(self.place, rewrite), value=rewrite(self.value))


class Set(Assignment):
    """`place = value`."""


class Add(Assignment):
    """`place += value`. It does not count as reading the place: such sums may be taken in any order."""


class Pop(Write):
    """Take the last value off the tape."""


@dataclass(frozen=True, eq=False)
class Push(Statement):
    """Put the value on the tape."""

    value: Expr
    expression_fields = ("value",)


@dataclass(frozen=True, eq=False)
class Notify(Statement):
    """Hand a real to Python."""

    value: Expr
    listener: Listener
    expression_fields = ("value",)


@dataclass(frozen=True, eq=False)
class Check(Statement):
    """Unless the condition holds, end the program, and report the failure with these details."""

    condition: Expr
    failure: Failure
    details: tuple[Expr, ...] = ()

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.condition, *self.details)

    def with_expressions(self, rewrite: Callable[[Expr], Expr]) -> Self:
        return replace(self, condition=rewrite(self.condition), details=tuple(map(rewrite, self.details)))


@dataclass(frozen=True, eq=False)
class Block(Statement):
    body: Body
    body_fields = ("body",)


@dataclass(frozen=True, eq=False)
class For(Block):
    """The counter runs from 0 up to `count - 1`, or down. The count is evaluated once.

    With `is_independent`, its author vouches that no iteration reads what another writes.
    """

    counter: Var
    count: Expr
    downwards: bool = False
    is_independent: bool = False
    expression_fields = ("count",)

    @cached_property
    def changing(self) -> frozenset[Storage]:
        """What may differ from one iteration to the next."""
        return self.writes | {each.counter for each in loops_in([self])}

    @property
    def is_straight(self) -> bool:
        """Whether its body is straight-line code, with no branch and no inner loop."""
        return not any(statement.bodies for statement in self.body)


@dataclass(frozen=True, eq=False)
class While(Block):
    """Runs its body for as long as the condition holds."""

    condition: Expr
    expression_fields = ("condition",)


@dataclass(frozen=True, eq=False)
class If(Statement):
    condition: Expr
    then: Body
    otherwise: Body = ()
    expression_fields = ("condition",)
    body_fields = ("then", "otherwise")


@dataclass(frozen=True, eq=False)
class Procedure(Statement):
    """Runs its body, in which `Recur` may run it again. Each run has its own copy of its declared scalars.

    It must declare no buffer. The optimiser does not look inside.
    """

    label: Hashable
    body: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.body,)

    @cached_property
    def scalars(self) -> tuple[Var, ...]:
        declarations = (each.storage for each in walk(self.body) if isinstance(each, Declare))
        return tuple(dict.fromkeys(each for each in declarations if isinstance(each, Var)))

    @property
    def shared(self) -> frozenset[Storage]:
        """The storage that it uses but does not own."""
        counters = (each.counter for each in loops_in(self.body))
        return (self.reads | self.writes).difference(self.scalars, counters)


@dataclass(frozen=True, eq=False)
class Recur(Statement):
    label: Hashable
    too_deep: Failure


def reads(body: Iterable[Statement]) -> frozenset[Storage]:
    return frozenset().union(*(statement.reads for statement in body))


def writes(body: Iterable[Statement]) -> frozenset[Storage]:
    return frozenset().union(*(statement.writes for statement in body))


def walk(body: Iterable[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for inner in statement.bodies:
            yield from walk(inner)


def declared(body: Iterable[Statement]) -> frozenset[Storage]:
    return frozenset(statement.storage for statement in walk(body) if type(statement) is Declare)


def loops_in(body: Iterable[Statement]) -> list[For]:
    return [statement for statement in walk(body) if isinstance(statement, For)]


def expressions_of(statements: Iterable[Statement]) -> list[Expr]:
    """What the statements themselves evaluate, leaving out their bodies."""
    return [expression for statement in statements for expression in statement.expressions]


def loads(body: Iterable[Statement]) -> list[Load]:
    return [node for node in operands_first(expressions_of(walk(body))) if isinstance(node, Load)]


def substituted(body: Iterable[Statement], replacements: Mapping[Expr, Expr]) -> Body:
    return rewritten(body, lambda expression: substitute(expression, replacements))


def rewritten(body: Iterable[Statement], rewrite: Callable[[Expr], Expr]) -> Body:
    """The statements with every expression rewritten, at any depth."""
    return tuple(
        statement.with_expressions(rewrite).with_bodies(lambda inner: rewritten(inner, rewrite))
        for statement in body
    )
