"""Where each node of a summary tree is drawn."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.trees.sample import SummaryTree, TreeSample

STRONG_SUPPORT = 0.95  # By convention, a clade with this probability is well supported.
_TICKS = 8
_SHADES = (0, 114, 178), (140, 140, 140), (213, 94, 0)  # These are blue, grey and red.


@dataclass(frozen=True, eq=False)
class Phylogram:
    taxa: tuple[str, ...]
    parents: Ints
    across: Floats  # This is each node's distance from the root.
    down: Floats  # This is each node's row.
    support: dict[int, float]
    bar: float  # This is the length of the scale bar, or 0 for a tree with no lengths.
    unit: str
    # A dated tree has an axis in place of the bar. Places are in the units of `across`.
    ticks: dict[float, str] = field(default_factory=dict)
    intervals: dict[int, tuple[float, float]] = field(default_factory=dict)
    colours: dict[int, str] = field(default_factory=dict)  # Branches are coloured by rate or by a trait.
    legend: dict[str, str] = field(default_factory=dict)  # Each meaning has its colour.

    @property
    def width(self) -> float:
        return max([float(self.across.max()), *(right for _, right in self.intervals.values())])


def _round_numbers(low: float, high: float) -> dict[float, str]:
    unit = 10 ** math.floor(math.log10((high - low) / _TICKS))
    step = next(each * unit for each in (1, 2, 5, 10) if each * unit * _TICKS >= high - low)
    numbers = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return {number * step: f"{number * step:.10g}" for number in numbers}


def colour_of(shade: float) -> str:
    """The colour for a shade from -1, for the lowest values, to 1, for the highest."""
    channels = (round(np.interp(shade, [-1, 0, 1], own)) for own in zip(*_SHADES, strict=True))
    return "#{:02x}{:02x}{:02x}".format(*channels)


def _colour_of_rate(rate: float) -> str:
    return colour_of(math.log2(max(rate, 1e-9)))


def _on_a_time_axis(drawn: Phylogram, summary: SummaryTree, trees: DatedTrees, prob: float) -> Phylogram:
    splits = trees.splits_of(summary.tree).tolist()
    ages = trees._ages_of(splits, prob)
    root = ages[splits[0]].median + drawn.across[0]
    oldest = max(root, *(each.hpd[1] for each in ages.values()))
    bars = {node: ages[split].hpd for node, split in enumerate(splits) if np.ptp(ages[split].hpd)}
    intervals = {node: (oldest - upper, oldest - lower) for node, (lower, upper) in bars.items()}
    drawn = replace(drawn, across=drawn.across + oldest - root, intervals=intervals, bar=0.0)
    if trees.present is None:
        ticks = {oldest - age: text for age, text in _round_numbers(oldest - drawn.width, oldest).items()}
    else:
        first = trees.present - oldest
        ticks = {year - first: text for year, text in _round_numbers(first, first + drawn.width).items()}
    drawn = replace(drawn, ticks=ticks, unit="age" if trees.present is None else "year")
    if not trees._relaxed:
        return drawn
    clock, subsets = next(iter(trees._relaxed.items()))
    rates = trees._estimates(splits, partial(trees._rates_in, clock), 0.95)
    colours = {node: _colour_of_rate(rates[split].median) for node, split in enumerate(splits)}
    label = f"rate{subsets}" if len(trees._relaxed) > 1 else "rate"
    names = {f"{label}: half or less": 0.5, "average": 1.0, "twice or more": 2.0}
    legend = {name: _colour_of_rate(rate) for name, rate in names.items()}
    return replace(drawn, colours=colours, legend=legend)


def phylogram(summary: SummaryTree, trees: TreeSample, prob: float = 0.95) -> Phylogram:
    """Small clades are drawn before large ones, which keeps a long tree easy to follow."""
    tree, children, order = summary.tree, summary.tree.children(), summary.tree.postorder()
    has_lengths = bool(np.nansum(tree.lengths) > 0)
    lengths = np.nan_to_num(tree.lengths) if has_lengths else np.ones(len(order))
    sizes, across, down = np.ones(len(order)), np.zeros(len(order)), np.zeros(len(order))
    for node in order:
        sizes[node] = sizes[children[node]].sum() or 1
    for node in reversed(order):  # At first `down` is the top row of each clade.
        row = down[node]
        for child in sorted(children[node], key=lambda child: sizes[child]):
            across[child], down[child] = across[node] + lengths[child], row
            row += sizes[child]
    for node in filter(children.__getitem__, order):
        down[node] = (down[children[node]].min() + down[children[node]].max()) / 2
    bar = float(f"{across.max() / 5:.0e}") if has_lengths else 0.0
    unit = "units of branch length" if trees.is_rooted else "substitutions per site"
    drawn = Phylogram(tree.taxa, tree.parents, across, down, summary.support, bar, unit)
    return _on_a_time_axis(drawn, summary, trees, prob) if isinstance(trees, DatedTrees) else drawn
