"""Where the elements of a sparse Cholesky factor lie, and which of them each column updates.

A column runs from its diagonal to its *pull*, which is in one more row under the matrix. The levels of a
group give many like columns that do not touch one another. These form a *panel*, which is stored element by
element, so that its columns are worked on side by side in vector lanes. Any other column is a lone panel.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import kernel
from hyla.core.structs import Struct

# A *strip* is a list of places, which are all the same, or adjacent, or written out.
SAME, ADJACENT, LISTED = range(3)

_FEWEST_IN_A_PANEL = 6
# These are rough nanoseconds, for a factorisation with its derivatives: of an update in a panel, of one in a
# lone column, of starting a strip, and of an element.
_IN_A_PANEL, _ALONE, _STRIP, _ELEMENT = 0.6, 1.5, 10.0, 3.0


@kernel
def _fill(rows: Ints, columns: Ints, size: int, keys: Ints, heights: Ints) -> int:
    """The elements of the factor below its diagonal, by paths up the elimination tree (Davis 2006, 4.1).

    The entries are in the order of their rows. It returns how many keys it wrote, or -1 if they do not fit.
    Each column gets its height in the tree. Columns of one height do not touch one another.
    """
    parents, last_rows, count = np.full(size, -1), np.full(size, -1), 0
    for entry in range(len(rows)):
        row, column = rows[entry], columns[entry]
        while column < row and last_rows[column] != row:
            if count == len(keys):
                return -1
            keys[count], last_rows[column], count = column * (size + 1) + row, row, count + 1
            if parents[column] < 0:
                parents[column], heights[row] = row, max(heights[row], heights[column] + 1)
            column = parents[column]
    return count


def _panel_firsts(kinds: Ints) -> Ints:
    """The first column of each panel, and then the count of columns. `kinds` has a row for each key."""
    is_first = np.append(True, np.diff(kinds).any(0))
    runs = is_first.cumsum()
    return np.flatnonzero(np.append(is_first | (np.bincount(runs)[runs] < _FEWEST_IN_A_PANEL), True))


@dataclass(eq=False)
class Panels(Struct):
    """A pattern as kernels see it.

    Each panel has its first column, its first place and its first strip. A panel of several columns has a
    strip of rows for each element under the diagonal, and then one of updated places for each pair of those.
    A lone column has one strip of rows, and then one of updated places for each element but the pull.
    """

    size: int
    places: int
    count: int
    firsts: Ints
    offsets: Ints
    first_strips: Ints
    kinds: Ints
    origins: Ints
    listed: Ints


@dataclass(frozen=True)
class Pattern:
    """The places of a factor. Its columns are the matrix's, sorted so that like ones come together.

    Attributes:
        ranks: The factor's column for each of the matrix's.
        keys: For each element, its column times (size + 1), plus its row.
        starts: The first key of each column.
        firsts: The first column of each panel.
    """

    size: int
    ranks: Ints
    keys: Ints
    starts: Ints
    firsts: Ints

    @classmethod
    def of(cls, vectors: Ints, rows: Ints, columns: Ints, most_work: float) -> Self | None:
        """The pattern for a matrix with these entries, unless it would take too much work.

        Only columns that have the same number in `vectors` share a panel.
        """
        size, by_row = len(vectors), np.argsort(rows, kind="stable")
        below, heights = np.empty(int(min(most_work / _ELEMENT, size**2)), np.int64), np.zeros(size, np.int64)
        if (count := _fill(rows[by_row], columns[by_row], size, below, heights)) < 0:
            return None
        columns, rows = np.divmod(below[:count], size + 1)
        kinds = np.array([np.bincount(columns, minlength=size), vectors, heights])
        order = np.lexsort(kinds)
        ranks, tops = np.argsort(order), np.arange(size + 1) * (size + 1)
        keys = np.sort(
            np.concatenate([tops[ranks[columns]] + ranks[rows], tops[ranks] + ranks, tops[:-1] + size])
        )
        found = cls(size, ranks, keys, np.searchsorted(keys, tops), _panel_firsts(kinds[:, order]))
        return found if found.work <= most_work else None

    @property
    def work(self) -> float:
        counts, lengths = np.diff(self.firsts), np.diff(self.starts)[self.firsts[:-1]]
        pairs = lengths * (lengths - 1) / 2
        each = np.where(
            counts > 1, pairs * (counts * _IN_A_PANEL + _STRIP), pairs * _ALONE + lengths * _STRIP
        )
        return float(each.sum() + _ELEMENT * len(self.keys))

    @cached_property
    def checksum(self) -> Ints:
        return np.array(zlib.crc32(np.append(self.ranks, self.keys).tobytes()))

    @cached_property
    def _layout(self) -> Ints:
        """The place of each key."""
        columns, counts = self.keys // (self.size + 1), np.diff(self.firsts)
        panels = np.repeat(np.arange(len(counts)), counts)[columns]
        firsts, elements = self.firsts[panels], np.arange(len(self.keys)) - self.starts[columns]
        return np.asarray(self.starts[firsts] + elements * counts[panels] + columns - firsts)

    def _places(self, rows: Ints, columns: Ints) -> Ints:
        return self._layout[np.searchsorted(self.keys, columns * (self.size + 1) + rows)]

    def places(self, rows: Ints, columns: Ints) -> Ints:
        """The places of entries of the matrix. `diagonals` and `pulls` are in the matrix's order too."""
        return self._places(self.ranks[rows], self.ranks[columns])

    @cached_property
    def diagonals(self) -> Ints:
        return self._layout[self.starts[self.ranks]]

    @cached_property
    def pulls(self) -> Ints:
        return self._layout[self.starts[self.ranks + 1] - 1]

    @cached_property
    def _rows(self) -> Ints:
        """The row of each place."""
        rows = np.empty_like(self.keys)
        rows[self._layout] = self.keys % (self.size + 1)
        return rows

    def diagonals_by_row(self, values: Floats) -> Floats:
        """For each place, the value on the diagonal of its row. That of a pull is zero."""
        return np.append(values[self._layout[self.starts[:-1]]], 0.0)[self._rows]

    def _strips_of(self, first: int, end: int) -> Iterator[Ints]:
        rows = self._rows[self.starts[first] : self.starts[end]].reshape(-1, end - first)[1:]
        if end - first == 1:
            yield rows[:, 0]
            yield from (self._places(rows[number:, 0], rows[number]) for number in range(len(rows) - 1))
            return
        shortest = [each[:1] if (each == each[0]).all() else each for each in rows]
        yield from shortest
        for number, columns in enumerate(shortest[:-1]):
            yield from (self._places(own, columns) for own in shortest[number:])

    @cached_property
    def panels(self) -> Panels:
        by_panel = [list(self._strips_of(*each)) for each in pairwise(self.firsts.tolist())]
        strips = [strip for own in by_panel for strip in own]
        lengths, listed = np.array([len(strip) for strip in strips]), np.concatenate(strips)
        origins = lengths.cumsum() - lengths
        gaps = np.append(0, (np.diff(listed) != 1).cumsum())
        kinds = np.select(
            [lengths == 1, gaps[origins + lengths - 1] == gaps[origins]], [SAME, ADJACENT], LISTED
        )
        return Panels(
            size=self.size,
            places=len(self.keys),
            count=len(by_panel),
            firsts=self.firsts,
            offsets=self.starts[self.firsts],
            first_strips=np.cumsum([0, *map(len, by_panel)], dtype=np.int64),
            kinds=kinds.astype(np.int8),
            origins=np.where(kinds == LISTED, origins, listed[origins]),
            listed=listed.astype(np.int32),
        )
