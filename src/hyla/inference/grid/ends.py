"""The ends of a user's ranges, which may lie on the edge of the support."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.grid import Axis, Grid
from hyla.inference.grid.tabulate import Tabulator

# The support is probed this many cells beyond an end, which is halfway between a half cell and a whole one.
_BEYOND = 0.25
# A log density that changes by more than `_STEADY` between these distances, in cells, has no finite limit.
_NEAR, _NEARER, _STEADY = 1e-6, 1e-9, 0.01


def _is_bound(tabulate: Tabulator, grid: Grid, number: int, side: int) -> bool:
    axis, lattice = grid.axes[number], [each.points for each in grid.axes]
    lattice[number] = axis.points[[-side]] + (_BEYOND if side else -_BEYOND) * axis.width
    return bool(tabulate(lattice).max() == -np.inf)


def _with_ends_moved_inwards(axis: Axis, cells: float) -> Floats:
    points = axis.points.copy()
    distance = cells * max(axis.width, np.spacing(np.abs(points).max()) / _NEARER)
    points[[0, -1]] += min(distance, axis.width / 2) * np.array([1, -1])
    return points


def _limits_from_inside(
    tabulate: Tabulator, grid: Grid, ranges: Collection[int], cells: np.ndarray
) -> Floats:
    def values(distance: float) -> Floats:
        axes = tuple(
            replace(axis, points=_with_ends_moved_inwards(axis, distance)) if number in ranges else axis
            for number, axis in enumerate(grid.axes)
        )
        return tabulate.at_rows(replace(grid, axes=axes).points_at(cells))

    near, nearer = values(_NEAR), values(_NEARER)
    return np.select([nearer > near + _STEADY, nearer < near - _STEADY], [np.inf, -np.inf], nearer)


def with_ends(tabulate: Tabulator, grid: Grid, ranges: Collection[int]) -> Grid:
    """The grid with its bounds marked, and with the limit from inside where an end has no density.

    So the sum is the same whether a bound is open or closed, and 0 * log(0) counts as 0.
    """
    axes, is_end = list(grid.axes), np.zeros(grid.log_density.shape, bool)
    for number in ranges:
        lower, upper = (_is_bound(tabulate, grid, number, side) for side in (0, 1))
        axes[number] = replace(axes[number], bounds=(lower, upper))
        np.moveaxis(is_end, number, 0)[[0, -1]] = True
    values, blank = grid.log_density.copy(), np.flatnonzero(is_end & (grid.log_density == -np.inf))
    values.flat[blank] = _limits_from_inside(tabulate, grid, ranges, blank)
    return Grid(tuple(axes), values)
