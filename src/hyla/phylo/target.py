"""The posterior that the tree sampler draws from, and the mix of moves that suits it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.tree import Tree
from hyla.phylo.blocks import Block, make_blocks
from hyla.phylo.constraints import Parting
from hyla.phylo.linking import Division
from hyla.phylo.parameters import ParameterTable
from hyla.phylo.priors import BranchPrior

_ROUNDS_IN_TUNING = 500
_SHORTEST_PERIOD = 50  # gives parameters about the share of generations that they have in MrBayes
# A round of parameter moves and an SPR's search each visit the whole tree. Past about this many taxa they are
# made no more often in a tour, whose cost then stays in proportion to the tree.
_MANY_TAXA = 100


@dataclass(frozen=True)
class Start:
    """A tree that the user gave, with the taxa that are kept."""

    tree: Tree
    role: str = "start"
    perturbations: int = 0


@dataclass(frozen=True)
class TreeTarget:
    taxa: tuple[str, ...]
    table: ParameterTable
    divisions: tuple[Division, ...]
    branch_priors: tuple[BranchPrior, ...]  # for each set of branch lengths
    partings: tuple[Parting, ...] = ()
    start: Start | None = None
    prior_only: bool = False
    # Cells (taxon, site, state) whose parsimony guides the proposals. They play no part in the posterior.
    guides: tuple[NDArray[np.bool_], ...] = field(default=(), repr=False)

    @property
    def tour(self) -> int:
        """The steps that take the focus once round the tree: along each branch, both ways."""
        return 2 * (2 * len(self.taxa) - 3)

    @property
    def role(self) -> str:
        return self.start.role if self.start else "start"

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return make_blocks(self.table, self.divisions)


@dataclass(frozen=True)
class MoveMix:
    """The chance of each tree move at a step, and the rounds of parameter moves between steps."""

    period: int
    proposals: int | None = None  # for each block in a round; by default, by its size
    branch: float = 0.5
    nni: float = 1.0
    spr: float = 0.3
    patience: float = 10.0  # as in `kernels.state.Schedule`
    # Of the parameter moves, once a joint proposal is fitted; the rest are leaps. These two mix more
    # slowly, but need less of the fit: a walk only its covariance, a single move nothing.
    single: float = 0.1
    walk: float = 0.1

    def proposals_for(self, block: Block) -> int:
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
        if target.role == "fixed lengths":
            return cls(period, branch=0, nni=0, spr=0)
        if len(target.table.free) == len(target.branch_priors):  # tree lengths, which branch moves see to
            period = 4 * target.tour
        return (
            cls(period, branch=1, nni=0, spr=0)
            if target.role == "fixed topology"
            else cls(period, spr=cls.spr / excess)
        )
