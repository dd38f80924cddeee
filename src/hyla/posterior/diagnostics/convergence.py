"""R-hat, effective sample size and Monte Carlo error, after Vehtari et al. (2021).

Every function takes draws shaped (..., chain, draw) and gives a figure for each leading index. It is NaN
where the draws are constant, too few or not finite. The figures equal those of R's `posterior` package.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints

_CHAIN_AND_DRAW = (-2, -1)
_FEWEST_DRAWS = 6  # R's `posterior` package also needs three draws in each half of a chain.
# Most chains forget within this many draws, and so few sums cost less than a Fourier transform.
_FEW_LAGS = 24


def _for_defined(diagnostic: Callable[[Floats], Floats], draws: Floats, each: tuple[int, ...] = ()) -> Floats:
    """`each` is the shape of what the diagnostic gives for one quantity."""
    figures = np.full(draws.shape[:-2] + each, np.nan)
    if draws.shape[-1] >= _FEWEST_DRAWS:
        is_varied = draws.max(_CHAIN_AND_DRAW) > draws.min(_CHAIN_AND_DRAW)
        defined = np.isfinite(draws).all(_CHAIN_AND_DRAW) & is_varied
        if defined.any():
            with np.errstate(all="ignore"):
                figures[defined] = diagnostic(draws[defined])
    return figures


def _where_defined(diagnostic: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    return wraps(diagnostic)(partial(_for_defined, diagnostic))


def by_chain(series: NDArray[Any], chains: Ints) -> NDArray[Any]:
    """Each run's draws, sorted by the coupled chain that made them. `chains` is shaped (run, draw).

    Chains that never leave their own peaks still take turns at the unheated place, and those swaps alone give
    a large ESS. In this order only a chain's own moves count (Chodera et al. 2007).
    """
    order = np.argsort(chains, axis=-1, kind="stable")
    return np.take_along_axis(series, np.broadcast_to(order, series.shape), axis=-1)


def _split(draws: Floats) -> Floats:
    """Each chain as two, so that a trend shows as disagreement. An odd chain loses its middle draw."""
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=-2)


@lru_cache(maxsize=2)
def _normal_scores(count: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2, ..., count."""
    lower_half = (np.arange(count) / 2 + 5 / 8) / (count + 1 / 4)
    scores = np.array(list(map(NormalDist().inv_cdf, lower_half.tolist())))
    return np.concatenate([scores, -scores[-2::-1]])


def _rank_normalise(draws: Floats) -> Floats:
    pooled = draws.reshape(len(draws), -1)
    count = pooled.shape[1]
    order = pooled.argsort(axis=1)
    # Ties share the mean of their first and last places.
    starts = np.ones(pooled.shape, bool)
    starts[:, 1:] = np.diff(np.sort(pooled), axis=1) > 0
    firsts = np.flatnonzero(starts)
    sizes = np.diff(firsts, append=starts.size)
    places = (order + count * np.arange(len(pooled))[:, None]).ravel()
    scores = np.empty(pooled.size)
    scores[places] = _normal_scores(count)[2 * (firsts % count) + sizes - 1].repeat(sizes)
    return scores.reshape(draws.shape)


def _scale_reduction(chains: Floats) -> Floats:
    length = chains.shape[-1]
    within = chains.var(-1, ddof=1).mean(-1)
    between = chains.mean(-1).var(-1, ddof=1)
    return np.sqrt((length - 1) / length + between / within)


def _autocovariance(chains: Floats, lags: int) -> Floats:
    """The autocovariance at each of the first lags, averaged over chains."""
    length, centred = chains.shape[-1], chains - chains.mean(-1, keepdims=True)
    if lags < length:
        sums = [np.vecdot(centred[..., lag:], centred[..., : length - lag]) for lag in range(lags)]
        return np.mean(sums, axis=-1).T / length
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(-2)
    return np.fft.irfft(power, padded)[..., :length] / length


