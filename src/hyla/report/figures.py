"""Matplotlib figures of a run."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.posterior.estimates import summarise
from hyla.posterior.run import Run
from hyla.posterior.trees import SummaryTree

NewFigure: TypeAlias = Callable[..., Figure]

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MOST_SHOWN = 12

_MOST_TRACE_POINTS = 1000
_BINS = 256
# Users' names are text: a dollar sign in one starts no formula.
PLAIN: dict[str, Any] = {"parse_math": False}


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    return axes


def smoothed(draws: Floats) -> tuple[Floats, Floats]:
    """A binned kernel density with Silverman's bandwidth, reflected at the ends so that bounds show."""
    lower, upper = np.quantile(draws, [0.0005, 0.9995])
    counts, edges = np.histogram(draws, _BINS, (lower, upper), density=True)
    spread = min(draws.std(), np.ptp(np.quantile(draws, [0.25, 0.75])) / 1.34) or draws.std()
    width = max(0.9 * spread * draws.size**-0.2 / (edges[1] - edges[0]), 0.5)
    kernel = np.exp(-0.5 * (np.arange(-_BINS, _BINS + 1) / width) ** 2)
    heights = np.convolve(np.pad(counts, _BINS, "symmetric"), kernel / kernel.sum(), "valid")
    return (edges[1:] + edges[:-1]) / 2, heights


def _occupied(points: Floats, mass: Floats) -> tuple[float, float]:
    """The part of a grid's axis that is worth showing."""
    held = points[mass >= 1e-3 * mass.max()]
    return (held.min(), held.max()) if len(held) > 1 else (points.min(), points.max())


def _bulk(draws: NDArray[Any]) -> tuple[float, float]:
    """Nearly the whole range, unless long tails would squeeze the rest into a spike."""
    shares = [0.002, 0.1, 0.9, 0.998]
    least, low, high, most = np.quantile(draws[np.isfinite(draws)], shares, method="nearest")
    reach = 2 * (high - low) or np.inf
    return max(least, low - reach), min(most, high + reach)


def draw_tree(axes: Axes, summary: SummaryTree) -> None:
    tree, children = summary.tree, summary.tree.children()
    across, down = np.zeros(len(children)), np.zeros(len(children))
    order = tree.postorder()
    for node in reversed(order[:-1]):
        across[node] = across[tree.parents[node]] + tree.lengths[node]
    tips = [node for node in order if not children[node]]
    down[tips] = np.arange(len(tips))
    line: dict[str, Any] = {"color": "#333333", "linewidth": 1.1}
    for node in order:
        if children[node]:
            down[node] = (down[children[node]].min() + down[children[node]].max()) / 2
            axes.vlines(across[node], down[children[node]].min(), down[children[node]].max(), **line)
            axes.hlines(down[children[node]], across[node], across[children[node]], **line)
        label = f"{summary.support[node]:.2f}" if node in summary.support else ""
        place = across[node], down[node]
        if not children[node]:
            axes.annotate(
                tree.taxa[node], place, (4, 0), textcoords="offset points", va="center", size=9, **PLAIN
            )
        elif label:
            colour = COLOURS[summary.support[node] < 0.95]
            axes.annotate(label, place, (3, 0), textcoords="offset points", va="center", size=7, color=colour)
    bar = float(f"{across.max() / 5:.0e}")
    axes.hlines(len(tips), 0, bar, **line)
    axes.annotate(
        f"{bar:g} substitutions per site",
        (bar, len(tips)),
        (4, 0),
        textcoords="offset points",
        va="center",
        size=8,
    )
    axes.set_ylim(len(tips) + 0.6, -0.6)
    axes.set_axis_off()


def distribution_figure(
    new_figure: NewFigure, title: str, draws: NDArray[Any], log_density: Callable[[Floats], Floats]
) -> Figure:
    """A scalar's exact density, over the bulk of its draws; or the marginals of a vector's draws."""
    figure = new_figure(figsize=(5, 3), layout="constrained")
    axes, is_discrete = tidy(figure.add_subplot()), draws.dtype.kind == "i"
    for number, column in enumerate(draws.reshape(len(draws), -1).T):
        lower, upper = _bulk(column)
        points = np.unique(
            np.linspace(lower, upper, 400).round() if is_discrete else np.linspace(lower, upper, 400)
        )
        if draws.ndim == 1:
            heights = np.exp(log_density(points))
        else:
            points, heights = (
                (points, (column == points[:, None]).mean(1)) if is_discrete else smoothed(column)
            )
        style = "o" if is_discrete else "-"
        axes.plot(points, heights, style, color=COLOURS[number % len(COLOURS)], label=f"element {number + 1}")
    if draws.ndim > 1:
        axes.legend(frameon=False, fontsize=8)
    axes.set_title(title, size=10, **PLAIN)
    axes.set_ylim(bottom=0)
    return figure


