"""R-hat, effective sample size and Monte Carlo error, after Vehtari et al. (2021).

Every function takes draws shaped (..., chain, draw) and gives a figure for each leading index. It is NaN
where the draws are constant, too few or not finite. The figures equal those of R's `posterior` package.
"""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.posterior.diagnostics.ranks import SortedRows, blom_scores
from hyla.posterior.intervals import moments, quantiles

_CHAIN_AND_DRAW = (-2, -1)
_FEWEST_DRAWS = 6  # R's `posterior` package also needs three draws in each half of a chain.
# Most chains forget within a few draws, so the lags are summed in these stages, each only for the series
# that need it. Beyond the last, a Fourier transform costs less than the sums.
_STAGES_OF_LAGS = (6, 16, 48)


def _is_defined(draws: Floats) -> NDArray[np.bool_]:
    if draws.shape[-1] < _FEWEST_DRAWS:
        return np.zeros(draws.shape[:-2], bool)
    least, most = draws.min(_CHAIN_AND_DRAW), draws.max(_CHAIN_AND_DRAW)
    return np.asarray((-np.inf < least) & (least < most) & (most < np.inf))


def _for_defined(diagnostic: Callable[[Floats], Floats], draws: Floats) -> Floats:
    figures, defined = np.full(draws.shape[:-2], np.nan), _is_defined(draws)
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
    half, is_odd = divmod(draws.shape[-1], 2)
    return (np.delete(draws, half, -1) if is_odd else draws).reshape(len(draws), -1, half)


def _pooled(draws: Floats) -> Floats:
    return draws.reshape(len(draws), -1)


def _autocovariance(centred: Floats) -> Floats:
    """The autocovariance at every lag, averaged over chains."""
    length = centred.shape[-1]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(-2)
    return np.fft.irfft(power, padded)[..., :length] / length


