"""The syntax tree of a BUGS program."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from hyla.stan.syntax.tokens import Place

_OF_VECTORS = {"sum", "prod", "mean", "sd", "inprod", "length", "dim", "dcat", "dmulti", "ddirch", "dmnorm"}


@dataclass(frozen=True, eq=False)
class Expression:
    place: Place
    text: str

    @property
    def parts(self) -> tuple["Expression", ...]:
        return ()

    def walk(self) -> Iterator["Expression"]:
        yield self
        for each in self.parts:
            yield from each.walk()

    @cached_property
    def names(self) -> frozenset[str]:
        """The arrays and counters that it reads."""
        own = {self.name} if isinstance(self, Variable) else set()
        return frozenset(own).union(*(each.names for each in self.parts))


@dataclass(frozen=True, eq=False)
class Number(Expression):
    value: float


@dataclass(frozen=True, eq=False)
class Variable(Expression):
    """A name, with any indices. An index that is left empty is None."""

    name: str
    indices: tuple[Expression | None, ...] = ()

    @property
    def parts(self) -> tuple[Expression, ...]:
        return tuple(filter(None, self.indices))


@dataclass(frozen=True, eq=False)
class Application(Expression):
    """A function, a distribution or a prefix operator, with its arguments."""

    name: str
    arguments: tuple[Expression, ...]

    @property
    def parts(self) -> tuple[Expression, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class Chain(Expression):
    """Operands with operators between them, taken from the left. So a long sum is not a deep tree."""

    operators: tuple[str, ...]
    operands: tuple[Expression, ...]

    @property
    def parts(self) -> tuple[Expression, ...]:
        return self.operands


@dataclass(frozen=True, eq=False)
class Loop:
    counter: str
    over: Expression


@dataclass(frozen=True)
class Limits:
    """`T(lower, upper)`, which truncates, or WinBUGS's `I(lower, upper)`, which censors."""

    lower: Expression | None
    upper: Expression | None
    truncates: bool


@dataclass(frozen=True, eq=False)
class Relation:
    """A statement, with the loops around it. A link on the left has become its inverse on the right."""

    place: Place
    text: str
    loops: tuple[Loop, ...]
    left: Variable
    right: Expression
    is_stochastic: bool
    limits: Limits | None = None

    def expressions(self) -> Iterator[Expression]:
        yield from (self.left, self.right, *(loop.over for loop in self.loops))
        yield from filter(None, (self.limits.lower, self.limits.upper) if self.limits else ())

    def variables(self) -> Iterator[Variable]:
        return (node for each in self.expressions() for node in each.walk() if isinstance(node, Variable))


@dataclass(frozen=True)
class Program:
    text: str
    declarations: tuple[Variable, ...]
    data: tuple[Relation, ...]
    model: tuple[Relation, ...]

    @cached_property
    def names(self) -> frozenset[str]:
        """All that it reads or defines."""
        return names_in((*self.data, *self.model)).union(*(each.names for each in self.declarations))

    @cached_property
    def defined(self) -> frozenset[str]:
        return frozenset(each.left.name for each in (*self.data, *self.model))

    @cached_property
    def scalars(self) -> frozenset[str]:
        """The names that never have an index, and are no argument of a function such as `sum`."""
        expressions = (each for relation in (*self.data, *self.model) for each in relation.expressions())
        found = set(self.names)
        for node in (node for each in expressions for node in each.walk()):
            if isinstance(node, Variable) and node.indices:
                found.discard(node.name)
            elif isinstance(node, Application) and node.name in _OF_VECTORS:
                found -= {each.name for each in node.parts if isinstance(each, Variable)}
        return frozenset(found)


def names_in(relations: tuple[Relation, ...]) -> frozenset[str]:
    return frozenset().union(*(each.names for relation in relations for each in relation.expressions()))
