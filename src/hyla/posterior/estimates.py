"""The figures that summarise each quantity, from draws or from a grid's weights."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from weakref import WeakKeyDictionary

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import check_probability
from hyla.core.grid import Grid
from hyla.posterior.diagnostics import convergence
from hyla.posterior.diagnostics.ranks import SortedRows
from hyla.posterior.intervals import moments, quantiles, shortest_intervals
from hyla.posterior.pooling import ByTree, by_tree
from hyla.posterior.run import Run
from hyla.posterior.storage.stored import as_slice
from hyla.posterior.trees.dated import DatedTrees

# Columns are summarised in batches of about this many values, which stay in the cache.
_BATCH = 1 << 16
_VALUES_READ = 1 << 22  # Draws on the disk are read 32 MB at a time.
# From this size on, the compiled diagnostics save about what they take to load.
_COLUMNS_FOR_KERNEL, _VALUES_FOR_KERNEL = 200, 4 * 10**6
# A column that varies by less than this share of itself is a constant that was summed in changing orders.
_ROUNDING = 1e-13

# The last test for stopping has already summarised the run that the user then sees.
_SUMMARIES: "WeakKeyDictionary[Run, dict[float, dict[str, Estimate]]]" = WeakKeyDictionary()
_BY_TREE: "WeakKeyDictionary[Run, dict[str, ByTree]]" = WeakKeyDictionary()
_AGES: "WeakKeyDictionary[DatedTrees, dict[str, Estimate]]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Estimate:
    """The summary of one quantity. A figure that does not exist is NaN."""

    mean: float = math.nan
    sd: float = math.nan
    median: float = math.nan
    eti: tuple[float, float] = (math.nan, math.nan)
    hpd: tuple[float, float] = (math.nan, math.nan)
    rhat: float = math.nan
    ess_bulk: float = math.nan
    ess_tail: float = math.nan
    mcse_mean: float = math.nan
    mcse_eti: tuple[float, float] = (math.nan, math.nan)

    @property
    def least_ess(self) -> float:
        """The lesser of the bulk and the tail ESS, or the one that exists."""
        return self.ess_bulk if self.ess_bulk < self.ess_tail or math.isnan(self.ess_tail) else self.ess_tail


def _batches(draws: Floats, columns: Sequence[int]) -> Iterator[Floats]:
    """The columns in batches, each shaped (column, chain, draw). One reading of the disk serves many."""
    each = draws.shape[0] * draws.shape[1]
    width, read = max(_BATCH // each, 1), max(_VALUES_READ // each, 1)
    for first in range(0, len(columns), read):
        held = np.asarray(draws[..., as_slice(np.array(columns[first : first + read]))])
        for start in range(0, held.shape[2], width):
            # The first copy gathers the columns into the cache, where turning them round is cheap.
            yield held[..., start : start + width].copy().transpose(2, 0, 1).copy()


def _diagnostics(batch: Floats, whole: SortedRows, coupled: Ints | None, by_kernel: bool) -> list[Floats]:
    """R-hat, both ESSs and the mean's error. Coupled chains get the worse of two orders: by time or chain."""
    rhat, bulk, tail, error = convergence.of_a_summary(batch, whole, by_kernel)
    if coupled is None:
        return [rhat, bulk, tail, error]
    reordered = convergence.by_chain(batch, coupled)
    _, own_bulk, own_tail, own_error = convergence.of_a_summary(reordered, by_kernel=by_kernel)
    return [rhat, np.fmin(bulk, own_bulk), np.fmin(tail, own_tail), np.fmax(error, own_error)]


