"""Columns of states compressed to those that are distinct."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Patterns:
    tips: NDArray[np.bool_]  # It is shaped (taxon, pattern, state), and true where a cell allows a state.
    weights: Ints  # This counts the sites that show each pattern.
    of_site: Ints

    @classmethod
    def of(cls, cells: NDArray[np.unsignedinteger[Any]], states: int) -> Self:
        """Compress cells (taxon, site) that have a bit for each state that they allow."""
        # The narrowest type saves most of the time and memory that a long alignment takes.
        known = (1 << states) - 1
        columns = cells.T.astype(np.min_scalar_type(known), order="C")
        columns &= known
        keys = columns.view(f"V{columns.itemsize * len(cells)}").ravel()
        _, first, of_site, weights = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        distinct = np.ascontiguousarray(columns[first].T)
        tips = np.empty((*distinct.shape, states), bool)
        for state in range(states):
            tips[..., state] = distinct & (1 << state)
        return cls(tips, weights, of_site)

    @property
    def states(self) -> int:
        return int(self.tips.shape[2])

    @property
    def constant(self) -> NDArray[np.bool_]:
        """Whether every cell allows the state, shaped (pattern, state)."""
        return np.asarray(self.tips.all(axis=0))

    @cached_property
    def informative(self) -> NDArray[np.bool_]:
        """Whether two states each occur twice, counting only cells that are not wholly unknown."""
        known = self.tips & ~self.tips.all(axis=2, keepdims=True)
        return (known.sum(axis=0) >= 2).sum(axis=1) >= 2

    def counts(self) -> Floats:
        """How often each state occurs. As in MrBayes, a cell or a gap is divided among all that it allows."""
        return self.weights @ sum(tip / tip.sum(axis=1, keepdims=True) for tip in self.tips)
