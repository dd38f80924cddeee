"""Lowering Stan's statements. The loop language has no jumps, so flags skip what a jump would."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from enum import IntEnum

from hyla.compiler.builder import counter_for
from hyla.compiler.expression import (
    FALSE,
    TRUE,
    Buffer,
    Const,
    Expr,
    Load,
    Var,
    larger,
    operands_first,
    value_of,
)
from hyla.compiler.statements import Check, If, Statement, storage_of
from hyla.stan.context import Context
from hyla.stan.library.containers import flattened
from hyla.stan.library.scalars import NAN
from hyla.stan.lowering.declared import shapes_of, storage_for
from hyla.stan.lowering.expressions import ExpressionLowerer, Mode
from hyla.stan.lowering.messages import lower_message
from hyla.stan.slot import Slot
from hyla.stan.syntax import tree
from hyla.stan.syntax.expressions import LARGEST_INT
from hyla.stan.types import VECTOR, VOID
from hyla.stan.values import Label, Value, converted, copy, scalar, snapshot, stored

# The passes recurse into branches, so this bounds the depth that a chain of `else if` adds.
_LONGEST_CHAIN = 12
_Case = tuple[tree.Expression, tree.Statement]


class Exit(IntEnum):
    """Whether a statement skips those after it."""

    NEVER = 0
    MAYBE = 1
    ALWAYS = 2


@dataclass
class _Frame:
    """A block, or one call of a user function."""

    function: tree.Function | None
    locals_are_autodiff: bool
    top: list[Statement] | None = None  # These statements run unconditionally.
    prologue: list[Statement] = field(default_factory=list)
    # Each open loop has two flags: skip this iteration, and stop the loop.
    loops: list[tuple[Expr, Expr]] = field(default_factory=list)
    has_returned: Var | None = None
    slot: Slot | None = None
    result: Value | None = None


def _jumps_in(node: tree.Node, is_nested: bool = False) -> set[str]:
    """The kinds of jump that can leave a loop's body."""
    if isinstance(node, tree.Jump):
        return {node.kind} if node.kind == "return" or not is_nested else set()
    is_nested = is_nested or isinstance(node, tree.For | tree.While)
    inner = (each for each in node.children() if isinstance(each, tree.Statement))
    return set().union(*(_jumps_in(each, is_nested) for each in inner))


def _reads_elsewhere(source: Value, target: Value) -> bool:
    """Whether copying in order could overwrite an element before it is read."""
    written = {storage_of(leaf.typical()) for leaf in target.leaves()}
    if target.parts or not target.shape or source.reads().isdisjoint(written):
        return bool(target.parts) and not source.reads().isdisjoint(written)
    index = tuple(map(counter_for, target.shape))
    place = target.at(*index)
    loaded = (node for node in operands_first([source.at(*index)]) if isinstance(node, Load))
    is_gathered = any(isinstance(node, Load) for node in operands_first(place.args))
    return is_gathered or any(node.buffer in written and node is not place for node in loaded)


