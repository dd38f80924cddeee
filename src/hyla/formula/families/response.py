"""The left side of a formula on the rows of a table, checked against the family."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, as_factor
from hyla.formula.data.scope import Scope
from hyla.formula.families.registry import Family
from hyla.formula.parsing.syntax import Call, Node, flag, listed

LEFT, EXACT, RIGHT, INTERVAL = -1, 0, 1, 2  # brms's codes of censoring
_CENSORING = {
    "left": LEFT,
    "none": EXACT,
    "right": RIGHT,
    "interval": INTERVAL,
    "false": EXACT,
    "true": RIGHT,
}
_MOST_CATEGORIES, _LARGEST_COUNT = 100, 2**31 - 1


@dataclass(frozen=True)
class _ByRow:
    def column(self, rows: slice) -> Self:
        """Some rows, shaped to broadcast over draws."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(
            self, **{name: array[rows, None] for name, array in arrays.items() if array is not None}
        )


@dataclass(frozen=True)
class Conditions(_ByRow):
    """What is known of a row before its response is."""

    trials: Floats | None = None
    se: Floats | None = None
    # The response was recorded only if above < y <= up_to. A limit that cuts nothing off is infinite.
    above: Floats | None = None
    up_to: Floats | None = None


@dataclass(frozen=True)
class Observations(_ByRow):
    y: Floats  # a category is its number, from 1
    censoring: Floats | None = None
    y2: Floats | None = None  # the end of an interval
    weights: Floats | None = None


def _counts(scope: Scope, node: Node, remedy: str) -> Floats:
    values = scope.numbers(node)
    is_count = (values >= 0) & (values % 1 == 0) & (values <= _LARGEST_COUNT)
    scope.require(is_count, lambda row: f"{node} is {values[row]:g}, which is not a count.", remedy)
    return values


def _not_negative(scope: Scope, node: Node, may_be_zero: bool) -> Floats:
    values = scope.numbers(node)
    holds, remedy = (values >= 0, "Give 0 or more.") if may_be_zero else (values > 0, "Give more than 0.")
    scope.require(holds, lambda row: f"{node} is {values[row]:g}.", remedy)
    return values


def estimates_sigma(additions: Mapping[str, Call]) -> bool:
    return "se" not in additions or flag(additions["se"].bind("x", "sigma").get("sigma"), False)


def require_suitable(family: Family, additions: Mapping[str, Call]) -> None:
    for name in additions.keys() - family.additions.split():
        remedy = "Use the family binomial." if name == "trials" else "Leave it out, or change the family."
        raise InputError(f"The family {family.name} does not take {name}().", remedy)
    if "trials" in family.additions and "trials" not in additions:
        remedy = "Write successes | trials(total) ~ ..., or for single trials use the family bernoulli."
        raise InputError(f"The family {family.name} needs the number of trials.", remedy)


def _limits(scope: Scope, call: Call, family: Family) -> Conditions:
    assert family.distribution
    bound, support = call.bind("lb", "ub", required=0), family.distribution
    lower, upper = (
        scope.numbers(bound[name], finite=False) if name in bound else np.full(len(scope), sign * np.inf)
        for name, sign in (("lb", -1), ("ub", 1))
    )
    scope.require(lower < upper, lambda row: f"{call} leaves no room.", "Keep lb under ub.")
    above, up_to = (np.ceil(lower) - 1, np.floor(upper)) if support.is_discrete else (lower, upper)
    return Conditions(
        above=np.where(lower > support.lower, above, -np.inf),
        up_to=np.where(upper < support.upper, up_to, np.inf),
    )


def conditions(scope: Scope, additions: Mapping[str, Call], family: Family) -> Conditions:
    found = _limits(scope, additions["trunc"], family) if "trunc" in additions else Conditions()
    if "trials" in additions:
        found = replace(found, trials=_counts(scope, additions["trials"].bind("x")["x"], "Correct it."))
    if "se" in additions:
        se = _not_negative(scope, additions["se"].bind("x", "sigma")["x"], estimates_sigma(additions))
        found = replace(found, se=se)
    return found


