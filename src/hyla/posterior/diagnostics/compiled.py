"""The diagnostics of a summary as a kernel, for runs with thousands of quantities.

It takes each quantity through all steps while its draws are in the cache, and sums no lag that it does not
need. `convergence.py` defines the figures, and the tests hold this to them. Loading Numba would cost a small
run more than it saves.
"""

import math

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import inner_helper, kernel, summing_helper

MOST_LAGS = 256  # For chains that remember longer, a Fourier transform costs less than the sums.
UNFINISHED = -1.0  # This is given as the ESS of such chains.


@summing_helper
def _centre(chains: Floats) -> tuple[float, float]:
    """Take each chain's mean from it. Give the variance within the chains, and that between their means."""
    count, length = chains.shape
    within = between = centre = 0.0
    for number in range(count):
        total = 0.0
        for draw in range(length):
            total += chains[number, draw]
        mean = total / length
        for draw in range(length):
            chains[number, draw] -= mean
            within += chains[number, draw] * chains[number, draw]
        step = mean - centre  # This is Welford's update.
        centre += step / (number + 1)
        between += step * (mean - centre)
    return within / chains.size, between / (count - 1)


@summing_helper
def _autocovariances(centred: Floats, lag: int) -> tuple[float, float]:
    """The autocovariance at this lag and at the next."""
    first = second = 0.0
    for number in range(len(centred)):
        chain = centred[number]
        later, latest = chain[lag:], chain[lag + 1 :]
        for draw in range(len(latest)):
            first += chain[draw] * later[draw]
            second += chain[draw] * latest[draw]
        first += chain[len(latest)] * later[len(latest)]
    return first / centred.size, second / centred.size


@inner_helper
def _scale_reduction(within: float, between: float, length: int) -> float:
    return math.sqrt((length - 1) / length * (1 + between / within))


@inner_helper
def _effective_size(centred: Floats, within: float, between: float) -> float:
    """The ESS from Geyer's initial monotone sequence, with a last half term for antithetic chains."""
    length, whole = centred.shape[1], within + between
    if not whole > 0:
        return math.nan
    unbiased, last_lag = within * length / (length - 1), max((length - 4) // 2, 0) * 2
    least, body = math.inf, 0.0
    for lag in range(0, MOST_LAGS, 2):
        first, second = _autocovariances(centred, lag)
        even = 1 - (unbiased - first) / whole if lag else 1.0
        pair = even + (1 - (unbiased - second) / whole)
        if lag == last_lag or not pair > 0:
            time = 2 * (body if lag else 1.0) - 1 + (even if pair >= 0 or even > 0 else 0.0)
            return centred.size / max(time, 1 / math.log10(centred.size))
        least = min(least, pair)
        body += least
    return UNFINISHED


@inner_helper
def _put_normal_scores(values: Floats, places: Ints, blom_scores: Floats, scores: Floats) -> None:
    """The values rise. Ties share the mean of their ranks."""
    first = 0
    for last in range(len(values)):
        if last + 1 == len(values) or values[last + 1] != values[last]:
            scores[places[last]] = blom_scores[first + last]
            while first < last:
                scores[places[first]] = scores[places[last]]
                first += 1
            first += 1


@inner_helper
def _fold(values: Floats, places: Ints, centre: float, distances: Floats, their_places: Ints) -> None:
    """The distances from the centre, in order. The greatest that remains is at one of the two ends."""
    low, high = 0, len(values) - 1
    for rank in range(len(values) - 1, -1, -1):
        is_low = centre - values[low] > values[high] - centre
        taken = low if is_low else high
        distances[rank], their_places[rank] = abs(values[taken] - centre), places[taken]
        low, high = low + is_low, high - 1 + is_low


@kernel
def diagnose(halves: Floats, values: Floats, places: Ints, limits: Floats, blom_scores: Floats) -> Floats:
    """For each quantity: R-hat for location and for spread; and the ESS of bulk, both tails and the mean.

    `halves` is shaped (quantity, split chain, draw), and `values` and `places` are its `SortedRows`. Each row
    of `limits` has the 5% point, the 95% point and the median.
    """
    quantities, chains, length = halves.shape
    count, figures = chains * length, np.empty((quantities, 6))
    series = np.empty((chains, length))
    pooled, distances = series.reshape(count), np.empty(count)
    own_places, folded_places = np.empty(count, np.uint64), np.empty(count, np.uint64)
    for row in range(quantities):
        draws = halves[row].reshape(count)
        for rank in range(count):
            own_places[rank] = places[row, rank] - row * count
        _fold(values[row], own_places, limits[row, 2], distances, folded_places)
        _put_normal_scores(distances, folded_places, blom_scores, pooled)
        within, between = _centre(series)
        figures[row, 1] = _scale_reduction(within, between, length)
        for kind in range(4):
            if kind == 0:
                _put_normal_scores(values[row], own_places, blom_scores, pooled)
            elif kind < 3:
                limit = limits[row, kind - 1]
                for draw in range(count):
                    pooled[draw] = draws[draw] <= limit
            else:
                for draw in range(count):
                    pooled[draw] = draws[draw]
            within, between = _centre(series)
            figures[row, 2 + kind] = _effective_size(series, within, between)
            if kind == 0:
                figures[row, 0] = _scale_reduction(within, between, length)
    return figures
