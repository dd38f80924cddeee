"""The ratio of the integrals of two densities, from draws of each (Meng and Wong 1996)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from hyla.core.arrays import Floats
from hyla.posterior.diagnostics.convergence import ess_mean

_HUGE = 1e100  # A log ratio is infinite where one density is zero. It is held within this.
_TINY_ERROR = 0.05


class LogEstimate(NamedTuple):
    """The logarithm of a positive quantity, and its Monte Carlo standard error."""

    value: float
    error: float


def _effective_size(draws: Floats) -> float:
    """It is the number of draws wherever they are too few, or too alike, to tell."""
    size = float(ess_mean(draws)) if draws.shape[1] >= 8 else math.nan
    return size if size < draws.size else draws.size


def _relative_variance(logs: Floats) -> float:
    """The squared relative error of the mean of their exponentials."""
    values = np.exp(logs - logs.max())
    return float(values.var() / values.mean() ** 2 / _effective_size(values))


def _log_mean(logs: Floats) -> float:
    return float(special.logsumexp(logs) - math.log(logs.size))


def log_mean(logs: Floats) -> LogEstimate:
    """The mean of values whose logarithms are shaped (chain, draw)."""
    if not np.isfinite(logs.max()):
        return LogEstimate(float(logs.max()), math.inf)
    return LogEstimate(_log_mean(logs), math.sqrt(_relative_variance(logs)))


@np.errstate(all="ignore")
def log_means(logs: Floats) -> Floats:
    """The same for each row of logarithms shaped (row, chain, draw): a row of means, and one of errors.

    Autocorrelation is dear to measure, so it is allowed for only where the error is not tiny without it.
    """
    most = logs.max((1, 2))
    values = np.exp(logs - most[:, None, None]).reshape(len(logs), -1)
    means = values.mean(1)
    found = np.array([most + np.log(means), values.std(1) / means / math.sqrt(values.shape[1])])
    for row in np.flatnonzero(~(found[1] < _TINY_ERROR)):
        found[:, row] = log_mean(logs[row])
    return found


def bridge(at_first: Floats, at_second: Floats) -> LogEstimate:
    """The first density's integral over the second's, by the optimal bridge.

    Args:
        at_first: The log of the first density over the second, at draws of the first, shaped (chain, draw).
        at_second: The same at draws of the second.
    """
    at_first, at_second = at_first.clip(-_HUGE, _HUGE), at_second.clip(-_HUGE, _HUGE)
    sizes = _effective_size(at_first), _effective_size(at_second)
    odds = math.log(sizes[0] / sizes[1])

    def log_shares(log_ratio: float) -> tuple[Floats, Floats]:
        """For each draw, the log of the probability that it came from the other density."""
        first, second = at_first - log_ratio + odds, at_second - log_ratio + odds
        return -np.logaddexp(0, first), -np.logaddexp(0, -second)

    def imbalance(log_ratio: float) -> float:
        first, second = log_shares(log_ratio)
        return odds + _log_mean(first) - _log_mean(second)

    # The imbalance rises with the ratio, so a bracket that keeps widening must come to hold its root.
    middle, reach = float(np.median(at_first)), 1.0
    while imbalance(middle - reach) > 0 or imbalance(middle + reach) < 0:
        reach *= 4
    log_ratio = optimize.brentq(imbalance, middle - reach, middle + reach, maxiter=1000)
    first, second = log_shares(log_ratio)
    # Frühwirth-Schnatter's (2004) variance allows for autocorrelation, but never passes 2 however far apart
    # the densities lie. Meng and Wong's grows without limit as fewer draws lie where both have mass.
    with np.errstate(over="ignore"):
        by_overlap = float(np.exp(-_log_mean(first))) / sizes[0] - 1 / sizes[0] - 1 / sizes[1]
    return LogEstimate(log_ratio, math.sqrt(max(sum(map(_relative_variance, (first, second))), by_overlap)))
