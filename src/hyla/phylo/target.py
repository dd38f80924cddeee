"""The posterior that the tree sampler draws from, and the mix of moves that suits it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hyla.phylo.analysis import TreeSettings
from hyla.phylo.dating.model import DatedModel
from hyla.phylo.parameters.blocks import ParameterBlock, make_blocks
from hyla.phylo.parameters.linking import Division
from hyla.phylo.parameters.priors import BranchPrior
from hyla.phylo.parameters.table import ParameterTable
from hyla.phylo.trees.constraints import SplitRule

_ROUNDS_IN_TUNING = 500  # This is a judgement of how many rounds of parameter moves their fit needs.
_SHORTEST_PERIOD = 50  # This gives parameters about the share of generations that they have in MrBayes.
# A round of parameter moves and an SPR's search each visit the whole tree. Past about this many taxa they are
# made no more often in a tour, whose cost then stays in proportion to the tree.
_MANY_TAXA = 100


@dataclass(frozen=True)
class TreeTarget:
    taxa: tuple[str, ...]
    table: ParameterTable
    divisions: tuple[Division, ...]
    branch_priors: tuple[BranchPrior, ...]  # for each set of branch lengths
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
    def blocks(self) -> tuple[ParameterBlock, ...]:
        return make_blocks(self.table, self.by_stretch)


@dataclass(frozen=True)
class MoveMix:
    """The chance of each tree move at a step, and the rounds of parameter moves. Shares are judgements."""

    period: int  # the steps between rounds of parameter moves
    proposals: int | None = None  # for each block in a round; by default, by its size
    branch: float = 0.5
    nni: float = 1.0
    spr: float = 0.3
    attempt_factor: float = 10.0  # A change of topology that succeeds once in this many is always tried.
    # Once a joint proposal is fitted, the parameter moves are joint leaps, except for these two shares. They
    # mix more slowly, but a walk needs only the fit's covariance, and a single move needs no fit.
    single: float = 0.1
    walk: float = 0.1

    def proposals_for(self, block: ParameterBlock) -> int:
        if self.proposals is not None:
            return self.proposals
        if block.jumps:
            return len(block.rows)
        return max(min(1 + block.dimension // 2, 6), block.dimension // 5)

    @classmethod
    def suited_to(cls, target: TreeTarget, tuning: int) -> Self:
        # A round each tour gives parameters and tree about equal time. A run of few tours needs more.
        excess = max(len(target.taxa) / _MANY_TAXA, 1)
        period = min(target.tour, max(tuning // _ROUNDS_IN_TUNING, int(_SHORTEST_PERIOD * excess)))
        if target.dated:  # A round also has the scalers, and the ages need their tours.
            period = max(period, target.tour // 2)
        if target.trees.role == "fixed lengths":
            return cls(period, branch=0, nni=0, spr=0)
        if not target.dated and len(target.table.free) == target.sets:  # Branch moves change tree lengths.
            period = 4 * target.tour
        if target.trees.role == "fixed topology":
            return cls(period, branch=1, nni=0, spr=0)
        return cls(period, spr=cls.spr / excess)
