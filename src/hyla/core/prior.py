"""What a model can say of one quantity's prior without sampling it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from hyla.core.arrays import Floats


@dataclass(frozen=True)
class MarginalPrior:
    text: str
    log_density: Callable[[Floats], Floats]  # It is right up to a constant, within the bounds.
    lower: float = -math.inf
    upper: float = math.inf
