"""Exact moves between separate peaks (after Pompe, Holmes and Łatuszyński 2020).

Each peak has a centre and a metric, and with them a Student t density. A position is given to a peak at
random, by those densities. A jump keeps the position's whitened coordinates and changes the peak, so whatever
the peaks have in common stays as it is. NUTS then moves with that peak's own metric and step size.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.inference.adaptation.metric import Metric, log_volume
from hyla.inference.hmc.leapfrog import stretch
from hyla.inference.peaks.regions import Region

# These are the Student t's degrees of freedom. Its heavy tails assign the edge of a peak to that peak, and
# not to a wider one far away.
_DEGREES_OF_FREEDOM = 7.0
# This share of the jumps is spread evenly over the peaks, so that one whose mass was underestimated does not
# hold a chain for long. A larger share wastes more jumps on small peaks.
_EVEN_SHARE = 0.2
_PREFIX = "peak_"


class Mixture(NamedTuple):
    """The peaks, with a row of each array for each. The metrics are padded with zeros to the same rank."""

    centres: Floats
    scales: Floats
    bases: Floats
    stretches: Floats
    log_volumes: Floats
    weights: Floats  # This is the probability of proposing each peak.
    averagings: Floats  # This is the state of the dual averaging of each peak's step size.


def mixture_arrays(regions: Sequence[Region]) -> Arrays:
    """The mixture, as a rung's tuning holds it."""
    rank, dimension = max(len(each.metric.basis) for each in regions), len(regions[0].centre)
    bases, stretches = np.zeros((len(regions), rank, dimension)), np.zeros((len(regions), rank))
    for number, each in enumerate(regions):
        own = slice(len(each.metric.basis))
        bases[number, own], stretches[number, own] = each.metric.basis, each.metric.stretch
    log_masses = np.array([each.peak.log_mass for each in regions])
    masses = np.exp(log_masses - log_masses.max())
    mixture = Mixture(
        np.array([each.centre for each in regions]),
        np.array([each.metric.scale for each in regions]),
        bases,
        stretches,
        np.array([log_volume(each.metric) for each in regions]),
        (1 - _EVEN_SHARE) * masses / masses.sum() + _EVEN_SHARE / len(regions),
        np.array([each.tuning["averaging"] for each in regions]),
    )
    return {_PREFIX + name: array for name, array in mixture._asdict().items()}


_NO_PEAKS = Mixture(*(np.empty((0,) * axes) for axes in (2, 2, 3, 2, 1, 1, 2)))


def mixture_in(tuning: Arrays) -> Mixture:
    """The mixture that a rung's tuning holds. It is empty if the posterior has one peak."""
    if _PREFIX + "centres" not in tuning:
        return _NO_PEAKS
    return Mixture(*(tuning[_PREFIX + name] for name in Mixture._fields))


@helper
def metric_on(mixture: Mixture, peak: int) -> Metric:
    return Metric(mixture.scales[peak], mixture.bases[peak], mixture.stretches[peak])


@helper
def _whiten(mixture: Mixture, peak: int, position: Floats, white: Floats) -> None:
    shrinks = np.empty(mixture.stretches.shape[1])
    for row in range(len(shrinks)):
        shrinks[row] = 1.0 / (1.0 + mixture.stretches[peak, row]) - 1.0
    for i in range(len(white)):
        white[i] = (position[i] - mixture.centres[peak, i]) / mixture.scales[peak, i]
    stretch(mixture.bases[peak], shrinks, white)


@helper
def chances_at(mixture: Mixture, position: Floats) -> Floats:
    """The chance that this position is given to each peak."""
    chances, white = np.empty(len(mixture.weights)), np.empty(len(position))
    highest, total = -math.inf, 0.0
    for peak in range(len(chances)):
        _whiten(mixture, peak, position, white)
        squares = 0.0
        for each in white:
            squares += each**2
        fall = (_DEGREES_OF_FREEDOM + len(white)) / 2 * math.log1p(squares / _DEGREES_OF_FREEDOM)
        chances[peak] = math.log(mixture.weights[peak]) - mixture.log_volumes[peak] - fall
        highest = max(highest, chances[peak])
    for peak in range(len(chances)):
        chances[peak] = math.exp(chances[peak] - highest)
        total += chances[peak]
    for peak in range(len(chances)):
        chances[peak] /= total
    return chances


@helper
def choose(stream: Stream, chances: Floats) -> int:
    remaining = uniform(stream)
    for number in range(len(chances)):
        remaining -= chances[number]
        if remaining < 0:
            return number
    return len(chances) - 1


@helper
def propose_jump(mixture: Mixture, source: int, target: int, position: Floats, proposal: Floats) -> float:
    """Fill `proposal`, and return the log of the acceptance ratio without the two posterior densities."""
    _whiten(mixture, source, position, proposal)
    stretch(mixture.bases[target], mixture.stretches[target], proposal)
    for i in range(len(proposal)):
        proposal[i] = mixture.centres[target, i] + mixture.scales[target, i] * proposal[i]
    belonging = chances_at(mixture, proposal)[target] / chances_at(mixture, position)[source]
    choosing = mixture.weights[source] / mixture.weights[target]
    return math.log(belonging * choosing) + mixture.log_volumes[target] - mixture.log_volumes[source]
