"""Finding the loops in a graph.

A node that is used about once becomes part of its user's expression, and the others are stored. Stored nodes
whose expressions have the same form make one loop. Its rows are cut into segments, each of which needs only
the segments before it, so a chain of a thousand years has the code of one year.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hyla.compiler.work import COSTLY_OPERATION
from hyla.core.arrays import Bools, Ints
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.operations import LIKELIHOOD_TERM, LIST, PART, PRIOR_TERM, Call, Operation, is_costly
from hyla.jags.graph.traversal import batches, reached

# The limits below are judgements that trade compile time and the size of the code against its speed.
# The nodes of an expression are computed again for each user if they have at most this many on average.
_MOST_USES, _MOST_USES_IF_COSTLY = 1.6, 1.1
# A larger expression is stored.
_LARGEST_EXPRESSION = 24
# Beyond this many operations in loops, the rarer forms are computed an operation at a time.
_MOST_FUSED_OPERATIONS = 300
# The rarest forms, which together have under this share of the rows, are held to a lower limit.
_MINOR_SHARE, _FEW_FUSED_OPERATIONS = 0.05, 80
# A form of a single row is plain code, which compiles several times as fast as a loop.
_COST_OF_ONE_ROW = 0.25


class Tree(NamedTuple):
    """The form of an expression. At its tips are columns of nodes that are stored already."""

    operation: Operation
    operands: tuple["Tree | Ints", ...]


@dataclass(frozen=True)
class Loop:
    nodes: Ints
    tree: Tree


class Segment(NamedTuple):
    loop: int
    first_row: int
    rows: int
    first_slot: int


class Memory:
    """The slot of each stored node, in one array of values. A list's slot is its place in `lists`."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.size = graph, 0
        self.slots = np.full(graph.size, -1)
        self.lists, self._listed = [np.zeros(1, np.int64)], 1

    def place(self, nodes: Ints, width: int = 1) -> None:
        self.slots[nodes] = self.size + width * np.arange(len(nodes))
        self.size += width * len(nodes)

    def hold(self, nodes: Ints) -> None:
        """Give slots to any constants and leaves that lack them."""
        self.place(np.unique(nodes[self.slots[nodes] < 0]))

    def place_lists(self, nodes: Ints) -> None:
        """A list is stored as its length, and then the slots of its elements."""
        elements = self.graph.operands(nodes)
        self.hold(elements)
        table = np.column_stack([self.graph.arity[nodes], self.slots[elements]])
        self.slots[nodes] = self._listed + table.shape[1] * np.arange(len(nodes))
        self.lists.append(table.ravel())
        self._listed += table.size


