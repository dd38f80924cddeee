"""A dated target, laid out as the structs that its sweep works on. Here the origin is a node."""

from dataclasses import replace
from typing import Any

import numpy as np

from hyla.phylo.compiled.structs import as_struct, ints
from hyla.phylo.dating.model import DatedModel
from hyla.phylo.likelihood.site_sums import SPARE_MESSAGES
from hyla.phylo.moves.dated import scalers
from hyla.phylo.parameters.priors import Fixed, Terms
from hyla.phylo.sampler.dated.starts import DatedStart
from hyla.phylo.sampler.dated.state import Clocks, CompiledScaler, DatedState
from hyla.phylo.sampler.state import State
from hyla.phylo.sampler.tuning import BINS, count_widths
from hyla.phylo.target import TreeTarget
from hyla.phylo.trees.time_tree import Nodes, TimeTree, UndoLog
from hyla.phylo.trees.topology import Topology


def _with_origin(of_nodes: Any) -> Any:
    return np.insert(of_nodes, (of_nodes.shape[-1] + 1) // 2, 0, axis=-1)


def topology_of(start: DatedStart) -> Topology:
    taxa, nodes = (len(start.parents) + 1) // 2, len(start.parents) + 1
    tree = Topology.of(np.full(nodes, -1), np.zeros((len(start.logs), nodes)))
    unused = [4 * node if node == taxa else 4 * node + 1 for node in range(nodes)]
    for node, parent in enumerate(_with_origin(start.parents + 1).tolist()):
        if node != taxa:
            half = unused[parent or taxa]
            tree.across[4 * node], tree.across[half] = half, 4 * node
            unused[parent or taxa] += 1
    return tree


def extra_widths(target: TreeTarget) -> int:
    """See `moves.dated.nodes.first_scaler_width`. A scaler has one for each octave of clade size."""
    assert target.dated
    of_ages = 2 * (2 * len(target.taxa) + 2 * BINS + 1)
    return of_ages + BINS * len(scalers.scalers_of(target.dated, target.table))


def _scaler(scaler: scalers.Scaler, dated: DatedModel) -> CompiledScaler:
    clocks, rows, parameters = range(len(dated.clocks)), scaler.rows.keys(), dated.tree_parameters
    of_ages = parameters.keys()
    changes_branches = bool(scaler.gaps or scaler.shifts or rows - of_ages)
    return CompiledScaler(
        count=len(rows),
        rows=ints(list(rows)),
        powers=np.array(list(scaler.rows.values()), float),
        is_share=ints([row in parameters and parameters[row].unit == "share" for row in rows]),
        gaps=scaler.gaps,
        shifts=np.array([scaler.shifts.get(clock, 0.0) for clock in clocks]),
        carries=ints([clock in scaler.carries for clock in clocks]),
        changes_ages=bool(rows & of_ages),
        changes_rates=changes_branches and (dated.is_relaxed or not scaler.keeps_lengths),
        keeps_lengths=scaler.keeps_lengths,
        tries=scaler.tries,
    )


def nodes_of(start: DatedStart) -> Nodes:
    ages, taxa = _with_origin(start.ages), (len(start.parents) + 1) // 2
    is_ancestor = np.zeros(len(ages), np.int64)
    is_ancestor[:taxa] = start.ages[:taxa] == start.ages[start.parents[:taxa]]
    return Nodes(ages, is_ancestor, _with_origin(start.logs).ravel(), *np.zeros((2, len(ages))))


def dated_state(state: State, target: TreeTarget, start: DatedStart) -> DatedState:
    dated, taxa, nodes = target.dated, len(target.taxa), np.arange(state.tree.nodes)
    assert dated
    calibrations = dated.timescale.calibrations
    ages = {node if node < taxa else node + 1: each.prior for node, each in calibrations.items()}
    free = {node: as_struct(each.terms()[0]) for node, each in ages.items() if not isinstance(each, Fixed)}
    undo_log, flat = UndoLog.of(state.tree, nodes_of(start), len(state.values)), as_struct(Terms())
    tree = TimeTree(state.tree, state.values, nodes_of(start), undo_log, ints(np.isin(nodes, list(ages))))
    is_locked = ints((nodes > taxa) & (nodes <= taxa + len(dated.timescale.locked)))
    distributions = ints([clock.kind.distribution for clock in dated.clocks])
    own = tuple(_scaler(each, dated) for each in scalers.scalers_of(dated, target.table))
    return DatedState.extending(
        state,
        nodes=tree.nodes,
        undo_log=tree.undo_log,
        is_dated=tree.is_dated,
        clocks=Clocks(
            dated.rate, distributions, ints(dated.variances), dated.is_relaxed, dated.is_independent
        ),
        tree_prior=dated.dating.tree_prior.compiled(tree, dated.tree_prior_rows),
        shared_term=0.0,
        has_sampled_ancestors=dated.dating.tree_prior.has_sampled_ancestors,
        calibrations=tuple(free.get(node, flat) for node in nodes.tolist()),
        is_fixed=ints(((nodes <= taxa) | (tree.is_dated > 0)) & ~np.isin(nodes, list(free))),
        is_locked=is_locked,
        locked_above=tree.nearest_above(is_locked),
        is_stale=np.zeros(len(distributions) * len(nodes), np.int64),
        set_aside=np.zeros(SPARE_MESSAGES, np.int64),
        set_aside_count=0,
        scalers=own,
        scaler_count=len(own),
        first_width=count_widths(target.table, target.blocks, len(distributions)),
        derived=tuple(as_struct(replace(each, node=each.node + 1)) for each in dated.derived),
        derived_count=len(dated.derived),
        clade=np.zeros(len(nodes), np.int64),
        stems=np.zeros(2 * len(nodes)),
    )
