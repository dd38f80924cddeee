"""Checks of the whole distribution of the response."""

import math

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.report import predictive
from hyla.report.chart import BARE, Chart, Mark, Scale, padded
from hyla.report.marginals import blurred
from hyla.report.predictive_checks.sample import COPY_COLOUR, DATA_COLOUR, Sample, joined

_POINTS, _MOST_BARS = 200, 200


def is_whole(values: Floats) -> bool:
    return not (values[np.isfinite(values)] % 1).any()


def _range(sample: Sample) -> tuple[float, float]:
    """That of the data, widened towards the simulations, whose tails must not squeeze the data."""
    y, reach = sample.y, np.ptp(sample.y) / 2 or 1
    low, high = np.nanquantile(sample.copies, [0.002, 0.998]).clip(y.min() - reach, y.max() + reach)
    return padded([low, high, y.min(), y.max()], 1e-9)


def _overlay(along: Floats, curves: Floats, observed: Floats) -> list[Mark]:
    copies = Mark("thread", joined([along] * len(curves)), joined(curves), 0, COPY_COLOUR, "simulated")
    return [copies, Mark("beam", along, observed, 0, DATA_COLOUR, "observed")]


def densities(observed: Floats, copies: Floats, lower: float, upper: float, width: float) -> list[Mark]:
    """Kernel densities between two ends. All have one bandwidth, so that smoothing bends them alike."""
    edges = np.linspace(lower, upper, _POINTS + 1)
    step = edges[1] - edges[0]
    first, *others = (
        blurred(np.histogram(each, edges)[0] / len(each) / step, max(width / step, 0.5))
        for each in (observed, *copies)
    )
    return _overlay((edges[1:] + edges[:-1]) / 2, np.array(others), first)


def _from_zero(marks: list[Mark]) -> Scale:
    return Scale("", (0, 1.05 * max(np.nanmax(mark.y) for mark in marks) or 1), BARE.ticks)


def dens_overlay(sample: Sample) -> list[Chart]:
    y, (low, high) = sample.y, _range(sample)
    spread = min(y.std(), np.ptp(np.quantile(y, [0.25, 0.75])) / 1.34) or y.std() or (high - low) / 4
    width = 0.9 * spread * len(y) ** -0.2  # This is Silverman's rule.
    low, high = low - 2 * width, high + 2 * width
    # A curve must not spill over a bound of the response.
    if min(y.min(), np.nanmin(sample.values)) >= 0:
        low, high = max(low, 0), min(high, 1) if max(y.max(), np.nanmax(sample.values)) <= 1 else high
    marks = densities(y, sample.copies, low, high, width)
    return [Chart("Density", marks, Scale(sample.response.name, (low, high)), _from_zero(marks))]


def ecdf_overlay(sample: Sample) -> list[Chart]:
    limits = padded(_range(sample), 0.02)
    places = np.linspace(*limits, 2 * _POINTS)
    first, *others = (
        np.sort(each).searchsorted(places, "right") / len(each) for each in (sample.y, *sample.copies)
    )
    across = Scale(sample.response.name, limits, dict(sample.response.levels) or None)
    return [
        Chart(
            "Cumulative distribution",
            _overlay(places, np.array(others), first),
            across,
            Scale("share up to", (0, 1.02)),
        )
    ]


def hist(sample: Sample) -> list[Chart]:
    values = {f"Simulation {number}": copy for number, copy in enumerate(sample.copies, 1)}
    return predictive.panels(
        sample.response.name, {predictive.DATA: sample.y} | values, dict(sample.response.levels) or None
    )


