"""The estimates of several quantities, one above another."""

from collections.abc import Sequence

import numpy as np

from hyla.core.errors import InputError, check_probability
from hyla.posterior.presentation import percent
from hyla.report.chart import GREY, LIGHT_BLUE, Chart, Mark, Scale, padded, segments
from hyla.report.quantities import Quantity

_MOST_QUANTITIES = 200


def intervals(shown: Sequence[Quantity], prob: float, inner: float) -> Chart:
    check_probability(prob)
    check_probability(inner)
    if len(shown) > _MOST_QUANTITIES:
        cause = f"A figure of {len(shown):,} intervals could not be read."
        raise InputError(cause, f"Name at most {_MOST_QUANTITIES}.")
    inner = min(inner, prob)
    levels = np.array([1 - prob, 1 - inner, 1, 1 + inner, 1 + prob]) / 2
    ends = [np.quantile(each.finite, levels) if len(each.finite) else levels * np.nan for each in shown]
    lower, first, median, third, upper = np.transpose(ends)
    heights = -np.arange(len(shown), dtype=float)
    limits, rows = (heights[-1] - 0.6, 0.6), segments(heights, heights)
    left, right = padded([lower, upper])
    marks = [
        # Zero is marked if it lies near enough to matter.
        *([Mark("rule", [0, 0], limits, colour=GREY)] if abs(left + right) < 3 * (right - left) else []),
        Mark("line", segments(lower, upper), rows, colour=LIGHT_BLUE),
        Mark("beam", segments(first, third), rows, colour=LIGHT_BLUE),
        Mark("points", median, heights),
    ]
    names = dict(zip(heights.tolist(), (each.name for each in shown), strict=True))
    note = f"medians, with {percent(inner)} and {percent(prob)} intervals"
    return Chart("", marks, Scale(), Scale("", limits, names), note, aspect=0.1 + 0.045 * len(shown))
