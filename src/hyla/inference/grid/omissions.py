"""What a grid leaves out: mass beyond its limits, and peaks between its points."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.grid import Grid, Tail
from hyla.inference.grid.limits import SIDES, LimitSearch, Unbounded

_DRAWN_STARTS = 8
# The core of a peak is where the density is over this share of its top. One with less mass does no harm.
_CORE_HEIGHT, _CORE_MASS = 0.1, 1e-3


def _occupied_ends(grid: Grid, ranges: Collection[int]) -> list[tuple[int, int]]:
    marginals = {number: grid.marginal(number) for number in ranges}
    return [
        (number, side)
        for number, marginal in marginals.items()
        for side in (0, 1)
        if marginal[-side] > 1e-6 * marginal.max()
    ]


def starts_on(grid: Grid, ranges: Collection[int], random: np.random.Generator) -> list[Floats]:
    """Points that lead up to the peaks within the grid, and to those whose slopes cross its ends."""
    cells = random.choice(grid.mass.size, _DRAWN_STARTS, p=grid.mass.ravel())
    starts = [grid.highest_point, *grid.points_at(cells)]
    for number, side in _occupied_ends(grid, ranges):
        axes = list(grid.axes)
        axes[number] = replace(axes[number], points=axes[number].points[[-side]])
        starts.append(Grid(tuple(axes), grid.log_density.take([-side], number)).highest_point)
    return starts


def _unresolved(search: LimitSearch, grid: Grid, peaks: Sequence[Floats]) -> tuple[str, ...]:
    """The axes along which a peak that matters spans under two cells, so that the grid may not show it."""
    narrow: set[int] = set()
    cores: list[Floats] = []
    for peak in peaks:
        if any(search.holds(core, peak) for core in cores):
            continue
        cores.append(core := search.box_around(peak, _CORE_HEIGHT))
        axes = {number for number in search.continuous if np.ptp(core[number]) < 2 * grid.axes[number].width}
        if axes - narrow and search.log_mass(core) > grid.log_integral + np.log(_CORE_MASS):
            narrow |= axes
    return tuple(grid.axes[number].name for number in sorted(narrow))


def with_omissions(
    search: LimitSearch, grid: Grid, box: Floats, ranges: Collection[int], peaks: Sequence[Floats]
) -> Grid:
    """The grid with its omissions marked. `box` has its limits, and the user gave those of `ranges`."""
    inside = [peak for peak in peaks if search.holds(box, peak)]
    grid = replace(grid, unresolved=_unresolved(search, grid, inside))
    passed = [
        (number, 1 if peak[number] > box[number, 1] else 0)
        for peak in peaks
        for number in ranges
        if not box[number, 0] <= peak[number] <= box[number, 1]
    ]
    ends = sorted({*_occupied_ends(grid, ranges), *passed})
    if not ends:
        return grid

    def tail(number: int, side: int, mass: float | None) -> Tail:
        return Tail(grid.axes[number].name, SIDES[side], float(box[number, side]), mass)

    try:
        masses, total = search.mass_outside(box, search.regions(peaks))
    except Unbounded:
        open_ends = [(number, side) for number, side in ends if not grid.axes[number].bounds[side]]
        return replace(grid, tails=[tail(*end, None) for end in open_ends or ends], mass_outside=None)
    tails = [tail(number, side, float(masses[number, side])) for number in ranges for side in (0, 1)]
    return replace(grid, tails=tails, mass_outside=total)
