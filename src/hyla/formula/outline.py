"""What a formula says before any table is read: its parameters, its terms and the columns that they need."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from hyla.core.errors import InputError
from hyla.formula.data.design import INTERCEPT
from hyla.formula.data.functions import CONSTANTS
from hyla.formula.data.scope import FACTOR_CALLS
from hyla.formula.families.base import Family
from hyla.formula.families.registry import DEFAULT_FAMILY, family_of
from hyla.formula.parsing.expansion import Terms, expand
from hyla.formula.parsing.specification import specification
from hyla.formula.parsing.syntax import Call, Name, Node, is_call, parse, walk
from hyla.formula.terms.nonlinear import Nonlinear
from hyla.formula.terms.registry import BY_FUNCTION, OTHERS_IN_BRMS, kind_of

# In the functions of the table's columns, these arguments hold a setting and never a column.
_SETTINGS = ("raw", "ordered", "na.rm", "sigma", "levels", "labels", "ref")
_FLAGS = Name("T"), Name("F")
# A mention is a name, and whether it only tells rows apart there.
_Mention: TypeAlias = tuple[str, bool]


def _mentions(node: Node, is_label: bool = False) -> Iterator[_Mention]:
    if isinstance(node, Name):
        yield node.text, is_label
    elif isinstance(node, Call):
        is_label = node.function in FACTOR_CALLS or (is_label and node.function in ("(", ":", "/"))
        named = (each for key, each in node.named if key not in _SETTINGS and each not in _FLAGS)
        for each in (*node.arguments, *named):
            yield from _mentions(each, is_label)


def _expressions(variable: Node) -> Iterable[tuple[Node, bool]]:
    kind = kind_of(variable)
    return kind.expressions(variable) if kind and isinstance(variable, Call) else [(variable, False)]


def _mentions_in(variables: Iterable[Node]) -> list[_Mention]:
    return [each for variable in variables for inner in _expressions(variable) for each in _mentions(*inner)]


def _is_group(node: Node) -> bool:
    return bool((kind := kind_of(node)) and kind.is_group)


def _refuse_nested_terms(variable: Node) -> None:
    for expression, _ in _expressions(variable):
        for node in filter(kind_of, walk(expression)):
            if _is_group(variable) and (node is expression or not _is_group(node)):
                raise InputError(f"In Hyla, {node} cannot vary by group.", "Keep it outside the brackets.")
            if not _is_group(node):  # Inside an expression, | means "or".
                cause = f"{node} cannot stand inside another expression."
                raise InputError(cause, "Make it a term by itself.")


def _family(given: str | None, written: Node | None) -> Family:
    nodes = written, None if given is None else parse(given, "family")
    families = [family_of(node) for node in nodes if node]
    if len(families) == 2 and families[0] != families[1]:
        raise InputError("The formula names one family, and another is given beside it.", "Keep one.")
    return families[0] if families else family_of(Name(DEFAULT_FAMILY))


class Outline:
    def __init__(self, formula: str, family: str | None, headings: Sequence[str] = ()) -> None:
        """`headings` are those of the table, which `.` stands for."""
        self.specification = specification(formula)
        self.family, self.headings = _family(family, self.specification.family), headings
        parts = self.specification.parts
        others = parts.keys() - {"mu", *self.family.parameter_names}
        named = {
            name: {each.text for each in walk(part.side) if isinstance(each, Name)} & others
            for name, part in parts.items()
            if part.is_nonlinear
        }
        self.nonlinear_parameters = [name for name in parts if any(name in used for used in named.values())]
        sorter = TopologicalSorter({name: sorted(named.get(name, ())) for name in parts})
        try:
            self.order = list(sorter.static_order())
        except CycleError as cycle:
            raise InputError(f"{cycle.args[1][0]} is defined through itself.", "Break the circle.") from None
        for name, used in named.items():
            if not used:
                cause = f"The non-linear formula of {name} has no parameter with a formula of its own."
                raise InputError(cause, "Write, for one, bf(y ~ a * exp(b * x), a + b ~ 1, nl = TRUE).")
        self._refuse_misplaced_terms()

    def _refuse_misplaced_terms(self) -> None:
        for part in self.specification.parts.values():
            for node in walk(part.side):
                if part.is_nonlinear and kind_of(node):
                    cause = f"A non-linear formula is plain arithmetic, so it cannot hold {node}."
                    raise InputError(cause, f"Put it in the formula of a parameter, as in a ~ 1 + ({node}).")
                if isinstance(node, Call) and node.function in OTHERS_IN_BRMS.split() and not kind_of(node):
                    known = ", ".join(f"{name}()" for name in BY_FUNCTION if name.isidentifier())
                    cause = f"Hyla lacks brms's {node.function}() terms."
                    raise InputError(cause, f"Hyla has {known} and the group terms.")
        # The brackets make a term on the left side count as nested.
        for variable in (Call("(", (self.specification.response,)), *self._variables):
            _refuse_nested_terms(variable)

    @cached_property
    def terms(self) -> dict[str, Terms]:
        """The terms of each linear formula."""
        left = {name for name, _ in self._left(self.specification.additions)}
        dot = [name for name in self.headings if name not in left]
        return {
            name: replace(expand(part.side, dot), has_cell_means=part.has_cell_means)
            for name, part in self.specification.parts.items()
            if not part.is_nonlinear
        }

    @cached_property
    def _variables(self) -> list[Node]:
        """The variables on the right side of every formula."""
        found = []
        for name, part in self.specification.parts.items():
            if part.is_nonlinear:
                found += Nonlinear(part.side, self.nonlinear_parameters).covariates
            else:
                found += self.terms[name].variables
        return found

    def _left(self, additions: Iterable[str], response: bool = True) -> list[_Mention]:
        found = self.specification.additions
        nodes = [self.specification.response] if response else []
        nodes += [found[name] for name in additions if name in found]
        return [each for node in nodes for each in _mentions(node)]

    def _right(self, groups: bool = True) -> list[_Mention]:
        return _mentions_in(each for each in self._variables if groups or not _is_group(each))

    def _columns(self, mentions: Iterable[_Mention]) -> list[str]:
        reserved = {INTERCEPT.text, *(CONSTANTS.keys() - self.headings)}
        return list(dict.fromkeys(name for name, _ in mentions if name not in reserved))

    def columns(self, *, response: bool = True, conditions: bool = True, groups: bool = True) -> list[str]:
        """The conditions are the trials, standard errors and limits that a predicted response needs."""
        additions = ["trials", "se", "trunc"] if conditions else []
        additions += ["weights", "cens"] if response else []
        return self._columns([*self._left(additions, response), *self._right(groups)])

    @cached_property
    def written(self) -> list[str]:
        """Every column that the formula names, even to leave it out."""
        nodes = (node for name in self.terms for node in walk(self.specification.parts[name].side))
        removed = (node.arguments[-1] for node in nodes if isinstance(node, Call) and node.function == "-")
        mentions = _mentions_in(each for each in removed if isinstance(each, Name))
        return list(dict.fromkeys([*self.columns(), *self._columns(mentions)]))

    @cached_property
    def labels(self) -> Collection[str]:
        """The columns that only tell rows apart."""
        mentions = {*self._right(), *self._left(self.specification.additions)}
        return {name for name, _ in mentions if (name, False) not in mentions}

    @cached_property
    def groups(self) -> Collection[str]:
        """The columns that only name groups."""
        return set(self.labels) - set(self.columns(groups=False))

    @cached_property
    def _made_factors(self) -> set[str]:
        nodes = (node for part in self.specification.parts.values() for node in walk(part.side))
        return {name for name, _ in _mentions_in(node for node in nodes if is_call(node, *FACTOR_CALLS))}

    @cached_property
    def ranked(self) -> set[str]:
        """The columns whose numbers a term takes as ordered steps."""
        stepped = (each for each in self._variables if (kind := kind_of(each)) and kind.is_stepped)
        return {name for name, _ in _mentions_in(stepped)} - self._made_factors

    @property
    def stepped(self) -> set[str]:
        """The columns that take no value between those of the fit, even if they are numbers."""
        return self.ranked | self._made_factors

    @cached_property
    def may_be_missing(self) -> Collection[str]:
        """The end of a censoring interval is empty in the rows that have none."""
        cens = self.specification.additions.get("cens")
        end = cens.bind("x", "y2").get("y2") if cens else None
        others = {name for name, _ in (*self._right(), *_mentions(self.specification.response))}
        return {name for name, _ in _mentions(end)} - others if end else ()
