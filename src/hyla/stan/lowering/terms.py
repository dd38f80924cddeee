"""The terms of the prior, element by element: which parameter each is for, and which it depends on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from hyla.compiler.expression import (
    REAL,
    TRUE,
    Buffer,
    Const,
    Expr,
    Load,
    Storage,
    expr,
    is_known_data,
    operands_first,
    real,
    transform,
    value_of,
)
from hyla.compiler.statements import Assignment, Body, For, If, Set, Statement, walk
from hyla.stan.checking.expressions import DENSITIES
from hyla.stan.library.distribution import Univariate, distribution_of
from hyla.stan.lowering.blocks import BlockLowerer, Leaf, Totals
from hyla.stan.lowering.expressions import Mode
from hyla.stan.lowering.programs import Programs
from hyla.stan.split import addends
from hyla.stan.syntax import tree
from hyla.stan.values import Value

Limits = tuple[Expr | None, Expr | None]

# The expressions that may be looked at before loops are no longer followed: some seconds' work. Loops that
# only prepare the arguments of the prior get the smaller share, so that they cannot crowd out its terms.
_MOST_NODES, _MOST_NODES_WITHOUT_TERMS = 600_000, 100_000
_PLACES_FOR_A_NODE = 20  # This many known places can be dropped in the time that one expression takes.


@dataclass(frozen=True)
class Factor:
    """A density from the library, added once, of one element of a parameter. Elements go by their columns."""

    column: int
    distribution: Univariate
    arguments: Sequence[Expr]  # These follow the variate.
    limits: Limits  # These are the limits of its truncation.
    parents: frozenset[int]  # The arguments and limits may depend on these elements.


@dataclass(frozen=True, eq=False)
class _Term(Statement):
    """Stands where a term of the prior is added. It has a distribution only if it is that density alone."""

    node: tree.Expression
    distribution: Univariate | None = None
    arguments: Sequence[Value] = ()
    limits: Limits = (None, None)

    @cached_property
    def needs(self) -> frozenset[Storage]:
        ends = (end.reads for end in self.limits if end is not None)
        return frozenset().union(*ends, *(each.reads() for each in self.arguments))


class _TermLowerer(BlockLowerer):
    def add_to_target(self, node: tree.Tilde | tree.Increment) -> None:
        if isinstance(node, tree.Tilde):
            self._mark(1, node.density, node.truncation)
        elif node.total == "target":
            for sign, part in addends(node.value):
                self._mark(sign, part, None)

    def _mark(self, sign: int, node: tree.Expression, truncation: tree.Range | None) -> None:
        if node in self.totals.left_out:
            self._side_effects_of(node)
        elif sign > 0 and tree.is_call_ending(node, *DENSITIES) and (distribution := distribution_of(node)):
            arguments = [self.value(argument) for argument in node.arguments]
            limits = self.limits_of(truncation)
            self.code.emit(_Term(node, distribution(self.context(node)), arguments, limits))
        else:
            self.code.emit(_Term(node))


def _terms_in(statement: Statement) -> list[_Term]:
    return [each for each in walk([statement]) if isinstance(each, _Term)]


def _slice(body: Body, needed: set[Storage]) -> Body:
    """The terms, and the statements that write what is needed. What these read is added to `needed`."""
    kept = []
    for whole in reversed(body):
        statement = whole.with_bodies(lambda inner: _slice(inner, needed))
        if isinstance(statement, _Term):
            needed.update(statement.needs)
        elif not any(statement.bodies) and needed.isdisjoint(statement.written):
            continue
        needed.update(*(each.reads for each in statement.expressions))
        kept.append(statement)
    return tuple(reversed(kept))


def _leading_to_terms(body: Body, also_needed: Iterable[Storage]) -> Body:
    """The part of a program on which its prior depends. That leaves out most of the work of a likelihood."""
    needed = set(also_needed)
    while True:
        count, kept = len(needed), _slice(body, needed)
        if len(needed) == count:
            return kept


class PriorTerms:
    """The terms of the prior, found by tracing the program one iteration at a time.

    Beyond a limit on that work, terms are given as they are written.
    """

    def __init__(self, programs: Programs) -> None:
        self._columns = programs.columns_in("parameters")
        self._inputs = Buffer(REAL, self._columns)
        self._lowerer = _TermLowerer(programs.data, Mode(), Totals(left_out=programs.split.likelihood))
        self._lowerer.parameters(programs.parameters, lambda leaf, _: leaf.in_columns(self._inputs))
        for block in ("transformed parameters", "model"):
            self._lowerer.checked_block(programs.syntax, block)
        bounds = (end for leaf in programs.parameters for end in self._lowerer.bounds_of(leaf).values())
        in_bounds = (storage for end in bounds for storage in end.reads())
        self._body = _leading_to_terms(self._lowerer.code.body, in_bounds)
        self._nodes_seen = 0
        self._values: dict[Expr, Expr] = {}  # Counters and places are known in terms of parameters and data.
        self._sources: defaultdict[Storage, frozenset[int]] = defaultdict(frozenset)
        while self._spread(self._body, frozenset()):
            pass

    def __iter__(self) -> Iterator[Factor | tree.Expression]:
        """A term that is not plainly made of factors comes as it is written."""
        return self._unrolled(self._body)

    def declared_ends(self, leaf: Leaf, index: Sequence[int]) -> Limits:
        """The declared bounds of one element. Call this only after iterating over the terms."""
        bounds = self._lowerer.bounds_of(leaf)
        lower, upper = (
            self._number(bound.at(*map(expr, index[len(index) - len(bound.shape) :]))) if bound else None
            for bound in (bounds.get("lower"), bounds.get("upper"))
        )
        return lower, upper

    def _resolved(self, value: Expr) -> Expr:
        def known(node: Expr) -> Expr:
            self._nodes_seen += 1
            return self._values.get(node, node)

        return transform(value, known)

    def _may_go_on(self, has_terms: bool) -> bool:
        return self._nodes_seen < (_MOST_NODES if has_terms else _MOST_NODES_WITHOUT_TERMS)

    def _number(self, value: Expr) -> Expr:
        return real(self._resolved(value))

    def _columns_in(self, values: Sequence[Expr]) -> frozenset[int]:
        """Storage other than the parameters is taken as a whole, with all that is ever written to it."""
        columns: set[int] = set()
        for node in operands_first(values):
            self._nodes_seen += 1
            if isinstance(node, Load) and node.buffer is self._inputs:
                first, last = node.index.bounds
                columns.update(range(max(first, 0), min(last + 1, self._columns)))
        return frozenset(columns).union(*(self._sources[each] for value in values for each in value.reads))

    def _spread(self, body: Body, control: frozenset[int]) -> bool:
        """Whether any storage gained a source."""
        has_grown = False
        for statement in body:
            columns = control | self._columns_in(statement.expressions)
            for storage in statement.written if isinstance(statement, Assignment) else ():
                has_grown |= not columns <= self._sources[storage]
                self._sources[storage] |= columns
            for inner in statement.bodies:
                has_grown |= self._spread(inner, columns)
        return has_grown

    def _unrolled(self, body: Body) -> Iterator[Factor | tree.Expression]:
        for statement in body:
            statement = statement.with_expressions(self._resolved)
            terms = _terms_in(statement)
            self._nodes_seen += 1
            if isinstance(statement, _Term):
                yield from self._factors(statement)
            elif isinstance(statement, If) and isinstance(statement.condition, Const):
                taken = statement.then if statement.condition is TRUE else statement.otherwise
                yield from self._unrolled(taken)
            elif isinstance(statement, For) and self._is_followed(statement, terms):
                yield from self._iterations(statement, terms)
            else:
                yield from self._passed_over(statement, terms)

    def _iterations(self, loop: For, terms: Sequence[_Term]) -> Iterator[Factor | tree.Expression]:
        for number in range(value_of(loop.count)):
            if not self._may_go_on(bool(terms)):
                yield from self._passed_over(loop, terms)
                return
            self._values[loop.counter] = expr(number)
            yield from self._unrolled(loop.body)

    def _passed_over(self, statement: Statement, terms: Sequence[_Term]) -> Iterator[tree.Expression]:
        yield from (term.node for term in terms)
        self._note(statement)

    def _is_followed(self, loop: For, terms: Sequence[_Term]) -> bool:
        """A loop with no term matters only if it may be copying parameters, and so is short."""
        count = value_of(loop.count)
        return count is not None and (bool(terms) or count <= self._columns)

    def _note(self, statement: Statement) -> None:
        if isinstance(statement, Set) and all(isinstance(index, Const) for index in statement.place.args):
            self._values.pop(statement.place, None)
            changing = statement.value.reads - {self._inputs}
            if all(map(is_known_data, changing)):
                self._values[statement.place] = statement.value
        else:
            known, written = self._values.items(), statement.writes
            self._nodes_seen += len(known) // _PLACES_FOR_A_NODE
            self._values = {place: value for place, value in known if place.reads.isdisjoint(written)}

    def _factors(self, term: _Term) -> Iterator[Factor | tree.Expression]:
        sizes = {value_of(self._resolved(each.size)) for each in term.arguments if each.shape} or {1}
        if not term.distribution or None in sizes or len(sizes) > 1:
            yield term.node
            return
        lower, upper = (None if end is None else self._number(end) for end in term.limits)
        for number in range(sizes.pop()):
            variate, *arguments = (self._number(each.broadcast(expr(number))) for each in term.arguments)
            is_parameter = isinstance(variate, Load) and variate.buffer is self._inputs
            column = value_of(variate.args[0]) if is_parameter else None
            is_too_long = number > 0 and not self._may_go_on(has_terms=True)
            if column is None or not 0 <= column < self._columns or is_too_long:
                yield term.node
                return
            parents = self._columns_in([*arguments, *(end for end in (lower, upper) if end is not None)])
            yield Factor(column, term.distribution, arguments, (lower, upper), parents)
