"""A limit on the work that a program may do, counted in operations so that it is the same on every computer.

The count runs on from call to call in one workspace. It covers loops whose length only the run decides, such
as those of a solver.
"""

from dataclasses import dataclass, replace

from hyla.compiler.expression import REAL, Buffer, Operand, larger, operands_first, real, smaller, value_of
from hyla.compiler.operations import COSTLY
from hyla.compiler.program import Program
from hyla.compiler.statements import Add, Body, Check, Failure, For, Set, Statement, While, expressions_of

# An exponential or a logarithm takes about as long as this many additions.
COSTLY_OPERATION = 15
# This share of the limit is available from the start, since a sampler's first calls cost the most.
_HEAD_START = 0.05
_TYPICAL_ITERATIONS = 10


@dataclass(frozen=True)
class WorkLimit:
    """The operations are released evenly over the first `calls`, so that a hopeless task fails early."""

    operations: float
    calls: int = 1


def _operations_in(statements: Body) -> int:
    """The operations of the statements themselves, leaving out their bodies."""
    nodes = operands_first(expressions_of(statements))
    return len(statements) + sum(COSTLY_OPERATION if node.op in COSTLY else 1 for node in nodes if node.args)


def typical_operations(body: Body) -> float:
    """The operations of one run, with both sides of each branch, and a guess at each length that varies."""
    total = float(_operations_in(body))
    for statement in body:
        count = value_of(statement.count) if isinstance(statement, For) else 1
        is_unknown = count is None or isinstance(statement, While)
        total += (_TYPICAL_ITERATIONS if is_unknown else count) * sum(
            map(typical_operations, statement.bodies)
        )
    return total


class _WorkCounter:
    def __init__(self, failure: Failure) -> None:
        counts = Buffer(REAL, 2, "work")
        self.done, self.released, self.failure = counts[0], counts[1], failure

    def charge(self, operations: Operand) -> Body:
        return Add(self.done, real(operations)), Check(self.done <= self.released, self.failure)

    def charged(self, body: Body) -> Body:
        counted, operations = self.counted(body)
        return (*self.charge(operations), *counted) if body else ()

    def counted(self, body: Body) -> tuple[Body, float]:
        """The body with a charge wherever its work varies, and the work that the caller must charge."""
        statements: list[Statement] = []
        fixed = float(_operations_in(body))
        for statement in body:
            if isinstance(statement, For):
                # The iterations are paid for outside the loop, so that it can still run in vector lanes.
                inner, each_iteration = self.counted(statement.body)
                if (iterations := value_of(statement.count)) is None:
                    statements += self.charge(each_iteration * larger(statement.count, 0))
                else:
                    fixed += each_iteration * max(iterations, 0)
                statements.append(replace(statement, body=inner))
            elif isinstance(statement, While):
                inner, each_iteration = self.counted(statement.body)
                statements.append(replace(statement, body=(*self.charge(each_iteration + 1), *inner)))
            else:
                statements.append(statement.with_bodies(self.charged))
        return tuple(statements), fixed


def limited(program: Program, limit: WorkLimit, failure: Failure) -> Program:
    """The finished program, changed to fail before it does work beyond the limit."""
    counter = _WorkCounter(failure)
    released = larger(counter.released, _HEAD_START * limit.operations) + limit.operations / limit.calls
    release = Set(counter.released, smaller(released, float(limit.operations)))
    return replace(program, body=(release, *counter.charged(program.body)))
