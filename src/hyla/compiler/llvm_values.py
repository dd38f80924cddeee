"""LLVM text for expressions, as scalars or across the lanes of a vector.

LLVM's own vectoriser gives up at a call to `exp` or `log`, so vector types are written explicitly. No
fast-math flag but `contract` is set: infinities and NaN keep their meaning.
"""

import itertools
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hyla.compiler import elementary
from hyla.compiler.expression import (
    BOOL,
    INT,
    REAL,
    Buffer,
    Const,
    Expr,
    Kind,
    Load,
    Storage,
    Var,
    operands_first,
    stride,
)
from hyla.compiler.operations import LIBM
from hyla.compiler.statements import For

SYMBOL_PREFIX = "hyla_"

_TYPES = {REAL: "double", INT: "i64", BOOL: "i1"}
_SUFFIXES = {REAL: "f64", INT: "i64", BOOL: "i1"}
# Each operation has an instruction for reals, and one for integers and truth values.
_BINARY = {
    "add": ("fadd contract", "add"),
    "subtract": ("fsub contract", "sub"),
    "multiply": ("fmul contract", "mul"),
    "divide": ("fdiv", ""),
    "less": ("fcmp olt", "icmp slt"),
    "at_most": ("fcmp ole", "icmp sle"),
    "equal": ("fcmp oeq", "icmp eq"),
    "and": ("", "and"),
    "or": ("", "or"),
    "xor": ("", "xor"),
    "shift_left": ("", "shl"),
    "shift_right": ("", "lshr"),
}
_CASTS = {"to_real": "sitofp", "count": "zext", "to_bits": "bitcast", "from_bits": "bitcast"}
_INTRINSICS = {"sqrt": "sqrt", "abs": "fabs", "multiply_add": "fmuladd"}


