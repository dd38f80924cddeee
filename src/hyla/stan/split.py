"""Which parts of a program are likelihood and which are prior.

The likelihood is the densities whose variate is data. To find them, each value is marked with where it may
have come from, and the marks are spread through assignments and calls until nothing changes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import reduce

from hyla.stan.checking.expressions import CONDITIONED, DENSITIES
from hyla.stan.syntax import tree
from hyla.stan.types import INT


class Mark(Flag):
    """What a value may come from, and which kinds of density it holds.

    A density's value has only its kind. So if a value has both a source and a kind, the source came in
    outside any density.
    """

    NONE = 0
    DATA = auto()
    PARAMETER = auto()
    CONTROL = auto()  # Data choose the value, or decide whether or how often it is computed.
    PRIOR = auto()
    LIKELIHOOD = auto()
    TAIL = auto()  # A tail probability at a datum is a censored observation, unless it is subtracted.
    UNCLEAR = auto()


_SOURCES = Mark.DATA | Mark.PARAMETER | Mark.CONTROL
_OBSERVED = Mark.LIKELIHOOD | Mark.TAIL
_KINDS = Mark.PRIOR | _OBSERVED | Mark.UNCLEAR
_BLOCKS = {"data": Mark.DATA, "transformed data": Mark.DATA, "parameters": Mark.PARAMETER}
# What stands beside a likelihood in these is its weight.
_PRODUCTS = {"*", ".*", "/", "./", "dot_product"}
_MAPS = ("reduce_sum", "map_rect")
_MIXTURES = {"log_sum_exp", "log_mix", "log"}

# A distribution, with the varying symbols in its arguments. A tail normalises the densities of its family.
_Family = tuple[str, frozenset[tree.Symbol]]


def addends(node: tree.Expression) -> Iterator[tuple[int, tree.Expression]]:
    """The parts of a scalar sum, each with its sign."""
    pending = [(1, node)]
    while pending:
        sign, node = pending.pop()
        if tree.is_call(node, "+", "-") and node.type.is_scalar:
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
    unclear: tree.Expression | None  # This is the first reason why the two cannot be told apart.
    reads_target: bool


def _sources(marks: Mark) -> Mark:
    """What a value may depend on, when it is used as a plain number."""
    implied = Mark.PARAMETER if marks & _KINDS else Mark.NONE
    return marks & _SOURCES | implied | (Mark.DATA if marks & (_OBSERVED | Mark.UNCLEAR) else Mark.NONE)


def _choice(marks: Mark) -> Mark:
    """What an index, a count or a condition passes on to the value that it chooses."""
    return Mark.CONTROL if _sources(marks) & (Mark.DATA | Mark.CONTROL) else Mark.NONE


def _union(marks: Iterable[Mark]) -> Mark:
    return reduce(Mark.__or__, marks, Mark.NONE)


def _weighted(parts: Sequence[Mark]) -> Mark:
    """Factors of a likelihood belong to it."""
    marks = _union(parts)
    return _union(each for each in parts if each & _KINDS) if marks & _OBSERVED else marks


def _negated(marks: Mark) -> Mark:
    """A tail that is subtracted normalises something, and nothing says what."""
    return marks | Mark.UNCLEAR if Mark.TAIL in marks else marks


def _is_negative(node: tree.Expression) -> bool:
    return tree.is_call(node, "-") and len(node.arguments) == 1


def _classified(marks: Mark) -> Mark:
    """Whether something that is added to the target is prior, likelihood or unclear."""
    if marks & _OBSERVED:
        return Mark.UNCLEAR if marks & (Mark.PRIOR | Mark.PARAMETER | Mark.UNCLEAR) else Mark.LIKELIHOOD
    may_fit_data = Mark.PARAMETER in marks and marks & (Mark.DATA | Mark.CONTROL)
    return Mark.UNCLEAR if may_fit_data or Mark.UNCLEAR in marks else Mark.PRIOR


class _Marker:
    """`families` has the kinds of all densities, from an earlier pass, since a tail may precede its own."""

    def __init__(self, families: Mapping[_Family, Mark]) -> None:
        self.families = defaultdict(lambda: Mark.NONE, families)
        # A function has the marks of its result; a loop, or a function's body, those of the jumps out of it.
        self.marks: defaultdict[tree.Symbol | tree.Node, Mark] = defaultdict(lambda: Mark.NONE)
        self.added: dict[tree.Expression, Mark] = {}
        self.running: list[tree.Function] = []
        self.loops: list[tree.Node] = []
        self.control = Mark.NONE
        self.target_reader: tree.Expression | None = None
        self.has_tails = False
        # Each call takes several passes, so without this cache a chain of calls would take exponential time.
        self._calls: dict[Hashable, tuple[Mark, dict[tree.Expression, Mark]]] = {}
        self._reentered: set[tree.Function] = set()

    def of(self, node: tree.Node) -> Mark:
        match node:
            case tree.Name(symbol=symbol):
                return self._of_symbol(symbol) if symbol else Mark.NONE
            case tree.Indexed():
                return self.of(node.base) | _choice(self._of_all(node.indices))
            case tree.Conditional():
                return _weighted([self.of(node.condition), self._of_all([node.if_true, node.if_false])])
            case tree.Call():
                return self._call(node)
        return self._of_all(node.children())

    def _of_all(self, nodes: Iterable[tree.Node]) -> Mark:
        return _union(map(self.of, nodes))

    def _call(self, node: tree.Call) -> Mark:
        if node.name == "target":
            self.target_reader = node
        given = [self.of(argument) for argument in node.arguments]
        if node.name.endswith(CONDITIONED):
            return self._density(node, given) if node.name.endswith(DENSITIES) else self._tail(node, given)
        if isinstance(node.callee, tree.Function):
            return self._through(node.callee, given)
        first = node.arguments[0] if node.arguments and node.name.startswith(_MAPS) else None
        if isinstance(first, tree.Name) and first.function:
            passed = given[1:] if node.name == "map_rect" else [given[1], given[2], *given[2:]]
            return self._through(first.function, passed)
        if node.name in _PRODUCTS:
            return _negated(_weighted(given)) if any(map(_is_negative, node.arguments)) else _weighted(given)
        if node.name in _MIXTURES and _union(given) & _OBSERVED:
            return _union(given) & _KINDS
        if node.name == "-" and not tree.is_call_ending(node.arguments[-1], "_cdf"):
            given[-1] = _negated(given[-1])
        # Counts and positions shape a container; they are not among its values.
        return _union(
            _choice(marks) if node.type.rank and argument.type == INT else marks
            for argument, marks in zip(node.arguments, given, strict=True)
        )

    def _family(self, node: tree.Call) -> _Family:
        symbols = set().union(*map(tree.symbols_in, node.arguments[1:]))
        varying = (each for each in symbols if Mark.PARAMETER in _sources(self._of_symbol(each)))
        return node.name.rpartition("_")[0], frozenset(varying)

    def _of_symbol(self, symbol: tree.Symbol) -> Mark:
        return _BLOCKS.get(symbol.block) or self.marks[symbol]

    def _density(self, node: tree.Call, given: Sequence[Mark]) -> Mark:
        variate, kind = _sources(given[0]), Mark.LIKELIHOOD
        if Mark.PARAMETER in variate:
            kind = Mark.UNCLEAR if Mark.DATA in variate else Mark.PRIOR
        if isinstance(node.callee, tree.Function):
            # All in its body is taken to be part of it, except a density of the other kind.
            inside = self._through(node.callee, given) & (Mark.PRIOR | Mark.LIKELIHOOD)
            kind = Mark.UNCLEAR if inside & ~kind else kind
        self.families[self._family(node)] |= kind
        return kind

    def _tail(self, node: tree.Call, given: Sequence[Mark]) -> Mark:
        self.has_tails = True
        variate, others = _sources(given[0]), _sources(_union(given[1:]))
        if Mark.PARAMETER not in variate | others:
            return variate | others
        family_kinds = self.families[self._family(node)] if Mark.PARAMETER in others else Mark.NONE
        if family_kinds == Mark.LIKELIHOOD:
            return family_kinds
        if Mark.PARAMETER not in variate:
            return Mark.TAIL if Mark.DATA in variate else Mark.UNCLEAR
        return Mark.UNCLEAR if Mark.DATA in variate | others or family_kinds & ~Mark.PRIOR else Mark.PRIOR

    def _through(self, function: tree.Function, given: Sequence[Mark]) -> Mark:
        if function in self.running:
            self._reentered.add(function)
            self._bind_arguments(function, given)
            return self.marks[function]
        key = function, tuple(given), self.control, tuple(self.families.values())
        result, added = call = self._calls.get(key) or self._traced(function, given)
        # Inside a recursion, the result still waits for those of the callers.
        if not self._reentered:
            self._calls[key] = call
        for node, kind in added.items():
            self._record(node, kind)
        return result

    def _bind_arguments(self, function: tree.Function, given: Sequence[Mark]) -> None:
        for symbol, marks in zip(function.arguments, given, strict=True):
            self.marks[symbol] |= marks

    def _traced(
        self, function: tree.Function, given: Sequence[Mark]
    ) -> tuple[Mark, dict[tree.Expression, Mark]]:
        """The result, and what the call adds to the target. One call's data do not mark another's result."""
        keys, outer = [*function.arguments, *_marked_in(function)], self.added
        for key in keys:
            self.marks.pop(key, None)
        self._bind_arguments(function, given)
        self.added = {}
        if function.body:
            self.running.append(function)
            self.propagate(function.body, keys)
            self._reentered.discard(self.running.pop())
        added, self.added = self.added, outer
        return self.marks[function], added

    def _record(self, node: tree.Expression, kind: Mark) -> None:
        self.added[node] = kind if self.added.get(node, kind) == kind else Mark.UNCLEAR

    def _add(self, parts: Iterable[tuple[int, tree.Expression]]) -> None:
        found = {node: self.of(node) if sign > 0 else _negated(self.of(node)) for sign, node in parts}
        # A bare term in one sum with a likelihood may as well be its constant or Jacobian as a prior.
        beside = _union(found.values()) & _OBSERVED
        for node, marks in found.items():
            is_bare = Mark.PARAMETER in marks and not marks & _KINDS
            self._record(node, _classified(marks | self.control | (beside if is_bare else Mark.NONE)))

    def _statement(self, node: tree.Node) -> None:
        match node:
            case tree.Declaration(value=tree.Expression() as value):
                self.marks[node.symbol] |= self.of(value)
            case tree.Assignment():
                indexed = (each for each in node.left.walk() if isinstance(each, tree.Indexed))
                indices = [index for each in indexed for index in each.indices]
                marks = self.of(node.value) | self.control | _choice(self._of_all(indices))
                for symbol in tree.assigned_in(node):
                    self.marks[symbol] |= marks
            case tree.Tilde():
                self._add([(1, node.density)])
            case tree.Increment(total="target"):
                self._add(addends(node.value))
            case tree.CallStatement():
                self.of(node.call)
            case tree.Jump():
                self._jump(node)
            case tree.Block() | tree.If() | tree.While() | tree.For():
                self._compound(node)

    def _jump(self, node: tree.Jump) -> None:
        left = self.running[-1].body if node.kind == "return" else self.loops[-1]
        assert left
        self.marks[left] |= self.control
        if node.value:
            self.marks[self.running[-1]] |= self.of(node.value) | self.control

    def _compound(self, node: tree.Statement) -> None:
        outer, loops = self.control, self.loops
        guards = self._of_all(each for each in node.children() if not isinstance(each, tree.Statement))
        if isinstance(node, tree.For):
            self.marks[node.symbol] |= _choice(guards) if isinstance(node.over, tree.Range) else guards
        self.control |= _choice(guards) | self.marks[node]
        self.loops = [*loops, node] if isinstance(node, tree.For | tree.While) else loops
        for each in node.children():
            self._statement(each)
        self.control, self.loops = outer, loops

    def propagate(self, node: tree.Node, keys: Sequence[tree.Symbol | tree.Node]) -> None:
        """Marks only grow, so this ends. What a pass added on incomplete marks is judged again."""
        added, before = dict(self.added), None
        while before != (before := [self.marks[key] for key in keys]):
            self.added = dict(added)
            self._statement(node)


def _marked_in(node: tree.Node) -> list[tree.Symbol | tree.Node]:
    statements = [each for each in node.walk() if isinstance(each, tree.Statement)]
    symbols = [each.symbol for each in statements if isinstance(each, tree.Declaration | tree.For)]
    return [*statements, *symbols]


def _marked(program: tree.Program, families: Mapping[_Family, Mark]) -> _Marker:
    marker = _Marker(families)
    for name in ("transformed parameters", "model"):
        if block := program.blocks.get(name):
            marker.propagate(block, _marked_in(block))
    return marker


def split(program: tree.Program) -> Split:
    marker = _marked(program, {})
    if marker.has_tails:
        marker = _marked(program, marker.families)
    prior, likelihood, others = (
        frozenset(node for node, marks in marker.added.items() if marks == wanted)
        for wanted in (Mark.PRIOR, Mark.LIKELIHOOD, Mark.UNCLEAR)
    )
    unclear = marker.target_reader or next((node for node in marker.added if node in others), None)
    return Split(prior, likelihood, others, unclear, reads_target=marker.target_reader is not None)
