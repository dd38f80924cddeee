"""The way from the posterior to the prior, or back, in stepping stones (Xie et al. 2011)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hyla.core.chain import Plan


class Stone(NamedTuple):
    start: int  # The stone takes the steps after this one.
    settled: int  # The steps up to here tune the moves, and are dropped.
    power: float
    gap: float  # The next higher power is this far away. It is NaN on the stretch before the first stone.


@dataclass(frozen=True)
class Stones:
    """Each stone is as long as the tuning before it. Powers are quantiles of Beta(shape, 1)."""

    count: int
    shape: float
    from_prior: bool
    dropped: float  # This share of each stone is dropped.

    def after(self, step: int, plan: Plan) -> Stone:
        """The stone of the next step."""
        number, length = min(step // plan.tuning, self.count), plan.tuning
        if not number:
            return Stone(0, length, float(not self.from_prior), math.nan)
        rank = number - 1 if self.from_prior else self.count - number
        power, higher = ((each / self.count) ** (1 / self.shape) for each in (rank, rank + 1))
        settling = int(self.dropped * length) // plan.thin * plan.thin
        return Stone(number * length, number * length + settling, power, higher - power)
