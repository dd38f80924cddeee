"""Moves of a block of parameters. Each costs a pass over the whole tree, for the shards that it affects.

A proposal changes `state.values` and returns its log Hastings ratio. The tree length is a coordinate like
any other: the branches keep their shares of it.
"""

import math
from collections.abc import Callable
from typing import Any

from hyla.core.jit import helper
from hyla.core.stream import below, normal, uniform
from hyla.phylo.likelihood.evaluation import recomputed_gain
from hyla.phylo.moves.model_jumps import propose_in_groups, propose_jump
from hyla.phylo.parameters.table import GROUPED, TREE_LENGTH
from hyla.phylo.sampler.log_prior import block_prior
from hyla.phylo.sampler.state import (
    JUMP,
    LEAP,
    SINGLE,
    WALK,
    CompiledBlock,
    Proposals,
    State,
    accepts,
    adapt,
    bactrian,
    count,
    keep_proposed,
)

# This is a judgement: heavier tails make up for a poor fit, and lighter ones gain more from a good fit.
_DEGREES_OF_FREEDOM = 10
_ACCEPTANCE_GOAL = 0.3  # It lies between a random walk's best rates in one dimension, 0.44, and many, 0.23.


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
def _standardise(state: State, block: CompiledBlock, proposals: Proposals) -> float:
    """Put the state where the fitted posterior is a standard normal. Returns its squared distance there."""
    point, dimension, distance = state.standardised, proposals.dimensions[block.number], 0.0
    for i in range(dimension):
        place, factors = block.first_coordinate + i, block.first_factor + i * dimension
        powered = state.values[proposals.coordinates[place]] ** proposals.powers[place]
        offset = powered - proposals.centre[place]
        for j in range(i):
            offset -= proposals.factor[factors + j] * point[j]
        point[i] = offset / proposals.factor[factors + i]
        distance += point[i] ** 2
    return distance


@helper
def _unstandardise(state: State, block: CompiledBlock, proposals: Proposals) -> float:
    """Turn the standardised point back into values. Returns the log ratio of the Jacobians, new over old."""
    values, dimension, log_jacobian = state.values, proposals.dimensions[block.number], 0.0
    for i in range(dimension):
        place, factors = block.first_coordinate + i, block.first_factor + i * dimension
        powered = proposals.centre[place]
        for j in range(i + 1):
            powered += proposals.factor[factors + j] * state.standardised[j]
        if not powered > 0.0:
            return -math.inf
        row, power = proposals.coordinates[place], proposals.powers[place]
        old, values[row] = values[row], powered ** (1.0 / power)
        log_jacobian += (1.0 - power) * math.log(values[row] / old)
    for place in range(block.moved):
        row = block.rows[place]
        if proposals.remainders[row]:
            total = 0.0
            for member in range(state.priors.simplex_starts[row], state.priors.simplex_stops[row]):
                total += values[member]
            values[row] += 1.0 - total
    return log_jacobian


@helper
def _propose_joint(
    state: State, block: CompiledBlock, proposals: Proposals, move: int, width: float
) -> float:
    """A joint walk is a random step with the fitted covariance (Baele et al. 2017).

    A joint leap also draws in towards the fitted centre, so as to leave a Student t about it unchanged. At a
    width of 1 it forgets where it was; with a good fit it is accepted even so, however many the parameters.
    """
    point, dimension = state.standardised, proposals.dimensions[block.number]
    distance = _standardise(state, block, proposals)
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
    log_ratio = pairs * math.log((freedom + new_distance) / (freedom + distance))
    return _unstandardise(state, block, proposals) + log_ratio


@helper
def _choose_move(state: State, block: CompiledBlock, proposals: Proposals) -> int:
    choice = uniform(state.stream)
    if block.jumps:
        return SINGLE if block.couplings[0].kind == GROUPED and choice < 0.6 else JUMP
    if not proposals.dimensions[block.number] or choice < state.mix.single:
        return SINGLE
    return WALK if choice < state.mix.single + state.mix.walk else LEAP


