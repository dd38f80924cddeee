"""The most probable values: climbs from several starts."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.target import Init, Target
from hyla.inference.optimisation.lbfgs import LEVEL, ascend
from hyla.inference.optimisation.objective import FAILURE, objective_of
from hyla.inference.start import Evaluator, find_start

# More starts would find more of the lower peaks, at a cost in proportion.
_STARTS = 8
_MOST_ITERATIONS = 10_000


@dataclass(frozen=True)
class Optimum:
    position: Floats
    value: float
    is_level: bool  # The slope vanishes at a smooth peak, but not in a funnel's neck or at a corner.


@np.errstate(all="ignore")
def climb(
    evaluate: Evaluator,
    has_gradient: bool,
    start: Floats,
    iterations: int = _MOST_ITERATIONS,
    tolerance: float = 0.0,
) -> Optimum:
    """Go uphill from a point of finite density, until the rise that is left is less than `tolerance`."""
    objective, point = objective_of(evaluate, has_gradient), np.array([start, start], float)
    value, ending = ascend(objective, point, np.ones(len(start)), iterations, tolerance)
    if status := int(objective.record[FAILURE]):
        raise evaluate.density.explain(status, evaluate.workspace)
    position, gradient = point
    # In the neck of a funnel the curvature is so great that little rise is expected, yet the slope stays.
    is_flat = np.abs(gradient).max() < 1e-2 * max(abs(value), 1)
    return Optimum(position, value, bool(ending == LEVEL and is_flat and np.abs(position).max() < 1e15))


def find_peaks(target: Target, init: Init, seed: int) -> list[Optimum]:
    """The peaks reached from several starts, the highest first. The density has no Jacobian."""
    evaluate = Evaluator(target.density("optimising", gradient=target.has_gradient))
    random = np.random.default_rng(seed)
    starts = np.unique([find_start(target, evaluate, init, random) for _ in range(_STARTS)], axis=0)
    peaks = (climb(evaluate, target.has_gradient, start) for start in starts)
    return sorted(peaks, key=lambda peak: -peak.value)
