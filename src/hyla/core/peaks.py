"""What a chain's warm-up finds out about the posterior as a whole: its peaks, and whether it has an end."""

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
# Two like normals whose means differ by this many times the sum of their SDs have a valley between them that
# is a tenth as high as they are. A chain crosses a shallower one unaided.
_APART = 2.5


@dataclass(frozen=True, eq=False)
class Peak:
    """Its log mass is known to within `doubt`. The means and SDs are those of the parameters on it."""

    log_mass: float
    doubt: float
    means: Floats
    sds: Floats

    def gaps(self, other: Self) -> Floats:
        """For each parameter, the distance between the means over the sum of the SDs."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.abs(self.means - other.means) / (self.sds + other.sds))

    def is_apart_from(self, other: Self) -> bool:
        return bool((self.gaps(other) > _APART).any())

    def greatest_share(self, peaks: Sequence[Self]) -> float:
        """The most that it could hold, beside the largest of these."""
        floor = max(each.log_mass - each.doubt for each in peaks)
        return math.exp(min(self.log_mass + self.doubt - floor, 0))


@dataclass(frozen=True, eq=False)
class Survey:
    """One chain's findings. A rung's tuning holds them, so they travel and are saved with it."""

    peaks: Sequence[Peak]
    is_complete: bool  # whether new peaks of noticeable mass had stopped turning up
    unbounded: Ints  # the parameters that can go far out with no fall in the density
    interweaves: bool  # whether it found group SDs, and moves them with their effects

    def as_arrays(self) -> Arrays:
        rows = [[each.log_mass, each.doubt, *each.means, *each.sds] for each in self.peaks]
        found = vars(self) | {"peaks": rows}
        return {name: np.array(value) for name, value in found.items()}

    @classmethod
    def held_in(cls, tuning: Arrays) -> Self | None:
        if "peaks" not in tuning:
            return None
        peaks = [Peak(float(row[0]), float(row[1]), *row[2:].reshape(2, -1)) for row in tuning["peaks"]]
        return cls(peaks, bool(tuning["is_complete"]), tuning["unbounded"], bool(tuning["interweaves"]))
