"""The grid approximation, on the parameters' declared scale."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.grid import Axis, Grid, Tail
from hyla.core.target import Target
from hyla.inference.limits import SIDES, LimitSearch, Unbounded, midpoints
from hyla.inference.optimise import climb, with_differences
from hyla.inference.start import Evaluator, Init, find_start
from hyla.inference.tabulate import Tabulator

MAX_CELLS = 20_000_000
MAX_CONTINUOUS_AXES = 5

_FEWEST_POINTS, _MOST_POINTS = 24, 2000
_COMPILED_CELLS, _PYTHON_CELLS = 250_000, 40_000
_STARTS = 8
# A peak this far below the highest, in log density, is left outside the limits.
_LOW_PEAK = 20.0


def discrete_axis(name: str, values: Any) -> Axis:
    values = list(values)
    if not values or len(set(values)) < len(values):
        raise InputError(f"The values of '{name}' are missing or repeat.", "List each value once.")
    if any(isinstance(value, str) for value in values):
        return Axis(name, np.arange(len(values), dtype=float), True, tuple(map(str, values)))
    return Axis(name, np.array(values, float), True)


def _range(name: str, limits: Any) -> tuple[float, float]:
    try:
        lower, upper = map(float, limits)
    except (TypeError, ValueError):
        lower = upper = math.nan
    if not -math.inf < lower < upper < math.inf:
        remedy = "Give a range as (lower, upper), with the lower first, or discrete values as a list."
        raise InputError(f"The limits {limits!r} of '{name}' are not a range.", remedy)
    return lower, upper


def _points_per_axis(continuous: int, discrete_cells: int, points: int | None, is_python: bool) -> int:
    budget = (_PYTHON_CELLS if is_python else _COMPILED_CELLS) / discrete_cells
    count = points or min(max(round(budget ** (1 / max(continuous, 1))), _FEWEST_POINTS), _MOST_POINTS)
    digits = continuous * math.log10(count) + math.log10(discrete_cells)
    if digits > math.log10(MAX_CELLS) or continuous > MAX_CONTINUOUS_AXES:
        cells = f"{count**continuous * discrete_cells:,}" if digits < 30 else f"about 10^{digits:.0f}"
        raise InputError(
            f"A grid of {count} points on each of {continuous} parameters has {cells} cells; the most is "
            f"{MAX_CELLS:,} cells and {MAX_CONTINUOUS_AXES} continuous parameters.",
            "Use NUTS instead (--method nuts, or hyla.sample), whose cost grows slowly with the parameters.",
        )
    return count


class Layout:
    """What the user fixed about each axis, and the search for the rest."""

    def __init__(self, target: Target, limits: Mapping[str, Any], points: int | None) -> None:
        self.target = target
        free = [variable for variable in target.variables if variable.role == "parameter"]
        self.names = [name for variable in free for name in variable.column_names()]
        # Limits under a vector's name hold for each of its elements.
        members = {each.name: each.column_names() for each in free} | {name: [name] for name in self.names}
        self.discrete: dict[int, Axis] = {}
        self.ranges: dict[int, tuple[float, float]] = {}
        for given, value in limits.items():
            if given not in members:
                remedy = suggest(
                    given, members, f"The parameters are {', '.join(each.name for each in free)}."
                )
                raise InputError(f"There are limits for '{given}', which is not a parameter.", remedy)
            for name in members[given]:
                if isinstance(value, list | range | np.ndarray):
                    self.discrete[self.names.index(name)] = discrete_axis(name, value)
                else:
                    self.ranges[self.names.index(name)] = _range(name, value)
        values = {number: axis.points for number, axis in self.discrete.items()}
        cells = math.prod(map(len, values.values()))
        self.points = _points_per_axis(len(self.names) - len(values), cells, points, target.holds_gil)
        self.density = target.density("declared", gradient=False)
        # Tails are followed further where there are points to spare.
        negligible = 1e-7 if self.points >= 100 else 1e-4
        self.search = LimitSearch(
            Tabulator(self.density, forgiving=True), len(self.names), values, negligible
        )

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        """A point of positive density, with the user's axes inside their limits."""
        target = self.target
        if not (self.ranges or self.discrete):
            position = find_start(
                target, Evaluator(target.density("optimising", gradient=False)), init, random
            )
            return target.draws(position[None], None)[0, : len(self.names)]
        for _ in range(100):
            position = random.uniform(-2, 2, target.dimension)
            position = target.unconstrain(init, position) if isinstance(init, Mapping) else position
            point = target.draws(position[None], None)[0, : len(self.names)]
            for number, (lower, upper) in self.ranges.items():
                point[number] = random.uniform(lower, upper)
            for number, axis in self.discrete.items():
                point[number] = random.choice(axis.points)
            if self._value(point) > -np.inf:
                return point
        raise self.zero_everywhere()

    def _value(self, point: Floats) -> float:
        return self.search.tabulate(list(point[:, None])).item()

    def _peak_from(self, start: Floats) -> Floats:
        moved, point = self.search.continuous, start.copy()

        def objective(coordinates: Floats) -> tuple[float, Floats]:
            point[moved] = coordinates
            value = self._value(point)
            return value if value < np.inf else -np.inf, coordinates

        point[moved] = climb(with_differences(objective), start[moved], 200).position
        return point

    def found_box(self, init: Init, seed: int) -> Floats:
        random = np.random.default_rng(seed)
        peaks = [
            self._peak_from(self._start(init, random)) for _ in range(_STARTS * (1 + len(self.discrete)))
        ]
        floor = max(map(self._value, peaks)) - _LOW_PEAK
        boxes = np.array([self.search.box_around(peak) for peak in peaks if self._value(peak) > floor])
        try:
            return self.search.settle(np.stack([boxes[..., 0].min(0), boxes[..., 1].max(0)], 1))
        except Unbounded as unbounded:
            raise InputError(
                f"No limits hold the posterior: it does not die away {SIDES[unbounded.side]} in "
                f"'{self.names[unbounded.axis]}', or has an infinite peak.",
                "Give every parameter a proper prior, give limits for all, or use --method nuts.",
            ) from None

    def try_start(self, init: Init, seed: int) -> None:
        """Raise what `make_grid` would if the density is nowhere positive."""
        try:
            self._start(init, np.random.default_rng(seed))
        except InputError:
            make_grid(self, init, seed)

    def zero_everywhere(self) -> InputError:
        remedy = (
            "Check that the limits lie within the parameters' bounds, or give none and they will be found."
        )
        return InputError("The density is zero everywhere within the limits.", remedy)

    def with_tails(self, grid: Grid, box: Floats) -> Grid:
        """The grid, with the mass that the user's limits cut off."""
        edges = []
        for number in self.ranges:
            marginal = grid.marginal(number)
            edges += [(number, side) for side in (0, 1) if marginal[-side] > 1e-6 * marginal.max()]
        if not edges:
            return grid
        try:
            tails, total = self.search.mass_outside(box, self.search.settle(box))
        except Unbounded:
            unmeasured = [Tail(self.names[axis], SIDES[side], box[axis, side], None) for axis, side in edges]
            return replace(grid, tails=unmeasured, mass_outside=None)
        measured = [
            Tail(self.names[axis], SIDES[side], box[axis, side], float(tails[axis, side]))
            for axis in sorted(self.ranges)
            for side in (0, 1)
        ]
        return replace(grid, tails=measured, mass_outside=total)


