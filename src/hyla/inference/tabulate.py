"""A density at every point of a lattice."""

import math
from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import kernel
from hyla.core.target import BASE, TEMPERED, Density
from hyla.inference.native import call_density

_BATCH = 1 << 14


@kernel
def _evaluate(
    address: int, context: int, workspace: Floats, points: Floats, values: Floats
) -> tuple[int, int]:
    """Gives the status and row of the first point that broke the program, or else zero and the count."""
    for row in range(len(points)):
        status = call_density(address, context, points[row], points[row], workspace)
        if status < 0:
            return status, row
        value = workspace[BASE] + workspace[TEMPERED]
        values[row] = -math.inf if status or math.isnan(value) else value
    return 0, len(points)


class Tabulator:
    """With `forgiving`, a domain error in a Python function only means that the density is zero there."""

    def __init__(self, density: Density, forgiving: bool = False) -> None:
        self.density = density
        self.forgiving = forgiving
        self.workspace = density.new_workspace()

    def __call__(self, axes: Sequence[Floats]) -> Floats:
        shape = tuple(map(len, axes))
        values, done = np.full(math.prod(shape), -np.inf), 0
        while done < len(values):
            indices = np.unravel_index(np.arange(done, min(done + _BATCH, len(values))), shape)
            points = np.stack(
                [axis[index] for axis, index in zip(axes, indices, strict=True)], 1, dtype=float
            )
            self._fill(points, values[done:])
            done += len(points)
        return values.reshape(shape)

    def _fill(self, points: Floats, values: Floats) -> None:
        density = self.density
        while len(points):
            with np.errstate(all="ignore"):
                status, row = _evaluate(density.address, density.context, self.workspace, points, values)
            if status:
                error = density.explain(status, self.workspace)
                if not (self.forgiving and type(error) in (ValueError, ZeroDivisionError, OverflowError)):
                    raise error
            points, values = points[row + 1 :], values[row + 1 :]
