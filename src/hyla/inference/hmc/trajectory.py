"""The No-U-Turn transition (Hoffman and Gelman 2014), multinomial as in Stan (Betancourt 2017).

The tree is built by a loop over a stack of finished subtrees, not by recursion. Momenta live in whitened
coordinates, where they are velocities too.
"""

import math

import numpy as np

from hyla.core.arrays import Floats, Stream
from hyla.core.jit import inner_helper, kernel, summing_helper
from hyla.core.stream import fill_normal, uniform
from hyla.inference.adaptation.step_size import LOG_STEP, learn_step
from hyla.inference.hmc.leapfrog import (
    GRADIENT,
    IRREVERSIBLE,
    MOMENTUM,
    POSITION,
    TAKEN,
    System,
    copy,
    kick,
    log_density,
    step,
)
from hyla.inference.native import call_density

STATISTICS = ("lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__")
LOG_DENSITY, ACCEPTANCE, _STEP, _DEPTH, LEAPFROGS, _DIVERGENT, _ENERGY = range(len(STATISTICS))

# The points that a transition keeps: its draw, and the new subtree's. The other three take turns as the two
# ends of the trajectory and as the point that is being made.
DRAW, _CANDIDATE, _POINTS = 0, 1, 5
# A subtree on the stack has three rows: the momenta of its ends in the order of travel, and the sum of all.
_FIRST, _LAST, _SUM = range(3)

# As in Stan, a trajectory has diverged once its energy has risen by this much.
_DIVERGENCE = 1000.0
# A harmonic step has no error on a standard normal, so tuning would let it grow without end. Two steps of
# this angle make a little over a quarter turn.
_WIDEST_ANGLE = 0.9
# A density that needs more steps than this for a fixed length is far from a standard normal, and gets NUTS.
# With many coordinates, small errors add up and shorten the step as the fourth root of their number.
# So the limit is raised to this multiple of that root.
_MOST_FIXED_STEPS, _STEPS_FOR_THE_ROOT = 4, 0.75
# Weights are not kept as logarithms, so they are capped below overflow, at about exp(709). Only a chain that
# is still far from the posterior loses this much energy.
_LARGEST_LOG_WEIGHT = 600.0


def new_points(dimension: int) -> Floats:
    return np.zeros((_POINTS, 4, dimension))


def new_stack(dimension: int, max_depth: int) -> Floats:
    return np.zeros((max_depth + 2, 3, dimension))


@inner_helper
def _push_leaf(point: Floats, subtree: Floats, rows: int) -> None:
    for row in range(rows):
        for i in range(point.shape[1]):
            subtree[row, i] = point[MOMENTUM, i]


@summing_helper
def _pair(subtree: Floats, point: Floats) -> bool:
    """As `_merge`, for a subtree of which only the first momentum is filled in, and one more point."""
    along_first = along_last = 0.0
    for i in range(subtree.shape[1]):
        first, last = subtree[_FIRST, i], point[MOMENTUM, i]
        subtree[_LAST, i], subtree[_SUM, i] = last, first + last
        along_first += (first + last) * first
        along_last += (first + last) * last
    return min(along_first, along_last) <= 0


@summing_helper
def _merge(older: Floats, newer: Floats) -> bool:
    """Extend `older` by `newer`; tell whether it has turned back.

    As in Stan, each half is also tested with one point of the other, or a full circle could go unseen.
    """
    whole_first = whole_last = older_first = older_last = newer_first = newer_last = 0.0
    for i in range(older.shape[1]):
        whole = older[_SUM, i] + newer[_SUM, i]
        whole_first += whole * older[_FIRST, i]
        whole_last += whole * newer[_LAST, i]
        older_and_next = older[_SUM, i] + newer[_FIRST, i]
        older_first += older_and_next * older[_FIRST, i]
        older_last += older_and_next * newer[_FIRST, i]
        newer_and_previous = newer[_SUM, i] + older[_LAST, i]
        newer_first += newer_and_previous * older[_LAST, i]
        newer_last += newer_and_previous * newer[_LAST, i]
        older[_SUM, i] = whole
        older[_LAST, i] = newer[_LAST, i]
    return min(whole_first, whole_last, older_first, older_last, newer_first, newer_last) <= 0


