"""The loops of a schedule in the loop language, forwards for values and backwards for derivatives.

Each slot is written once, so the backward sweep needs no tape: it finds every operand where it was.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from hyla.compiler.builder import Builder, counter_for
from hyla.compiler.dead_code import remove_dead_code
from hyla.compiler.expression import REAL, Buffer, Expr, Storage, Var, apply, expr, real, select
from hyla.compiler.hoist import hoist
from hyla.compiler.propagate import propagate
from hyla.compiler.reverse import adding_gradient
from hyla.compiler.statements import Add, Block, Body, Check, For, Set, Statement, substituted
from hyla.core.arrays import Bools, Floats, Ints
from hyla.jags.graph.operations import PICK, Call, Operation, Shape, lowered
from hyla.jags.graph.schedule import Loop, Memory, Schedule, Tree
from hyla.jags.graph.tracing import new_context
from hyla.stan.library.scalars import weigh
from hyla.stan.types import MATRIX, VECTOR
from hyla.stan.types import REAL as REAL_TYPE
from hyla.stan.values import Value, each_index, flat_index, scalar

# Segments with fewer rows than this, on average, gain nothing from vector lanes.
_FEWEST_ROWS_FOR_LANES = 3
# Lanes take several times as long to compile, so they are for loops with at least this share of all the rows.
_LEAST_SHARE_FOR_LANES = 0.02


class _Rows:
    """Some rows of a loop: how many, which one is current, and where its result goes."""

    def __init__(self, count: Expr, first_row: Expr, first_slot: Expr, is_wide: bool) -> None:
        self.count, self.counter, self.is_wide = count, counter_for(count), is_wide
        self.step: Expr = expr(0) if count is expr(1) else self.counter
        self.row, self.first_slot = first_row + self.step, first_slot
        self.before = Builder()  # This has what the rows share.
        self.columns: dict[bytes, Expr] = {}

    def around(self, body: Sequence[Statement]) -> Statement:
        loop = For(tuple(body), self.counter, self.count, is_independent=self.is_wide)
        return Block((*self.before.body, *(body if self.count is expr(1) else [loop])))


def _noting_failures(body: Body, is_valid: Var) -> Iterator[Statement]:
    """A bad argument spoils only the results of its own call, so it must not end the program."""
    for statement in body:
        if isinstance(statement, Check) and not statement.failure.is_fatal:
            yield Set(is_valid, is_valid & statement.condition)
        else:
            yield statement.with_bodies(lambda inner: _noting_failures(inner, is_valid))


class LoopWriter:
    """It writes the code of schedules that share one memory. Derivatives flow through `is_active` nodes."""

    def __init__(self, memory: Memory, stream: Buffer, is_active: Bools | None = None) -> None:
        self._memory, self._graph, self._stream = memory, memory.graph, stream
        self._is_active = np.zeros(self._graph.size, bool) if is_active is None else is_active
        self.values, self.adjoints = Buffer(REAL, memory.size, "value"), Buffer(REAL, memory.size, "adjoint")
        self._lists = Buffer.holding(np.concatenate(memory.lists))

    def initial_values(self) -> Floats:
        """What `values` must hold before the first call: the constants that have slots."""
        nodes, values = np.flatnonzero(self._memory.slots >= 0), np.zeros(self._memory.size)
        constants = nodes[self._graph.is_constant(nodes)]
        values[self._memory.slots[constants]] = self._graph.value[constants]
        return values

    def slots_of(self, nodes: Ints, row: Expr) -> Expr:
        """The slot of one of these nodes, by its row."""
        slots = self._memory.slots[nodes]
        if len(steps := np.unique(np.diff(slots))) <= 1:
            return row * int(steps.sum()) + int(slots[0])
        return Buffer.holding(slots)[row]

    def _column(self, nodes: Ints, rows: _Rows) -> Expr:
        graph, is_shared = self._graph, (nodes == nodes[0]).all()
        if graph.is_constant(nodes).all():
            return Buffer.holding(graph.value[nodes[:1] if is_shared else nodes])[
                0 if is_shared else rows.row
            ]
        value = self.values[self.slots_of(nodes, rows.row)]
        value = value if self._is_active[nodes].any() else apply("detach", value)
        # The derivative of what the rows share is then summed in a register.
        return rows.before.freeze(value) if is_shared and len(nodes) > 1 else value

    def _expression(self, tree: Tree | Ints, rows: _Rows) -> Expr:
        if not isinstance(tree, Tree):
            if (key := tree.tobytes()) not in rows.columns:
                rows.columns[key] = self._column(tree, rows)
            return rows.columns[key]
        assert isinstance(tree.operation, str)
        if tree.operation != PICK:
            return lowered(tree.operation, [self._expression(each, rows) for each in tree.operands])
        lists, index = tree.operands
        assert not isinstance(lists, Tree)
        start, place = self.slots_of(lists, rows.row), self._expression(index, rows)
        is_inside = (place >= 0) & (place < self._lists[start])
        picked = self.values[self._lists[start + 1 + apply("to_int", select(is_inside, place, 0.0))]]
        return select(
            is_inside, picked if self._is_active[lists].any() else apply("detach", picked), math.nan
        )

    def _arguments(self, call: Call, operands: Ints, rows: _Rows) -> Iterator[Value]:
        def argument(nodes: Ints, shape: Shape) -> Value:
            slots, extents = Buffer.holding(self._memory.slots[nodes]), tuple(map(expr, shape))
            is_active = self._is_active[nodes].any()

            def at(*index: Expr) -> Expr:
                value = self.values[slots[rows.row * nodes.shape[1] + flat_index(extents, index)]]
                return value if is_active else apply("detach", value)

            return Value((REAL_TYPE, VECTOR, MATRIX)[len(shape)], extents, at, is_autodiff=True)

        ends = np.cumsum([math.prod(each) for each in call.shapes], dtype=int)
        return map(argument, np.split(operands, ends, axis=1), call.shapes)

    def _called(self, loop: Loop, rows: _Rows, use: Callable[[Expr, Expr], Statement]) -> Body:
        """The statements of one call, and then one that uses each result, given its slot and its value."""
        call, [operands] = loop.tree
        assert isinstance(call, Call) and not isinstance(operands, Tree)
        context = new_context(self._stream)
        code, is_valid = context.code, context.code.variable(expr(True))
        with code.captured() as statements:
            results = call.function(context, *self._arguments(call, operands, rows))
        code.emit(*_noting_failures(tuple(statements), is_valid))
        slot = rows.first_slot + rows.step * call.width
        for result in (each if isinstance(each, Value) else scalar(each) for each in results):
            with each_index(code, result) as index:
                value = select(is_valid, real(result.at(*index)), math.nan)
                code.emit(use(slot + flat_index(result.shape, index), value))
            slot += result.size
        return propagate(code.body)

    def _forwards(self, loop: Loop, rows: _Rows) -> Body:
        if isinstance(loop.tree.operation, Call):
            body = self._called(loop, rows, lambda slot, value: Set(self.values[slot], value))
            return self._without_dead_code((rows.around(body),))
        value = self._expression(loop.tree, rows)
        return (rows.around([Set(self.values[rows.first_slot + rows.step], value)]),)

    def _backwards(self, loop: Loop, rows: _Rows) -> Body:
        if not self._is_active[loop.nodes].any():
            return ()
        total = Var(REAL)

        def weighed(slot: Expr, value: Expr) -> Statement:
            return Add(total, weigh(self.adjoints[slot], value))

        known: dict[Expr, Expr] = {}
        if isinstance(loop.tree.operation, Call):
            body = self._called(loop, rows, weighed)
        else:
            value, slot = self._expression(loop.tree, rows), rows.first_slot + rows.step
            body, known = (weighed(slot, value),), {value: self.values[slot]} if value.args else {}
        derivatives = adding_gradient((rows.around(body),), self.values, self.adjoints, {total: expr(1.0)})
        return self._without_dead_code(substituted(derivatives, known))

    def _without_dead_code(self, body: Body, *totals: Storage) -> Body:
        return remove_dead_code(body, frozenset([self.values, self.adjoints, self._stream, *totals]))

    def _in_order(self, schedule: Schedule, write: Callable[[Loop, _Rows], Body], step: int) -> Body:
        """Each segment in turn. If a loop has several, a table says which loop is next."""
        loops, segments, code = schedule.loops, np.array(schedule.segments[::step]).reshape(-1, 4), Builder()

        def written(number: int, current: Expr) -> Body:
            loop, own = loops[number], segments[segments[:, 0] == number]
            is_wide = own[:, 2].mean() >= _FEWEST_ROWS_FOR_LANES and not isinstance(loop.tree.operation, Call)
            is_wide &= len(loop.nodes) >= _LEAST_SHARE_FOR_LANES * schedule.rows
            with code.captured() as body:
                first_row, count, first_slot = (
                    expr(int(own[0, field]))
                    if (own[:, field] == own[0, field]).all()
                    else code.freeze(table[current])
                    for field, table in enumerate(tables[1:], 1)
                )
                inner = write(loop, _Rows(count, first_row, first_slot, is_wide))
            return (*body, *inner) if inner else ()

        def choose(numbers: Ints, current: Expr) -> None:
            if len(numbers) == 1:
                return code.emit(*written(int(numbers[0]), current))
            with code.when(tables[0][current] < int(numbers[len(numbers) // 2])):
                choose(numbers[: len(numbers) // 2], current)
            with code.otherwise():
                return choose(numbers[len(numbers) // 2 :], current)

        tables = [Buffer.holding(np.ascontiguousarray(each)) for each in segments.T]
        repeated = np.flatnonzero(np.bincount(segments[:, 0].astype(int))[segments[:, 0].astype(int)] > 1)
        first, last = (int(repeated[0]), int(repeated[-1]) + 1) if len(repeated) else (0, 0)
        for number in segments[:first, 0]:
            code.emit(*written(number, expr(0)))
        if last:
            with code.loop(last - first) as current:
                choose(np.unique(segments[first:last, 0]), current + first)
        for number in segments[last:, 0]:
            code.emit(*written(number, expr(0)))
        return code.body

    def forwards(self, schedule: Schedule) -> Body:
        return self._in_order(schedule, self._forwards, 1)

    def backwards(self, schedule: Schedule) -> Body:
        return self._in_order(schedule, self._backwards, -1)

    def sums(
        self, schedule: Schedule, totals: Mapping[Operation, Var], seeds: Mapping[Var, Expr] | None
    ) -> Body:
        """Add the terms to their totals; with `seeds`, also add their derivatives to the adjoints."""
        body = list[Statement]()
        for loop in schedule.sums:
            rows = _Rows(expr(len(loop.nodes)), expr(0), expr(0), is_wide=True)
            term = Add(totals[loop.tree.operation], self._expression(loop.tree, rows))
            body += hoist((rows.around([term]),))
        if seeds is None:
            return tuple(body)
        derivatives = adding_gradient(tuple(body), self.values, self.adjoints, seeds)
        return self._without_dead_code(derivatives, *totals.values())
