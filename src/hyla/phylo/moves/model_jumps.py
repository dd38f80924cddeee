"""Moves between models: among amino-acid matrices, and among the groupings of the six rates of nucleotides.

A grouping is spelled as a number whose digits give each rate's group, by first appearance: HKY is 121121.
Its density is over the sums of the groups.
"""

import math

from hyla.core.jit import helper
from hyla.core.stream import below, normal, uniform
from hyla.phylo.parameters.table import GROUPED
from hyla.phylo.sampler.state import CompiledBlock, State

_RATES, _GROUPINGS = 6, 203
_NEW_GROUP = 7
# A split puts two groups about this far apart in the log. The widths suit both like and unlike rates.
_SPLIT_WIDTHS = (0.1, 0.4, 1.5)


@helper
def _read_groups(state: State, spelled: int) -> None:
    digits = int(state.values[spelled])
    for rate in range(_RATES - 1, -1, -1):
        digits, state.groups[rate] = divmod(digits, 10)


@helper
def _write_groups(state: State, spelled: int) -> None:
    groups, renamed, digits, count = state.groups, _RATES, 0, 0
    for rate in range(_RATES):
        first = 0
        while groups[first] != groups[rate]:
            first += 1
        count += 1 if first == rate else 0
        groups[renamed + rate] = count if first == rate else groups[renamed + first]
        digits = 10 * digits + groups[renamed + rate]
    state.values[spelled], state.values[spelled + 1] = digits, count


@helper
def _size_and_sum(state: State, start: int, group: int) -> tuple[int, float]:
    size, total = 0, 0.0
    for rate in range(_RATES):
        if state.groups[rate] == group:
            size, total = size + 1, total + state.values[start + rate]
    return size, total


@helper
def _share_out(state: State, start: int, group: int, total: float) -> None:
    size, _ = _size_and_sum(state, start, group)
    for rate in range(_RATES):
        if state.groups[rate] == group:
            state.values[start + rate] = total / size


@helper
def grouped_prior(state: State, start: int, spelled: int) -> float:
    _read_groups(state, spelled)
    weight = state.values[spelled + 2]
    density = math.lgamma(_RATES * weight) - math.log(_GROUPINGS)
    for group in range(1, int(state.values[spelled + 1]) + 1):
        size, total = _size_and_sum(state, start, group)
        density += (size * weight - 1.0) * math.log(total) - math.lgamma(size * weight)
    return density


@helper
def propose_in_groups(state: State, block: CompiledBlock, row: int, log_factor: float) -> float:
    """Multiply one group, and bring the rates back to a sum of 1."""
    start, spelled = block.couplings[0].start, block.couplings[0].other
    _read_groups(state, spelled)
    total = 0.0
    for rate in range(_RATES):
        if state.groups[rate] == state.groups[row - start]:
            state.values[start + rate] *= math.exp(log_factor)
        total += state.values[start + rate]
    for rate in range(_RATES):
        state.values[start + rate] /= total
    return log_factor - state.values[spelled + 1] * math.log(total)


@helper
def _log_split_ratio(total: float, share: float, size: int, other_size: int, width: float) -> float:
    """The Jacobian of a split, over the chance of proposing its members and its share."""
    step = (math.log(share / (1.0 - share)) - math.log(size / other_size)) / width
    log_chance = -0.5 * step**2 - math.log(math.sqrt(2.0 * math.pi) * width * share * (1.0 - share))
    return math.log(total) - log_chance + (size + other_size - 2) * math.log(2.0)


@helper
def _split_or_merge(state: State, start: int) -> float:
    """Pick two rates. If they share a group, split it at random; otherwise merge their groups."""
    groups, stream = state.groups, state.stream
    first = below(stream, _RATES)
    second = (first + 1 + below(stream, _RATES - 1)) % _RATES
    kept, other, width = groups[first], groups[second], _SPLIT_WIDTHS[below(stream, len(_SPLIT_WIDTHS))]
    size, total = _size_and_sum(state, start, kept)
    if kept != other:
        other_size, other_total = _size_and_sum(state, start, other)
        for rate in range(_RATES):
            groups[rate] = kept if groups[rate] == other else groups[rate]
        _share_out(state, start, kept, total + other_total)
        return -_log_split_ratio(total + other_total, total / (total + other_total), size, other_size, width)
    for rate in range(_RATES):
        if groups[rate] == kept and rate != first and (rate == second or uniform(stream) < 0.5):
            groups[rate] = _NEW_GROUP
    other_size, _ = _size_and_sum(state, start, _NEW_GROUP)
    size -= other_size
    share = 1.0 / (1.0 + other_size / size * math.exp(width * normal(stream)))
    _share_out(state, start, kept, total * share)
    _share_out(state, start, _NEW_GROUP, total * (1.0 - share))
    return _log_split_ratio(total, share, size, other_size, width)


@helper
def propose_jump(state: State, block: CompiledBlock) -> float:
    coupling = block.couplings[0]
    start, other = coupling.start, coupling.other
    if coupling.kind != GROUPED:
        count = coupling.stop - start
        state.values[other] = (int(state.values[other]) + 1 + below(state.stream, count - 1)) % count
        return 0.0
    _read_groups(state, other)
    log_ratio = _split_or_merge(state, start)
    _write_groups(state, other)
    return log_ratio
