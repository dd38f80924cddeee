"""Continuous unknowns in which the density jumps, as in `step(time - limit)`. No gradient sees a jump."""

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.jags.building.plates import Plate, joined
from hyla.jags.discrete.scopes import Scopes
from hyla.jags.distributions.observable import Censoring
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.graph.traversal import reached
from hyla.jags.reduction.factors import Factors

# A comparison of more unknowns than this is taken for a guard on a linear predictor, which seldom acts.
_MOST_COMPARED = 2
# With this many unknowns of one plate that each have jumps, nearly every trajectory would cross one.
_MANY = 5


def _compared(factors: Factors, comparisons: Ints, unknowns: Ints) -> Bools:
    """For each node, whether it is one of the few unknowns in any of these comparisons."""
    scopes, found = Scopes(factors.graph, comparisons, unknowns), np.zeros(factors.graph.size, bool)
    members = (scopes.members[each] for each in np.unique(scopes.of[comparisons]))
    found[unknowns[[each for own in members if len(own) <= _MOST_COMPARED for each in own]]] = True
    return found


def with_jumps(factors: Factors) -> list[Bools]:
    """For each latent plate, the rows that are better updated one by one.

    A few unknowns that only bend a mean, as the knot of a broken line does, are left to NUTS.
    """
    graph, plates, steps = factors.graph, [*factors.observed, *factors.latent], joined(factors.network.steps)

    def steps_under(own: list[Plate]) -> Ints:
        return steps[reached(graph, joined(parent for each in own for parent in each.parents))[steps]]

    def is_continuous(plate: Plate) -> bool:
        return isinstance(plate.distribution, Scalar) and not plate.distribution.is_discrete

    intervals = [each.draw(graph) for each in factors.observed if isinstance(each.distribution, Censoring)]
    certain = joined([*intervals, steps_under([each for each in plates if each.distribution.is_discrete])])
    unknowns = joined(each.values for each in factors.latent if is_continuous(each))
    is_certain, is_likely = (_compared(factors, each, unknowns) for each in (certain, steps_under(plates)))
    likely = [each.any_value(is_likely) for each in factors.latent]
    return [
        each.any_value(is_certain) | (own & (own.sum() >= _MANY))
        for each, own in zip(factors.latent, likely, strict=True)
    ]
