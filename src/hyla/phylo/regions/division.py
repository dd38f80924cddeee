"""Noted trees, divided into regions at their nearly certain splits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints


class NotedSplits:
    """The distinct clades of some trees. They are numbered in the order of their keys.

    Attributes:
        at: The number of the clade below each node, shaped (note, node). The last tip has 0.
        above: The flat index of each node's parent.
        shares: The share of the notes that have each clade.
    """

    def __init__(self, keys: Ints, parents: Ints) -> None:
        self.keys, at = np.unique(keys, return_inverse=True)
        self.at: Ints = at.reshape(keys.shape)
        self.above: Ints = (parents + keys.shape[1] * np.arange(len(keys))[:, None]).ravel()
        self.shares: Floats = np.bincount(at.ravel()) / len(keys)

    def indicators(self, splits: Ints) -> Floats:
        """Whether each note has each of these splits, shaped (split, note)."""
        rows = np.full(len(self.keys), len(splits))
        rows[splits] = np.arange(len(splits))
        found = np.zeros((len(splits) + 1, len(self.at)))
        found[rows[self.at], np.arange(len(self.at))[:, None]] = 1
        return found[:-1]


@dataclass(frozen=True, eq=False)
class Division:
    """Each region goes by the number of the border above it, its *top*."""

    splits: NotedSplits
    is_border: NDArray[np.bool_]

    @cached_property
    def tops_at(self) -> Ints:
        """The nearest border above each node's own clade, shaped (note, node)."""
        at, nearest = self.splits.at.ravel(), self.splits.above.copy()
        while (climbing := np.flatnonzero(~self.is_border[at[nearest]])).size:
            nearest[climbing] = nearest[nearest[climbing]]
        return at[nearest].reshape(self.splits.at.shape)

    @cached_property
    def tops(self) -> Ints:
        """The region of each clade. A note that lacks its top shows a larger one, so the least is taken."""
        least = np.full(len(self.is_border), len(self.is_border))
        np.minimum.at(least, self.splits.at.ravel(), self.tops_at.ravel())
        return least

    @cached_property
    def lower_borders(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        borders = np.flatnonzero(self.is_border)[1:-1]
        for border, top in zip(borders.tolist(), self.tops[borders].tolist(), strict=True):
            found.setdefault(top, []).append(border)
        return found

    def in_preorder(self) -> list[int]:
        """The regions that have a choice of topology, in an order that keeps the focus's way short."""
        order, waiting = [], [len(self.is_border) - 1]
        while waiting:
            order.append(waiting.pop())
            waiting += self.lower_borders.get(order[-1], ())
        return [top for top in order if len(self.lower_borders.get(top, ())) > 2]

    def between(self, top: int, other: int) -> list[int]:
        """The borders that lie between two regions."""
        crossed = []
        while top != other:
            crossed.append(min(top, other))
            top, other = int(self.tops[crossed[-1]]), max(top, other)
        return crossed