@dataclass(frozen=True)
class IrValue:
    """A register or a literal of LLVM: a scalar, or a vector of `lanes` elements."""

    name: str
    kind: Kind
    lanes: int = 1

    @property
    def type(self) -> str:
        return type_of(self.kind, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def type_of(kind: Kind, lanes: int = 1) -> str:
    return _TYPES[kind] if lanes == 1 else f"<{lanes} x {_TYPES[kind]}>"


def suffix_of(kind: Kind, lanes: int) -> str:
    return _SUFFIXES[kind] if lanes == 1 else f"v{lanes}{_SUFFIXES[kind]}"


def literal(value: float, kind: Kind, lanes: int = 1) -> IrValue:
    text = f"0x{struct.pack('>d', value).hex()}" if kind is REAL else str(value).lower()
    return IrValue(text if lanes == 1 else f"splat ({_TYPES[kind]} {text})", kind, lanes)


@dataclass
class Lanes:
    """The vector loop being emitted. `mask` tells which lanes of its last pass are real iterations."""

    loop: For
    count: int
    mask: IrValue
    private: dict[Expr, IrValue]


class ValueEmitter:
    """Computes each expression once, for as long as nothing that it reads is written."""

    def __init__(self) -> None:
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.lanes: Lanes | None = None
        self._numbers = itertools.count()
        self._slots: dict[Var, str] = {}
        self._computed: dict[tuple[Expr, bool], tuple[IrValue, int]] = {}
        self._written_at: dict[Storage, int] = {}

    def start_of(self, buffer: Buffer) -> str:
        raise NotImplementedError

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def instruction(self, text: str) -> str:
        name = self.fresh("%v")
        self.lines.append(f"{name} = {text}")
        return name

    def make(self, text: str, kind: Kind, lanes: int = 1) -> IrValue:
        return IrValue(self.instruction(text), kind, lanes)

    def call(self, result: str, function: str, *arguments: IrValue | str, attributes: str = "") -> str:
        types = (each.type if isinstance(each, IrValue) else each.rsplit(" ", 1)[0] for each in arguments)
        self.declarations[f"declare {result} @{function}({', '.join(types)}) {attributes}"] = None
        return self.instruction(f"call {result} @{function}({', '.join(map(str, arguments))})")

    def new_slot(self, initial: IrValue) -> str:
        slot = self.fresh("%slot")
        self.entry += [f"{slot} = alloca {initial.type}", f"store {initial}, ptr {slot}"]
        return slot

    def slot_of(self, variable: Var) -> str:
        if variable not in self._slots:
            self._slots[variable] = self.new_slot(IrValue("zeroinitializer", variable.kind))
        return self._slots[variable]

    def forget(self, written: Iterable[Storage]) -> None:
        self._written_at.update(dict.fromkeys(written, next(self._numbers)))

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed inside is not available after it."""
        outer = dict(self._computed)
        yield
        self._computed = outer

    def choose(self, condition: IrValue, if_true: IrValue, if_false: IrValue) -> IrValue:
        return self.make(f"select {condition}, {if_true}, {if_false}", if_true.kind, if_true.lanes)

    def binary(self, op: str, left: IrValue, right: IrValue) -> IrValue:
        for_reals, for_others = _BINARY[op]
        instruction = for_reals if left.kind is REAL else for_others
        kind = BOOL if op in ("less", "at_most", "equal") else left.kind
        return self.make(f"{instruction} {left}, {right.name}", kind, left.lanes)

    def lane(self, vector: IrValue, number: int | str) -> IrValue:
        if vector.lanes == 1:
            return vector
        return self.make(f"extractelement {vector}, i64 {number}", vector.kind)

    def gathered(self, elements: list[IrValue]) -> IrValue:
        vector = IrValue("poison", elements[0].kind, len(elements))
        for number, element in enumerate(elements):
            vector = self.make(f"insertelement {vector}, {element}, i64 {number}", vector.kind, vector.lanes)
        return vector

    def widened(self, value: IrValue, lanes: int) -> IrValue:
        if value.lanes == lanes:
            return value
        if not value.name.startswith("%"):
            return IrValue(f"splat ({value})", value.kind, lanes)
        wide = type_of(value.kind, lanes)
        first = self.instruction(f"insertelement {wide} poison, {value}, i64 0")
        shuffle = f"shufflevector {wide} {first}, {wide} poison, <{lanes} x i32> zeroinitializer"
        return self.make(shuffle, value.kind, lanes)

    def address(self, buffer: Buffer, index: IrValue) -> str:
        return self.instruction(f"getelementptr i64, ptr {self.start_of(buffer)}, {index}")

    def load(self, address: str, kind: Kind, lanes: int = 1) -> IrValue:
        return self.make(f"load {type_of(kind, lanes)}, ptr {address}, align 8", kind, lanes)

    def store(self, value: IrValue, address: str) -> None:
        self.lines.append(f"store {value}, ptr {address}, align 8")

    def is_contiguous(self, element: Expr) -> bool:
        if not (self.lanes and isinstance(element, Load)):
            return False
        return stride(element.index, self.lanes.loop.counter, self.lanes.loop.changing) == 1

    def lane_addresses(self, element: Load) -> list[str]:
        """The element's address in each lane. Idle lanes point at element 0, which always exists."""
        assert self.lanes
        column, loop, numbers = element.index, self.lanes.loop, range(self.lanes.count)
        data = column.buffer if isinstance(column, Load) and column.index is loop.counter else None
        if data and data.values is not None and data.size is loop.count:
            # The slack after data is zero already, and scalar loads are quicker than taking a vector apart.
            indices = [self.scalar(data[loop.counter + number]) for number in numbers]
            return [self.address(element.buffer, index) for index in indices]
        index = self.choose(self.lanes.mask, self.vector(element.index), literal(0, INT, self.lanes.count))
        return [self.address(element.buffer, self.lane(index, number)) for number in numbers]

    def scalar(self, expression: Expr) -> IrValue:
        """In a vector loop, the value in the first lane; the expression must not read private variables."""
        return self._value(expression, False)

    def vector(self, expression: Expr) -> IrValue:
        assert self.lanes
        if expression.reads.isdisjoint(self.lanes.loop.changing):
            return self.widened(self.scalar(expression), self.lanes.count)
        return self._value(expression, True)

    def _is_current(self, node: Expr, is_wide: bool) -> bool:
        found = self._computed.get((node, is_wide))
        return found is not None and all(self._written_at.get(each, -1) < found[1] for each in node.reads)

    def _value(self, expression: Expr, is_wide: bool) -> IrValue:
        if isinstance(expression, Const):
            return literal(expression.value, expression.kind)

        def is_elsewhere(node: Expr) -> bool:
            is_uniform = is_wide and self.lanes and node.reads.isdisjoint(self.lanes.loop.changing)
            return is_uniform or isinstance(node, Const) or self._is_current(node, is_wide)

        for node in operands_first([expression], is_elsewhere):
            self._computed[node, is_wide] = self._compute(node, is_wide), next(self._numbers)
        return self._computed[expression, is_wide][0]

    def _compute(self, node: Expr, is_wide: bool) -> IrValue:
        value_of = self.vector if is_wide else self.scalar
        lanes = self.lanes if is_wide else None
        if isinstance(node, Var):
            return lanes.private[node] if lanes else self.load(self.slot_of(node), node.kind)
        if isinstance(node, Load):
            if is_wide and not self.is_contiguous(node):
                return self.gathered([self.load(address, node.kind) for address in self.lane_addresses(node)])
            address = self.address(node.buffer, self.scalar(node.index))
            return self.load(address, node.kind, lanes.count if lanes else 1)
        written_out = elementary.IN_LANES if is_wide else elementary.ALWAYS
        if node.op in written_out:
            return value_of(written_out[node.op](*node.args))
        return self._operation(node.op, node.kind, [value_of(arg) for arg in node.args])

    def _operation(self, op: str, kind: Kind, args: list[IrValue]) -> IrValue:
        first, lanes = args[0], args[0].lanes
        result = type_of(kind, lanes)
        if op in _BINARY:
            return self.binary(op, *args)
        if op in _CASTS:
            return self.make(f"{_CASTS[op]} {first} to {result}", kind, lanes)
        if op in LIBM:
            return self._library_call(op, args)
        if op == "select":
            return self.choose(*args)
        if op == "not":
            return self.binary("xor", first, literal(True, BOOL, lanes))
        if op == "negate":
            text = f"fneg {first}" if kind is REAL else f"sub {result} zeroinitializer, {first.name}"
            return self.make(text, kind, lanes)
        if op == "quotient":
            return self._quotient(*args)
        if op == "to_int":
            name = f"fptosi.sat.{suffix_of(INT, lanes)}.{suffix_of(REAL, lanes)}"
        elif kind is INT:
            name, args = f"abs.{suffix_of(INT, lanes)}", [first, literal(False, BOOL)]
        else:
            name = f"{_INTRINSICS[op]}.{suffix_of(REAL, lanes)}"
        return IrValue(self.call(result, f"llvm.{name}", *args), kind, lanes)

    def _library_call(self, function: str, args: list[IrValue]) -> IrValue:
        """Call C one lane at a time, since the conventions for passing vectors differ between systems."""
        pure, results = "nounwind willreturn speculatable memory(none)", []
        for number in range(args[0].lanes):
            scalars = [self.lane(arg, number) for arg in args]
            name = self.call("double", SYMBOL_PREFIX + function, *scalars, attributes=pure)
            results.append(IrValue(name, REAL))
        return self.gathered(results) if len(results) > 1 else results[0]

    def _quotient(self, dividend: IrValue, divisor: IrValue) -> IrValue:
        """The processor traps on a divisor of 0, and on -1 with the lowest integer."""
        zero, one, minus_one = (literal(number, INT, divisor.lanes) for number in (0, 1, -1))
        is_minus_one = self.binary("equal", divisor, minus_one)
        would_trap = self.binary("or", is_minus_one, self.binary("equal", divisor, zero))
        divisor = self.choose(would_trap, one, divisor)
        quotient = self.make(f"sdiv {dividend}, {divisor.name}", INT, divisor.lanes)
        return self.choose(is_minus_one, self.binary("subtract", zero, dividend), quotient)
