"""The order of each row of draws, and the normal scores of their ranks."""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Floats, Ints


def _flat(order: Ints) -> Ints:
    """Places within each row, as places in the flattened array."""
    return order + np.arange(0, order.size, order.shape[1])[:, None]


@lru_cache(maxsize=2)
def blom_scores(count: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2, ..., count."""
    lower_half = (np.arange(count) / 2 + 5 / 8) / (count + 1 / 4)
    scores = np.fromiter(map(NormalDist().inv_cdf, lower_half.tolist()), float, count)
    return np.concatenate([scores, -scores[-2::-1]])


class SortedRows(NamedTuple):
    values: Floats  # Each row rises, and any NaN comes last.
    places: Ints  # Each value came from this place in the flattened rows.

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """NumPy sorts numbers twice as fast as it finds their order, so each number carries its own place.

        The bits of a float that is not negative rise with it, and the last few give way to the place. That
        can misplace values which differ only there, so such rows are sorted again.
        """
        last_bits = (1 << (rows.shape[1] - 1).bit_length()) - 1
        with np.errstate(all="ignore"):
            keys = np.subtract(rows, rows.min(1, keepdims=True), dtype=float, order="C").view(np.int64)
        keys &= ~last_bits
        keys |= np.arange(rows.shape[1])
        keys.sort()
        keys &= last_bits
        places = _flat(keys)
        values = rows.take(places)
        if (is_misplaced := ~(values[:, 1:] >= values[:, :-1]).all(1)).any():
            values[is_misplaced], places[is_misplaced] = cls(
                values[is_misplaced], places[is_misplaced]
            )._merged()
        return cls(values, places)

    def _merged(self) -> Self:
        """Sort rows that consist of a few rising or falling stretches, which a stable sort only merges."""
        order = _flat(self.values.argsort(kind="stable"))
        return type(self)(self.values.take(order), self.places.take(order))

    def folded(self, centres: Floats) -> Self:
        """The distances from the centre of each row."""
        distances = self.values - centres[:, None]
        return type(self)(np.abs(distances, out=distances), self.places)._merged()

    def normal_scores(self) -> Floats:
        """The score of each value, in its original place. Ties share the mean of their ranks."""
        count, places = self.values.shape[1], self.places.ravel()
        table, scores = blom_scores(count), np.empty(self.values.size)
        scores[self.places] = table[::2]
        equals_next = np.zeros(self.values.shape, bool)
        np.equal(self.values[:, :-1], self.values[:, 1:], out=equals_next[:, :-1])
        if len(tied := np.flatnonzero(equals_next)):
            starts = np.flatnonzero(np.diff(tied, prepend=-2) > 1)
            firsts, others = tied[starts], np.diff(starts, append=len(tied))
            shared = table[2 * (firsts % count) + others]
            scores[places[firsts]], scores[places[tied + 1]] = shared, shared.repeat(others)
        return scores.reshape(self.values.shape)