def categories(scope: Scope, node: Node, family: Family) -> Factor | None:
    """The response of a family that takes one as categories."""
    if family.distribution and family.name != "bernoulli":
        return None
    column = scope.column(node)
    factor = as_factor(column)
    if family.is_ordinal and not isinstance(column, Factor):
        scope.require(
            (column >= 1) & (column % 1 == 0) & (column <= _MOST_CATEGORIES),
            lambda row: (
                f"{node} is {column[row]:g}, but ordinal responses are numbered from 1 to {_MOST_CATEGORIES}."
            ),
            f"Number them so, or give their order with --ordered {node}=...",
        )
        levels = tuple(map(str, range(1, int(column.max()) + 1)))
        scope.learn(f"levels of {node}", lambda: {"levels": levels, "ordered": True})
    elif family.name == "bernoulli" and (factor.is_truth or set(factor.used) <= {"0", "1"}):
        scope.learn(
            f"levels of {node}",
            lambda: {"levels": factor.levels if factor.is_truth else ["0", "1"], "ordered": False},
        )
    factor = scope.levelled(str(node), factor)
    if family.is_ordinal and not factor.ordered:
        remedy = f"Give it with --ordered {node}=low,middle,high, or in Python with ordered=."
        raise InputError(
            f"An ordinal response needs the order of its levels, which the text of {node} lacks.", remedy
        )
    most = 2 if family.name == "bernoulli" else _MOST_CATEGORIES
    if not 2 <= len(factor.levels) <= most:
        cause = f"{node} has {len(factor.levels):,} values ({listed(factor.levels, 6)})."
        wanted = "two" if most == 2 else f"from 2 to {most}"
        raise InputError(cause, f"The family {family.name} needs {wanted}.", scope.frame.file)
    return factor


def _censoring(scope: Scope, call: Call, y: Floats) -> tuple[Floats, Floats]:
    bound = call.bind("x", "y2")
    given = as_factor(scope.column(bound["x"]))
    meanings = _CENSORING | {str(code): code for code in _CENSORING.values()}
    codes = np.array([meanings.get(level.lower(), np.nan) for level in given.levels])[given.codes]
    scope.require(
        ~np.isnan(codes),
        lambda row: f"'{given.levels[given.codes[row]]}' does not say how a row is censored.",
        "Use 0 or none, 1 or right, -1 or left, and 2 or interval.",
    )
    ends = scope.unchecked(bound["y2"]) if "y2" in bound else np.full(len(y), np.nan)
    scope.require(
        (codes != INTERVAL) | (ends > y),
        lambda row: f"The interval that starts at {y[row]:g} needs a greater end.",
        "Give it as the second argument: cens(kind, end).",
    )
    return np.where((codes == INTERVAL) & np.isinf(ends), RIGHT, codes), np.where(codes == INTERVAL, ends, y)


def _require_support(scope: Scope, node: Node, family: Family, y: Floats, given: Conditions) -> None:
    assert family.distribution
    support = family.distribution
    takes_lower, takes_upper = support.includes_lower or bool(family.zeros), family.zeros == "zoi"
    inside = ((y > support.lower) | (takes_lower & (y == 0))) & (
        (y < support.upper) | (takes_upper & (y == 1))
    )
    others = {"gamma": "hurdle_gamma", "lognormal": "hurdle_lognormal"} | dict.fromkeys(
        ["beta", "zero_inflated_beta"], "zero_one_inflated_beta"
    )
    span = "between 0 and 1" if support.upper == 1 else "of 0 or more" if takes_lower else "above 0"
    remedy = f"It takes values {span}." + (
        f" For exact ends, use {others[family.name]}." if family.name in others else ""
    )
    scope.require(
        inside, lambda row: f"{node} is {y[row]:g}, which the family {family.name} cannot give.", remedy
    )
    if (trials := given.trials) is not None:
        scope.require(
            y <= trials, lambda row: f"{node} is {y[row]:g}, of only {trials[row]:g} trials.", "Correct it."
        )


def observations(
    scope: Scope, node: Node, additions: Mapping[str, Call], family: Family, given: Conditions
) -> Observations:
    found: dict[str, Any] = {}
    if "weights" in additions:
        bound = additions["weights"].bind("x", "scale")
        weights = _not_negative(scope, bound["x"], may_be_zero=True)
        found["weights"] = weights / (
            scope.learn("mean weight", weights.mean) if flag(bound.get("scale"), False) else 1
        )
    if (factor := categories(scope, node, family)) is not None:
        return Observations(factor.codes.astype(float) + (not family.distribution), **found)
    assert family.distribution
    is_discrete = family.distribution.is_discrete
    y = (
        _counts(scope, node, f"The family {family.name} takes 0, 1, 2 and so on.")
        if is_discrete
        else scope.numbers(node)
    )
    if "cens" in additions:
        codes, ends = _censoring(scope, additions["cens"], y)
        # An interval from the lowest value possible is all that lies below its end.
        is_left = (
            (codes == INTERVAL) & (y == family.distribution.lower) & (not is_discrete) & (not family.zeros)
        )
        y = np.where(is_left, ends, y)
        found |= {"censoring": np.where(is_left, LEFT, codes), "y2": np.floor(ends) if is_discrete else ends}
    _require_support(scope, node, family, y, given)
    if given.above is not None and given.up_to is not None:
        inside = ((y > given.above) if is_discrete else (y >= given.above)) & (
            found.get("y2", y) <= given.up_to
        )
        scope.require(
            inside, lambda row: f"{node} is {y[row]:g}, outside {additions['trunc']}.", "Correct one of them."
        )
    return Observations(y, **found)
