"""Variable elimination (Zhang and Poole 1994), written out as nodes.

On a chain this is the forward algorithm, and on a pedigree it is peeling. The variables that can go at the
same time, such as one year of every site, are handled in one round.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Bools, Ints
from hyla.jags.building.plates import joined
from hyla.jags.discrete.scopes import Scopes, padded, places_within, states_of, strides_of
from hyla.jags.distributions.categories import draw_categories
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.operations import PICK
from hyla.jags.graph.reductions import along_rows, log_sums, sums
from hyla.jags.graph.store import ranges

# A variable is summed out if that needs a table of at most this many states, or a few times its own factors'.
_SMALL_TABLE, _MOST_GROWTH = 1024, 4
# States are ruled out along a chain for at most this many steps. Those beyond are found impossible later.
_MOST_PASSES = 60


class FactorTables(NamedTuple):
    """The log of each factor in each joint state of its variables. The tables follow one another."""

    members: list[tuple[int, ...]]
    entries: Ints


class Bucket(NamedTuple):
    """The factors that hold a variable when its turn comes. Their sum over it is its message."""

    variable: int
    neighbours: tuple[int, ...]
    factors: list[int]
    round: int


def possible_states(graph: Graph, factors: FactorTables, sizes: Ints) -> Bools:
    """For each state of each variable, whether every factor can have it (arc consistency)."""
    members = padded(factors.members)
    rows, states = states_of(members, sizes)
    states += (sizes.cumsum() - sizes)[members][rows]
    # Each pair of a factor and a state of one of its variables must be supported by some entry.
    counts = sizes[members].ravel()
    pairs = (
        (counts.cumsum() - counts).reshape(members.shape)[rows]
        + states
        - (sizes.cumsum() - sizes)[members][rows]
    )
    state_of_pair = ranges((sizes.cumsum() - sizes)[members].ravel(), counts)
    is_real = members.ravel().repeat(counts) >= 0
    is_possible, is_open = np.ones(sizes.sum(), bool), graph.value[factors.entries] != -np.inf
    for _ in range(_MOST_PASSES):
        is_supported = np.zeros(len(state_of_pair), bool)
        is_supported[pairs[is_open]] = True
        lost = state_of_pair[~is_supported & is_real]
        if not is_possible[lost].any():
            break
        is_possible[lost] = False
        is_open &= is_possible[states].all(1)
    return is_possible[:-1]


def plan_elimination(members: Sequence[tuple[int, ...]], sizes: list[int]) -> tuple[list[Bucket], list[int]]:
    """The buckets, the smallest table first; and any variables whose tables would be too large."""
    scopes, rounds, buckets = list(members), [0] * len(members), list[Bucket]()
    holding: list[dict[int, None] | None] = [{} for _ in sizes]
    neighbours, limits = [set[int]() for _ in sizes], [_SMALL_TABLE] * len(sizes)
    for factor, scope in enumerate(members):
        limit = _MOST_GROWTH * math.prod(map(sizes.__getitem__, scope))
        for variable in scope:
            holding[variable][factor] = None  # type: ignore[index]
            neighbours[variable].update(scope)
            limits[variable] = max(limits[variable], limit)
    ready = [0] * len(sizes)

    def priority(variable: int) -> tuple[int, int, int]:
        near = neighbours[variable]
        size = math.prod(map(sizes.__getitem__, near)) if len(near) < 64 else 2**64
        return size // sizes[variable], ready[variable], variable

    queue = list(map(priority, range(len(sizes))))
    heapq.heapify(queue)
    while queue:
        size, _, variable = entry = heapq.heappop(queue)
        if (factors := holding[variable]) is None or entry != priority(variable):
            continue
        if size * sizes[variable] > limits[variable]:
            continue
        near, holding[variable] = tuple(sorted(neighbours[variable] - {variable})), None
        buckets.append(
            Bucket(variable, near, list(factors), max(map(rounds.__getitem__, factors), default=0))
        )
        for other in near:
            own = holding[other]
            assert own is not None
            for factor in factors:
                own.pop(factor, None)
            own[len(scopes)], ready[other] = None, max(ready[other], buckets[-1].round + 1)
            neighbours[other].update(near)
            neighbours[other].discard(variable)
            heapq.heappush(queue, priority(other))
        scopes.append(near)
        rounds.append(buckets[-1].round + 1)
    return buckets, [variable for variable, own in enumerate(holding) if own is not None]


class Elimination:
    """The sum over all variables, and the way back to draws of them.

    Attributes:
        totals: The log of the sum over each connected set of variables.
        variables: The last variable of each such set.
    """

    def __init__(self, scopes: Scopes, factors: FactorTables, buckets: list[Bucket]) -> None:
        self._scopes, self._graph, sizes = scopes, scopes.graph, scopes.sizes
        self._members = padded([*factors.members, *(each.neighbours for each in buckets)])
        self._first_message, counts = len(factors.members), sizes[self._members].prod(1)
        self._variables = np.array([each.variable for each in buckets], np.int64)
        self._starts, self._counts = counts.cumsum() - counts, counts[self._first_message :]
        self._entries = np.append(factors.entries, np.zeros(self._counts.sum(), np.int64))
        joint = self._counts * sizes[self._variables]
        self._joint_starts, self._joint = joint.cumsum() - joint, np.zeros(joint.sum(), np.int64)
        by_round = defaultdict[int, list[int]](list)
        for number, each in enumerate(buckets):
            by_round[each.round].append(number)
        for _, numbers in sorted(by_round.items()):
            self._sum_out(np.array(numbers), [buckets[each].factors for each in numbers])
        is_last = (self._members[self._first_message :] < 0).all(1)
        self.totals = self._entries[self._starts[self._first_message :][is_last]]
        self.variables = self._variables[is_last]

    def _sum_out(self, buckets: Ints, factors: list[list[int]]) -> None:
        graph, sizes, variables = self._graph, self._scopes.sizes, self._variables[buckets]
        joint = np.column_stack([self._members[self._first_message + buckets], variables])
        counts = self._counts[buckets] * sizes[variables]
        owner = np.arange(len(buckets)).repeat(list(map(len, factors)))
        own = np.array([each for bucket in factors for each in bucket], np.int64)
        entries = groups = own
        if len(own):
            rows, places = places_within(joint[owner], self._members[own][:, None], sizes)
            entries = self._entries[self._starts[own][rows] + places[:, 0]]
            groups = ranges((counts.cumsum() - counts)[owner], counts[owner])
        self._joint[ranges(self._joint_starts[buckets], counts)] = table = sums(
            graph, entries, groups, counts.sum()
        )
        messages = ranges(self._starts[self._first_message + buckets], self._counts[buckets])
        groups = np.arange(len(messages)).repeat(sizes[variables].repeat(self._counts[buckets]))
        self._entries[messages] = log_sums(graph, table, groups, len(messages))

    def _alike(self) -> Iterator[tuple[Ints, int, int]]:
        """Buckets whose tables have one shape, once their states are padded to a power of two."""
        widths = 2 ** np.ceil(np.log2(self._scopes.sizes[self._variables])).astype(np.int64)
        for count, width in np.unique(np.column_stack([self._counts, widths]), axis=0).tolist():
            yield np.flatnonzero((self._counts == count) & (widths == width)), count, width

    def draws(self) -> tuple[Ints, Ints]:
        """Each variable, and its draw given its neighbours, which were summed out after it."""
        graph, sizes, nodes = self._graph, self._scopes.sizes, np.append(self._scopes.variables, ZERO)
        lowest = graph.constant(graph.low[nodes])
        leaves, drawn = list[Ints](), list[Ints]()
        for buckets, count, width in self._alike():
            variables, near = self._variables[buckets], self._members[self._first_message + buckets]
            size, states = sizes[variables][:, None, None], np.arange(width)[:, None]
            places = self._joint_starts[buckets][:, None, None] + np.arange(count) * size + states
            logs = np.where(states < size, self._joint.take(places, mode="clip"), graph.constant(-np.inf))
            totals = self._entries[
                self._starts[self._first_message + buckets][:, None, None] + np.arange(count)
            ]
            chances = np.where(graph.value[logs] == -np.inf, ZERO, graph.apply("share", logs, totals))
            steps = graph.apply("subtract", nodes[near], lowest[near])
            place = along_rows(
                graph, "add", graph.apply("multiply", steps, graph.constant(strides_of(near, sizes)))
            )
            state = draw_categories(
                graph, len(buckets), graph.apply(PICK, graph.listed(chances), place[:, None])
            )
            leaves.append(nodes[variables])
            drawn.append(graph.apply("add", state, lowest[variables]))
        return joined(leaves), joined(drawn)
