"""The tree sampler, as the runner sees it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyla.core.arrays import Arrays, Stream
from hyla.core.variable import Variable
from hyla.phylo.sampler.chain import TreeChain
from hyla.phylo.sampler.dated.chain import DatedChain
from hyla.phylo.sampler.dated.new_state import extra_widths
from hyla.phylo.sampler.dated.state import MOVES as DATED_MOVES
from hyla.phylo.sampler.new_state import ChainSettings
from hyla.phylo.sampler.state import MOVES
from hyla.phylo.sampler.tuning import new_tuning


@dataclass(frozen=True)
class TreeSampler(ChainSettings):
    holds_gil = False

    @property
    def moves(self) -> tuple[str, ...]:
        return DATED_MOVES if self.target.dated else MOVES

    @property
    def memory(self) -> int:
        """A chain's bytes, roughly: each node's matrices and messages, and one category more for the rest."""
        each_node = sum(
            (len(patterns.weights) + patterns.states)
            * (shard.division.links.categories + 1)
            * (patterns.states + 1)
            * np.dtype(shard.precision).itemsize
            for shard in self.shards
            for patterns in [shard.division.patterns]
        )
        return 0 if self.target.prior_only else int(2 * len(self.taxa) * each_node)

    @property
    def numbers_in_a_draw(self) -> int:
        """A tree takes its parents and its lengths, or its ages and rates too."""
        dated, sets = self.target.dated, self.target.sets
        arrays = (2 + sets if dated.is_relaxed else 2) if dated else sets
        return len(self.variables) + len(self.taxa) * (1 + 2 * arrays)

    def cancel(self, cancelled: bool = True) -> None:
        """No move of a tree takes long, so there is nothing to do."""

    def sharing(self, threads: int) -> Self:
        return replace(self, threads=threads)

    def starting_at(self, draw: Arrays) -> Self:
        return replace(self, start=draw)

    @property
    def taxa(self) -> tuple[str, ...]:
        return self.target.taxa

    @property
    def variables(self) -> tuple[Variable, ...]:
        rows = [self.target.table.rows[row] for row in self.target.table.recorded]
        # The index of a model rightly never changes if the data leave no doubt, so it counts as derived.
        parameters = (
            Variable(row.name, role="derived" if row.is_discrete or row.is_derived else "parameter")
            for row in rows
        )
        weights = (Variable(name, role="sampler") for name in ("power__", "log_weight__") if self.stones)
        return Variable("LnL", role="derived"), Variable("LnPr", role="derived"), *parameters, *weights

    def new_tuning(self) -> Arrays:
        target, extra = self.target, extra_widths(self.target) if self.target.dated else 0
        return new_tuning(target.table, target.blocks, target.sets, extra)

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> TreeChain:
        kind = DatedChain if self.target.dated else TreeChain
        return kind(self, stream)
