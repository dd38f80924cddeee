"""Whether the prior is proper, and whether it integrates to one, which the evidence needs."""

import math
from collections import Counter

import numpy as np

from hyla.compiler.expression import Expr, real, value_of
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.stan.evaluate import build
from hyla.stan.lowering.blocks import BlockLowerer, DensityUse, Leaf
from hyla.stan.lowering.constraints import Elementwise
from hyla.stan.lowering.programs import DensityOptions, Programs
from hyla.stan.syntax import tree

_PRIOR = DensityOptions(drops_constants=False, jacobian=False, prior_only=True)


def _why_unclear(node: tree.Expression) -> str:
    return f"Hyla cannot tell whether '{node.text}' (line {node.place.line}) is prior or likelihood"


def _variate_of(call: tree.Call) -> tree.Symbol | None:
    """The variable to which a density is given directly."""
    variate = call.arguments[0]
    while isinstance(variate, tree.Call) and variate.name in (
        "'",
        "to_vector",
        "to_row_vector",
        "to_array_1d",
    ):
        variate = variate.arguments[0]
    variable = tree.variable_of(variate)
    return variable.symbol if isinstance(variable, tree.Name) else None


def _declared_ends(lowerer: BlockLowerer, leaf: Leaf) -> tuple[Expr, Expr]:
    constraint = lowerer.constraints[leaf.name]
    bounds = constraint.bounds if isinstance(constraint, Elementwise) else {}
    lower = bounds["lower"].typical() if "lower" in bounds else -math.inf
    return real(lower), real(bounds["upper"].typical() if "upper" in bounds else math.inf)


def _is_cut(lowerer: BlockLowerer, leaf: Leaf, use: DensityUse) -> bool:
    distribution = use.call.callee.distribution
    support = distribution(lowerer.context(use.call)).support(*(each.typical() for each in use.arguments[1:]))
    low, high = (
        end if limit is None else real(limit) for end, limit in zip(support, use.limits, strict=True)
    )
    lower, upper = _declared_ends(lowerer, leaf)
    pairs = (lower, low, value_of(lower) == -math.inf), (high, upper, value_of(upper) == math.inf)
    return not all(is_open or small is large or value_of(small <= large) for small, large, is_open in pairs)


def evidence_obstacle(programs: Programs) -> str | None:
    """The evidence is given only if each element of each parameter has one prior from the library, uncut."""
    if programs.split.unclear:
        return f"{_why_unclear(programs.split.unclear)}."
    lowerer = programs.lowered_density(_PRIOR)[1]
    leaves, covered = {leaf.declaration.symbol: leaf for leaf in programs.parameters}, Counter[str]()
    understood = set()
    for use in lowerer.uses:
        variate = _variate_of(use.call)
        leaf = leaves.get(variate) if variate else None
        size = value_of(use.arguments[0].size)
        if leaf and getattr(use.call.callee, "distribution", None) and use.repeats and size is not None:
            if _is_cut(lowerer, leaf, use):
                return (
                    f"the bounds of {leaf.name} cut its prior, which is then not normalised; add T[, ] to it."
                )
            covered[leaf.name] += use.repeats * size
            understood.add(use.call)
    for node in sorted(programs.split.prior - understood, key=lambda each: each.place.offset):
        return (
            f"Hyla cannot tell whether the prior is normalised, given '{node.text}' (line {node.place.line})."
        )
    for leaf in programs.parameters:
        if covered[leaf.name] != leaf.columns:
            how = "more than one prior" if covered[leaf.name] > leaf.columns else "a flat prior"
            return f"{leaf.name} has {how}; give it one proper distribution."
    return None


def _flat_leaf(programs: Programs, lowerer: BlockLowerer) -> Leaf | None:
    """A parameter with a coordinate that can go far out without the prior noticing."""
    prior = build(programs.density(_PRIOR))
    workspace, gradient = prior.new_workspace(), np.zeros(programs.dimension)
    workspace[HEAT] = 1

    def value_at(position: np.ndarray) -> float:
        return -math.inf if prior(position, gradient, workspace) else workspace[BASE] + workspace[TEMPERED]

    positions = np.random.default_rng(0).uniform(-2, 2, (100, programs.dimension))
    position = next((each for each in positions if value_at(each) > -math.inf), None)
    if position is None:
        return None
    value, is_level = value_at(position), gradient == 0
    for leaf in programs.parameters:
        lower, upper = map(value_of, _declared_ends(lowerer, leaf))
        is_unbounded = lower == -math.inf or upper == math.inf
        level = np.flatnonzero(is_level[leaf.first_coordinate :][: leaf.coordinates]) + leaf.first_coordinate
        if is_unbounded and level.size and leaf.sized.name == leaf.type.base:
            distances = (-1e100, 1e100) if lower == -math.inf and upper == math.inf else (200.0,)
            moved = (np.where(np.arange(len(position)) == level[0], far, position) for far in distances)
            if value in map(value_at, moved):
                return leaf
    return None


def require_proper_prior(programs: Programs) -> None:
    if unclear := programs.split.unclear:
        cause = f"The likelihood cannot be left out: {_why_unclear(unclear)}."
        raise unclear.place.error(
            cause, "Write each as a density of either data or parameters: y ~ normal(mu, s)."
        )
    lowerer = programs.lowered_density(_PRIOR)[1]
    variates = {_variate_of(use.call) for use in lowerer.uses}
    is_direct = variates <= {leaf.declaration.symbol for leaf in programs.parameters}
    is_direct &= programs.split.prior <= {use.call for use in lowerer.uses}

    def lacks_prior(leaf: Leaf) -> bool:
        is_unbounded = any(value_of(abs(end)) == math.inf for end in _declared_ends(lowerer, leaf))
        is_plain = leaf.sized.name == leaf.type.base and leaf.coordinates > 0
        return is_direct and is_plain and is_unbounded and leaf.declaration.symbol not in variates

    if leaf := next(filter(lacks_prior, programs.parameters), None) or _flat_leaf(programs, lowerer):
        raise leaf.declaration.place.error(
            f"The prior of {leaf.name} is flat, so without the likelihood there is nothing to draw from.",
            f"Give it a proper prior, such as {leaf.name} ~ normal(0, 10), or bound it on both sides.",
        )
