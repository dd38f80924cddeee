"""Expressions of the loop language: pure, typed, and shared, so that equal ones are the same object.

`==` is identity; `equal` builds a comparison. Sets of these objects are ordered by address, so no pass may
let their order reach the code: the order of a sum decides its last bit, and that decides the draws.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from hyla.compiler.operations import MEANINGS
from hyla.core.arrays import aligned_zeros


class Kind(Enum):
    REAL = np.float64
    INT = np.int64
    BOOL = np.bool_


REAL, INT, BOOL = Kind.REAL, Kind.INT, Kind.BOOL
ANY_INT = (-(2**63), 2**63 - 1)

# Every buffer is followed by this many spare elements, which the idle lanes of a vector loop may touch. It is
# the number of doubles in the widest vector, that of AVX-512.
SLACK = 8

Operand: TypeAlias = "Expr | float"
Storage: TypeAlias = "Var | Buffer"


def _binary(op: str) -> Callable[["Expr", Operand], "Expr"]:
    return lambda left, right: apply(op, left, right)


def _reflected(op: str) -> Callable[["Expr", Operand], "Expr"]:
    return lambda right, left: apply(op, left, right)


class Expr:
    """An operation on `args`. `bounds` limits an integer's value, and `reads` is the storage it uses."""

    __slots__ = ("__weakref__", "args", "bounds", "depth", "kind", "op", "reads")

    def __init__(self, op: str, kind: Kind, args: tuple["Expr", ...], bounds: tuple[int, int] = ANY_INT):
        self.op, self.kind, self.args, self.bounds = op, kind, args, bounds
        self.reads: frozenset[Storage] = frozenset().union(*(arg.reads for arg in args))
        self.depth: int = 1 + max((arg.depth for arg in args), default=0)

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __lt__, __gt__ = _binary("less"), _reflected("less")
    __le__, __ge__ = _binary("at_most"), _reflected("at_most")
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("shift_left"), _binary("shift_right")

    def __neg__(self) -> "Expr":
        return apply("negate", self)

    def __abs__(self) -> "Expr":
        return apply("abs", self)

    def __invert__(self) -> "Expr":
        return apply("not", self)

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.args))})"


class Const(Expr):
    __slots__ = ("value",)

    def __init__(self, value: Any, kind: Kind) -> None:
        super().__init__("const", kind, (), (value, value) if kind is INT else ANY_INT)
        self.value = value

    def __repr__(self) -> str:
        return repr(self.value)


class Var(Expr):
    """A scalar that statements may change. It is zero when the program starts."""

    __slots__ = ("name",)

    def __init__(self, kind: Kind, name: str = "t", bounds: tuple[int, int] = ANY_INT) -> None:
        super().__init__("var", kind, (), bounds)
        self.name = name
        self.reads = frozenset([self])

    def __repr__(self) -> str:
        return self.name


class Buffer:
    """A flat array. One with `values` is data, known when the program is compiled and never written.

    One with `default_values` is swappable data. No pass may look at those, because the compiled code can be
    given others.
    """

    def __init__(self, kind: Kind, size: Operand, name: str = "t") -> None:
        self.kind, self.size, self.name = kind, expr(size), name
        self.values: NDArray[Any] | None = None
        self.default_values: NDArray[Any] | None = None
        self.bounds = ANY_INT

    @classmethod
    def swappable(cls, values: NDArray[Any], name: str) -> "Buffer":
        buffer = cls.holding(values, name)
        buffer.default_values, buffer.values, buffer.bounds = buffer.values, None, ANY_INT
        return buffer

    @classmethod
    def holding(cls, values: NDArray[Any], name: str = "t") -> "Buffer":
        buffer = cls(REAL if values.dtype.kind == "f" else INT, values.size, name)
        buffer.values = aligned_zeros(values.size + SLACK, buffer.kind.value)[: values.size]
        buffer.values[:] = values.ravel()
        if buffer.kind is INT and values.size:
            buffer.bounds = int(values.min()), int(values.max())
        return buffer

    def __getitem__(self, index: Operand) -> Expr:
        """An element. It is the only expression that can fail, so a `Check` must keep its index in range."""
        index = expr(index)
        if self.values is not None and isinstance(index, Const):
            is_inside = 0 <= index.value < len(self.values)
            return const(self.values[index.value] if is_inside else 0, self.kind)
        return _shared((self, index), lambda: Load(self, index))

    def __repr__(self) -> str:
        return self.name


def is_known_data(storage: Storage) -> bool:
    """Whether it is data whose values the compiler may use."""
    return isinstance(storage, Buffer) and storage.values is not None


