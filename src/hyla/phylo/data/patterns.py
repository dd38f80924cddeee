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
        narrow = cells.astype(np.min_scalar_type(known))
        narrow &= known
        # Hashing first leaves few columns to sort, where most sites are alike.
        seen: dict[bytes, int] = {}
        as_seen = [seen.setdefault(column.tobytes(), len(seen)) for column in narrow.T]
        columns = sorted(seen)
        of_site = np.argsort([seen[column] for column in columns])[as_seen]
        distinct = np.frombuffer(b"".join(columns), narrow.dtype).reshape(len(columns), len(cells)).T.copy()
        tips = np.empty((*distinct.shape, states), bool)
        for state in range(states):
            tips[..., state] = distinct & (1 << state)
        return cls(tips, np.bincount(of_site), of_site)

    @property
    def states(self) -> int:
        return int(self.tips.shape[2])

    @cached_property
    def constant(self) -> NDArray[np.bool_]:
        """Whether every cell allows the state, shaped (pattern, state)."""
        return np.asarray(self.tips.all(axis=0))

    @property
    def is_certain(self) -> NDArray[np.bool_]:
        """Whether a cell allows just one state, shaped (taxon, pattern)."""
        return np.asarray(np.einsum("tps->tp", self.tips.view(np.uint8)) == 1)

    @cached_property
    def blank(self) -> NDArray[np.bool_]:
        """Whether each taxon has only unknown cells."""
        return np.asarray(self.tips.all(axis=(1, 2)))

    @cached_property
    def tallies(self) -> Ints:
        """The cells that allow each state, of those that are not wholly unknown, shaped (pattern, state)."""
        is_unknown = np.logical_and.reduce([self.tips[..., state] for state in range(self.states)])
        return np.asarray(self.tips.sum(axis=0) - is_unknown.sum(axis=0)[:, None])

    @cached_property
    def informative(self) -> NDArray[np.bool_]:
        """Whether two states each occur twice, counting only cells that are not wholly unknown."""
        return np.asarray((self.tallies >= 2).sum(axis=1) >= 2)

    def counts(self) -> Floats:
        """How often each state occurs. As in MrBayes, a cell or a gap is divided among all that it allows."""
        return self.weights @ sum(tip / tip.sum(axis=1, keepdims=True) for tip in self.tips)
