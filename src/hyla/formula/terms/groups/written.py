"""A group term as it is written: what varies, and the groupings to the right of its `|`."""

from collections.abc import Iterator
from dataclasses import replace

from hyla.core.errors import InputError
from hyla.formula.parsing.expansion import expand
from hyla.formula.parsing.syntax import Call, Name, Node, Text, flag, is_call, operands, stated, word
from hyla.formula.terms.groups.grouping import Grouping, MultipleMembership


def _with_settings(given: dict[str, Node], grouping: Grouping) -> Grouping:
    if word(given.get("dist", Text("gaussian"))) != "gaussian":
        raise InputError("Hyla's group effects are normal.", "Leave dist out.")
    if "by" in given and "cov" in given:
        raise InputError("In Hyla, a group cannot have both by and cov.", "Keep one.")
    return replace(
        grouping,
        is_correlated=flag(given.get("cor"), grouping.is_correlated),
        identifier=word(given["id"]) if "id" in given else grouping.identifier,
        cov=word(given["cov"]) if "cov" in given else None,
        by=given.get("by"),
    )


def _require_column(variable: Node) -> None:
    if not (isinstance(variable, Name) or is_call(variable, "factor", "as.factor")):
        raise InputError(f"{variable} cannot be a group.", "Name a column, or several as a:b or a/b.")


def _multiple_membership(call: Call, outer: Grouping) -> Grouping:
    given = call.settings("weights", "scale", "cor", "id", "cov", "dist")
    shares = operands(given["weights"], "cbind") if "weights" in given else []
    if len(call.arguments) < 2 or len(shares) not in (0, len(call.arguments)):
        remedy = "Write mm(g1, g2), or mm(g1, g2, weights = cbind(w1, w2))."
        raise InputError(f"{call} needs two or more groups, and any weights for each.", remedy)
    for variable in call.arguments:
        _require_column(variable)
    own = MultipleMembership(call.arguments, outer.is_correlated, outer.identifier)
    return _with_settings(given, replace(own, shares=tuple(shares), is_scaled=flag(given.get("scale"), True)))


def _expanded(side: Node, grouping: Grouping) -> Iterator[Grouping]:
    for term in expand(side).terms or [(side,)]:
        match term:
            case (Call("gr") as call,):
                given = call.bind("group", "by", "cor", "id", "cov", "dist")
                yield from _expanded(given["group"], _with_settings(stated(given), grouping))
            case (Call("mm") as call,):
                yield _multiple_membership(call, grouping)
            case _:
                for variable in term:
                    _require_column(variable)
                yield replace(grouping, variables=term)


def groupings(bar: Call) -> tuple[Node, list[Grouping]]:
    """The left side of `(x | g)` or `(x | id | g)`, and a grouping for each term on its right."""
    (left, right), identifier = bar.arguments, None
    if isinstance(left, Call) and left.function == "|":
        identifier, left = word(left.arguments[1]), left.arguments[0]
    return left, list(_expanded(right, Grouping((), bar.function == "|", identifier)))
