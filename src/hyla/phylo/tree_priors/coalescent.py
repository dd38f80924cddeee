"""Kingman's coalescent in a constant population, with tips of any age (Rodrigo and Felsenstein 1999)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from hyla.core.arrays import Ints
from hyla.core.description import Entry
from hyla.core.jit import kernel
from hyla.phylo.input.notes import SharedChoices
from hyla.phylo.parameters.priors import Gamma
from hyla.phylo.tree_priors.compiled import CompiledPrior
from hyla.phylo.tree_priors.prior import Parameter, Rows, TreePrior
from hyla.phylo.trees.rooted import is_tip, origin_of
from hyla.phylo.trees.time_tree import TimeTree, sort_by_age

# The prior is MrBayes's default. A pair joins well before the root, so the start is under the tree's height.
_SIZE = Parameter("popsize", "Population size", "time", "popsizepr", Gamma(1.0, 10.0), log_sd=3.0, start=0.25)


@dataclass(eq=False)
class _State(TimeTree):
    population: int  # This is the row of its size in `values`.
    copies: float
    by_age: Ints


@kernel
def _shared_term(state: _State) -> float:
    sort_by_age(state, state.by_age)
    ages, lineages, last, pair_time = state.nodes.ages, 0, 0.0, 0.0
    for place in range(state.tree.nodes - 1):
        node = state.by_age[place]
        pair_time += 0.5 * lineages * (lineages - 1) * (ages[node] - last)
        lineages, last = lineages + (1 if is_tip(state.tree, node) else -1), ages[node]
    size = state.copies * state.values[state.population]
    return -pair_time / size - (origin_of(state.tree) - 1) * math.log(size)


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
        state = _State.extending(tree, rows["popsize"][0], self.copies, tree.all_but_origin())
        return CompiledPrior.of(state, shared_term=_shared_term)