def _autocorrelation_time(
    autocovariance: Floats, between: Floats, length: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """The sum of Geyer's (1992) initial monotone sequence, with a last half term for antithetic chains.

    The second result says which sequences go on beyond the lags that were given.
    """
    variance = autocovariance[:, :1]
    correlation = 1 - (variance * length / (length - 1) - autocovariance) / (variance + between[:, None])
    correlation[:, 0] = 1
    all_pairs = max((length - 4) // 2, 0) + 1
    most_pairs = min(all_pairs, autocovariance.shape[1] // 2)
    even = correlation[:, 0 : 2 * most_pairs : 2]
    pairs = even + correlation[:, 1 : 2 * most_pairs : 2]
    ends = ~(pairs > 0)
    goes_on = np.logical_and(~ends.any(1), most_pairs < all_pairs)
    ends[:, -1] = True
    rows, end = np.arange(len(pairs)), ends.argmax(1)
    sums = np.minimum.accumulate(pairs, axis=1).cumsum(1)
    body = np.where(end > 0, sums[rows, end - 1], 1)
    last = np.where(pairs[rows, end] >= 0, even[rows, end], np.maximum(even[rows, end], 0))
    return 2 * body - 1 + last, goes_on


class _Chains:
    """Split chains, shaped (series, chain, draw), with the variances that R-hat and the ESS share."""

    def __init__(self, *parts: NDArray[Any]) -> None:
        """The series of several parts are put one after another."""
        self.centred = np.concatenate(parts, dtype=float)
        _, chains, self.length = self.centred.shape
        self.count = chains * self.length
        means = self.centred.mean(-1, keepdims=True)
        self.centred -= means
        self.between = means[..., 0].var(-1, ddof=1)
        self.variance = np.vecdot(self.centred, self.centred).sum(-1) / self.count

    def scale_reduction(self) -> Floats:
        return np.sqrt((self.length - 1) / self.length * (1 + self.between / self.variance))

    def effective_size(self) -> Floats:
        centred, length, autocovariance = self.centred, self.length, self.variance[:, None]
        times, slow = np.empty(len(centred)), np.arange(len(centred))
        for lags in (*_STAGES_OF_LAGS, length):
            if lags < length:
                more = range(autocovariance.shape[1], lags)
                sums = np.sum([np.vecdot(centred[..., lag:], centred[..., :-lag]) for lag in more], axis=-1)
                autocovariance = np.hstack([autocovariance, sums.T / self.count])
            else:
                autocovariance = _autocovariance(centred)
            times[slow], goes_on = _autocorrelation_time(autocovariance, self.between[slow], length)
            if not goes_on.any():
                break
            slow, centred, autocovariance = slow[goes_on], centred[goes_on], autocovariance[goes_on]
        sizes = self.count / np.maximum(times, 1 / math.log10(self.count))
        return np.where(self.variance + self.between > 0, sizes, np.nan)


def _medians(ordered: Floats) -> Floats:
    """They are rounded as R's are, which decides whether the two middle draws tie once they are folded."""
    count = ordered.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


@_where_defined
def rhat(draws: Floats) -> Floats:
    """The larger of the rank-normalised R-hats for location and for spread."""
    halves = _split(draws)
    ranked = SortedRows.of(_pooled(halves))
    both = ranked, ranked.folded(_medians(np.sort(_pooled(draws))))
    return np.fmax(*(_Chains(each.normal_scores().reshape(halves.shape)).scale_reduction() for each in both))


@_where_defined
def ess_bulk(draws: Floats) -> Floats:
    halves = _split(draws)
    return _Chains(SortedRows.of(_pooled(halves)).normal_scores().reshape(halves.shape)).effective_size()


@_where_defined
def ess_far_tail(draws: Floats) -> Floats:
    """The lesser ESS of the outermost 1% on each side."""
    halves, limits = _split(draws), quantiles(np.sort(_pooled(draws)), 0.01, 0.99)
    below = _Chains(*(halves <= limit[:, None, None] for limit in limits))
    return below.effective_size().reshape(2, -1).min(0)


@_where_defined
def ess_mean(draws: Floats) -> Floats:
    return _Chains(_split(draws)).effective_size()


@_where_defined
def mcse_mean(draws: Floats) -> Floats:
    return draws.std(_CHAIN_AND_DRAW, ddof=1) / np.sqrt(ess_mean(draws))


@_where_defined
def mcse_sd(draws: Floats) -> Floats:
    """The Monte Carlo error of the SD, by the delta method from that of the variance."""
    squares = (draws - draws.mean(_CHAIN_AND_DRAW, keepdims=True)) ** 2
    return np.sqrt(squares.var(_CHAIN_AND_DRAW) / ess_mean(squares) / squares.mean(_CHAIN_AND_DRAW) / 4)


def _six_figures(halves: Floats, ranked: SortedRows, limits: Floats) -> Floats:
    """R-hat for location and for spread; and the ESS of bulk, both tails and the mean.

    `limits` has three rows: the 5% points, the 95% points and the medians.
    """
    scores = ranked.normal_scores().reshape(halves.shape)
    series = _Chains(scores, *(halves <= limit[:, None, None] for limit in limits[:2]), halves)
    spread = _Chains(ranked.folded(limits[2]).normal_scores().reshape(halves.shape))
    location = series.scale_reduction()[: len(halves)]
    return np.vstack([location, spread.scale_reduction(), series.effective_size().reshape(4, -1)])


def _six_figures_by_kernel(halves: Floats, ranked: SortedRows, limits: Floats) -> Floats:
    from hyla.posterior.diagnostics.compiled import UNFINISHED, diagnose

    figures = diagnose(np.ascontiguousarray(halves), *ranked, limits.T.copy(), blom_scores(halves[0].size)).T
    if (is_slow := (figures == UNFINISHED).any(0)).any():
        slow = halves[is_slow]
        figures[:, is_slow] = _six_figures(slow, SortedRows.of(_pooled(slow)), limits[:, is_slow])
    return figures


def of_a_summary(draws: Floats, whole: SortedRows | None = None, by_kernel: bool = False) -> Floats:
    """`rhat`, `ess_bulk`, `ess_tail` and `mcse_mean` on the first axis. Their shared work is done once.

    `whole` has each quantity's draws in order, if the caller has sorted them already.
    """
    defined = _is_defined(draws)
    if not defined.any():
        return np.full((4, *defined.shape), np.nan)
    draws = draws.reshape(-1, *draws.shape[-2:])
    halves, whole = _split(draws), whole or SortedRows.of(_pooled(draws))
    ranked = whole if halves.size == draws.size else SortedRows.of(_pooled(halves))
    with np.errstate(all="ignore"):
        limits = np.vstack([quantiles(whole.values, 0.05, 0.95), _medians(whole.values)])
        figures = (_six_figures_by_kernel if by_kernel else _six_figures)(halves, ranked, limits)
        location, spread, bulk, below, above, of_mean = figures.reshape(6, *defined.shape)
        error = moments(whole.values)[1].reshape(defined.shape) / np.sqrt(of_mean)
    return np.where(defined, [np.fmax(location, spread), bulk, np.minimum(below, above), error], np.nan)
