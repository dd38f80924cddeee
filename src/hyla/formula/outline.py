"""What a formula says before any table is read: its responses, and the columns that they need."""

from collections.abc import Collection, Iterable, Sequence
from copy import copy

from hyla.core.errors import InputError
from hyla.formula.data.design import INTERCEPT
from hyla.formula.data.functions import CONSTANTS
from hyla.formula.families.base import Family
from hyla.formula.families.registry import DEFAULT_FAMILY, family_of
from hyla.formula.parsing.responses import responses_of
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Name, operands, parse
from hyla.formula.response_outline import Mention, ResponseOutline


def _families(given: str | None, responses: Sequence[Specification]) -> list[Family]:
    """One family that is given serves each response that names none. A list has one for each response."""
    beside = [] if given is None else [family_of(each) for each in operands(parse(given, "family"), "list")]
    if len(beside) not in (0, 1, len(responses)):
        cause = f"The list has {len(beside)} families, and the formula has {len(responses)} responses."
        raise InputError(cause, "Give one family, or one for each response.")
    defaults = beside * (len(responses) // len(beside)) if beside else [family_of(Name(DEFAULT_FAMILY))]
    found = [
        family_of(each.family) if each.family else defaults[number % len(defaults)]
        for number, each in enumerate(responses)
    ]
    is_kept = [family == default for family, default in zip(found, defaults, strict=False)]
    if beside and not (all(is_kept) if beside[1:] else any(is_kept)):
        raise InputError("The formula names one family, and another is given beside it.", "Keep one.")
    return found


class Outline:
    """`labels` are the columns that only tell rows apart. Those that only name groups are `groups`."""

    def __init__(self, formula: str, family: str | None, headings: Sequence[str] = ()) -> None:
        """`headings` are those of the table, which `.` stands for."""
        written = responses_of(formula)
        self.headings, self.correlated = headings, written.correlated
        pairs = zip(written.each, _families(family, written.each), strict=True)
        self.responses = {each.name: ResponseOutline(each, own, headings) for each, own in pairs}
        mentions = {mention for each in self.responses.values() for mention in each.beside_response}
        mentions |= {(name, False) for each in self.responses.values() for name, _ in each.in_response}
        self.labels: Collection[str] = {name for name, _ in mentions if (name, False) not in mentions}
        self.groups: Collection[str] = set(self.labels) - set(self.columns(groups=False))

    def of_response(self, name: str) -> "Outline":
        """The outline of one response. Its columns keep the types that they have in the whole."""
        own = copy(self)
        own.responses = {name: self.responses[name]}
        return own

    def _columns(self, mentions: Iterable[Mention]) -> list[str]:
        reserved = {INTERCEPT.text, *(CONSTANTS.keys() - self.headings)}
        return list(dict.fromkeys(name for name, _ in mentions if name not in reserved))

    def columns(self, *, response: bool = True, conditions: bool = True, groups: bool = True) -> list[str]:
        """The conditions are the trials, standard errors and limits that a predicted response needs."""
        by_response = (each.mentions(response, conditions, groups) for each in self.responses.values())
        return self._columns(mention for own in by_response for mention in own)

    @property
    def written(self) -> list[str]:
        """Every column that the formula names, even to leave it out."""
        others = (mention for each in self.responses.values() for mention in each.unneeded)
        return list(dict.fromkeys([*self.columns(), *self._columns(others)]))

    @property
    def ranked(self) -> set[str]:
        """The columns whose numbers a term takes as ordered steps."""
        return {name for each in self.responses.values() for name in each.ranked}

    @property
    def stepped(self) -> set[str]:
        """The columns that take no value between those of the fit, even if they are numbers."""
        return self.ranked | {name for each in self.responses.values() for name in each.made_factors}

    @property
    def may_be_missing(self) -> Collection[str]:
        """The columns that a new row may lack. Of several responses, each takes the rows that suit it."""
        first, *others = self.responses.values()
        return self.columns() if others else first.may_be_missing
