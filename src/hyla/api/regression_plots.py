"""Figures of a regression's predictions."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hyla.api.prediction import FIGURES
from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula import conditional
from hyla.formula.syntax import word
from hyla.report.figures import COLOURS, MOST_SHOWN, PLAIN, NewFigure, Plots, tidy

if TYPE_CHECKING:
    from hyla.api.regression import RegressionFit

_VALUES_DRAWN, _BINS = 200_000, 60


def _some_responses(fit: "RegressionFit") -> Floats:
    """From every row, in evenly spaced draws."""
    prediction = fit.predict()
    step = min(
        math.ceil(math.prod(prediction.shape) / _VALUES_DRAWN), prediction.shape[0] * prediction.shape[1]
    )
    values = np.concatenate([block[:, ::step].ravel() for block in prediction.blocks()])
    return np.clip(values[~np.isnan(values)], -1e300, 1e300)


class RegressionPlots(Plots):
    def __init__(self, fit: "RegressionFit", new_figure: NewFigure) -> None:
        super().__init__(fit._run, new_figure)
        self._fit = fit

    def predictive(self, prior: bool = False) -> Figure:
        """The data and the posterior predictive on one axis; with `prior`, the prior predictive too."""
        fit, regression = self._fit, self._fit.regression
        is_prior = self._run.origin.prior_only
        panels = {"Prior predictive": _some_responses(fit.prior)} if prior or is_prior else {}
        panels["Data"] = y = regression.observations.y
        panels |= {} if is_prior else {"Posterior predictive": _some_responses(fit)}
        ends = np.array([np.quantile(values, [0.005, 0.995]) for values in panels.values() if len(values)])
        # A heavy-tailed prior must not squeeze the data into one bin.
        reach = 5 * (np.ptp(y) or 1)
        low, high = np.clip(
            [min(ends.min(), y.min()), max(ends.max(), y.max())], y.min() - reach, y.max() + reach
        )
        edges = np.linspace(low, high, _BINS + 1)
        if not regression.family.distribution or regression.family.distribution.is_discrete:
            width = math.ceil((high - low + 1) / _BINS)
            edges = np.arange(math.floor(low) - 0.5, high + width, width)
        figure = self._figure(6, 0.5 + 1.6 * len(panels))
        for axes, (title, values) in zip(
            figure.subplots(len(panels), sharex=True), panels.items(), strict=True
        ):
            shares = np.histogram(values, edges)[0] / max(len(values), 1)
            tidy(axes).stairs(shares, edges, fill=True, color="#555555" if title == "Data" else COLOURS[0])
            outside = f" ({1 - shares.sum():.0%} lies beyond the axis)" if shares.sum() < 0.98 else ""
            axes.set_title(title + outside, size=10, loc="left")
            axes.set_yticks([])
        if levels := regression.categories:
            axes.set_xticks(np.arange(len(levels)) + (not regression.family.distribution), levels, **PLAIN)
        axes.set_xlabel(word(regression.specification.response), **PLAIN)
        return figure

    def conditional_effects(
        self, effect: str | None = None, conditions: Mapping[str, Any] | None = None, **options: Any
    ) -> Figure:
        """The options are those of `fit.conditional_effects`."""
        effects = [effect] if effect else conditional.predictors(self._fit.regression)[:MOST_SHOWN]
        if not effects:
            raise InputError("The model has no predictors.", "Use plot.predictive().")

        regression = self._fit.regression
        shown = options.get("parameter") or word(regression.specification.response)

        def draw(axes: Axes, name: str) -> None:
            table = self._fit.conditional_effects(name, conditions, **options)
            if "eti_lower" not in table:
                raise InputError("Drawn categories have no curve.", 'Use kind="mean".')
            x, *others = table.columns[: -len(FIGURES)]
            lines = list(table.groupby(others, sort=False)) if others else [((), table)]
            is_curve = table[x].dtype.kind in "fiu" and x not in regression.outline.stepped
            colours = (
                COLOURS if len(lines) <= len(COLOURS) else colormaps["turbo"](np.linspace(0, 1, len(lines)))
            )
            for number, (_, line) in enumerate(lines):
                shift = None if is_curve else 0.5 * ((number + 0.5) / len(lines) - 0.5)
                _draw_line(axes, line, x, colours[number], shift)
            axes.set_ylabel(f"P({shown})" if "category" in others else shown, size=9, **PLAIN)
            if others:
                _draw_legend(axes, [", ".join(map(_text, key)) for key, _ in lines], ", ".join(others))

        return self._panels(effects, draw)


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _draw_line(axes: Axes, line: Any, x: str, colour: Any, shift: float | None) -> None:
    """A curve, or with a `shift`, points."""
    if shift is None:
        axes.plot(line[x], line["median"], color=colour)
        axes.fill_between(line[x], line["eti_lower"], line["eti_upper"], color=colour, alpha=0.2, linewidth=0)
        return
    places, labels = np.arange(len(line)), list(map(_text, line[x]))
    axes.plot(places + shift, line["median"], "o", color=colour, markersize=4)
    axes.vlines(places + shift, line["eti_lower"], line["eti_upper"], color=colour)
    axes.set_xticks(places, labels, **PLAIN)
    for label in axes.get_xticklabels() if len(labels) * max(map(len, labels)) > 30 else ():
        label.set(rotation=45, horizontalalignment="right")


def _draw_legend(axes: Axes, labels: list[str], title: str) -> None:
    beside: dict[str, Any] = {
        "loc": "center left",
        "bbox_to_anchor": (1, 0.5),
        "ncols": math.ceil(len(labels) / 8),
    }
    legend = axes.legend(axes.lines, labels, title=title, frameon=False, fontsize=8, **beside)
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(size=8, **PLAIN)