def _quantile_errors(ordered: Floats, share: float, sizes: Floats) -> Floats:
    """A sixth of the distance between the draws that bound the quantile by three errors of its share.

    With one error on each side, as in R's posterior, so few draws lie between that the figure is itself
    noisy. Beside a gap between peaks one side is far the longer, and four errors must still span it.
    """
    error, last = np.sqrt(share * (1 - share) / sizes), ordered.shape[1] - 1
    places = np.nan_to_num(share + 3 * error[:, None] * [-1, 0, 1]).clip(0, 1) * last
    sides = np.diff(np.take_along_axis(ordered, places.round().astype(int), axis=1))
    return np.where(np.isnan(sizes), np.nan, np.maximum(sides.sum(1) / 6, sides.max(1) / 4))


def from_draws(
    draws: Floats,
    prob: float,
    columns: Sequence[int] | None = None,
    checks: Sequence[Sequence[float]] = (),
    coupled: Ints | None = None,
) -> list[Estimate]:
    """An estimate for each of these columns of draws shaped (chain, draw, column); by default, for all.

    `checks` has each column's diagnostics, if they are not those of chains with one target. `coupled` says
    which of a run's coupled chains made each draw.
    """
    chains, length, count = draws.shape
    columns = range(count) if columns is None else columns
    if not length:
        return [Estimate()] * len(columns)
    estimates: list[Estimate] = []
    by_kernel = len(columns) >= _COLUMNS_FOR_KERNEL and chains * length * len(columns) >= _VALUES_FOR_KERNEL
    for batch in _batches(draws, columns):
        whole = SortedRows.of(batch.reshape(len(batch), -1))
        ordered = whole.values
        ordered[np.isnan(ordered[:, -1])] = np.nan
        with np.errstate(all="ignore"):
            is_constant = ordered[:, -1] - ordered[:, 0] < _ROUNDING * np.abs(ordered[:, 0])
            is_constant |= ordered[:, 0] == ordered[:, -1]
            if is_constant.any():
                ordered[is_constant] = ordered[is_constant, ordered.shape[1] // 2, None]
                batch = np.where(is_constant[:, None, None], ordered[:, :1, None], batch)
            means, sds = moments(ordered)
            means[is_constant] = ordered[is_constant, 0]
            sds[is_constant & np.isfinite(means) & (chains * length > 1)] = 0
            lower, medians, upper = quantiles(ordered, (1 - prob) / 2, 0.5, (1 + prob) / 2)
            shortest = shortest_intervals(ordered, prob)
            given = checks[len(estimates) : len(estimates) + len(batch)]
            own = np.transpose(given) if given else _diagnostics(batch, whole, coupled, by_kernel)
            errors = [_quantile_errors(ordered, share, own[2]) for share in ((1 - prob) / 2, (1 + prob) / 2)]
        table = np.column_stack([means, sds, medians, lower, upper, shortest, *errors, *own])
        for row in table.tolist():
            eti, hpd, mcse_eti = zip(row[3:9:2], row[4:9:2], strict=True)
            mean, sd, median, rhat, bulk, tail, mcse_mean = row[:3] + row[9:]
            estimates.append(Estimate(mean, sd, median, eti, hpd, rhat, bulk, tail, mcse_mean, mcse_eti))
    return estimates


def estimates_of(
    run: Run, names: Sequence[str], prob: float, checks: Sequence[Sequence[float]] = ()
) -> list[Estimate]:
    """The estimates of these columns. Islands of trees show in the splits, so those are judged by chain."""
    coupled = run.chains if "chains" in run.draws and not run.is_phylogeny else None
    return from_draws(run.kept(), prob, [run.columns[name] for name in names], checks, coupled)


def from_weights(points: Floats, mass: Floats, heights: Floats, prob: float) -> Estimate:
    """A quantile is the first point at which the mass reaches it; the HPD spans the highest points."""

    def reaching(masses: Floats, share: float) -> int:
        return min(int(np.searchsorted(masses.cumsum(), share - 1e-12)), len(masses) - 1)

    order = points.argsort()
    points, mass, heights = points[order], mass[order], heights[order]
    mean = float(mass @ points)
    shares = (1 - prob) / 2, 0.5, (1 + prob) / 2
    lower, median, upper = (float(points[reaching(mass, share)]) for share in shares)
    by_height = np.argsort(-heights, kind="stable")
    highest = points[by_height[: reaching(mass[by_height], prob) + 1]]
    sd = math.sqrt(mass @ (points - mean) ** 2)
    return Estimate(mean, sd, median, (lower, upper), (float(highest.min()), float(highest.max())))


def _from_grid(grid: Grid, prob: float) -> dict[str, Estimate]:
    estimates = {}
    for number, axis in enumerate(grid.axes):
        mass = grid.marginal(number)
        if axis.labels:
            # Words have no mean; each gets a row for its indicator, whose mean is its probability.
            for label, share in zip(axis.labels, mass.tolist(), strict=True):
                estimates[f"{axis.name}={label}"] = Estimate(share, math.sqrt(max(share * (1 - share), 0)))
        else:
            estimates[axis.name] = from_weights(axis.points, mass, grid.density(number), prob)
    return estimates


def summarise(run: Run, prob: float = 0.95) -> dict[str, Estimate]:
    """Every column but the sampler's own statistics. A grid's axes come from its weights, not its draws."""
    check_probability(prob)
    known = _SUMMARIES.setdefault(run, {})
    if prob not in known:
        known[prob] = _summary(run, prob)
    return known[prob]


def within_trees(run: Run, names: Sequence[str]) -> dict[str, ByTree]:
    batches = _batches(run.kept(), [run.columns[name] for name in names])
    found = (each for batch in batches for each in by_tree(batch, run.pooled_trees))
    return dict(zip(names, found, strict=True))


def summarise_by_tree(run: Run) -> dict[str, ByTree]:
    if run not in _BY_TREE:
        _BY_TREE[run] = within_trees(run, run.summarised_names) if run.has_estimates else {}
    return _BY_TREE[run]


def tree_shares(run: Run) -> dict[str, float]:
    """For each quantity in a regression's table, the share of its variance that is due to the tree."""
    found = summarise_by_tree(run) if run.pooled_trees > 1 else {}
    return {name: found[name].tree_share for name in run.origin.labels if name in found}


def summarise_ages(trees: DatedTrees) -> dict[str, Estimate]:
    """The ages whose mixing is judged, by the name of each clade."""
    if trees not in _AGES:
        found: dict[int, Estimate] = {}
        for length, alike in groupby(trees._age_series(), key=lambda each: each[1].size):
            while batch := dict(islice(alike, max(_BATCH // length, 1))):
                found |= zip(batch, from_draws(np.stack(list(batch.values()), axis=-1), 0.95), strict=True)
        _AGES[trees] = {
            f"the age of {trees._short_name_of(split) if split else 'the root'}": found[split]
            for split in sorted(found)
        }
    return _AGES[trees]


def _summary(run: Run, prob: float) -> dict[str, Estimate]:
    names = run.summarised_names
    if run.origin.is_stepping_stones:
        return {}
    if run.origin.is_optimum:
        return dict.fromkeys(names, Estimate())
    estimates = _from_grid(run.grid, prob) if run.grid else {}
    names = names[len(run.grid.axes) :] if run.grid else names
    checks = [each.pooled for each in summarise_by_tree(run).values()] if run.pooled_trees > 1 else []
    if not checks and run.is_mcmc and (other := next(iter(_SUMMARIES[run].values()), None)):
        # The diagnostics do not depend on the intervals' probability.
        checks = [
            (each.rhat, each.ess_bulk, each.ess_tail, each.mcse_mean)
            for each in map(other.__getitem__, names)
        ]
    sampled = estimates_of(run, names, prob, checks)
    if not run.is_mcmc:
        sampled = [replace(each, rhat=math.nan, ess_bulk=math.nan, ess_tail=math.nan) for each in sampled]
    return estimates | dict(zip(names, sampled, strict=True))
