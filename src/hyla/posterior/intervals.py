"""Moments, quantiles and highest-density intervals, from rows of draws that are already sorted."""

import math

import numpy as np

from hyla.core.arrays import Floats


def moments(rows: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each row."""
    means = rows.mean(1)
    centred = rows - means[:, None]
    return means, np.sqrt(np.vecdot(centred, centred) / (rows.shape[1] - 1))


def quantiles(ordered: Floats, *probabilities: float) -> Floats:
    """A row for each probability. They equal those of `np.quantile`, which would search the rows again."""
    places = np.multiply(probabilities, ordered.shape[1] - 1)
    below, above = ordered.T[np.floor(places).astype(int)], ordered.T[np.ceil(places).astype(int)]
    share, gap = places[:, None] % 1, above - below
    return np.where(share < 0.5, below + gap * share, above - gap * (1 - share))


def shortest_intervals(ordered: Floats, prob: float) -> Floats:
    """The two ends of the shortest interval that holds `prob` of each sorted row."""
    count = ordered.shape[1]
    span = max(math.ceil(prob * count - 1e-9), 1) - 1
    start = (ordered[:, span:] - ordered[:, : count - span]).argmin(1)
    return np.take_along_axis(ordered, np.stack([start, start + span], 1), axis=1)
