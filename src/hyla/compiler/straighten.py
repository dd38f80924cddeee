"""Take branches and inner loops out of long loops, where the data alone steer them.

What is left are straight loops over lists of rows, which can merge their rows and run in vector lanes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hyla.compiler.builder import counter_for
from hyla.compiler.columns import Columns, column_of
from hyla.compiler.expression import (
    FALSE,
    TRUE,
    Buffer,
    Const,
    Expr,
    Var,
    expr,
    operands_first,
    substitute,
    value_of,
)
from hyla.compiler.operations import COSTLY
from hyla.compiler.statements import (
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
from hyla.compiler.vectorise import has_independent_rounds
from hyla.core.arrays import Ints

_FEWEST_ROWS, _MOST_ROWS = 16, 1 << 22
# Each split doubles the rest of a body.
_MOST_SPLITS, _MOST_STATEMENTS = 3, 200
# An inner loop of so many rounds fills its vectors by itself.
_LONG = 64


def _over(body: Body, rows: dict[Var, Ints]) -> For:
    """A loop in whose rounds the old counters take these values."""
    count = expr(len(next(iter(rows.values()))))
    counter = counter_for(count)
    new: dict[Expr, Expr] = {
        old: counter + int(own[0]) if (np.diff(own) == 1).all() else column_of(own, counter)
        for old, own in rows.items()
    }
    return For(rewritten(body, lambda each: substitute(each, new)), counter, count)


def _conditions(loop: For, columns: Columns) -> Iterator[Expr]:
    """Those on data that choose between branches, or between two costly functions."""
    for statement in loop.body:
        if isinstance(statement, If) and columns.is_data(statement.condition):
            yield statement.condition
    for node in operands_first([each for line in loop.body for each in line.expressions], columns.is_data):
        is_choice = node.op == "select" and columns.is_data(node.args[0])
        if is_choice and all(
            side.op in COSTLY and loop.counter in side.reads and not columns.is_data(side)
            for side in node.args[1:]
        ):
            yield node.args[0]


def _assuming(body: Body, condition: Expr, truth: Expr) -> Iterator[Statement]:
    for statement in rewritten(body, lambda each: substitute(each, {condition: truth})):
        is_decided = isinstance(statement, If) and isinstance(statement.condition, Const)
        yield from statement.bodies[statement.expressions[0] is FALSE] if is_decided else [statement]


def _split(loop: For, columns: Columns) -> list[For]:
    """By its first condition on data, into a loop for each side."""
    condition = next(_conditions(loop, columns), None)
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

    has_branch = any(isinstance(each, If) and is_data(each.condition) for each in inner.body)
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


def _straightened(loop: For, splits: int) -> Iterator[Statement]:
    columns, parts = Columns.of(loop), []
    if columns and splits and not loop.downwards and len(list(walk(loop.body))) <= _MOST_STATEMENTS:
        parts = (_split(loop, columns) if columns.rows >= _FEWEST_ROWS else []) or _flattened(loop, columns)
    for part in parts:
        yield from _straightened(part, splits - 1) if part.body else ()
    if not parts:
        yield loop.with_bodies(straighten)


def straighten(body: Body) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, For):
            yield from _straightened(statement, _MOST_SPLITS)
        else:
            yield statement.with_bodies(straighten)
