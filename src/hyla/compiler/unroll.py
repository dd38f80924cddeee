"""Unroll the short loops in the body of a long one, and give its small arrays a variable for each element.

A row of a categorical or ordinal model then becomes one expression, and the rows can run in vector lanes.
"""

from collections.abc import Iterator
from dataclasses import replace

from hyla.compiler.dead_code import remove_dead_code
from hyla.compiler.expression import (
    Buffer,
    Const,
    Expr,
    Load,
    Var,
    clamped,
    const,
    equal,
    select,
    transform,
    value_of,
)
from hyla.compiler.propagate import iteration_of, propagate
from hyla.compiler.statements import (
    Body,
    Check,
    Declare,
    For,
    If,
    Procedure,
    Resize,
    Set,
    Statement,
    While,
    Write,
    declared,
    rewritten,
    walk,
)

# Higher limits would vectorise models with more categories, and take longer to compile.
MOST_ITERATIONS, _MOST_STATEMENTS = 12, 400


def _size(body: Body) -> float:
    """The number of statements once the body is unrolled, or infinity if it cannot be."""
    size = 0.0
    for statement in body:
        iterations = value_of(statement.count) if isinstance(statement, For) else 1
        if iterations is None or iterations > MOST_ITERATIONS or isinstance(statement, While | Procedure):
            return float("inf")
        size += 1 + max(iterations, 1) * sum(map(_size, statement.bodies))
    return size


def _without_loops(body: Body) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, For):
            for number in range(value_of(statement.count)):
                yield from _without_loops(iteration_of(statement, number))
        else:
            yield statement.with_bodies(_without_loops)


def _elements_of_arrays(body: Body) -> dict[Buffer, dict[Expr, Var]]:
    """For each of the body's own arrays that is written only at fixed places, a variable for each."""
    arrays = {each: dict[Expr, Var]() for each in declared(body) if isinstance(each, Buffer)}
    for statement in walk(body):
        if isinstance(statement, Resize) and isinstance(statement.storage, Buffer):
            arrays.pop(statement.storage, None)
        elif isinstance(statement, Write) and isinstance(place := statement.place, Load):
            if not isinstance(place.index, Const):
                arrays.pop(place.buffer, None)
            elif place.buffer in arrays:
                arrays[place.buffer].setdefault(place.index, Var(place.kind))
    return arrays


def _with_variables(body: Body) -> Body:
    arrays = _elements_of_arrays(body)

    def chosen(node: Expr) -> Expr:
        if not (isinstance(node, Load) and node.buffer in arrays):
            return node
        value = const(0, node.kind)  # A check rules out any other index.
        for index, variable in arrays[node.buffer].items():
            value = select(equal(node.index, index), variable, value)
        return value

    def replaced(statements: Body) -> Iterator[Statement]:
        for statement in statements:
            if isinstance(statement, Declare) and statement.storage in arrays:
                for variable in arrays[statement.storage].values():
                    yield from (Declare(variable), Set(variable, const(0, variable.kind)))
            elif isinstance(statement, Write):
                yield replace(statement, place=chosen(statement.place))
            else:
                yield statement.with_bodies(replaced)

    return rewritten(replaced(body), lambda each: transform(each, chosen))


def _without_guards(body: Body) -> Iterator[Statement]:
    """A branch that holds only checks becomes part of their conditions."""
    for statement in body:
        if isinstance(statement, If) and not statement.otherwise:
            needed = remove_dead_code(statement.then, statement.writes - declared(statement.then))
            checks = [each for each in needed if isinstance(each, Check)]
            if len(checks) == len(needed):
                for check in checks:
                    yield replace(check, condition=~statement.condition | clamped(check.condition))
                continue
        yield statement


def unrolled(loop: For) -> For | None:
    """The loop with its inner loops unrolled, or None if one is long or has no fixed length."""
    if _size(loop.body) > _MOST_STATEMENTS:
        return None
    body = _with_variables(propagate(tuple(_without_loops(loop.body))))
    return replace(loop, body=tuple(_without_guards(propagate(body))))