@helper
def _propose(state: State, block: CompiledBlock, proposals: Proposals, move: int) -> tuple[float, int]:
    """The log Hastings ratio, and which of the widths it used."""
    # After the widths of the branches come two for each block, and then one for each row.
    width = state.tree.sets + 2 * block.number + (1 if move == LEAP else 0)
    if move == JUMP:
        return propose_jump(state, block), width
    if move != SINGLE:
        return _propose_joint(state, block, proposals, move, proposals.widths[width]), width
    row = block.rows[below(state.stream, 6 if block.jumps else block.moved)]
    width = state.tree.sets + 2 * state.block_count + row
    if block.jumps:
        return propose_in_groups(state, block, row, proposals.widths[width] * bactrian(state.stream)), width
    return _propose_single(state, row, proposals.widths[width]), width


@helper
def _share_out(state: State, block: CompiledBlock) -> float:
    """Where the subsets' own tree lengths were moved, make them shares again. Returns the log Jacobian."""
    values, row = state.values, TREE_LENGTH + block.first_set
    if block.first_rate == block.last_rate:
        return 0.0
    values[row] = 0.0
    for rate in range(block.first_rate, block.last_rate):
        values[row] += values[rate]
    for rate in range(block.first_rate, block.last_rate):
        values[rate] /= values[row]
    return (block.first_rate + 1 - block.last_rate) * math.log(values[row] / state.saved_values[row])


@helper
def _note_travel(proposals: Proposals, block: CompiledBlock, width: float) -> None:
    """A leap of this width keeps the root of 1 - width ** 2 of its distance from the centre."""
    proposals.block_travel[2 * block.number] += 1.0
    proposals.block_travel[2 * block.number + 1] += 1.0 - math.sqrt(1.0 - width**2)


def block_changer(
    stretch: Callable[[Any, CompiledBlock, float], float],
    end_stretch: Callable[[Any, CompiledBlock, bool], None],
) -> Callable[[Any, CompiledBlock, Proposals], None]:
    """The moves of a block, for a kind of tree.

    `stretch` multiplies its branches, and returns the log of the Jacobian, less that of the tree length,
    with any change in the prior that `block_prior` does not see. `end_stretch` keeps or undoes that.
    """

    @helper
    def change_block(state: State, block: CompiledBlock, proposals: Proposals) -> None:
        """A round of proposals. Each overwrites the messages, which are restored if the last one fails."""
        share = proposals.block_efforts[block.number] if state.step > state.schedule.frozen_to else 0.0
        tries = int(share * block.proposals + uniform(state.stream))
        if not tries:
            return
        values, row = state.values, TREE_LENGTH + block.first_set
        old_prior, is_stale = block_prior(state, block), False
        for _ in range(tries):
            for place in range(block.changed):
                state.saved_values[block.rows[place]] = values[block.rows[place]]
            for rate in range(block.first_rate, block.last_rate):
                values[rate] *= values[row]
            move = _choose_move(state, block, proposals)
            log_ratio, width = _propose(state, block, proposals, move)
            if block.first_set < block.last_set:
                log_ratio += _share_out(state, block)
                log_ratio += stretch(state, block, values[row] / state.saved_values[row])
            new_prior = block_prior(state, block)
            log_ratio += new_prior - old_prior

            accepted = False
            if log_ratio > -math.inf:
                accepted = accepts(state, block.affected, recomputed_gain(state, block.affected), log_ratio)
                is_stale = not accepted
            if accepted:
                old_prior = new_prior
            else:
                for place in range(block.changed):
                    values[block.rows[place]] = state.saved_values[block.rows[place]]
            if block.first_set < block.last_set:
                end_stretch(state, block, accepted)
            count(state, proposals, move, accepted)
            _note_travel(proposals, block, proposals.widths[width] if accepted and move == LEAP else 0.0)
            adapt(state, proposals, width, accepted, _ACCEPTANCE_GOAL, 1.0 if move == LEAP else 5.0)
        if is_stale:
            recomputed_gain(state, block.affected)
            keep_proposed(state, block.affected)

    return change_block
