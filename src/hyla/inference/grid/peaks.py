"""The search for the peaks that a grid must hold, on the declared scale."""

from collections.abc import Iterator, Sequence

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.grid.limits import LimitSearch
from hyla.inference.optimisation.climb import climb
from hyla.inference.python_target import PythonTarget
from hyla.inference.start import Evaluator

# Other peaks are sought within these distances of the highest, from so many random starts at each.
_RADII, _STARTS_AT_EACH = (10.0, 200.0), 8
# Along each axis a scan also looks for peaks whose slopes are too short for a random start to land on.
_SCAN = np.linspace(-max(_RADII), max(_RADII), 2001)
_MOST_LINE_MAXIMA = 4
# A peak this far below the highest in log density, which is a factor of 500 million, is left outside the
# limits.
_LOW_PEAK = 20.0


def _peak_from(search: LimitSearch, start: Floats) -> Floats:
    moved, point = search.continuous, start.copy()

    def log_density(coordinates: Floats) -> float:
        point[moved] = coordinates
        return search.tabulate.at(point)

    if moved:
        section = PythonTarget(log_density, {"coordinates": (len(moved),)})
        evaluate = Evaluator(section.density("declared", gradient=False))
        point[moved] = climb(evaluate, False, start[moved], 200).position
    return point


def _scattered(search: LimitSearch, centre: Floats, radius: float, random: np.random.Generator) -> Floats:
    """A random point near the centre.

    One axis moves at a time, so that a narrow support on one does not hold back the others.
    """
    point = centre
    for axis in random.permutation(search.dimension).tolist():
        moved = point.copy()
        if axis in search.discrete:
            moved[axis] = random.choice(search.discrete[axis])
        else:
            moved[axis] += random.uniform(-radius, radius)
        point = moved if search.tabulate.at(moved) > -np.inf else point
    return point


def _line_maxima(search: LimitSearch, centre: Floats) -> Iterator[Floats]:
    for axis in search.continuous:
        line = centre + np.outer(_SCAN, np.arange(search.dimension) == axis)
        values = search.tabulate.at_rows(line)
        tops = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
        yield from line[tops[np.argsort(-values[tops], kind="stable")[:_MOST_LINE_MAXIMA]]]


def high_peaks(search: LimitSearch, starts: Sequence[Floats], random: np.random.Generator) -> list[Floats]:
    """The peaks reached from `starts` and from around the best of those, the highest first."""
    height = search.tabulate.at
    peaks = [_peak_from(search, start) for start in np.unique(starts, axis=0)]
    best = max(peaks, key=height)
    wider = [_scattered(search, best, radius, random) for radius in _RADII * _STARTS_AT_EACH]
    peaks += [_peak_from(search, start) for start in np.unique([*wider, *_line_maxima(search, best)], axis=0)]
    peaks.sort(key=height, reverse=True)
    floor = height(peaks[0]) - _LOW_PEAK
    return [peak for peak in peaks if height(peak) >= floor]
