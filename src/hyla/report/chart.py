"""A chart as plain data. Matplotlib draws it for papers, and the report's script for the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyla.core.arrays import Floats

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#8c6d31")
BLUE, RED, LIGHT_BLUE, GREY = 0, 1, 5, -1


@dataclass(frozen=True, eq=False)
class Mark:
    """One thing that is drawn on a chart. NaN breaks a line. The kinds are drawn as follows.

    line, thread (a thin line), beam (a thick one) and rule (a dashed one): through `x` and `y`.
    points and dots (faint ones): at `x` and `y`.
    area: between `base` and `y`.    stems: from `base` up to `y` at each `x`.
    bars: from `base` up to `y`, between the edges `x`.    span: the whole height, between two `x`.
    shape: closed rings, filled.
    """

    kind: Literal[
        "line", "thread", "beam", "rule", "points", "dots", "area", "stems", "bars", "span", "shape"
    ]
    x: ArrayLike
    y: ArrayLike = ()
    base: ArrayLike = 0.0
    colour: int = BLUE
    label: str = ""  # It is shown in the legend.
    names: Sequence[str] = ()  # Each point's name is shown when it is pointed at.


def segments(starts: Floats, ends: Floats) -> Floats:
    """One coordinate of separate strokes, as that of a line with breaks."""
    return np.column_stack([starts, ends, np.full(len(starts), np.nan)]).ravel()


def flagged_points(x: Floats, y: Floats, names: Sequence[str], is_flagged: NDArray[np.bool_]) -> list[Mark]:
    """Named points, of which the flagged ones are red."""
    groups = (~is_flagged, BLUE), (is_flagged, RED)
    return [
        Mark("points", x[own], y[own], 0, colour, names=list(compress(names, own))) for own, colour in groups
    ]


@dataclass(frozen=True)
class Scale:
    label: str = ""
    limits: tuple[float, float] | None = None
    ticks: dict[float, str] | None = None  # The default is round numbers. With no ticks there is no axis.


BARE = Scale(ticks={})


def padded(values: ArrayLike, share: float = 0.05) -> tuple[float, float]:
    finite = np.asarray(values, float).ravel()
    finite = finite[np.abs(finite) < 1e300]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    margin = share * (high - low) or 0.1 * abs(low) or 1.0
    return low - margin, high + margin


@dataclass(frozen=True)
class Chart:
    title: str
    marks: Sequence[Mark]
    x: Scale = field(default_factory=Scale)
    y: Scale = field(default_factory=Scale)
    note: str = ""
    aspect: float = 0.6  # This is the height over the width.
    margins: Sequence[Mark] = ()  # The marginal densities of x and y are drawn above and beside it.

    @property
    def x_limits(self) -> tuple[float, float]:
        return self.x.limits or padded(np.concatenate([np.ravel(mark.x) for mark in self.marks]))

    @property
    def y_limits(self) -> tuple[float, float]:
        if self.y.limits:
            return self.y.limits
        bases = [np.ravel(mark.base) for mark in self.marks if mark.kind in ("area", "stems", "bars")]
        heights = np.concatenate([*(np.ravel(mark.y) for mark in self.marks), *bases])
        low, high = padded(heights)
        return (0.0 if bases and np.nanmin(heights) == 0 else low), high
