"""Which effects act on one another, and how to measure all those curvatures with a few gradients.

Two effects are *neighbours* if a change in one changes the slope along the other, by as much as a last bit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.inference.multilevel.centring import Centring
from hyla.inference.multilevel.hierarchy import Unsuitable
from hyla.inference.multilevel.pattern import Pattern

# A table with up to this many columns is probed column by column, since each row of data may use them all.
_MOST_COLUMNS = 16
# Up to this many elements of a vector are probed one by one, where its neighbours cannot be found otherwise.
_MOST_ALONE = 400
# The SD of so few levels is uncertain, and no fixed metric can stand in for their coupling. So it counts for
# more, and may take this many times the work. So may the couplings within a container.
_FEW_LEVELS, _MORE_IF_FEW = 60, 5


@dataclass(frozen=True)
class Sparsity:
    """The curvatures that are used. The effects are numbered in the order of elimination.

    Attributes:
        coordinates: The coordinate of each effect.
        colours: Effects of one colour have no neighbour in common, so one gradient measures them all.
        rows: With `columns`, the pairs of neighbours. A row is no less than its column.
        is_whole: Whether every pair is there. If not, the effects fall into sets with none between them.
    """

    coordinates: Ints
    colours: Ints
    rows: Ints
    columns: Ints
    pattern: Pattern
    is_whole: bool

    @cached_property
    def places(self) -> Ints:
        return self.pattern.places(self.rows, self.columns)

    def probes(self, state: Floats, steps: Floats) -> Floats:
        """The state, and then a copy for each colour, with those effects moved by their steps."""
        states = np.tile(state, (self.colours.max() + 2, 1))
        states[self.colours + 1, self.coordinates] += steps
        return states

    def curvatures(self, slopes: Floats, steps: Floats) -> Floats:
        """The negative second derivative for each pair of neighbours, from the slopes at the probes."""
        at = self.coordinates[self.columns]
        return (slopes[0, at] - slopes[self.colours[self.rows] + 1, at]) / steps[self.rows]


def _colours(count: int, rows: Ints, neighbours: Ints) -> Ints:
    """Colour the elements of a vector greedily (Curtis, Powell and Reid 1974)."""
    colours = np.zeros(count, np.int64)
    if not len(rows) or np.bincount(neighbours).max() == 1:
        return colours
    order = np.argsort(rows, kind="stable")
    is_taken = np.zeros((count, neighbours.max() + 1), bool)
    for row, own in enumerate(np.split(neighbours[order], np.searchsorted(rows[order], np.arange(1, count)))):
        colours[row] = is_taken[: colours.max() + 2, own].any(1).argmin()
        is_taken[colours[row], own] = True
    return colours


class _Neighbours:
    """The neighbours of each effect among those of its own vector and of the vectors before it."""

    def __init__(self, model: Centring, tables: Sequence[Ints], state: Floats, steps: Floats) -> None:
        # Containers with many levels are eliminated first, which keeps the factor sparse.
        self.tables = sorted(tables, key=lambda table: -len(table))
        self.coordinates = np.concatenate([table.T.ravel() for table in self.tables])
        self.owners = np.repeat(np.arange(len(tables)), [table.size for table in self.tables])
        lengths = [
            [len(each)] * each.shape[1] if each.shape[1] <= _MOST_COLUMNS else [each.size]
            for each in self.tables
        ]
        self.ends = np.cumsum([0, *(length for own in lengths for length in own)])
        self._model, self._state, self._steps = model, state, steps[self.coordinates]
        # This says of two containers that they are crossed, and too large for their neighbours to be found.
        self.is_unknown = np.zeros((len(tables), len(tables)), bool)
        self.rows, self.columns = np.hstack([self._of_vector(*each) for each in pairwise(self.ends)])

    def changed_by(
        self, is_moved: NDArray[np.bool_], first: int, in_prior: bool = False
    ) -> NDArray[np.bool_]:
        """For each row of marks on the effects from `first` on, whose slopes change if those are moved."""
        states, own = np.tile(self._state, (len(is_moved) + 1, 1)), slice(first, first + is_moved.shape[1])
        states[1:, self.coordinates[own]] += is_moved * self._steps[own]
        slopes = self._model.prior_slopes(states)[0] if in_prior else self._model.slopes(states)
        if not np.isfinite(slopes).all():
            raise Unsuitable
        return np.asarray(slopes[1:] != slopes[0])[:, self.coordinates[: own.stop]]

    def _of_vector(self, first: int, end: int) -> Ints:
        """Each bit of an element's number splits the vector in two. A lone neighbour is in one half only."""
        count, bits = end - first, int(end - first - 1).bit_length()
        if count > 2 * bits > 0:
            has_bit = np.arange(count) >> np.arange(bits)[:, None] & 1 == 1
            by_set, by_clear = np.split(self.changed_by(np.vstack([has_bit, ~has_bit]), first), 2)
            has_several = (by_set & by_clear).any(0)
            if count > _MOST_ALONE or not has_several.any():
                self.is_unknown[self.owners[first], self.owners[:end][has_several]] = True
                columns = np.flatnonzero((by_set ^ by_clear).all(0))
                rows = 2 ** np.arange(bits) @ by_set[:, columns]
                return np.array([first + rows, columns])[:, rows < count]
        rows, columns = np.nonzero(self.changed_by(np.eye(count, dtype=bool), first))
        return np.array([first + rows, columns])

    def in_prior(self) -> Iterator[tuple[int, int]]:
        """The pairs of containers that the prior joins, as it does a centred effect with its mean."""
        is_moved = self.owners == np.arange(len(self.tables))[:, None]
        for owner, is_changed in enumerate(self.changed_by(is_moved, 0, in_prior=True)):
            yield from ((owner, int(other)) for other in np.unique(self.owners[is_changed]))

    def by_strength(self) -> list[tuple[int, int]]:
        """The pairs of containers with neighbours, first those that together leave most directions loose.

        Nesting leaves one for each outer level, and full crossing only one in all.
        """
        count, later, earlier = len(self.tables), self.owners[self.rows], self.owners[self.columns]
        keys = self.rows * count + earlier, self.columns * count + later
        shares = 1 / np.prod([np.bincount(each)[each] for each in keys], axis=0)
        strengths = np.bincount(later * count + earlier, shares, count * count).reshape(count, count)
        strengths *= 1 + _FEW_LEVELS / 3 / np.array([len(table) for table in self.tables])
        order = np.argsort(-strengths.ravel(), kind="stable")[: np.count_nonzero(strengths)]
        return [divmod(each, count) for each in order.tolist()]

    def within(self, sets: Ints) -> tuple[Ints, Ints]:
        """The neighbours whose containers are in the same set."""
        is_kept = sets[self.owners[self.rows]] == sets[self.owners[self.columns]]
        return self.rows[is_kept], self.columns[is_kept]

    def pattern(self, sets: Ints, most_work: float) -> Pattern | None:
        if (self.is_unknown & (sets[:, None] == sets)).any():
            return None
        vectors = np.repeat(np.arange(len(self.ends) - 1), np.diff(self.ends))
        return Pattern.of(vectors, *self.within(sets), most_work)


