"""A target, laid out as the structs that the compiled sweep works on."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hyla.core.arrays import Arrays, Floats, Precision, Stream
from hyla.core.chain import Plan
from hyla.phylo.compiled.structs import address_of, as_struct, ints
from hyla.phylo.likelihood.compiled_shard import CompiledShard
from hyla.phylo.likelihood.shards import Shard, owners, shards_of
from hyla.phylo.likelihood.site_sums import SPARE_MESSAGES
from hyla.phylo.likelihood.thread_group import ThreadGroup
from hyla.phylo.parameters import blocks
from hyla.phylo.parameters.blocks import ParameterBlock
from hyla.phylo.parameters.priors import BranchTerms, Terms
from hyla.phylo.parameters.table import BRANCH_LIMITS, ONE, TREE_LENGTH, Coupling, limited
from hyla.phylo.regions.clades import Clades
from hyla.phylo.sampler import tuning
from hyla.phylo.sampler.state import MOST_STEPS, CompiledBlock, Priors, Schedule, ShardList, State
from hyla.phylo.sampler.stones import Stones
from hyla.phylo.target import MoveMix, TreeTarget
from hyla.phylo.trees.constraint_bits import ConstraintBits
from hyla.phylo.trees.constraints import log_topologies
from hyla.phylo.trees.parsimony import StateSets, add_regraft_costs
from hyla.phylo.trees.topology import Topology


@dataclass(frozen=True)
class ChainSettings:
    target: TreeTarget
    plan: Plan
    mix: MoveMix
    stones: Stones | None = None
    threads: int = 1
    start: Arrays | None = None  # It is a stored draw. Without it, each chain starts at random.
    precision: Precision | None = None  # By default each shard has the least that is enough.

    @cached_property
    def shards(self) -> list[Shard]:
        if self.mix.assigns_categories and not self.precision:
            return self.target.shards
        return shards_of(self.target.with_origin, self.precision, completes=False)


def _priors(target: TreeTarget) -> Priors:
    rows, taxa = target.table.rows, len(target.taxa)
    flat = BranchTerms(Terms(), Terms(), Terms())
    branches = [prior.terms(taxa) for prior in target.branch_priors] or [flat]
    limits = (0.0, math.inf) if target.dated else BRANCH_LIMITS
    terms = [row.terms or Terms() for row in rows]
    terms[TREE_LENGTH : TREE_LENGTH + len(branches)] = [each.total for each in branches]
    simplexes, scales = [row.simplex for row in rows], [ONE] * len(rows)
    for lengths, rates in blocks.absolute_rates(target.table, target.by_stretch).items():
        for row in rates:
            simplexes[row], scales[row] = range(0), TREE_LENGTH + lengths
    densities = {each: as_struct(each) for each in set(terms)}
    has_topology_prior = target.trees.role == "start" and not target.dated
    return Priors(
        topology=-log_topologies(taxa, target.split_rules) if has_topology_prior else 0.0,
        internal=tuple(as_struct(limited(each.internal, limits)) for each in branches),
        external=tuple(as_struct(limited(each.external, limits)) for each in branches),
        rows=tuple(densities[each] for each in terms),
        simplex_starts=ints([simplex.start for simplex in simplexes]),
        simplex_stops=ints([simplex.stop for simplex in simplexes]),
        scales=ints(scales),
        units=np.array([row.unit for row in rows]),
        recorded=ints(target.table.recorded),
        recorded_count=len(target.table.recorded),
    )


def _block(
    block: ParameterBlock, affected: ShardList, number: int, proposals: int, firsts: Sequence[int]
) -> CompiledBlock:
    following = [*block.rates, *(TREE_LENGTH + lengths for lengths in block.sets)]
    rows = list(dict.fromkeys([*block.rows, *following]))
    couplings = tuple(map(as_struct, block.couplings or [Coupling(0, 0, 0)]))  # A struct needs an example.
    return CompiledBlock(
        number,
        affected,
        ints(rows),
        len(block.rows),
        len(rows),
        couplings,
        len(block.couplings),
        block.sets.start,
        block.sets.stop,
        block.rates.start,
        block.rates.stop,
        bool(block.jumps),
        proposals,
        *firsts,
    )


def new_states(
    settings: ChainSettings,
    stream: Stream,
    new_tree: Callable[[], Topology],
    values: Floats,
) -> list[State]:
    """A state for each thread that the chain can use."""
    target, plan, mix = settings.target, settings.plan, settings.mix
    pieces = settings.shards[: 1 if target.prior_only else None]
    owned_by, table, divisions = owners(pieces, settings.threads), target.table, target.divisions
    sets = range(0 if target.trees.role == "fixed lengths" else len(target.branch_priors))
    whole = ParameterBlock(tuple(table.free), tuple(range(len(divisions))), tuple(table.couplings), sets)
    firsts = list(zip(tuning.offsets(target.blocks), tuning.offsets(target.blocks, 2), strict=True))

    def new_state(group: ThreadGroup) -> State:
        tree, by_division = new_tree(), defaultdict(list)
        buffers = np.tile(np.arange(tree.nodes + SPARE_MESSAGES), (tree.sets, 1))
        for place, (piece, owner) in enumerate(zip(pieces, owned_by, strict=True)):
            compiled = CompiledShard.of(
                piece, tree, buffers, place, owner == group.thread, mix.assigns_categories
            )
            by_division[piece.number].append(compiled)

        def shards_in(numbers: Iterable[int]) -> ShardList:
            chosen = () if target.prior_only else tuple(each for k in numbers for each in by_division[k])
            return ShardList(chosen or (by_division[0][0],), len(chosen))

        everything = _block(whole, shards_in(whole.divisions), number=0, proposals=0, firsts=(0, 0))
        moved = tuple(
            _block(block, shards_in(block.divisions), number, mix.proposals_for(block), firsts[number])
            for number, block in enumerate(target.blocks)
        )
        guides = [StateSets.of(target.of_all_tips(sites)) for sites in target.guides]
        state = State(
            stream=stream.copy(),
            step=0,
            tree=tree,
            values=values.copy(),
            log_likelihood=math.nan,
            heat=1.0,
            is_assigned=0,
            keeps_only_ends=0,
            has_rogue=0,
            buffers=buffers,
            everything=everything,
            by_set=tuple(
                shards_in(k for k, each in enumerate(divisions) if each.links.lengths == own)
                for own in range(tree.sets)
            ),
            blocks=moved or (everything,),
            block_count=len(moved),
            guides=ints([(address_of(add_regraft_costs, each, tree, 0), each.address) for each in guides]),
            guide_count=len(guides),
            constraints=ConstraintBits.of(target.rules_to_test, new_tree()),
            priors=_priors(target),
            mix=as_struct(replace(mix, proposals=0)),
            schedule=Schedule(
                plan.thin, target.tour, plan.search, 0, plan.tuning, plan.tuning, 0, plan.tuning, math.nan
            ),
            thread_group=group,
            clades=Clades.of(tree),
            saved_values=np.zeros_like(values),
            saved_lengths=np.zeros_like(tree.lengths),
            standardised=np.zeros_like(values),
            step_weights=np.ones(MOST_STEPS),
            path=np.zeros(tree.nodes, np.int64),
            groups=np.zeros(12, np.int64),
        )
        state.keep_alive(*guides)
        return state

    return list(map(new_state, ThreadGroup.views(max(owned_by) + 1, len(pieces))))
