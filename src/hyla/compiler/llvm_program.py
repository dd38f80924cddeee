"""LLVM text for a program: its statements, its memory and its two entry points.

`run(context, inputs, outputs, workspace)` gives 0, or the number of the check that failed, counted from 1
and negated if the failure is fatal. `run_rows` also takes a count of rows and the address of a row number,
which it advances as it calls `run` on each, until one fails.

The context is a cancel flag, then the address of each data buffer. The workspace holds the registers, the
words, the details of a failure, and then every buffer of constant size. The others, and the tape, are on the
heap, each behind a pair of workspace words: address and capacity. They only grow, and keep their contents.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from hyla.compiler.expression import BOOL, INT, REAL, SLACK, Buffer, Expr, Load, Var, value_of
from hyla.compiler.llvm_values import SYMBOL_PREFIX, Lanes, Value, ValueEmitter, literal
from hyla.compiler.program import REGISTERS, Program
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
    Pop,
    Push,
    Statement,
    While,
    declared,
)
from hyla.compiler.vectorise import is_parallel

CANCELLED, OUT_OF_MEMORY = -(2**40), -(2**40) - 1
DETAILS, MOST_DETAILS = 2 * REGISTERS, 16
MOST_ELEMENTS = 2**29

# A loop of up to this many rounds, with no loop inside it, ends too soon to need the cancel flag.
_BRIEF = 1 << 20
_COPIED_INLINE = 16

_SUPPORT = f"""
declare ptr @{SYMBOL_PREFIX}realloc(ptr, i64)

define internal i1 @grow(ptr %pair, i64 %needed) noinline nounwind {{
  %fits = icmp ule i64 %needed, {MOST_ELEMENTS}
  br i1 %fits, label %allocate, label %fail
allocate:
  %half = lshr i64 %needed, 1
  %roomy = add i64 %needed, %half
  %capacity = add i64 %roomy, 64
  %padded = add i64 %capacity, {SLACK}
  %bytes = shl i64 %padded, 3
  %old = load ptr, ptr %pair
  %new = call ptr @{SYMBOL_PREFIX}realloc(ptr %old, i64 %bytes)
  %is_null = icmp eq ptr %new, null
  br i1 %is_null, label %fail, label %keep
keep:
  store ptr %new, ptr %pair
  %second = getelementptr i64, ptr %pair, i64 1
  store i64 %capacity, ptr %second
  ret i1 true
fail:
  ret i1 false
}}
"""

_ROWS = """
define i64 @run_rows(ptr %context, ptr %inputs, ptr %outputs, ptr %workspace, i64 %rows, ptr %progress) #0 {{
entry:
  %first = load i64, ptr %progress
  br label %next
next:
  %row = phi i64 [%first, %entry], [%following, %one]
  %status = phi i64 [0, %entry], [%result, %one]
  %is_left = icmp slt i64 %row, %rows
  %is_sound = icmp eq i64 %status, 0
  %goes_on = and i1 %is_left, %is_sound
  br i1 %goes_on, label %one, label %done
one:
  %in = getelementptr [{inputs} x double], ptr %inputs, i64 %row
  %out = getelementptr [{outputs} x double], ptr %outputs, i64 %row
  %result = call i64 @run(ptr %context, ptr %in, ptr %out, ptr %workspace) noinline
  %following = add i64 %row, 1
  br label %next
