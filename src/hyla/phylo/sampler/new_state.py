"""A target, laid out as the structs that the compiled sweep works on."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hyla.core.arrays import Floats, Ints, Stream
from hyla.core.chain import Plan
from hyla.phylo.compiled.structs import address_of
from hyla.phylo.compiled.vectors import Precision
from hyla.phylo.likelihood.compiled_shard import Partition
from hyla.phylo.likelihood.shards import owners, shards_of
from hyla.phylo.likelihood.thread_group import Team
from hyla.phylo.parameters import blocks
from hyla.phylo.parameters.priors import BranchTerms, Terms
from hyla.phylo.parameters.table import BRANCH_LIMITS, ONE, TREE_LENGTH, limited
from hyla.phylo.sampler import tuning
from hyla.phylo.sampler.state import Block, Density, Priors, Schedule, Selection, State
from hyla.phylo.target import MoveMix, TreeTarget
from hyla.phylo.trees.constraint_bits import Fences
from hyla.phylo.trees.constraints import log_topologies
from hyla.phylo.trees.parsimony import StateSets, add_regraft_costs
from hyla.phylo.trees.topology import Topology


def ints(values: object) -> Ints:
    return np.array(values, np.int64).ravel()


def _log_topology(target: TreeTarget) -> float:
    """Of a dated tree, the constant that the kernels leave out of the uniform prior with level tips."""
    taxa, layout = len(target.taxa), target.layout
    if not layout:
        return -log_topologies(taxa, target.partings) if target.role == "start" else 0.0
    return layout.timescale.is_level * ((taxa - 1) * math.log(2) - math.lgamma(taxa + 1) - math.log(taxa - 1))


def _priors(target: TreeTarget) -> Priors:
    rows, taxa = target.table.rows, len(target.taxa)
    branches = [prior.terms(taxa) for prior in target.branch_priors] or [
        BranchTerms(Terms(), Terms(), Terms())
    ]
    limits = (0.0, math.inf) if target.layout else BRANCH_LIMITS
    terms = [row.terms or Terms() for row in rows]
    terms[TREE_LENGTH : TREE_LENGTH + len(branches)] = [each.total for each in branches]
    simplexes, scales = [row.simplex for row in rows], [ONE] * len(rows)
    for lengths, rates in blocks.absolute_rates(target.table, target.by_stretch).items():
        for row in rates:
            simplexes[row], scales[row] = range(0), TREE_LENGTH + lengths
    densities = {each: Density.of(each) for each in set(terms)}
    return Priors(
        topology=_log_topology(target),
        internal=tuple(Density.of(limited(each.internal, limits)) for each in branches),
        external=tuple(Density.of(limited(each.external, limits)) for each in branches),
        rows=tuple(densities[each] for each in terms),
        simplex_starts=ints([simplex.start for simplex in simplexes]),
        simplex_stops=ints([simplex.stop for simplex in simplexes]),
        scales=ints(scales),
        units=np.array([row.unit for row in rows]),
        recorded=ints(target.table.recorded),
        recorded_count=len(target.table.recorded),
    )


def _block(
    block: blocks.Block,
    reach: Selection,
    sets: range,
    number: int = 0,
    proposals: int = 0,
    firsts: Sequence[int] = (0, 0),
) -> Block:
    following = [*block.rates, *(TREE_LENGTH + lengths for lengths in sets)]
    rows = list(dict.fromkeys([*block.rows, *following]))
    return Block(
        number,
        reach,
        ints(rows),
        len(block.rows),
        len(rows),
        ints(block.couplings),
        len(block.couplings),
        sets.start,
        sets.stop,
        block.rates.start,
        block.rates.stop,
        bool(block.jumps),
        proposals,
        *firsts,
    )


def new_states(
    target: TreeTarget,
    plan: Plan,
    mix: MoveMix,
    precisions: Sequence[Precision],
    stream: Stream,
    new_tree: Callable[[], Topology],
    values: Floats,
    threads: int = 1,
) -> list[State]:
    """One for each thread that the chain can use."""
    shards = shards_of(target.with_origin)[: 1 if target.prior_only else None]
    owned_by, states = owners(shards, threads), []
    for team in Team.members(max(owned_by) + 1, len(shards)):
        tree, partitions = new_tree(), defaultdict(list)
        for place, (shard, owner) in enumerate(zip(shards, owned_by, strict=True)):
            partition = Partition.of(
                shard.division, precisions[shard.number], tree, place, owner == team.member
            )
            partitions[shard.number].append(partition)
        states.append(_state(target, plan, mix, stream.copy(), values, tree, new_tree(), partitions, team))
    return states


def _state(
    target: TreeTarget,
    plan: Plan,
    mix: MoveMix,
    stream: Stream,
    values: Floats,
    tree: Topology,
    trial: Topology,
    partitions: Mapping[int, Sequence[Partition]],
    team: Team,
) -> State:
    divisions = target.divisions

    def selection(numbers: Sequence[int]) -> Selection:
        chosen = () if target.prior_only else tuple(each for number in numbers for each in partitions[number])
        return Selection(chosen or (partitions[0][0],), len(chosen))  # a struct needs an example of its items

    whole = blocks.Block(
        tuple(target.table.free), tuple(range(len(divisions))), tuple(target.table.couplings)
    )
    everything = _block(
        whole, selection(whole.divisions), range(len(target.branch_priors) * (target.role != "fixed lengths"))
    )
    firsts = zip(tuning.offsets(target.blocks), tuning.offsets(target.blocks, 2), strict=True)
    moved = tuple(
        _block(block, selection(block.divisions), block.sets, number, mix.proposals_for(block), first)
        for number, (block, first) in enumerate(zip(target.blocks, firsts, strict=False))
    )
    guides = [StateSets.of(target.of_all_tips(sites)) for sites in target.guides]
    state = State(
        stream=stream,
        step=0,
        tree=tree,
        values=values.copy(),
        log_likelihood=math.nan,
        heat=1.0,
        everything=everything,
        by_set=tuple(
            selection([k for k, each in enumerate(divisions) if each.links.lengths == own])
            for own in range(tree.sets)
        ),
        blocks=moved or (everything,),
        block_count=len(moved),
        guides=ints([(address_of(add_regraft_costs, each, tree, 0), each.address) for each in guides]),
        guide_count=len(guides),
        fences=Fences.of(target.fences, trial),
        priors=_priors(target),
        schedule=Schedule(
            mix.branch,
            mix.nni,
            mix.spr,
            mix.patience,
            mix.period,
            mix.single,
            mix.walk,
            plan.thin,
            plan.tuning,
            0,
            plan.tuning,
            math.nan,
        ),
        team=team,
        saved_values=np.zeros_like(values),
        saved_lengths=np.zeros_like(tree.lengths),
        standardised=np.zeros_like(values),
        path=np.zeros(tree.nodes, np.int64),
        groups=np.zeros(12, np.int64),
    )
    state.keep_alive(*guides)
    return state
