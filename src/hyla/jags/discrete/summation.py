"""Which discrete unknowns are summed out, and the terms of the density that are then left.

An array is summed out whole or not at all, since a few sampled elements would tie the others together.
"""

from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.jags.building.evaluation import RandomIndex
from hyla.jags.building.network import Network
from hyla.jags.building.plates import joined
from hyla.jags.discrete.elimination import Elimination, FactorTables, plan_elimination, possible_states
from hyla.jags.discrete.scopes import Scopes, Tables, states_of
from hyla.jags.graph.limits import narrow
from hyla.jags.graph.reductions import sums
from hyla.jags.graph.store import ranges
from hyla.jags.graph.traversal import substituted
from hyla.jags.reduction.factors import Terms
from hyla.stan.context import show

# These judgements weigh the cost of a gradient against the slower mixing of sampled unknowns.
_LARGEST_TABLE = 2**14
# Tables may multiply the work by this much, unless they are small anyway. None may pass the last limit.
_MOST_GROWTH, _LITTLE_WORK, _MOST_WORK = 64, 3e5, 3e7

IMPOSSIBLE_REMEDY = "Check the data and how they are coded, and that the priors allow them."


class Summation:
    """The terms, summed over all the discrete unknowns for which that is cheap.

    Attributes:
        terms: Those that are left. A sum is owned by one of its variables.
        sampled: Which of the variables are left in them.
        ties: Pairs of a term's element and a summed variable's.
    """

    def __init__(self, network: Network, terms: Terms, variables: Ints, elements: Ints, arrays: Ints) -> None:
        """`arrays` has a number for each variable, which the variables of one array share."""
        self._network, self._graph, self.terms = network, network.graph, terms
        self._variables, self._elements, self._arrays = variables, elements, arrays
        self._is_fixed, self.sampled = np.zeros((2, len(variables)), bool)
        self._elimination: Elimination | None = None
        self.ties = list[tuple[Ints, Ints]]()
        spans = self._graph.high[variables] - self._graph.low[variables]
        self._give_up(~((spans < _LARGEST_TABLE) & self._graph.is_whole[variables]))

    def _give_up(self, which: Bools | Ints) -> None:
        self.sampled |= np.isin(self._arrays, self._arrays[which]) & ~self._is_fixed

    def sum_out(self, indices: Sequence[RandomIndex]) -> None:
        is_first = True
        self._fix_those_with_one_state()
        while len(summed := np.flatnonzero(~self.sampled & ~self._is_fixed)):
            roots = joined([self.terms.nodes, *(each.picked for each in indices if is_first)])
            scopes = Scopes(self._graph, roots, self._variables[summed])
            if len(dearest := self._too_dear(scopes, summed)):
                self._give_up(dearest)
                continue
            tables = Tables(scopes)
            factors = self._factors(tables)
            if is_first:
                self._require_indices_in_range(tables, indices, summed)
                self.ties.append(self._ties(tables, summed))
                is_first = False
                if self._rule_out_states(scopes, factors, summed):
                    continue
            buckets, left = plan_elimination(factors.members, scopes.sizes[:-1].tolist())
            if left:
                self._give_up(self._widest(summed[left]))
                continue
            self._elimination = found = Elimination(scopes, factors, buckets)
            apart = self.terms.where(scopes.of[self.terms.nodes] == 0)
            self.terms = Terms.of([apart, Terms(found.totals, self._elements[summed[found.variables]])])
            return

    def _widest(self, candidates: Ints) -> Ints:
        """A variable of the array that has the most states among these."""
        spans = np.log(
            self._graph.high[self._variables[candidates]] - self._graph.low[self._variables[candidates]] + 1
        )
        return candidates[self._arrays[candidates] == np.bincount(self._arrays[candidates], spans).argmax()]

    def _too_dear(self, scopes: Scopes, summed: Ints) -> Ints:
        largest = int(scopes.table_sizes.argmax())
        limit = min(max(_MOST_GROWTH * scopes.operand_count, _LITTLE_WORK), _MOST_WORK)
        if scopes.table_sizes[largest] <= _LARGEST_TABLE and scopes.table_operands <= limit:
            return summed[:0]
        return self._widest(summed[list(scopes.members[largest])])

    def _factors(self, tables: Tables) -> FactorTables:
        """Terms with the same scope make one factor."""
        scopes = tables.scopes
        terms = self.terms.where(scopes.of[self.terms.nodes] > 0)
        distinct, which = np.unique(scopes.of[terms.nodes], return_inverse=True)
        counts, (rows, places, entries) = (
            scopes.table_sizes[distinct].astype(np.int64),
            tables.entries(terms.nodes),
        )
        merged = sums(self._graph, entries, (counts.cumsum() - counts)[which[rows]] + places, counts.sum())
        return FactorTables([scopes.members[each] for each in distinct.tolist()], merged)

    def _ties(self, tables: Tables, summed: Ints) -> tuple[Ints, Ints]:
        members = tables.members[tables.scopes.of[self.terms.nodes]]
        return self.terms.owners[np.nonzero(members >= 0)[0]], self._elements[summed[members[members >= 0]]]

    def _require_indices_in_range(self, tables: Tables, indices: Sequence[RandomIndex], summed: Ints) -> None:
        graph, scopes = self._graph, tables.scopes
        for expression, picked in indices:
            rows, places, entries = tables.entries(picked)
            for wrong in np.flatnonzero(graph.is_constant(entries) & np.isnan(graph.value[entries]))[:1]:
                members = np.array(scopes.members[scopes.of[picked[rows[wrong]]]], np.int64)
                values = (
                    states_of(members[None], scopes.sizes)[1][places[wrong]]
                    + graph.low[scopes.variables[members]]
                )
                names = map(self._network.arrays.name_of, self._elements[summed[members]])
                state = ", ".join(
                    f"{name} = {show(value)}" for name, value in zip(names, values, strict=True)
                )
                when = f", when {state}" if state else ""
                cause = f"{expression.text} is out of range, or is never defined{when}."
                raise expression.place.error(
                    cause, "Indices start at 1; for a node that is 0 or 1, add 1 to it."
                )

    def _rule_out_states(self, scopes: Scopes, factors: FactorTables, summed: Ints) -> bool:
        """Narrow the variables to what the data allow: a site where a frog was heard is occupied."""
        graph, sizes = self._graph, scopes.sizes[:-1]
        if not (graph.value[factors.entries] == -np.inf).any():
            return False
        is_possible, states = possible_states(graph, factors, scopes.sizes), ranges(0, sizes)
        first = np.minimum.reduceat(np.where(is_possible, states, sizes.max()), sizes.cumsum() - sizes)
        last = np.maximum.reduceat(np.where(is_possible, states, -1), sizes.cumsum() - sizes)
        for element in self._elements[summed[last < 0]][:1]:
            raise self._network.error(
                element, "No value of {} is possible, given the data.", IMPOSSIBLE_REMEDY
            )
        lowest = graph.low[scopes.variables]
        narrow(graph, scopes.variables, lowest + first, lowest + last)
        self._fix_those_with_one_state()
        return bool((last - first + 1 < sizes).any())

    def _fix_those_with_one_state(self) -> None:
        graph, variables = self._graph, self._variables
        for element in self._elements[graph.low[variables] > graph.high[variables]][:1]:
            raise self._network.error(
                element, "{} has no possible value.", "Check its limits and its parameters."
            )
        self._is_fixed = graph.low[variables] == graph.high[variables]
        self.sampled &= ~self._is_fixed
        if self._is_fixed.any():
            new = substituted(graph, self.terms.nodes, *self._fixed())
            self.terms = Terms(new[self.terms.nodes], self.terms.owners)

    def _fixed(self) -> tuple[Ints, Ints]:
        fixed = self._variables[self._is_fixed]
        return fixed, self._graph.constant(self._graph.low[fixed])

    def draws(self) -> tuple[Ints, Ints]:
        """The variables that are not sampled, and their draws."""
        parts = [self._fixed(), *([self._elimination.draws()] if self._elimination else [])]
        return joined(each[0] for each in parts), joined(each[1] for each in parts)
