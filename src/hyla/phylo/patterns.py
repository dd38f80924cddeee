"""An alignment compressed to its distinct columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.formats.sequences import Alignment


@dataclass(frozen=True, eq=False)
class Patterns:
    tips: NDArray[np.bool_]  # (taxon, pattern, state): whether the cell allows the state
    weights: Ints  # how many sites show each pattern
    of_site: Ints

    @classmethod
    def of(cls, alignment: Alignment) -> "Patterns":
        columns = np.ascontiguousarray(alignment.cells.T)
        keys = columns.view(f"V{columns[0].nbytes}").ravel()
        _, first, of_site, weights = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        cells = alignment.cells[:, first]
        tips = [(cells >> state) & 1 > 0 for state in range(len(alignment.states))]
        return cls(np.stack(tips, axis=-1), weights, of_site)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """(pattern, state): whether every cell allows the state."""
        return np.asarray(self.tips.all(axis=0))

    @property
    def informative(self) -> NDArray[np.bool_]:
        """Whether two states each occur twice, counting only cells that are not wholly unknown."""
        known = self.tips & ~self.tips.all(axis=2, keepdims=True)
        return (known.sum(axis=0) >= 2).sum(axis=1) >= 2

    def frequencies(self) -> Floats:
        """The share of each state. As in MrBayes, a cell is divided among all that it allows, even a gap."""
        counts = self.weights @ (self.tips / self.tips.sum(axis=2, keepdims=True)).sum(axis=0)
        return counts / counts.sum()
