"""Put values in place of the storage that holds them. This is what fuses loops.

After `for i: mu[i] = f(i)`, a later loop that reads `mu[j]` at its own counter computes `f(j)` instead. If
nothing else reads `mu`, `hyla.compiler.dead_code` then removes the first loop.
"""

from dataclasses import dataclass, field, replace

from hyla.compiler.expression import (
    TRUE,
    Buffer,
    Const,
    Expr,
    Load,
    Storage,
    Var,
    expr,
    substitute,
    transform,
    value_of,
)
from hyla.compiler.statements import (
    Add,
    Assignment,
    Body,
    Check,
    For,
    If,
    Set,
    Statement,
    While,
    Write,
    storage_of,
    substituted,
    walk,
)

# The limits below are judgements that trade compile time and the size of the code against its speed.
# A deeper expression stays in its variable.
_DEEPEST = 100
# Each write is compared with all that is known, so a long run of writes must not be remembered in full.
_MOST_ELEMENTS_KNOWN = 64
# A loop this small is always unrolled.
_MOST_UNROLLED_ITERATIONS, _MOST_UNROLLED_STATEMENTS = 3, 24
# Inside a long loop, a short one is unrolled up to this many statements, so that the long one can vectorise.
_SHORT_LOOP, _LONG_LOOP, _MOST_IN_LONG_LOOP = 12, 32, 48


def _are_distinct(place: Expr, other: Expr) -> bool:
    if not (isinstance(place, Load) and isinstance(other, Load)):
        return False
    if isinstance(place.index, Const) and isinstance(other.index, Const):
        return place.index is not other.index
    return bool(value_of(place.index - other.index))


@dataclass
class _Facts:
    """The known contents of storage. A buffer has a counter, and its element at that counter."""

    places: dict[Expr, Expr] = field(default_factory=dict)
    buffers: dict[Buffer, tuple[Var, Expr]] = field(default_factory=dict)

    def without(self, changed: frozenset[Storage]) -> "_Facts":
        places = {at: value for at, value in self.places.items() if not (at.reads | value.reads) & changed}
        unchanged = ((buffer, fact) for buffer, fact in self.buffers.items() if buffer not in changed)
        return _Facts(places, {buffer: fact for buffer, fact in unchanged if not fact[1].reads & changed})

    def after(self, write: Assignment) -> "_Facts":
        storage = storage_of(write.place)
        facts = self.without(write.writes)
        for place, value in self.places.items():
            if _are_distinct(place, write.place) and storage not in value.reads | place.args[0].reads:
                facts.places[place] = value
        if isinstance(write, Set) and storage not in write.reads and write.value.depth < _DEEPEST:
            facts.places[write.place] = write.value
            elements = [place for place in facts.places if storage_of(place) is storage]
            if len(elements) > _MOST_ELEMENTS_KNOWN:
                del facts.places[elements[0]]
        return facts

    def apply(self, expression: Expr) -> Expr:
        return transform(expression, lambda node: self.places.get(node, node))

    def entering(self, loop: Statement) -> "_Facts":
        """Only what costs nothing goes into a loop, which would compute it in every iteration."""
        places = self.without(loop.writes).places.items()
        return _Facts({place: value for place, value in places if isinstance(value, Const | Var)})


def _spans(loop: For, buffer: Buffer, value: Expr) -> bool:
    """Whether the loop has an iteration for each element, changes only that one, and keeps `value`."""
    writers = (statement for statement in walk(loop.body) if buffer in statement.written)
    is_elementwise = all(isinstance(each, Write) and each.place is buffer[loop.counter] for each in writers)
    return buffer.size is loop.count and value.reads.isdisjoint(loop.writes) and is_elementwise


def _simplest(write: Assignment, facts: _Facts) -> Assignment:
    place, value = write.place, write.value
    if isinstance(write, Add):
        return Set(place, facts.places[place] + value) if place in facts.places else write
    if value.op == "add" and place in value.args:
        return Add(place, value.args[1] if value.args[0] is place else value.args[0])
    return Add(place, -value.args[1]) if value.op == "subtract" and value.args[0] is place else write


def _is_unrolled(loop: For, is_in_long_loop: bool) -> bool:
    """Unrolling a short loop makes the long one around it straight-line code, which can be vectorised."""
    count, size = value_of(loop.count), len(list(walk(loop.body)))
    if count is None:
        return False
    if is_in_long_loop and count <= _SHORT_LOOP and loop.is_straight and count * size <= _MOST_IN_LONG_LOOP:
        return True
    return count <= 1 or (count <= _MOST_UNROLLED_ITERATIONS and count * size <= _MOST_UNROLLED_STATEMENTS)


def _is_long_and_flat(loop: For) -> bool:
    """Whether all its inner loops are short and straight, and it has no branch."""
    inner = [each for each in loop.body if each.bodies]
    is_flat = all(isinstance(each, For) and _is_unrolled(each, True) for each in inner)
    return is_flat and len(inner) <= 3 and (value_of(loop.count) or 0) >= _LONG_LOOP


def _through_loop(loop: For, facts: _Facts) -> tuple[For, _Facts]:
    inner = facts.entering(loop)
    for buffer, (counter, value) in facts.buffers.items():
        if _spans(loop, buffer, value):
            inner.places[buffer[loop.counter]] = substitute(value, {counter: loop.counter})
    body, inner = _through(loop.body, inner, _is_long_and_flat(loop))
    loop, facts = replace(loop, body=body), facts.without(loop.writes)
    for place, value in inner.places.items():
        if isinstance(place, Load) and place.index is loop.counter and _spans(loop, place.buffer, value):
            facts.buffers[place.buffer] = loop.counter, value
    return loop, facts


def _through(body: Body, facts: _Facts, is_in_long_loop: bool = False) -> tuple[Body, _Facts]:
    done: list[Statement] = []
    pending = list(reversed(body))
    while pending:
        statement = pending.pop()
        if isinstance(statement, While):
            inner = facts.entering(statement)
            done.append(While(_through(statement.body, inner)[0], inner.apply(statement.condition)))
            facts = facts.without(statement.writes)
            continue
        statement = statement.with_expressions(facts.apply)
        if isinstance(statement, Assignment):
            done.append(write := _simplest(statement, facts))
            facts = facts.after(write)
        elif isinstance(statement, If) and isinstance(statement.condition, Const):
            pending.extend(reversed(statement.then if statement.condition is TRUE else statement.otherwise))
        elif isinstance(statement, For) and _is_unrolled(statement, is_in_long_loop):
            for number in reversed(range(value_of(statement.count))):
                pending.extend(reversed(iteration_of(statement, number)))
        elif isinstance(statement, For):
            loop, facts = _through_loop(statement, facts)
            done.append(loop)
        elif not (isinstance(statement, Check) and statement.condition is TRUE):
            done.append(_through_branches(statement, facts))
            facts = facts.without(statement.writes)
    return tuple(done), facts


def iteration_of(loop: For, number: int) -> Body:
    value = expr(value_of(loop.count) - 1 - number if loop.downwards else number)
    return substituted(loop.body, {loop.counter: value})


def _through_branches(statement: Statement, facts: _Facts) -> Statement:
    return statement.with_bodies(lambda branch: _through(branch, facts)[0])


def propagate(body: Body) -> Body:
    return _through(body, _Facts())[0]
