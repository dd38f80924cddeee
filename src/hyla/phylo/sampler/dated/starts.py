"""Where a dated chain starts: at random ages that the calibrations allow, on a clock far from saturation."""

import math
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.core.tree import Tree
from hyla.phylo.dating.model import DatedModel, Timescale
from hyla.phylo.parameters.priors import Fixed
from hyla.phylo.sampler import starts
from hyla.phylo.target import TreeTarget
from hyla.phylo.trees import constraints

# The first tree's height in substitutions. On a much taller tree the likelihood is flat, and gives no lead.
_HEIGHT = 0.1


@dataclass(frozen=True)
class DatedStart:
    parents: Ints  # The nodes are numbered as in a draw.
    ages: Floats
    logs: Floats  # These are shaped (clock, node), as in `trees.time_tree.Nodes`.
    values: Floats


def _rooted(parents: Ints, timescale: Timescale) -> Ints:
    """The parents in the rooted tree, from those in an unrooted one whose last tip is the origin."""
    taxa = timescale.taxa
    above = Tree((), parents, np.zeros(len(parents))).hung_from(taxa).parents.tolist()
    numbers = {clade: number for number, clade in enumerate(timescale.locked, taxa)}
    clades, spare = constraints.clades(np.array(above), taxa + 1), iter(range(taxa + len(numbers), 2 * taxa))
    new = [*range(taxa), -1, *(numbers.get(clade) or next(spare) for clade in clades[taxa + 1 :])]
    found = np.empty(2 * taxa - 1, np.int32)
    for old, number in enumerate(new):
        if number >= 0:
            found[number] = new[above[old]]
    return found


def _renumbered(start: DatedStart, timescale: Timescale) -> DatedStart:
    """Number the free forks by their nearest locked ancestors. Then each number has the same one in every
    start, so that a chain can take up the tree of any other."""
    first_free, above = timescale.taxa + len(timescale.locked), start.parents.tolist()
    nearest = above.copy()
    for node in Tree((), start.parents, np.empty(0)).postorder()[-2::-1]:
        nearest[node] = above[node] if above[node] < first_free else nearest[above[node]]
    old = np.array([*range(first_free), *sorted(range(first_free, len(above)), key=nearest.__getitem__)])
    parents = np.append(np.argsort(old), -1)[start.parents[old]].astype(np.int32)
    return DatedStart(parents, start.ages[old], start.logs[:, old], start.values)


def _root_age(dated: DatedModel, floor: float, random: np.random.Generator) -> float:
    timescale, rate = dated.timescale, dated.dating.rate
    calibration, share = timescale.calibrations.get(timescale.taxa), random.uniform(0.25, 0.75)
    tips = [each.limits[0] for node, each in timescale.calibrations.items() if node < timescale.taxa]
    span = floor - (min(tips) if len(tips) == timescale.taxa else 0.0) or _HEIGHT / rate.quantile(0.5)
    if calibration is None:
        return floor + 2 * share * span
    (lower, upper), drawn = calibration.limits, calibration.prior.quantile(share)
    if drawn <= floor or (isinstance(rate, Fixed) and (drawn - floor) * rate.values[0] > 10 * _HEIGHT):
        floor = max(floor, lower)
        return floor + share * min(2 * span, upper - floor)
    return drawn


def _ages(tree: Tree, dated: DatedModel, random: np.random.Generator) -> Floats:
    calibrations, order, above = dated.timescale.calibrations, tree.postorder(), tree.parents.tolist()
    floors, levels = [0.0] * len(order), [0] * len(order)
    for node in order[:-1]:
        floors[node] = max(floors[node], calibrations[node].limits[0] if node in calibrations else 0.0)
        floors[above[node]] = max(floors[above[node]], floors[node])
        levels[above[node]] = max(levels[above[node]], levels[node] + 1)
    ages = np.zeros(len(order))
    ages[tree.root] = _root_age(dated, floors[tree.root], random)
    for node in order[-2::-1]:
        floor, ceiling = floors[node], ages[above[node]] if levels[node] else 0.0
        drawn = math.nan
        if node in calibrations:
            ceiling = min(ages[above[node]], calibrations[node].limits[1])
            drawn = calibrations[node].prior.quantile(random.uniform(0.1, 0.9))
        share = random.uniform(0.25, 0.75) ** (1 / (levels[node] or 1))
        ages[node] = drawn if floor < drawn < ceiling else floor + share * (ceiling - floor)
    return ages


def dated_start(target: TreeTarget, random: np.random.Generator) -> DatedStart:
    dated = target.dated
    assert dated
    parents = _rooted(starts.random_topology(target, random), dated.timescale)
    ages = _ages(Tree(target.taxa, parents, np.empty(0)), dated, random)
    values, span = starts.random_values(target, np.ones((1, 1)), random), float(np.ptp(ages))

    def place(row: int, centre: float) -> None:
        if terms := target.table.rows[row].terms:
            values[row] = starts.near(centre, terms, random, 2)

    place(dated.rate, min(dated.dating.rate.quantile(0.5), min(_HEIGHT, 3 * target.divergence) / span))
    for row, each in dated.tree_parameters.items():
        if each.unit != "share":
            place(row, each.start / span if each.unit == "rate" else each.start * span)
    lengths = values[dated.rate] * np.where(parents < 0, span, ages[parents] - ages)
    logs = np.zeros((len(dated.clocks), len(parents)))
    for own, clock, row in zip(logs, dated.clocks, dated.variances, strict=True):
        # The rates then vary by about a third.
        place(row, 0.1 * float(lengths.mean()) ** clock.kind.variance_power)
        if clock.kind.is_independent:
            own[:] = np.log(lengths)
    return _renumbered(DatedStart(parents, ages, logs, values), dated.timescale)


def dated_start_at(target: TreeTarget, draw: Arrays) -> DatedStart:
    dated, parents, values = target.dated, draw["parents"], target.table.values_in(draw["values"])
    assert dated
    logs, tiny = np.zeros((len(dated.clocks), len(parents))), np.finfo(float).tiny
    all_rates = draw.get("rates", logs).reshape(logs.shape)
    for own, clock, rates in zip(logs, dated.clocks, all_rates, strict=True):
        if clock.kind.is_independent:
            own[:] = np.log(np.maximum(rates * values[dated.rate] * draw["lengths"], tiny))
        elif clock.kind.is_relaxed:
            # A draw has the mean of the rates at the two ends of each branch, and the root's rate is 1.
            for node in Tree(target.taxa, parents, np.empty(0)).postorder()[-2::-1]:
                own[node] = math.log(max(2 * rates[node] - math.exp(own[parents[node]]), tiny))
    return _renumbered(DatedStart(parents, draw["ages"], logs, values), dated.timescale)
