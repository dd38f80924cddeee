"""A program's posterior as a function of coordinates, and the way from there to a draw of any node."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.core.errors import InputError
from hyla.jags.building.evaluation import RandomIndex
from hyla.jags.building.network import Network
from hyla.jags.building.plates import Plate, joined, split
from hyla.jags.coordinates import Coordinates
from hyla.jags.discrete.summation import IMPOSSIBLE_REMEDY, Summation
from hyla.jags.distributions.categories import CATEGORICAL
from hyla.jags.distributions.observable import Observable, Sum
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.distributions.univariate import NORMAL
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.operations import PICK, WITHIN
from hyla.jags.graph.traversal import depends_on, substituted
from hyla.jags.reduction.censoring import integrate_censored
from hyla.jags.reduction.exact_functions import resolve_exact_functions
from hyla.jags.reduction.factors import Factors, Terms, Treatment
from hyla.jags.reduction.jumps import with_jumps
from hyla.jags.reduction.ordering import sample_in_order
from hyla.jags.reduction.thinning import sum_thinned_counts
from hyla.stan.context import show


class Posterior:
    """With `has_likelihood` false it is the prior.

    Attributes:
        parameters: The continuous unknowns that are sampled, by plate.
        ordered: The elements of each set of them that is sampled in increasing order.
        coordinates: Theirs, as leaves.
        variables: The discrete unknowns that the data bear on, but for counts that have been summed out.
        new: What each node of the network has become.
        sampled: The unknowns that are updated one by one, as leaves: discrete ones, and any with jumps.
        prior: The densities of the continuous unknowns. With `log_jacobians` and `likelihood`, the whole.
        is_split: Whether `likelihood` is free of such densities, which a sum may have merged into it.
    """

    def __init__(
        self, network: Network, has_likelihood: bool = True, monitored: Collection[str] = ()
    ) -> None:
        self.network, self.graph = network, network.graph
        self.factors = factors = Factors(network, has_likelihood)
        resolve_exact_functions(factors)
        factors.take_out_predictions()
        integrate_censored(factors)
        sum_thinned_counts(factors)
        self.ordered = sample_in_order(factors, monitored)
        is_apart = (
            own | each.distribution.is_discrete
            for each, own in zip(factors.latent, with_jumps(factors), strict=True)
        )
        self._elementwise, smooth = split(factors.latent, is_apart)
        factors.latent = [*self._elementwise, *smooth]
        self.parameters = self._with_coordinates(smooth)
        self.coordinates = joined(each.free for each in self.parameters)
        self.variables = self._bounded_variables()
        self.new = self._with_settled_extremes()
        self.log_jacobians = self.new[joined(each.log_jacobian for each in self.parameters)]
        self._sum_out(self.variables)
        if len(self.sampled) and not len(self.coordinates):
            # A chain needs a position, so it gets one that nothing depends on.
            self.coordinates = self.graph.leaves(1)
            self.log_jacobians = NORMAL.log_density(
                self.graph, self.coordinates, *self.graph.constant([[0], [1]])
            )

    def _with_coordinates(self, plates: Sequence[Plate]) -> list[Coordinates]:
        graph, found = self.graph, []
        limits = joined(
            end for each in plates if isinstance(each.distribution, Scalar) for end in each.limits(graph)
        )
        is_discrete = depends_on(graph, limits, joined(each.values for each in self._elementwise))
        for plate in sorted(plates, key=lambda each: each.relation.place.offset):
            found.append(Coordinates.of(graph, plate, is_discrete))
            self.factors.take_out(plate, found[-1].values, Treatment.SAMPLED)
        return found

    def _with_settled_extremes(self) -> Ints:
        """Substitute. The extremes then stay as they are, or a draw would be mapped by other limits."""
        factors, pairs = self.factors, [pair for each in self.parameters for pair in each.extremes]
        leaves = joined(each[0] for each in pairs)
        factors.leaves.append(leaves)
        factors.replacements.append(joined(each[1] for each in pairs))
        new = factors.substitute(leaves, joined(each.log_jacobian for each in self.parameters))
        factors.replacements[-1] = new[leaves]
        self.parameters = [each.with_extremes(new) for each in self.parameters]
        return new

    def _bounded_variables(self) -> Ints:
        """New leaves for the discrete unknowns. A substitution works out their ranges, parents first."""
        leaves = [
            self.graph.leaves(len(each), is_whole=each.distribution.is_discrete) for each in self._elementwise
        ]
        for plate, own in zip(self._elementwise, leaves, strict=True):
            self.factors.take_out(plate, self.graph.deferred(WITHIN, own, *plate.limits(self.graph)), None)
        return joined(leaves)

    def _densities(self, plates: Sequence[Plate]) -> Terms:
        found = []
        for plate in plates:
            found.append(Terms(plate.log_density(self.graph), plate.owners))
            for row in np.flatnonzero(self._is_impossible(found[-1].nodes))[:1]:
                raise self._impossible(plate[np.array([row])])
        return Terms.of(found)

    def _is_impossible(self, terms: Ints) -> Bools:
        return self.graph.is_constant(terms) & ~(self.graph.value[terms] > -np.inf)

    def _impossible(self, row: Plate) -> InputError:
        graph, right = self.graph, row.relation.right
        is_scalar = row.values.ndim == 1 and graph.is_constant(row.values[0])
        subject = f"{{}} = {show(graph.value[row.values[0]])}" if is_scalar else "{}"
        known = [
            f"{node.text} is {show(graph.value[own[0]])}"
            for node, own in zip(right.parts, row.arguments, strict=False)
            if node.names and own.ndim == 1 and graph.is_constant(own[0]) and np.isfinite(graph.value[own[0]])
        ]
        distribution = row.relation.text.partition("~")[2].strip()
        where = f", where {' and '.join(known)}" if known else ""
        cause = f"{subject} is impossible under {distribution}{where}."
        return self.network.error(row.owners[0], cause, IMPOSSIBLE_REMEDY)

    def _sum_out(self, variables: Ints) -> None:
        factors, graph = self.factors, self.graph
        terms = Terms.of([self._densities([*factors.latent, *factors.observed]), *factors.terms])
        self.terms_before_summing = terms
        elements, names = (
            joined(each.elements for each in self._elementwise),
            [each.name for each in self._elementwise],
        )
        arrays = joined(np.full(len(each), names.index(each.name)) for each in self._elementwise)
        is_prior = np.zeros(len(self.network.arrays.nodes), bool)
        is_prior[joined(each.plate.owners for each in self.parameters)] = True
        self.summation = found = Summation(self.network, terms, variables, elements, arrays)
        is_used = self.new != np.arange(len(self.new))
        indices = self.network.random_indices
        self._indices = [RandomIndex(node, self.new[picked[is_used[picked]]]) for node, picked in indices]
        found.sum_out(self._indices)
        for owner in found.terms.owners[self._is_impossible(found.terms.nodes)][:1]:
            raise self.network.error(
                owner, "The data that bear on {} are impossible under the model.", IMPOSSIBLE_REMEDY
            )
        self.prior, self.likelihood = (
            found.terms.where(is_prior[found.terms.owners] == each) for each in (True, False)
        )
        self.is_split = not any(is_prior[owners].any() for owners, _ in found.ties)
        self.sampled, self.sampled_elements = variables[found.sampled], elements[found.sampled]
        self.jumping_elements = self.sampled_elements[~graph.is_whole[self.sampled]]
        factors.treatments[Treatment.JUMPING].append(self.jumping_elements)
        factors.treatments[Treatment.UPDATED].append(self.sampled_elements[graph.is_whole[self.sampled]])
        factors.treatments[Treatment.SUMMED].append(elements[~found.sampled])
        is_unordered = (np.full(len(each), each.distribution is CATEGORICAL) for each in self._elementwise)
        self.is_unordered = joined(is_unordered)[found.sampled] > 0
        self._summed = variables[~found.sampled]
        for plate in (each for each in factors.observed if isinstance(each.distribution, Sum)):
            if depends_on(graph, joined(plate.arguments), self.sampled)[joined(plate.arguments)].any():
                cause = "{} is an observed sum of unknowns that Hyla can neither sum out nor move together."
                raise self.network.error(
                    plate.owners[0], cause, "Make each argument one node with a distribution."
                )

    def unchecked_indices(self) -> list[str]:
        """The expressions whose index depends on a sampled unknown, and is not known to stay in range."""
        graph, found = self.graph, []
        for node, picked in self._indices:
            picks = picked[graph.has(picked, PICK)]
            place, count = graph.operand(picks, 1), graph.arity[graph.operand(picks)]
            place = place[(graph.low[place] < 0) | (graph.high[place] >= count)]
            if depends_on(graph, place, joined([self.sampled, self.coordinates]))[place].any():
                found.append(node.text)
        return list(dict.fromkeys(found))

    def distances(self) -> Ints:
        """How far each count lies outside its support, where that depends on no summed unknown."""
        graph, found = self.graph, []
        for plate in (*self.factors.observed, *self.factors.latent):
            if isinstance(plate.distribution, Scalar) and plate.distribution.is_discrete:
                lower, upper = plate.limits(graph)
                found += [
                    graph.apply("subtract", lower, plate.values),
                    graph.apply("subtract", plate.values, upper),
                ]
            elif isinstance(plate.distribution, Observable):
                found.append(graph.apply("abs", graph.apply("subtract", plate.values, plate.draw(graph))))
        nodes = graph.apply("larger", joined(found), ZERO)
        return nodes[~depends_on(graph, nodes, self._summed)[nodes]]

    def sampled_from_prior(self) -> Ints:
        """A draw of the sampled discrete unknowns given the coordinates, with no regard to the data."""
        graph = self.graph
        plates = [replace(each, censoring=()) for each in self.factors.latent[: len(self._elementwise)]]
        draws = joined(
            each.draw(graph) if each.distribution.is_proper else each.values * ZERO for each in plates
        )
        return substituted(graph, self.sampled, joined(each.values for each in plates), draws)[self.sampled]

    def drawn(self, nodes: Ints) -> Ints:
        """Nodes of the network, as functions of the coordinates, the sampled unknowns and random draws."""
        leaves, draws = self.summation.draws()
        pairs = joined([*self.factors.leaves, leaves]), joined([*self.factors.replacements, draws])
        return substituted(self.graph, nodes, *pairs)[nodes]
