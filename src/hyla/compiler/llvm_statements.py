"""LLVM text for the statements of one function: the program itself, or one of its procedures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from hyla.compiler.expression import BOOL, INT, REAL, Buffer, Expr, Load, Var, operands_first, value_of
from hyla.compiler.layout import CANCELLED, DETAILS, LISTENER, MOST_DETAILS, Layout
from hyla.compiler.llvm_values import SYMBOL_PREFIX, IrValue, Lanes, ValueEmitter, literal
from hyla.compiler.program import Program
from hyla.compiler.statements import (
    Add,
    Assignment,
    Block,
    Body,
    Check,
    Declare,
    Failure,
    For,
    If,
    Notify,
    Pop,
    Procedure,
    Push,
    Recur,
    Statement,
    While,
    declared,
    expressions_of,
    walk,
)
from hyla.compiler.vectorise import is_parallel
from hyla.core.target import OUT_OF_MEMORY

# A loop of up to this many iterations, with no loop inside it, ends too soon to need the cancel flag.
_LONGEST_UNPOLLED_LOOP = 1 << 20
# A vector loop with up to this many operations is emitted twice, which trades compile time for fewer masks.
_MOST_IN_LIGHT_BODY = 80
# Up to this many numbers are copied one by one, which saves a call of `memmove` but lengthens the code.
_MOST_COPIED_INLINE = 16
# LLVM's time grows with the square of a run of statements with no branch. A poll of the cancel flag is a
# branch that it cannot remove.
_LONGEST_RUN = 256
# This is half of the smallest stack that Python's threads get on any system.
_STACK_BYTES = 1 << 19


class _Part(NamedTuple):
    """Iterations of a vector loop that get their own code."""

    start: IrValue
    stop: IrValue
    is_masked: bool


class FunctionEmitter(ValueEmitter):
    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.layout, self.width, self.text = layout, width, ""
        self._addresses: dict[int | Buffer, str] = {}
        self._status = self.new_slot(literal(0, INT))
        self._partial_sums: dict[Expr, str] = {}

    def for_program(self, program: Program) -> Self:
        self._copy(self.start_of(program.inputs), "%inputs", value_of(program.inputs.size))
        if self.layout.procedures:
            for number in range(len(self.layout.shared)):
                self.store(literal(0, INT), self._in_workspace(self.layout.shared_start + number))
            self.store(self._stack_depth(), self.slot_of(self.layout.stack_base))
        self._until_exit(program.body)
        for buffer in program.results:
            self.start_of(buffer)
        self._copy("%outputs", self.start_of(program.outputs), value_of(program.outputs.size))
        return self._closed("i64 @run(ptr %context, ptr %inputs, ptr %outputs, ptr noalias %workspace)")

    def for_procedure(self, procedure: Procedure) -> Self:
        self._until_exit(procedure.body)
        return self._closed(f"internal i64 {self._name_of(procedure.label)}(ptr %context, ptr %workspace)")

    def _until_exit(self, body: Body) -> None:
        self._poll_cancel_flag()
        self._body(body)
        self._jump("exit")
        self._label("exit")

    def _closed(self, head: str) -> Self:
        self.lines.append(f"ret {self.load(self._status, INT)}")
        self.text = "\n".join([f"define {head} #0 {{", *self.entry, *self.lines, "}"])
        return self

    def _name_of(self, label: object) -> str:
        return f"@procedure{[each.label for each in self.layout.procedures].index(label)}"

    def _at_entry(self, text: str) -> str:
        name = self.fresh("%p")
        self.entry.append(f"{name} = {text}")
        return name

    def _in_workspace(self, offset: int) -> str:
        if offset not in self._addresses:
            self._addresses[offset] = self._at_entry(f"getelementptr i64, ptr %workspace, i64 {offset}")
        return self._addresses[offset]

    def _in_context(self, entry: int) -> str:
        address = self._at_entry(f"getelementptr i64, ptr %context, i64 {entry}")
        return self._at_entry(f"load ptr, ptr {address}")

    def _pair_of(self, buffer: Buffer | None) -> str:
        return self._in_workspace(self.layout.pair_of(buffer))

    def slot_of(self, variable: Var) -> str:
        is_shared = variable in self.layout.shared
        return self._in_workspace(self.layout.offsets[variable]) if is_shared else super().slot_of(variable)

    def start_of(self, buffer: Buffer) -> str:
        if value_of(buffer.size) is None:
            return self.instruction(f"load ptr, ptr {self._pair_of(buffer)}")
        if buffer.values is None and buffer.default_values is None:
            return self._in_workspace(self.layout.offset_of(buffer))
        if buffer not in self._addresses:
            self._addresses[buffer] = self._in_context(self.layout.entry_of(buffer))
        return self._addresses[buffer]

    def _copy(self, target: str, source: str, count: int) -> None:
        if count > _MOST_COPIED_INLINE:
            self.call("ptr", f"{SYMBOL_PREFIX}memmove", f"ptr {target}", f"ptr {source}", f"i64 {8 * count}")
            return
        for number in range(count):
            here = self.instruction(f"getelementptr i64, ptr {source}, i64 {number}")
            there = self.instruction(f"getelementptr i64, ptr {target}, i64 {number}")
            self.store(self.load(here, REAL), there)

    def _label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def _jump(self, label: str) -> None:
        self.lines.append(f"br label %{label}")

    def _fork(self, condition: IrValue, if_true: str, if_false: str) -> None:
        self.lines.append(f"br {condition}, label %{if_true}, label %{if_false}")

    @contextmanager
    def _unless(self, condition: IrValue) -> Iterator[None]:
        """Code for when a condition fails, which is taken to be rare."""
        rare, onwards = self.fresh("rare"), self.fresh("on")
        self.lines += [f"br {condition}, label %{onwards}, label %{rare}, !prof !0", f"{rare}:"]
        with self.scope():
            yield
        self._jump(onwards)
        self._label(onwards)

    def _leave(self, status: int | IrValue) -> None:
        self.store(status if isinstance(status, IrValue) else literal(status, INT), self._status)
        self._jump("exit")
        self._label(self.fresh("unreached"))

    def _poll_cancel_flag(self) -> None:
        flag = self.make("load volatile i64, ptr %context", INT)
        with self._unless(self.binary("equal", flag, literal(0, INT))):
            self._leave(CANCELLED)

    def _ensure_capacity(self, pair: str, needed: IrValue) -> None:
        capacity = self.load(self.instruction(f"getelementptr i64, ptr {pair}, i64 1"), INT)
        with self._unless(self.make(f"icmp ult {needed}, {capacity.name}", BOOL)):
            has_grown = self.make(f"call i1 @grow(ptr {pair}, {needed})", BOOL)
            with self._unless(has_grown):
                self._leave(OUT_OF_MEMORY)

    def _tape_at(self, place: IrValue) -> str:
        start = self.instruction(f"load ptr, ptr {self._pair_of(None)}")
        return self.instruction(f"getelementptr i64, ptr {start}, {place}")

    def _body(self, body: Body) -> None:
        for number, statement in enumerate(body, 1):
            self._statement(statement)
            self.forget(statement.writes)
            if number % _LONGEST_RUN == 0:
                self._poll_cancel_flag()

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Assignment() if self.lanes:
                self._assign_in_lanes(statement, self.lanes)
            case Assignment(place, value):
                result = self.scalar(place + value if isinstance(statement, Add) else value)
                self.store(result, self._address_of(place))
            case Check():
                self._check(statement)
            case Declare(Buffer() as buffer) if value_of(buffer.size) is None:
                self._ensure_capacity(self._pair_of(buffer), self.scalar(buffer.size))
            case Push(value):
                top = self.load(self.slot_of(self.layout.tape_top), INT)
                self._ensure_capacity(self._pair_of(None), top)
                self.store(self.scalar(value), self._tape_at(top))
                self.store(self.binary("add", top, literal(1, INT)), self.slot_of(self.layout.tape_top))
            case Pop(place):
                top = self.binary("add", self.load(self.slot_of(self.layout.tape_top), INT), literal(-1, INT))
                self.store(top, self.slot_of(self.layout.tape_top))
                self.store(self.load(self._tape_at(top), place.kind), self._address_of(place))
            case If():
                self._branch(statement)
            case For() if self.width > 1 and is_parallel(statement):
                self._vector_loop(statement)
            case For():
                with self._counting(statement, 1):
                    self._body(statement.body)
            case While():
                self._while(statement)
            case Procedure() | Recur():
                self._enter(statement)
            case Notify():
                self._notify(statement)
            case Block(body):
                self._body(body)

    def _address_of(self, place: Expr) -> str:
        if isinstance(place, Load):
            return self.address(place.buffer, self.scalar(place.index))
        assert isinstance(place, Var)
        return self.slot_of(place)

    def _fail(self, failure: Failure) -> None:
        self.layout.failures.append(failure)
        self._leave(len(self.layout.failures) * (-1 if failure.is_fatal else 1))

    def _stack_depth(self) -> IrValue:
        return self.make(f"ptrtoint ptr {self.call('ptr', 'llvm.stacksave.p0')} to i64", INT)

    def _enter(self, statement: Procedure | Recur) -> None:
        if isinstance(statement, Recur):
            used = self.binary("subtract", self.scalar(self.layout.stack_base), self._stack_depth())
            with self._unless(self.binary("less", used, literal(_STACK_BYTES, INT))):
                self._fail(statement.too_deep)
        status = self.make(f"call i64 {self._name_of(statement.label)}(ptr %context, ptr %workspace)", INT)
        with self._unless(self.binary("equal", status, literal(0, INT))):
            self._leave(status)
        self._forget_shared()

    def _notify(self, statement: Notify) -> None:
        number, value = len(self.layout.listeners), self.scalar(statement.value)
        self.layout.listeners.append(statement.listener)
        self.lines.append(f"call void {self._in_context(LISTENER)}(i64 {number}, {value})")

    def _check(self, check: Check) -> None:
        lanes = self.lanes
        if lanes:
            failing = self.binary("and", lanes.mask, self.vector(~check.condition))
            packed = self.instruction(f"bitcast {failing} to i{lanes.count}")
            bits = self.instruction(f"zext i{lanes.count} {packed} to i64")
            holds = self.make(f"icmp eq i64 {bits}, 0", BOOL)
        else:
            holds = self.scalar(check.condition)
        with self._unless(holds):
            first = self.call("i64", "llvm.cttz.i64", f"i64 {bits}", "i1 false") if lanes else 0
            for number, detail in enumerate(check.details[:MOST_DETAILS]):
                value = self.lane(self.vector(detail), first) if lanes else self.scalar(detail)
                self.store(value, self._in_workspace(DETAILS + number))
            self._fail(check.failure)

    def _branch(self, branch: If) -> None:
        then, otherwise, after = (self.fresh(stem) for stem in ("then", "else", "after"))
        self._fork(self.scalar(branch.condition), then, otherwise)
        for label, body in ((then, branch.then), (otherwise, branch.otherwise)):
            self._label(label)
            with self.scope():
                self._body(body)
            self._jump(after)
        self._label(after)

    def _entering(self, loop: For | While) -> None:
        self.forget(loop.changing if isinstance(loop, For) else loop.writes)
        if any(isinstance(each, Recur) for each in walk(loop.body)):
            self._forget_shared()

    def _forget_shared(self) -> None:
        self.forget(each for procedure in self.layout.procedures for each in procedure.writes)

    def _while(self, loop: While) -> None:
        head, body, after = (self.fresh(stem) for stem in ("while", "body", "after"))
        self._jump(head)
        self._label(head)
        self._entering(loop)
        with self.scope():
            self._fork(self.scalar(loop.condition), body, after)
            self._label(body)
            self._poll_cancel_flag()
            self._body(loop.body)
        self._jump(head)
        self._label(after)

    @contextmanager
    def _counting(self, loop: For, step: int, part: _Part | None = None) -> Iterator[IrValue]:
        """Emit a loop, and give the iterations done. Vector loops always run upwards."""
        body, after = self.fresh("for"), self.fresh("after")
        start, count = (part.start, part.stop) if part else (literal(0, INT), self.scalar(loop.count))
        progress = self.new_slot(literal(0, INT))
        self.store(start, progress)
        self._fork(self.binary("less", start, count), body, after)
        self._label(body)
        self._entering(loop)
        with self.scope():
            counter = done = self.load(progress, INT)
            if loop.downwards and step == 1:
                counter = self.binary("subtract", self.binary("add", count, literal(-1, INT)), done)
            self.store(counter, self.slot_of(loop.counter))
            if loop.count.bounds[1] > _LONGEST_UNPOLLED_LOOP or not loop.is_straight:
                self._poll_cancel_flag()
            yield done
        done = self.binary("add", done, literal(step, INT))
        self.store(done, progress)
        self._fork(self.binary("less", done, count), body, after)
        self._label(after)

    def _parts(self, loop: For) -> list[_Part]:
        """In a light body the masks are much of the work, so only the last, partial vector gets them."""
        known, start, count = value_of(loop.count), literal(0, INT), self.scalar(loop.count)
        is_masked = not known or known % self.width != 0
        is_light = len(list(operands_first(expressions_of(loop.body)))) <= _MOST_IN_LIGHT_BODY
        if not (is_masked and is_light and loop.count.bounds[1] >= 4 * self.width):
            return [_Part(start, count, is_masked)]
        # A count may be negative, and then neither part runs.
        left_over = self.make(f"srem {count}, {self.width}", INT)
        whole = self.make(f"sub {count}, {left_over.name}", INT)
        return [_Part(start, whole, False), _Part(whole, count, True)]

    def _vector_loop(self, loop: For) -> None:
        """The last pass masks its idle lanes, which may touch a buffer's slack."""
        width, private = self.width, declared(loop.body)
        added = (each.place for each in loop.body if isinstance(each, Add))
        totals = [place for place in dict.fromkeys(added) if isinstance(place, Var) and place not in private]
        zeros = {total: IrValue("zeroinitializer", total.kind, width) for total in totals}
        self._partial_sums = {total: self.new_slot(zeros[total]) for total in totals}
        for total in totals:
            self.store(zeros[total], self._partial_sums[total])

        for part in self._parts(loop):
            with self._counting(loop, width, part) as done:
                steps = IrValue(f"<{', '.join(f'i64 {number}' for number in range(width))}>", INT, width)
                counters = self.binary("add", self.widened(done, width), steps)
                mask = literal(True, BOOL, width)
                if part.is_masked:
                    mask = self.binary("less", counters, self.widened(part.stop, width))
                self.lanes = Lanes(loop, width, mask, {loop.counter: counters})
                self._body(loop.body)
                self.lanes = None

        for total in totals:
            sums = self.load(self._partial_sums[total], total.kind, width)
            parts = [self.lane(sums, number) for number in range(width)]
            while len(parts) > 1:
                parts = [self.binary("add", a, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
            slot = self.slot_of(total)
            self.store(self.binary("add", self.load(slot, total.kind), parts[0]), slot)

    def _assign_in_lanes(self, statement: Assignment, lanes: Lanes) -> None:
        place, value, is_sum = statement.place, self.vector(statement.value), isinstance(statement, Add)
        if place in self._partial_sums or self.is_contiguous(place):
            address = self._partial_sums.get(place) or self._address_of(place)
            old = self.load(address, place.kind, lanes.count)
            new = self.binary("add", old, value) if is_sum else value
            self.store(self.choose(lanes.mask, new, old), address)
        elif not isinstance(place, Load):
            lanes.private[place] = self.binary("add", lanes.private[place], value) if is_sum else value
        else:
            # The lanes are stored one at a time, since two may name the same element.
            if is_sum:
                value = self.choose(lanes.mask, value, literal(0, place.kind, lanes.count))
            for number, address in enumerate(self.lane_addresses(place)):
                old, new = self.load(address, place.kind), self.lane(value, number)
                is_active = self.lane(lanes.mask, number)
                new = self.binary("add", old, new) if is_sum else self.choose(is_active, new, old)
                self.store(new, address)
