"""The statistics of `sump` and `sumt`. Draws lie along the first axis, and any columns along the second."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats

_MOST_LAGS = 2000  # MrBayes's ESS stops at the same lag.


class Moments:
    """The mean and spread of one run, from draws that arrive in batches."""

    def __init__(self) -> None:
        self.count = 0
        self._origin = self._sum = self._squares = np.zeros(())

    def add(self, draws: Floats) -> "Moments":
        if len(draws):
            # Measured from the first draw, a constant has no spread at all, and few digits cancel.
            self._origin = self._origin if self.count else np.array(draws[0])
            offsets = draws - self._origin
            self.count += len(draws)
            self._sum = self._sum + offsets.sum(0)
            self._squares = self._squares + (offsets**2).sum(0)
        return self

    def __getitem__(self, columns: slice) -> "Moments":
        part = Moments()
        part.count = self.count
        part._origin, part._sum = self._origin[columns], self._sum[columns]
        part._squares = self._squares[columns]
        return part

    @property
    def mean(self) -> Floats:
        return self._origin + self._sum / self.count

    @property
    def squares(self) -> Floats:
        """The sum of squares about the mean."""
        return np.maximum(self._squares - self._sum**2 / self.count, 0)


@dataclass(frozen=True)
class Summary:
    mean: Floats
    variance: Floats
    lower: Floats
    upper: Floats
    median: Floats
    psrf: Floats


def summarise(samples: Sequence[Floats], has_hpd: bool, moments: Sequence[Moments] = ()) -> Summary:
    """The summary of runs that may differ in length. `moments` cover the draws that `samples` omit."""
    moments = moments or [Moments().add(sample) for sample in samples]
    filled = [run for run in moments if run.count]
    count, first = sum(run.count for run in filled), filled[0].mean
    mean = first + sum(run.count * (run.mean - first) for run in filled) / count
    squares = np.sum([run.squares + run.count * (run.mean - mean) ** 2 for run in filled], axis=0)
    ordered = np.concatenate(samples)
    ordered.sort(axis=0)
    lower, upper = _hpd(ordered) if has_hpd else ordered[[int(len(ordered) * p) for p in (0.025, 0.975)]]
    psrf = _psrf(moments) if len(moments) > 1 and min(run.count for run in moments) > 1 else mean * np.nan
    return Summary(mean, squares / max(count - 1, 1), lower, upper, ordered[len(ordered) // 2], psrf)


def _hpd(ordered: Floats) -> Floats:
    """MrBayes's 95% interval. Every start but the first is judged by a span one draw too long."""
    width = int(0.95 * len(ordered) + 0.5)
    ends = np.concatenate([ordered[width - 1 : width], ordered[width + 1 :]])
    start = (ends - ordered[: len(ends)]).argmin(0)
    return np.take_along_axis(ordered, np.array([start, start + width - 1]), 0)


def _psrf(runs: Sequence[Moments]) -> Floats:
    """Gelman and Rubin's (1992) factor. MrBayes inflates the variance within runs; this does not."""
    length = np.mean([run.count for run in runs])
    within = np.mean([run.squares / (run.count - 1) for run in runs], axis=0)
    between = np.var([run.mean for run in runs], axis=0, ddof=1)
    ratio = between / np.where(within > 0, within, np.nan)
    return np.sqrt((length - 1) / length + (len(runs) + 1) / len(runs) * ratio)


def effective_size(draws: Floats) -> Floats:
    """The ESS of each column of one run. Autocovariances are added in pairs until a pair is not positive."""
    count = len(draws)
    lags = max(min(count - 1, _MOST_LAGS), 1)
    offsets = (draws - draws[0]).T
    size = 1 << (count + lags).bit_length()
    spectrum = np.fft.rfft(offsets - offsets.mean(1, keepdims=True), size)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, size)[:, :lags] / (count - np.arange(lags))
    pairs = covariances[:, 1:-1:2] + covariances[:, 2::2]
    total = covariances[:, 0] + 2 * (pairs * np.logical_and.accumulate(pairs > 0, axis=1)).sum(1)
    return count * covariances[:, 0] / np.where(total > 0, total, np.nan)


def log_mean_exp(logs: Floats) -> float:
    return float(np.logaddexp.reduce(logs.ravel()) - np.log(logs.size))
