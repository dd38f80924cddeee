"""Moves of the substitution parameters and the tree length. Each costs a pass over the whole tree.

A proposal changes `state.values` and returns its log Hastings ratio. The tree length is a coordinate like
any other: the branches keep their shares of it.
"""

import math

from hyla.core.jit import helper
from hyla.core.stream import below, normal, uniform
from hyla.phylo.kernels.density import log_prior, recompute, sum_branches
from hyla.phylo.kernels.state import LEAP, SINGLE, WALK, Proposals, State, accepts, adapt, bactrian, count
from hyla.phylo.parameters import TREE_LENGTH

# In `Proposals.widths`, those of single parameters come after one for each move.
FIRST_SINGLE_WIDTH = LEAP + 1

_DEGREES_OF_FREEDOM = 10


@helper
def _propose_single(state: State, row: int, width: float) -> float:
    """Multiply one parameter, and bring its simplex back to a sum of 1."""
    values = state.values
    log_factor = width * bactrian(state.stream)
    change = values[row] * math.expm1(log_factor)
    values[row] += change
    start, stop = state.priors.simplex_starts[row], state.priors.simplex_stops[row]
    if start == stop:
        return log_factor
    total = 0.0
    for member in range(start, stop):
        total += values[member]
    for member in range(start, stop):
        values[member] /= total
    return log_factor - (stop - start) * math.log(total)


@helper
def _standardise(state: State, proposals: Proposals) -> float:
    """Put the state where the fitted posterior is a standard normal. Returns its squared distance there."""
    point, dimension, distance = state.standardised, proposals.dimension[0], 0.0
    for i in range(dimension):
        offset = state.values[proposals.coordinates[i]] ** proposals.powers[i] - proposals.centre[i]
        for j in range(i):
            offset -= proposals.factor[i * dimension + j] * point[j]
        point[i] = offset / proposals.factor[i * dimension + i]
        distance += point[i] ** 2
    return distance


@helper
def _unstandardise(state: State, proposals: Proposals) -> float:
    """The way back, to the values. Returns the log ratio of the Jacobians, new over old."""
    values, dimension, log_jacobian = state.values, proposals.dimension[0], 0.0
    for i in range(dimension):
        powered = proposals.centre[i]
        for j in range(i + 1):
            powered += proposals.factor[i * dimension + j] * state.standardised[j]
        if not powered > 0.0:
            return -math.inf
        row, power = proposals.coordinates[i], proposals.powers[i]
        values[row] = powered ** (1.0 / power)
        log_jacobian += (1.0 - power) * math.log(values[row] / state.saved_values[row])
    for row in range(state.priors.row_count):
        if proposals.remainders[row]:
            total = 0.0
            for member in range(state.priors.simplex_starts[row], state.priors.simplex_stops[row]):
                total += values[member]
            values[row] += 1.0 - total
    return log_jacobian


@helper
def _propose_joint(state: State, proposals: Proposals, move: int) -> float:
    """A walk is a random step with the fitted covariance (Baele et al. 2017).

    A leap also draws in towards the fitted centre, so as to leave a Student t about it unchanged. At a
    width of 1 it forgets where it was; with a good fit it is accepted even so, however many the parameters.
    """
    point, dimension, width = state.standardised, proposals.dimension[0], proposals.widths[move]
    distance = _standardise(state, proposals)
    memory, pairs = 1.0, 0
    freedom = _DEGREES_OF_FREEDOM + dimension % 2
    if move == LEAP:
        # A t is a normal of random scale: draw the scale given the point, then step within that normal.
        pairs, chi_square = (freedom + dimension) // 2, 0.0
        for _ in range(pairs):
            chi_square -= 2.0 * math.log(uniform(state.stream))
        memory = math.sqrt(1.0 - width**2)
        width *= math.sqrt((freedom + distance) / chi_square)
    new_distance = 0.0
    for i in range(dimension):
        point[i] = memory * point[i] + width * normal(state.stream)
        new_distance += point[i] ** 2
    return _unstandardise(state, proposals) + pairs * math.log(
        (freedom + new_distance) / (freedom + distance)
    )


@helper
def _choose_move(state: State, proposals: Proposals) -> int:
    choice = uniform(state.stream)
    if not proposals.dimension[0] or choice < state.schedule.single:
        return SINGLE
    return WALK if choice < state.schedule.single + state.schedule.walk else LEAP


@helper
def change_parameters(state: State, proposals: Proposals) -> None:
    """A round of proposals. Each overwrites the messages, which are mended only if the last one fails."""
    tree, priors, values = state.tree, state.priors, state.values
    sum_branches(state)
    old_prior, is_stale = log_prior(state), False
    for _ in range(state.schedule.proposals):
        for row in range(priors.row_count):
            state.saved_values[row] = values[row]
        move = width = _choose_move(state, proposals)
        if move == SINGLE:
            row = priors.free[below(state.stream, priors.free_count)]
            width = FIRST_SINGLE_WIDTH + row
            log_ratio = _propose_single(state, row, proposals.widths[width])
        else:
            log_ratio = _propose_joint(state, proposals, move)

        stretch = values[TREE_LENGTH] / state.saved_values[TREE_LENGTH]
        for half in range(4 * tree.nodes):
            state.saved_lengths[half] = tree.lengths[half]
            tree.lengths[half] *= stretch
        new_prior = log_prior(state)
        log_ratio += (
            new_prior - old_prior + (tree.nodes - 2) * math.log(stretch)
        )  # one for each branch but one

        accepted = False
        if log_ratio > -math.inf:
            accepted = accepts(state, recompute(state), log_ratio)
            is_stale = not accepted
        if accepted:
            old_prior = new_prior
        else:
            for row in range(priors.row_count):
                values[row] = state.saved_values[row]
            for half in range(4 * tree.nodes):
                tree.lengths[half] = state.saved_lengths[half]
        count(state, proposals, move, accepted)
        adapt(state, proposals, width, accepted, 0.3, 1.0 if move == LEAP else 5.0)
    if is_stale:
        state.log_likelihood = recompute(state)
