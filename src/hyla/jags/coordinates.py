"""The continuous unknowns as functions of unconstrained coordinates."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hyla.compiler.expression import Expr, equal, select
from hyla.core.arrays import Bools, Floats, Ints
from hyla.jags.building.plates import Plate, joined
from hyla.jags.distributions.base import Constrained
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.distributions.univariate import NORMAL
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.operations import HIGHEST, LOWEST, WITHIN
from hyla.jags.graph.tracing import pointwise, traced
from hyla.stan.context import Context
from hyla.stan.library.bounds import Bounds
from hyla.stan.library.scalars import exp, inv_logit, log, log1p_exp

_START_RADIUS = 2.0  # This is Stan's.


def _constrained(call: Context, x: Expr, lower: Expr, upper: Expr) -> tuple[Expr, Expr]:
    """Stan's map and its log Jacobian, in a form in which the logit of a probability is the coordinate."""
    has_lower, has_upper, width = ~equal(lower, -math.inf), ~equal(upper, math.inf), upper - lower
    between, log_slope = lower + width * inv_logit(x), log(width) - log1p_exp(x) - log1p_exp(-x)
    value = select(
        has_lower, select(has_upper, between, lower + exp(x)), select(has_upper, upper - exp(x), x)
    )
    return value, select(has_lower & has_upper, log_slope, select(has_lower | has_upper, x, 0.0))


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Those of one plate. All but `free` are nodes of the network, in which unknowns are still leaves.

    Attributes:
        free: The coordinates, with a row for each of the plate's, unless some of its elements are observed.
        values: What replaces the plate's values.
        limits: The bounds of a scalar.
        extremes: Leaves that stand for the extremes of some limits, and what a substitution makes them from.
    """

    plate: Plate
    free: Ints
    values: Ints
    log_jacobian: Ints
    limits: tuple[Ints, ...] = ()
    extremes: tuple[tuple[Ints, Ints], ...] = ()

    @classmethod
    def of(cls, graph: Graph, plate: Plate, is_discrete: Bools) -> "Coordinates":
        """`is_discrete` marks the limits that depend on a discrete unknown. Their extremes serve instead."""
        distribution = plate.distribution
        if isinstance(distribution, Constrained):
            free = graph.leaves(len(plate), distribution.coordinates(graph, *plate.arguments))
            return cls(plate, free, *distribution.constrain(graph, free, *plate.arguments))
        if not isinstance(distribution, Scalar):
            values, is_unknown = plate.values.copy(), ~graph.is_constant(plate.values)
            values[is_unknown] = free = graph.leaves(is_unknown.sum())
            return cls(plate, values if is_unknown.all() else free, values, np.full(len(plate), ZERO))
        free, limits = graph.leaves(len(plate)), [each.copy() for each in plate.limits(graph)]
        extremes = []
        for end, own in zip((LOWEST, HIGHEST), limits, strict=True):
            if (varies := is_discrete[own]).any():
                extremes.append((graph.leaves(varies.sum()), graph.deferred(end, own[varies])))
                own[varies] = extremes[-1][0]
        values, log_jacobian = traced(graph, _constrained, free, *limits)
        values = graph.deferred(WITHIN, values, *limits)
        return cls(plate, free, values, log_jacobian, tuple(limits), tuple(extremes))

    def with_extremes(self, new: Ints) -> "Coordinates":
        """The same with constants for the extremes, once a substitution has found them."""
        leaves = joined(each[0] for each in self.extremes)
        limits = tuple(np.where(np.isin(each, leaves), new[each], each) for each in self.limits)
        return replace(self, limits=limits, extremes=())

    def unconstrained(self, graph: Graph) -> Ints:
        """The coordinates, as functions of the plate's own values."""
        plate = self.plate
        if isinstance(plate.distribution, Constrained):
            return (
                plate.distribution.unconstrain(graph, plate.values, *plate.arguments)
                if self.free.size
                else self.free
            )
        if not self.limits:
            return plate.values[~graph.is_constant(plate.values)].reshape(self.free.shape)
        return pointwise(graph, lambda y, *ends: Bounds(*ends).unconstrain(y), plate.values, *self.limits)

    def is_unbounded(self, graph: Graph) -> bool:
        if isinstance(self.plate.distribution, Constrained):
            return False
        return all(np.isinf(graph.value[each]).all() for each in self.limits)

    @np.errstate(all="ignore")
    def start_region(self, graph: Graph) -> tuple[Floats, Floats]:
        """The middle and the half-width of random starts: near the prior's location, or else near zero."""
        middle, radius = np.zeros(self.free.shape), np.full(self.free.shape, _START_RADIUS)
        plate = self.plate
        if (
            plate.distribution.has_location
            and self.is_unbounded(graph)
            and self.free.shape == plate.values.shape
        ):
            middle += np.nan_to_num(graph.value[plate.arguments[0]])
            if plate.distribution is NORMAL:
                radius = np.fmin(radius, _START_RADIUS / np.sqrt(graph.value[plate.arguments[1]]))
        elif self.limits:
            # A wide uniform prior around zero is meant as a vague one for a coefficient.
            lower, upper = (graph.value[each] for each in self.limits)
            is_vague = np.isfinite(upper - lower) & (lower < -_START_RADIUS) & (upper > _START_RADIUS)
            middle = np.where(is_vague, np.log(-lower / upper), middle)
            radius = np.where(is_vague, _START_RADIUS * (1 / upper - 1 / lower), radius)
        return middle.ravel(), radius.ravel()
