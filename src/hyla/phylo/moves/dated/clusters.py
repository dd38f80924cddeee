"""A shift in age of several forks that short branches tie together. One at a time they could hardly move.

The cluster grows down from the focal node by random bonds, as in Swendsen and Wang (1987). A shift keeps the
branches inside it, so only those at its edge enter the Hastings ratio.
"""

import math

from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.moves.attempts import nni_situation
from hyla.phylo.moves.dated.changes import accept_or_undo, touch_around
from hyla.phylo.moves.dated.nodes import standardise_branches, step_in_angle
from hyla.phylo.sampler.dated.state import CLUSTER, DatedState, has_free_age
from hyla.phylo.sampler.state import ACCEPTANCE_GOAL, Proposals, adapt, bactrian, count
from hyla.phylo.sampler.tuning import BINS
from hyla.phylo.trees.rooted import children, is_tip, root_of
from hyla.phylo.trees.time_tree import duration

# These are judgements. A branch bonds if it is shorter than a wait for 1 to so many substitutions, and a
# larger cluster than this is left to the scalers.
_MOST_SUBSTITUTIONS, _LARGEST = 16.0, 24


@helper
def _can_bond(state: DatedState, node: int) -> bool:
    return not is_tip(state.tree, node) and has_free_age(state, node)


@helper
def _log_unbonded(state: DatedState, node: int, reach: float) -> float:
    """The log of the chance that the branch above a node makes no bond."""
    return math.log(-math.expm1(-duration(state, node) / reach))


@helper
def _grow(state: DatedState, top: int, reach: float) -> tuple[int, int, float]:
    """List the cluster from the start of `clade`, and from its end the forks that could have joined it.

    Returns the numbers of both, and the shortest branch that leaves the cluster downwards.
    """
    nodes, size, unbonded, place, shortest = state.clade, 1, 0, 0, math.inf
    nodes[0] = top
    while place < size <= _LARGEST:
        for child in children(state.tree, nodes[place]):
            if not _can_bond(state, child):
                shortest = min(shortest, duration(state, child))
            elif uniform(state.stream) < math.exp(-duration(state, child) / reach):
                nodes[size], size = child, size + 1
            else:
                unbonded, shortest = unbonded + 1, min(shortest, duration(state, child))
                nodes[state.tree.nodes - unbonded] = child
        place += 1
    return size, unbonded, shortest


@helper
def _log_edge(state: DatedState, top: int, unbonded: int, reach: float) -> float:
    total = 0.0 if top == root_of(state.tree) else _log_unbonded(state, top, reach)
    for place in range(state.tree.nodes - unbonded, state.tree.nodes):
        total += _log_unbonded(state, state.clade[place], reach)
    return total


@helper
def shift_cluster(state: DatedState, proposals: Proposals, top: int) -> None:
    tree, rate, is_root = state.tree, state.values[state.clocks.rate], top == root_of(state.tree)
    reach = _MOST_SUBSTITUTIONS ** uniform(state.stream) / (rate * state.mix.sites)
    if not is_root and uniform(state.stream) < math.exp(-duration(state, top) / reach):
        return
    size, unbonded, below = _grow(state, top, reach)
    if not 1 < size <= _LARGEST:
        return
    keeps_lengths = state.clocks.is_independent > 0 and uniform(state.stream) < 0.5
    interval = math.inf if is_root else below + duration(state, top)
    place = tree.nodes + BINS + (BINS if is_root else nni_situation(rate * interval))
    width = state.first_width + 2 * place + (1 if keeps_lengths else 0)
    step = proposals.widths[width] * bactrian(state.stream)
    if is_root:
        shift, log_ratio = below * math.expm1(step), step
    else:
        share, log_ratio = step_in_angle(below / interval, step)
        shift = interval * share - below

    for place in range(size):
        touch_around(state, state.clade[place])
    log_ratio -= _log_edge(state, top, unbonded, reach)
    log_ratio += 0.0 if keeps_lengths else standardise_branches(state, False)
    for place in range(size):
        state.nodes.ages[state.clade[place]] += shift
    log_ratio += 0.0 if keeps_lengths else standardise_branches(state, True)
    accepted = accept_or_undo(state, log_ratio + _log_edge(state, top, unbonded, reach), keeps_lengths)
    count(state, proposals, CLUSTER, accepted)
    adapt(state, proposals, width, accepted, ACCEPTANCE_GOAL, 3.0 if is_root else 0.6)
