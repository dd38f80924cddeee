"""What a chain writes down of its parameters: for tuning, for stepping stones, and as draws."""

import math

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import helper
from hyla.phylo.sampler.log_prior import block_prior
from hyla.phylo.sampler.state import Proposals, State
from hyla.phylo.sampler.tuning import HISTORY_ROWS


@helper
def note_history(state: State, proposals: Proposals) -> None:
    schedule, whole = state.schedule, state.everything
    if schedule.noted_from < state.step <= schedule.noted_to:
        noted = (
            (state.step - schedule.noted_from - 1) * HISTORY_ROWS // (schedule.noted_to - schedule.noted_from)
        )
        for column in range(whole.moved):
            row = whole.rows[column]
            proposals.history[noted * whole.moved + column] = (
                state.values[row] * state.values[state.priors.scales[row]]
            )


@helper
def weigh_stone(state: State, proposals: Proposals) -> None:
    """`stone` holds the log of the sum of the weights since the last draw, and their number."""
    schedule, stone = state.schedule, proposals.stone
    if state.step > schedule.tuning and not math.isnan(schedule.gap):
        log_weight = schedule.gap * state.log_likelihood
        stone[0] = np.logaddexp(stone[0], log_weight) if stone[1] else log_weight
        stone[1] += 1.0


@helper
def record_values(state: State, proposals: Proposals, draw: int, values: Floats) -> None:
    priors, stone = state.priors, proposals.stone
    values[draw, 0] = state.log_likelihood
    values[draw, 1] = priors.topology + block_prior(state, state.everything)
    for column in range(priors.recorded_count):
        row = priors.recorded[column]
        values[draw, 2 + column] = state.values[row] / priors.units[row]
        if priors.rows[row].tail:  # MrBayes's LnPr has the density of kappa / (1 + kappa), not of kappa
            values[draw, 1] += 2.0 * math.log1p(state.values[row])
    if values.shape[1] > 2 + priors.recorded_count:
        values[draw, -1], stone[1] = stone[0] - math.log(stone[1]) if stone[1] else math.nan, 0.0
