"""What a formula says before any table is read: its parameters, its terms and the columns that they need."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from hyla.core.errors import InputError
from hyla.formula.data.design import INTERCEPT
from hyla.formula.data.functions import CONSTANTS
from hyla.formula.data.scope import FACTOR_CALLS
from hyla.formula.families.registry import Family, family_of
from hyla.formula.parsing.expansion import Terms, expand
from hyla.formula.parsing.specification import Specification, specification
from hyla.formula.parsing.syntax import Call, Name, Node, is_call, parse, walk
from hyla.formula.terms import nonlinear
from hyla.formula.terms.groups.grouping import groupings

# Arguments that hold a setting, and never a column.
_SETTINGS = "cov id cor dist bs k raw ordered na.rm sigma levels labels ref"
_ABSENT_TERMS = "t2 te ti gp me mi cs cse ar ma arma cosy unstr car sar fcor mmc re"


def _is_column(argument: str, value: Node) -> bool:
    return argument not in _SETTINGS.split() and value not in (Name("T"), Name("F"))


def _mentions(node: Node, is_label: bool = False) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it only tells rows apart there."""
    if isinstance(node, Name):
        yield node.text, is_label
    elif isinstance(node, Call):
        is_label = node.function in FACTOR_CALLS or (is_label and node.function in ("(", ":", "/", "gr"))
        for each in (
            *node.arguments,
            *(value for name, value in node.named if _is_column(name, value)),
        ):
            yield from _mentions(each, is_label)


def is_group_term(node: Node) -> bool:
    return is_call(node, "|", "||")


def _family(given: str | None, written: Node | None) -> Family:
    families = [
        family_of(node) for node in (written, parse(given, "family") if given is not None else None) if node
    ]
    if len(families) == 2 and families[0] != families[1]:
        raise InputError("The formula names one family, and another is given beside it.", "Keep one.")
    return families[0] if families else family_of(Name("gaussian"))


class Outline:
    def __init__(self, formula: str, family: str | None, headings: Sequence[str] = ()) -> None:
        """`headings` are those of the table, which `.` stands for."""
        self.specification: Specification = specification(formula)
        self.family, self.headings = _family(family, self.specification.family), headings
        parts = self.specification.parts
        named = {
            name: {each.text for each in walk(part.side) if isinstance(each, Name)}
            & (parts.keys() - {"mu", *self.family.names})
            for name, part in parts.items()
            if part.is_nonlinear
        }
        self.nonlinear_parameters = [name for name in parts if any(name in used for used in named.values())]
        try:
            self.order = list(
                TopologicalSorter({name: sorted(named.get(name, ())) for name in parts}).static_order()
            )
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
                if part.is_nonlinear and (is_group_term(node) or is_call(node, "s", "mo", "offset")):
                    remedy = f"Put it in the formula of a parameter, as in a ~ 1 + ({node})."
                    raise InputError(
                        f"A non-linear formula is plain arithmetic, so it cannot hold {node}.", remedy
                    )
                if isinstance(node, Call) and node.function in _ABSENT_TERMS.split():
                    remedy = "Hyla has s(), mo(), offset(), gr() and the group terms."
                    raise InputError(f"Hyla lacks brms's {node.function}() terms.", remedy)

    @cached_property
    def terms(self) -> dict[str, Terms]:
        """Of each linear formula."""
        left = {name for node in self._left(self.specification.additions) for name, _ in _mentions(node)}
        dot = [name for name in self.headings if name not in left]
        return {
            name: replace(expand(part.side, dot), has_cell_means=part.has_cell_means)
            for name, part in self.specification.parts.items()
            if not part.is_nonlinear
        }

    def _left(self, additions: Iterable[str], response: bool = True) -> list[Node]:
        found = self.specification.additions
        return [self.specification.response] * response + [found[name] for name in additions if name in found]

    def _right(self, groups: bool) -> Iterator[tuple[str, bool]]:
        for name, part in self.specification.parts.items():
            if part.is_nonlinear:
                nodes = nonlinear.covariates(part.side, self.nonlinear_parameters)
            else:
                nodes = self.terms[name].variables
            for node in nodes:
                if not (isinstance(node, Call) and is_group_term(node)):
                    yield from _mentions(node)
                elif groups:
                    left, found = groupings(node)
                    yield from (each for inner in expand(left).variables for each in _mentions(inner))
                    yield from (
                        each for one in found for inner in one.variables for each in _mentions(inner, True)
                    )

    def _columns(self, mentions: Iterable[tuple[str, bool]]) -> list[str]:
        names = dict.fromkeys(name for name, _ in mentions)
        return [
            name
            for name in names
            if name != INTERCEPT.text and (name not in CONSTANTS or name in self.headings)
        ]

    def columns(self, *, response: bool = True, conditions: bool = True, groups: bool = True) -> list[str]:
        """The conditions are the trials, standard errors and limits that a predicted response needs."""
        additions = ["trials", "se", "trunc"] * conditions + ["weights", "cens"] * response
        left = [each for node in self._left(additions, response) for each in _mentions(node)]
        return self._columns([*left, *self._right(groups)])

    @cached_property
    def written(self) -> list[str]:
        """Every column that the formula names, even to leave it out."""
        removed = [
            each
            for name, part in self.specification.parts.items()
            for node in walk(part.side)
            if name in self.terms and isinstance(node, Call) and node.function == "-"
            for each in _mentions(node.arguments[-1])
            if isinstance(node.arguments[-1], Name)
        ]
        return list(dict.fromkeys([*self.columns(), *self._columns(removed)]))

    @cached_property
    def labels(self) -> Collection[str]:
        mentions = {
            *self._right(True),
            *(each for node in self._left(self.specification.additions) for each in _mentions(node)),
        }
        return {name for name, _ in mentions if (name, False) not in mentions}

    @cached_property
    def groups(self) -> Collection[str]:
        """The columns that only name groups."""
        return set(self.labels) - set(self.columns(groups=False))

    def _inside(self, *functions: str) -> set[str]:
        calls = (node for part in self.specification.parts.values() for node in walk(part.side))
        return {name for call in calls if is_call(call, *functions) for name, _ in _mentions(call)}

    @cached_property
    def stepped(self) -> Collection[str]:
        """The columns that take no value between those of the fit, even if they are numbers."""
        return self._inside("mo", *FACTOR_CALLS)

    @cached_property
    def monotonic(self) -> Collection[str]:
        """The columns in mo() that no call makes a factor of."""
        return self._inside("mo") - self._inside(*FACTOR_CALLS)

    @cached_property
    def may_be_missing(self) -> Collection[str]:
        """The end of a censoring interval is empty in the rows that have none."""
        cens = self.specification.additions.get("cens")
        end = cens.bind("x", "y2").get("y2") if cens else None
        others = {name for name, _ in (*self._right(True), *_mentions(self.specification.response))}
        return {name for name, _ in _mentions(end)} - others if end else ()
