"""A dated target, laid out as the structs that its sweep works on. Here the origin is a node."""

from dataclasses import fields
from typing import Any

import numpy as np

from hyla.core.arrays import Ints
from hyla.phylo.dating.model import Layout
from hyla.phylo.moves.dated import scalers
from hyla.phylo.parameters.priors import Fixed, Terms
from hyla.phylo.parameters.table import ZERO
from hyla.phylo.sampler.dated import state as kernels
from hyla.phylo.sampler.dated.starts import DatedStart
from hyla.phylo.sampler.dated.state import Clocks, DatedState, Epochs, Journal, Nodes, Scaler, TreePrior
from hyla.phylo.sampler.new_state import ints
from hyla.phylo.sampler.state import Density, State
from hyla.phylo.sampler.tuning import GRADES, count_widths
from hyla.phylo.target import TreeTarget
from hyla.phylo.trees.topology import Topology

_CLOCKS = {
    "strict": kernels.STRICT,
    "igr": kernels.WHITE_NOISE,
    "wn": kernels.WHITE_NOISE,
    "iln": kernels.LOGNORMAL,
    "tk02": kernels.AUTOCORRELATED,
}
_PROCESSES = {
    "uniform": kernels.UNIFORM,
    "coalescent": kernels.COALESCENT,
    "birthdeath": kernels.BIRTH_DEATH,
    "fossilization": kernels.FOSSILIZED,
}


