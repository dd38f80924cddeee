"""Whether the prior is known to integrate to one, which the evidence needs.

It does if it is a chain of conditional densities: each element of each parameter has one from the library,
none depends on itself, and nothing cuts any of them.
"""

import math
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from hyla.compiler.expression import Expr, real, value_of
from hyla.stan.lowering.blocks import Leaf
from hyla.stan.lowering.programs import Programs
from hyla.stan.lowering.terms import Factor, Limits, PriorTerms
from hyla.stan.priors import own_jacobian, why_unclear
from hyla.stan.syntax import tree

_IS_UNKNOWN = "Hyla cannot tell whether the prior is normalised"


def _declared_obstacle(programs: Programs) -> str | None:
    """What changes the prior's mass, though it is not among its terms."""
    for leaf in programs.parameters:
        if leaf.sized.is_structured and leaf.columns:
            return f"{leaf.name} is declared {leaf.sized.name}, which cuts its prior."
    for leaf in programs.leaves_in("transformed parameters"):
        if leaf.sized.is_structured or leaf.sized.bounds.keys() & {"lower", "upper"}:
            return f"the constraint on {leaf.name} may cut the prior; if it always holds, remove it."
    if node := own_jacobian(programs):
        return f"{_IS_UNKNOWN}, given the Jacobian on line {node.place.line}."
    for name in ("transformed parameters", "model"):
        for each in tree.reached_from(programs.syntax.statements(name)):
            if isinstance(each, tree.Message) and each.kind == "reject":
                return f"the reject on line {each.place.line} may cut the prior."
    return None


def _is_at_most(small: Expr | None, large: Expr | None) -> bool:
    return small is not None and large is not None and (small is large or bool(value_of(small <= large)))


def _cut(leaf: Leaf, factor: Factor, declared: Limits) -> str | None:
    lower = real(-math.inf if declared[0] is None else declared[0])
    upper = real(math.inf if declared[1] is None else declared[1])
    (start, end), (first, last) = factor.distribution.support(*factor.arguments), factor.limits
    if factor.distribution.is_periodic:
        # Its density goes on beyond the support, so the bounds or the truncation have to end it.
        if first is None and last is None:
            if math.isclose(value_of(upper - lower) or 0, value_of(end - start)):
                return None
            return f"the prior of {leaf.name} is normalised only over one turn; bound it by -pi() and pi()."
        starts_within = _is_at_most(start, lower if first is None else first)
        if not (starts_within and _is_at_most(upper if last is None else last, end)):
            return f"the prior of {leaf.name} is normalised only within one turn, from -pi() to pi()."
    is_whole_below = value_of(lower) == -math.inf or _is_at_most(lower, start) or _is_at_most(lower, first)
    is_whole_above = value_of(upper) == math.inf or _is_at_most(end, upper) or _is_at_most(last, upper)
    if is_whole_below and is_whole_above:
        return None
    return f"the bounds of {leaf.name} cut its prior, which is then not normalised; add T[, ] to it."


def _in_a_cycle(factors: Mapping[int, Factor]) -> int | None:
    try:
        TopologicalSorter({column: sorted(factor.parents) for column, factor in factors.items()}).prepare()
    except CycleError as error:
        return min(error.args[1])
    return None


def evidence_obstacle(
    programs: Programs, corrects: Callable[[Factor | None, Limits], bool] = lambda factor, bounds: False
) -> str | None:
    """`corrects` is given each flat or cut prior, and says whether the caller allows for its mass."""
    if programs.split.unclear:
        return f"{why_unclear(programs.split.unclear)}."
    if obstacle := _declared_obstacle(programs):
        return obstacle
    elements = [(leaf, index) for leaf in programs.parameters for index in np.ndindex(leaf.extents)]
    terms, factors = PriorTerms(programs), dict[int, Factor]()
    for term in terms:
        if not isinstance(term, Factor):
            return f"{_IS_UNKNOWN}, given '{term.text}' (line {term.place.line})."
        if factors.setdefault(term.column, term) is not term:
            name = elements[term.column][0].name
            return f"{name} has more than one prior; give it one proper distribution."
    for column, (leaf, index) in enumerate(elements):
        factor, bounds = factors.get(column), terms.declared_ends(leaf, index)
        flat = f"{leaf.name} has a flat prior; give it one proper distribution."
        if (obstacle := _cut(leaf, factor, bounds) if factor else flat) and not corrects(factor, bounds):
            return obstacle
    if (looped := _in_a_cycle(factors)) is not None:
        name = elements[looped][0].name
        return f"the prior of {name} depends on itself, as far as Hyla can tell, so it may not be normalised."
    return None
