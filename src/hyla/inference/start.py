"""Where a chain or a search begins."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.target import BASE, TEMPERED, Density, Init, StoredDraw, Target

# Stan's radius of 2 is tried first, then points nearer to zero, then further out. Like Stan, it tries 100.
_RADII = [2.0] * 40 + [0.1] * 10 + [10.0] * 25 + [200.0] * 25


class Evaluator:
    """A density for Python to call. Rejected and undefined points have the value minus infinity."""

    def __init__(self, density: Density) -> None:
        self.density = density
        self.workspace = density.new_workspace()

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        gradient = np.zeros(len(position))
        status = self.density(np.ascontiguousarray(position, float), gradient, self.workspace)
        if status < 0:
            raise self.density.explain(status, self.workspace)
        value = float(self.workspace[BASE]) + float(self.workspace[TEMPERED])
        is_finite = status == 0 and math.isfinite(value) and np.isfinite(gradient).all()
        return value if is_finite else -np.inf, gradient


def candidate_starts(target: Target, init: Init, random: np.random.Generator) -> Iterator[Floats]:
    middle, width = (0.0, 2.0) if isinstance(init, float) else target.start_region
    for radius in [init] * len(_RADII) if isinstance(init, float) else _RADII:
        position = middle + width / 2 * random.uniform(-radius, radius, target.dimension)
        if isinstance(init, Mapping):
            position = target.unconstrain(init, position)
        elif isinstance(init, StoredDraw):
            stored = target.position_of(init, position)
            position = np.where(np.isfinite(stored), stored, position)  # A value may be rounded to its bound.
        yield position


def find_start(
    target: Target,
    evaluate: Callable[[Floats], tuple[float, Floats]],
    init: Init,
    random: np.random.Generator,
) -> Floats:
    """A position at which the density and its gradient are finite."""
    tried = []
    for position in candidate_starts(target, init, random):
        if evaluate(position)[0] > -np.inf:
            return position
        tried.append(position)
    raise target.blame(tried[0])
