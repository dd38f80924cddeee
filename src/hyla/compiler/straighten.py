"""Take branches and inner loops out of long loops, where the data alone control them.

What is left are straight loops over lists of rows, which can merge their rows and run in vector lanes.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from hyla.compiler.builder import counter_for
from hyla.compiler.columns import Columns, column_of, groups_of
from hyla.compiler.dead_code import remove_dead_code
from hyla.compiler.expression import (
    FALSE,
    REAL,
    TRUE,
    Buffer,
    Const,
    Expr,
    Var,
    const,
    expr,
    is_known_data,
    operands_first,
    value_of,
)
from hyla.compiler.operations import COSTLY
from hyla.compiler.statements import (
    Add,
    Body,
    For,
    If,
    Statement,
    Write,
    declared,
    expressions_of,
    loads,
    loops_in,
    reads,
    substituted,
    walk,
    writes,
)
from hyla.compiler.unroll import MOST_ITERATIONS, unrolled
from hyla.compiler.vectorise import has_independent_iterations, is_parallel
from hyla.core.arrays import Ints

# The limits below are judgements that trade compile time and the size of the code against its speed.
# Fewer rows gain little from vectors, and more would need large tables of indices.
_FEWEST_ROWS, _MOST_ROWS = 16, 1 << 22
# Each split doubles the rest of a body.
_MOST_SPLITS, _MOST_STATEMENTS = 3, 200
# An inner loop of this many iterations fills its vectors without being flattened.
_LONG_LOOP = 64
# Each combination of the lengths of inner loops gets its own copy of the body.
_MOST_SHAPES = 6


def _over(body: Body, rows: dict[Var, Ints]) -> For:
    """A loop in whose iterations the old counters take these values."""
    count = expr(len(next(iter(rows.values()))))
    counter = counter_for(count)
    new: dict[Expr, Expr] = {
        old: counter + int(own[0]) if (np.diff(own) == 1).all() else column_of(own, counter)
        for old, own in rows.items()
    }
    return For(substituted(body, new), counter, count)


def _conditions(loop: For, is_data: Callable[[Expr], bool]) -> Iterator[Expr]:
    """The conditions on data that choose between branches, or between two costly functions."""

    def is_costly(side: Expr) -> bool:
        return side.op in COSTLY and loop.counter in side.reads and not is_data(side)

    for statement in loop.body:
        if isinstance(statement, If) and is_data(statement.condition):
            yield statement.condition
    for node in operands_first(expressions_of(loop.body), is_data):
        if node.op == "select" and is_data(node.args[0]) and all(map(is_costly, node.args[1:])):
            yield node.args[0]


def _assuming(body: Body, condition: Expr, truth: Expr) -> Iterator[Statement]:
    for statement in substituted(body, {condition: truth}):
        if isinstance(statement, If) and isinstance(statement.condition, Const):
            yield from statement.otherwise if statement.condition is FALSE else statement.then
        else:
            yield statement


def _split(loop: For, columns: Columns) -> list[For]:
    """A loop for each side of the loop's first condition on data, or none if it cannot be split."""
    condition = next(_conditions(loop, columns.is_data), None)
    if condition is None or not has_independent_iterations(loop):
        return []
    sides = (TRUE, np.flatnonzero(columns[condition])), (FALSE, np.flatnonzero(~columns[condition]))
    return [
        _over(tuple(_assuming(loop.body, condition, truth)), {loop.counter: rows})
        for truth, rows in sides
        if len(rows)
    ]


def _gains_by_flattening(inner: For, outer: Var) -> bool:
    """There is no gain if it would lose contiguous elements, or work that the inner iterations share."""

    def is_data(expression: Expr) -> bool:
        others = expression.reads - {outer, inner.counter}
        return all(map(is_known_data, others))

    has_branch = next(_conditions(inner, is_data), None) is not None
    places = [*loads(inner.body), *(each.place for each in inner.body if isinstance(each, Write))]
    is_alike = all(is_data(each) or not each.reads & {outer, inner.counter} for each in places)
    return has_branch or (inner.is_straight and (is_alike or value_of(inner.count) is None))


