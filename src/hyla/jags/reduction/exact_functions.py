"""What is an exact function of other unknowns: an observed sum, or the last count of a multinomial."""

from dataclasses import replace

import numpy as np

from hyla.core.arrays import Ints
from hyla.jags.building.network import parent_links
from hyla.jags.building.plates import Plate, joined, split
from hyla.jags.distributions.categories import MULTINOMIAL
from hyla.jags.distributions.observable import Observable, Sum
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.distributions.univariate import BINOMIAL
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.reductions import along_rows
from hyla.jags.graph.traversal import levels, reached
from hyla.jags.reduction.factors import Factors, Treatment


def _as_binomials(factors: Factors, plate: Plate) -> Plate:
    """Each count is binomial among those that the earlier ones leave, and the last is the rest."""
    graph, (weights, size) = factors.graph, plate.arguments
    left = [np.broadcast_to(size, len(plate))]
    for counts in plate.values.T[:-1]:
        left.append(graph.apply("subtract", left[-1], counts))
    factors.take_out(replace(plate, values=plate.values[:, -1]), left[-1], None)
    chances = np.broadcast_to(MULTINOMIAL.chances_in_turn(graph, weights), plate.values[:, 1:].shape)
    arguments = chances.ravel(), np.transpose(left)[:, :-1].ravel()
    return Plate(
        plate.relation, BINOMIAL, plate.elements[:, :-1].ravel(), plate.values[:, :-1].ravel(), arguments
    )


def _heights(factors: Factors) -> Ints:
    """For each free scalar, a number above that of its ancestors; -1 for any other node."""
    graph, links = factors.graph, parent_links(factors.graph, factors.latent)
    free = joined(each.values for each in factors.latent if isinstance(each.distribution, Scalar))
    nodes, heights = np.flatnonzero(reached(graph, free, links)), np.full((2, graph.size), -1)
    heights[0, nodes] = levels(graph, nodes, links)
    heights[1, free] = heights[0, free]
    return heights[1]


def _determine_by_sums(factors: Factors, plate: Plate) -> None:
    """The last unknown of each sum is its total less the others, so the sum holds in every draw."""
    assert isinstance(plate.distribution, Sum)
    graph, heights = factors.graph, _heights(factors)
    addends = plate.distribution.addends(*plate.arguments)
    addends = np.broadcast_to(addends, (*plate.values.shape, addends.shape[-1])).reshape(
        plate.values.size, -1
    )
    totals, owners, is_unknown = plate.values.ravel(), plate.elements.ravel(), ~graph.is_constant(addends)
    is_single = np.bincount(addends.ravel())[addends] == 1
    # A count cannot take up a remainder that need not be whole.
    is_fit = is_single & (~graph.is_whole[addends] | graph.is_whole[addends].all(1, keepdims=True))
    ranks = np.where(is_fit, heights[addends], -1)
    is_solved = (ranks.max(1) >= 0) & (~is_unknown | (heights[addends] >= 0)).all(1)
    for owner in owners[~is_solved & (is_unknown & ~graph.is_whole[addends]).any(1)][:1]:
        cause = "{} is an observed sum of continuous unknowns that are not all stochastic nodes."
        raise factors.network.error(owner, cause, "Make each argument one node with a distribution.")
    if not is_solved.all():
        arguments = (addends[~is_solved],)
        factors.observed.append(
            Plate(plate.relation, Sum("sum"), owners[~is_solved], totals[~is_solved], arguments)
        )
    addends, rows, last = addends[is_solved], np.arange(is_solved.sum()), ranks[is_solved].argmax(1)
    chosen, addends[rows, last] = addends[rows, last], ZERO
    rest = graph.apply("subtract", totals[is_solved], along_rows(graph, "add", addends))
    remainders = np.full(graph.size, -1)
    remainders[chosen] = rest
    determined, factors.latent = split(
        factors.latent, (each.any_value(remainders >= 0) for each in factors.latent)
    )
    factors.observed += determined
    for each in determined:
        factors.take_out(each, remainders[each.values], Treatment.DETERMINED)


def resolve_exact_functions(factors: Factors) -> None:
    latent, factors.latent = factors.latent, []
    for plate in latent:
        if isinstance(plate.distribution, Observable):
            factors.take_out(plate, plate.draw(factors.graph), None)
        elif len(plate := _as_binomials(factors, plate) if plate.distribution is MULTINOMIAL else plate):
            factors.latent.append(plate)
    if factors.leaves:
        factors.substitute()
    for _ in range(sum(isinstance(each.distribution, Sum) for each in factors.observed)):
        plate = next(each for each in factors.observed if isinstance(each.distribution, Sum))
        factors.observed.remove(plate)
        _determine_by_sums(factors, plate)
        factors.substitute()
