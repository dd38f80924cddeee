"""One leapfrog step, in the whitened coordinates of `hyla.inference.adaptation.metric`.

Where the posterior narrows, as in the neck of a funnel, a step that suits the rest would diverge. It is then
cut into 2, 4, 8, ... parts until it conserves the energy, as in WALNUTS (Bou-Rabee et al. 2025). The step
counts only if the way back would be cut in the same way, which keeps the chain reversible.

A *harmonic* step of size t kicks for tan(t / 2) and drifts for sin(t). It keeps volume and is reversible like
any leapfrog step, and on a standard normal it is the exact motion: a turn through the angle t.
"""

import math
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import inner_helper, kernel, summing_helper
from hyla.core.target import BASE, HEAT, OUT_OF_MEMORY, TEMPERED
from hyla.inference.adaptation.metric import Metric
from hyla.inference.native import call_density

# These are the rows of a point. FORCE is the gradient in whitened coordinates.
POSITION, GRADIENT, MOMENTUM, FORCE = range(4)
# A step ends in one of these ways, or with the negative status of a broken program.
TAKEN, DIVERGED, IRREVERSIBLE = range(3)

# A step is cut into at most 128 parts. More would reach deeper into a funnel, and make each divergence
# dearer.
MOST_HALVINGS = 7
# A step is cut if it changes the energy by more than this. An ordinary step changes it by much less.
_ENERGY_TOLERANCE = 2.0


class System(NamedTuple):
    address: int
    context: int
    workspace: Floats
    metric: Metric
    most_halvings: int
    spare: Floats  # This is scratch space for one point.
    is_harmonic: bool
    fixed_length: float  # If a few steps reach this length, they are taken in place of a tree. It may be 0.


@inner_helper
def copy(source: Floats, target: Floats) -> None:
    for row in range(len(source)):
        for i in range(source.shape[1]):
            target[row, i] = source[row, i]


@summing_helper
def stretch(basis: Floats, stretches: Floats, vector: Floats) -> None:
    """Multiply by a low-rank factor in place. Its rows are orthogonal, so each acts alone."""
    for row in range(len(basis)):
        along = 0.0
        for i in range(len(vector)):
            along += basis[row, i] * vector[i]
        along *= stretches[row]
        for i in range(len(vector)):
            vector[i] += along * basis[row, i]


@summing_helper
def kick(metric: Metric, point: Floats, time: float) -> float:
    """Find the force from the gradient, push the momentum along it, and return the kinetic energy."""
    scale, gradient, momentum, force = metric.scale, point[GRADIENT], point[MOMENTUM], point[FORCE]
    for i in range(len(force)):
        force[i] = scale[i] * gradient[i]
    stretch(metric.basis, metric.stretch, force)
    squares = 0.0
    for i in range(len(force)):
        momentum[i] += time * force[i]
        # Numba compiles `**` once, with the rounding rules of its first caller, so that would vary by cache.
        squares += momentum[i] * momentum[i]
    return 0.5 * squares


@summing_helper
def _kick_and_drift(metric: Metric, start: Floats, end: Floats, push: float, time: float) -> None:
    velocity = end[FORCE]  # The row is free until the force is computed at the next position.
    for i in range(len(velocity)):
        velocity[i] = end[MOMENTUM, i] = start[MOMENTUM, i] + push * start[FORCE, i]
    stretch(metric.basis, metric.stretch, velocity)
    for i in range(len(velocity)):
        end[POSITION, i] = start[POSITION, i] + time * metric.scale[i] * velocity[i]


@inner_helper
def log_density(workspace: Floats) -> float:
    return workspace[BASE] + workspace[HEAT] * workspace[TEMPERED]


@inner_helper
def _leapfrog(system: System, start: Floats, end: Floats, time: float, parts: int) -> tuple[int, int, float]:
    """The status, the gradients that it took, and the energy at the end; NaN after a rejected point."""
    kinetic, push, drift = 0.0, time / parts / 2, time / parts
    if system.is_harmonic:
        push, drift = math.tan(push), math.sin(drift)
    for part in range(parts):
        _kick_and_drift(system.metric, end if part else start, end, push, drift)
        status = call_density(system.address, system.context, end[POSITION], end[GRADIENT], system.workspace)
        if status != 0 or not math.isfinite(log_density(system.workspace)):
            return 0 if status == OUT_OF_MEMORY else min(status, 0), part + 1, math.nan
        kinetic = kick(system.metric, end, push)
    return 0, parts, kinetic - log_density(system.workspace)


@inner_helper
def step(
    system: System, start: Floats, end: Floats, time: float, energy: float
) -> tuple[int, int, float, float]:
    """Step from a point of this energy.

    Return the outcome, the number of gradients taken, and the new energy and log density.
    """
    gradients = 0
    for halvings in range(system.most_halvings + 1):
        status, count, new_energy = _leapfrog(system, start, end, time, 1 << halvings)
        gradients += count
        if status < 0:
            return status, gradients, 0.0, 0.0
        if not system.most_halvings or abs(new_energy - energy) <= _ENERGY_TOLERANCE:
            density = log_density(system.workspace)
            for fewer in range(halvings):
                status, count, old_energy = _leapfrog(system, end, system.spare, -time, 1 << fewer)
                gradients += count
                if status < 0 or abs(old_energy - new_energy) <= _ENERGY_TOLERANCE:
                    return status if status < 0 else IRREVERSIBLE, gradients, 0.0, 0.0
            return TAKEN, gradients, new_energy, density
    return DIVERGED, gradients, 0.0, 0.0


@kernel
def fisher_divergence(metric: Metric, visited: Floats) -> float:
    """How far the whitened positions and gradients are from a standard normal's, where the two are opposite.

    A direction whose scale is wrong by a factor r adds (r - 1 / r) ** 2.
    """
    count, _, dimension = visited.shape
    means, point, shrinks = np.zeros((2, dimension)), np.empty((2, dimension)), np.empty(len(metric.stretch))
    for row in range(len(shrinks)):
        shrinks[row] = 1.0 / (1.0 + metric.stretch[row]) - 1.0
    for draw in range(count):
        for i in range(dimension):
            means[POSITION, i] += visited[draw, POSITION, i] / count
            means[GRADIENT, i] += visited[draw, GRADIENT, i] / count
    squares = products = 0.0
    for draw in range(count):
        for i in range(dimension):
            point[POSITION, i] = (visited[draw, POSITION, i] - means[POSITION, i]) / metric.scale[i]
            point[GRADIENT, i] = (visited[draw, GRADIENT, i] - means[GRADIENT, i]) * metric.scale[i]
        stretch(metric.basis, shrinks, point[POSITION])
        stretch(metric.basis, metric.stretch, point[GRADIENT])
        for i in range(dimension):
            squares += (point[POSITION, i] + point[GRADIENT, i]) ** 2
            products -= point[POSITION, i] * point[GRADIENT, i]
    return dimension * squares / products if products > 0 else math.inf
