"""The left side of a formula on the rows of a table: the response, and what follows it after a `|`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import Conditions, Family, Observations
from hyla.formula.families.numeric import counts
from hyla.formula.parsing.syntax import Call, Node, flag, stated

# These additions take a factor as `gr`. Each has its arguments here.
STRATIFYING = {"thres": ("x", "gr"), "bhaz": ("gr", "df", "degree", "intercept")}


def not_negative(scope: Scope, node: Node, may_be_zero: bool) -> Floats:
    values = scope.numbers(node)
    holds, remedy = (values >= 0, "Give 0 or more.") if may_be_zero else (values > 0, "Give more than 0.")
    scope.require(holds, lambda row: f"{node} is {values[row]:g}.", remedy)
    return values


def estimates_sigma(additions: Mapping[str, Call]) -> bool:
    return "se" not in additions or flag(additions["se"].bind("x", "sigma").get("sigma"), False)


def require_suitable(family: Family, additions: Mapping[str, Call]) -> None:
    for name in sorted(additions.keys() - {*family.additions.split(), "subset"}):
        remedy = "Use the family binomial." if name == "trials" else "Leave it out, or change the family."
        raise InputError(f"The family {family.name} does not take {name}().", remedy)
    if "trials" in family.additions and "trials" not in additions:
        remedy = "Write successes | trials(total) ~ ..., or for single trials use the family bernoulli."
        remedy = "Write cbind(a, b, c) | trials(a + b + c) ~ ..." if family.has_columns else remedy
        raise InputError(f"The family {family.name} needs the number of trials.", remedy)
    if "dec" in family.additions.split() and "dec" not in additions:
        raise InputError(f"The family {family.name} needs each decision.", "Write time | dec(choice) ~ ...")


def _decisions(scope: Scope, node: Node) -> Floats:
    given = scope.categories(node)
    meanings = {"lower": 0, "upper": 1, "false": 0, "true": 1, "0": 0, "1": 1}
    codes = np.array([meanings.get(level.lower(), np.nan) for level in given.levels])[given.codes]
    scope.require(
        ~np.isnan(codes),
        lambda row: f"'{given.levels[given.codes[row]]}' does not say which boundary was reached.",
        f'Use 0 or lower, and 1 or upper; or write a comparison, such as dec({node} == "yes").',
    )
    return codes.astype(float)


def strata(scope: Scope, additions: Mapping[str, Call]) -> Factor | None:
    """The groups that `thres()` or `bhaz()` gives parameters of their own."""
    for name, parameters in STRATIFYING.items():
        if name in additions and (group := stated(additions[name].bind(*parameters, required=0)).get("gr")):
            return scope.levelled(str(group), scope.categories(group))
    return None


def subset(scope: Scope, additions: Mapping[str, Call]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether the response uses each row, and whether the table says so."""
    if "subset" not in additions:
        return np.ones(len(scope), bool), np.ones(len(scope), bool)
    values = scope.unchecked(node := additions["subset"].bind("x")["x"])
    is_truth = np.isnan(values) | (values == 0) | (values == 1)
    scope.require(is_truth, lambda row: f"{node} is {values[row]:g}.", "In subset(), give TRUE or FALSE.")
    return values == 1, ~np.isnan(values)


def conditions(scope: Scope, additions: Mapping[str, Call], family: Family) -> Conditions:
    found = {}
    if call := additions.get("trunc"):
        bound = call.bind("lb", "ub", required=0)
        lower, upper = (
            scope.numbers(bound[name], finite=False) if name in bound else np.full(len(scope), sign * np.inf)
            for name, sign in (("lb", -1), ("ub", 1))
        )
        scope.require(lower < upper, lambda row: f"{call} leaves no room.", "Keep lb under ub.")
        above, up_to = (np.ceil(lower) - 1, np.floor(upper)) if family.is_discrete else (lower, upper)
        found["above"] = np.where(lower > family.lower, above, -np.inf)
        found["up_to"] = np.where(upper < family.upper, up_to, np.inf)
    if "trials" in additions:
        found["trials"] = counts(scope, additions["trials"].bind("x")["x"], "Correct it.")
    if "se" in additions:
        column = additions["se"].bind("x", "sigma")["x"]
        found["se"] = not_negative(scope, column, may_be_zero=estimates_sigma(additions))
    if "rate" in additions:
        found["rate"] = not_negative(scope, additions["rate"].bind("denom")["denom"], may_be_zero=False)
    if groups := strata(scope, additions):
        found["stratum"] = groups.codes.astype(float)
    return Conditions(**found)


def observations(
    scope: Scope, node: Node, additions: Mapping[str, Call], family: Family, given: Conditions
) -> Observations:
    weights = None
    if "weights" in additions:
        bound = additions["weights"].bind("x", "scale")
        weights = not_negative(scope, bound["x"], may_be_zero=True)
        if flag(bound.get("scale"), False):
            weights = weights / scope.learn("mean weight", weights.mean)
    seen = family.observe(scope, node, additions.get("cens"))
    y, ends = seen.y, seen.y if seen.y2 is None else seen.y2
    if (trials := given.trials) is not None and family.has_columns:
        sums, remedy = y.sum(1), "Give their sum to trials()."
        scope.require(
            sums == trials, lambda row: f"{node} has {sums[row]:g} of {trials[row]:g} trials.", remedy
        )
    elif trials is not None:
        remedy = "Correct it."
        scope.require(
            y <= trials, lambda row: f"{node} is {y[row]:g}, of only {trials[row]:g} trials.", remedy
        )
    if given.above is not None and given.up_to is not None:
        inside = (y > given.above if family.is_discrete else y >= given.above) & (ends <= given.up_to)
        remedy = "Correct one of them."
        scope.require(inside, lambda row: f"{node} is {y[row]:g}, outside {additions['trunc']}.", remedy)
    decisions = _decisions(scope, additions["dec"].bind("x")["x"]) if "dec" in additions else None
    return replace(seen, weights=weights, decision=decisions)