done:
  store i64 %row, ptr %progress
  ret i64 %status
}}
attributes #0 = {{ nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" }}
!0 = !{{!"branch_weights", i32 100000, i32 1}}
"""


class ProgramEmitter(ValueEmitter):
    """After construction, `text` is the module, and the other fields describe its memory."""

    def __init__(self, program: Program, width: int) -> None:
        super().__init__()
        self.width = width
        self.failures: list[Failure] = []
        self.data: list[Buffer] = []
        self.heap_pairs: dict[Buffer | None, int] = {}
        self.offsets: dict[Buffer, int] = {program.registers: 0, program.words: REGISTERS}
        self.workspace_size = DETAILS + MOST_DETAILS
        self._starts: dict[Buffer, str] = {}
        self._pairs: dict[Buffer | None, str] = {}
        self._tape_top = self.new_slot(literal(0, INT))
        self._status = self.new_slot(literal(0, INT))
        self._partial_sums: dict[Expr, str] = {}

        inputs, outputs = value_of(program.inputs.size), value_of(program.outputs.size)
        self._copy(self.start_of(program.inputs), "%inputs", inputs)
        self._poll()
        self._body(program.body)
        for buffer in program.results:
            self.start_of(buffer)
        self._jump("exit")
        self._label("exit")
        self._copy("%outputs", self.start_of(program.outputs), outputs)
        self.lines.append(f"ret {self.load(self._status, INT)}")
        head = "define i64 @run(ptr %context, ptr %inputs, ptr %outputs, ptr noalias %workspace) #0 {"
        rows = _ROWS.format(inputs=inputs, outputs=outputs)
        self.text = "\n".join([*self.declarations, _SUPPORT, head, *self.entry, *self.lines, "}", rows])

    def _at_entry(self, text: str) -> str:
        name = self.fresh("%p")
        self.entry.append(f"{name} = {text}")
        return name

    def _reserve(self, size: int) -> int:
        offset = self.workspace_size
        self.workspace_size += -(-size // SLACK) * SLACK
        return offset

    def _in_workspace(self, offset: int) -> str:
        return self._at_entry(f"getelementptr i64, ptr %workspace, i64 {offset}")

    def _pair_of(self, buffer: Buffer | None) -> str:
        """The heap words of a buffer, or with None, of the tape."""
        if buffer not in self._pairs:
            self.heap_pairs[buffer] = self._reserve(2)
            self._pairs[buffer] = self._in_workspace(self.heap_pairs[buffer])
        return self._pairs[buffer]

    def start_of(self, buffer: Buffer) -> str:
        size = value_of(buffer.size)
        if size is None:
            return self.instruction(f"load ptr, ptr {self._pair_of(buffer)}")
        if buffer not in self._starts and buffer.values is not None:
            self.data.append(buffer)
            entry = self._at_entry(f"getelementptr i64, ptr %context, i64 {len(self.data)}")
            self._starts[buffer] = self._at_entry(f"load ptr, ptr {entry}")
        elif buffer not in self._starts:
            if buffer not in self.offsets:
                self.offsets[buffer] = self._reserve(max(size, 0) + SLACK)
            self._starts[buffer] = self._in_workspace(self.offsets[buffer])
        return self._starts[buffer]

    def _copy(self, target: str, source: str, count: int) -> None:
        if count > _COPIED_INLINE:
            self.call("ptr", f"{SYMBOL_PREFIX}memmove", f"ptr {target}", f"ptr {source}", f"i64 {8 * count}")
            return
        for number in range(count):
            here, there = (
                self.instruction(f"getelementptr i64, ptr {p}, i64 {number}") for p in (source, target)
            )
            self.store(self.load(here, REAL), there)

    def _label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def _jump(self, label: str) -> None:
        self.lines.append(f"br label %{label}")

    @contextmanager
    def _unless(self, condition: Value) -> Iterator[None]:
        """Code for when a condition fails, which is taken to be rare."""
        rare, onwards = self.fresh("rare"), self.fresh("on")
        self.lines += [f"br {condition}, label %{onwards}, label %{rare}, !prof !0", f"{rare}:"]
        with self.scope():
            yield
        self._jump(onwards)
        self._label(onwards)

    def _leave(self, status: int) -> None:
        self.store(literal(status, INT), self._status)
        self._jump("exit")
        self._label(self.fresh("unreached"))

    def _poll(self) -> None:
        flag = self.make("load volatile i64, ptr %context", INT)
        with self._unless(self.binary("equal", flag, literal(0, INT))):
            self._leave(CANCELLED)

    def _ensure_room(self, pair: str, needed: Value) -> None:
        capacity = self.load(self.instruction(f"getelementptr i64, ptr {pair}, i64 1"), INT)
        with self._unless(self.make(f"icmp ult {needed}, {capacity.name}", BOOL)):
            has_grown = self.make(f"call i1 @grow(ptr {pair}, {needed})", BOOL)
            with self._unless(has_grown):
                self._leave(OUT_OF_MEMORY)

    def _tape_at(self, place: Value) -> str:
        start = self.instruction(f"load ptr, ptr {self._pair_of(None)}")
        return self.instruction(f"getelementptr i64, ptr {start}, {place}")

    def _body(self, body: Body) -> None:
        for statement in body:
            self._statement(statement)
            self.forget(statement.writes)

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Assignment() if self.lanes:
                self._assign_in_lanes(statement, self.lanes)
            case Assignment(place, value):
                self.store(
                    self.scalar(place + value if isinstance(statement, Add) else value),
                    self._address_of(place),
                )
            case Check():
                self._check(statement)
            case Declare(Buffer() as buffer) if value_of(buffer.size) is None:
                self._ensure_room(self._pair_of(buffer), self.scalar(buffer.size))
            case Push(value):
                top = self.load(self._tape_top, INT)
                self._ensure_room(self._pair_of(None), top)
                self.store(self.scalar(value), self._tape_at(top))
                self.store(self.binary("add", top, literal(1, INT)), self._tape_top)
            case Pop(place):
                top = self.binary("add", self.load(self._tape_top, INT), literal(-1, INT))
                self.store(top, self._tape_top)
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
            case Block(body):
                self._body(body)

    def _address_of(self, place: Expr) -> str:
        if isinstance(place, Load):
            return self.address(place.buffer, self.scalar(place.index))
        assert isinstance(place, Var)
        return self.slot_of(place)

    def _check(self, check: Check) -> None:
        self.failures.append(check.failure)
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
            self._leave(-len(self.failures) if check.failure.is_fatal else len(self.failures))

    def _branch(self, branch: If) -> None:
        then, otherwise, after = (self.fresh(stem) for stem in ("then", "else", "after"))
        self.lines.append(f"br {self.scalar(branch.condition)}, label %{then}, label %{otherwise}")
        for label, body in ((then, branch.then), (otherwise, branch.otherwise)):
            self._label(label)
            with self.scope():
                self._body(body)
            self._jump(after)
        self._label(after)

    def _while(self, loop: While) -> None:
        head, body, after = (self.fresh(stem) for stem in ("while", "body", "after"))
        self._jump(head)
        self._label(head)
        self.forget(loop.writes)
        with self.scope():
            self.lines += [f"br {self.scalar(loop.condition)}, label %{body}, label %{after}", f"{body}:"]
            self._poll()
            self._body(loop.body)
        self._jump(head)
        self._label(after)

    @contextmanager
    def _counting(self, loop: For, step: int) -> Iterator[tuple[Value, Value]]:
        """Gives the rounds done and the count. Rounds in lanes are independent, so they run upwards."""
        body, after = self.fresh("for"), self.fresh("after")
        count, progress = self.scalar(loop.count), self.new_slot(literal(0, INT))
        self.store(literal(0, INT), progress)
        self.lines += [
            f"br {self.binary('less', literal(0, INT), count)}, label %{body}, label %{after}",
            f"{body}:",
        ]
        self.forget(loop.changing)
        with self.scope():
            counter = done = self.load(progress, INT)
            if loop.downwards and step == 1:
                counter = self.binary("subtract", self.binary("add", count, literal(-1, INT)), done)
            self.store(counter, self.slot_of(loop.counter))
            if loop.count.bounds[1] > _BRIEF or not loop.is_straight:
                self._poll()
            yield done, count
        done = self.binary("add", done, literal(step, INT))
        self.store(done, progress)
        self.lines += [f"br {self.binary('less', done, count)}, label %{body}, label %{after}", f"{after}:"]

    def _vector_loop(self, loop: For) -> None:
        """One body serves all passes: the last masks its idle lanes, which may touch a buffer's slack."""
        width, private = self.width, declared(loop.body)
        added = (each.place for each in loop.body if isinstance(each, Add))
        totals = [place for place in dict.fromkeys(added) if isinstance(place, Var) and place not in private]
        zeros = {total: Value("zeroinitializer", total.kind, width) for total in totals}
        self._partial_sums = {total: self.new_slot(zeros[total]) for total in totals}
        for total in totals:
            self.store(zeros[total], self._partial_sums[total])

        with self._counting(loop, width) as (done, count):
            steps = Value(f"<{', '.join(f'i64 {number}' for number in range(width))}>", INT, width)
            counters = self.binary("add", self.widened(done, width), steps)
            is_whole = (value_of(loop.count) or 1) % width == 0
            mask = (
                literal(True, BOOL, width)
                if is_whole
                else self.binary("less", counters, self.widened(count, width))
            )
            self.lanes = Lanes(loop, width, mask, {loop.counter: counters})
            self._body(loop.body)
            self.lanes = None

        for total in totals:
            parts = [self.load(self._partial_sums[total], total.kind, width)]
            parts = [self.lane(parts[0], number) for number in range(width)]
            while len(parts) > 1:
                parts = [
                    self.binary("add", *parts[number : number + 2]) for number in range(0, len(parts), 2)
                ]
            slot = self.slot_of(total)
            self.store(self.binary("add", self.load(slot, total.kind), parts[0]), slot)

    def _assign_in_lanes(self, statement: Assignment, lanes: Lanes) -> None:
        place, value, is_sum = statement.place, self.vector(statement.value), isinstance(statement, Add)
        if place in self._partial_sums or self.is_contiguous(place):
            address = self._partial_sums.get(place) or self._address_of(place)
            old = self.load(address, place.kind, lanes.count)
            self.store(
                self.choose(lanes.mask, self.binary("add", old, value) if is_sum else value, old), address
            )
        elif not isinstance(place, Load):
            lanes.private[place] = self.binary("add", lanes.private[place], value) if is_sum else value
        else:
            # A lane at a time, since two may name the same element.
            if is_sum:
                value = self.choose(lanes.mask, value, literal(0, place.kind, lanes.count))
            for number, address in enumerate(self.lane_addresses(place)):
                old, new = self.load(address, place.kind), self.lane(value, number)
                is_real = self.lane(lanes.mask, number)
                self.store(
                    self.binary("add", old, new) if is_sum else self.choose(is_real, new, old), address
                )
