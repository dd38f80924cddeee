"""From the notes to a plan, which shares out the sampler's time so that all splits mix about as fast.

A quantity's *lag* is its autocorrelation time in tours. A split's *effort* is the number of times that the
focus passes it for each tour, and its lag falls in proportion. The numbers here are judgements, which were
tried on real analyses of 8 to 756 taxa. They bear on the speed alone.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.core.chain import UNHEATED
from hyla.phylo.compiled.structs import ints
from hyla.phylo.regions.division import Division, NotedSplits
from hyla.phylo.regions.notes import Notes
from hyla.phylo.regions.plan import no_regions
from hyla.phylo.regions.resolutions import Centres, Resolutions, resolutions_in
from hyla.phylo.regions.rogues import Rogues, Survey, choose_rogues
from hyla.phylo.target import TreeTarget
from hyla.posterior.diagnostics.convergence import ess_mean

REGIONS, _EFFORTS = f"{UNHEATED} regions/", f"{UNHEATED} efforts/"

_CERTAIN = 0.98  # A split in this share of the notes is a border.
_IN_DOUBT = 0.04  # A split this far from 0 and 1 is planned for. The verdict waits for those at 0.05.
_SHORTEST_LAG = 4.0  # The likelihood and the ages seldom have less, so nothing else is brought below this.
_MOST_TOURS = 8  # The regions together get at most this many tours' generations for each tour.
_COST_WEIGHT = 0.5  # A region that costs as much as a tour may have a lag that is longer by this share.
_TRAVEL = 0.7  # A round of leaps should add up to this much of an independent draw.
_NOISE = 2.5  # By chance alone, the longest of several lags may be so many times the true one.
# Two regions also jump as one if their splits are so correlated, and no more than so many borders part them.
_COUPLED, _MOST_BETWEEN, _MOST_COUPLED_SPLITS = 0.5, 8, 100
_LARGEST_JUMP = 64  # A region with more borders has too many resolutions for the notes to show.


class _Visit(NamedTuple):
    borders: list[int]  # The top comes first.
    steps: int
    jumps: int
    resolutions: Resolutions | None


def _lags(series: Floats, spacing: float) -> Floats:
    """Where the notes are too far apart to show a lag, it is taken to be short. A constant has NaN."""
    notes = series.shape[1] / ess_mean(series[:, None]) if len(series) else np.zeros(0)
    return np.where(notes > 2, notes * spacing, np.minimum(notes * spacing, _SHORTEST_LAG))


def _plan_blocks(tuning: Arrays, target: TreeTarget, values: Floats, spacing: float) -> float:
    """Set the effort of each block. Returns the lag that nothing planned here can shorten."""
    spreads = np.abs(values - np.median(values, axis=1, keepdims=True))
    lags = np.nan_to_num(np.fmax(_lags(values, spacing), _lags(spreads, spacing)), nan=np.inf)
    of_row = dict(zip(target.table.free, lags[1:].tolist(), strict=True))
    others = [lags[0], *(lag for row, lag in of_row.items() if target.table.rows[row].is_of_tree)]
    floor = max([_SHORTEST_LAG, *(lag / _NOISE for lag in others if lag < np.inf)])
    efforts = tuning["block_efforts"]
    for number, block in enumerate(target.blocks):
        tried, travelled = tuning["block_travel"][number]
        enough = min(_TRAVEL * (tried + 1) / (travelled + 1e-9) / block.proposals, 1)
        excess = max(of_row[row] for row in block.rows) / (_NOISE * floor)
        efforts[number] = np.clip(efforts[number] * excess, enough, 1)
    tuning["block_travel"][:] = 0
    return float(floor)


def _effort(need: float, lag: float, share: float) -> float:
    """The effort for a region whose round takes this share of a tour.

    Part of its lag may come from outside it, and no effort shortens that. So the more it costs, the longer
    the lag that is accepted: need / effort = lag * (1 + share * (effort - 1)).
    """
    linear = 1 - share
    return float((np.sqrt(linear**2 + 4 * share * need / lag) - linear) / (2 * share))


def _walks(needs: dict[int, float], rounds: dict[int, int], lag: float, tour: int) -> dict[int, int]:
    """The generations in each region that bring its lag down to this, or as near as the limit allows."""
    while True:
        walks = {
            top: _effort(need, lag, _COST_WEIGHT * rounds[top] / tour) - 1 for top, need in needs.items()
        }
        steps = {top: round(each * rounds[top]) if each > 0.5 else 0 for top, each in walks.items()}
        if sum(steps.values()) <= _MOST_TOURS * tour:
            return steps
        lag *= 1.1


def _coupled(division: Division, doubtful: Ints, indicators: Floats) -> tuple[Division, list[int]]:
    """The division without the borders between regions whose splits go together, and its joined regions."""
    tops, is_border, joined = division.tops[doubtful], division.is_border.copy(), set()
    scores = (indicators - indicators.mean(axis=1, keepdims=True)) / indicators.std(axis=1, keepdims=True)
    # BLAS would start threads, which then spin for longer than this takes.
    correlations = np.abs(np.einsum("in,jn->ij", scores, scores)) / scores.shape[1]
    firsts, seconds = np.nonzero((correlations > _COUPLED) & (tops[:, None] < tops))
    for pair in sorted(set(zip(tops[firsts].tolist(), tops[seconds].tolist(), strict=True))):
        if len(crossed := division.between(*pair)) <= _MOST_BETWEEN:
            is_border[crossed] = False
            joined.update(crossed)
    wider = Division(division.splits, is_border)
    return wider, sorted({int(wider.tops[border]) for border in joined})


def _as_arrays(visits: list[_Visit], keys: Ints, rogues: Rogues) -> Arrays:
    borders = [border for each in visits for border in each.borders]
    splits, places = np.unique(np.append(keys[borders], rogues.keys), return_inverse=True)
    known = [each.resolutions for each in visits if each.resolutions]
    counts = (len(each.resolutions.weights) if each.resolutions else 0 for each in visits)
    arrays = no_regions() | {
        "sizes": ints([len(visits), len(splits), len(rogues.keys)]),
        "splits": splits,
        "border_starts": ints([0, *accumulate(len(each.borders) for each in visits)]),
        "borders": ints(places[: len(borders)]),
        "rogues": ints(places[len(borders) :]),
        "rogue_tries": rogues.tries,
        "rogue_counts": rogues.counts,
        "steps": ints([each.steps for each in visits]),
        "jumps": ints([each.jumps for each in visits]),
        "resolution_starts": ints([0, *accumulate(counts)]),
        "clade_starts": ints([0, *accumulate(len(row) for each in known for row in each.keys)]),
    }
    for name, parts in zip(Resolutions._fields, zip(*known, strict=True), strict=False):
        arrays[name] = np.concatenate([part.ravel() for part in parts])
    return arrays


def _last_efforts(tuning: Arrays, keys: Ints) -> Floats:
    known = zip(
        *(tuning.get(_EFFORTS + name, np.zeros(0)).tolist() for name in ("keys", "values")), strict=True
    )
    efforts = dict(known)
    return np.array([efforts.get(key, 1.0) for key in keys.tolist()])


def _last_counts(tuning: Arrays) -> dict[int, Floats]:
    if REGIONS + "rogues" not in tuning:
        return {}
    keys = tuning[REGIONS + "splits"][tuning[REGIONS + "rogues"]]
    return dict(zip(keys.tolist(), tuning[REGIONS + "rogue_counts"], strict=True))


def plan_effort(tuning: Arrays, target: TreeTarget, notes: Notes, since: int, clades: Survey) -> None:
    """Plan the regions and the blocks. Lags go by the notes after step `since`, when the last plan began."""
    # In the order of the chains, only a chain's own moves count as mixing, and not the swaps.
    recent = np.flatnonzero(notes.steps > since)
    recent = recent[np.argsort(notes.chains[recent], kind="stable")]
    spacing = float(np.median(np.diff(notes.steps[-len(recent) :]))) / target.tour
    lag = _plan_blocks(tuning, target, notes.values[recent].T, spacing) if since else _SHORTEST_LAG

    splits = NotedSplits(notes.keys, notes.parents)
    division = Division(splits, splits.shares >= _CERTAIN)
    doubtful = np.flatnonzero(np.abs(splits.shares - 0.5) < 0.5 - _IN_DOUBT)
    indicators, tops = splits.indicators(doubtful), division.tops[doubtful]
    # A split that has not changed of late keeps its effort.
    lags = np.nan_to_num(_lags(indicators[:, recent], spacing), nan=lag)
    needs = lags * _last_efforts(tuning, splits.keys[doubtful])
    of_region = {top: float(needs[tops == top].max(initial=0)) for top in division.in_preorder()}
    rounds = {top: 4 * len(division.lower_borders[top]) - 2 for top in of_region}
    steps = _walks(of_region, rounds, lag, target.tour)
    efforts = {top: 1 + steps[top] / rounds[top] for top in steps}
    tuning[_EFFORTS + "keys"] = splits.keys[doubtful]
    tuning[_EFFORTS + "values"] = np.array([efforts[top] for top in tops.tolist()])

    centres = Centres(splits, notes.roots) if notes.roots.size and len(doubtful) else None

    def visit(division: Division, top: int, steps: int, effort: float) -> _Visit:
        borders, known = [top, *division.lower_borders[top]], None
        if centres and len(borders) <= _LARGEST_JUMP:
            known = resolutions_in(division, top, centres)
        return _Visit(borders, steps, round(effort), known)

    visits = [visit(division, top, steps[top], efforts[top]) for top in steps if of_region[top]]
    if centres:
        slowest = np.argsort(-needs, kind="stable")[:_MOST_COUPLED_SPLITS]
        wider, joined = _coupled(division, doubtful[slowest], indicators[slowest])
        for top in joined:
            effort = tuning[_EFFORTS + "values"][wider.tops[doubtful] == top].max()
            visits.append(visit(wider, top, 0, effort))
    rogues = choose_rogues(clades, splits.keys[splits.shares > 0.5], _last_counts(tuning))
    arrays = _as_arrays([each for each in visits if each.steps or each.resolutions], splits.keys, rogues)
    tuning |= {REGIONS + name: array for name, array in arrays.items()}