def _counted(sample: Sample, name: str) -> tuple[Floats, Floats, Floats]:
    """The edges of bars, the data's count in each, and the simulations' lower end, mean and upper end."""
    if not (is_whole(sample.y) and is_whole(sample.values)):
        raise InputError(f"The type {name} is for whole numbers and categories.", "Use dens_overlay or hist.")
    levels = list(sample.response.levels)
    low, high = (min(levels), max(levels)) if levels else np.round(_range(sample))
    width = math.ceil((high - low + 1) / _MOST_BARS)
    edges = np.arange(low - 0.5, high + width, width)
    counts = np.array([np.histogram(each, edges)[0] for each in (sample.y, *sample.copies)], float)
    lower, upper = np.quantile(counts[1:], [(1 - sample.prob) / 2, (1 + sample.prob) / 2], axis=0)
    return edges, counts[0], np.array([lower, counts[1:].mean(0), upper])


def _separate_bars(edges: Floats, heights: Floats) -> Mark:
    gap = 0.1 * (edges[1] - edges[0])
    sides = np.column_stack([edges[:-1] + gap, edges[1:] - gap]).ravel()
    return Mark(
        "bars", sides, np.column_stack([heights, 0 * heights]).ravel()[:-1], 0, COPY_COLOUR, "observed"
    )


def _counts_scale(sample: Sample, edges: Floats) -> Scale:
    middles = (edges[1:] + edges[:-1]) / 2
    ticks = dict(sample.response.levels) or {
        each: f"{each:.0f}" for each in middles.tolist() if len(middles) <= 12
    }
    return Scale(sample.response.name, (edges[0], edges[-1]), ticks or None)


def _interval_label(sample: Sample) -> str:
    return f"simulated, {sample.prob:.0%}"


def bars(sample: Sample) -> list[Chart]:
    edges, observed, (lower, middle, upper) = _counted(sample, "bars")
    places = (edges[1:] + edges[:-1]) / 2
    simulated = Mark("stems", places, upper, lower, DATA_COLOUR, _interval_label(sample))
    marks = [_separate_bars(edges, observed), simulated, Mark("points", places, middle, 0, DATA_COLOUR)]
    return [Chart("Frequencies", marks, _counts_scale(sample, edges), Scale("rows"))]


def rootogram(sample: Sample) -> list[Chart]:
    """On the scale of square roots, rare and common values have about the same noise."""
    edges, observed, simulated = _counted(sample, "rootogram")
    places, (lower, middle, upper) = (edges[1:] + edges[:-1]) / 2, np.sqrt(simulated)
    marks = [
        _separate_bars(edges, np.sqrt(observed)),
        Mark("area", places, upper, lower, DATA_COLOUR),
        Mark("line", places, middle, 0, DATA_COLOUR, _interval_label(sample)),
    ]
    top = max(upper.max(), math.sqrt(observed.max()), 1)
    round_counts = [each * 10.0**power for power in range(10) for each in (1, 2, 5)]
    ticks = {0.0: "0"}
    for root in np.sqrt(round_counts).tolist():
        if max(ticks) + top / 10 < root <= top:
            ticks[root] = f"{root**2:,.0f}"
    return [
        Chart(
            "Rootogram",
            marks,
            _counts_scale(sample, edges),
            Scale("rows, on a root scale", (0, 1.05 * top), ticks),
        )
    ]


def km_overlay(sample: Sample) -> list[Chart]:
    if sample.response.limits is not None and not sample.response.is_right_censored:
        raise InputError("Survival curves are for data that are censored on the right.", "Use pit_ecdf.")
    is_exact = np.isfinite(sample.response.ends[:, 1])
    chart = predictive.survival(
        sample.response.name, {predictive.DATA: sample.y, "Simulated": sample.copies.ravel()}, is_exact
    )
    along = np.asarray(chart.marks[0].x)
    curves = [1 - np.sort(copy).searchsorted(along, "right") / len(copy) for copy in sample.copies]
    lower, upper = np.quantile(curves, [(1 - sample.prob) / 2, (1 + sample.prob) / 2], axis=0)
    band = Mark("area", along, upper, lower, chart.marks[1].colour)
    return [Chart(chart.title, [band, *chart.marks], chart.x, chart.y, chart.note)]
