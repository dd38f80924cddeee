"""The parts of a loop that depend on the data alone, computed once as columns of a table."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyla.compiler.expression import (
    Buffer,
    Const,
    Expr,
    Load,
    equal,
    is_known_data,
    operands_first,
    outermost,
    value_of,
)
from hyla.compiler.operations import MEANINGS
from hyla.compiler.statements import For
from hyla.core.arrays import Ints

# A column of this many doubles takes 256 MiB. A longer loop is left as it is.
MOST_ROWS = 1 << 25


class Columns:
    """The values of data expressions in a loop of constant length, with a row for each iteration."""

    def __init__(self, loop: For) -> None:
        self.counter = loop.counter
        self.rows: int = value_of(loop.count)
        self._known: dict[Expr, NDArray[Any]] = {loop.counter: np.arange(self.rows)}

    @classmethod
    def of(cls, loop: For) -> Self | None:
        return cls(loop) if 0 < (value_of(loop.count) or 0) <= MOST_ROWS else None

    def is_data(self, expression: Expr) -> bool:
        return self.counter in expression.reads and all(
            each is self.counter or is_known_data(each) for each in expression.reads
        )

    def largest_in(self, expressions: Iterable[Expr]) -> list[Expr]:
        """The largest parts that vary with the row and depend only on data."""
        return outermost(expressions, self.is_data)

    def __getitem__(self, expression: Expr) -> NDArray[Any]:
        known = self._known
        for node in operands_first([expression], known.__contains__):
            if isinstance(node, Const):
                known[node] = np.array(node.value, node.kind.value)
            elif isinstance(node, Load):
                # An index out of range has a check of its own, which will end the program.
                values = node.buffer.values
                assert values is not None
                values = values if len(values) else np.zeros(1, values.dtype)
                known[node] = values.take(known[node.index], mode="clip")
            else:
                with np.errstate(all="ignore"):
                    known[node] = MEANINGS[node.op](*(known[arg] for arg in node.args))
        return known[expression]


def column_of(values: NDArray[Any], counter: Expr) -> Expr:
    """An expression that has each of these values in turn, as the counter advances."""
    element = Buffer.holding(values)[counter]
    return ~equal(element, 0) if values.dtype == bool else element


def groups_of(keys: Iterable[NDArray[Any]], rows: int, most: float = np.inf) -> Ints:
    """A number for each row, equal where all the keys are. Past `most` groups, it reads no more keys."""
    groups = np.zeros(rows, np.int64)
    for number, key in enumerate(keys):
        codes = np.unique(key.view(np.int64) if key.dtype.kind == "f" else key, return_inverse=True)[1]
        groups = np.unique(groups * rows + codes, return_inverse=True)[1] if number else codes
        if groups.max() >= most:
            break
    return groups
