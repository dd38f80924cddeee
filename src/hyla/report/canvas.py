"""Charts and trees as Matplotlib figures."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import NDArray

from hyla.core.errors import InputError
from hyla.posterior.presentation import counted
from hyla.report.chart import BLUE, COLOURS, GREY, RED, Chart, Mark
from hyla.report.phylogram import STRONG_SUPPORT, Phylogram

# The axes to draw on, one for each panel. With none, a figure is made.
GivenAxes: TypeAlias = Axes | Sequence[Axes] | NDArray[Any] | None

# Users' names are text: a dollar sign in one starts no formula.
_PLAIN: dict[str, Any] = {"parse_math": False}
_INK = "#333333"
_MOST_NAMES, _LONGEST_NAME = 12, 40


class _Figure(Figure):
    def _repr_html_(self) -> None:
        # A notebook shows a cell's result and then every open figure, which would be this one again.
        pyplot.close(self)


def _new_figure(width: float, height: float) -> Figure:
    layout = ConstrainedLayoutEngine(wspace=0.05, hspace=0.06)
    return pyplot.figure(figsize=(width, height), layout=layout, FigureClass=_Figure)


def _colour(number: int) -> Any:
    if number >= len(COLOURS):
        return colormaps["turbo"](number * 0.618 % 1)
    return "#777777" if number == GREY else COLOURS[number]


def _draw_mark(axes: Axes, mark: Mark) -> Any:
    x, y, colour = np.asarray(mark.x), np.asarray(mark.y), _colour(mark.colour)
    match mark.kind:
        case "area":
            return axes.fill_between(x, mark.base, y, color=colour, alpha=0.25, linewidth=0)
        case "stems":
            return axes.vlines(x, mark.base, y, color=colour, linewidth=2.5)
        case "bars":
            return axes.stairs(y, x, baseline=mark.base, fill=True, color=colour, alpha=0.75)
        case "span":
            return axes.axvspan(x[0], x[1], color=colour, alpha=0.15, linewidth=0)
        case "shape":
            starts = np.isnan(np.append(np.nan, x[:-1]))[~np.isnan(x)]
            rings = Path(np.column_stack([x, y])[~np.isnan(x)], np.where(starts, Path.MOVETO, Path.LINETO))
            return axes.add_patch(PathPatch(rings, facecolor=(colour, 0.2), edgecolor=colour, linewidth=0.6))
        case "points":
            size, alpha = (3, 0.4) if len(x) > 1000 else (6, 0.5) if len(x) > 200 else (9, 0.85)
            return axes.plot(x, y, ".", color=colour, markersize=size, alpha=alpha, markeredgewidth=0)[0]
        case "dots":
            size, alpha = (6, 0.25) if len(x) > 500 else (10, 0.4) if len(x) > 20 else (14, 0.8)
            return axes.scatter(x, y, size, color=colour, alpha=alpha, linewidths=0)
        case "beam":
            return axes.plot(x, y, color=colour, linewidth=3, solid_capstyle="butt")[0]
        case "thread":
            return axes.plot(x, y, color=colour, linewidth=0.5, alpha=0.7)[0]
    return axes.plot(x, y, "--" if mark.kind == "rule" else "-", color=colour, linewidth=1.3)[0]


def _draw_margins(axes: Axes, chart: Chart) -> None:
    above, beside = axes.inset_axes((0, 1, 1, 0.16)), axes.inset_axes((1, 0, 0.16, 1))
    style: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.4, "linewidth": 0}
    above.fill_between(chart.margins[0].x, chart.margins[0].y, **style)
    beside.fill_betweenx(chart.margins[1].x, chart.margins[1].y, **style)
    above.set(xlim=chart.x_limits, ylim=(0, None))
    beside.set(ylim=chart.y_limits, xlim=(0, None))
    above.set_axis_off()
    beside.set_axis_off()


def _name_points(axes: Axes, chart: Chart) -> None:
    """Paper has no pointer to show names with, so write those that fit: the flagged ones, if any are."""
    (left, right), (bottom, top) = chart.x_limits, chart.y_limits
    # Each name has two ends and a height, as shares of the axes.
    taken: list[tuple[float, float, float]] = []
    flagged = [mark for mark in chart.marks if mark.colour == RED and mark.names]
    for mark in flagged or chart.marks:
        for name, x, y in zip(mark.names, np.ravel(mark.x), np.ravel(mark.y), strict=False):
            text = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
            across, up, width = (x - left) / (right - left), (y - bottom) / (top - bottom), 0.012 * len(text)
            side = 1 if across + width < 1 else -1
            start, end = sorted([across - 0.02 * side, across + (width + 0.02) * side])
            if any(start < last and first < end and abs(up - level) < 0.04 for first, last, level in taken):
                continue
            place: dict[str, Any] = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
            axes.annotate(text, (x, y), (4 * side, 2), size=7, color=_INK, **place, **_PLAIN)
            taken.append((start, end, up))
            if len(taken) == _MOST_NAMES:
                return


def _draw_chart(axes: Axes, chart: Chart, is_crowded: bool) -> None:
    drawn = {mark: _draw_mark(axes, mark) for mark in chart.marks}
    axes.set(xlim=chart.x_limits, ylim=chart.y_limits)
    axes.set_title(f"{chart.title}\n" if is_crowded else chart.title, size=10, loc="left", **_PLAIN)
    axes.set_title(chart.note, size=7, loc="right", color="#666666", **_PLAIN)
    for axis, scale in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        axis.set_label_text(scale.label, size=9, **_PLAIN)
        if scale.ticks is not None:
            axis.set_ticks(list(scale.ticks), list(scale.ticks.values()), **_PLAIN)
    if chart.x.ticks is None:
        axes.locator_params(axis="x", nbins=6)
    labels = list((chart.x.ticks or {}).values())
    for label in axes.get_xticklabels() if len(labels) * max(map(len, labels), default=0) > 30 else ():
        label.set(rotation=45, horizontalalignment="right")
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines["left"].set_visible(chart.y.ticks != {})
    if named := {mark.label: artist for mark, artist in drawn.items() if mark.label}:
        is_filled = sum(mark.kind == "area" for mark in chart.marks) > 2  # No corner is then free.
        is_long = is_filled or len(named) > 4 or max(map(len, named)) > 20
        beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if is_long else {}
        columns = math.ceil(len(named) / 10)
        legend = axes.legend(named.values(), named, frameon=False, fontsize=7, ncols=columns, **beside)
        for text in legend.get_texts():
            text.set(**_PLAIN)
    if chart.margins:
        _draw_margins(axes, chart)


def _given_axes(ax: GivenAxes, count: int) -> list[Axes]:
    given = list(np.ravel(np.array(ax, object)))
    if not all(isinstance(each, Axes) for each in given):
        raise InputError("ax is not Matplotlib's axes.", "Make them with figure, ax = pyplot.subplots().")
    if len(given) != count:
        remedy = "Name one quantity, or give axes for each panel." if count > 1 else "Give one."
        raise InputError(f"The figure has {counted(count, 'panel')}, but ax has {len(given)}.", remedy)
    return given


def _root(axes: Axes) -> Figure:
    return axes.figure.figure


def figure_of(
    charts: Sequence[Chart], most_columns: int = 3, name_points: bool = False, ax: GivenAxes = None
) -> Figure:
    columns = min(len(charts), most_columns) or 1
    rows, width = math.ceil(len(charts) / columns) or 1, 3.6 if columns > 1 else 5.6
    height = 0.4 + width * max((chart.aspect for chart in charts), default=0.6) * 0.85
    # Where a title would run into its note, all the titles go up a line. These are inches a letter.
    inches = [0.075 * len(each.title) + 0.052 * len(each.note) for each in charts if each.note]
    is_crowded = max(inches, default=0) > width - 0.3
    if ax is None:
        figure = _new_figure(width * columns, (height + 0.2 if is_crowded else height) * rows)
        panels = [figure.add_subplot(rows, columns, number + 1) for number in range(len(charts))]
    else:
        panels = _given_axes(ax, len(charts))
        figure = _root(panels[0])
    for axes, chart in zip(panels, charts, strict=True):
        _draw_chart(axes, chart, is_crowded)
        if name_points:
            _name_points(axes, chart)
    return figure


def tree_figure(tree: Phylogram, ax: GivenAxes = None) -> Figure:
    axes = _new_figure(8, 1 + 0.2 * len(tree.taxa)).add_subplot() if ax is None else _given_axes(ax, 1)[0]
    figure, across, down, below = _root(axes), tree.across, tree.down, np.flatnonzero(tree.parents >= 0)
    above = tree.parents[below]
    line: dict[str, Any] = {"color": _INK, "linewidth": 1, "capstyle": "projecting"}
    for node, (left, right) in tree.intervals.items():
        axes.hlines(down[node], left, right, color=COLOURS[2], alpha=0.3, linewidth=6)
    colours = [tree.colours[node] for node in below.tolist()] if tree.colours else _INK
    shaded: dict[str, Any] = {"color": colours, "linewidth": 2 if tree.colours else 1}
    axes.hlines(down[below], across[above], across[below], **line | shaded)
    axes.vlines(across[above], down[above], down[below], **line)

    def write(text: str, x: float, y: float, size: int, colour: str = _INK) -> None:
        place: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
        axes.annotate(text, (x, y), (3, 0), size=size, color=colour, **place, **_PLAIN)

    for tip, taxon in enumerate(tree.taxa):
        write(taxon, tree.intervals.get(tip, (0, across[tip]))[1], down[tip], 9)
    for node, support in tree.support.items():
        colour = COLOURS[RED if support < STRONG_SUPPORT else BLUE]
        write(f"{support:.2f}", across[node], down[node], 7, colour)
    if tree.bar:
        axes.hlines(len(tree.taxa), 0, tree.bar, **line)
        write(f"{tree.bar:g} {tree.unit}", tree.bar, len(tree.taxa), 8)
    axes.set_ylim(len(tree.taxa) + 0.6, -0.6)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.set(yticks=[], xlabel=tree.unit)
    axes.set_xticks(list(tree.ticks), list(tree.ticks.values()), size=8)
    axes.grid(axis="x", color="#eeeeee")
    axes.set_axisbelow(True)
    if tree.legend:
        keys = [Line2D([], [], color=colour, linewidth=2) for colour in tree.legend.values()]
        owner: Any
        owner, place = (figure, "outside lower center") if ax is None else (axes, "best")
        owner.legend(keys, tree.legend, loc=place, ncols=3, frameon=False, fontsize=8)
    if not tree.ticks:
        axes.set_axis_off()
    return figure