def make_grid(layout: Layout, init: Init, seed: int) -> Grid:
    """A tuple among `limits` is a range, whose ends are points of the grid; a list is a discrete axis.

    A range that is found is cut into cells with a point in the middle of each, which keeps the sum accurate
    where the density is positive at a bound.
    """
    is_complete = len(layout.ranges) + len(layout.discrete) == len(layout.names)
    box = np.zeros((len(layout.names), 2)) if is_complete else layout.found_box(init, seed)
    axes = []
    for number, name in enumerate(layout.names):
        if number in layout.ranges:
            box[number] = lower, upper = layout.ranges[number]
            axes.append(Axis(name, np.linspace(lower, upper, layout.points)))
        else:
            axes.append(layout.discrete.get(number) or Axis(name, midpoints(box[number], layout.points)))

    tabulate = Tabulator(layout.density, forgiving=False)
    grid = Grid(tuple(axes), tabulate([axis.points for axis in axes]))
    if grid.log_density.max() == -np.inf:
        raise layout.zero_everywhere()
    if grid.log_density.max() == np.inf:
        point = grid.highest_point
        where = ", ".join(f"{name} = {value:g}" for name, value in zip(layout.names, point, strict=True))
        raise InputError(
            f"The density is infinite at {where}.", "Move the limits off that point, or give none."
        )
    return layout.with_tails(grid, box)
