"""Where a program's storage lives.

The context is a cancel flag, the address of a listener for `Notify`, and then that of each data buffer. The
workspace holds the registers, the words, the details of a failure, and then every buffer of constant size.
The others, and the tape, are on the heap, each behind a pair of workspace words: address and capacity. They
only grow, and keep their contents.
"""

from hyla.compiler.expression import INT, SLACK, Buffer, Var, value_of
from hyla.compiler.program import REGISTERS, Program
from hyla.compiler.statements import Failure, Listener, Procedure, walk

CANCELLED = -(2**40)
CANCEL_FLAG, LISTENER, FIRST_DATA = range(3)
DETAILS, MOST_DETAILS = 2 * REGISTERS, 16
MOST_ELEMENTS = 2**29  # This many doubles take 4 GiB.


class Layout:
    """The places of a program's storage, which are given out as the code that needs them is emitted."""

    def __init__(self, program: Program) -> None:
        self.size = DETAILS + MOST_DETAILS
        self.offsets: dict[Buffer | Var, int] = {program.registers: 0, program.words: REGISTERS}
        self.heap_pairs: dict[Buffer | None, int] = {}
        self.data: dict[Buffer, int] = {}
        self.failures: list[Failure] = []
        self.listeners: list[Listener] = []
        self.tape_top, self.stack_base = Var(INT, "tape"), Var(INT, "stack")

        # A variable that a procedure uses but does not own is in the workspace, where all can reach it.
        self.procedures = [each for each in walk(program.body) if isinstance(each, Procedure)]
        self.shared = {each for own in self.procedures for each in own.shared if isinstance(each, Var)}
        if self.procedures:
            self.shared |= {self.tape_top, self.stack_base}
        self.shared_start = self.reserve(len(self.shared))
        self.offsets |= {each: self.shared_start + number for number, each in enumerate(self.shared)}

    def reserve(self, size: int) -> int:
        offset = self.size
        self.size += -(-size // SLACK) * SLACK
        return offset

    def offset_of(self, buffer: Buffer) -> int:
        if buffer not in self.offsets:
            self.offsets[buffer] = self.reserve(max(value_of(buffer.size), 0) + SLACK)
        return self.offsets[buffer]

    def pair_of(self, buffer: Buffer | None) -> int:
        """The heap words of a buffer, or with None, of the tape."""
        if buffer not in self.heap_pairs:
            self.heap_pairs[buffer] = self.reserve(2)
        return self.heap_pairs[buffer]

    def entry_of(self, data: Buffer) -> int:
        return self.data.setdefault(data, FIRST_DATA + len(self.data))
