"""One step along a trajectory, in the whitened coordinates of `hyla.inference.metric`.

Where the posterior narrows, as in the neck of a funnel, a step that suits the rest would diverge. It is then
cut into 2, 4, 8, ... parts until it keeps the energy, as in WALNUTS (Bou-Rabee et al. 2025). The step counts
only if the way back would be cut in the same way, which keeps the chain reversible.
"""

import math
from typing import NamedTuple

from hyla.core.arrays import Floats
from hyla.core.jit import inner_helper, summing_helper
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.inference.metric import Metric
from hyla.inference.native import call_density

# Rows of a point. FORCE is the gradient in whitened coordinates.
POSITION, GRADIENT, MOMENTUM, FORCE = range(4)
# How a step ends, unless with the negative status of a broken program.
TAKEN, DIVERGED, ONE_WAY = range(3)

MOST_HALVINGS = 7
# An ordinary step changes the energy by much less than this.
_ENERGY_TOLERANCE = 2.0


class System(NamedTuple):
    address: int
    context: int
    workspace: Floats
    metric: Metric
    most_halvings: int
    spare: Floats  # two points


@inner_helper
def copy(source: Floats, target: Floats) -> None:
    for row in range(len(source)):
        for i in range(source.shape[1]):
            target[row, i] = source[row, i]


@summing_helper
def _stretch(metric: Metric, vector: Floats) -> None:
    """Multiply by the metric's low-rank factor in place. Its rows are orthogonal, so each acts alone."""
    basis = metric.basis
    for row in range(len(basis)):
        along = 0.0
        for i in range(len(vector)):
            along += basis[row, i] * vector[i]
        along *= metric.stretch[row]
        for i in range(len(vector)):
            vector[i] += along * basis[row, i]


@inner_helper
def update_force(metric: Metric, point: Floats) -> None:
    for i in range(point.shape[1]):
        point[FORCE, i] = metric.scale[i] * point[GRADIENT, i]
    _stretch(metric, point[FORCE])


@summing_helper
def kick(point: Floats, time: float) -> float:
    """Push the momentum along the force; return the kinetic energy."""
    squares = 0.0
    for i in range(point.shape[1]):
        point[MOMENTUM, i] += time * point[FORCE, i]
        squares += point[MOMENTUM, i] ** 2
    return 0.5 * squares


@inner_helper
def _drift(metric: Metric, point: Floats, time: float) -> None:
    velocity = point[FORCE]  # the force is spent, and is computed anew at the next position
    for i in range(len(velocity)):
        velocity[i] = point[MOMENTUM, i]
    _stretch(metric, velocity)
    for i in range(len(velocity)):
        point[POSITION, i] += time * metric.scale[i] * velocity[i]


@inner_helper
def log_density(workspace: Floats) -> float:
    return workspace[BASE] + workspace[HEAT] * workspace[TEMPERED]


@inner_helper
def _leapfrog(system: System, point: Floats, time: float, parts: int) -> tuple[int, int, float]:
    """The status, the gradients that it took, and the energy at the end; NaN after a rejected point."""
    kinetic = 0.0
    for part in range(parts):
        kick(point, time / parts / 2)
        _drift(system.metric, point, time / parts)
        status = call_density(
            system.address, system.context, point[POSITION], point[GRADIENT], system.workspace
        )
        if status != 0 or not math.isfinite(log_density(system.workspace)):
            return min(status, 0), part + 1, math.nan
        update_force(system.metric, point)
        kinetic = kick(point, time / parts / 2)
    return 0, parts, kinetic - log_density(system.workspace)


@inner_helper
def step(system: System, point: Floats, time: float, energy: float) -> tuple[int, int, float, float]:
    """Move a point of this energy. Gives the outcome, the gradients taken, its new energy and log density."""
    start, trial, gradients = system.spare[0], system.spare[1], 0
    if system.most_halvings:
        copy(point, start)
    for halvings in range(system.most_halvings + 1):
        if halvings:
            copy(start, point)
        status, count, new_energy = _leapfrog(system, point, time, 1 << halvings)
        gradients += count
        if status < 0:
            return status, gradients, 0.0, 0.0
        if not system.most_halvings or abs(new_energy - energy) <= _ENERGY_TOLERANCE:
            density = log_density(system.workspace)
            for fewer in range(halvings):
                copy(point, trial)
                status, count, old_energy = _leapfrog(system, trial, -time, 1 << fewer)
                gradients += count
                if status < 0 or abs(old_energy - new_energy) <= _ENERGY_TOLERANCE:
                    return status if status < 0 else ONE_WAY, gradients, 0.0, 0.0
            return TAKEN, gradients, new_energy, density
    return DIVERGED, gradients, 0.0, 0.0
