"""A chart of what a regression predicts along one predictor, with the data behind it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.report.chart import GREY, Chart, Mark, Scale, padded

_MOST_DOTS, _MOST_BINS, _FEWEST_IN_A_BIN = 2000, 12, 15
# In this order the colours run from cold to warm, so that ordered categories can be read off them.
_RAMP = (6, 0, 5, 2, 4, 1, 3)


class Seen(NamedTuple):
    """Some rows of the data. A level's `x` is its position, from 0."""

    x: Floats
    y: Floats


class Line(NamedTuple):
    label: str
    band: Floats  # Its rows are the medians, and the lower and upper ends of the intervals.
    seen: Seen | None = None


def ramp(count: int) -> list[int]:
    if count > len(_RAMP):
        return list(range(count))
    return [
        _RAMP[place]
        for place in np.linspace(1 if count < 6 else 0, max(5, count - 1), count).round().astype(int)
    ]


def shares(seen: Seen) -> Seen:
    """The mean of a response of 0 or 1, at each value of the predictor or in bins of it."""
    values, bins = np.unique(seen.x, return_inverse=True)
    if len(values) > _MOST_BINS:
        count = min(max(len(seen.x) // _FEWEST_IN_A_BIN, 2), _MOST_BINS)
        edges = np.quantile(seen.x, np.linspace(0, 1, count + 1)[1:-1])
        bins = np.unique(edges.searchsorted(seen.x), return_inverse=True)[1]
    return Seen(*(np.bincount(bins, each) / np.bincount(bins) for each in seen))


def _dots(seen: Seen, colour: int, offset: float, jitter: float, most: int) -> Mark:
    x, y = (each[:: math.ceil(len(each) / most) or 1] for each in seen)
    is_tied = len(np.unique(x)) < len(x)
    return Mark(
        "dots", x + offset + is_tied * jitter * np.random.default_rng(0).uniform(-1, 1, len(x)), y, 0, colour
    )


def _limits(bands: Floats, y: Floats) -> tuple[tuple[float, float], str]:
    """The vertical range, and a note. A few far values are left out if they would flatten the effect."""
    whole = padded([*bands.ravel(), *y])
    low, high = padded([*bands.ravel(), *(np.quantile(y, [0.03, 0.97]) if len(y) else ())])
    if high - low > (whole[1] - whole[0]) / 2:
        return whole, ""
    return (low, high), f"{np.mean((y < low) | (y > high)):.1%} of the data lie beyond"


def effect(
    title: str,
    name: str,
    response: str,
    x: Sequence[str] | Floats,
    lines: Sequence[Line],
    others: Seen | None,
    colours: Sequence[int],
) -> Chart:
    """The lines run along numbers or stand at labelled levels. `others` are data that belong to no line."""
    is_curve, width = isinstance(x, np.ndarray), 0.7 / len(lines)
    dots, marks = [_dots(others, GREY, 0, 0 if is_curve else 0.3, _MOST_DOTS)] if others else [], []
    for number, ((label, (middle, lower, upper), seen), colour) in enumerate(
        zip(lines, colours, strict=True)
    ):
        offset = 0 if is_curve else width * (number + 0.5) - 0.35
        if seen:
            # A lone dot stands beside its interval, which would hide it.
            beside = 0 if is_curve or len(seen.x) > len(x) else min(width / 3, 0.08)
            dots.append(
                _dots(
                    seen, colour, offset + beside, 0 if is_curve else width / 3, _MOST_DOTS // len(lines) + 1
                )
            )
        if isinstance(x, np.ndarray):
            marks += [Mark("area", x, upper, lower, colour), Mark("line", x, middle, 0, colour, label)]
        else:
            places = np.arange(len(x)) + offset
            marks += [
                Mark("stems", places, upper, lower, colour),
                Mark("points", places, middle, 0, colour, label),
            ]
    across = Scale(name) if is_curve else Scale(name, (-0.5, len(x) - 0.5), dict(enumerate(map(str, x))))
    limits, note = _limits(
        np.array([line.band for line in lines]), np.concatenate([[], *(each.y for each in dots)])
    )
    return Chart(title, [*dots, *marks], across, Scale(response, limits), note, aspect=0.7)
