"""The grid approximation, on the parameters' declared scale."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.grid import Axis, Grid
from hyla.core.target import Init, Target
from hyla.inference.grid.ends import with_ends
from hyla.inference.grid.limits import SIDES, LimitSearch, Unbounded, hull, midpoints
from hyla.inference.grid.omissions import starts_on, with_omissions
from hyla.inference.grid.peaks import high_peaks
from hyla.inference.grid.tabulate import Tabulator, is_domain_error

# The log densities of this many cells take 160 MB, and leave under 30 points for each of five axes.
MAX_CELLS = 20_000_000
MAX_CONTINUOUS_AXES = 5

# By default an axis has a number of points within these limits, chosen to give about this many cells. A
# Python function gets fewer, because each call is slower.
_FEWEST_POINTS, _MOST_POINTS = 24, 2000
_COMPILED_CELLS, _PYTHON_CELLS = 250_000, 40_000
_STARTS = 8
# Stan's radius of 2 is tried first, then points nearer to zero, then further out.
_START_RADII = [2.0] * 40 + [0.1] * 10 + [10.0] * 50 + [200.0] * 50


@dataclass(frozen=True)
class Range:
    lower: float
    upper: float
    points: int | None = None  # With None, the option `points` or Hyla chooses the number.


def discrete_axis(name: str, values: Any) -> Axis:
    values = list(values)
    if not values or len(set(values)) < len(values):
        raise InputError(f"The values of '{name}' are missing or repeat.", "List each value once.")
    if any(isinstance(value, str) for value in values):
        return Axis(name, np.arange(len(values), dtype=float), True, tuple(map(str, values)))
    return Axis(name, np.array(values, float), True)


def _is_evenly_spaced(values: np.ndarray) -> bool:
    if values.dtype.kind != "f" or len(values) < 3 or not np.isfinite(values).all():
        return False
    even, step = np.linspace(float(values[0]), float(values[-1]), len(values), retstep=True)
    return bool(np.abs(values - even).max() < 1e-2 * abs(step))


def _read_axis(name: str, limits: Any) -> Range | list[Any]:
    is_vector = isinstance(limits, np.ndarray) and limits.ndim == 1
    if is_vector and _is_evenly_spaced(limits):
        return Range(float(limits.min()), float(limits.max()), len(limits))
    if is_vector or isinstance(limits, list | range):
        return list(limits)
    try:
        lower, upper = map(float, limits)
    except (TypeError, ValueError):
        lower = upper = math.nan
    if not -math.inf < lower < upper < math.inf:
        remedy = "Give a range as (lower, upper), with the lower first, or discrete values as a list."
        raise InputError(f"The limits {limits!r} of '{name}' are not a range.", remedy)
    return Range(lower, upper)


def read_limits(limits: Any) -> dict[str, Range | list[Any]]:
    """A tuple or an evenly spaced array of reals is a range; other sequences are discrete values."""
    if not isinstance(limits, Mapping):
        raise InputError("The limits have no names.", 'Give them as {"mu": (149.5, 157)}.')
    return {name: _read_axis(name, value) for name, value in limits.items()}


def _require_size(counts: list[int], continuous: int) -> None:
    cells = math.prod(counts)
    if cells > MAX_CELLS or continuous > MAX_CONTINUOUS_AXES:
        shown = f"{cells:,}" if cells < 10**30 else f"about 10^{math.log10(cells):.0f}"
        raise InputError(
            f"With up to {max(counts):,} points a side, the grid has {shown} cells; the most is "
            f"{MAX_CELLS:,} cells and {MAX_CONTINUOUS_AXES} continuous parameters.",
            "Use NUTS instead (--method nuts, or hyla.sample), whose cost grows slowly with the parameters.",
        )


class Layout:
    """What the user fixed about each axis, and the search for the rest."""

    def __init__(self, target: Target, limits: Mapping[str, Range | list[Any]], points: int | None) -> None:
        self.target = target
        free = [variable for variable in target.variables if variable.role == "parameter"]
        self.names = [name for variable in free for name in variable.column_names()]
        # Limits under a vector's name hold for each of its elements.
        members = {each.name: each.column_names() for each in free} | {name: [name] for name in self.names}
        given: dict[int, Range | Axis] = {}
        for key, value in limits.items():
            if key not in members:
                remedy = suggest(key, members, f"The parameters are {', '.join(each.name for each in free)}.")
                raise InputError(f"There are limits for '{key}', which is not a parameter.", remedy)
            for name in members[key]:
                number = self.names.index(name)
                given[number] = value if isinstance(value, Range) else discrete_axis(name, value)
        self.ranges = {number: each for number, each in sorted(given.items()) if isinstance(each, Range)}
        self.discrete = {number: each for number, each in given.items() if isinstance(each, Axis)}
        self.is_complete = len(given) == len(self.names)
        self.counts = self._counts(points)
        _require_size(self.counts, len(self.names) - len(self.discrete))

        self.density = target.density("declared", gradient=False)
        # Tails are followed further where there are points to spare.
        is_fine = all(count >= 100 for number, count in enumerate(self.counts) if number not in self.discrete)
        self.search = LimitSearch(
            Tabulator(self.density, self._means_zero_in_search),
            len(self.names),
            {number: axis.points for number, axis in self.discrete.items()},
            1e-7 if is_fine else 1e-4,
        )

    def _counts(self, points: int | None) -> list[int]:
        fixed = {number: len(axis.points) for number, axis in self.discrete.items()}
        fixed |= {number: each.points for number, each in self.ranges.items() if each.points}
        others = len(self.names) - len(fixed)
        if points and not others:
            raise InputError(
                f"There is no range to cut into {points} points: the values of every parameter are given.",
                "Leave points out, or give a range as a tuple: (lower, upper).",
            )
        budget = (_PYTHON_CELLS if self.target.holds_gil else _COMPILED_CELLS) / math.prod(fixed.values())
        count = points or min(max(round(budget ** (1 / max(others, 1))), _FEWEST_POINTS), _MOST_POINTS)
        return [fixed.get(number, count) for number in range(len(self.names))]

    def _means_zero_in_search(self, error: BaseException, point: Floats) -> bool:
        """Whether an error only means zero density.

        Beyond the user's limits a model need not work at all, but a cancelled run must still end.
        """
        if is_domain_error(error):
            return True
        is_failure = isinstance(error, Exception) and not isinstance(error, InterruptedError)
        is_within = all(each.lower <= point[number] <= each.upper for number, each in self.ranges.items())
        return is_failure and not is_within

    def _means_zero_in_grid(self, error: BaseException, point: Floats) -> bool:
        is_end = any(point[number] in (each.lower, each.upper) for number, each in self.ranges.items())
        return is_end and is_domain_error(error)

    def _positions(self, init: Init, random: np.random.Generator) -> Iterator[Floats]:
        """Positions to try as starts. `init` is only a hint, since a grid does not depend on its start."""
        target = self.target
        if isinstance(init, Mapping):
            for radius in _START_RADII:
                yield target.unconstrain(init, random.uniform(-radius, radius, target.dimension))
        elif isinstance(init, float):
            yield from random.uniform(-init, init, (len(_START_RADII), target.dimension))
        for radius in _START_RADII:
            yield random.uniform(-radius, radius, target.dimension)

    def _point(self, position: Floats, random: np.random.Generator) -> Floats:
        """The declared values of a position, with the user's axes moved inside their limits."""
        point = self.target.draws(position[None], None)[0, : len(self.names)]
        for number, each in self.ranges.items():
            point[number] = random.uniform(each.lower, each.upper)
        for number, axis in self.discrete.items():
            point[number] = random.choice(axis.points)
        return point

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        """A point of positive density."""
        positions = list(self._positions(init, random))
        if not (self.ranges or self.discrete):
            tabulate = Tabulator(
                self.target.density("optimising", gradient=False), self._means_zero_in_search
            )
            for position in positions:
                if np.isfinite(tabulate.at(position)):
                    return self._point(position, random)
            raise self.target.blame(positions[0])
        for position in positions:
            if self.search.tabulate.at(point := self._point(position, random)) > -np.inf:
                return point
        # A function that fails everywhere has a mistake, which its own error shows best.
        Tabulator(self.density).at(self._point(positions[0], random))
        raise _zero_everywhere()

    def try_start(self, init: Init, seed: int) -> None:
        """Raise what `make_grid` would if the density is nowhere positive."""
        try:
            self._start(init, np.random.default_rng(seed))
        except InputError:
            make_grid(self, init, seed)

    def found_peaks(self, init: Init, random: np.random.Generator) -> list[Floats]:
        starts = [self._start(init, random) for _ in range(_STARTS * (1 + len(self.discrete)))]
        return high_peaks(self.search, starts, random)

    def found_box(self, peaks: list[Floats]) -> Floats:
        try:
            return hull(map(self.search.trimmed, self.search.regions(peaks)))
        except Unbounded as unbounded:
            remedy = "Give every parameter a proper prior, give limits for all, or use --method nuts."
            raise InputError(
                f"No limits hold the posterior: it does not die away {SIDES[unbounded.side]} in "
                f"'{self.names[unbounded.axis]}', or has an infinite peak.",
                f"Return -inf beyond a bound. {remedy}" if self.target.holds_gil else remedy,
            ) from None

    def tabulated(self, box: Floats) -> Grid:
        """The density on the grid. A range that Hyla found has its points mid-cell, so none is on a bound."""
        axes = []
        for number, name in enumerate(self.names):
            spread = _with_both_ends if number in self.ranges else midpoints
            axes.append(self.discrete.get(number) or Axis(name, spread(box[number], self.counts[number])))
        values = Tabulator(self.density, self._means_zero_in_grid)([axis.points for axis in axes])
        grid = with_ends(self.search.tabulate, Grid(tuple(axes), values), self.ranges)
        if grid.log_density.max() == -np.inf:
            raise _zero_everywhere()
        if grid.log_density.max() == np.inf:
            point = grid.highest_point
            where = ", ".join(f"{name} = {value:g}" for name, value in zip(self.names, point, strict=True))
            raise InputError(
                f"The density is infinite at {where}.", "Move the limits off that point, or give none."
            )
        return grid


def _with_both_ends(limits: Floats, count: int) -> Floats:
    return np.linspace(limits[0], limits[1], count)


def _zero_everywhere() -> InputError:
    remedy = "Check that the limits lie within the parameters' bounds, or give none and they will be found."
    return InputError("The density is zero everywhere within the limits.", remedy)


def make_grid(layout: Layout, init: Init, seed: int) -> Grid:
    """The density on the grid, with what a search beyond and between its points found."""
    random, search = np.random.default_rng(seed), layout.search
    peaks = [] if layout.is_complete else layout.found_peaks(init, random)
    box = layout.found_box(peaks) if peaks else np.zeros((len(layout.names), 2))
    for number, each in layout.ranges.items():
        box[number] = each.lower, each.upper
    grid = layout.tabulated(box)
    if not search.continuous:
        return grid
    peaks = peaks or high_peaks(search, starts_on(grid, layout.ranges, random), random)
    return with_omissions(search, grid, box, layout.ranges, peaks)
