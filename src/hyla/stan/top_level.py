"""The priors that the user set directly, as opposed to those that depend on other parameters."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from hyla.compiler.expression import Expr, value_of
from hyla.stan.checking.expressions import DENSITIES
from hyla.stan.lowering.programs import Programs
from hyla.stan.lowering.terms import Factor, PriorTerms
from hyla.stan.priors import own_jacobian, variate_of
from hyla.stan.syntax import tree

# The terms of the prior are traced one element at a time, so a larger model would take too long.
_MOST_ELEMENTS = 3000


class StatedPrior(NamedTuple):
    """A distribution in Stan's notation, or "flat", and the bounds that cut it."""

    text: str
    lower: float
    upper: float


def _scaled_by_parameters(syntax: tree.Program) -> set[tree.Symbol]:
    """The containers that are multiplied by something else that is estimated."""
    statements = [*syntax.statements("transformed parameters"), *syntax.statements("model")]
    found = set()
    for node in tree.reached_from(statements):
        if tree.is_call(node, "*", ".*") and not any(each.is_data for each in node.arguments):
            left, right = map(tree.symbols_in, node.arguments)
            found |= {symbol for symbol in left ^ right if symbol.type.rank}
    return found


def _is_standard_normal(term: tree.Call) -> bool:
    numbers = [each.value if isinstance(each, tree.Number) else None for each in term.arguments[1:]]
    return term.name.startswith("std_normal_") or (term.name.startswith("normal_") and numbers == [0, 1])


def hierarchical_terms(programs: Programs) -> frozenset[tree.Expression]:
    """Densities whose arguments are estimated, and the standard normals of their non-centred form."""
    scaled = _scaled_by_parameters(programs.syntax)
    return frozenset(
        term
        for term in programs.split.prior
        if tree.is_call_ending(term, *DENSITIES)
        if not all(each.is_data for each in term.arguments[1:])
        or (_is_standard_normal(term) and variate_of(term) in scaled)
    )


def _stated_prior(factor: Factor | None, declared: tuple[Expr | None, Expr | None]) -> StatedPrior | None:
    ends = [(declared[side], factor.limits[side] if factor else None) for side in (0, 1)]
    lower, upper = ([value_of(end) for end in side if end is not None] for side in ends)
    arguments = [value_of(argument) for argument in factor.arguments] if factor else []
    if None in (*lower, *upper, *arguments):
        return None
    text = f"{factor.distribution.name}({', '.join(f'{x:.12g}' for x in arguments)})" if factor else "flat"
    return StatedPrior(text, max(lower, default=-math.inf), min(upper, default=math.inf))


def stated_priors(programs: Programs) -> dict[int, StatedPrior]:
    """The prior of each column whose prior is flat, or is one density with constant arguments."""
    if programs.split.unclear or own_jacobian(programs) or programs.dimension > _MOST_ELEMENTS:
        return {}
    terms = PriorTerms(programs)
    found = list(terms)
    factors = {each.column: each for each in found if isinstance(each, Factor)}
    counts = Counter(each.column for each in found if isinstance(each, Factor))
    # A term that is not a plain factor excludes its variate or, if that is no parameter, all parameters.
    excluded = {variate_of(each) for each in found if not isinstance(each, Factor)}
    if not excluded <= {leaf.declaration.symbol for leaf in programs.parameters}:
        return {}
    # A parameter that bounds another has its prior changed by that bound.
    bounds = (bound for leaf in programs.parameters for bound in leaf.sized.bounds.values())
    excluded.update(*map(tree.symbols_in, bounds))
    priors = {}
    for leaf in programs.parameters:
        is_plain = not leaf.sized.is_structured and leaf.declaration.symbol not in excluded
        for column, index in enumerate(np.ndindex(leaf.extents) if is_plain else (), leaf.first_column):
            if counts[column] < 2 and (
                prior := _stated_prior(factors.get(column), terms.declared_ends(leaf, index))
            ):
                priors[column] = prior
    return priors
