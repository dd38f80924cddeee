"""The syntax tree. The parser fills the fields that are arguments; the checker fills the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import TypeGuard

from hyla.stan.registry import Overload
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
            items = list(value.values()) if isinstance(value, dict) else value
            for item in items if isinstance(items, list) else [items]:
                if isinstance(item, Node):
                    yield item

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
    block: str  # It is "local", "argument" or "loop" for a variable that no block exports.
    is_data: bool  # Stan's type system knows that such a variable cannot depend on a parameter.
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
    symbol: Symbol | None = field(default=None, init=False)  # A function has no symbol.
    function: "Function | None" = field(default=None, init=False)


@dataclass(eq=False)
class Call(Expression):
    """Operators are calls too, named by their signs."""

    name: str
    arguments: list[Expression]
    has_bar: bool = False
    callee: "Function | Overload | None" = field(default=None, init=False)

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
    position: int  # It counts from 1.


@dataclass(eq=False)
class Collection(Expression):
    bracket: str  # It is { for an array, [ for a row vector or a matrix, and ( for a tuple.
    elements: list[Expression]


@dataclass(eq=False)
class SizedType(Node):
    name: str  # This is the word as written, such as real, simplex or tuple.
    dims: list[Expression]
    sizes: list[Expression]
    bounds: dict[str, Expression]  # The keys are lower and upper, or offset and multiplier.
    parts: list["SizedType"]
    type: Type = field(default=VOID, init=False)

    @property
    def is_structured(self) -> bool:
        """Whether a constraint links its elements, as in a simplex or a covariance matrix."""
        return self.name != self.type.base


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
    value: Expression  # The checker rewrites `x += e` as `x = x + e`, and keeps the sign.


@dataclass(eq=False)
class Tilde(Statement):
    density: Call  # The variate is its first argument. The checker adds the suffix to its name.
    truncation: Range | None
    tail: Call | None = field(default=None, init=False)  # Truncation needs this CDF.


@dataclass(eq=False)
class Increment(Statement):
    total: str  # This is target or jacobian.
    value: Expression


@dataclass(eq=False)
class CallStatement(Statement):
    call: Call


@dataclass(eq=False)
class Message(Statement):
    kind: str  # This is print, reject or fatal_error.
    parts: list[Expression]


@dataclass(eq=False)
class Block(Statement):
    statements: list[Statement]


@dataclass(eq=False)
class If(Statement):
    """An `if` with all of its `else if`s, so that a long chain is not a deep tree."""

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
    kind: str  # This is break, continue or return.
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
    text: str  # The files that it includes are written in.
    older_syntax: dict[str, Place]  # This gives the first place of each outdated form.

    def statements(self, block: str) -> list[Statement]:
        return self.blocks[block].statements if block in self.blocks else []

    def declarations(self, block: str) -> list[Declaration]:
        return [statement for statement in self.statements(block) if isinstance(statement, Declaration)]


def is_call(node: Node, *names: str) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.name in names


def is_call_ending(node: Node, *suffixes: str) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.name.endswith(suffixes)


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
