"""Checks of one or two figures of the data, such as their mean or their share of zeros."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.report import predictive
from hyla.report.chart import RED, Chart, Mark, Scale, padded
from hyla.report.marginals import bulk
from hyla.report.predictive_checks.sample import DATA_COLOUR, Sample, Statistic

# Each takes data sets as rows.
_STATISTICS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda y: y.mean(1),
    "median": lambda y: np.median(y, 1),
    "sd": lambda y: np.sqrt(_variance(y)),
    "var": lambda y: _variance(y),
    "min": lambda y: y.min(1),
    "max": lambda y: y.max(1),
    "sum": lambda y: y.sum(1),
    "IQR": lambda y: np.ptp(np.quantile(y, [0.25, 0.75], axis=1), axis=0),
    "skewness": lambda y: ((y - y.mean(1, keepdims=True)) ** 3).mean(1) / y.var(1) ** 1.5,
    "prop_zero": lambda y: (y == 0).mean(1),
    "dispersion": lambda y: _variance(y) / y.mean(1),
}


def _variance(y: Floats) -> Floats:
    return y.var(1) * y.shape[1] / np.float64(y.shape[1] - 1)


def _of_each(function: Callable[[Floats], float], sets: Floats) -> Floats:
    values = [np.asarray(function(each)) for each in sets]
    if any(value.size != 1 or value.dtype.kind not in "biuf" for value in values):
        raise InputError("The statistic does not give one number.", "Write, for one, lambda y: y.max().")
    return np.array(values, float).ravel()


def _function(stat: Statistic) -> tuple[str, Callable[[Floats], Floats]]:
    if callable(stat):
        name = getattr(stat, "__name__", "")
        return name if name.isidentifier() else "statistic", partial(_of_each, stat)
    if percent := re.fullmatch(r"q(\d\d?(?:\.\d+)?)", str(stat)):
        return stat, partial(np.quantile, q=float(percent[1]) / 100, axis=1)
    if stat not in _STATISTICS:
        choices = f"Choose from {', '.join(_STATISTICS)}; or a quantile such as q95, or in Python a function."
        raise InputError(f"There is no statistic '{stat}'.", suggest(str(stat), _STATISTICS, choices))
    return stat, _STATISTICS[stat]


def _computed(sample: Sample, stat: Statistic) -> tuple[str, float, Floats]:
    """Its name, its value in the data, and its value in each simulation."""
    name, function = _function(stat)
    with np.errstate(all="ignore"):
        return name, float(function(sample.y[None])[0]), function(sample.copies)


def stat(sample: Sample) -> list[Chart]:
    charts = []
    for name, observed, simulated in (_computed(sample, each) for each in sample.stat or ["mean"]):
        if np.isfinite(observed) and np.isfinite(simulated).any():
            charts.append(predictive.statistic(name, observed, simulated[np.isfinite(simulated)]))
        else:
            charts.append(
                Chart(name, [Mark("points", [], [])], Scale(ticks={}), Scale(ticks={}), "it has no value")
            )
    return charts


def stat_2d(sample: Sample) -> list[Chart]:
    if len(stats := sample.stat or ["mean", "sd"]) != 2:
        raise InputError("The type stat_2d needs two statistics.", "Give two, such as mean and sd.")
    names, observed, simulated = zip(*(_computed(sample, each) for each in stats), strict=True)
    marks = [
        Mark("dots", simulated[0], simulated[1], 0, DATA_COLOUR, "simulated"),
        Mark("points", observed[:1], observed[1:], 0, RED, "observed"),
    ]
    across, up = (
        Scale(name, padded([own, *(bulk(others) if np.isfinite(others).any() else ())]))
        for name, own, others in zip(names, observed, simulated, strict=True)
    )
    return [Chart("Two statistics", marks, across, up, aspect=0.75)]
