"""Charts as compact JSON for the page's script."""

import base64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyla.report.chart import Chart, Mark, Scale

_MISSING = 65535  # The largest 16-bit number stands for a missing value.
_SHORT = 8  # Packing so few values would save nothing.


def packed(values: ArrayLike, limits: tuple[float, float] | None = None) -> Any:
    """A short list as it is, and an even one by its ends. Others take 16 bits a value, which no eye resolves.

    What lies far beyond the `limits` is moved nearer, so that it does not use up the bits.
    """
    numbers = np.asarray(values, float).ravel()
    if limits:
        reach = limits[1] - limits[0]
        numbers = numbers.clip(limits[0] - reach, limits[1] + reach)
    is_known = np.abs(numbers) < 1e300
    if len(numbers) <= _SHORT or not is_known.any():
        return [float(f"{x:.12g}") if known else None for x, known in zip(numbers, is_known, strict=True)]
    low, high = float(numbers[is_known].min()), float(numbers[is_known].max())
    if np.abs(numbers - np.linspace(low, high, len(numbers))).max() <= 1e-6 * (high - low):
        return {"low": low, "high": high, "count": len(numbers)}
    levels = np.where(is_known, (numbers - low) / (high - low or 1) * (_MISSING - 1), _MISSING)
    bits = base64.b64encode(levels.round().astype("<u2").tobytes()).decode()
    return {"low": low, "high": high, "bits": bits}


def _scale(scale: Scale, limits: tuple[float, float]) -> dict[str, Any]:
    ticks = None if scale.ticks is None else [(float(place), text) for place, text in scale.ticks.items()]
    return {"label": scale.label, "limits": list(map(float, limits)), "ticks": ticks}


def _mark(
    mark: Mark, x: tuple[float, float] | None = None, y: tuple[float, float] | None = None
) -> dict[str, Any]:
    found = {"kind": mark.kind, "x": packed(mark.x, x), "y": packed(mark.y, y), "colour": mark.colour}
    found |= {"base": packed(mark.base, y)} if np.any(mark.base) else {}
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
