"""Checks of each row against its own predictive distribution."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.report import predictive
from hyla.report.chart import BARE, GREY, RED, Chart, Mark, Scale, padded, segments
from hyla.report.predictive_checks.distributions import densities
from hyla.report.predictive_checks.sample import COPY_COLOUR, DATA_COLOUR, Sample

# A chart of more intervals or points could not be read.
_MOST_INTERVALS, _MOST_POINTS = 300, 5000
_UNIFORM_SAMPLES, _SIMULATED_CURVES, _STEPS = 50, 2000, 100


def _some(sample: Sample, most: int) -> tuple[Sample, str]:
    step = math.ceil(len(sample.y) / most)
    return sample[np.arange(0, len(sample.y), step)], f"one row in {step:,} is drawn" if step > 1 else ""


def _with_data(title: str, whole: Sample, sample: Sample, marks: list[Mark], note: str) -> list[Chart]:
    def is_inside(each: Sample) -> NDArray[np.bool_]:
        return (each.by_row.lower <= each.y) & (each.y <= each.by_row.upper)

    inside = is_inside(sample)
    marks.append(Mark("points", sample.x[inside], sample.y[inside], 0, DATA_COLOUR, "observed"))
    marks.append(Mark("points", sample.x[~inside], sample.y[~inside], 0, RED))
    covered = f"{is_inside(whole).mean():.0%} in their {sample.prob:.0%} intervals"
    up = Scale(sample.response.name, ticks=dict(sample.response.levels) or None)
    return [Chart(title, marks, sample.across, up, "; ".join(filter(None, [covered, note])))]


def intervals(whole: Sample) -> list[Chart]:
    sample, note = _some(whole, _MOST_INTERVALS)
    if len(places := np.unique(sample.x)) < len(sample.x):  # Otherwise they would hide one another.
        reach = 0.3 * np.diff(places).min(initial=np.ptp(places) or 1)
        sample = replace(sample, x=sample.x + np.random.default_rng(0).uniform(-reach, reach, len(sample.x)))
    x, rows = segments(sample.x, sample.x), sample.by_row
    marks = [
        Mark("thread", x, segments(rows.lower, rows.upper), 0, COPY_COLOUR),
        Mark("beam", x, segments(rows.first_quartile, rows.third_quartile), 0, COPY_COLOUR, "simulated"),
    ]
    return _with_data("Intervals", whole, sample, marks, note)


def ribbon(whole: Sample) -> list[Chart]:
    """Rows that share an x may have different intervals, which no one ribbon could show."""
    if len(np.unique(whole.x)) < len(whole.x):
        return intervals(whole)
    sample, note = _some(whole[whole.x.argsort(kind="stable")], _MOST_POINTS)
    x, rows = sample.x, sample.by_row
    marks = [
        Mark("area", x, rows.upper, rows.lower, COPY_COLOUR),
        Mark("area", x, rows.third_quartile, rows.first_quartile, COPY_COLOUR),
        Mark("line", x, rows.median, 0, COPY_COLOUR, "simulated"),
    ]
    return _with_data("Ribbon", whole, sample, marks, note)


def _scatter(
    title: str, x: Floats, y: Floats, rule: tuple[Floats, Floats], scales: tuple[Scale, Scale], note: str
) -> list[Chart]:
    marks = [Mark("rule", *rule, colour=GREY), Mark("points", x, y, 0, DATA_COLOUR)]
    return [Chart(title, marks, *scales, note, aspect=0.75)]


def _span(values: Floats) -> Floats:
    return np.array(padded(values, 1e-9))


def scatter_avg(whole: Sample) -> list[Chart]:
    sample, note = _some(whole, _MOST_POINTS)
    means, scales = sample.by_row.mean, (Scale("mean prediction"), Scale(sample.response.name))
    return _scatter("Data against predictions", means, sample.y, (_span(means), _span(means)), scales, note)


def error_scatter_avg(whole: Sample) -> list[Chart]:
    sample, note = _some(whole, _MOST_POINTS)
    errors, scales = sample.y - sample.by_row.mean, (Scale("mean error"), Scale(sample.response.name))
    return _scatter("Errors", errors, sample.y, (np.zeros(2), _span(sample.y)), scales, note)


def error_scatter_avg_vs_x(whole: Sample) -> list[Chart]:
    sample, note = _some(whole, _MOST_POINTS)
    errors, scales = sample.y - sample.by_row.mean, (sample.across, Scale("mean error"))
    return _scatter("Errors", sample.x, errors, (_span(sample.x), np.zeros(2)), scales, note)


def error_binned(sample: Sample) -> list[Chart]:
    """The mean error of rows with like predictions. It shows a trend even where the response is 0 or 1."""
    rows = sample.by_row
    bins = np.array_split(rows.mean.argsort(), min(math.ceil(math.sqrt(len(sample.y))), 40))
    x, errors = (np.array([each[own].mean() for own in bins]) for each in (rows.mean, sample.y - rows.mean))
    reach = np.array([2 * np.linalg.norm(rows.sd[own]) / len(own) for own in bins])
    is_outside = np.abs(errors) > reach
    marks = [
        Mark("area", x, reach, -reach, COPY_COLOUR, "2 standard errors"),
        Mark("rule", _span(x), [0, 0], colour=GREY),
        Mark("points", x[~is_outside], errors[~is_outside], 0, DATA_COLOUR),
        Mark("points", x[is_outside], errors[is_outside], 0, RED),
    ]
    return [Chart("Binned errors", marks, Scale("mean prediction"), Scale("mean error"))]


def error_hist(sample: Sample) -> list[Chart]:
    errors = {f"Simulation {number}": sample.y - copy for number, copy in enumerate(sample.copies, 1)}
    return predictive.panels(f"{sample.response.name}, observed minus simulated", errors)


def pit_overlay(sample: Sample) -> list[Chart]:
    count = min(len(sample.y), 100_000)
    uniform = np.random.default_rng(0).uniform(size=(_UNIFORM_SAMPLES, count))
    marks = densities(sample.by_row.pit.clip(0, 1), uniform, 0, 1, 0.25 * count**-0.2)
    top = 1.05 * max(np.nanmax(mark.y) for mark in marks)
    return [
        Chart(
            "PIT",
            marks,
            Scale("probability below the observed value", (0, 1)),
            Scale("", (0, top), BARE.ticks),
            "level if calibrated",
        )
    ]


def pit_qq(whole: Sample) -> list[Chart]:
    order = whole.by_row.pit.argsort()
    sample, note = _some(whole[order], _MOST_POINTS)
    uniform, ends = (np.arange(len(sample.y)) + 0.5) / len(sample.y), np.array([0.0, 1.0])
    return _scatter(
        "PIT", uniform, sample.by_row.pit, (ends, ends), (Scale("uniform quantile"), Scale("PIT")), note
    )


def pit_ecdf(sample: Sample) -> list[Chart]:
    """The band holds the whole curve with the given probability, if the values are independent uniforms."""
    count, places = len(sample.y), np.linspace(0, 1, _STEPS + 1)[1:-1]
    counts = np.random.default_rng(0).multinomial(count, np.full(_STEPS, 1 / _STEPS), _SIMULATED_CURVES)
    spread = np.sqrt(places * (1 - places) / count)
    simulated = counts.cumsum(1)[:, :-1] / count - places
    reach = spread * np.quantile(np.abs(simulated / spread).max(1), sample.prob)
    gaps = np.sort(sample.by_row.pit).searchsorted(places, "right") / count - places
    is_misfit = bool((np.abs(gaps) > reach + 1e-12).any())
    marks = [
        Mark("area", places, reach, -reach, COPY_COLOUR, f"{sample.prob:.0%} band"),
        Mark("beam", places, gaps, 0, RED if is_misfit else DATA_COLOUR, "observed"),
    ]
    scales = Scale("probability below the observed value", (0, 1)), Scale("share of rows, less that expected")
    return [Chart("PIT", marks, *scales, "misfit" if is_misfit else "")]
