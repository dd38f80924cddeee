"""The loop that both kinds of tree share, and what it records: for tuning, for stepping stones, and as draws.

At each step the focus moves on to a neighbouring edge, and the moves that fall due are made there. A *tour*
is the number of steps that take it along every branch in both directions.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import helper
from hyla.phylo.likelihood.categories import assign_categories, mixed_log_likelihood, sum_out_categories
from hyla.phylo.sampler.log_prior import block_prior
from hyla.phylo.sampler.state import Proposals, State
from hyla.phylo.sampler.tuning import HISTORY_ROWS

Draws: TypeAlias = tuple[Any, ...]  # Each array has a row for each draw. The first holds the values.


@helper
def note_history(state: State, proposals: Proposals) -> None:
    schedule, whole = state.schedule, state.everything
    if max(schedule.noted_from, schedule.frozen_to) < state.step <= schedule.noted_to:
        length = schedule.noted_to - schedule.noted_from
        first = (state.step - schedule.noted_from - 1) * HISTORY_ROWS // length * whole.moved
        for column in range(whole.moved):
            row = whole.rows[column]
            proposals.history[first + column] = state.values[row] * state.values[state.priors.scales[row]]


@helper
def _weigh_stone(state: State, proposals: Proposals) -> None:
    """`stone` holds the log of the sum of the weights since the last draw, and their number."""
    schedule, stone = state.schedule, proposals.stone
    if state.step > schedule.tuning and not math.isnan(schedule.gap):
        log_weight = schedule.gap * state.log_likelihood
        stone[0] = np.logaddexp(stone[0], log_weight) if stone[1] else log_weight
        stone[1] += 1.0


@helper
def record_values(state: State, proposals: Proposals, draw: int, values: Floats, constant: float) -> None:
    priors, stone = state.priors, proposals.stone
    values[draw, 0] = mixed_log_likelihood(state)
    values[draw, 1] = constant + block_prior(state, state.everything)
    for column in range(priors.recorded_count):
        row = priors.recorded[column]
        values[draw, 2 + column] = state.values[row] / priors.units[row]
        if priors.rows[row].tail:  # MrBayes's LnPr has the density of kappa / (1 + kappa), not of kappa.
            values[draw, 1] += 2.0 * math.log1p(state.values[row])
    if values.shape[1] > 2 + priors.recorded_count:
        values[draw, -1], stone[1] = stone[0] - math.log(stone[1]) if stone[1] else math.nan, 0.0


def sweeper(
    update_messages: Callable[[Any], None],
    change_tree: Callable[[Any, Proposals], None],
    visit_regions: Callable[[Any, Proposals], None],
    change_parameters: Callable[[Any, Proposals], None],
    record: Callable[[Any, Proposals, int, Draws], None],
) -> Callable[[Any, Proposals, float, int, Draws], None]:
    """The loop for one kind of tree. `change_tree` moves the focus, and makes the moves due there."""

    @helper
    def take_steps(state: State, proposals: Proposals, heat: float, steps: int, draws: Draws) -> None:
        """Take steps, and fill the arrays with the draws that fall due, or with no steps the present one."""
        schedule, state.heat, draw = state.schedule, heat, 0
        mix, assigns = state.mix, state.mix.assigns_categories and heat == 1.0
        for _ in range(steps):
            if not assigns:
                sum_out_categories(state, False)
            elif not state.is_assigned:
                update_messages(state)
                assign_categories(state)
            state.step += 1
            change_tree(state, proposals)
            if state.step % schedule.tour == 0:
                visit_regions(state, proposals)
            is_early = mix.early_steps[0] < state.step <= mix.early_steps[1]
            if state.step % (mix.early_period if is_early else mix.period) == 0:
                if state.is_assigned and not mix.only_completes:
                    sum_out_categories(state, True)
                else:
                    update_messages(state)
                change_parameters(state, proposals)
                if state.is_assigned:  # The next step assigns the sites afresh.
                    sum_out_categories(state, True)
            _weigh_stone(state, proposals)
            if state.step % schedule.thin == 0 and draw < len(draws[0]):
                record(state, proposals, draw, draws)
                draw += 1
        if draw < len(draws[0]):
            record(state, proposals, draw, draws)

    return take_steps