def _with_origin(of_nodes: Any, value: float = 0) -> Any:
    return np.insert(of_nodes, (of_nodes.shape[-1] + 1) // 2, value, axis=-1)


def topology_of(start: DatedStart) -> Topology:
    taxa, nodes = (len(start.parents) + 1) // 2, len(start.parents) + 1
    tree = Topology.of(np.full(nodes, -1), np.zeros((len(start.logs), nodes)))
    unused = [4 * node + (node != taxa) for node in range(nodes)]
    for node, parent in enumerate(_with_origin(start.parents + 1).tolist()):
        if node != taxa:
            half = unused[parent or taxa]
            tree.across[4 * node], tree.across[half] = half, 4 * node
            unused[parent or taxa] += 1
    return tree


def extra_widths(target: TreeTarget) -> int:
    """See `kernels.dated.node_moves.first_scaler_width`. A scaler has one for each octave of clade size."""
    assert target.layout
    return 2 * (2 * len(target.taxa) + GRADES) + GRADES * len(scalers.scalers_of(target.layout, target.table))


def _epochs(layout: Layout, has_cut: bool) -> Epochs:
    shifts = layout.dating.shifts
    starts = sorted({0.0}.union(*shifts))
    rows = [
        [
            own[sum(shift > start for shift in ages)]
            for own, ages in zip(layout.birth_death, shifts, strict=True)
        ]
        for start in starts
    ]
    if has_cut:
        starts, rows = [0.0, *starts], [[*rows[0][:2], ZERO], *rows]
    return Epochs(len(starts), np.array(starts), ints(rows), *np.zeros((8, len(starts))))


def _nearest_above(parents: Ints, is_marked: Ints) -> Ints:
    """For each node, its nearest marked ancestor; the root counts as one. -1 for the root and the origin."""
    nearest = _with_origin(np.where(parents < 0, -1, parents + 1), -1).astype(np.int64)
    while (climbs := (nearest >= 0) & (is_marked[nearest] == 0) & (nearest[nearest] >= 0)).any():
        nearest[climbs] = nearest[nearest[climbs]]
    return np.asarray(nearest)


def _tree_prior(layout: Layout, start: DatedStart) -> TreePrior:
    timescale, dating = layout.timescale, layout.dating
    taxa, numbers = timescale.taxa, np.arange(2 * timescale.taxa)
    calibrations = {node + (node >= taxa): each.prior for node, each in timescale.calibrations.items()}
    terms = {node: each.terms()[0] for node, each in calibrations.items() if not isinstance(each, Fixed)}
    is_dated = ints(np.isin(numbers, list(calibrations)))
    is_locked = ints((numbers > taxa) & (numbers <= taxa + len(timescale.locked)))
    regions, flat = _nearest_above(start.parents, is_dated), Density.of(Terms())
    has_cut = dating.process == "fossilization" and dating.sampling == "diversity"
    return TreePrior(
        kind=kernels.LEVEL if timescale.is_level else _PROCESSES[dating.process],
        calibrations=tuple(Density.of(terms[node]) if node in terms else flat for node in numbers.tolist()),
        is_dated=is_dated,
        is_fixed=ints(((numbers <= taxa) | (is_dated > 0)) & ~np.isin(numbers, list(terms))),
        is_locked=is_locked,
        homes=_nearest_above(start.parents, is_locked),
        regions=regions,
        region_tips=ints(
            np.bincount(regions[(regions >= 0) & ((numbers < taxa) | (is_dated > 0))], minlength=2 * taxa)
        ),
        epochs=_epochs(layout, has_cut),
        sampled=1.0 if dating.sampling == "diversity" else dating.sampled_share,
        unsampled=timescale.unsampled,
        has_cut=has_cut,
        removes=dating.sampling == "fossiltip",
        population=layout.population,
        copies=dating.copies,
        shared_term=0.0,
        by_age=ints(np.delete(numbers, taxa)),
        lineages=np.zeros(2 * taxa, np.int64),
        tips_seen=np.zeros(2 * taxa, np.int64),
    )


def _scaler(scaler: scalers.Scaler, layout: Layout) -> Scaler:
    speciation, extinction, fossilization = layout.birth_death
    clocks, rows = range(len(layout.clocks)), scaler.rows.keys()
    of_ages = {*speciation, *extinction, *fossilization, layout.population}
    changes_branches = bool(scaler.gaps or scaler.shifts or rows - of_ages)
    return Scaler(
        count=len(rows),
        rows=ints(list(rows)),
        powers=np.array(list(scaler.rows.values()), float),
        is_share=ints([row in (*extinction, *fossilization) for row in rows]),
        gaps=scaler.gaps,
        shifts=np.array([scaler.shifts.get(clock, 0.0) for clock in clocks]),
        carries=ints([clock in scaler.carries for clock in clocks]),
        changes_ages=bool(rows & of_ages),
        changes_rates=changes_branches and (layout.is_relaxed or not scaler.keeps_lengths),
        keeps_lengths=scaler.keeps_lengths,
        tries=scaler.tries,
    )


def _nodes(start: DatedStart) -> Nodes:
    ages, taxa = _with_origin(start.ages), (len(start.parents) + 1) // 2
    is_ancestor = np.zeros(len(ages), np.int64)
    is_ancestor[:taxa] = start.ages[:taxa] == start.ages[start.parents[:taxa]]
    return Nodes(ages, is_ancestor, _with_origin(start.logs).ravel(), *np.zeros((2, len(ages))))


def dated_state(state: State, target: TreeTarget, start: DatedStart) -> DatedState:
    layout, taxa = target.layout, len(target.taxa)
    assert layout
    nodes, clocks, rows = 2 * taxa, len(layout.clocks), len(target.table.rows)
    own = tuple(_scaler(each, layout) for each in scalers.scalers_of(layout, target.table))
    journal = Journal(
        count=0,
        touched=np.zeros(nodes, np.int64),
        marks=np.zeros(nodes, np.int64),
        nodes=_nodes(start),
        across=np.zeros(4 * nodes, np.int64),
        lengths=np.zeros(clocks * nodes),
        row_count=0,
        rows=np.zeros(rows, np.int64),
        values=np.zeros(rows),
        shared_term=0.0,
        has_new_epochs=0,
        has_new_links=0,
        has_new_lengths=np.zeros(clocks, np.int64),
    )
    kinds = ints([_CLOCKS[clock.kind] for clock in layout.clocks])
    dated = DatedState(
        **{each.name: getattr(state, each.name) for each in fields(state)},
        nodes=_nodes(start),
        clocks=Clocks(layout.rate, kinds, ints(layout.variances), layout.is_relaxed, layout.is_independent),
        tree_prior=_tree_prior(layout, start),
        journal=journal,
        is_stale=np.zeros(clocks * nodes, np.int64),
        scalers=own,
        scaler_count=len(own),
        first_width=count_widths(target.table, target.blocks, clocks),
        derived=ints([(what, row, node + 1) for what, row, node in layout.derived]),
        derived_count=len(layout.derived),
        clade=np.zeros(nodes, np.int64),
    )
    dated.keep_alive(state)
    return dated