class Load(Expr):
    __slots__ = ("buffer",)

    def __init__(self, buffer: Buffer, index: Expr) -> None:
        super().__init__("load", buffer.kind, (index,), buffer.bounds)
        self.buffer = buffer
        self.reads |= {buffer}

    @property
    def index(self) -> Expr:
        return self.args[0]

    def __repr__(self) -> str:
        return f"{self.buffer}[{self.index}]"


_SHARED: "WeakValueDictionary[tuple[Any, ...], Expr]" = WeakValueDictionary()


def _shared(key: tuple[Any, ...], make: Callable[[], Expr]) -> Expr:
    found = _SHARED.get(key)
    if found is None:
        found = _SHARED[key] = make()
    return found


def const(value: Any, kind: Kind) -> Expr:
    value = kind.value(value).item()
    return _shared((kind, repr(value)), lambda: Const(value, kind))


def expr(operand: Operand) -> Expr:
    if isinstance(operand, Expr):
        return operand
    return const(operand, BOOL if isinstance(operand, bool) else REAL if isinstance(operand, float) else INT)


TRUE, FALSE = expr(True), expr(False)

_RESULT_KINDS = {"less": BOOL, "at_most": BOOL, "equal": BOOL, "to_int": INT, "to_bits": INT, "count": INT}
_RESULT_KINDS |= {"to_real": REAL, "from_bits": REAL}
# These take integers as they are. All others take reals.
_ON_INTEGERS = {"add", "subtract", "multiply", "negate", "abs", "quotient"}
_ON_INTEGERS |= {"less", "at_most", "equal", "select"}
_ON_INTEGERS |= {"and", "or", "xor", "not", "shift_left", "shift_right", "to_real", "from_bits", "count"}


def real(operand: Operand) -> Expr:
    value = expr(operand)
    return apply("to_real", value) if value.kind is INT else value


def value_of(operand: Expr) -> Any:
    """The value of a constant; None for any other expression."""
    return operand.value if isinstance(operand, Const) else None


