"""Charts of what a model predicts, beside what was seen."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.report.chart import BLUE, GREY, RED, Chart, Mark, Scale, padded
from hyla.report.marginals import bulk

DATA, _BINS, _STATISTIC_BINS = "Data", 60, 15
EXTREME = 0.025  # A statistic misfits if it lies outside the middle 95% of the simulations.


def panels(name: str, values: Mapping[str, Floats], ticks: dict[float, str] | None = None) -> list[Chart]:
    """A histogram of each set of values, on one axis that suits the set titled DATA, or else the first."""
    values = {title: own[~np.isnan(own)].clip(-1e300, 1e300) for title, own in values.items()}
    y = values.get(DATA, next(iter(values.values())))
    ends = np.array([np.quantile(own, [0.005, 0.995]) for own in values.values() if len(own)])
    # A heavy-tailed prior must not squeeze the data into one bin.
    reach = 5 * (np.ptp(y) or 1)
    widest = min(ends.min(), y.min()), max(ends.max(), y.max())
    low, high = np.clip(widest, y.min() - reach, y.max() + reach)
    bins = min(2 * math.isqrt(max(map(len, values.values()))) + 1, _BINS)
    edges = np.linspace(*padded([low, high], 1e-9), bins + 1)
    if all((own == own.round()).all() for own in values.values()):
        width = math.ceil((high - low + 1) / _BINS)
        edges = np.arange(math.floor(low) - 0.5, high + width, width)
    charts = []
    for number, (title, own) in enumerate(values.items(), 1):
        shares = np.histogram(own, edges)[0] / max(len(own), 1)
        note = f"{1 - shares.sum():.0%} lies beyond the axis" if shares.sum() < 0.98 else ""
        across = Scale(name if number == len(values) else "", (edges[0], edges[-1]), ticks)
        marks = [Mark("bars", edges, shares, colour=GREY if title == DATA else BLUE)]
        charts.append(Chart(title, marks, across, Scale(ticks={}), note, 0.24))
    return charts


def survival(name: str, values: Mapping[str, Floats], is_exact: NDArray[np.bool_]) -> Chart:
    """For data that are censored on the right: Kaplan and Meier's curve, beside those of the predictions."""
    times, places = np.unique(values[DATA], return_inverse=True)
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    surviving = np.cumprod(1 - np.bincount(places, is_exact) / at_risk)
    along = np.linspace(times[0], times[-1], 10 * _BINS)
    marks = []
    for number, (title, own) in enumerate(values.items()):
        if title == DATA:
            above = surviving[np.searchsorted(times, along, "right") - 1]
        else:
            above = 1 - np.searchsorted(np.sort(own), along, "right") / len(own)
        marks.append(Mark("line", along, above, colour=GREY if title == DATA else number, label=title))
    return Chart("Survival", marks, Scale(name), Scale("share above", (0, 1.02)), "Kaplan-Meier")


def _even_edges(values: Floats) -> Floats:
    """If the values lie on a lattice, as counts and shares do, each bin holds equally many of its points."""
    low, high = bulk(values, 0)
    step = np.diff(np.unique(values)).min(initial=np.inf)
    if not (high - low) / 300 < step <= high - low:
        return np.linspace(*padded([low, high], 1e-9), _STATISTIC_BINS + 1)
    width = step * math.ceil((high - low) / step / _STATISTIC_BINS)
    return np.arange(values[values >= low].min() - step / 2, high + width, width)


def statistic(title: str, observed: float, simulated: Floats) -> Chart:
    """Where the data's figure falls among those of data sets simulated from the posterior."""
    counts, edges = np.histogram(simulated, _even_edges(simulated))
    above = float((simulated > observed).mean() + (simulated == observed).mean() / 2)
    is_extreme = min(above, 1 - above) < EXTREME
    marks = [
        Mark("bars", edges, counts, label="simulated"),
        Mark("stems", [observed], [1.1 * counts.max()], colour=RED if is_extreme else GREY, label="observed"),
    ]
    note = f"{'misfit: ' if is_extreme else ''}{above:.0%} of simulations are higher"
    return Chart(title, marks, y=Scale("", (0, 1.45 * counts.max()), {}), note=note)
