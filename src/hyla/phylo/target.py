"""The posterior that the tree sampler draws from, and the mix of moves that suits it."""

import math
from dataclasses import dataclass

from hyla.phylo.parameters import Links, ParameterTable
from hyla.phylo.patterns import Patterns
from hyla.phylo.priors import BranchPrior

_ROUNDS_IN_TUNING = 500
_SHORTEST_PERIOD = 50  # gives parameters about the share of generations that they have in MrBayes


@dataclass(frozen=True)
class TreeTarget:
    taxa: tuple[str, ...]
    table: ParameterTable
    partitions: tuple[tuple[Patterns, Links], ...]
    branch_prior: BranchPrior
    prior_only: bool = False

    @property
    def tour(self) -> int:
        """The steps that take the focus once round the tree: along each branch, both ways."""
        return 2 * (2 * len(self.taxa) - 3)

    @property
    def log_topologies(self) -> float:
        return sum(math.log(odd) for odd in range(3, 2 * len(self.taxa) - 4, 2))


@dataclass(frozen=True)
class MoveMix:
    """The chance of each tree move at a step, and the rounds of parameter moves between steps."""

    period: int
    proposals: int
    branch: float = 1.0
    nni: float = 0.5
    spr: float = 0.4
    # Of the parameter moves, once a joint proposal is fitted; the rest are leaps. These two mix more
    # slowly, but need less of the fit: a walk only its covariance, a single move nothing.
    single: float = 0.1
    walk: float = 0.1

    @classmethod
    def suited_to(cls, target: TreeTarget, tuning: int) -> "MoveMix":
        dimension = len(target.table.free) - len(target.table.simplexes)
        if dimension == 1:  # the tree length, which the branch moves mostly see to
            return cls(period=4 * target.tour, proposals=1)
        # A round each tour gives parameters and tree about equal time. A run of few tours needs more.
        period = min(target.tour, max(tuning // _ROUNDS_IN_TUNING, _SHORTEST_PERIOD))
        return cls(period=period, proposals=min(1 + dimension // 2, 6))
