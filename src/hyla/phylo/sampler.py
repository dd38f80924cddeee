"""The tree sampler, as the runner sees it."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Arrays, Stream
from hyla.core.chain import Plan
from hyla.core.model import Variable
from hyla.phylo.chain import TreeChain
from hyla.phylo.kernels.messages import Precision
from hyla.phylo.kernels.state import MOVES
from hyla.phylo.target import MoveMix, TreeTarget
from hyla.phylo.tuning import new_tuning

_MOST_CELLS_IN_FLOAT32 = 1_000_000


def sufficient_precision(target: TreeTarget) -> Precision:
    sites = sum(int(patterns.weights.sum()) for patterns, _ in target.partitions)
    return np.float32 if sites * len(target.taxa) <= _MOST_CELLS_IN_FLOAT32 else np.float64


@dataclass(frozen=True)
class TreeSampler:
    target: TreeTarget
    plan: Plan
    mix: MoveMix

    moves = MOVES
    holds_gil = False

    @property
    def taxa(self) -> tuple[str, ...]:
        return self.target.taxa

    @property
    def variables(self) -> tuple[Variable, ...]:
        parameters = (Variable(row.name) for row in self.target.table.rows if row.terms)
        return Variable("LnL", role="derived"), Variable("LnPr", role="derived"), *parameters

    def new_tuning(self) -> Arrays:
        return new_tuning(self.target.table, len(MOVES))

    def new_chain(self, stream: Stream) -> TreeChain:
        return TreeChain(self.target, self.plan, self.mix, sufficient_precision(self.target), stream)
