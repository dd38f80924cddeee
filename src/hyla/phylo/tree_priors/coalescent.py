"""Kingman's coalescent in a constant population, with tips of any age (Rodrigo and Felsenstein 1999)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from hyla.core.description import Entry
from hyla.core.jit import helper, kernel
from hyla.phylo.input.notes import SharedChoices
from hyla.phylo.parameters.priors import Gamma
from hyla.phylo.tree_priors.compiled import CompiledPrior
from hyla.phylo.tree_priors.prior import Parameter, Rows, TreePrior
from hyla.phylo.trees.lineages import Lineages, settle, step_towards, take_up_move
from hyla.phylo.trees.rooted import origin_of
from hyla.phylo.trees.time_tree import TimeTree

# The prior is MrBayes's default. A pair joins well before the root, so the start is under the tree's height.
_SIZE = Parameter("popsize", "Population size", "time", "popsizepr", Gamma(1.0, 10.0), log_sd=3.0, start=0.25)


@dataclass(eq=False)
class _State(Lineages):
    population: int  # This is the row of its size in `values`.
    copies: float


@helper
def _pairs(lineages: int) -> float:
    return 0.5 * lineages * (lineages - 1)


@helper
def _whole_term(state: _State, size: float) -> float:
    pair_time = 0.0
    for place in range(1, state.tree.nodes - 1):
        interval = state.ages[state.by_age[place]] - state.ages[state.by_age[place - 1]]
        pair_time += _pairs(state.counts[place - 1]) * interval
    return -pair_time / size - (origin_of(state.tree) - 1) * math.log(size)


@helper
def _added_pair_time(state: _State, node: int) -> float:
    """Move a node to its new age. Only the stretch between its two ages gains or loses a lineage."""
    added, age, goal = 0.0, state.ages[node], state.nodes.ages[node]
    while age != goal:
        before, after, reached = step_towards(state, node, goal)
        added += (_pairs(after) - _pairs(before)) * abs(reached - age)
        age = reached
    settle(state, node)
    return added


@kernel
def _shared_term(state: _State) -> float:
    size, undo_log = state.copies * state.values[state.population], state.undo_log
    if not take_up_move(state):
        return _whole_term(state, size)
    added = 0.0
    for place in range(state.moved_count):
        added += _added_pair_time(state, state.moved[place])
    return undo_log.shared_term - added / size


@dataclass(frozen=True)
class Coalescent(TreePrior):
    name, mrbayes_name, needs_root_age = "coalescent", "coalescence", False

    parameters: tuple[Parameter, ...] = (_SIZE,)
    copies: float = 2.0  # Each member of the population has this many copies of a gene.

    def __str__(self) -> str:
        return "coalescent of a constant population"

    def entries(self) -> Iterator[Entry]:
        summary, size = super().entries()
        yield summary
        yield Entry(size.title, f"{size.text}; two lineages join, on average, {self.copies:g} x popsize ago")

    def on_scale(self, span: float) -> Self:
        return replace(super().on_scale(span), copies=1.0)

    def as_in(self, block: SharedChoices) -> Self:
        if block.take("growthpr"):
            remedy = "Remove it, for a constant size."
            raise block.settings["growthpr"].unsupported("a growing population", remedy)
        return replace(super().as_in(block), copies=block.take("ploidy", self.copies))

    def compiled(self, tree: TimeTree, rows: Rows) -> CompiledPrior:
        state = _State.extending(Lineages.of(tree), rows["popsize"][0], self.copies)
        return CompiledPrior.of(state, shared_term=_shared_term)
