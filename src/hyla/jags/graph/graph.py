"""Building nodes: each call makes one for every row of its operands."""

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.jags.graph.identities import RULES
from hyla.jags.graph.limits import narrow, set_limits
from hyla.jags.graph.operations import HIGHEST, LIST, LOWEST, PART, WITHIN, Call, Operation, computed
from hyla.jags.graph.store import NodeStore


class Graph(NodeStore):
    def apply(self, operation: str, *operands: Ints | int) -> Ints:
        """The operation on each element. The operands are nodes, and are broadcast."""
        columns = np.broadcast_arrays(*operands)
        return self.apply_to_rows(operation, np.stack(columns, -1).reshape(-1, len(columns))).reshape(
            columns[0].shape
        )

    def deferred(self, operation: str, *operands: Ints | int) -> Ints:
        """Do as `apply`, but leave all simplifying to a later substitution."""
        columns = np.broadcast_arrays(*operands)
        rows = np.stack(columns, -1).reshape(-1, len(columns))
        return self.stored(operation, rows)[0].reshape(columns[0].shape) if len(rows) else columns[0]

    def listed(self, nodes: Ints) -> Ints:
        """A list of the nodes along the last axis."""
        return self.apply_to_rows(LIST, nodes.reshape(-1, nodes.shape[-1])).reshape(nodes.shape[:-1])

    def apply_to_rows(self, operation: Operation, operands: Ints, origins: Ints | None = None) -> Ints:
        """The node for each row of operands. New nodes take their row's origin, if it is given."""
        if not len(operands):
            return np.empty(0, np.int64)
        if operation in (WITHIN, LOWEST, HIGHEST):
            return self._settled(operation, operands)
        nodes, is_left = np.empty(len(operands), np.int64), np.ones(len(operands), bool)
        if isinstance(operation, str) and operation != LIST:
            is_left = self._simplify(operation, operands, nodes)
        if is_left.any():
            own = None if origins is None else origins[is_left]
            nodes[is_left], new = self.stored(operation, operands[is_left], own)
            if len(new):
                set_limits(self, operation, new)
        return nodes

    def _simplify(self, name: str, operands: Ints, nodes: Ints) -> Bools:
        """Fill in the nodes that constants and identities give. Return which rows are left."""
        if name == PART:
            return self._fold_parts(operands, nodes)
        is_left = np.asarray(~self.is_constant(operands).all(1))
        if not is_left.all():
            nodes[~is_left] = self.constant(computed(name, list(self.value[operands[~is_left]].T)))
        for applies, replacement in RULES[name](self, *operands.T) if name in RULES and is_left.any() else ():
            if len(rows := np.flatnonzero(applies & is_left)):
                is_left[rows] = False
                if callable(replacement):
                    nodes[rows] = replacement(rows)
                else:
                    nodes[rows] = np.broadcast_to(replacement, len(nodes))[rows]
        return is_left

    def _fold_parts(self, operands: Ints, nodes: Ints) -> Bools:
        """Compute the results of calls whose arguments are all constant."""
        is_left = np.ones(len(operands), bool)
        calls, which = np.unique(operands[:, 0], return_inverse=True)
        for code in np.unique(self.code[calls]):
            call, places = self.operations[code], np.flatnonzero(self.code[calls] == code)
            assert isinstance(call, Call)
            arguments = self.operands(calls[places])
            is_known = self.is_constant(arguments).all(1)
            if call.twin and is_known.any():
                results = np.empty((len(calls), call.width))
                for place, own in zip(places[is_known], self.value[arguments[is_known]], strict=True):
                    results[place] = np.ravel(call.twin(own.reshape(call.shapes[0])))
                rows = np.isin(which, places[is_known])
                numbers = self.value[operands[rows, 1]].astype(np.int64)
                nodes[rows], is_left[rows] = self.constant(results[which[rows], numbers]), False
        return is_left

    def _settled(self, operation: Operation, operands: Ints) -> Ints:
        nodes = operands[:, 0]
        if operation != WITHIN:
            return self.constant((self.low if operation == LOWEST else self.high)[nodes])
        narrow(self, nodes, self.low[operands[:, 1]], self.high[operands[:, 2]])
        return nodes

    def call(self, call: Call, *arguments: Ints) -> Ints:
        """The results of a call, with a row for each row of its arguments."""
        rows = max(map(len, arguments))
        parts = [np.broadcast_to(each.reshape(len(each), -1), (rows, each[0].size)) for each in arguments]
        nodes = self.apply_to_rows(call, np.hstack(parts))
        return self.apply(PART, nodes[:, None], self.constant(np.arange(call.width)))
