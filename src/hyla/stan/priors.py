"""Whether the prior is proper, which a run without the likelihood needs."""

import math

import numpy as np

from hyla.compiler.expression import Expr, real, value_of
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.stan.checking.expressions import DENSITIES
from hyla.stan.evaluate import build
from hyla.stan.lowering.blocks import BlockLowerer, Leaf
from hyla.stan.lowering.constraints import BOUNDED
from hyla.stan.lowering.programs import DensityOptions, Programs
from hyla.stan.syntax import tree

_PRIOR = DensityOptions(drops_constants=False, jacobian=False, own_jacobian=True, prior_only=True)
# Only this many coordinates of a parameter are probed, since each probe evaluates the whole prior.
_MOST_PROBES = 100


def why_unclear(node: tree.Expression) -> str:
    return f"Hyla cannot tell whether '{node.text}' (line {node.place.line}) is prior or likelihood"


def own_jacobian(programs: Programs) -> tree.Node | None:
    """Where the program first adds a Jacobian of its own."""
    for node in tree.reached_from(programs.syntax.statements("transformed parameters")):
        is_increment = isinstance(node, tree.Increment) and node.total == "jacobian"
        if is_increment or (tree.is_call_ending(node, "_jacobian")):
            return node
    return None


def variate_of(term: tree.Expression) -> tree.Symbol | None:
    """The variable to which the term directly gives a density."""
    if not (tree.is_call_ending(term, *DENSITIES)):
        return None
    variate = term.arguments[0]
    while tree.is_call(variate, "'", "to_vector", "to_row_vector", "to_array_1d"):
        variate = variate.arguments[0]
    variable = tree.variable_of(variate)
    return variable.symbol if isinstance(variable, tree.Name) else None


def _declared_ends(lowerer: BlockLowerer, leaf: Leaf) -> tuple[Expr, Expr]:
    bounds = lowerer.bounds_of(leaf)
    lower = bounds["lower"].typical() if "lower" in bounds else -math.inf
    return real(lower), real(bounds["upper"].typical() if "upper" in bounds else math.inf)


def _is_unbounded(lowerer: BlockLowerer, leaf: Leaf) -> bool:
    is_open = any(value_of(abs(end)) == math.inf for end in _declared_ends(lowerer, leaf))
    return is_open and leaf.sized.name not in BOUNDED and leaf.coordinates > 0


def _far_out(lowerer: BlockLowerer, leaf: Leaf) -> tuple[float, ...]:
    """Coordinates at which an element is enormous. Where they may be logs, only large ones are."""
    if leaf.sized.is_structured:
        return (1e100,)
    is_free = all(value_of(abs(end)) == math.inf for end in _declared_ends(lowerer, leaf))
    return (-1e100, 1e100) if is_free else (200.0,)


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
        level = np.flatnonzero(is_level[leaf.first_coordinate :][: leaf.coordinates]) + leaf.first_coordinate
        for coordinate in level[:_MOST_PROBES] if _is_unbounded(lowerer, leaf) else ():
            is_moved = np.arange(len(position)) == coordinate
            if any(value_at(np.where(is_moved, far, position)) == value for far in _far_out(lowerer, leaf)):
                return leaf
    return None


def require_proper_prior(programs: Programs) -> None:
    if unclear := programs.split.unclear:
        cause = f"The likelihood cannot be left out: {why_unclear(unclear)}."
        remedy = "Write each as a density of either data or parameters: y ~ normal(mu, s)."
        raise unclear.place.error(cause, remedy)
    lowerer = programs.lowered_density(_PRIOR)[1]
    variates = set(map(variate_of, programs.split.prior))
    parameters = {leaf.declaration.symbol for leaf in programs.parameters}
    is_direct = variates <= parameters and not own_jacobian(programs)

    def lacks_prior(leaf: Leaf) -> bool:
        return is_direct and _is_unbounded(lowerer, leaf) and leaf.declaration.symbol not in variates

    if leaf := next(filter(lacks_prior, programs.parameters), None) or _flat_leaf(programs, lowerer):
        raise leaf.declaration.place.error(
            f"The prior of {leaf.name} is flat, so without the likelihood there is nothing to draw from.",
            f"Give it a proper prior, such as {leaf.name} ~ normal(0, 10), or bound it on both sides.",
        )