def _effective_size(chains: Floats, lags: int = _FEW_LAGS) -> Floats:
    """The ESS from Geyer's (1992) initial monotone sequence, with a last half term for antithetic chains."""
    length, count = chains.shape[-1], chains.shape[-2] * chains.shape[-1]
    autocovariance, between = _autocovariance(chains, lags), chains.mean(-1, keepdims=True).var(-2, ddof=1)
    variance = autocovariance[:, :1]
    correlation = 1 - (variance * length / (length - 1) - autocovariance) / (variance + between)
    correlation[:, 0] = 1
    all_pairs = max((length - 4) // 2, 0) + 1
    most_pairs = min(all_pairs, autocovariance.shape[1] // 2)
    even = correlation[:, 0 : 2 * most_pairs : 2]
    pairs = even + correlation[:, 1 : 2 * most_pairs : 2]
    ends = ~(pairs > 0)
    is_slow = ~ends.any(1) & (most_pairs < all_pairs)
    ends[:, -1] = True
    rows, end = np.arange(len(pairs)), ends.argmax(1)
    sums = np.minimum.accumulate(pairs, axis=1).cumsum(1)
    body = np.where(end > 0, sums[rows, end - 1], 1)
    last = np.where(pairs[rows, end] >= 0, even[rows, end], np.maximum(even[rows, end], 0))
    size = count / np.maximum(2 * body - 1 + last, 1 / math.log10(count))
    if is_slow.any():
        size[is_slow] = _effective_size(chains[is_slow], length)
    return np.where((variance + between)[:, 0] > 0, size, np.nan)


def _quantiles(draws: Floats, *probabilities: float) -> Floats:
    """Sorting first is quicker than the partition that NumPy would make."""
    ordered = np.sort(draws.reshape(len(draws), -1))
    return np.quantile(ordered, probabilities, axis=1, overwrite_input=True)[..., None, None]


@_where_defined
def rhat(draws: Floats) -> Floats:
    """The larger of the rank-normalised R-hats for location and for spread."""
    folded = np.abs(draws - np.median(np.sort(draws.reshape(len(draws), -1)), axis=1)[:, None, None])
    return np.fmax(*(_scale_reduction(_rank_normalise(_split(each))) for each in (draws, folded)))


@_where_defined
def ess_bulk(draws: Floats) -> Floats:
    return _effective_size(_rank_normalise(_split(draws)))


@_where_defined
def ess_far_tail(draws: Floats) -> Floats:
    """The lesser ESS of the outermost 1% on each side."""
    below = (_split((draws <= limit).astype(float)) for limit in _quantiles(draws, 0.01, 0.99))
    return np.minimum(*map(_effective_size, below))


@_where_defined
def ess_mean(draws: Floats) -> Floats:
    return _effective_size(_split(draws))


@_where_defined
def mcse_mean(draws: Floats) -> Floats:
    return draws.std(_CHAIN_AND_DRAW, ddof=1) / np.sqrt(ess_mean(draws))


@_where_defined
def mcse_sd(draws: Floats) -> Floats:
    """The Monte Carlo error of the SD, by the delta method from that of the variance."""
    squares = (draws - draws.mean(_CHAIN_AND_DRAW, keepdims=True)) ** 2
    return np.sqrt(squares.var(_CHAIN_AND_DRAW) / ess_mean(squares) / squares.mean(_CHAIN_AND_DRAW) / 4)


def _all_four(draws: Floats) -> Floats:
    lower, median, upper = _quantiles(draws, 0.05, 0.5, 0.95)
    halves = _split(draws)
    scores = _rank_normalise(halves)
    reductions = map(_scale_reduction, (scores, _rank_normalise(np.abs(halves - median))))
    series = np.concatenate([scores, halves <= lower, halves <= upper, halves])
    bulk, below, above, of_mean = _effective_size(series).reshape(4, -1)
    error = draws.std(_CHAIN_AND_DRAW, ddof=1) / np.sqrt(of_mean)
    return np.column_stack([np.fmax(*reductions), bulk, np.minimum(below, above), error])


def of_a_summary(draws: Floats) -> Floats:
    """`rhat`, `ess_bulk`, `ess_tail` and `mcse_mean` on the first axis. Their shared work is done once."""
    return np.moveaxis(_for_defined(_all_four, draws, (4,)), -1, 0)
