"""What a chain's warm-up learns about the whole posterior: its peaks, and whether it is proper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints

# A peak with less than this share of the mass is left out of a run.
NEGLIGIBLE_SHARE = 1e-5
# A peak with this share could move a 2.5% point or a mean, so every chain must visit it.
NOTICEABLE_SHARE = 1e-3
# Two normal densities of equal mass and SD, whose means differ by this many times the sum of their SDs, have
# a valley between them that is a tenth as high as they are. A chain crosses a shallower one unaided.
APART = 2.5


@dataclass(frozen=True, eq=False)
class Peak:
    """A mode of the posterior, with the means and SDs of the parameters around it.

    `log_mass_error` is the margin of error of `log_mass`.
    """

    log_mass: float
    log_mass_error: float
    means: Floats
    sds: Floats

    def gaps(self, other: Self) -> Floats:
        """For each parameter, the distance between the means over the sum of the SDs."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.abs(self.means - other.means) / (self.sds + other.sds))

    def is_apart_from(self, other: Self) -> bool:
        return bool((self.gaps(other) > APART).any())

    def greatest_share(self, peaks: Sequence[Self]) -> float:
        """An upper bound on its mass, as a share of the mass of the largest of these peaks."""
        floor = max(each.log_mass - each.log_mass_error for each in peaks)
        return math.exp(min(self.log_mass + self.log_mass_error - floor, 0))


@dataclass(frozen=True, eq=False)
class Survey:
    """What one chain's search found. It is kept in a rung's tuning, so checkpoints hold it.

    Attributes:
        peaks: The separate peaks.
        is_complete: Whether the search had stopped finding new peaks of noticeable mass.
        unbounded: The parameters that can grow without limit while the density does not fall.
        interweaves: Whether the chain found group SDs, and moves them together with their effects.
    """

    peaks: Sequence[Peak]
    is_complete: bool
    unbounded: Ints
    interweaves: bool

    def as_arrays(self) -> Arrays:
        rows = [[each.log_mass, each.log_mass_error, *each.means, *each.sds] for each in self.peaks]
        found = vars(self) | {"peaks": rows}
        return {name: np.array(value) for name, value in found.items()}

    @classmethod
    def held_in(cls, tuning: Arrays) -> Self | None:
        if "peaks" not in tuning:
            return None
        peaks = [Peak(float(row[0]), float(row[1]), *row[2:].reshape(2, -1)) for row in tuning["peaks"]]
        return cls(peaks, bool(tuning["is_complete"]), tuning["unbounded"], bool(tuning["interweaves"]))
