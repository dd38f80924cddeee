"""What the formulas of one response say before any table is read: their terms, and the columns in them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from hyla.core.errors import InputError
from hyla.formula.data.scope import FACTOR_CALLS
from hyla.formula.families.base import Family
from hyla.formula.parsing.expansion import Terms, expand
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Call, Name, Node, is_call, walk
from hyla.formula.terms.nonlinear import Nonlinear
from hyla.formula.terms.registry import BY_FUNCTION, OTHERS_IN_BRMS, kind_of

# In the functions of the table's columns, these arguments hold a setting and never a column.
_SETTINGS = ("raw", "ordered", "na.rm", "sigma", "levels", "labels", "ref")
_FLAGS = Name("T"), Name("F")
_BARS = ("|", "||")
# Of what follows a response, a prediction needs the first of these, and a likelihood the second too.
_CONDITIONS, _OBSERVED = ("trials", "se", "trunc", "rate", "thres", "bhaz"), ("weights", "cens", "dec")
# A mention is a name, and whether it only tells rows apart there.
Mention: TypeAlias = tuple[str, bool]


def _mentions(node: Node, is_label: bool = False) -> Iterator[Mention]:
    if isinstance(node, Name):
        yield node.text, is_label
    elif isinstance(node, Call):
        is_label = node.function in FACTOR_CALLS or (is_label and node.function in ("(", ":", "/"))
        for each in node.arguments:
            yield from _mentions(each, is_label)
        for key, each in node.named:
            if key not in _SETTINGS and each not in _FLAGS:
                yield from _mentions(each, is_label or key == "gr")


def _names(mentions: Iterable[Mention]) -> set[str]:
    return {name for name, _ in mentions}


def _expressions(variable: Node, groups: bool = True) -> Iterable[tuple[Node, bool]]:
    if not ((kind := kind_of(variable)) and isinstance(variable, Call)):
        return [(variable, False)]
    return [*kind.expressions(variable), *(kind.group_expressions(variable) if groups else ())]


def _mentions_in(variables: Iterable[Node], groups: bool = True) -> list[Mention]:
    found = (inner for variable in variables for inner in _expressions(variable, groups))
    return [each for inner in found for each in _mentions(*inner)]


def _refuse_nested_terms(variable: Node) -> None:
    for expression, _ in _expressions(variable):
        for node in walk(expression):
            if isinstance(node, Call) and node.function in ("mm", "mmc", "gr"):
                remedy = "Write, for one, (1 + mmc(x1, x2) | mm(g1, g2)) or (1 | gr(g, by = f))."
                raise InputError(f"{node} cannot stand here, since it is part of a group term.", remedy)
        for node in filter(kind_of, walk(expression)):
            if is_call(variable, *_BARS) and (node is expression or not is_call(node, *_BARS)):
                raise InputError(f"In Hyla, {node} cannot vary by group.", "Keep it outside the brackets.")
            if not is_call(node, *_BARS):  # Inside an expression, | means "or".
                cause = f"{node} cannot stand inside another expression."
                raise InputError(cause, "Make it a term by itself.")


class ResponseOutline:
    def __init__(self, specification: Specification, family: Family, headings: Sequence[str]) -> None:
        self.specification, self.family, self._headings = specification, family, headings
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
        if is_call(specification.response, "cbind") and not family.has_columns:
            remedy = "Write successes | trials(total), or mvbind() for several responses, as in brms."
            raise InputError(
                f"In the family {family.name}, {specification.response} cannot be a response.", remedy
            )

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
        written = self.specification
        left = _names(
            [*self.in_response, *self._after(*written.additions), *_mentions_in(written.bound_with)]
        )
        dot = [name for name in self._headings if name not in left]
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

    @property
    def in_response(self) -> list[Mention]:
        return list(_mentions(self.specification.response))

    def _after(self, *additions: str) -> list[Mention]:
        found = self.specification.additions
        return [each for name in additions if name in found for each in _mentions(found[name])]

    @property
    def beside_response(self) -> list[Mention]:
        return [*_mentions_in(self._variables), *self._after(*self.specification.additions)]

    def mentions(self, response: bool = True, conditions: bool = True, groups: bool = True) -> list[Mention]:
        additions = [
            *(_CONDITIONS if conditions else ()),
            *((*_OBSERVED, "mi", "subset") if response else ()),
        ]
        left = [*(self.in_response if response else ()), *self._after(*additions)]
        return [*left, *_mentions_in(self._variables, groups)]

    @property
    def outside_group_terms(self) -> set[str]:
        return _names(_mentions_in(each for each in self._variables if not is_call(each, *_BARS)))

    @property
    def unneeded(self) -> list[Mention]:
        """The columns that follow a minus sign."""
        nodes = (node for name in self.terms for node in walk(self.specification.parts[name].side))
        removed = (node.arguments[-1] for node in nodes if isinstance(node, Call) and node.function == "-")
        return _mentions_in(each for each in removed if isinstance(each, Name))

    @cached_property
    def made_factors(self) -> set[str]:
        nodes = (node for part in self.specification.parts.values() for node in walk(part.side))
        return _names(_mentions_in(node for node in nodes if is_call(node, *FACTOR_CALLS)))

    @property
    def ranked(self) -> set[str]:
        stepped = (each for each in self._variables if (kind := kind_of(each)) and kind.is_stepped)
        return _names(_mentions_in(stepped)) - self.made_factors

    @cached_property
    def may_be_missing(self) -> Collection[str]:
        """The end of a censoring interval is empty in the rows that have none."""
        cens = self.specification.additions.get("cens")
        end = cens.bind("x", "y2").get("y2") if cens else None
        others = _names([*_mentions_in(self._variables), *self.in_response])
        return _names(_mentions(end)) - others if end else ()

    @property
    def imputed(self) -> set[str]:
        """The columns whose gaps the fit fills, and which this response needs nowhere else."""
        filled = [each for each in self._variables if (kind := kind_of(each)) and kind.fills_gaps]
        found = _mentions_in(filled)
        if "mi" in self.specification.additions:
            found += [*self.in_response, *self._after("mi")]
        others = _mentions_in(each for each in self._variables if each not in filled)
        return _names(found) - _names([*others, *self._after(*_CONDITIONS, *_OBSERVED)])
