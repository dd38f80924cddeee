"""Moves of the focal node's age and rates. The topology stays as it is."""

import math

from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.clocks import rates as clocks
from hyla.phylo.clocks.kinds import AUTOCORRELATED
from hyla.phylo.moves.attempts import nni_situation
from hyla.phylo.moves.dated.changes import OF_AGE, OF_BRANCH, accept_or_undo, touch, touch_around
from hyla.phylo.sampler.dated.state import AGE, FREE_AGE, RATE, DatedState
from hyla.phylo.sampler.state import ACCEPTANCE_GOAL, Proposals, adapt, bactrian, count
from hyla.phylo.sampler.tuning import BINS
from hyla.phylo.trees.rooted import children, is_tip, parent, root_of, sister
from hyla.phylo.trees.time_tree import oldest_child

# This share of a branch's proposals come from its prior, which suits a branch that the data say little of.
_FROM_PRIOR = 0.3


@helper
def standardise_branches(state: DatedState, is_back: bool) -> float:
    """Turn the touched branches of independent clocks into z scores, or back. Returns the log Jacobian."""
    undo_log, total = state.undo_log, 0.0
    for clock in range(state.tree.sets):
        for place in range(undo_log.count if clocks.is_independent(state, clock) else 0):
            node = undo_log.touched[place]
            has_branch = node != root_of(state.tree) and not state.nodes.is_ancestor[node]
            if has_branch and undo_log.marks[node] & OF_BRANCH:
                if is_back:
                    total += clocks.unstandardise(state, clock, node)
                else:
                    total += clocks.standardise(state, clock, node)
    return total


@helper
def _age_limits(state: DatedState, node: int) -> tuple[float, float]:
    """The ages that a node can have while all others, but a sampled ancestor's parent, stay."""
    tree, ages, calibration = state.tree, state.nodes.ages, state.calibrations[node]
    if node == root_of(tree):
        youngest, oldest = oldest_child(state, node), math.inf
    elif state.nodes.is_ancestor[node]:
        youngest, oldest = ages[sister(tree, node)], ages[parent(tree, parent(tree, node))]
    else:
        youngest, oldest = 0.0 if is_tip(tree, node) else oldest_child(state, node), ages[parent(tree, node)]
    return max(youngest, calibration.lower), min(oldest, calibration.upper)


@helper
def step_in_angle(share: float, step: float) -> tuple[float, float]:
    """Move a share by a step in the arcsine of its root. Returns the new share and the log Hastings ratio.

    Substitutions fall above and below a node as a binomial count does, and on this scale its spread does not
    depend on the share (Anscombe 1948). So one width serves a node in the middle of its interval, and one
    that identical sequences press against an end.
    """
    angle = math.asin(math.sqrt(share))
    return math.sin(angle + step) ** 2, math.log(abs(math.sin(2.0 * (angle + step)) / math.sin(2.0 * angle)))


@helper
def slide_age(state: DatedState, proposals: Proposals, node: int, keeps_lengths: bool) -> None:
    """With `keeps_lengths` the rates make up for it, and no likelihood is needed (Zhang and Drummond 2020).

    That mixes well where rates vary much, and carrying the rates along does where they vary little.
    """
    tree, ages = state.tree, state.nodes.ages
    youngest, oldest = _age_limits(state, node)
    interval, place = oldest - youngest, node
    if not (state.is_dated[node] or node == root_of(tree)):
        place = tree.nodes + nni_situation(state.values[state.clocks.rate] * interval)
    width = state.first_width + 2 * place + (1 if keeps_lengths else 0)
    step = proposals.widths[width] * bactrian(state.stream)
    if node == root_of(tree):
        age, log_ratio = youngest + (ages[node] - youngest) * math.exp(step), step
    else:
        share, log_ratio = step_in_angle((ages[node] - youngest) / interval, step)
        age = youngest + interval * share

    carrier = parent(tree, node) if state.nodes.is_ancestor[node] else node
    touch_around(state, carrier)
    touch(state, node, OF_AGE)
    if not keeps_lengths:
        log_ratio += standardise_branches(state, False)
    ages[node] = ages[carrier] = age
    if not keeps_lengths:
        log_ratio += standardise_branches(state, True)
    accepted = accept_or_undo(state, log_ratio, keeps_lengths)
    count(state, proposals, FREE_AGE if keeps_lengths else AGE, accepted)
    adapt(state, proposals, width, accepted, ACCEPTANCE_GOAL, 3.0 if node == root_of(tree) else 0.6)


@helper
def first_scaler_width(state: DatedState) -> int:
    """The scalers' widths follow two for each node, and two for each octave of an age or a cluster."""
    return state.first_width + 2 * (state.tree.nodes + 2 * BINS + 1)


@helper
def change_rate(state: DatedState, proposals: Proposals, clock: int, node: int) -> None:
    tree, logs, place = state.tree, state.nodes.logs, clock * state.tree.nodes + node
    is_autocorrelated, old = state.clocks.distributions[clock] == AUTOCORRELATED, logs[place]
    touch(state, node, OF_BRANCH)
    if is_autocorrelated and not is_tip(tree, node):
        for child in children(tree, node):
            touch(state, child, OF_BRANCH)
    if not (is_autocorrelated and not is_tip(tree, node)) and uniform(state.stream) < _FROM_PRIOR:
        log_ratio = clocks.log_prior(state, clock, node)
        logs[place] = clocks.draw_from_prior(state, clock, node)
        accepted = accept_or_undo(state, log_ratio - clocks.log_prior(state, clock, node), False)
    else:
        step = proposals.widths[clock] * bactrian(state.stream)
        if is_autocorrelated:
            spread = math.sqrt(clocks.moments(state, clock, node)[1])
            logs[place], log_ratio = old + step * spread, 0.0
        else:  # The step is in the cube root, as on an unrooted tree.
            logs[place] = 3.0 * math.log(abs(math.exp(old / 3.0) + step))
            log_ratio = (old - logs[place]) / 3.0
        accepted = accept_or_undo(state, log_ratio, False)
        adapt(state, proposals, clock, accepted, ACCEPTANCE_GOAL, 3.0)
    count(state, proposals, RATE, accepted)