class StatementLowerer(ExpressionLowerer):
    def __init__(self, variables: Mapping[tree.Symbol, Value], mode: Mode) -> None:
        super().__init__(variables, mode)
        self._frames = [_Frame(None, False)]

    def add_to_target(self, node: tree.Tilde | tree.Increment) -> None:
        raise NotImplementedError

    def block(self, statements: Sequence[tree.Statement], is_autodiff: bool) -> None:
        self._frames = [_Frame(None, is_autodiff)]
        self._sequence(statements)

    def _sequence(self, statements: Sequence[tree.Statement]) -> Exit:
        frame, so_far, is_guard_due = self._frames[-1], Exit.NEVER, False
        with ExitStack() as guards, ExitStack() as last_guard:
            for statement in statements:
                if is_guard_due:
                    last_guard.close()
                    skipped = frame.loops[-1][0] if frame.loops else frame.has_returned
                    assert skipped is not None
                    last_guard.enter_context(self.code.when(~skipped))
                if isinstance(statement, tree.Declaration):
                    # Guards follow one another, and nest only where the rest needs a variable from inside.
                    guards.enter_context(last_guard.pop_all())
                leaves = self._statement(statement)
                if leaves is Exit.ALWAYS:
                    return leaves
                so_far, is_guard_due = max(so_far, leaves), leaves is Exit.MAYBE
        return so_far

    def _statement(self, node: tree.Statement) -> Exit:
        match node:
            case tree.Declaration():
                self._declare(node)
            case tree.Assignment():
                self._assign_to(node.left, self.value(node.value), self.context(node))
            case tree.Tilde() | tree.Increment():
                self.add_to_target(node)
            case tree.CallStatement():
                self.value(node.call)
            case tree.Message():
                parts = [
                    part.value if isinstance(part, tree.String) else self.value(part) for part in node.parts
                ]
                lower_message(self.context(node), node.kind, parts, self.library_call)
            case tree.Block():
                return self._sequence(node.statements)
            case tree.If():
                return self._if(node)
            case tree.For() | tree.While():
                return self._loop(node)
            case tree.Jump():
                self._jump(node)
                return Exit.ALWAYS
        return Exit.NEVER

    def _declare(self, node: tree.Declaration) -> None:
        symbol, context = node.symbol, self.context(node)
        size_of = self.value if symbol.block in ("local", "transformed data") else self.constant
        shapes = shapes_of(node.sized, lambda size: size_of(size).scalar)
        shapes = [context.valid_shape(shape, node.name) for shape in shapes]
        is_autodiff = self._frames[-1].locals_are_autodiff and symbol.type.has_reals
        value = replace(storage_for(self.code, symbol.type, shapes, node.name), label=Label(node.name))
        self.variables[symbol] = replace(value, is_autodiff=is_autodiff)
        is_unset = not node.value or symbol in tree.symbols_in(node.value)
        for leaf in value.leaves() if is_unset else ():
            unset, storage = NAN if leaf.type.has_reals else -LARGEST_INT - 1, storage_of(leaf.typical())
            if isinstance(storage, Buffer) and storage.size is leaf.size and not self.code.arenas:
                self.code.fill(storage, unset)
            else:
                copy(self.code, leaf, scalar(unset))
        if not node.value:
            return
        initial = converted(self.value(node.value), symbol.type)
        self._assign(context, value, initial)
        # What never changes is used directly, so that a constant stays one. The copy is then dead code.
        if not symbol.is_reassigned and (symbol.type.is_scalar or initial.is_known()):
            fixed = scalar(self.code.freeze(initial.scalar)) if symbol.type.is_scalar else initial
            self.variables[symbol] = replace(fixed, is_autodiff=is_autodiff, label=value.label)

    def _assign(self, context: Context, target: Value, source: Value) -> None:
        source = converted(source, target.type)
        for place, value in zip(target.leaves(), source.leaves(), strict=True):
            for extents in zip(place.shape, value.shape, strict=True):
                context.same_extent(*extents, target.label.name, source.label.name or "the value")
        copy(self.code, target, snapshot(self.code, source) if _reads_elsewhere(source, target) else source)

    def _assign_to(self, left: tree.Expression, source: Value, context: Context) -> None:
        if isinstance(left, tree.Collection):
            for element, part in zip(left.elements, snapshot(self.code, source).parts, strict=True):
                self._assign_to(element, part, context)
            return
        if isinstance(left, tree.Indexed):
            target = self.indexed(left, self.value(tree.variable_of(left)).reads())
        else:
            target = self.value(left)
        self._assign(context, replace(target, label=Label(left.text)), source)

    def _if(self, node: tree.If) -> Exit:
        """A long chain is cut into stretches. One that takes no branch sets a flag for the next."""
        code, cases = self.code, list(zip(node.conditions, node.branches, strict=True))
        otherwise = [node.otherwise] if node.otherwise else []
        if len(cases) <= _LONGEST_CHAIN:
            exits = self._chain(cases, lambda: {self._sequence(otherwise)})
        else:
            is_open, exits, goes_on = code.variable(True), set(), True

            def pass_on() -> set[Exit]:
                nonlocal goes_on
                goes_on = True
                code.set(is_open, True)
                return set()

            while cases and goes_on:
                stretch, cases, goes_on = cases[:_LONGEST_CHAIN], cases[_LONGEST_CHAIN:], False
                with code.when(is_open):
                    code.set(is_open, False)
                    exits |= self._chain(stretch, pass_on if cases else lambda: {self._sequence(otherwise)})
        return exits.pop() if len(exits) == 1 else Exit.MAYBE

    def _chain(self, cases: Sequence[_Case], otherwise: Callable[[], set[Exit]]) -> set[Exit]:
        """Gives the exits of the branches that constants do not rule out."""
        if not cases:
            return otherwise()
        (test, branch), *rest = cases
        condition = self.truth(test)
        if isinstance(condition, Const):
            return {self._statement(branch)} if condition is TRUE else self._chain(rest, otherwise)
        with self.code.when(condition):
            first = self._statement(branch)
        with self.code.otherwise():
            others = self._chain(rest, otherwise)
        match self.code.statements[-1]:
            case If(_, (Check() as check,), ()) if check.condition is FALSE:
                # With no branch left, a loop that rejects can still be vectorised.
                self.code.statements[-1] = replace(check, condition=~condition)
        return {first, *others}

    def _iteration(self, body: tree.Statement, stop: Expr) -> None:
        frame = self._frames[-1]
        frame.loops.append((self.code.variable(False) if _jumps_in(body) else FALSE, stop))
        self._statement(body)
        frame.loops.pop()

    def _loop(self, node: tree.For | tree.While) -> Exit:
        code, jumps = self.code, _jumps_in(node.body)
        stop = code.variable(False) if jumps - {"continue"} else FALSE
        if isinstance(node, tree.While):
            self._while(lambda: self.truth(node.condition), stop, lambda: self._iteration(node.body, stop))
        elif isinstance(node.over, tree.Range):
            self._for_range(node, node.over, stop)
        else:
            is_changed = bool(tree.symbols_in(node.over) & tree.assigned_in(node))
            over = self.value(node.over)
            over = snapshot(code, over) if is_changed else stored(code, over)
            if over.type.base == "matrix" and not over.type.dims:
                over = flattened(self.context(node, result=VECTOR), over)
            self._counted(node, over.shape[0], over.element, stop)
        # A return in a branch that constants rule out was never lowered, and has set no flag.
        return Exit.MAYBE if "return" in jumps and self._frames[-1].has_returned is not None else Exit.NEVER

    def _while(self, condition: Callable[[], Expr], stop: Expr, body: Callable[[], None]) -> None:
        code = self.code
        goes_on = code.variable(condition())
        with code.repeat_while(goes_on):
            body()
            with code.when(stop):
                code.set(goes_on, False)
            with code.otherwise():
                code.set(goes_on, condition())

    def _for_range(self, node: tree.For, ends: tree.Range, stop: Expr) -> None:
        lower, upper = ends.lower, ends.upper
        assert lower and upper
        first = self.code.freeze(self.value(lower).scalar)
        if not tree.symbols_in(upper) & tree.assigned_in(node):
            count = larger(self.value(upper).scalar - first + 1, 0)
            self._counted(node, count, lambda i: scalar(i + first), stop)
            return
        # As in Stan's generated code, a limit that the body changes is read again in each iteration.
        number = self.code.variable(first)
        self.variables[node.symbol] = scalar(number)

        def body() -> None:
            self._iteration(node.body, stop)
            self.code.add(number, 1)

        self._while(lambda: number <= self.value(upper).scalar, stop, body)

    def _counted(self, node: tree.For, count: Expr, element: Callable[[Expr], Value], stop: Expr) -> None:
        code = self.code
        if value_of(count) == 0:
            return
        if stop is FALSE:
            with code.loop(count) as i:
                self.variables[node.symbol] = element(i)
                self._iteration(node.body, stop)
            return
        count, done = code.freeze(count), code.variable(0)
        with code.repeat_while((done < count) & ~stop):
            self.variables[node.symbol] = element(done)
            self._iteration(node.body, stop)
            code.add(done, 1)

    def _jump(self, node: tree.Jump) -> None:
        code, frame = self.code, self._frames[-1]
        if node.kind != "return":
            for flag in frame.loops[-1][: 2 if node.kind == "break" else 1]:
                code.set(flag, True)
            return
        assert frame.function
        value = converted(self.value(node.value), frame.function.returns) if node.value else None
        if code.statements is frame.top and frame.has_returned is None:
            frame.result = value
            return
        slot = self._prepare_return(frame)
        if slot and value:
            slot.set(code, value)
        assert frame.has_returned is not None
        for flag in [frame.has_returned, *(flag for flags in frame.loops for flag in flags)]:
            code.set(flag, True)

    def _prepare_return(self, frame: _Frame) -> Slot | None:
        assert frame.function
        if frame.has_returned is None:
            with self.code.captured() as frame.prologue:
                frame.has_returned = self.code.variable(False)
                if frame.function.returns != VOID:
                    frame.slot = Slot(self.code, frame.function.returns)
        return frame.slot

    def expanded(self, function: tree.Function, arguments: Sequence[Value], call: Context) -> Value:
        """The function's body, lowered in place."""
        assert function.body
        callers = self.variables
        self.variables = {
            symbol: stored(self.code, converted(argument, symbol.type))
            for symbol, argument in zip(function.arguments, arguments, strict=True)
        }
        is_autodiff = any(argument.is_autodiff for argument in arguments)
        frame, outer = _Frame(function, is_autodiff), self.mode
        if function.name.endswith(("_lpdf", "_lpmf")) or self.library_call:
            self.mode = replace(outer, drops_constants=call.drops_constants)
        self._frames.append(frame)
        with self.code.captured() as frame.top:
            leaves = self._statement(function.body)
            if function.returns != VOID and leaves is not Exit.ALWAYS:
                self._prepare_return(frame)
                assert frame.has_returned is not None
                cause = f"The function {function.name} ended without returning a value."
                call.fail_unless(frame.has_returned, cause, "End every path with return or reject.")
        self._frames.pop()
        self.mode, self.variables = outer, callers
        self.code.emit(*frame.prologue, *frame.top)
        result = frame.slot.value if frame.slot else frame.result or scalar(0)
        return replace(result, is_autodiff=is_autodiff and function.returns.has_reals)