@inner_helper
def _transition(
    system: System,
    stream: Stream,
    points: Floats,
    stack: Floats,
    least_depth: int,
    statistics: Floats,
) -> int:
    """Replace `points[DRAW]` with the next draw. Return 0, or the negative status of a broken program.

    `statistics` must already hold the draw's log density and the step size.

    A tree ends the trajectory if any part of it has turned and it has `least_depth`. That depends on the tree
    alone, and not on where in it the trajectory began, so the chain stays reversible.
    """
    draw, candidate = points[DRAW], points[_CANDIDATE]
    fill_normal(stream, draw[MOMENTUM])
    first_energy = statistics[_ENERGY] = kick(system.metric, draw, 0.0) - statistics[LOG_DENSITY]
    near, far, free = _POINTS - 3, _POINTS - 2, _POINTS - 1  # The trajectory grows at the near end.
    copy(draw, points[near])
    copy(draw, points[far])
    _push_leaf(draw, stack[0], 3)

    weight, time, leaves = 1.0, statistics[_STEP], 0
    turned = ended = False
    energy = far_energy = first_energy
    candidate_density = candidate_energy = 0.0
    for depth in range(len(stack) - 2):
        if uniform(stream) < 0.5:
            near, far, energy, far_energy, time = far, near, far_energy, energy, -time
            for i in range(draw.shape[1]):
                stack[0, _FIRST, i], stack[0, _LAST, i] = stack[0, _LAST, i], stack[0, _FIRST, i]

        new_weight, top = 0.0, 0
        for leaf in range(1, (1 << depth) + 1):
            point = points[free]
            outcome, gradients, energy, density = step(system, points[near], point, time, energy)
            near, free = free, near
            if outcome < 0:
                return outcome
            statistics[LEAPFROGS] += gradients
            leaves += 1
            if outcome != TAKEN or not energy - first_energy < _DIVERGENCE:
                statistics[_DIVERGENT], ended = outcome != IRREVERSIBLE, True
                break

            leaf_weight = math.exp(min(first_energy - energy, _LARGEST_LOG_WEIGHT))
            statistics[ACCEPTANCE] += min(leaf_weight, 1.0)
            new_weight += leaf_weight
            if uniform(stream) * new_weight <= leaf_weight:
                copy(point[:MOMENTUM], candidate)
                candidate_density, candidate_energy = density, energy

            # Leaf number n completes one subtree for each trailing zero of n.
            if turned:
                continue
            if leaf % 2:
                top += 1
                _push_leaf(point, stack[top], 1 if depth else 3)
                continue
            turned, halves = _pair(stack[top], point), leaf // 2
            while halves % 2 == 0 and not turned:
                turned = _merge(stack[top - 1], stack[top])
                top, halves = top - 1, halves // 2
            if ended := turned and depth >= least_depth:
                break
        if ended:
            break

        # The new half is favoured over the old, which keeps the target and moves further.
        statistics[_DEPTH] += 1
        if uniform(stream) * weight < new_weight:
            copy(candidate[:MOMENTUM], draw)
            statistics[LOG_DENSITY], statistics[_ENERGY] = candidate_density, candidate_energy
        weight += new_weight
        turned = turned or _merge(stack[0], stack[1])
        if turned and depth + 1 >= least_depth:
            break
    statistics[ACCEPTANCE] /= leaves
    return 0


@inner_helper
def _fixed_transition(system: System, stream: Stream, points: Floats, steps: int, statistics: Floats) -> int:
    """Do as `_transition`, but take so many steps and then accept the end or stay (Duane et al. 1987)."""
    draw = points[DRAW]
    fill_normal(stream, draw[MOMENTUM])
    energy = first_energy = statistics[_ENERGY] = kick(system.metric, draw, 0.0) - statistics[LOG_DENSITY]
    statistics[_DEPTH], point, density = math.ceil(math.log2(steps + 1)), draw, 0.0
    for number in range(steps):
        start, point = point, points[_POINTS - 1 - number % 2]
        outcome, gradients, energy, density = step(system, start, point, statistics[_STEP], energy)
        statistics[LEAPFROGS] += gradients
        if outcome != TAKEN or not energy - first_energy < _DIVERGENCE:
            statistics[_DIVERGENT] = outcome != IRREVERSIBLE
            return min(outcome, 0)
    statistics[ACCEPTANCE] = math.exp(min(first_energy - energy, 0.0))
    if uniform(stream) < statistics[ACCEPTANCE]:
        copy(point[:MOMENTUM], draw)
        statistics[LOG_DENSITY], statistics[_ENERGY] = density, energy
    return 0


@kernel
def transitions(
    system: System,
    stream: Stream,
    averaging: Floats,
    wanted_acceptance: float,
    points: Floats,
    stack: Floats,
    least_depth: int,
    visited: Floats,
    statistics: Floats,
) -> int:
    """Fill `visited` (position and gradient) and the zeroed `statistics`, a transition to each row.

    The step size is tuned if `wanted_acceptance` is positive.
    """
    draw = points[DRAW]
    status = call_density(system.address, system.context, draw[POSITION], draw[GRADIENT], system.workspace)
    if status != 0:
        return status
    density = log_density(system.workspace)
    most_steps = max(_MOST_FIXED_STEPS, int(_STEPS_FOR_THE_ROOT * math.sqrt(math.sqrt(draw.shape[1]))))
    for row in range(len(visited)):
        statistics[row, LOG_DENSITY] = density
        statistics[row, _STEP] = math.exp(averaging[LOG_STEP])
        if system.is_harmonic:
            statistics[row, _STEP] = min(statistics[row, _STEP], _WIDEST_ANGLE)
        steps = math.ceil(min(system.fixed_length / statistics[row, _STEP], most_steps + 1))
        if 0 < steps <= min(most_steps, (1 << len(stack) - 2) - 1):
            status = _fixed_transition(system, stream, points, steps, statistics[row])
        else:
            status = _transition(system, stream, points, stack, least_depth, statistics[row])
        if status != 0:
            return status
        density = statistics[row, LOG_DENSITY]
        copy(draw[:MOMENTUM], visited[row])
        if wanted_acceptance > 0:
            learn_step(averaging, statistics[row, ACCEPTANCE], wanted_acceptance)
    return 0


@kernel
def fill_gradients(system: System, visited: Floats) -> int:
    """Compute the gradient at each position. Return 0, or the negative status of a broken program."""
    for point in visited:
        status = call_density(
            system.address, system.context, point[POSITION], point[GRADIENT], system.workspace
        )
        if status < 0:
            return status
    return 0