class Schedule:
    """The loops that compute some roots. Nodes that have slots already are taken as known.

    Attributes:
        loops: Those that store their results, which `segments` puts in order.
        sums: Those that add to the log density. They come last.
        operations: A rough count of the arithmetic, with the loads and stores.
    """

    def __init__(self, memory: Memory, roots: Ints) -> None:
        self.memory, self.graph = memory, memory.graph
        graph, is_known = self.graph, memory.slots >= 0
        nodes = np.flatnonzero(reached(graph, roots, stops=is_known) & ~is_known)
        self._nodes, self._batches = nodes[graph.arity[nodes] > 0], batches(graph, nodes)
        self._is_term = graph.has(np.arange(graph.size), PRIOR_TERM)
        self._is_term |= graph.has(np.arange(graph.size), LIKELIHOOD_TERM)
        self._is_inlined = self._used_about_once(roots)
        forms, sizes, levels = self._forms()
        if len(rare := self._of_rare_forms(forms, sizes)):
            self._is_inlined[reached(graph, graph.edges(rare)[1], stops=~self._is_inlined)] = False
            forms, sizes, levels = self._forms()
        self.loops, self.sums, self.segments = list[Loop](), list[Loop](), list[Segment]()
        self._arrange(forms, levels)
        self.rows = sum(len(each.nodes) for each in (*self.loops, *self.sums))
        memory.hold(roots[~self._is_term[roots]])
        costs = np.array([COSTLY_OPERATION if is_costly(each) else 0 for each in graph.operations])
        self.operations = float(costs[graph.code[self._nodes]].sum() + graph.arity[self._nodes].sum() + 1)

    def _used_about_once(self, roots: Ints) -> Bools:
        graph, nodes = self.graph, self._nodes
        uses, origins = np.bincount(graph.edges(nodes)[1], minlength=graph.size), graph.origin[nodes]
        mean_uses = np.bincount(origins, uses[nodes])[origins] / np.bincount(origins)[origins]
        limits = np.array(
            [_MOST_USES_IF_COSTLY if is_costly(each) else _MOST_USES for each in graph.operations]
        )
        is_inlined = np.zeros(graph.size, bool)
        is_inlined[nodes] = mean_uses <= limits[graph.code[nodes]]
        for batch in self._batches:
            if _has_no_expression(operation := graph.operation_of(batch[0])):
                is_inlined[batch] = False
                is_inlined[graph.operands(batch)] &= operation == PART
        is_inlined[roots] = False
        return is_inlined

    def _forms(self) -> tuple[Ints, Ints, Ints]:
        """The form of each node's expression, its size, and the most stored nodes on a path below it."""
        graph, is_inlined, numbers = self.graph, self._is_inlined, dict[tuple[int, ...], int]()
        forms, sizes, levels = np.zeros((3, graph.size), np.int64)
        for batch in self._batches:
            operands, code = graph.operands(batch), int(graph.code[batch[0]])
            levels[batch] = (levels[operands] + ~is_inlined[operands]).max(1)
            if _has_no_expression(graph.operations[code]):
                forms[batch] = numbers.setdefault((code, operands.shape[1]), len(numbers) + 1)
                continue
            inner = np.where(is_inlined[operands], forms[operands], 0)
            keys = np.ravel_multi_index(tuple(inner.T), (len(numbers) + 1,) * inner.shape[1])
            _, places, which = np.unique(keys, return_index=True, return_inverse=True)
            found = [numbers.setdefault((code, *each), len(numbers) + 1) for each in inner[places].tolist()]
            forms[batch] = np.array(found)[which]
            sizes[batch] = 1 + np.where(is_inlined[operands], sizes[operands], 0).sum(1)
            is_inlined[batch] &= sizes[batch] <= _LARGEST_EXPRESSION
        return forms, sizes, levels

    def _of_rare_forms(self, forms: Ints, sizes: Ints) -> Ints:
        """The stored nodes whose forms have too few rows to earn their own code."""
        tops = self._nodes[~self._is_inlined[self._nodes] & (sizes[self._nodes] > 1)]
        _, places, which, rows = np.unique(
            forms[tops], return_index=True, return_inverse=True, return_counts=True
        )
        order, is_rare = (-rows).argsort(kind="stable"), np.zeros(len(rows), bool)
        rows, costs = rows[order], (sizes[tops[places]] * np.where(rows > 1, 1, _COST_OF_ONE_ROW))[order]
        is_minor = rows[::-1].cumsum()[::-1] < _MINOR_SHARE * len(tops)
        is_rare[order] = costs.cumsum() > np.where(is_minor, _FEW_FUSED_OPERATIONS, _MOST_FUSED_OPERATIONS)
        return tops[is_rare[which]]

    def _arrange(self, forms: Ints, levels: Ints) -> None:
        graph, memory = self.graph, self.memory
        tops = self._nodes[~self._is_inlined[self._nodes]]
        levels[self._is_term] = levels.max() + 1
        tops = tops[np.lexsort([forms[tops], levels[tops]])]
        cuts = np.flatnonzero((np.diff(forms[tops]) != 0) | (np.diff(levels[tops]) != 0)) + 1
        parts, numbers, rows = dict[int, list[Ints]](), dict[int, int](), list[int]()
        for nodes in np.split(tops, cuts) if len(tops) else ():
            operation, form = graph.operation_of(nodes[0]), int(forms[nodes[0]])
            if operation == LIST:
                memory.place_lists(nodes)
            elif operation == PART:
                places = graph.value[graph.operand(nodes, 1)].astype(np.int64)
                memory.slots[nodes] = memory.slots[graph.operand(nodes)] + places
            elif self._is_term[nodes[0]]:
                self.sums.append(Loop(nodes, self._tree(nodes)))
            else:
                if form not in numbers:
                    numbers[form], parts[form] = len(numbers), []
                    rows.append(0)
                self.segments.append(Segment(numbers[form], rows[numbers[form]], len(nodes), memory.size))
                memory.place(nodes, operation.width if isinstance(operation, Call) else 1)
                rows[numbers[form]] += len(nodes)
                parts[form].append(nodes)
        self.loops = [Loop(nodes, self._tree(nodes)) for nodes in map(np.concatenate, parts.values())]

    def _tree(self, nodes: Ints) -> Tree:
        operation, operands = self.graph.operation_of(nodes[0]), self.graph.operands(nodes)
        if isinstance(operation, Call):
            self.memory.hold(operands)
            return Tree(operation, (operands,))
        for column in operands.T:
            if not (self._is_inlined[column[0]] or self.graph.is_constant(column).all()):
                self.memory.hold(column)
        return Tree(
            operation, tuple(self._tree(each) if self._is_inlined[each[0]] else each for each in operands.T)
        )


def _has_no_expression(operation: Operation) -> bool:
    """Whether it can only read its operands from memory."""
    return isinstance(operation, Call) or operation in (LIST, PART)
