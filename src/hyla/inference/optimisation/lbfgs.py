"""Going uphill by L-BFGS (Nocedal and Wright 2006, chapter 7).

SciPy's version gives up at a rejected point, and a model may reject any; this one steps back. It is compiled
because every chain's warm-up climbs from several starts.
"""

import math

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import helper, inner_helper, kernel, summing_helper
from hyla.inference.optimisation.objective import Objective, value_and_gradient

# How a climb ends: with its iterations spent, where no step rises, or where the slope has vanished.
UNFINISHED, STALLED, LEVEL = range(3)

# Nocedal and Wright suggest remembering from 3 to 20 steps.
_MEMORY = 20
# This many halvings exhaust the 53 bits of a double.
_MOST_BISECTIONS = 60
# These are Nocedal and Wright's constants for the Wolfe conditions: the least share of the predicted rise
# that a step must gain, and the greatest share of the slope that may be left.
_SUFFICIENT_RISE, _SUFFICIENT_FLATTENING = 1e-4, 0.9
# These are the rows of a point. In the history they hold a step, and the fall in the gradient over it.
_POSITION, _GRADIENT = range(2)


@summing_helper
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inner_helper
def _combine(target: Floats, first: Floats, factor: float, second: Floats) -> None:
    for i in range(len(target)):
        target[i] = first[i] + factor * second[i]


@helper
def _find_direction(gradient: Floats, scale: Floats, history: Floats, steps: int, direction: Floats) -> None:
    """The two-loop recursion. `history` is a ring, to which `steps` steps have been added."""
    memory = len(history)
    oldest, shares = max(steps - memory, 0), np.empty(memory)
    _combine(direction, gradient, 0.0, gradient)
    for step in range(steps - 1, oldest - 1, -1):
        move, fall = history[step % memory, _POSITION], history[step % memory, _GRADIENT]
        shares[step % memory] = _dot(move, direction) / _dot(move, fall)
        _combine(direction, direction, -shares[step % memory], fall)

    # The first guess at the inverse curvature is a multiple of the squared scales.
    move, fall = history[(steps - 1) % memory, _POSITION], history[(steps - 1) % memory, _GRADIENT]
    squares = steepest = 0.0
    for i in range(len(scale)):
        squares += (fall[i] * scale[i]) ** 2
        steepest = max(steepest, abs(gradient[i]) * scale[i])
    size = _dot(move, fall) / squares if steps else 1.0 / steepest
    for i in range(len(scale)):
        direction[i] *= size * scale[i] ** 2

    for step in range(oldest, steps):
        move, fall = history[step % memory, _POSITION], history[step % memory, _GRADIENT]
        _combine(direction, direction, shares[step % memory] - _dot(fall, direction) / _dot(move, fall), move)


@helper
def _line_search(
    objective: Objective, here: Floats, value: float, direction: Floats, trial: Floats, best: Floats
) -> float:
    """Bisection for the weak Wolfe conditions (Lewis and Overton 2013), or else the last point that rose.

    It fills `best` and returns its value, or minus infinity if no point rose.
    """
    slope = _dot(here[_GRADIENT], direction)
    too_short, too_long, length, best_value = 0.0, math.inf, 1.0, -math.inf
    for _ in range(_MOST_BISECTIONS if slope > 0 else 0):
        _combine(trial[_POSITION], here[_POSITION], length, direction)
        trial_value = value_and_gradient(objective, trial[_POSITION], trial[_GRADIENT])
        if trial_value > value + _SUFFICIENT_RISE * length * slope:
            too_short, best_value = length, trial_value
            for row in range(2):
                _combine(best[row], trial[row], 0.0, trial[row])
            if _dot(trial[_GRADIENT], direction) <= _SUFFICIENT_FLATTENING * slope:
                break
        else:
            too_long = length
        length = 2 * length if too_long == math.inf else (too_short + too_long) / 2
    return best_value


@kernel
def ascend(
    objective: Objective, here: Floats, scale: Floats, iterations: int, tolerance: float
) -> tuple[float, int]:
    """Move `here`, a position and its gradient, uphill. Returns the value there, and how the climb ended.

    `scale` is roughly the width of the peak in each coordinate. The climb ends once the rise that is left is
    expected to be less than `tolerance`.
    """
    dimension = len(scale)
    history, spare = np.zeros((min(2 * dimension + 1, _MEMORY), 2, dimension)), np.zeros((3, 2, dimension))
    trial, best, direction = spare[0], spare[1], spare[2, 0]
    value, steps, is_level = value_and_gradient(objective, here[_POSITION], here[_GRADIENT]), 0, False
    for _ in range(iterations if value > -math.inf else 0):
        if _dot(here[_GRADIENT], here[_GRADIENT]) == 0:
            return value, LEVEL
        _find_direction(here[_GRADIENT], scale, history, steps, direction)
        expected_rise, size = _dot(here[_GRADIENT], direction), max(abs(value), 1.0)
        # A short history says little of the curvature, so the rise that it predicts must be far smaller.
        if steps and 0 < expected_rise < (tolerance if steps >= len(history) else tolerance**3):
            return value, LEVEL
        is_level = is_level or (steps > 0 and abs(expected_rise) < 1e-9 * size)
        rise = _line_search(objective, here, value, direction, trial, best) - value
        if rise < 1e-15 * size:
            if not steps:
                return value, LEVEL if is_level else STALLED
            steps = 0
            continue
        _combine(trial[_POSITION], best[_POSITION], -1.0, here[_POSITION])
        _combine(trial[_GRADIENT], here[_GRADIENT], -1.0, best[_GRADIENT])
        is_curved = 0 < _dot(trial[_POSITION], trial[_GRADIENT]) < math.inf
        for row in range(2):
            _combine(here[row], best[row], 0.0, best[row])
            if is_curved:
                _combine(history[steps % len(history), row], trial[row], 0.0, trial[row])
        if is_curved:
            steps += 1
        value, is_level = value + rise, is_level and rise < 1e-6 * size
    return value, LEVEL if is_level else UNFINISHED
