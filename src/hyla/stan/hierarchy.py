"""The group effects of a centred hierarchy, and the part of the program that gives their prior.

A parameter is such an effect if it has no bounds, and a normal prior whose scale is estimated. Neither that
scale nor the mean may depend on any of the effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from hyla.stan.split import addends
from hyla.stan.syntax import tree

BLOCKS = ("transformed parameters", "model")
# A path is a statement, after those that enclose it.
_Path = tuple[tree.Statement, ...]


@dataclass(frozen=True)
class Hierarchy:
    """Group effects, their densities (`terms`), the `statements` that those need, and what these read."""

    effects: tuple[tree.Symbol, ...] = ()
    terms: frozenset[tree.Call] = frozenset()
    statements: frozenset[tree.Statement] = frozenset()
    sources: frozenset[tree.Symbol] = frozenset()

    def __or__(self, other: "Hierarchy") -> "Hierarchy":
        sets = self.terms | other.terms, self.statements | other.statements, self.sources | other.sources
        return Hierarchy((*self.effects, *other.effects), *sets)


def _paths(statement: tree.Statement, above: _Path = ()) -> Iterator[_Path]:
    yield (path := (*above, statement))
    for child in statement.children():
        yield from _paths(child, path) if isinstance(child, tree.Statement) else ()


def densities_in(statement: tree.Statement) -> list[tree.Expression]:
    if isinstance(statement, tree.Tilde):
        return [] if statement.truncation else [statement.density]
    if isinstance(statement, tree.Increment) and statement.total == "target":
        return [part for sign, part in addends(statement.value) if sign > 0]
    return []


def _is_prior_of(term: tree.Expression, effect: tree.Symbol) -> bool:
    if not tree.is_call(term, "normal_lpdf", "normal_lupdf") or tree.callee_of(term):
        return False
    variate, scale = tree.variable_of(term.arguments[0]), term.arguments[-1]
    return isinstance(variate, tree.Name) and variate.symbol is effect and not scale.is_data


def _own_symbols(statement: tree.Statement) -> set[tree.Symbol]:
    """The symbols that a statement uses, leaving out those of the statements inside it."""
    parts = (each for each in statement.children() if not isinstance(each, tree.Statement))
    return set().union(*map(tree.symbols_in, parts))


def _sets(statement: tree.Statement, symbols: set[tree.Symbol]) -> bool:
    if isinstance(statement, tree.Declaration):
        return statement.symbol in symbols
    return isinstance(statement, tree.Assignment) and not symbols.isdisjoint(tree.assigned_in(statement))


def _hierarchy_of(effect: tree.Symbol, paths: list[_Path]) -> Hierarchy:
    terms, statements, sources = set(), set[tree.Statement](), set[tree.Symbol]()

    def keep(path: _Path) -> None:
        sources.update(*map(_own_symbols, path))
        statements.update(path)

    for *above, statement in paths:
        for term in densities_in(statement):
            if isinstance(term, tree.Call) and _is_prior_of(term, effect):
                indices = tree.symbols_in(term.arguments[0]) - {effect}
                sources.update(indices, *map(tree.symbols_in, term.arguments[1:]))
                terms.add(term)
                statements.add(statement)
                keep(tuple(above))
    while wanted := [path for path in paths if path[-1] not in statements and _sets(path[-1], sources)]:
        for path in wanted:
            keep(path)
    jumps = any(isinstance(path[-1], tree.Jump) and path[0] in statements for path in paths)
    if jumps or not terms:
        return Hierarchy()
    return Hierarchy((effect,), frozenset(terms), frozenset(statements), frozenset(sources))


def find_hierarchy(syntax: tree.Program, sizes: dict[tree.Symbol, int]) -> Hierarchy:
    """The program's group effects. Of nested levels, only the one with the most effects is taken."""
    statements = [each for block in ("parameters", *BLOCKS) for each in syntax.statements(block)]
    paths = [path for statement in statements for path in _paths(statement)]
    found = Hierarchy()
    for each in sorted(syntax.declarations("parameters"), key=lambda each: -sizes[each.symbol]):
        sized = each.sized
        if sizes[each.symbol] and not (sized.is_structured or sized.bounds or sized.parts):
            joined = found | _hierarchy_of(each.symbol, paths)
            found = joined if joined.sources.isdisjoint(joined.effects) else found
    return found
