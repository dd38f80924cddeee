"""The types of predictive check, and the one that suits a response."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, suggest
from hyla.report.chart import Chart
from hyla.report.observations import Response
from hyla.report.predictive_checks import distributions, rows, statistics
from hyla.report.predictive_checks.sample import Sample

MOST_GROUPS = 60  # A figure of more panels could not be read.
_FEW_VALUES, _WIDEST_ROOTOGRAM = 8, 200


class CheckType(NamedTuple):
    """A type of check.

    Attributes:
        draw: It makes the charts.
        draws: The number of simulations that it takes by default.
        needs: The simulations themselves, the summaries of each row, or those with that row left out.
        options: Which of stat, x and prob it takes.
        takes_censored: Whether it allows for censoring.
        prob: The default probability of its intervals.
    """

    draw: Callable[[Sample], list[Chart]]
    draws: int = 1000
    needs: Literal["copies", "summaries", "loo"] = "copies"
    options: str = ""
    takes_censored: bool = False
    prob: float = 0.9


TYPES = {
    "dens_overlay": CheckType(distributions.dens_overlay, 50),
    "ecdf_overlay": CheckType(distributions.ecdf_overlay, 50),
    "hist": CheckType(distributions.hist, 4),
    "bars": CheckType(distributions.bars, options="prob"),
    "rootogram": CheckType(distributions.rootogram, options="prob"),
    "km_overlay": CheckType(distributions.km_overlay, 400, options="prob", takes_censored=True),
    "stat": CheckType(statistics.stat, options="stat"),
    "stat_2d": CheckType(statistics.stat_2d, options="stat"),
    "intervals": CheckType(rows.intervals, needs="summaries", options="x prob"),
    "ribbon": CheckType(rows.ribbon, needs="summaries", options="x prob"),
    "scatter_avg": CheckType(rows.scatter_avg, needs="summaries"),
    "error_hist": CheckType(rows.error_hist, 4),
    "error_scatter_avg": CheckType(rows.error_scatter_avg, needs="summaries"),
    "error_scatter_avg_vs_x": CheckType(rows.error_scatter_avg_vs_x, needs="summaries", options="x"),
    "error_binned": CheckType(rows.error_binned, needs="summaries"),
    "pit_ecdf": CheckType(rows.pit_ecdf, 4000, "summaries", "prob", takes_censored=True, prob=0.95),
    "loo_pit_ecdf": CheckType(rows.pit_ecdf, 4000, "loo", "prob", takes_censored=True, prob=0.95),
    "loo_pit_overlay": CheckType(rows.pit_overlay, 4000, "loo", takes_censored=True),
    "loo_pit_qq": CheckType(rows.pit_qq, 4000, "loo", takes_censored=True),
    "loo_intervals": CheckType(rows.intervals, 4000, "loo", "x prob"),
    "loo_ribbon": CheckType(rows.ribbon, 4000, "loo", "x prob"),
}


def type_named(name: str, has_group: bool) -> str:
    """The name without bayesplot's prefix and suffix."""
    plain = str(name).removeprefix("ppc_").removesuffix("_grouped")
    plain = "loo_pit_overlay" if plain == "loo_pit" else plain
    if plain not in TYPES:
        remedy = suggest(plain, TYPES, f"Choose from {', '.join(TYPES)}.")
        raise InputError(f"There is no type of check '{name}'.", remedy)
    if name.endswith("_grouped") and not has_group:
        raise InputError(f"The type {name} needs a group.", "Name its column, by the option group.")
    return plain


def usual_type(response: Response, copies: Floats) -> str:
    """It is judged from the values, so a program gets the same check as a formula of its family."""
    if response.limits is not None:
        return "km_overlay" if response.is_right_censored else "pit_ecdf"
    if distributions.is_whole(copies) and distributions.is_whole(response.y):
        width = np.ptp(response.y) + 1
        if response.levels or width <= _FEW_VALUES:
            return "bars"
        return "rootogram" if width <= _WIDEST_ROOTOGRAM else "ecdf_overlay"
    # A density would smear a value that has a probability of its own, such as the zero of a hurdle.
    return "ecdf_overlay" if np.isin(copies, (0, 1)).mean() > 0.01 else "dens_overlay"


def charts_of(name: str, sample: Sample, groups: Mapping[str, Ints] | None) -> list[Chart]:
    check = TYPES[name]
    parts = {"": sample} if groups is None else {label: sample[own] for label, own in groups.items()}
    charts: list[Chart] = []
    for label, part in parts.items():
        for chart in check.draw(part):
            title = f"{chart.title}, by LOO" if check.needs == "loo" else chart.title
            # One legend serves all the panels.
            marks = [replace(mark, label="") for mark in chart.marks] if charts else chart.marks
            charts.append(replace(chart, title=f"{label}: {title}" if label else title, marks=marks))
    return charts
