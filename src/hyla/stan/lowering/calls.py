"""Calls of functions written in Stan. They are expanded in place, unless they are recursive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from hyla.compiler.builder import BufferSlice, Builder, counter_for
from hyla.compiler.expression import INT, Expr, Load, Var, expr, stride
from hyla.compiler.statements import Procedure, Recur
from hyla.stan import types
from hyla.stan.checking.program import check
from hyla.stan.context import CheckSite, Context
from hyla.stan.evaluate import is_plain_data
from hyla.stan.lowering.declared import assembled, leaf_types
from hyla.stan.lowering.expressions import Mode
from hyla.stan.lowering.statements import StatementLowerer
from hyla.stan.registry import LibrarySource
from hyla.stan.syntax import tree
from hyla.stan.syntax.parser import parse
from hyla.stan.types import VOID, Type
from hyla.stan.values import (
    Value,
    any_autodiff,
    converted,
    copy,
    kind_of,
    product,
    scalar,
    snapshot,
    stored_in,
)

# Inlining can grow exponentially with the depth of the calls, so this limit bounds the time of compiling.
_MOST_EXPANSIONS = 10_000


@cache
def _parsed(source: LibrarySource) -> tree.Function:
    program = check(parse(f"functions {{ {source.text} }}", source.file), is_library=True)
    [function] = program.statements("functions")
    assert isinstance(function, tree.Function)
    return function


def _is_recursive(function: tree.Function) -> bool:
    return function in map(tree.callee_of, tree.reached_from([function]))


def _is_passed_on(function: tree.Function, position: int) -> bool:
    """Whether only the function itself calls it again, and always with the argument that it was given."""
    for node in tree.reached_from([function]):
        if tree.callee_of(node) is function:
            given = node.arguments[position] if isinstance(node, tree.Call) else None
            if not (isinstance(given, tree.Name) and given.symbol is function.arguments[position]):
                return False
    return True


def _start_in_arena(code: Builder, value: Value) -> Expr | None:
    """Where a container starts, if it already lies in the arena in the order of storage."""
    index, arena = tuple(map(counter_for, value.shape)), code.arenas[kind_of(value.type)][0]
    first, element = value.at(*(expr(0) for _ in index)), value.at(*index)
    if not all(isinstance(each, Load) and each.buffer is arena for each in (first, element)):
        return None
    start = first.args[0]
    if len(index) == 1:
        return start if stride(element.args[0], index[0], frozenset(index)) == 1 else None
    in_order = stored_in(BufferSlice(arena, start, value.size), value.type, value.shape)
    return start if in_order.at(*index) is element else None


class _CallSlot:
    """Carries a value into or out of a procedure: a scalar, or where a container is and its shape.

    A container that is in an arena is not copied: no function can change its arguments, and arenas only grow.
    """

    def __init__(self, stan_type: Type) -> None:
        self._type = stan_type
        self._leaves = [
            (leaf, Var(INT if leaf.rank else kind_of(leaf)), [Var(INT) for _ in range(leaf.rank)])
            for leaf in leaf_types(stan_type)
        ]

    def send(self, code: Builder, value: Value) -> None:
        parts = converted(value, self._type).leaves()
        for (leaf, head, extents), part in zip(self._leaves, parts, strict=True):
            first = _start_in_arena(code, part) if extents else part.scalar
            if first is None:
                part_of_arena = code.buffer(kind_of(leaf), part.size)
                assert isinstance(part_of_arena, BufferSlice)
                copy(code, stored_in(part_of_arena, leaf, part.shape), part)
                first = part_of_arena.start
            for place, number in zip([head, *extents], [first, *part.shape], strict=True):
                code.set(place, number)

    def receive(self, code: Builder) -> Value:
        def received(leaf: Type, head: Expr, extents: Sequence[Expr]) -> Value:
            head, shape = code.freeze(head), tuple(map(code.freeze, extents))
            if not shape:
                return scalar(head)
            return stored_in(BufferSlice(code.arenas[kind_of(leaf)][0], head, product(shape)), leaf, shape)

        return assembled(self._type, [received(*each) for each in self._leaves])


@dataclass(eq=False)
class _Recursion:
    arguments: list[_CallSlot | Value]  # Data that all calls share are used directly.
    result: _CallSlot | None


class CallLowerer(StatementLowerer):
    def __init__(self, variables: Mapping[tree.Symbol, Value], mode: Mode) -> None:
        super().__init__(variables, mode)
        self.jacobian: Expr | None = None
        self._recursions: dict[tree.Function, _Recursion] = {}
        self._is_recursive, self._expansions = cache(_is_recursive), 0

    def context(self, node: tree.Node, name: str = "", result: Type = types.REAL) -> Context:
        if self.library_call:
            is_public = name.isidentifier() and not name.endswith(("_", "__rng"))
            name = name if is_public else self.library_call.name
            return replace(self.library_call, name=name, result=result)
        stream, is_careful = self.mode.stream, self.mode.is_careful
        return Context(self.code, node.place, name, result, stream, is_careful, self._inline, self.jacobian)

    def _inline(
        self, function: tree.Function | LibrarySource, arguments: Sequence[Value], call: Context
    ) -> Value:
        outer = self.library_call
        named = replace(call, name=outer.name) if outer else call
        self.library_call = named if isinstance(function, LibrarySource) else None
        if isinstance(function, LibrarySource):
            result = self.expanded(_parsed(function), arguments, call)
        else:
            self._expansions += 1
            if self._expansions > _MOST_EXPANSIONS:
                cause = f"The program's functions, written out, are called over {_MOST_EXPANSIONS:,} times."
                raise call.place.error(cause, "Put repeated calls in a loop, where they count once.")
            lower = self._recursive if self._is_recursive(function) else self.expanded
            result = lower(function, arguments, call)
        self.library_call = outer
        return result

    def _recursion(self, function: tree.Function, given: Sequence[Value]) -> _Recursion:
        arguments: list[_CallSlot | Value] = []
        for position, (symbol, value) in enumerate(zip(function.arguments, given, strict=True)):
            is_shared = symbol.type.rank and is_plain_data(value) and _is_passed_on(function, position)
            arguments.append(value if is_shared else _CallSlot(symbol.type))
        return _Recursion(arguments, None if function.returns == VOID else _CallSlot(function.returns))

    def _recursive(self, function: tree.Function, arguments: Sequence[Value], call: Context) -> Value:
        code, is_outermost = self.code, not self.code.arenas
        recursion = self._recursions.get(function) or self._recursion(function, arguments)
        with code.with_arenas():
            for slot, argument in zip(recursion.arguments, arguments, strict=True):
                if isinstance(slot, _CallSlot):
                    slot.send(code, argument)
            if function in self._recursions:
                cause = f"The function {function.name} calls itself too deeply, by some thousands of levels."
                too_deep = CheckSite(call.place, cause, "Check that the recursion ends.", is_fatal=True)
                code.emit(Recur(recursion, too_deep))
            else:
                code.emit(self._procedure(function, recursion, arguments, call))
            result = recursion.result.receive(code) if recursion.result else scalar(0)
        is_autodiff = any_autodiff(function.returns, arguments)
        return replace(snapshot(code, result) if is_outermost else result, is_autodiff=is_autodiff)

    def _procedure(
        self, function: tree.Function, recursion: _Recursion, given: Sequence[Value], call: Context
    ) -> Procedure:
        self._recursions[function] = recursion
        with self.code.captured() as body:
            arguments = [
                replace(slot.receive(self.code), is_autodiff=argument.is_autodiff)
                if isinstance(slot, _CallSlot)
                else slot
                for slot, argument in zip(recursion.arguments, given, strict=True)
            ]
            result = self.expanded(function, arguments, call)
            if recursion.result:
                recursion.result.send(self.code, result)
        del self._recursions[function]
        return Procedure(recursion, tuple(body))
