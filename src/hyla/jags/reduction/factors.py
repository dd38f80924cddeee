"""The factors of a posterior, while its unknowns are being taken out of it."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.jags.building.network import Network, parent_links
from hyla.jags.building.plates import Plate, joined, split
from hyla.jags.distributions.base import possible_if
from hyla.jags.distributions.multivariate import MultivariateNormal
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.traversal import reached, substituted


class Treatment(Enum):
    """What is done with an unknown, as `--check` says it."""

    SAMPLED = "Continuous, sampled by NUTS"
    SUMMED = "Discrete, summed out exactly and drawn afterwards"
    COUNTED = "Counts, summed out with no upper limit and drawn afterwards"
    UPDATED = "Discrete, updated element by element"
    JUMPING = "Continuous with jumps in the density, updated element by element"
    CENSORED = "Censored, integrated out and drawn afterwards"
    DETERMINED = "Determined by a sum"
    PREDICTED = "Predicted, with no effect on the fit"


class Terms(NamedTuple):
    """Log densities to add up, each with the element by which a message would name it."""

    nodes: Ints
    owners: Ints

    @classmethod
    def of(cls, parts: Iterable["Terms"]) -> Self:
        parts = list(parts)
        return cls(joined(each.nodes for each in parts), joined(each.owners for each in parts))

    def where(self, which: Bools) -> Self:
        return type(self)(self.nodes[which], self.owners[which])


class Factors:
    """Each rewriting keeps the posterior of what is left, and says how to draw what it took out.

    Attributes:
        observed: Plates whose values are not free, so that their densities count in any case.
        latent: Plates with unknowns.
        terms: Parts of the likelihood that belong to no plate.
        ties: Pairs of elements whose densities were merged by a sum.
        leaves: Those that were taken out, with their `replacements`.
    """

    def __init__(self, network: Network, has_likelihood: bool) -> None:
        self.network, self.graph = network, network.graph
        self.latent, self.observed = network.latent, network.observed if has_likelihood else []
        self.terms, self.ties = list[Terms](), list[tuple[Ints, Ints]]()
        self.leaves, self.replacements = list[Ints](), list[Ints]()
        self.treatments = defaultdict[Treatment, list[Ints]](list)
        for plate in self.latent:
            self._require_whole_rows(plate)
            self._require_valid_parameters(plate)
        for plate in network.observed:
            self._require_counts(plate)

    def _require_whole_rows(self, plate: Plate) -> None:
        is_known = self.graph.is_constant(plate.values)
        if is_known.any() and not isinstance(plate.distribution, MultivariateNormal):
            cause = f"{{}} is observed, but other elements of the same {plate.distribution.name} are missing."
            raise self.network.error(plate.elements[is_known][0], cause, "Give all of them, or none.")

    def _require_valid_parameters(self, plate: Plate) -> None:
        graph, distribution = self.graph, plate.distribution
        is_valid = distribution.are_valid(graph, *plate.arguments)
        if isinstance(distribution, Scalar):
            is_valid = graph.apply("and", is_valid, graph.apply("at_most", *plate.limits(graph)))
        for owner in plate.owners[np.broadcast_to(is_valid == ZERO, len(plate))][:1]:
            cause = "{} has no possible value, since a parameter or a limit is out of range."
            raise self.network.error(owner, cause, "Check their order, and the data that they come from.")

    def _require_counts(self, plate: Plate) -> None:
        is_wrong = ~self.graph.is_whole[plate.values] & plate.distribution.is_discrete
        for element, node in zip(plate.elements[is_wrong][:1], plate.values[is_wrong], strict=False):
            cause = (
                f"{{}} is {self.graph.value[node]:.10g}, but {plate.distribution.name} is for whole numbers."
            )
            raise self.network.error(element, cause, "Check the data, or choose a continuous distribution.")

    def take_out(self, plate: Plate, replacements: Ints, treatment: Treatment | None) -> None:
        """Record how the unknowns of a plate follow from the rest."""
        is_unknown = ~self.graph.is_constant(plate.values)
        self.leaves.append(plate.values[is_unknown])
        self.replacements.append(np.broadcast_to(replacements, plate.values.shape)[is_unknown])
        if treatment:
            self.treatments[treatment].append(plate.elements[is_unknown])

    def require(self, conditions: Ints, owners: Ints) -> None:
        """Keep conditions on a state that a rewriting would otherwise drop."""
        nodes = np.broadcast_to(possible_if(self.graph, conditions, ZERO), len(owners))
        self.terms.append(Terms(nodes, owners).where(nodes != ZERO))

    def substitute(self, *others: Ints) -> Ints:
        """Put the replacements so far into the plates and terms. Return what each node has become."""
        plates = [*self.observed, *self.latent]
        parts = (each for plate in plates for each in (plate.values, *plate.parents))
        roots = joined([*parts, *others, *(each.nodes for each in self.terms)])
        new = substituted(self.graph, roots, joined(self.leaves), joined(self.replacements))
        self.observed, self.latent = (
            [each.mapped(new) for each in own] for own in (self.observed, self.latent)
        )
        self.terms = [Terms(new[nodes], owners) for nodes, owners in self.terms]
        return new

    def _roots(self, plates: Iterable[Plate]) -> Ints:
        """What the densities of these plates read, with those that count in any case."""
        parents = (each for plate in plates for each in plate.parents)
        known = (each for plate in self.observed for each in (plate.values, *plate.parents))
        return joined([*parents, *known, *(each.nodes for each in self.terms)])

    def take_out_predictions(self) -> None:
        """An unknown with no observed descendant leaves the posterior of the others as it is."""
        graph, links = self.graph, parent_links(self.graph, self.latent)
        is_constant = graph.is_constant(np.arange(graph.size))
        informative = (
            each.values[
                each.any_value(is_constant) | bool(each.censoring) | (not each.distribution.is_proper)
            ]
            for each in self.latent
        )
        is_needed = reached(graph, joined([self._roots([]), *informative]), links)
        self.latent, predicted = split(self.latent, (each.any_value(is_needed) for each in self.latent))
        for plate in predicted:
            self.take_out(plate, plate.draw(graph), Treatment.PREDICTED)

    def uses(self) -> Ints:
        """How often each node is a whole parent of a row; -1 if it is also a part of something."""
        graph, plates = self.graph, [*self.observed, *self.latent]
        parents = (
            np.broadcast_to(each, (len(plate), *each.shape[1:]))
            for plate in plates
            for each in plate.parents
            if each.ndim == 1
        )
        counts = np.bincount(joined(parents), minlength=graph.size)
        counts[graph.edges(np.flatnonzero(reached(graph, self._roots(self.latent))))[1]] = -1
        counts[joined(each for plate in plates for each in plate.parents if each.ndim > 1)] = -1
        counts[joined(each.values for each in self.observed)] = -1
        return counts
