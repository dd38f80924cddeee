"""The clocks: the prior of a branch's entry in `Nodes.logs`, and the length that follows from it.

With a strict length of l, the base rate times the duration, and a variance v:

- white noise (Lepage et al. 2007): the length is gamma, with mean l and variance l v;
- lognormal (Drummond et al. 2006): it is l times a lognormal rate, with mean 1 and variance v;
- autocorrelated (Thorne and Kishino 2002): it is l times the mean of the rates at the two ends. The lower one
  is lognormal, with the upper as its mean and variance l v, and the root's is 1.

Logs are kept because on a short branch a gamma length can be far below the smallest float.
"""

import math

import numpy as np

from hyla.core.jit import helper
from hyla.core.stream import log_of_gamma, normal
from hyla.phylo.clocks.kinds import AUTOCORRELATED, LOGNORMAL, STRICT, WHITE_NOISE
from hyla.phylo.sampler.dated.state import DatedState
from hyla.phylo.trees.rooted import parent
from hyla.phylo.trees.time_tree import duration

_LOG_TAU = math.log(math.tau)


@helper
def strict_length(state: DatedState, node: int) -> float:
    return state.values[state.clocks.rate] * duration(state, node)


@helper
def _variance(state: DatedState, clock: int) -> float:
    return state.values[state.clocks.variances[clock]]


@helper
def has_rate(state: DatedState, clock: int, node: int) -> bool:
    return state.clocks.distributions[clock] != STRICT and not state.nodes.is_ancestor[node]


@helper
def branch_length(state: DatedState, clock: int, node: int) -> float:
    kind, logs, first = state.clocks.distributions[clock], state.nodes.logs, clock * state.tree.nodes
    if not has_rate(state, clock, node):
        return strict_length(state, node)
    if kind == AUTOCORRELATED:
        ends = math.exp(logs[first + node]) + math.exp(logs[first + parent(state.tree, node)])
        return strict_length(state, node) * ends / 2.0
    return math.exp(logs[first + node])


@helper
def _log_normal(x: float, centre: float, variance: float) -> float:
    return -0.5 * ((x - centre) ** 2 / variance + math.log(variance) + _LOG_TAU)


@helper
def _drift(state: DatedState, clock: int, length: float, log_rate: float) -> float:
    """On an autocorrelated clock, the variance of the change in the log rate."""
    return np.logaddexp(0.0, math.log(_variance(state, clock) * length) - 2.0 * log_rate)


@helper
def moments(state: DatedState, clock: int, node: int) -> tuple[float, float]:
    """The prior mean and variance of a branch's log. Those of a gamma are right only in both limits."""
    kind, length = state.clocks.distributions[clock], strict_length(state, node)
    if kind == WHITE_NOISE:
        excess = _variance(state, clock) / length
        variance = excess * (1.0 + excess)
        return math.log(length) - 0.5 * excess * (1.0 + 2.0 * excess) / (1.0 + excess), variance
    if kind == LOGNORMAL:
        variance = math.log1p(_variance(state, clock))
        return math.log(length) - 0.5 * variance, variance
    above = state.nodes.logs[clock * state.tree.nodes + parent(state.tree, node)]
    variance = _drift(state, clock, length, above)
    return above - 0.5 * variance, variance


@helper
def log_prior(state: DatedState, clock: int, node: int) -> float:
    value = state.nodes.logs[clock * state.tree.nodes + node]
    if state.clocks.distributions[clock] == WHITE_NOISE:
        variance = _variance(state, clock)
        shape, scaled = strict_length(state, node) / variance, value - math.log(variance)
        return shape * scaled - math.exp(scaled) - math.lgamma(shape)
    centre, variance = moments(state, clock, node)
    return _log_normal(value, centre, variance)


@helper
def draw_from_prior(state: DatedState, clock: int, node: int) -> float:
    if state.clocks.distributions[clock] == WHITE_NOISE:
        variance = _variance(state, clock)
        return math.log(variance) + log_of_gamma(state.stream, strict_length(state, node) / variance)
    centre, variance = moments(state, clock, node)
    return centre + math.sqrt(variance) * normal(state.stream)


