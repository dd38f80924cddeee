"""Finding the peak of a density by L-BFGS (Nocedal and Wright 2006, chapter 7).

SciPy's version gives up at a rejected point, and a model may reject any; this one steps back.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.target import Target
from hyla.inference.start import Evaluator, Init, find_start

# The value (minus infinity at a rejected point) and the gradient.
Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]

_MEMORY = 20
_STARTS = 8
_MOST_ITERATIONS = 10_000


@dataclass(frozen=True)
class Peak:
    position: Floats
    value: float
    is_level: bool  # whether the slope vanished, as it must at a smooth peak


def with_differences(function: Objective) -> Objective:
    """Central differences in place of the gradient; one-sided beside a rejected point."""

    def objective(position: Floats) -> tuple[float, Floats]:
        value, gradient = function(position)[0], np.zeros(len(position))
        for i in range(len(position) if value > -np.inf else 0):
            nudge = np.zeros(len(position))
            nudge[i] = 6e-6 * max(abs(position[i]), 1e-2)
            slopes = [(function(position + side * nudge)[0] - value) * side / nudge[i] for side in (1, -1)]
            gradient[i] = np.mean([slope for slope in slopes if np.isfinite(slope)] or [0.0])
        return value, gradient

    return objective


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion over past moves and the falls in the gradient that came with them."""
    if not history:
        return gradient / np.abs(gradient).max()
    direction, shares = gradient.copy(), []
    for move, fall in reversed(history):
        shares.append(move @ direction / (move @ fall))
        direction -= shares[-1] * fall
    move, fall = history[-1]
    direction *= move @ fall / (fall @ fall)
    for (move, fall), share in zip(history, reversed(shares), strict=True):
        direction += (share - fall @ direction / (move @ fall)) * move
    return direction


def _line_search(
    objective: Objective, position: Floats, value: float, slope: float, direction: Floats
) -> tuple[Floats, float, Floats] | None:
    """Bisection for the weak Wolfe conditions (Lewis and Overton 2013); else the best point that rose."""
    too_short, too_long, length, best = 0.0, np.inf, 1.0, None
    for _ in range(60):
        trial = position + length * direction
        trial_value, trial_gradient = objective(trial)
        if trial_value > value + 1e-4 * length * slope:
            too_short, best = length, (trial, trial_value, trial_gradient)
            if trial_gradient @ direction <= 0.9 * slope:
                break
        else:
            too_long = length
        length = 2 * length if too_long == np.inf else (too_short + too_long) / 2
    return best


@np.errstate(all="ignore")
def climb(
    objective: Objective, position: Floats, iterations: int = _MOST_ITERATIONS, near: float = 0.0
) -> Peak:
    """Go uphill from a point where the objective is finite, until no step rises or the peak is `near`."""
    value, gradient = objective(position)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=min(2 * len(position) + 1, _MEMORY))
    is_level = False
    for _ in range(iterations):
        if not gradient.any():
            return Peak(position, value, True)
        direction = _direction(gradient, history)
        expected_rise = float(gradient @ direction)
        if len(history) == history.maxlen and 0 < expected_rise < near:
            break
        is_level = is_level or (bool(history) and abs(expected_rise) < 1e-9 * max(abs(value), 1))
        found = (
            _line_search(objective, position, value, expected_rise, direction) if expected_rise > 0 else None
        )
        if found is None or found[1] - value < 1e-15 * max(abs(value), 1):
            if not history:
                break
            history.clear()
            continue
        move, fall = found[0] - position, gradient - found[2]
        if 0 < move @ fall < np.inf:
            history.append((move, fall))
        is_level = is_level and found[1] - value < 1e-6 * max(abs(value), 1)
        position, value, gradient = found
    # In the neck of a funnel the curvature is so great that little rise is expected, yet the slope stays.
    is_flat = np.abs(gradient).max() < 1e-2 * max(abs(value), 1)
    return Peak(position, value, bool(is_level and is_flat and np.abs(position).max() < 1e15))


def find_peaks(target: Target, init: Init, seed: int) -> list[Peak]:
    """The peaks reached from several starts, the highest first. The density has no Jacobian."""
    evaluate = Evaluator(target.density("optimising", gradient=target.has_gradient))
    objective = evaluate if target.has_gradient else with_differences(evaluate)
    random = np.random.default_rng(seed)
    starts = np.unique([find_start(target, evaluate, init, random) for _ in range(_STARTS)], axis=0)
    return sorted((climb(objective, start) for start in starts), key=lambda peak: -peak.value)
