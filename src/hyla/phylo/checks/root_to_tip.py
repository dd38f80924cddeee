"""The regression of distance from the root on date, at the root that fits best (Rambaut et al. 2016)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.tree import Tree

# The robust fit leaves out this share of the tips, and settles in a few steps (Rousseeuw and Van Driessen
# 2006).
_TRIMMED, _CONCENTRATION_STEPS = 0.15, 4
# The variance that a strict clock implies counts for this many tips, which steadies the tests where there are
# few.
_WEIGHT_OF_POISSON = 3


@dataclass(frozen=True)
class Line:
    """`distances` are those of all tips from its root, in substitutions. The rest is of the fitted tips."""

    distances: Floats
    is_fitted: NDArray[np.bool_]
    centre: tuple[float, float]  # These are the mean time and the mean distance.
    slope: float
    squares: float  # This is the sum of the squared residuals.

    @property
    def degrees(self) -> int:
        """The degrees of freedom, of which the line and the root take three."""
        return max(int(self.is_fitted.sum()) - 3, 0) + _WEIGHT_OF_POISSON

    @property
    def sd(self) -> float:
        """The SD of the residuals. Tips share about half of their way to the root, and half its variance."""
        return math.sqrt((self.squares + _WEIGHT_OF_POISSON * max(self.centre[1] / 2, 1)) / self.degrees)

    def at(self, times: Floats) -> Floats:
        return self.centre[1] + self.slope * (times - self.centre[0])

    def errors_of(self, apart: Floats) -> Floats:
        """The SDs of the distances of new tips, each `apart` substitutions from the nearest fitted one.

        Those substitutions are the tip's own, and vary as much as the fitted tips' do, or as a Poisson count.
        """
        return np.sqrt(self.sd**2 + apart * max(self.sd**2 / max(self.centre[1] / 2, 1), 1))


class Rootings:
    """Every way to root a tree: on the branch above any node, at any point of it."""

    def __init__(self, tree: Tree) -> None:
        tips, order = len(tree.taxa), tree.postorder()[:-1]
        is_below = np.eye(len(tree.parents), tips, dtype=bool)
        for node in order:
            is_below[tree.parents[node]] |= is_below[node]
        # As the root moves up a branch, the tips below it get further away and the others nearer.
        signs, distances = np.where(is_below, 1.0, -1.0), np.empty(is_below.shape)
        distances[tree.root] = tree.lengths @ is_below
        for node in reversed(order):
            distances[node] = distances[tree.parents[node]] - tree.lengths[node] * signs[node]
        self._distances, self._signs, self._lengths = distances[order], signs[order], tree.lengths[order]

    @np.errstate(all="ignore")
    def _fits(self, times: Floats, is_fitted: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """For each branch, the distances from its best root, and the residuals. No line falls with time."""

        def centred(values: Floats) -> Floats:
            return values - (values * is_fitted).sum(-1, keepdims=True) / is_fitted.sum(-1, keepdims=True)

        def slopes(values: Floats, along: Floats) -> Floats:
            weighted = is_fitted * along
            products, squares = ((weighted * each).sum(-1, keepdims=True) for each in (values, along))
            return np.where(squares > 1e-9, products / squares, 0)

        times, signs, distances = centred(times), centred(self._signs), centred(self._distances)
        free_signs = signs - slopes(signs, times) * times
        rises = np.clip(-slopes(distances, free_signs), 0, self._lengths[:, None])
        level = np.clip(-slopes(distances, signs), 0, self._lengths[:, None])
        rates = slopes(distances + rises * signs, times)
        rises = np.where(rates > 0, rises, level)
        return self._distances + rises * self._signs, distances + rises * signs - np.maximum(rates, 0) * times

    def line(self, times: Floats, is_fitted: NDArray[np.bool_]) -> Line:
        """The line of least squares. Times that are all equal give the best level line."""
        distances, residuals = self._fits(times, is_fitted)
        squares = (residuals**2 * is_fitted).sum(1)
        best, own = distances[squares.argmin()], times[is_fitted] - times[is_fitted].mean()
        spread = max(float(own @ own), 1e-300)
        centre = float(times[is_fitted].mean()), float(best[is_fitted].mean())
        slope = max(float(own @ best[is_fitted]) / spread, 0)
        return Line(best, is_fitted, centre, slope, float(squares.min()))

    def consistent_tips(self, times: Floats, is_usable: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The majority that lie nearest to some line, so that a few wrong dates cannot draw it to them."""
        count = is_usable.sum() - math.ceil(_TRIMMED * is_usable.sum())
        misfits = np.abs(times - np.median(times[is_usable]))
        for _ in range(_CONCENTRATION_STEPS):
            is_fitted = np.where(is_usable, misfits, np.inf).argsort(kind="stable").argsort() < count
            misfits = np.abs(self._fits(times, is_fitted)[1])
        return np.broadcast_to(is_fitted, misfits.shape)[(misfits**2 * is_fitted).sum(1).argmin()]
