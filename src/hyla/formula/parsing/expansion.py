"""The right side of a formula as a list of terms, by the rules of R's `terms` (Wilkinson and Rogers 1973)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from hyla.core.errors import InputError
from hyla.formula.parsing.syntax import Call, Name, Node, Number

Term: TypeAlias = tuple[Node, ...]  # A term is the product of these variables.

MOST_TERMS = 5000  # This stops a formula such as .^9 before it fills the memory.


@dataclass(frozen=True)
class Terms:
    """Main effects in the order written, then interactions by degree."""

    intercept: bool
    terms: tuple[Term, ...]
    removed: tuple[Term, ...] = ()  # These follow a minus sign.
    has_cell_means: bool = True

    @property
    def variables(self) -> list[Node]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Node], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MOST_TERMS:
            raise InputError(f"The formula has more than {MOST_TERMS:,} terms.", "Use fewer interactions.")
    return list(found.values())


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(first + second for first in left for second in right)


def _joined(terms: list[Term]) -> list[Term]:
    return [tuple(variable for term in terms for variable in term)]


class _Expansion:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.intercept = True
        self.removed: list[Term] = []
        self.written: dict[Node, int] = {}

    def variable(self, node: Node) -> Term:
        self.written.setdefault(node, len(self.written))
        return (node,)

    def expand(self, node: Node, adding: bool = True) -> list[Term]:
        match node:
            case Number(0 | 1):
                self.intercept = bool(node.value) == adding
                return []
            case Name("."):
                return [self.variable(Name(name)) for name in self.dot]
            case Call("(" | "+", arguments):
                return _distinct(term for each in arguments for term in self.expand(each, adding))
            case Call("-", (*left, right)):
                kept = self.expand(left[0], adding) if left else []
                self.removed.extend(taken := self.expand(right, not adding))
                removed = set(map(frozenset, taken))
                return [term for term in kept if frozenset(term) not in removed]
            case Call(":" | "*" | "/" | "%in%" as operator, (first, second)):
                return self._product(operator, self._part(first, node), self._part(second, node))
            case Call("^", (base, power)):
                return self._power(self._part(base, node), power, node)
            case Name() | Call() if not (isinstance(node, Call) and node.function == "~"):
                return [self.variable(node)]
        raise InputError(f"{node} cannot be a term.", "Put arithmetic in I(), and a name in `backquotes`.")

    def _part(self, node: Node, whole: Node) -> list[Term]:
        if terms := self.expand(node):
            return terms
        raise InputError(f"In {whole}, {node} is not a variable.", f"For arithmetic, write I({whole}).")

    @staticmethod
    def _product(operator: str, left: list[Term], right: list[Term]) -> list[Term]:
        if operator == "/":
            return _distinct(left + _crossed(_joined(left), right))
        crossed = _crossed(left, _joined(right) if operator == "%in%" else right)
        return _distinct(left + right + crossed) if operator == "*" else crossed

    @staticmethod
    def _power(base: list[Term], power: Node, whole: Node) -> list[Term]:
        # R silently reads x^2 as x, which nobody means.
        if not (isinstance(power, Number) and power.value >= 1 and power.value % 1 == 0 and len(base) > 1):
            cause = f"In a formula ^ crosses terms, so {whole} is not a power."
            raise InputError(cause, f"Write I({whole}) for one.")
        terms = base
        for _ in range(min(int(power.value), len(base)) - 1):
            terms = _crossed(base, terms)
        return terms


def in_order(terms: Sequence[Term], variables: Sequence[Node]) -> tuple[Term, ...]:
    """Each term with its variables in this order."""
    place = {variable: number for number, variable in enumerate(variables)}
    return tuple(tuple(sorted(term, key=place.__getitem__)) for term in terms)


def expand(side: Node, dot: Sequence[str] = ()) -> Terms:
    """`dot` lists the columns that `.` stands for."""
    expansion = _Expansion(dot)
    terms = sorted(expansion.expand(side), key=len)
    return Terms(expansion.intercept, in_order(terms, list(expansion.written)), tuple(expansion.removed))
