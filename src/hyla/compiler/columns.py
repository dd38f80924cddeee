"""The parts of a loop that depend on the data alone, computed once as columns of a table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.compiler.expression import Buffer, Const, Expr, Load, operands_first, value_of
from hyla.compiler.operations import MEANINGS
from hyla.compiler.statements import For


class Columns:
    """For a loop with a constant count, whose rounds are the rows."""

    def __init__(self, loop: For) -> None:
        self.counter = loop.counter
        self.rows: int = value_of(loop.count)
        self._known: dict[Expr, NDArray[Any]] = {loop.counter: np.arange(self.rows)}

    def is_data(self, expression: Expr) -> bool:
        return self.counter in expression.reads and all(
            each is self.counter or (isinstance(each, Buffer) and each.values is not None)
            for each in expression.reads
        )

    def largest_in(self, expressions: Iterable[Expr]) -> list[Expr]:
        """The largest parts that vary with the row and depend only on data."""
        roots = list(expressions)
        parts = [*roots, *(arg for node in operands_first(roots, self.is_data) for arg in node.args)]
        return list(dict.fromkeys(filter(self.is_data, parts)))

    def __getitem__(self, expression: Expr) -> NDArray[Any]:
        known = self._known
        for node in operands_first([expression], known.__contains__):
            if isinstance(node, Const):
                known[node] = np.array(node.value, node.kind.value)
            elif isinstance(node, Load):
                # An index out of range has a check of its own, which will end the program.
                values = node.buffer.values
                assert values is not None
                known[node] = (values if len(values) else np.zeros(1, values.dtype)).take(
                    known[node.index], mode="clip"
                )
            else:
                with np.errstate(all="ignore"):
                    known[node] = MEANINGS[node.op](*(known[arg] for arg in node.args))
        return known[expression]
