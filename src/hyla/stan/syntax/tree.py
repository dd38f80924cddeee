"""The syntax tree. The parser fills the fields that are arguments; the checker fills the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from hyla.stan.syntax.tokens import Place
from hyla.stan.types import VOID, Type

BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)


@dataclass(eq=False)
class Node:
    place: Place

    def children(self) -> Iterator["Node"]:
        for each in fields(self):
            value = getattr(self, each.name) if each.init else None
            items = (
                value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
            )
            yield from (item for item in items if isinstance(item, Node))

    def walk(self) -> Iterator["Node"]:
        pending: list[Node] = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(reversed(list(node.children())))


@dataclass(eq=False)
class Symbol:
    """A declared variable."""

    name: str
    type: Type
    block: str  # where it was declared; "local", "argument" and "loop" for those that no block exports
    is_data: bool  # whether Stan's type system knows that it cannot depend on a parameter
    is_reassigned: bool = False


@dataclass(eq=False)
class Expression(Node):
    text: str = field(default="", init=False)
    type: Type = field(default=VOID, init=False)
    is_data: bool = field(default=True, init=False)


@dataclass(eq=False)
class Number(Expression):
    value: int | float


@dataclass(eq=False)
class String(Expression):
    value: str


@dataclass(eq=False)
class Name(Expression):
    name: str
    symbol: Symbol | None = field(default=None, init=False)  # None for the name of a function
    function: "Function | None" = field(default=None, init=False)


@dataclass(eq=False)
class Call(Expression):
    """Operators are calls too, named by their signs."""

    name: str
    arguments: list[Expression]
    has_bar: bool = False
    callee: Any = field(default=None, init=False)  # a `Function`, or an overload of the library

    @property
    def is_unnormalised(self) -> bool:
        return self.name.endswith(("_lupdf", "_lupmf")) or self.name == "kept_"


@dataclass(eq=False)
class Logical(Expression):
    sign: str
    left: Expression
    right: Expression


@dataclass(eq=False)
class Conditional(Expression):
    condition: Expression
    if_true: Expression
    if_false: Expression


@dataclass(eq=False)
class Range(Node):
    lower: Expression | None
    upper: Expression | None


@dataclass(eq=False)
class Indexed(Expression):
    base: Expression
    indices: list[Expression | Range]


@dataclass(eq=False)
class Projection(Expression):
    base: Expression
    position: int  # from 1


@dataclass(eq=False)
class Collection(Expression):
    bracket: str  # { for an array, [ for a row vector or matrix, ( for a tuple
    elements: list[Expression]


@dataclass(eq=False)
class SizedType(Node):
    name: str  # as written: real, simplex, tuple, ...
    dims: list[Expression]
    sizes: list[Expression]
    bounds: dict[str, Expression]  # lower and upper, or offset and multiplier
    parts: list["SizedType"]
    type: Type = field(default=VOID, init=False)


@dataclass(eq=False)
class Statement(Node):
    text: str = field(default="", init=False)


@dataclass(eq=False)
class Declaration(Statement):
    name: str
    sized: SizedType
    value: Expression | None
    symbol: Symbol = field(init=False)


@dataclass(eq=False)
class Assignment(Statement):
    left: Expression
    sign: str
    value: Expression  # the checker rewrites `x += e` as `x = x + e`, and keeps the sign


@dataclass(eq=False)
class Tilde(Statement):
    density: Call  # the variate is its first argument; the checker gives its name the suffix
    truncation: Range | None
    tails: dict[str, Call] = field(default_factory=dict, init=False)  # the CDFs that truncation needs


@dataclass(eq=False)
class Increment(Statement):
    total: str  # target or jacobian
    value: Expression


@dataclass(eq=False)
class CallStatement(Statement):
    call: Call


@dataclass(eq=False)
class Message(Statement):
    kind: str  # print, reject or fatal_error
    parts: list[Expression]


@dataclass(eq=False)
class Block(Statement):
    statements: list[Statement]


@dataclass(eq=False)
class If(Statement):
    """With all of its `else if`s, so that a long chain is not a deep tree."""

    conditions: list[Expression]
    branches: list[Statement]
    otherwise: Statement | None


@dataclass(eq=False)
class While(Statement):
    condition: Expression
    body: Statement


@dataclass(eq=False)
class For(Statement):
    name: str
    over: Range | Expression
    body: Statement
    symbol: Symbol = field(init=False)


@dataclass(eq=False)
class Jump(Statement):
    kind: str  # break, continue or return
    value: Expression | None = None


@dataclass(eq=False)
class Function(Statement):
    name: str
    returns: Type
    arguments: list[Symbol]
    body: Statement | None


@dataclass(eq=False)
class Program:
    blocks: dict[str, Block]
    text: str  # with the files that it includes written in
    older_syntax: dict[str, Place]  # each older form that was met, and where first

    def statements(self, block: str) -> list[Statement]:
        return self.blocks[block].statements if block in self.blocks else []

    def declarations(self, block: str) -> list[Declaration]:
        return [statement for statement in self.statements(block) if isinstance(statement, Declaration)]


def variable_of(left: Expression) -> Expression:
    """What is left of an expression without its indices and projections."""
    while isinstance(left, Indexed | Projection):
        left = left.base
    return left


def symbols_in(node: Node) -> set[Symbol]:
    return {each.symbol for each in node.walk() if isinstance(each, Name) and each.symbol}


def callee_of(node: Node) -> Function | None:
    """The user function that a node calls, or names for a solver to call."""
    found = node.callee if isinstance(node, Call) else node.function if isinstance(node, Name) else None
    return found if isinstance(found, Function) else None


def reached_from(roots: Iterable[Node]) -> Iterator[Node]:
    """All nodes in these, and in the user functions that they may call."""
    pending, reached = list(roots), set()
    for root in pending:
        for node in root.walk():
            yield node
            if (callee := callee_of(node)) and callee not in reached:
                reached.add(callee)
                pending.append(callee)


def assigned_in(node: Node) -> set[Symbol]:
    lefts = [each.left for each in node.walk() if isinstance(each, Assignment)]
    found: set[Symbol] = set()
    while lefts:
        left = variable_of(lefts.pop())
        if isinstance(left, Collection):
            lefts += left.elements
        else:
            found |= symbols_in(left)
    return found
