"""Finding the box that holds a posterior, and measuring what a given box leaves out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.tabulate import Tabulator

SIDES = ("below", "above")

_MOST_ROUNDS = 60
# By the number of continuous axes: points of a trial grid, and Gauss-Legendre nodes in each piece of an axis.
_TRIAL_POINTS = {1: 201, 2: 41, 3: 21, 4: 13, 5: 9}
_NODES = {1: 64, 2: 32, 3: 16, 4: 8, 5: 5}


class Unbounded(Exception):
    """The density does not die away on this side of this axis."""

    def __init__(self, axis: int, side: int) -> None:
        self.axis, self.side = axis, side


def midpoints(limits: Floats, count: int) -> Floats:
    lower, upper = limits
    return lower + (np.arange(count) + 0.5) * (upper - lower) / count


def _marginal(mass: Floats, axis: int) -> Floats:
    return np.moveaxis(mass, axis, 0).reshape(mass.shape[axis], -1).sum(1)


@dataclass
class LimitSearch:
    """A box has a row of lower and upper limits for each axis; those of `discrete` axes are unused."""

    tabulate: Tabulator
    dimension: int
    discrete: Mapping[int, Floats]
    negligible: float  # a marginal density below this share of its peak

    @property
    def continuous(self) -> list[int]:
        return [axis for axis in range(self.dimension) if axis not in self.discrete]

    def _value(self, point: Floats) -> float:
        return self.tabulate(list(point[:, None])).item()

    def box_around(self, peak: Floats) -> Floats:
        """A first box: along each axis, as far from the peak as the density takes to fall away."""
        floor = self._value(peak) + np.log(self.negligible)
        box = np.stack([peak, peak], 1)
        for axis in self.continuous:
            for side, sign in enumerate((-1, 1)):
                probe = peak.copy()
                for distance in 1e-9 * max(abs(peak[axis]), 1e-3) * 2.0 ** np.arange(100):
                    probe[axis] = box[axis, side] = peak[axis] + sign * distance
                    if self._value(probe) < floor:
                        break
        return box

    def _edge_of_support(self, axes: Sequence[Floats], axis: int, inside: float, outside: float) -> float:
        for _ in range(50):
            middle = (inside + outside) / 2
            face = self.tabulate([*axes[:axis], np.array([middle]), *axes[axis + 1 :]])
            inside, outside = (middle, outside) if face.max() > -np.inf else (inside, middle)
        return inside

    def settle(self, box: Floats) -> Floats:
        """Widen the sides that hold mass and trim those that do not, on coarse grids, until none moves."""
        box, count = box.copy(), _TRIAL_POINTS[len(self.continuous)]
        is_bound = np.zeros(box.shape, bool)
        widened = (self.continuous[0], 1)
        for _ in range(_MOST_ROUNDS):
            axes = [self.discrete.get(axis, midpoints(box[axis], count)) for axis in range(self.dimension)]
            values = self.tabulate(axes)
            if not np.isfinite(values.max()):
                break
            mass, is_settled = np.exp(values - values.max()), True
            for axis in self.continuous:
                marginal, width = _marginal(mass, axis), box[axis, 1] - box[axis, 0]
                held = np.flatnonzero(marginal > self.negligible * marginal.max())
                for side, (last, beyond) in enumerate([(held[0], held[0] - 1), (held[-1], held[-1] + 1)]):
                    if not 0 <= beyond < count:
                        if not is_bound[axis, side]:
                            box[axis, side] += width if side else -width
                            widened, is_settled = (axis, side), False
                        continue
                    is_bound[axis, side] = values.take(beyond, axis).max() == -np.inf
                    if is_bound[axis, side]:
                        box[axis, side] = self._edge_of_support(axes, axis, *axes[axis][[last, beyond]])
                    else:
                        box[axis, side] = axes[axis][beyond] + (width if side else -width) / count
                is_settled &= box[axis, 1] - box[axis, 0] > width / 2
            if is_settled:
                return box
        raise Unbounded(*widened)

    def mass_outside(self, given: Floats, whole: Floats) -> tuple[Floats, float]:
        """The share of the mass in `whole` that lies beyond each limit of `given`, and beyond any."""
        nodes, weights = np.polynomial.legendre.leggauss(_NODES[len(self.continuous)])
        axes, widths = [], []
        for axis in range(self.dimension):
            if axis in self.discrete:
                axes.append(self.discrete[axis])
                widths.append(np.ones(len(axes[-1])))
            else:
                cuts = np.unique([*whole[axis], *np.clip(given[axis], *whole[axis])])
                halves = np.diff(cuts)[:, None] / 2
                axes.append((cuts[:-1, None] + halves * (nodes + 1)).ravel())
                widths.append((halves * weights).ravel())
        values = self.tabulate(axes)
        mass = np.exp(values - values.max())
        for width in np.meshgrid(*widths, indexing="ij", sparse=True):
            mass *= width
        mass /= mass.sum()

        tails, inside = np.zeros(given.shape), mass
        for axis in self.continuous:
            below, above = axes[axis] < given[axis, 0], axes[axis] > given[axis, 1]
            tails[axis] = _marginal(mass, axis) @ below, _marginal(mass, axis) @ above
            inside = inside.compress(~below & ~above, axis)
        return tails, max(1 - float(inside.sum()), 0.0)
