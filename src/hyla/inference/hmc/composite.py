"""A step of NUTS, with the moves that reach what it cannot: other peaks, and the tail of a group SD."""

import math
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats, Ints, Stream
from hyla.core.jit import helper, inner_helper, kernel
from hyla.core.stream import uniform
from hyla.inference.hmc.interweaving import GROUPS, LOADINGS_SHAPE, Interweaving, propose_scale, propose_shift
from hyla.inference.hmc.jumps import Mixture, chances_at, choose, metric_on, propose_jump
from hyla.inference.hmc.leapfrog import GRADIENT, MOMENTUM, POSITION, System, copy, log_density
from hyla.inference.hmc.trajectory import DRAW, LOG_DENSITY, transitions
from hyla.inference.native import call_density

# The SD of so few groups has the longest tail. Its moves are repeated, since each costs only one gradient.
_VERY_FEW_GROUPS, _REPEATS = 4, 4


class NonCentred(NamedTuple):
    """The density in coordinates where each effect is a standard normal, and the map to those coordinates.

    With no `effects`, they are the chain's own coordinates. `standardise.py` explains the other fields.
    """

    workspace: Floats
    effects: Ints
    evidence: Floats
    priors_address: int
    priors_context: int
    priors_workspace: Floats


@inner_helper
def _copy_vector(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner_helper
def _density_at(system: System, workspace: Floats, point: Floats) -> float:
    """The log density at a proposal, or minus infinity if the proposal breaks the program.

    If the fault lies within the posterior, NUTS meets it too, and reports it.
    """
    status = call_density(system.address, system.context, point[POSITION], point[GRADIENT], workspace)
    value = log_density(workspace)
    for slope in point[GRADIENT]:
        if not math.isfinite(slope):
            return -math.inf
    return value if status == 0 and math.isfinite(value) else -math.inf


@inner_helper
def _change_coordinates(view: NonCentred, position: Floats, priors: Floats, is_leaving: bool) -> None:
    """Convert a position to the non-centred coordinates, or with `is_leaving` back to the chain's."""
    count = len(view.effects)
    if not count:
        return
    call_density(view.priors_address, view.priors_context, position, priors, view.priors_workspace)
    for number in range(count):
        mean, precision, place = priors[number], priors[count + number], view.effects[number]
        width = 1 / math.sqrt(view.evidence[0, number] + precision)
        centre = width**2 * (view.evidence[1, number] + (view.evidence[2, number] + precision) * mean)
        if is_leaving:
            position[place] = (mean + position[place] / math.sqrt(precision) - centre) / width
        else:
            position[place] = (centre + width * position[place] - mean) * math.sqrt(precision)


@inner_helper
def _interweave(
    system: System,
    moves: Interweaving,
    view: NonCentred,
    stream: Stream,
    position: Floats,
    work: Floats,
    loadings: Floats,
    priors: Floats,
) -> None:
    current, proposal = work[0], work[1]
    _copy_vector(position, current[POSITION])
    _change_coordinates(view, current[POSITION], priors, False)
    value, has_moved, scales = _density_at(system, view.workspace, current), False, len(moves.terms)
    for repeat in range(_REPEATS if value > -math.inf else 0):
        for move in range(scales + len(moves.shifted)):
            term = move if move < scales else moves.shifted[move - scales]
            if repeat and moves.terms[term, GROUPS] > _VERY_FEW_GROUPS:
                continue
            _copy_vector(current[POSITION], proposal[POSITION])
            if move < scales:
                log_ratio = propose_scale(moves, move, stream, proposal[POSITION], loadings)
            else:
                log_ratio = propose_shift(moves, move - scales, stream, proposal[POSITION], loadings)
            proposed = _density_at(system, view.workspace, proposal)
            if math.log(uniform(stream)) < proposed - value + log_ratio:
                current, proposal, value, has_moved = proposal, current, proposed, True
    if has_moved:
        _change_coordinates(view, current[POSITION], priors, True)
        _copy_vector(current[POSITION], position)


@helper
def _jump(system: System, mixture: Mixture, stream: Stream, point: Floats) -> tuple[int, float]:
    """Try a jump. Return the point's peak and log density afterwards, and update its gradient."""
    value = _density_at(system, system.workspace, point)
    source, target = choose(stream, chances_at(mixture, point[POSITION])), choose(stream, mixture.weights)
    if target == source:
        return source, value
    log_ratio = propose_jump(mixture, source, target, point[POSITION], system.spare[POSITION])
    proposed = _density_at(system, system.workspace, system.spare)
    if not math.log(uniform(stream)) < proposed - value + log_ratio:
        return source, value
    copy(system.spare[:MOMENTUM], point)
    return target, proposed


@kernel
def composite_transitions(
    system: System,
    stream: Stream,
    averaging: Floats,
    wanted_acceptance: float,
    points: Floats,
    stack: Floats,
    least_depth: int,
    visited: Floats,
    statistics: Floats,
    mixture: Mixture,
    moves: Interweaving,
    view: NonCentred,
) -> int:
    """Do as `transitions`, with the other moves before each. The mixture or the moves may be empty."""
    draw, before = points[DRAW], np.empty((2, points.shape[2]))
    work, priors = np.zeros((2, 2, points.shape[2])), np.zeros(2 * len(view.effects))
    loadings = np.zeros(LOADINGS_SHAPE)
    for row in range(len(visited)):
        if len(moves.terms):
            _interweave(system, moves, view, stream, draw[POSITION], work, loadings, priors)
        own, own_averaging, peak, value = system, averaging, -1, 0.0
        if len(mixture.weights):
            peak, value = _jump(system, mixture, stream, draw)
            metric, own_averaging = metric_on(mixture, peak), mixture.averagings[peak]
            address, context, workspace, _, most_halvings, spare, is_harmonic, length = system
            own = System(address, context, workspace, metric, most_halvings, spare, is_harmonic, length)
            copy(draw[:MOMENTUM], before)
        rows = visited[row : row + 1], statistics[row : row + 1]
        status = transitions(own, stream, own_averaging, wanted_acceptance, points, stack, least_depth, *rows)
        if status:
            return status
        # NUTS ignores which peak a position belongs to, so that needs a Metropolis test of its own.
        if peak >= 0:
            now, earlier = chances_at(mixture, draw[POSITION]), chances_at(mixture, before[POSITION])
            if not uniform(stream) < now[peak] / earlier[peak]:
                statistics[row, LOG_DENSITY] = value
                copy(before, draw)
                copy(before, visited[row])
    return 0
