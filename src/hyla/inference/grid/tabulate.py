"""A density at every point of a lattice."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import kernel
from hyla.core.target import BASE, TEMPERED, Density
from hyla.inference.native import call_density

# Points are made in batches, so that a large grid never holds all its coordinates at once.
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


def is_domain_error(error: BaseException) -> bool:
    """Whether Python's arithmetic raises this error where compiled code gives NaN or an infinity."""
    return type(error) in (ValueError, ZeroDivisionError, OverflowError)


class Tabulator:
    """`means_zero` tells whether an error at a point only means that the density is zero there."""

    def __init__(
        self, density: Density, means_zero: Callable[[BaseException, Floats], bool] = lambda *_: False
    ) -> None:
        self.density = density
        self.means_zero = means_zero
        self.workspace = density.new_workspace()

    def __call__(self, axes: Sequence[Floats]) -> Floats:
        shape = tuple(map(len, axes))
        values = np.empty(math.prod(shape))
        for done in range(0, len(values), _BATCH):
            indices = np.unravel_index(np.arange(done, min(done + _BATCH, len(values))), shape)
            points = np.stack([axis[index] for axis, index in zip(axes, indices, strict=True)], 1)
            values[done : done + _BATCH] = self.at_rows(points)
        return values.reshape(shape)

    def at(self, point: Floats) -> float:
        return self.at_rows(point[None]).item()

    def at_rows(self, points: Floats) -> Floats:
        density, points = self.density, np.ascontiguousarray(points, float)
        values, done = np.full(len(points), -np.inf), 0
        while done < len(points):
            with np.errstate(all="ignore"):
                status, row = _evaluate(
                    density.address, density.context, self.workspace, points[done:], values[done:]
                )
            if status:
                error = density.explain(status, self.workspace)
                if not self.means_zero(error, points[done + row]):
                    raise error
            done += row + 1
        return values
