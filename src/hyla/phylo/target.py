"""The posterior that the tree sampler draws from, and the mix of moves that suits it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.chain import Plan
from hyla.phylo.analysis import TreeSettings
from hyla.phylo.dating.model import DatedModel
from hyla.phylo.likelihood.shards import Shard, shards_of
from hyla.phylo.parameters.blocks import ParameterBlock, make_blocks
from hyla.phylo.parameters.linking import Division
from hyla.phylo.parameters.priors import BranchPrior
from hyla.phylo.parameters.table import ZERO, ParameterTable
from hyla.phylo.trees.constraints import SplitRule

# These are judgements of how many rounds of parameter moves their fit wants, and how many it can do with.
_ROUNDS_IN_TUNING, _ROUNDS_TO_ASSIGN = 500, 125
# Where rounds are few, this many come between these shares of the tuning, once the tree has roughly formed.
_EARLY_ROUNDS, _EARLY_SHARES = 170, (0.06, 0.22)
_SHORTEST_PERIOD = 50  # This gives parameters about the share of generations that they have in MrBayes.
# A round of parameter moves visits the whole tree. Past about so many taxa the rounds come no more often in a
# tour, whose cost then stays in proportion to the tree.
_MANY_TAXA = 100
# With fewer taxa, a site's category is in more doubt, and the parameters take most of the time anyway.
_FEWEST_TO_ASSIGN = 20
# A step of parsimony costs the likelihood about the log of a branch's length. Rogues go by this share of it.
_GUIDANCE_SHARE = 0.75


@dataclass(frozen=True)
class TreeTarget:
    taxa: tuple[str, ...]
    table: ParameterTable
    divisions: tuple[Division, ...]
    branch_priors: tuple[BranchPrior, ...]  # Each set of branch lengths has one.
    split_rules: tuple[SplitRule, ...] = ()
    trees: TreeSettings = field(default_factory=TreeSettings)  # A given tree has just the kept taxa.
    # A dated tree has no `branch_priors`. Its split rules and its given tree have the origin as a last taxon.
    dated: DatedModel | None = None
    prior_only: bool = False
    # Cells (taxon, site, state) whose parsimony guides the proposals. They play no part in the posterior.
    guides: tuple[NDArray[np.bool_], ...] = field(default=(), repr=False)

    @property
    def tips(self) -> int:
        return len(self.taxa) + 1 if self.dated else len(self.taxa)

    @property
    def sets(self) -> int:
        """The number of sets of branch lengths."""
        return len(self.dated.clocks if self.dated else self.branch_priors)

    def of_all_tips(self, cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.concatenate([cells, np.ones_like(cells[:1])]) if self.dated else cells

    @cached_property
    def with_origin(self) -> tuple[Division, ...]:
        """The divisions, with a row of unknown states for the origin if there is one."""
        return tuple(
            replace(each, patterns=replace(each.patterns, tips=self.of_all_tips(each.patterns.tips)))
            for each in self.divisions
        )

    @property
    def by_stretch(self) -> tuple[Division, ...]:
        """The divisions, by the lengths that are stretched together. All of a dated tree's are."""
        if not self.dated:
            return self.divisions
        return tuple(replace(each, links=replace(each.links, lengths=0)) for each in self.divisions)

    @property
    def rules_to_test(self) -> tuple[SplitRule, ...]:
        """The rules that each move is tested against. A dated tree's locked nodes keep the others."""
        return tuple(each for each in self.split_rules if not (self.dated and each.is_whole(self.tips)))

    @property
    def tour(self) -> int:
        """A tour is the number of steps that take the focus along each branch, in both directions."""
        return 2 * (2 * self.tips - 3)

    @property
    def sites(self) -> int:
        return sum(int(each.patterns.weights.sum()) for each in self.divisions)

    @property
    def divergence(self) -> float:
        """About the share of the cells that differ from their site's commonest state, and never 0."""
        each_patterns = (each.patterns for each in self.divisions)
        rarer = sum(each.weights @ (each.tallies.sum(1) - each.tallies.max(1)) for each in each_patterns)
        return float(rarer / len(self.taxa) + 1) / self.sites

    @property
    def least_length(self) -> float:
        """About the mean length of a branch, were no state to arise twice at a site. It is never 0."""
        each_patterns = (each.patterns for each in self.divisions)
        steps = sum(each.weights @ np.count_nonzero(each.tallies, axis=1).clip(1) for each in each_patterns)
        return float(steps - self.sites + 1) / (self.sites * self.tour / 2)

    @cached_property
    def shards(self) -> list[Shard]:
        return shards_of(self.with_origin)

    @cached_property
    def gains_by_assigning(self) -> bool:
        """Whether it pays to move the tree given the sites' categories. See `likelihood.categories`."""
        assigned = sum(each.work for each in self.shards if each.assigned_blocks)
        is_large = len(self.taxa) >= _FEWEST_TO_ASSIGN and not self.prior_only
        return is_large and 2 * assigned > sum(each.work for each in self.shards)

    @cached_property
    def blocks(self) -> tuple[ParameterBlock, ...]:
        return make_blocks(self.table, self.by_stretch)


