"""Censored values. An observed interval becomes the limits of its unknown, which is then integrated out."""

import numpy as np

from hyla.jags.building.plates import Plate, joined, split
from hyla.jags.distributions.observable import Censoring
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.graph.identities import ONE
from hyla.jags.reduction.factors import Factors, Terms, Treatment


def _as_limits(factors: Factors, plate: Plate) -> None:
    assert isinstance(plate.distribution, Censoring)
    graph, (unknowns, *others) = factors.graph, plate.arguments
    unknowns, ends = (
        np.broadcast_to(unknowns, len(plate)),
        plate.distribution.interval(graph, plate.values, *others),
    )
    lower, upper = np.broadcast_arrays(*ends)
    above = graph.apply("add", graph.apply("floor", lower), ONE)
    lower = np.where(graph.is_whole[unknowns], above, lower)
    uses, is_free = factors.uses(), np.zeros(graph.size, bool)
    is_free[joined(each.values for each in factors.latent if isinstance(each.distribution, Scalar))] = True
    # Limits that are unknown could depend on the value itself, unless nothing else does.
    is_safe = (uses[unknowns] == 1) | (graph.is_constant(lower) & graph.is_constant(upper))
    is_defined = ~(graph.is_constant(upper) & np.isnan(graph.value[upper]))
    is_taken = is_free[unknowns] & is_safe & is_defined & (np.bincount(unknowns)[unknowns] == 1)
    is_valid = plate.distribution.are_valid(graph, *plate.arguments)
    factors.require(np.where(is_taken, is_valid, ONE), plate.owners)
    factors.observed.remove(plate)
    factors.observed += split([plate], [is_taken])[1]
    row_of = np.full(graph.size, -1)
    row_of[unknowns[is_taken]] = np.flatnonzero(is_taken)
    censored, factors.latent = split(factors.latent, (each.any_value(row_of >= 0) for each in factors.latent))
    factors.latent += [
        each.censored_to(graph, lower[row_of[each.values]], upper[row_of[each.values]]) for each in censored
    ]


def integrate_censored(factors: Factors) -> None:
    for plate in [each for each in factors.observed if isinstance(each.distribution, Censoring)]:
        _as_limits(factors, plate)
    if not any(each.censoring for each in factors.latent):
        return
    is_unused = factors.uses() == 0

    def can_integrate(plate: Plate) -> bool:
        return (
            bool(plate.censoring) and isinstance(plate.distribution, Scalar) and plate.distribution.has_tails
        )

    chosen, factors.latent = split(
        factors.latent, (each.any_value(is_unused) & can_integrate(each) for each in factors.latent)
    )
    for plate in chosen:
        factors.terms.append(Terms(plate.log_mass(factors.graph), plate.owners))
        factors.take_out(plate, plate.draw(factors.graph), Treatment.CENSORED)
