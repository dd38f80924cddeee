"""The nodes of a graph, as columns of numbers. A node is known by its row, and equal nodes share one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyla.core.arrays import Bools, Floats, Ints
from hyla.core.errors import InputError
from hyla.jags.graph.operations import CONSTANT, LEAF, Operation

# A node takes about 200 bytes, with its entry in the table that finds equal ones.
MOST_NODES = 20_000_000
_NODE_BITS = 31
_SMALL_WHOLE_NUMBERS = 256


def too_many_nodes(error: Callable[[str, str], InputError] = InputError) -> InputError:
    cause = f"The model needs more than {MOST_NODES:,} operations."
    return error(cause, "Check the limits of its loops, or sum repeated observations into counts.")


def _grown(column: NDArray[Any], size: int) -> NDArray[Any]:
    return column if size <= len(column) else np.concatenate([column, np.zeros_like(column, shape=size)])


class NodeStore:
    """A node's operands are older than it is.

    Attributes:
        code: The place of each node's operation in `operations`.
        value: That of a constant. It is NaN for any other node.
        low: With `high`, the closed range in which a node lies.
        depth: The length of the longest path to a leaf or a constant.
        origin: A number that the nodes of one expression of one plate share.
    """

    code: Ints
    arity: Ints
    first_operand: Ints
    depth: Ints
    origin: Ints
    value: Floats
    low: Floats
    high: Floats
    is_whole: Bools

    def __init__(self) -> None:
        whole = dict.fromkeys(["code", "arity", "depth", "origin"], np.int32)
        reals = dict.fromkeys(["value", "low", "high"], np.float64)
        self._columns = {**whole, **reals, "first_operand": np.int64, "is_whole": np.bool_}
        for name, kind in self._columns.items():
            setattr(self, name, np.empty(1024, kind))
        self.size, self._origins = 0, 0
        self._operands, self._operand_count = np.zeros(1024, np.int64), 0
        self.operations: list[Operation] = [CONSTANT, LEAF]
        self._codes = {each: number for number, each in enumerate(self.operations)}
        self._known: dict[tuple[int, int], dict[int | bytes, int]] = {}
        self._stored_constants(np.arange(float(_SMALL_WHOLE_NUMBERS)))

    @contextmanager
    def temporarily(self) -> Iterator[None]:
        """The nodes that are made inside are forgotten afterwards."""
        size, operands, operations = self.size, self._operand_count, len(self.operations)
        try:
            yield
        finally:
            for known in self._known.values():
                while known and next(reversed(known.values())) >= size:
                    known.popitem()
            for each in self.operations[operations:]:
                del self._codes[each]
            self.size, self._operand_count, self.operations = size, operands, self.operations[:operations]

    def code_of(self, operation: Operation) -> int:
        if operation not in self._codes:
            self._codes[operation] = len(self.operations)
            self.operations.append(operation)
        return self._codes[operation]

    def operation_of(self, node: int) -> Operation:
        return self.operations[self.code[node]]

    def has(self, nodes: Ints, operation: Operation) -> Bools:
        return np.equal(self.code[nodes], self._codes.get(operation, -1))

    def is_constant(self, nodes: Ints) -> Bools:
        return self.has(nodes, CONSTANT)

    def operand(self, nodes: Ints, position: int | Ints = 0) -> Ints:
        """An operand of each node. For a node that has none there, it is some node of no meaning."""
        return self._operands.take(self.first_operand[nodes] + position, mode="clip")

    def operands(self, nodes: Ints) -> Ints:
        """A row for each of some nodes that have equally many operands."""
        return self._operands[self.first_operand[nodes][:, None] + np.arange(self.arity[nodes[0]])]

    def edges(self, nodes: Ints) -> tuple[Ints, Ints]:
        """Each operand of these nodes, after the node that has it."""
        counts = self.arity[nodes]
        return nodes.repeat(counts), self._operands[ranges(self.first_operand[nodes], counts)]

    def new_origin(self) -> int:
        self._origins += 1
        return self._origins

    def _appended(self, operation: Operation, count: int) -> Ints:
        start, self.size = self.size, self.size + count
        if self.size > MOST_NODES:
            raise too_many_nodes()
        if self.size > len(self.code):
            for name in self._columns:
                setattr(self, name, _grown(getattr(self, name), self.size))
        new = slice(start, self.size)
        self.code[new], self.first_operand[new] = self.code_of(operation), 0
        self.arity[new] = self.depth[new] = self.origin[new] = self.is_whole[new] = 0
        self.value[new], self.low[new], self.high[new] = np.nan, -np.inf, np.inf
        return np.arange(start, self.size)

    def leaves(self, *shape: int, is_whole: bool = False) -> Ints:
        nodes = self._appended(LEAF, int(np.prod(shape)))
        self.is_whole[nodes] = is_whole
        return nodes.reshape(shape)

    def _found(self, operation: Operation, arity: int, keys: NDArray[Any]) -> tuple[Ints, Ints, Ints]:
        """The node for each key; the nodes that are new; and a place of each of those among the keys."""
        known = self._known.setdefault((self.code_of(operation), arity), {})
        if len(keys) == 1:
            distinct, places, inverse = keys, np.zeros(1, np.int64), np.zeros(1, np.int64)
        else:
            distinct, places, inverse = np.unique(keys, return_index=True, return_inverse=True)
        nodes = np.array([known.get(key, -1) for key in distinct.tolist()], np.int64)
        # New nodes keep the order of their rows, so that loops read their operands in order.
        lacking = np.flatnonzero(nodes < 0)
        lacking = lacking[places[lacking].argsort()]
        nodes[lacking] = new = self._appended(operation, len(lacking))
        known.update(zip(distinct[lacking].tolist(), new.tolist(), strict=True))
        return nodes[inverse], new, places[lacking]

    def _stored_constants(self, values: Floats) -> Ints:
        values = np.where(values == values, values + 0.0, np.nan)  # There is one zero and one NaN.
        nodes, new, places = self._found(CONSTANT, 0, values.view(np.int64))
        self.value[new] = self.low[new] = self.high[new] = values[places]
        self.is_whole[new] = values[places] == np.floor(values[places])
        return nodes

    def constant(self, numbers: ArrayLike) -> Ints:
        """The nodes of some numbers. A small whole number is its own node."""
        values = np.asarray(numbers, float)
        if ((values >= 0) & (values < _SMALL_WHOLE_NUMBERS) & (values == np.floor(values))).all():
            return values.astype(np.int64)
        return self._stored_constants(values.ravel()).reshape(values.shape)

    def stored(self, operation: Operation, operands: Ints, origins: Ints | None = None) -> tuple[Ints, Ints]:
        """The node for each row of operands, exactly as it is given; and the nodes that are new."""
        arity = operands.shape[1]
        if arity <= 2:
            keys = operands[:, 0] << _NODE_BITS | operands[:, -1]
        else:
            keys = np.ascontiguousarray(operands, np.int32).view(f"V{4 * arity}")[:, 0]
        nodes, new, places = self._found(operation, arity, keys)
        start, self._operand_count = self._operand_count, self._operand_count + arity * len(new)
        if self._operand_count > 4 * MOST_NODES:
            raise too_many_nodes()
        self._operands = _grown(self._operands, self._operand_count)
        self._operands[start : self._operand_count] = operands[places].ravel()
        self.first_operand[new], self.arity[new] = np.arange(start, self._operand_count, arity), arity
        self.depth[new] = self.depth[operands[places]].max(1) + 1
        self.origin[new] = self.new_origin() if origins is None else origins[places]
        return nodes, new


def ranges(starts: Ints | int, counts: Ints) -> Ints:
    """The numbers from each start, as many as its count, one run after another."""
    ends = counts.cumsum(dtype=np.int64)
    return np.arange(ends[-1] if len(ends) else 0) + (starts + counts - ends).repeat(counts)