class Plots:
    """Each method gives a Matplotlib figure. Without names it shows the first parameters."""

    def __init__(self, run: Run, new_figure: NewFigure = Figure) -> None:
        self._run = run
        self._new_figure = new_figure

    def _figure(self, width: float, height: float) -> Figure:
        return self._new_figure(figsize=(width, height), layout="constrained")

    def names(self, wanted: str | Sequence[str] | None = None) -> list[str]:
        run = self._run
        if not run.has_estimates or run.origin.method == "optimize":
            raise InputError("This result has no draws to plot.", "Use hyla.sample or hyla.grid, to the end.")
        elements = {each.name: each.column_names() for each in run.variables} | {
            name: [name] for name in run.columns
        }
        if wanted is None:
            shown = [each for each in run.variables if each.role == "parameter"] or run.variables
            return [name for each in shown for name in each.column_names()][:MOST_SHOWN]
        wanted = [wanted] if isinstance(wanted, str) else wanted
        for name in wanted:
            if name not in elements:
                raise InputError(
                    f"The run has no '{name}'.", suggest(name, elements, "See fit.summary() for the names.")
                )
        return [element for name in wanted for element in elements[name]]

    def _panels(self, names: list[str], draw: Callable[[Axes, str], None]) -> Figure:
        columns = min(len(names), 3) or 1
        rows = -(-len(names) // columns) or 1
        figure = self._figure(3.4 * columns if columns > 1 else 5, 2.2 * rows)
        for number, name in enumerate(names, 1):
            axes = tidy(figure.add_subplot(rows, columns, number))
            axes.set_title(name, size=10, **PLAIN)
            draw(axes, name)
        return figure

    def trace(self, names: str | Sequence[str] | None = None) -> Figure:
        """Each chain along the run. The shaded part is left out of the summaries."""
        run = self._run
        every = -(-run.length // _MOST_TRACE_POINTS)

        def draw(axes: Axes, name: str) -> None:
            steps = np.arange(1, run.length + 1)[::every] * run.thin
            for number, draws in enumerate(run.draws["values"][:, ::every, run.columns[name]]):
                axes.plot(steps, draws, color=COLOURS[number % len(COLOURS)], linewidth=0.5, alpha=0.7)
            axes.axvspan(0, run.skipped * run.thin, color="#888888", alpha=0.15, linewidth=0)
            axes.set_xlim(0, run.length * run.thin)
            kept = run.column(name)[np.isfinite(run.column(name))]
            if kept.size and np.ptp(kept):
                axes.set_ylim(kept.min() - np.ptp(kept) / 5, kept.max() + np.ptp(kept) / 5)

        likelihood = ["LnL"] if names is None and run.taxa else []
        return self._panels(likelihood + self.names(names), draw)

    def _axis_number(self, name: str) -> int | None:
        names = [axis.name for axis in self._run.grid.axes] if self._run.grid else []
        return names.index(name) if name in names else None

    def density(self, names: str | Sequence[str] | None = None, prob: float = 0.95) -> Figure:
        """Each marginal posterior, with its highest-density interval shaded."""
        run = self._run

        def draw(axes: Axes, name: str) -> None:
            draws, number = run.column(name)[np.isfinite(run.column(name))], self._axis_number(name)
            axis = run.grid.axes[number] if run.grid and number is not None else None
            if run.grid and axis and number is not None:
                points, heights, is_discrete = axis.points, run.grid.density(number), axis.discrete
            else:
                points, counts = np.unique(draws, return_counts=True)
                is_discrete = len(points) < 2 or (len(points) < 60 and bool((points == points.round()).all()))
                points, heights = (points, counts / max(draws.size, 1)) if is_discrete else smoothed(draws)
            if is_discrete:
                axes.vlines(points, 0, heights, color=COLOURS[0], linewidth=4)
                if axis and axis.labels:
                    axes.set_xticks(points, axis.labels, **PLAIN)
            else:
                lower, upper = summarise(run, prob)[name].hpd if name in summarise(run, prob) else (0, 0)
                axes.plot(points, heights, color=COLOURS[0])
                inside = ((points >= lower) & (points <= upper)).tolist()
                axes.fill_between(points, heights, where=inside, color=COLOURS[0], alpha=0.25, linewidth=0)
                axes.set_xlim(_occupied(points, heights))
                axes.set_yticks([])
                axes.spines["left"].set_visible(False)
            axes.set_ylim(bottom=0)

        return self._panels(self.names(names), draw)

    def _pair(self, x: str | None, y: str | None) -> list[str]:
        """A side with no name takes the other's next element, or else the first other parameter."""
        named = [self.names(name) for name in (x, y) if name is not None]
        candidates = chain(*(elements[:1] for elements in named), *named, self.names())
        pair = list(dict.fromkeys(candidates))[:2]
        return pair[::-1] if x is None and y is not None else pair

    def joint(self, x: str | None = None, y: str | None = None) -> Figure:
        """Two quantities together: a grid's surface with contours, or a cloud of draws."""
        names = self._pair(x, y)
        if len(names) < 2:
            raise InputError("A joint plot needs two quantities.", "Use plot.density() for one.")
        run, figure = self._run, self._figure(5, 4)
        axes, (across, up) = tidy(figure.add_subplot()), map(self._axis_number, names)
        if run.grid and across is not None and up is not None:
            surface = run.grid.axes[across].points, run.grid.axes[up].points, run.grid.density(up, across)
            axes.contourf(*surface, 12, cmap="Blues")
            axes.contour(*surface, 6, colors="#333333", linewidths=0.4)
            axes.set_xlim(_occupied(surface[0], surface[2].sum(0)))
            axes.set_ylim(_occupied(surface[1], surface[2].sum(1)))
        else:
            every = -(-run.column(names[0]).size // 4000)
            cloud = (run.column(name).ravel()[::every] for name in names)
            axes.plot(*cloud, ".", color=COLOURS[0], markersize=2, alpha=0.4)
        axes.set_xlabel(names[0], **PLAIN)
        axes.set_ylabel(names[1], **PLAIN)
        return figure

    def tree(self, tree: SummaryTree | None = None) -> Figure:
        """The majority-rule consensus, or another summary tree, with its clades' probabilities."""
        if not self._run.trees:
            raise InputError("This result has no trees.", "Sample a PhyloModel.")
        figure = self._figure(8, 1 + 0.24 * len(self._run.taxa))
        draw_tree(figure.add_subplot(), tree or self._run.trees.consensus())
        return figure
