"""Highest-density intervals from draws."""

import math

import numpy as np

from hyla.core.arrays import Floats


def shortest_intervals(ordered: Floats, prob: float) -> Floats:
    """The two ends of the shortest interval that holds `prob` of each sorted row."""
    count = ordered.shape[1]
    span = max(math.ceil(prob * count - 1e-9), 1) - 1
    start = (ordered[:, span:] - ordered[:, : count - span]).argmin(1)
    return np.take_along_axis(ordered, np.stack([start, start + span], 1), axis=1)