def _bounds(op: str, args: tuple[Expr, ...]) -> tuple[int, int]:
    (low, high), (other_low, other_high) = args[0].bounds, args[-1].bounds
    if op == "add":
        ends = [low + other_low, high + other_high]
    elif op == "subtract":
        ends = [low - other_high, high - other_low]
    elif op == "multiply":
        ends = [low * other_low, low * other_high, high * other_low, high * other_high]
    elif op == "negate":
        ends = [-low, -high]
    elif op == "select":
        ends = [*args[1].bounds, other_low, other_high]
    elif op == "quotient" and low >= 0 and other_low > 0:
        ends = [low // other_high, high // other_low]
    else:
        return (0, 1) if op == "count" else ANY_INT
    return (min(ends), max(ends)) if ANY_INT[0] <= min(ends) and max(ends) <= ANY_INT[1] else ANY_INT


def _simplified_integer(op: str, left: Expr, right: Expr) -> Expr | None:
    """Keeps sums in the form x + constant, so that a 1-based index less one is the loop's own counter."""
    if op == "subtract" and isinstance(right, Const):
        return left + -right
    if op in ("add", "subtract"):
        if left.op == "add" and isinstance(left.args[1], Const):
            rest, shift = left.args
            return rest + (shift + right) if isinstance(right, Const) else apply(op, rest, right) + shift
        if right.op == "add" and isinstance(right.args[1], Const):
            return apply(op, apply(op, left, right.args[0]), right.args[1])
        if op == "subtract" and left is right:
            return expr(0)
        if op == "subtract" and left.op == "add" and right in left.args:
            return left.args[1] if left.args[0] is right else left.args[0]
    if op == "multiply" and value_of(right) == 0:
        return right
    (low, high), (other_low, other_high) = left.bounds, right.bounds
    if op == "less" and (high < other_low or low >= other_high or left is right):
        return expr(high < other_low)
    if op == "at_most" and (high <= other_low or low > other_high or left is right):
        return expr(low <= other_high)
    if op == "equal" and (high < other_low or low > other_high or left is right):
        return expr(left is right)
    return None


def _simplified(op: str, args: tuple[Expr, ...]) -> Expr | None:
    """Identities that hold for infinities and NaN too."""
    first, last = args[0], args[-1]
    if op in ("add", "multiply", "and", "or") and isinstance(first, Const):
        return apply(op, last, first)
    if op in ("add", "subtract") and value_of(last) == 0:
        return first
    if op in ("multiply", "divide", "quotient") and value_of(last) in (1, -1):
        return first if value_of(last) == 1 else -first
    if op == "weigh" and isinstance(first, Const):
        return first * last if first.value else first
    if op in ("negate", "not") and first.op == op:
        return first.args[0]
    if op in ("and", "or") and (last in (TRUE, FALSE) or first is last):
        identity = TRUE if op == "and" else FALSE
        return first if last is identity else last
    if op == "select" and (isinstance(first, Const) or args[1] is last):
        return last if first is FALSE else args[1]
    if op == "equal" and first.op == "count" and value_of(last) == 0:
        return ~first.args[0]
    return _simplified_integer(op, first, last) if len(args) == 2 and first.kind is INT else None


def apply(op: str, *operands: Operand) -> Expr:
    """An operation of `MEANINGS`. Integers become reals where they meet one."""
    args = tuple(map(expr, operands))
    if op not in _ON_INTEGERS or any(arg.kind is REAL for arg in args):
        args = tuple(map(real, args))
    kind = _RESULT_KINDS.get(op, args[-1].kind)
    if all(isinstance(arg, Const) for arg in args):
        with np.errstate(all="ignore"):
            return const(MEANINGS[op](*(np.array(value_of(arg), arg.kind.value) for arg in args)), kind)
    simpler = _simplified(op, args)
    if simpler is not None:
        return simpler
    return _shared((op, *args), lambda: Expr(op, kind, args, _bounds(op, args) if kind is INT else ANY_INT))


def select(condition: Expr, if_true: Operand, if_false: Operand) -> Expr:
    """Both sides are computed, so the loads of both must be in range."""
    return apply("select", condition, if_true, if_false)


def equal(left: Operand, right: Operand) -> Expr:
    return apply("equal", left, right)


def larger(left: Operand, right: Operand) -> Expr:
    """The larger of the two, or `left` if either is NaN."""
    return select(expr(left) < right, right, left)


def smaller(left: Operand, right: Operand) -> Expr:
    return select(expr(right) < left, right, left)


def is_finite(x: Expr) -> Expr:
    return abs(x) < math.inf if x.kind is REAL else TRUE


def operands_first(
    roots: Iterable[Expr], skip: Callable[[Expr], bool] = lambda node: False
) -> Iterator[Expr]:
    """Each node once, after its operands. What `skip` accepts is left out, with all below it."""
    seen: set[Expr] = set()
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif node not in seen and not skip(node):
            seen.add(node)
            pending.append((node, True))
            pending.extend((arg, False) for arg in reversed(node.args))


def outermost(roots: Iterable[Expr], is_wanted: Callable[[Expr], bool]) -> list[Expr]:
    """The largest parts of these expressions that are wanted, each once."""
    roots = list(roots)
    parts = [*roots, *(arg for node in operands_first(roots, is_wanted) for arg in node.args)]
    return list(dict.fromkeys(filter(is_wanted, parts)))


def rebuilt(node: Expr, args: Iterable[Expr]) -> Expr:
    args = tuple(args)
    if args == node.args:
        return node
    return node.buffer[args[0]] if isinstance(node, Load) else apply(node.op, *args)


def transform(root: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` to every node, from the leaves up."""
    new: dict[Expr, Expr] = {}
    for node in operands_first([root]):
        new[node] = rule(rebuilt(node, (new[arg] for arg in node.args)))
    return new[root]


def substitute(root: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """Replace the outermost nodes that match."""
    new = dict(replacements)
    for node in operands_first([root], replacements.__contains__):
        new[node] = rebuilt(node, (new[arg] for arg in node.args))
    return new[root]


def clamped(root: Expr) -> Expr:
    """The expression with every index forced into range, so that it is safe without its checks."""

    def in_range(node: Expr) -> Expr:
        if not isinstance(node, Load):
            return node
        return node.buffer[select((node.index >= 0) & (node.index < node.buffer.size), node.index, 0)]

    return transform(root, in_range)


def terms_of(total: Expr) -> Iterator[Expr]:
    """The parts of a sum, each with its sign."""
    pending = [(total, False)]
    while pending:
        node, is_negated = pending.pop()
        if node.op in ("add", "subtract"):
            pending += [(node.args[1], is_negated != (node.op == "subtract")), (node.args[0], is_negated)]
        elif node.op == "negate":
            pending.append((node.args[0], not is_negated))
        else:
            yield -node if is_negated else node


def stride(index: Expr, counter: Var, changing: frozenset[Storage]) -> int | None:
    """How far an index moves when `counter` grows by one; None unless that is a constant."""
    if index is counter or not index.reads & changing:
        return 1 if index is counter else 0
    if index.op not in ("add", "subtract", "negate", "multiply"):
        return None
    first, last = (stride(arg, counter, changing) for arg in (index.args[0], index.args[-1]))
    if first is None or last is None:
        return None
    if index.op == "multiply":
        return first * index.args[1].value if isinstance(index.args[1], Const) else None
    return {"add": first + last, "subtract": first - last, "negate": -first}[index.op]
