"""Take branches and inner loops out of long loops, where the data alone steer them.

What is left are straight loops over lists of rows, which can merge their rows and run in vector lanes.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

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
    operands_first,
    substitute,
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
    loads,
    reads,
    rewritten,
    walk,
    writes,
)
from hyla.compiler.unroll import MOST_ROUNDS, unrolled
from hyla.compiler.vectorise import has_independent_rounds, is_parallel
from hyla.core.arrays import Ints

_FEWEST_ROWS, _MOST_ROWS = 16, 1 << 22
# Each split doubles the rest of a body.
_MOST_SPLITS, _MOST_STATEMENTS = 3, 200
# An inner loop of so many rounds fills its vectors by itself.
_LONG = 64
_MOST_SHAPES = 6


def _over(body: Body, rows: dict[Var, Ints]) -> For:
    """A loop in whose rounds the old counters take these values."""
    count = expr(len(next(iter(rows.values()))))
    counter = counter_for(count)
    new: dict[Expr, Expr] = {
        old: counter + int(own[0]) if (np.diff(own) == 1).all() else column_of(own, counter)
        for old, own in rows.items()
    }
    return For(rewritten(body, lambda each: substitute(each, new)), counter, count)


def _conditions(loop: For, is_data: Callable[[Expr], bool]) -> Iterator[Expr]:
    """Those on data that choose between branches, or between two costly functions."""
    for statement in loop.body:
        if isinstance(statement, If) and is_data(statement.condition):
            yield statement.condition
    for node in operands_first([each for line in loop.body for each in line.expressions], is_data):
        is_choice = node.op == "select" and is_data(node.args[0])
        if is_choice and all(
            side.op in COSTLY and loop.counter in side.reads and not is_data(side) for side in node.args[1:]
        ):
            yield node.args[0]


def _assuming(body: Body, condition: Expr, truth: Expr) -> Iterator[Statement]:
    for statement in rewritten(body, lambda each: substitute(each, {condition: truth})):
        is_decided = isinstance(statement, If) and isinstance(statement.condition, Const)
        yield from statement.bodies[statement.expressions[0] is FALSE] if is_decided else [statement]


def _split(loop: For, columns: Columns) -> list[For]:
    """By its first condition on data, into a loop for each side."""
    condition = next(_conditions(loop, columns.is_data), None)
    if condition is None or not has_independent_rounds(loop):
        return []
    sides = (TRUE, np.flatnonzero(columns[condition])), (FALSE, np.flatnonzero(~columns[condition]))
    return [
        _over(tuple(_assuming(loop.body, condition, truth)), {loop.counter: rows})
        for truth, rows in sides
        if len(rows)
    ]


def _gains_by_flattening(inner: For, outer: Var) -> bool:
    """Not if it would lose a run of neighbouring elements, or work that the inner rounds share."""

    def is_data(expression: Expr) -> bool:
        others = expression.reads - {outer, inner.counter}
        return all(isinstance(each, Buffer) and each.values is not None for each in others)

    has_branch = next(_conditions(inner, is_data), None) is not None
    places = [*loads(inner.body), *(each.place for each in inner.body if isinstance(each, Write))]
    is_alike = all(is_data(each) or not each.reads & {outer, inner.counter} for each in places)
    return has_branch or (inner.is_straight and (is_alike or value_of(inner.count) is None))


def _flattened(loop: For, columns: Columns) -> list[For]:
    """A loop with its other statements, and then one over all pairs of its rounds and its inner loop's."""
    inner = next((each for each in loop.body if isinstance(each, For)), None)
    if not inner or inner.downwards or not _gains_by_flattening(inner, loop.counter):
        return []
    if value_of(inner.count) is None and not columns.is_data(inner.count):
        return []
    others = tuple(each for each in loop.body if each is not inner)
    is_apart = (
        writes(others).isdisjoint(inner.reads)
        and inner.writes.isdisjoint(reads(others) | declared(others))
        and has_independent_rounds(loop)
        and all(isinstance(each, Var) for each in inner.writes & writes(others))
    )
    counts = np.broadcast_to(columns[inner.count], columns.rows).clip(0, _MOST_ROWS)
    total = int(counts.sum())
    if (others and not is_apart) or not _FEWEST_ROWS <= total < min(_MOST_ROWS, _LONG * columns.rows):
        return []
    rounds = np.repeat(np.arange(columns.rows), counts)
    within = np.arange(total) - (counts.cumsum() - counts)[rounds]
    return [replace(loop, body=others), _over(inner.body, {loop.counter: rounds, inner.counter: within})]


def _by_shape(loop: For, columns: Columns) -> list[For]:
    """Where the data give its inner loops a few short lengths, a loop for the rows of each."""
    inner = [each for each in walk(loop.body) if isinstance(each, For)]
    counts = [columns[each.count] for each in inner if columns.is_data(each.count)]
    if not counts or max(map(np.max, counts)) > MOST_ROUNDS or not has_independent_rounds(loop):
        return [loop]
    shapes, parts = groups_of(counts, columns.rows), []
    if shapes.max() >= _MOST_SHAPES:
        return [loop]
    data = columns.largest_in([each for line in walk(loop.body) for each in line.expressions])
    for shape in range(shapes.max() + 1):
        rows = np.flatnonzero(shapes == shape)
        own = {each: np.unique(columns[each][rows]) for each in data if each.kind is not REAL}
        fixed = {each: const(values[0], each.kind) for each, values in own.items() if len(values) == 1}
        parts.append(
            _over(rewritten(loop.body, partial(substitute, replacements=fixed)), {loop.counter: rows})
        )
    return parts


def _would_run_in_lanes(statement: Statement) -> bool:
    """If nothing but its sums is read afterwards."""
    sums = writes(each for each in walk([statement]) if isinstance(each, Add))
    return all(isinstance(each, For) and is_parallel(each) for each in remove_dead_code((statement,), sums))


def _written_out(loop: For, columns: Columns, splits: int) -> list[Statement]:
    """Only where that leads to vector lanes."""
    has_array = any(isinstance(each, Buffer) for each in declared(loop.body))
    if columns.rows < 2 * _FEWEST_ROWS or not (
        has_array or any(isinstance(each, For) for each in walk(loop.body))
    ):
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
        if written_out := _written_out(loop, columns, splits):
            return written_out
    return [loop.with_bodies(straighten)]


def straighten(body: Body) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, For):
            yield from _straightened(statement, _MOST_SPLITS)
        else:
            yield statement.with_bodies(straighten)
