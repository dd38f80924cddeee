"""A log density for searches, which visit points far from the posterior and so must survive any of them."""

import math
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, kernel
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.inference.native import call_density
from hyla.inference.start import Evaluator

# These are the indices of `Objective.record`.
EVALUATIONS, FAILURE = range(2)

# This is the cube root of the rounding error, which is the best relative step for central differences.
_DIFFERENCE = 6e-6
# A log density that changes by `_NOISE` when the position changes by these shares is only rounding error.
_LAST_DIGITS, _NOISE = np.array([[0], [1e-13], [-3e-13], [1e-11], [-3e-11]]), 0.01


class Objective(NamedTuple):
    """A density for kernels to search.

    `record` counts the evaluations, and holds the negative status of a program that broke. Until that status
    is cleared every point is rejected, so that the workspace can still explain it.
    """

    address: int
    context: int
    workspace: Floats
    has_gradient: bool
    record: Ints


def objective_of(evaluate: Evaluator, has_gradient: bool) -> Objective:
    density = evaluate.density
    return Objective(
        density.address, density.context, evaluate.workspace, has_gradient, np.zeros(2, np.int64)
    )


@helper
def _value(objective: Objective, position: Floats, gradient: Floats) -> float:
    if objective.record[FAILURE]:
        return -math.inf
    objective.record[EVALUATIONS] += 1
    status = call_density(objective.address, objective.context, position, gradient, objective.workspace)
    objective.record[FAILURE] = min(status, 0)
    value = objective.workspace[BASE] + objective.workspace[HEAT] * objective.workspace[TEMPERED]
    return value if status == 0 and math.isfinite(value) else -math.inf


@helper
def _difference(objective: Objective, position: Floats, value: float, i: int, gradient: Floats) -> float:
    """The slope along one coordinate: central, or one-sided beside a rejected point."""
    middle, total, sides = position[i], 0.0, 0
    nudge = _DIFFERENCE * max(abs(middle), 1e-2)
    for side in (1.0, -1.0):
        position[i] = middle + side * nudge
        slope = (_value(objective, position, gradient) - value) * side / nudge
        if math.isfinite(slope):
            total, sides = total + slope, sides + 1
    position[i] = middle
    return total / max(sides, 1)


@helper
def value_and_gradient(objective: Objective, position: Floats, gradient: Floats) -> float:
    """The log density, or minus infinity if rejected. A missing gradient comes from finite differences."""
    value = _value(objective, position, gradient)
    for i in range(len(position) if value > -math.inf else 0):
        if not objective.has_gradient:
            gradient[i] = _difference(objective, position, value, i, gradient)
        if not math.isfinite(gradient[i]):
            return -math.inf
    return value


@kernel
def _evaluate_lines(objective: Objective, lines: Floats, starts: Ints, values: Floats) -> None:
    gradient = np.empty(lines.shape[2])
    for line in range(len(lines)):
        for place, way in ((starts[line], 1), (starts[line] - 1, -1)):
            while 0 <= place < lines.shape[1]:
                values[0, line, place] = _value(objective, lines[line, place], gradient)
                objective.record[FAILURE] = 0
                if values[0, line, place] == -math.inf:
                    break
                values[1, line, place] = objective.workspace[BASE]
                place += way


def densities_outwards(objective: Objective, lines: Floats, starts: Ints) -> Floats:
    """The log density and then the log prior, at points shaped (line, place, coordinate).

    Each line is followed both ways from its start. A way ends at its first rejected point, as a solver that
    gives up there has taken long to do so.
    """
    values = np.full((2, *lines.shape[:2]), -np.inf)
    _evaluate_lines(objective, np.ascontiguousarray(lines), starts, values)
    return values


def densities_at(objective: Objective, points: Floats) -> Floats:
    """The log density and the log prior at separate points. One that breaks the program is rejected."""
    return densities_outwards(objective, points[:, None], np.zeros(len(points), np.int64))[..., 0]


def is_rounding_noise(objective: Objective, point: Floats, weights: Floats | float = 1.0) -> bool:
    """Whether the density here is what is left of a difference of huge terms, and so of any height.

    A real one does not notice a change in the last digits of the position. Unequal `weights` for the
    coordinates also part those that are equal.
    """
    values = densities_at(objective, point * (1 + weights * _LAST_DIGITS))[0]
    return not np.ptp(values) < _NOISE
