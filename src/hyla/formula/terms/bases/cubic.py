"""Cubic regression splines, whose coefficients are their values at the knots: `cr`, and the cyclic `cc`."""

from importlib import import_module
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.splines import linear_beyond
from hyla.formula.terms.bases.base import Choices, Penalised, Splines, Stored


class Cubic(Splines):
    """It is straight beyond its knots."""

    def _spline(self, knots: Floats) -> Any:
        return import_module("scipy.interpolate").CubicSpline(knots, np.eye(len(knots)), bc_type="natural")

    def _knots(self, x: Floats, choices: Choices) -> Floats:
        if len(choices.knots) not in (0, choices.size):
            cause = f"A smooth with k = {choices.size} is given {len(choices.knots)} knots."
            raise InputError(
                cause, "Give one knot for each basis function, or for a cyclic smooth its two ends."
            )
        return (
            np.array(choices.knots)
            if choices.knots
            else np.quantile(np.unique(x), np.linspace(0, 1, choices.size))
        )

    def make(self, points: Floats, choices: Choices) -> Penalised:
        """The penalty is the integral of the squared curvature, which is linear between the knots."""
        knots = self._knots(points[:, 0], choices)
        curvatures, widths = self._spline(knots)(knots, 2), np.diff(knots)[:, None]
        middles, changes = (curvatures[1:] + curvatures[:-1]) / 2, np.diff(curvatures, axis=0)
        penalty = middles.T @ (widths * middles) + changes.T @ (widths * changes) / 12
        return Penalised({"knots": knots}, penalty, len(knots) - 2)

    def own_columns(self, points: Floats, stored: Stored) -> Floats:
        knots = np.array(stored["knots"])
        return linear_beyond(self._spline(knots), points[:, 0], knots[0], knots[-1])


class Cyclic(Cubic):
    """Its period runs from the first knot to the last, which are the least and greatest values by default."""

    def fewest(self, dimensions: int) -> int:
        return 4

    def _spline(self, knots: Floats) -> Any:
        values = np.eye(len(knots) - 1)[[*range(len(knots) - 1), 0]]
        return import_module("scipy.interpolate").CubicSpline(knots, values, bc_type="periodic")

    def _knots(self, x: Floats, choices: Choices) -> Floats:
        if len(choices.knots) != 2:
            return super()._knots(x, choices)
        if x.min() < choices.knots[0] or x.max() > choices.knots[1]:
            cause = f"The values from {x.min():g} to {x.max():g} go beyond the period of their cyclic smooth."
            raise InputError(cause, "Give knots that hold them all, or wrap the values with %%.")
        return super()._knots(np.append(x, choices.knots), choices._replace(knots=()))

    def own_columns(self, points: Floats, stored: Stored) -> Floats:
        return np.asarray(self._spline(np.array(stored["knots"]))(points[:, 0]))
