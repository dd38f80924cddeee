"""Writing the loop language from Python."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from hyla.compiler.expression import (
    FALSE,
    INT,
    REAL,
    TRUE,
    Buffer,
    Const,
    Expr,
    Kind,
    Operand,
    Var,
    const,
    expr,
    real,
    value_of,
)
from hyla.compiler.statements import (
    Add,
    Body,
    Check,
    Declare,
    Failure,
    For,
    If,
    Resize,
    Set,
    Statement,
    While,
)

# A sum of up to this many terms is unrolled. A higher limit vectorises more outer loops, and compiles slower.
_MOST_UNROLLED_TERMS = 12


def counter_for(count: Expr) -> Var:
    return Var(INT, "i", (0, max(count.bounds[1] - 1, 0)))


class BufferSlice(Buffer):
    """A contiguous part of a larger buffer."""

    def __init__(self, whole: Buffer, start: Expr, size: Expr) -> None:
        super().__init__(whole.kind, size)
        self.whole, self.start = whole, start

    def __getitem__(self, index: Operand) -> Expr:
        return self.whole[self.start + index]


class Builder:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        # Inside a procedure, buffers are cut from arenas. Each kind has a growing buffer and a count of its
        # used part.
        self.arenas: dict[Kind, tuple[Buffer, Var]] = {}
        self._open_loops = 0

    @property
    def is_repeated(self) -> bool:
        """Whether what is emitted now is inside a loop or a procedure."""
        return bool(self._open_loops or self.arenas)

    @contextmanager
    def _loop_body(self) -> Iterator[list[Statement]]:
        self._open_loops += 1
        try:
            with self.captured() as body:
                yield body
        finally:
            self._open_loops -= 1

    @property
    def body(self) -> Body:
        return tuple(self.statements)

    def emit(self, *statements: Statement) -> None:
        self.statements.extend(statements)

    @contextmanager
    def captured(self) -> Iterator[list[Statement]]:
        """Collect the statements that are built inside, without emitting them."""
        outer, self.statements = self.statements, []
        try:
            yield self.statements
        finally:
            self.statements = outer

    def variable(self, initial: Operand, name: str = "t") -> Var:
        variable = Var(expr(initial).kind, name)
        self.emit(Declare(variable), Set(variable, expr(initial)))
        return variable

    def freeze(self, value: Expr) -> Expr:
        """The value as it is now, whatever is assigned later."""
        if isinstance(value, Const):
            return value
        variable = Var(value.kind, bounds=value.bounds)
        self.emit(Declare(variable), Set(variable, value))
        return variable

    def buffer(self, kind: Kind, size: Operand, name: str = "t") -> Buffer:
        if self.arenas:
            size = self.freeze(expr(size))
            return BufferSlice(self.arenas[kind][0], self.freeze(self._take(kind, size)), size)
        buffer = Buffer(kind, self.freeze(expr(size)), name)
        self.emit(Declare(buffer))
        return buffer

    def resizable(self, kind: Kind) -> Buffer:
        """An empty buffer, which `resize` gives its size."""
        if self.arenas:
            return BufferSlice(self.arenas[kind][0], self.variable(0), self.variable(0))
        buffer = Buffer(kind, self.variable(0))
        self.emit(Declare(buffer))
        return buffer

    def resize(self, buffer: Buffer, size: Expr) -> None:
        """Give a resizable buffer a new size. Its contents may be lost."""
        self.set(buffer.size, size)
        if isinstance(buffer, BufferSlice):
            self.set(buffer.start, self._take(buffer.kind, buffer.size))
        else:
            self.emit(Resize(buffer))

    def _take(self, kind: Kind, size: Expr) -> Expr:
        arena, taken = self.arenas[kind]
        self.add(taken, size)
        with self.when(taken > arena.size):
            self.set(arena.size, 2 * taken)
            self.emit(Resize(arena))
        return taken - size

    @contextmanager
    def with_arenas(self) -> Iterator[None]:
        outer = self.arenas
        self.arenas = outer or {kind: (self.resizable(kind), self.variable(0)) for kind in (REAL, INT)}
        yield
        self.arenas = outer

    def set(self, place: Expr, value: Operand) -> None:
        self.emit(Set(place, real(value) if place.kind is REAL else expr(value)))

    def add(self, place: Expr, value: Operand) -> None:
        self.emit(Add(place, real(value) if place.kind is REAL else expr(value)))

    def fill(self, buffer: Buffer, value: Operand) -> None:
        with self.loop(buffer.size) as i:
            self.set(buffer[i], value)

    def check(self, condition: Expr, failure: Failure, *details: Operand) -> None:
        if condition is not TRUE:
            self.emit(Check(condition, failure, tuple(map(real, details))))

    @contextmanager
    def loop(self, count: Operand) -> Iterator[Var]:
        counter = counter_for(expr(count))
        with self._loop_body() as body:
            yield counter
        if body and expr(count).bounds[1] > 0:
            self.emit(For(tuple(body), counter, expr(count)))

    @contextmanager
    def loops(self, counts: Sequence[Expr]) -> Iterator[tuple[Var, ...]]:
        """Nested loops, the last one innermost."""
        with ExitStack() as nest:
            yield tuple(nest.enter_context(self.loop(count)) for count in counts)

    @contextmanager
    def repeat_while(self, condition: Expr) -> Iterator[None]:
        with self._loop_body() as body:
            yield
        if condition is not FALSE:
            self.emit(While(tuple(body), condition))

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        with self.captured() as body:
            yield
        self.emit(If(condition, tuple(body)))

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other branch of the `when` that comes directly before."""
        branch = self.statements.pop()
        assert isinstance(branch, If)
        with self.captured() as body:
            yield
        self.emit(replace(branch, otherwise=tuple(body)))

    def either(self, condition: Expr, if_true: Callable[[], Expr], if_false: Callable[[], Expr]) -> Expr:
        """A real from one of two computations. Unlike `select`, only the one that is chosen is run."""
        if isinstance(condition, Const):
            return if_true() if condition is TRUE else if_false()
        result = self.variable(0.0)
        with self.when(condition):
            self.add(result, if_true())
        with self.otherwise():
            self.add(result, if_false())
        return result

    def total(self, counts: Sequence[Expr], term: Callable[..., Expr], kind: Kind = REAL) -> Expr:
        """The sum of `term` over nested loops. A short one is unrolled, so an outer loop can vectorise."""
        sizes = list(map(value_of, counts))
        if None not in sizes and math.prod(sizes) <= _MOST_UNROLLED_TERMS:
            indices = itertools.product(*map(range, sizes))
            return sum((term(*map(expr, index)) for index in indices), const(0, kind))
        return self.looped_total(counts, term, kind)

    def looped_total(self, counts: Sequence[Expr], term: Callable[..., Expr], kind: Kind = REAL) -> Expr:
        total = self.variable(const(0, kind))
        with self.loops(counts) as index:
            self.add(total, term(*index))
        return total
