"""Charts as compact JSON for the page's script."""

import base64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyla.report.chart import Chart, Mark, Scale

_MISSING = 65535  # The largest 16-bit number stands for a missing value.
_SHORT = 8  # Packing so few values would save nothing.
_LARGEST = 1e300  # A larger value counts as missing.
_EVEN = 1e-6  # Values count as evenly spaced to within this share of their range.


def packed(values: ArrayLike, limits: tuple[float, float] | None = None) -> Any:
    """A short list as it is, and an even one by its ends. Others take 16 bits a value, which no eye resolves.

    What lies far beyond the `limits` is moved nearer, so that it does not use up the bits.
    """
    numbers = np.asarray(values, float).ravel()
    if limits:
        reach = limits[1] - limits[0]
        numbers = np.minimum(np.maximum(numbers, limits[0] - reach), limits[1] + reach)
    count, is_known = len(numbers), np.abs(numbers) < _LARGEST
    if count <= _SHORT or not len(known := numbers[is_known]):
        return [float(f"{x:.12g}") if abs(x) < _LARGEST else None for x in numbers.tolist()]
    low, high = float(known.min()), float(known.max())
    shares = (numbers - low) / (high - low or 1)
    step = 1 / (count - 1) if high > low else 0
    if abs(shares[0]) <= _EVEN and np.abs(shares - step * np.arange(count)).max() <= _EVEN:
        return {"low": low, "high": high, "count": count}
    levels = np.rint(shares * (_MISSING - 1))
    levels[~is_known] = _MISSING
    return {"low": low, "high": high, "bits": base64.b64encode(levels.astype("<u2").tobytes()).decode()}


def _scale(scale: Scale, limits: tuple[float, float]) -> dict[str, Any]:
    ticks = None if scale.ticks is None else [(float(place), text) for place, text in scale.ticks.items()]
    return {"label": scale.label, "limits": list(map(float, limits)), "ticks": ticks}


def _mark(
    mark: Mark, x: tuple[float, float] | None = None, y: tuple[float, float] | None = None
) -> dict[str, Any]:
    found = {"kind": mark.kind, "x": packed(mark.x, x), "y": packed(mark.y, y), "colour": mark.colour}
    found |= {"base": packed(mark.base, y)} if np.count_nonzero(mark.base) else {}
    return found | {name: value for name, value in (("label", mark.label), ("names", mark.names)) if value}


def packed_chart(chart: Chart) -> dict[str, Any]:
    x, y = chart.x_limits, chart.y_limits
    return {
        "title": chart.title,
        "note": chart.note,
        "aspect": chart.aspect,
        "x": _scale(chart.x, x),
        "y": _scale(chart.y, y),
        "marks": [_mark(mark, x, y) for mark in chart.marks],
        "margins": list(map(_mark, chart.margins)),
    }