@helper
def standardise(state: DatedState, clock: int, node: int) -> float:
    """Replace a branch's log by its z score under the prior, and return the log Jacobian.

    A change of ages or of the variance that is made between this and `unstandardise` hardly changes the
    prior: it is the non-centred twin (Papaspiliopoulos et al. 2007) of the same change at fixed lengths.
    """
    centre, variance = moments(state, clock, node)
    place = clock * state.tree.nodes + node
    state.nodes.logs[place] = (state.nodes.logs[place] - centre) / math.sqrt(variance)
    return -0.5 * math.log(variance)


@helper
def unstandardise(state: DatedState, clock: int, node: int) -> float:
    centre, variance = moments(state, clock, node)
    place = clock * state.tree.nodes + node
    state.nodes.logs[place] = centre + math.sqrt(variance) * state.nodes.logs[place]
    return 0.5 * math.log(variance)


@helper
def is_independent(state: DatedState, clock: int) -> bool:
    return bool(WHITE_NOISE <= state.clocks.distributions[clock] <= LOGNORMAL)


@helper
def _log_cut(state: DatedState, clock: int, upper: int, lower: int) -> float:
    """The prior density of the log ratio of two branches' lengths."""
    logs, first = state.nodes.logs, clock * state.tree.nodes
    ratio, variance = logs[first + upper] - logs[first + lower], _variance(state, clock)
    above, below = strict_length(state, upper), strict_length(state, lower)
    if state.clocks.distributions[clock] == LOGNORMAL:
        return _log_normal(ratio, math.log(above / below), 2.0 * math.log1p(variance))
    a, b = above / variance, below / variance
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return -a * np.logaddexp(0.0, -ratio) - b * np.logaddexp(0.0, ratio) - log_beta


@helper
def merge(state: DatedState, clock: int, upper: int, lower: int) -> float:
    """On an independent clock, give `lower` both lengths. Returns the log density of the cut back."""
    logs, first = state.nodes.logs, clock * state.tree.nodes
    log_density = _log_cut(state, clock, upper, lower)
    logs[first + lower] = np.logaddexp(logs[first + upper], logs[first + lower])
    return log_density


@helper
def cut(state: DatedState, clock: int, upper: int, lower: int) -> float:
    """Share out the length that `lower` holds as the prior would. Returns the log density of that cut."""
    logs, first = state.nodes.logs, clock * state.tree.nodes
    ratio = draw_from_prior(state, clock, upper) - draw_from_prior(state, clock, lower)
    logs[first + upper] = logs[first + lower] - np.logaddexp(0.0, -ratio)
    logs[first + lower] -= np.logaddexp(0.0, ratio)
    return _log_cut(state, clock, upper, lower)


@helper
def _bridge(state: DatedState, clock: int, node: int, below: int) -> tuple[float, float]:
    logs, first = state.nodes.logs, clock * state.tree.nodes
    above = logs[first + parent(state.tree, node)]
    upper = _drift(state, clock, strict_length(state, node), above)
    lower = _drift(state, clock, strict_length(state, below), above)
    return (above * lower + logs[first + below] * upper) / (upper + lower), upper * lower / (upper + lower)


@helper
def lift_out(state: DatedState, clock: int, node: int, below: int) -> float:
    """Take a node out of the branch above `below`. Returns the log density of putting it back as it is."""
    if is_independent(state, clock):
        return merge(state, clock, node, below)
    centre, variance = _bridge(state, clock, node, below)
    return _log_normal(state.nodes.logs[clock * state.tree.nodes + node], centre, variance)


@helper
def let_in(state: DatedState, clock: int, node: int, below: int) -> float:
    """Give a rate to a node that has joined the branch above `below`. Returns its log density."""
    if is_independent(state, clock):
        return cut(state, clock, node, below)
    centre, variance = _bridge(state, clock, node, below)
    value = centre + math.sqrt(variance) * normal(state.stream)
    state.nodes.logs[clock * state.tree.nodes + node] = value
    return _log_normal(value, centre, variance)
