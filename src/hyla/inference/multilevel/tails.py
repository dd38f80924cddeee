"""Coordinates in which the long tails of the scales and correlations are as short as a normal's.

If an SD may be near zero, the density of its log falls only exponentially on that side, and short
trajectories are slow to get there and back. Growing as a square there makes such a tail a normal's.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import inner_helper, kernel
from hyla.core.structs import Struct
from hyla.inference.start import Evaluator

# These are the columns of `Tails.shapes`. The last two are the weights of the square on each side.
_CENTRE, _UNIT, _BELOW, _ABOVE = range(4)
_UNCHANGED = (0.0, 1.0, 0.0, 0.0)
# Each tail is matched to a normal's at this many SDs. It is left alone if that is beyond the limit.
_MATCHED, _FURTHEST = 2.5, 12.0
_MOST_TRIALS, _NEAR_ENOUGH, _NEWTON_STEPS = 8, 0.1, 60


@dataclass(eq=False)
class Tails(Struct):
    """The `slopes` of the map and of its log Jacobian are those at the last point."""

    count: int
    coordinates: Ints
    shapes: Floats
    slopes: Floats

    @classmethod
    def unchanged(cls, coordinates: Ints) -> Self:
        count = len(coordinates)
        return cls(count, coordinates, np.tile(_UNCHANGED, (count, 1)), np.zeros(2 * count))

    def clear(self) -> None:
        self.shapes[:] = _UNCHANGED


@inner_helper
def lengthen_tails(tails: Tails, point: Floats) -> float:
    """Give these coordinates of a point the model's own values, and return the log Jacobian."""
    jacobian = 1.0
    for k in range(tails.count):
        i, shape = tails.coordinates[k], 4 * k
        unit, below, above = (
            tails.shapes[shape + _UNIT],
            tails.shapes[shape + _BELOW],
            tails.shapes[shape + _ABOVE],
        )
        z = (point[i] - tails.shapes[shape + _CENTRE]) / unit
        # `up` is near z squared far above the centre, and near 0 far below. `down` is its mirror image.
        root = math.sqrt(1.0 + z * z)
        up, down = 0.25 * (root + z) * (root + z), 0.25 * (root - z) * (root - z)
        point[i] += above * (up - 0.25) - below * (down - 0.25)
        slope = 1.0 + 2.0 * (above * up + below * down) / (root * unit)
        bend = 2.0 * (above * up * (2.0 - z / root) - below * down * (2.0 + z / root)) / (root * unit) ** 2
        tails.slopes[2 * k], tails.slopes[2 * k + 1] = slope, bend / slope
        jacobian *= slope
    return math.log(jacobian)


@inner_helper
def pull_tails_back(tails: Tails, gradient: Floats) -> None:
    for k in range(tails.count):
        i = tails.coordinates[k]
        gradient[i] = gradient[i] * tails.slopes[2 * k] + tails.slopes[2 * k + 1]


@kernel
def shorten_tails(tails: Tails, position: Floats) -> None:
    """Invert `lengthen_tails` by Newton's method, which far out halves its error in each step."""
    wanted, lengthened = position.copy(), position.copy()
    for _ in range(_NEWTON_STEPS):
        for k in range(tails.count):
            lengthened[tails.coordinates[k]] = position[tails.coordinates[k]]
        lengthen_tails(tails, lengthened)
        for k in range(tails.count):
            i = tails.coordinates[k]
            position[i] -= (lengthened[i] - wanted[i]) / tails.slopes[2 * k]


def _reach(evaluate: Evaluator, top: Floats, height: float, coordinate: int, step: float) -> float:
    """The distance, on the side of `step`, at which the density is as low as a normal's at `_MATCHED`."""
    point, low, high, distance = top.copy(), 0.0, math.inf, _MATCHED * abs(step)
    for _ in range(_MOST_TRIALS):
        point[coordinate] = top[coordinate] + math.copysign(distance, step)
        ratio = math.sqrt(2 * max(height - evaluate(point)[0], 0)) / _MATCHED
        if abs(ratio - 1) < _NEAR_ENOUGH:
            return distance / ratio
        low, high = (distance, high) if ratio < 1 else (low, distance)
        distance = (low + high) / 2 if high < math.inf else distance / max(ratio, 0.5) ** 1.5
        if distance > _FURTHEST:
            return math.nan
    return distance


def fit_tails(tails: Tails, evaluate: Evaluator, top: Floats, scales: Floats) -> bool:
    """Shape each coordinate to the density's fall along it from its top, and put its new unit in `scales`.

    Return whether it does fall along each, on both sides.
    """
    height, shapes = evaluate(top)[0], tails.shapes.copy()
    falls = True
    square = (math.hypot(1, _MATCHED) + _MATCHED) ** 2 / 4 - 0.25
    for shape, i in zip(shapes, tails.coordinates.tolist(), strict=True):
        reaches = np.array([_reach(evaluate, top, height, i, side * scales[i]) for side in (-1, 1)])
        falls &= bool(np.isfinite(reaches).all())
        if np.isfinite(reaches).all():
            scales[i] = min(scales[i], reaches.min() / _MATCHED)
            shape[:] = top[i], scales[i], *(reaches - _MATCHED * scales[i]) / square
    tails.shapes[:] = shapes
    return falls
