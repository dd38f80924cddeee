"""Finding the boxes that hold a posterior, and measuring what a given box leaves out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.grid.tabulate import Tabulator

SIDES = ("below", "above")

_MOST_ROUNDS = 60
# For each number of continuous axes, these give the points on an axis of a trial grid, and the Gauss-Legendre
# nodes in each piece of an axis. They fall with the number, to keep a trial grid under 60,000 cells.
_TRIAL_POINTS = {1: 201, 2: 41, 3: 21, 4: 13, 5: 9}
_NODES = {1: 64, 2: 32, 3: 16, 4: 8, 5: 5}


class Unbounded(Exception):
    """The density does not die away on this side of this axis."""

    def __init__(self, axis: int, side: int) -> None:
        self.axis, self.side = axis, side


def midpoints(limits: Floats, count: int) -> Floats:
    lower, upper = limits
    return lower + (np.arange(count) + 0.5) * (upper - lower) / count


def hull(boxes: Iterable[Floats]) -> Floats:
    stacked = np.array(list(boxes))
    return np.stack([stacked[..., 0].min(0), stacked[..., 1].max(0)], 1)


def _marginal(mass: Floats, axis: int) -> Floats:
    return np.moveaxis(mass, axis, 0).reshape(mass.shape[axis], -1).sum(1)


@dataclass
class LimitSearch:
    """A box has a row of lower and upper limits for each axis; those of `discrete` axes are unused."""

    tabulate: Tabulator
    dimension: int
    discrete: Mapping[int, Floats]
    negligible: float  # A marginal density below this share of its peak is left out.

    @property
    def continuous(self) -> list[int]:
        return [axis for axis in range(self.dimension) if axis not in self.discrete]

    def _overlap(self, one: Floats, other: Floats) -> bool:
        return bool(((one[:, 0] <= other[:, 1]) & (other[:, 0] <= one[:, 1]))[self.continuous].all())

    def holds(self, box: Floats, point: Floats) -> bool:
        return self._overlap(box, np.stack([point, point], 1))

    def box_around(self, peak: Floats, share: float) -> Floats:
        """Along each axis, as far from the peak as the density takes to fall to this share of it."""
        floor = self.tabulate.at(peak) + np.log(share)
        box = np.stack([peak, peak], 1)
        for axis in self.continuous:
            for side, sign in enumerate((-1, 1)):
                probe = peak.copy()
                for distance in 1e-9 * max(abs(peak[axis]), 1e-3) * 2.0 ** np.arange(100):
                    probe[axis] = box[axis, side] = peak[axis] + sign * distance
                    if self.tabulate.at(probe) < floor:
                        break
        return box

    def _edge_of_support(self, axes: Sequence[Floats], axis: int, inside: float, outside: float) -> float:
        for _ in range(50):
            middle = (inside + outside) / 2
            face = self.tabulate([*axes[:axis], np.array([middle]), *axes[axis + 1 :]])
            inside, outside = (middle, outside) if face.max() > -np.inf else (inside, middle)
        return inside

    def _trial_axes(self, box: Floats) -> list[Floats]:
        count = _TRIAL_POINTS[len(self.continuous)]
        return [self.discrete.get(axis, midpoints(box[axis], count)) for axis in range(self.dimension)]

    def settle(self, box: Floats) -> Floats:
        """Widen the sides that hold mass and trim those that do not, on coarse grids, until none moves."""
        box, count = box.copy(), _TRIAL_POINTS[len(self.continuous)]
        is_bound = np.zeros(box.shape, bool)
        widened = (self.continuous[0], 1)
        for _ in range(_MOST_ROUNDS):
            axes = self._trial_axes(box)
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

    def trimmed(self, box: Floats) -> Floats:
        """A settled box without its margins, which would cost a grid of few points much of its fineness."""
        box, axes = box.copy(), self._trial_axes(box)
        values = self.tabulate(axes)
        mass = np.exp(values - values.max())
        for axis in self.continuous:
            marginal = _marginal(mass, axis)
            floor = self.negligible * marginal.max()
            held = np.flatnonzero(marginal > floor)
            for side, pair in enumerate([[held[0] - 1, held[0]], [held[-1] + 1, held[-1]]]):
                if 0 <= pair[0] < len(marginal) and marginal[pair[0]] > 0:
                    box[axis, side] = np.interp(np.log(floor), np.log(marginal[pair]), axes[axis][pair])
        return box

    def regions(self, peaks: Iterable[Floats]) -> list[Floats]:
        """Settled boxes that hold the peaks and do not overlap. Those of negligible mass are left out."""
        boxes: list[Floats] = []
        for peak in peaks:
            if not any(self.holds(box, peak) for box in boxes):
                new = self.settle(self.box_around(peak, self.negligible))
                while met := [box for box in boxes if self._overlap(box, new)]:
                    boxes, new = [box for box in boxes if not self._overlap(box, new)], hull([new, *met])
                boxes.append(new)
        if len(boxes) == 1:
            return boxes
        logs = np.array([self.log_mass(box) for box in boxes])
        return [boxes[number] for number in np.flatnonzero(logs >= logs.max() + np.log(self.negligible))]

    def _quadrature(self, box: Floats, cuts: Floats) -> tuple[list[Floats], Floats]:
        """Nodes along each axis, in pieces that end at `cuts`, and the log of the mass at each."""
        nodes, weights = np.polynomial.legendre.leggauss(_NODES[len(self.continuous)])
        axes, widths = [], []
        for axis in range(self.dimension):
            if axis in self.discrete:
                axes.append(self.discrete[axis])
                widths.append(np.ones(len(axes[-1])))
            else:
                ends = np.unique([*box[axis], *np.clip(cuts[axis], *box[axis])])
                halves = np.diff(ends)[:, None] / 2
                axes.append((ends[:-1, None] + halves * (nodes + 1)).ravel())
                widths.append((halves * weights).ravel())
        return axes, self.tabulate(axes) + sum(map(np.log, np.ix_(*widths)))

    def log_mass(self, box: Floats) -> float:
        return float(np.logaddexp.reduce(self._quadrature(box, box)[1], axis=None))

    def mass_outside(self, given: Floats, regions: Sequence[Floats]) -> tuple[Floats, float]:
        """The share of the mass in `regions` that lies beyond each limit of `given`, and beyond any."""
        parts = [self._quadrature(region, given) for region in regions]
        top = max(logs.max() for _, logs in parts)
        tails, whole, kept = np.zeros(given.shape), 0.0, 0.0
        for axes, logs in parts:
            mass = inside = np.exp(logs - top)
            for axis in self.continuous:
                below, above = axes[axis] < given[axis, 0], axes[axis] > given[axis, 1]
                tails[axis] += _marginal(mass, axis) @ below, _marginal(mass, axis) @ above
                inside = inside.compress(~below & ~above, axis)
            whole, kept = whole + float(mass.sum()), kept + float(inside.sum())
        return tails / whole, max(1 - kept / whole, 0.0)
