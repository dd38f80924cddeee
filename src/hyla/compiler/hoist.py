"""Move work out of loops: shared work goes before the loop, and work on data alone is done now.

This comes before differentiation, so the adjoint of a shared value is a plain sum over the iterations.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hyla.compiler.builder import Builder
from hyla.compiler.columns import Columns, column_of, groups_of
from hyla.compiler.expression import (
    INT,
    REAL,
    Buffer,
    Const,
    Expr,
    Load,
    Var,
    clamped,
    expr,
    operands_first,
    outermost,
    select,
    stride,
    substitute,
    terms_of,
    value_of,
)
from hyla.compiler.interleave import interleaved
from hyla.compiler.operations import COSTLY
from hyla.compiler.statements import (
    Add,
    Block,
    Body,
    Check,
    Declare,
    For,
    Set,
    Statement,
    substituted,
    walk,
)
from hyla.compiler.sufficient import with_fewer_rows

# A table costs a store and a look-up, so it is made only if each entry serves this many iterations.
_FEWEST_USES = 3


def _is_shared(expression: Expr, loop: For) -> bool:
    """Whether the iterations share it, and `clamped` can keep its loads in range."""
    sizes = (each.size for each in expression.reads if isinstance(each, Buffer))
    return expression.reads.isdisjoint(loop.changing) and all(isinstance(size, Const) for size in sizes)


def _shared_statements(loop: For, columns: Columns | None) -> tuple[list[Statement], For]:
    """Checks and terms of sums that need not be repeated, and the loop without them."""
    before: list[Statement] = []
    body: list[Statement] = []
    is_empty = loop.count <= 0
    for statement in loop.body:
        if isinstance(statement, Check):
            if columns and columns.is_data(statement.condition) and columns[statement.condition].all():
                continue
            at_first = statement.with_expressions(lambda each: substitute(each, {loop.counter: expr(0)}))
            if all(_is_shared(each, loop) for each in (statement.condition, *at_first.details)):
                moved = at_first.with_expressions(clamped)
                before.append(replace(moved, condition=is_empty | moved.condition))
                continue
        if isinstance(statement, Add) and _is_running_total(statement.place, loop):
            rest: list[Expr] = []
            for term in terms_of(statement.value):
                if _is_shared(term, loop):
                    before.append(Add(statement.place, select(is_empty, 0.0, loop.count * clamped(term))))
                elif columns and columns.is_data(term) and abs(columns[term]).max() < 1e280:
                    before.append(Add(statement.place, expr(math.fsum(columns[term].tolist()))))
                else:
                    rest.append(term)
            if rest:
                body.append(Add(statement.place, sum(rest[1:], rest[0])))
            continue
        body.append(statement)
    return before, replace(loop, body=tuple(body))


def _is_running_total(place: Expr, loop: For) -> bool:
    writers = (each for each in walk(loop.body) if place in each.written)
    is_only_added_to = place not in loop.reads and all(isinstance(each, Add) for each in writers)
    return isinstance(place, Var) and place.kind is REAL and is_only_added_to


def _values_in(loop: For) -> list[Expr]:
    """What the iterations compute. The details of a check are computed only when it fails."""
    parts = ([each.condition] if isinstance(each, Check) else each.expressions for each in walk(loop.body))
    return [expression for part in parts for expression in part]


def _with_stored_columns(loop: For) -> For:
    columns = Columns(loop)
    stored: dict[Expr, Expr] = {}
    for part in columns.largest_in(_values_in(loop)):
        index = part.index if isinstance(part, Load) else part
        step = stride(index, loop.counter, loop.changing) if index.kind is INT else None
        if step is None or (isinstance(part, Load) and step != 1):
            stored[part] = column_of(columns[part], loop.counter)
    return replace(loop, body=substituted(loop.body, stored))


def _with_tables(loop: For) -> tuple[Body, For]:
    """A costly function that many iterations compute alike, as `log(sigma[group[i]])`, is tabulated first."""
    code, columns, most = Builder(), Columns(loop), value_of(loop.count) / _FEWEST_USES
    looked_up: dict[Expr, Expr] = {}

    def is_tabulated(node: Expr) -> bool:
        if node.op not in COSTLY or loop.counter not in node.reads or columns.is_data(node):
            return False
        data = columns.largest_in([node])
        if not _is_shared(substitute(node, {loop.counter: expr(0)}), loop):
            return False
        groups = groups_of((columns[each] for each in data), columns.rows, most)
        if groups.max() >= most:
            return False
        firsts = np.unique(groups, return_index=True)[1]
        table = code.buffer(REAL, len(firsts))
        with code.loop(len(firsts)) as entry:
            own = {each: column_of(columns[each][firsts], entry) for each in data}
            code.set(table[entry], clamped(substitute(node, own)))
        looked_up[node] = table[column_of(groups, loop.counter)]
        return True

    list(operands_first(_values_in(loop), lambda node: node in looked_up or is_tabulated(node)))
    return code.body, replace(loop, body=substituted(loop.body, looked_up))


def _with_shared_values(loop: For) -> Statement:
    def is_worth_keeping(node: Expr) -> bool:
        return node.kind is REAL and bool(node.args) and _is_shared(node, loop)

    kept: dict[Expr, Expr] = {part: Var(REAL) for part in outermost(_values_in(loop), is_worth_keeping)}
    if not kept:
        return loop
    before = [each for part, var in kept.items() for each in (Declare(*var.reads), Set(var, clamped(part)))]
    return Block((*before, replace(loop, body=substituted(loop.body, kept))))


def hoist(body: Body) -> Iterator[Statement]:
    for statement in body:
        statement = statement.with_bodies(hoist)
        if not isinstance(statement, For):
            yield statement
            continue
        columns = Columns.of(statement)
        before, loop = _shared_statements(statement, columns)
        yield from before
        if not columns:
            yield _with_shared_values(loop)
            continue
        loop = interleaved(with_fewer_rows(loop, columns))
        tables, loop = _with_tables(loop) if loop.is_straight else ((), loop)
        filling = (_with_shared_values(each) if isinstance(each, For) else each for each in tables)
        main = _with_shared_values(_with_stored_columns(loop))
        yield Block((*filling, main)) if tables else main
