"""The data of a BUGS program, in the sets that can be left out one at a time."""

import numpy as np

from hyla.core.arrays import Ints
from hyla.jags.building.plates import joined
from hyla.jags.distributions.observable import Observable
from hyla.jags.graph.components import components
from hyla.jags.graph.reductions import sums
from hyla.jags.posterior import Posterior
from hyla.jags.reduction.factors import Terms, Treatment


def _joined_by(count: int, ties: list[tuple[Ints, Ints]]) -> Ints:
    return components(count, *(joined(each[side] for each in ties) for side in range(2)))


class Observations:
    """The observations that share a summed unknown, such as the visits to a site, make one set.

    If that would put most of them in one set, as a change point does, each stands alone, given draws of the
    unknowns.

    Attributes:
        elements: The first observation of each set.
        is_marginal: Whether the sets' densities are those of `posterior.likelihood`.
    """

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, factors, count = posterior, posterior.factors, len(posterior.network.arrays.nodes)
        plates = (
            each for each in posterior.network.observed if not isinstance(each.distribution, Observable)
        )
        data = np.sort(joined([*(each.owners for each in plates), *factors.treatments[Treatment.CENSORED]]))
        labels = _joined_by(count, [*factors.ties, *posterior.summation.ties])
        self.is_marginal = bool(2 * np.bincount(labels[data], minlength=1).max() <= max(len(data), 2))
        if not self.is_marginal:
            labels = _joined_by(count, factors.ties)
        self.elements = data[np.sort(np.unique(labels[data], return_index=True)[1])]
        numbers = np.full(count, -1)
        numbers[labels[self.elements]] = np.arange(len(self.elements))
        self._numbers = numbers[labels]

    def sets_of(self, terms: Terms) -> Ints:
        """The set of each term, or -1 if it belongs to none."""
        return self._numbers[terms.owners]

    def log_likelihoods(self) -> Ints:
        posterior = self._posterior
        terms = posterior.likelihood if self.is_marginal else posterior.terms_before_summing
        terms = terms.where(self.sets_of(terms) >= 0)
        return posterior.drawn(sums(posterior.graph, terms.nodes, self.sets_of(terms), len(self.elements)))
