"""The posterior that the tree sampler draws from, and the mix of moves that suits it."""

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
from hyla.phylo.parameters.table import ParameterTable
from hyla.phylo.trees.constraints import SplitRule

# These are judgements of how many rounds of parameter moves their fit wants, and how many it can do with.
_ROUNDS_IN_TUNING, _ROUNDS_TO_ASSIGN = 500, 100
# Where rounds are few, this many come between these shares of the tuning, once the tree has roughly formed.
_EARLY_ROUNDS, _EARLY_SHARES = 170, (0.06, 0.22)
_SHORTEST_PERIOD = 50  # This gives parameters about the share of generations that they have in MrBayes.
# A round of parameter moves and an SPR's search each visit the whole tree. Past about so many taxa they are
# made no more often in a tour, whose cost then stays in proportion to the tree.
_MANY_TAXA, _SPR_TAXA = 100, 50
# With fewer taxa, a site's category is in more doubt, and the parameters take most of the time anyway.
_FEWEST_TO_ASSIGN = 20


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

    @cached_property
    def shards(self) -> list[Shard]:
        return shards_of(self.with_origin)

    @cached_property
    def cycle(self) -> int:
        """The steps that suit a round of parameter moves. Drawing the sites' categories lengthens a round."""
        assigned = sum(each.work for each in self.shards if each.assigned_blocks)
        does_pay = len(self.taxa) >= _FEWEST_TO_ASSIGN and 2 * assigned > sum(
            each.work for each in self.shards
        )
        return self.tour * (2 if does_pay and not self.prior_only else 1)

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
    spr_in_whole: float = 1.0  # Outside the regions and the search, this share of those SPRs is tried.
    region_jump: float = 1.0
    attempt_factor: float = 10.0  # A change of topology that succeeds once in this many is always tried.
    # Once a joint proposal is fitted, the parameter moves are joint leaps, except for these two shares. They
    # mix more slowly, but a walk needs only the fit's covariance, and a single move needs no fit.
    single: float = 0.1
    walk: float = 0.1
    scaler_period: int = 1  # A dated tree's scalers come once in so many steps.
    # While the parameters find their way, between these two steps, the rounds come as close as this.
    early_steps: tuple[int, int] = (0, 0)
    early_period: int = 1
    assigns_categories: bool = False  # See `likelihood.categories`.

    def proposals_for(self, block: ParameterBlock) -> int:
        if self.proposals is not None:
            return self.proposals
        if block.jumps:
            return len(block.rows)
        return max(min(1 + block.dimension // 2, 6), block.dimension // 5)

    @classmethod
    def suited_to(cls, target: TreeTarget, plan: Plan) -> Self:
        # A round each tour gives parameters and tree about equal time. A run of few tours needs more.
        excess = max(len(target.taxa) / _MANY_TAXA, 1)
        period = min(target.tour, max(plan.tuning // _ROUNDS_IN_TUNING, int(_SHORTEST_PERIOD * excess)))
        if target.dated:  # The ages need their tours.
            period = max(period, target.tour // 2)
        mix = cls(period, scaler_period=period, spr_in_whole=min(_SPR_TAXA / len(target.taxa), 1))
        if target.trees.role == "fixed lengths":
            return replace(mix, branch=0, nni=0, spr=0)
        # Each draw and each stepping stone needs the likelihood with the categories summed out.
        if (
            target.tour < target.cycle <= 2 * plan.thin
            and plan.tuning >= _ROUNDS_TO_ASSIGN * target.cycle
            and not plan.keeps_tuning
        ):
            first, last = (int(share * plan.tuning) for share in _EARLY_SHARES)
            early = {
                "early_steps": (first, last),
                "early_period": min((last - first) // _EARLY_ROUNDS, target.cycle),
            }
            mix = replace(mix, period=target.cycle, assigns_categories=True, **early)  # type: ignore[arg-type]
        elif not target.dated and len(target.table.free) == target.sets:  # Branch moves change tree lengths.
            mix = replace(mix, period=4 * target.tour)
        return replace(mix, branch=1, nni=0, spr=0) if target.trees.role == "fixed topology" else mix