@dataclass(frozen=True)
class MoveMix:
    """The chance of each tree move at a step, and the rounds of parameter moves. Shares are judgements."""

    period: int  # A round of parameter moves comes once in so many steps.
    proposals: int | None = None  # Each block makes so many in a round. By default its size decides.
    branch: float = 0.5
    nni: float = 1.0
    spr: float = 0.3
    spr_taxa: float = 50.0  # After the search, a walk among more taxa than this tries no more SPRs in all.
    # Each step of parsimony takes this much from the log of a place's weight. Stronger guidance is accepted
    # more often, but seldom finds places where parsimony misleads.
    guidance: float = 1.5
    rogue_guidance: float = 3.0
    region_jump: float = 1.0
    clusters: int = 1  # On the way down a dated tree, each fork starts so many shifts of a cluster.
    attempt_factor: float = 10.0  # A change of topology that succeeds once in this many is always tried.
    # Once a joint proposal is fitted, the parameter moves are joint leaps, except for these two shares. They
    # mix more slowly, but a walk needs only the fit's covariance, and a single move needs no fit.
    single: float = 0.1
    walk: float = 0.1
    sites: int = 1  # Moves of a dated tree measure time by the wait for a substitution at one of so many.
    scaler_period: int = 1  # A dated tree's scalers come once in so many steps.
    # While the parameters find their way, between these two steps, the rounds come as close as this.
    early_steps: tuple[int, int] = (0, 0)
    early_period: int = 1
    assigns_categories: bool = False  # See `likelihood.categories`.
    # With one category, a site is assigned only to its completion or not. That says almost nothing of the
    # parameters, so they too are moved in the assigned form.
    only_completes: bool = False

    def proposals_for(self, block: ParameterBlock) -> int:
        return block.proposals if self.proposals is None else self.proposals

    @classmethod
    def suited_to(cls, target: TreeTarget, plan: Plan) -> Self:
        # A round each tour gives parameters and tree about equal time. A run of few tours needs more.
        excess = max(len(target.taxa) / _MANY_TAXA, 1)
        period = min(target.tour, max(plan.tuning // _ROUNDS_IN_TUNING, int(_SHORTEST_PERIOD * excess)))
        if target.dated:  # The ages need their tours.
            period = max(period, target.tour // 2)
        guidance = max(-_GUIDANCE_SHARE * math.log(target.least_length), cls.guidance)
        mix = cls(period, sites=target.sites, rogue_guidance=guidance, scaler_period=period)
        if target.trees.role == "fixed lengths":
            return replace(mix, branch=0, nni=0, spr=0)
        # Each draw and each stepping stone needs the likelihood with the categories summed out.
        is_long = plan.thin >= target.tour and plan.tuning >= _ROUNDS_TO_ASSIGN * target.tour
        if target.gains_by_assigning and is_long and not plan.keeps_tuning:
            first, last = (int(share * plan.tuning) for share in _EARLY_SHARES)
            links = (each.division.links for each in target.shards if each.assigned_blocks)
            mix = replace(
                mix,
                period=target.tour,
                early_steps=(first, last),
                early_period=min((last - first) // _EARLY_ROUNDS, target.tour),
                assigns_categories=True,
                only_completes=all(each.categories == 1 and each.pinvar == ZERO for each in links),
            )
        elif not target.dated and len(target.table.free) == target.sets:  # Branch moves change tree lengths.
            mix = replace(mix, period=4 * target.tour)
        return replace(mix, branch=1, nni=0, spr=0) if target.trees.role == "fixed topology" else mix