def _partition(neighbours: _Neighbours, most_work: float) -> tuple[Ints, Pattern]:
    """Sets of containers, as large as the work allows, and the pattern of their factor."""
    sets = np.zeros(len(neighbours.tables), np.int64)
    if pattern := neighbours.pattern(sets, most_work):
        return sets, pattern
    sets = np.arange(len(sets))
    for one, other in neighbours.in_prior():
        sets[sets == sets[one]] = sets[other]
    if not (pattern := neighbours.pattern(sets, most_work * _MORE_IF_FEW)):
        raise Unsuitable
    most_work, refused = most_work + pattern.work, set()
    for one, other in neighbours.by_strength():
        if sets[one] == sets[other] or (pair := frozenset(sets[[one, other]].tolist())) in refused:
            continue
        joined = np.where(sets == sets[one], sets[other], sets)
        are_few = max(len(neighbours.tables[each]) for each in (one, other)) <= _FEW_LEVELS
        if larger := neighbours.pattern(joined, most_work * (_MORE_IF_FEW if are_few else 1)):
            sets, pattern = joined, larger
        else:
            refused.add(pair)
    return sets, pattern


def find_sparsity(
    model: Centring, tables: Sequence[Ints], state: Floats, steps: Floats, most_work: float
) -> Sparsity:
    """The sparsity of the effects in these tables, from small `steps` of each coordinate around a state."""
    neighbours = _Neighbours(model, tables, state, steps)
    sets, pattern = _partition(neighbours, most_work)
    rows, columns = neighbours.within(sets)
    colours = np.full(len(neighbours.coordinates), -1)
    for first, end in pairwise(neighbours.ends):
        is_own = (rows >= first) & (rows < end)
        colours[first:end] = colours.max() + 1 + _colours(end - first, rows[is_own] - first, columns[is_own])
    is_lower = rows >= columns
    is_whole = len(rows) == len(neighbours.rows) and not neighbours.is_unknown.any()
    return Sparsity(neighbours.coordinates, colours, rows[is_lower], columns[is_lower], pattern, is_whole)
