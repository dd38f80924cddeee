"""Which parts of a program are likelihood and which are prior.

The likelihood is the densities whose variate is data. To find them, each value is marked with where it may
have come from, and the marks are spread through assignments and calls until nothing changes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Flag, auto

from hyla.stan.checking.expressions import CONDITIONED
from hyla.stan.syntax import tree
from hyla.stan.types import INT


class Mark(Flag):
    NONE = 0
    DATA = auto()
    PARAMETER = auto()
    CONTROL = auto()  # data decide whether, or how often, it is computed
    PRIOR = auto()
    LIKELIHOOD = auto()


_BOTH = Mark.PRIOR | Mark.LIKELIHOOD
_SOURCES = {"data": Mark.DATA, "transformed data": Mark.DATA, "parameters": Mark.PARAMETER}


def addends(node: tree.Expression) -> Iterator[tuple[int, tree.Expression]]:
    """The parts of a scalar sum, each with its sign."""
    pending = [(1, node)]
    while pending:
        sign, node = pending.pop()
        if isinstance(node, tree.Call) and node.name in ("+", "-") and node.type.is_scalar:
            *first, last = node.arguments
            pending += [(-sign if node.name == "-" else sign, last), *((sign, each) for each in first)]
        else:
            yield sign, node


@dataclass(frozen=True)
class Split:
    """`prior` and `likelihood` hold what is added to the target: densities of `~`, and parts of sums."""

    prior: frozenset[tree.Expression]
    likelihood: frozenset[tree.Expression]
    others: frozenset[tree.Expression]
    unclear: tree.Expression | None  # the first reason why the two cannot be told apart
    reads_target: bool


class _Marker:
    def __init__(self) -> None:
        self.marks: defaultdict[tree.Symbol | tree.Function, Mark] = defaultdict(lambda: Mark.NONE)
        self.added: dict[tree.Expression, Mark] = {}
        self.running: list[tree.Function] = []
        self.control = Mark.NONE
        self.target_reader: tree.Expression | None = None

    def of(self, node: tree.Node) -> Mark:
        if isinstance(node, tree.Name):
            return (_SOURCES.get(node.symbol.block) or self.marks[node.symbol]) if node.symbol else Mark.NONE
        if isinstance(node, tree.Indexed):
            return self.of(node.base)
        if isinstance(node, tree.Call):
            return self._call(node)
        return self._of_all(list(node.children()))

    def _of_all(self, nodes: Sequence[tree.Node]) -> Mark:
        marks = Mark.NONE
        for node in nodes:
            marks |= self.of(node)
        return marks

    def _call(self, node: tree.Call) -> Mark:
        if node.name == "target":
            self.target_reader = node
        if node.name.endswith(CONDITIONED):
            variate, others = self.of(node.arguments[0]), self._of_all(node.arguments[1:])
            if Mark.PARAMETER in variate:
                return _BOTH if Mark.DATA in variate else Mark.PRIOR
            if Mark.DATA in variate or not node.name.endswith("cdf"):
                return Mark.LIKELIHOOD
            # A tail at a fixed point normalises something, and only its company can say what.
            return others | Mark.DATA if Mark.PARAMETER in others else Mark.NONE
        if isinstance(node.callee, tree.Function):
            return self._through(node.callee, node.arguments)
        first = node.arguments[0] if node.arguments else None
        if (
            isinstance(first, tree.Name)
            and first.function
            and node.name.startswith(("reduce_sum", "map_rect"))
        ):
            given = node.arguments[1:]
            return self._through(
                first.function, given if node.name == "map_rect" else [given[0], given[1], *given[1:]]
            )
        # Counts and positions shape a container; they are not among its values.
        return self._of_all([each for each in node.arguments if each.type != INT or not node.type.rank])

    def _through(self, function: tree.Function, arguments: list[tree.Expression]) -> Mark:
        given = [self.of(argument) for argument in arguments]
        if function not in self.running:
            # Each call starts afresh, so that one call's data do not mark another's result.
            for node in function.walk():
                if isinstance(node, tree.Declaration | tree.For):
                    self.marks.pop(node.symbol, None)
            for symbol in function.arguments:
                self.marks.pop(symbol, None)
            self.marks.pop(function, None)
        for symbol, marks in zip(function.arguments, given, strict=True):
            self.marks[symbol] |= marks
        if function not in self.running and function.body:
            self.running.append(function)
            self.settle(function.body)
            self.running.pop()
        return self.marks[function]

    def _add(self, node: tree.Expression) -> None:
        marks = self.of(node)
        if not marks & _BOTH:
            is_plain = Mark.PARAMETER not in marks or not (marks | self.control) & (Mark.DATA | Mark.CONTROL)
            marks = Mark.PRIOR if is_plain else _BOTH
        self.added[node] = self.added.get(node, Mark.NONE) | (marks & _BOTH)

    def _statement(self, node: tree.Node) -> None:
        match node:
            case tree.Declaration(value=tree.Expression() as value):
                self.marks[node.symbol] |= self.of(value)
            case tree.Assignment():
                for symbol in tree.assigned_in(node):
                    self.marks[symbol] |= self.of(node.value) | self.control
            case tree.Tilde():
                self._add(node.density)
            case tree.Increment(total="target"):
                for _, part in addends(node.value):
                    self._add(part)
            case tree.CallStatement():
                self.of(node.call)
            case tree.Jump(value=tree.Expression() as value):
                self.marks[self.running[-1]] |= self.of(value) | self.control
            case tree.Block() | tree.If() | tree.While() | tree.For():
                outer = self.control
                guards = self._of_all(
                    [each for each in node.children() if not isinstance(each, tree.Statement)]
                )
                if isinstance(node, tree.For) and not isinstance(node.over, tree.Range):
                    self.marks[node.symbol] |= guards
                self.control |= Mark.CONTROL if Mark.DATA in guards else Mark.NONE
                for each in node.children():
                    self._statement(each)
                self.control = outer

    def settle(self, node: tree.Node) -> None:
        """Marks only grow, so this ends. What a pass added on incomplete marks is judged again."""
        symbols = [each.symbol for each in node.walk() if isinstance(each, tree.Declaration | tree.For)]
        added, before = dict(self.added), None
        while before != (before := [self.marks[symbol] for symbol in symbols]):
            self.added = dict(added)
            self._statement(node)


def split(program: tree.Program) -> Split:
    marker = _Marker()
    for block in ("transformed parameters", "model"):
        if block in program.blocks:
            marker.settle(program.blocks[block])
    prior, likelihood, unclear = (
        [node for node, marks in marker.added.items() if marks == wanted]
        for wanted in (Mark.PRIOR, Mark.LIKELIHOOD, _BOTH)
    )
    first_unclear = marker.target_reader or next(iter(unclear), None)
    return Split(
        frozenset(prior),
        frozenset(likelihood),
        frozenset(unclear),
        first_unclear,
        marker.target_reader is not None,
    )
