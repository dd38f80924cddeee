"""Remove what no result and no check depends on."""

from dataclasses import replace

from hyla.compiler.expression import Load, Storage, Var
from hyla.compiler.statements import (
    Assignment,
    Block,
    Body,
    Declare,
    For,
    If,
    Resize,
    Set,
    Statement,
    While,
)

Live = frozenset[Storage]


def _overwritten(statement: Statement) -> Live:
    """The storage of which nothing is left after the statement."""
    if isinstance(statement, Set) and isinstance(statement.place, Var):
        return statement.writes
    if not isinstance(statement, For):
        return frozenset()
    elements = (each.place for each in statement.body if isinstance(each, Set))
    return frozenset(
        place.buffer
        for place in elements
        if isinstance(place, Load)
        and place.index is statement.counter
        and place.buffer.size is statement.count
    )


def _pruned_loop(loop: For | While, live: Live) -> For | While:
    """What one iteration reads is live in the iteration before it."""
    live = live.union(*(expression.reads for expression in loop.expressions))
    while True:
        body, needed = _pruned(loop.body, live)
        if (needed - live).isdisjoint(loop.writes):
            return replace(loop, body=body)
        live |= needed


def _pruned(body: Body, live: Live) -> tuple[Body, Live]:
    kept: list[Statement] = []
    used = live
    for statement in reversed(body):
        if isinstance(statement, For | While):
            statement = _pruned_loop(statement, live)
        elif statement.bodies:
            statement = _pruned_branches(statement, live)

        if isinstance(statement, Resize | While):
            is_needed = True
        elif isinstance(statement, Declare):
            is_needed = statement.storage in used
        elif isinstance(statement, Assignment):
            is_needed = not statement.writes.isdisjoint(live)
        else:
            is_needed = any(statement.bodies) if isinstance(statement, Block | If) else True
        if is_needed:
            kept.append(statement)
            live = (live - _overwritten(statement)) | statement.reads
            used |= statement.reads | statement.writes
    return tuple(reversed(kept)), live


def _pruned_branches(statement: Statement, live: Live) -> Statement:
    return statement.with_bodies(lambda branch: _pruned(branch, live)[0])


def remove_dead_code(body: Body, results: Live) -> Body:
    return _pruned(body, results)[0]