def _flattened(loop: For, columns: Columns) -> list[For]:
    """A loop for its other statements, and one loop over all pairs of outer and inner iterations."""
    inner = next((each for each in loop.body if isinstance(each, For)), None)
    if not inner or inner.downwards or not _gains_by_flattening(inner, loop.counter):
        return []
    if value_of(inner.count) is None and not columns.is_data(inner.count):
        return []
    others = tuple(each for each in loop.body if each is not inner)
    is_apart = (
        writes(others).isdisjoint(inner.reads)
        and inner.writes.isdisjoint(reads(others) | declared(others))
        and has_independent_iterations(loop)
        and all(isinstance(each, Var) for each in inner.writes & writes(others))
    )
    counts = np.broadcast_to(columns[inner.count], columns.rows).clip(0, _MOST_ROWS)
    total = int(counts.sum())
    if (others and not is_apart) or not _FEWEST_ROWS <= total < min(_MOST_ROWS, _LONG_LOOP * columns.rows):
        return []
    iterations = np.repeat(np.arange(columns.rows), counts)
    within = np.arange(total) - (counts.cumsum() - counts)[iterations]
    return [replace(loop, body=others), _over(inner.body, {loop.counter: iterations, inner.counter: within})]


def _by_shape(loop: For, columns: Columns) -> list[For]:
    """Where the data give its inner loops a few short lengths, a loop for the rows of each."""
    counts = [columns[each.count] for each in loops_in(loop.body) if columns.is_data(each.count)]
    if not counts or max(map(np.max, counts)) > MOST_ITERATIONS or not has_independent_iterations(loop):
        return [loop]
    shapes, parts = groups_of(counts, columns.rows), []
    if shapes.max() >= _MOST_SHAPES:
        return [loop]
    data = columns.largest_in(expressions_of(walk(loop.body)))
    for shape in range(shapes.max() + 1):
        rows = np.flatnonzero(shapes == shape)
        own = {each: np.unique(columns[each][rows]) for each in data if each.kind is not REAL}
        fixed = {each: const(values[0], each.kind) for each, values in own.items() if len(values) == 1}
        parts.append(_over(substituted(loop.body, fixed), {loop.counter: rows}))
    return parts


def _would_run_in_lanes(statement: Statement) -> bool:
    """Whether the statement could be vectorised, if nothing but its sums is read afterwards."""
    sums = writes(each for each in walk([statement]) if isinstance(each, Add))
    return all(isinstance(each, For) and is_parallel(each) for each in remove_dead_code((statement,), sums))


def _unrolled_parts(loop: For, columns: Columns, splits: int) -> list[Statement]:
    """The loop with its inner loops unrolled, or nothing unless that lets it be vectorised."""
    has_array = any(isinstance(each, Buffer) for each in declared(loop.body))
    if columns.rows < 2 * _FEWEST_ROWS or not (has_array or loops_in(loop.body)):
        return []
    parts: list[Statement] = []
    for part in map(unrolled, _by_shape(loop, columns)):
        if part is None:
            return []
        parts.extend(_straightened(part, splits - 1))
    return parts if any(map(_would_run_in_lanes, parts)) else []


def _straightened(loop: For, splits: int) -> list[Statement]:
    columns = Columns.of(loop)
    if columns and splits and not loop.downwards and len(list(walk(loop.body))) <= _MOST_STATEMENTS:
        parts = (_split(loop, columns) if columns.rows >= _FEWEST_ROWS else []) or _flattened(loop, columns)
        if parts:
            return [each for part in parts if part.body for each in _straightened(part, splits - 1)]
        if unrolled_parts := _unrolled_parts(loop, columns, splits):
            return unrolled_parts
    return [loop.with_bodies(straighten)]


def straighten(body: Body) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, For):
            yield from _straightened(statement, _MOST_SPLITS)
        else:
            yield statement.with_bodies(straighten)
