"""P-splines (Eilers and Marx 1996): B-splines on even knots, with a penalty on differences."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.splines import b_splines, linear_beyond
from hyla.formula.terms.bases.base import Choices, Penalised, Splines, Stored

_MARGIN = 0.001  # As in mgcv, the splines reach past the values by this share of their range.


class PSplines(Splines):
    """`m` gives one less than the degree, and then the order of the differences."""

    takes = ("knots", "m")

    def make(self, points: Floats, choices: Choices) -> Penalised:
        size, (order, differences, *_) = choices.size, [*choices.orders, *choices.orders, 2, 2]
        low, high = choices.knots if len(choices.knots) == 2 else (points.min(), points.max())
        if len(choices.knots) not in (0, 2) or points.min() < low or points.max() > high:
            raise InputError(
                "The knots of a P-spline must be the two ends of its range.",
                "Give two that hold every value.",
            )
        if len(choices.orders) > 2 or not (0 <= order <= size - 2 and 1 <= differences < size):
            raise InputError(
                f"A P-spline with k = {size} cannot have these orders.", "Give a greater k, or a smaller m."
            )
        degree, margin = order + 1, _MARGIN * (high - low)
        knots = low - margin + (high - low + 2 * margin) / (size - degree) * np.arange(-degree, size + 1)
        steps = np.diff(np.eye(size), differences, axis=0)
        return Penalised({"knots": knots, "degree": degree}, steps.T @ steps, size - differences)

    def own_columns(self, points: Floats, stored: Stored) -> Floats:
        knots, degree = stored["knots"], int(stored["degree"])
        return linear_beyond(b_splines(knots, degree), points[:, 0], knots[degree], knots[-degree - 1])
