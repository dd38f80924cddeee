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

# The rounding error of a float32 log likelihood has an SD of about 3e-8 times the sites times the root of the
# taxa. Up to this size, three SDs of the error in a difference stay under 0.01.
_LARGEST_IN_FLOAT32 = 75_000


def sufficient_precision(target: TreeTarget) -> Precision:
    sites = sum(int(patterns.weights.sum()) for patterns, _ in target.partitions)
    return np.float32 if sites * len(target.taxa) ** 0.5 <= _LARGEST_IN_FLOAT32 else np.float64


@dataclass(frozen=True)
class TreeSampler:
    target: TreeTarget
    plan: Plan
    mix: MoveMix

    moves = MOVES
    holds_gil = False

    @property
    def memory(self) -> int:
        """The bytes that the messages of all chains take: a real for each state, and an exponent."""
        reals = sum(
            len(patterns.weights) * links.categories * (len(links.frequencies) + 1)
            for patterns, links in self.target.partitions
        )
        each_chain = 2 * len(self.taxa) * reals * np.dtype(sufficient_precision(self.target)).itemsize
        return 0 if self.target.prior_only else each_chain * self.plan.runs * self.plan.heats

    @property
    def taxa(self) -> tuple[str, ...]:
        return self.target.taxa

    @property
    def variables(self) -> tuple[Variable, ...]:
        parameters = (Variable(row.name) for row in self.target.table.rows if row.terms)
        return Variable("LnL", role="derived"), Variable("LnPr", role="derived"), *parameters

    def new_tuning(self) -> Arrays:
        return new_tuning(self.target.table, len(MOVES))

    def new_chain(self, stream: Stream, run: int = 0) -> TreeChain:
        return TreeChain(self.target, self.plan, self.mix, sufficient_precision(self.target), stream)
