"""The log prior, or the part of it that a block can change."""

import math

from hyla.core.jit import helper
from hyla.phylo.moves.model_jumps import grouped_prior
from hyla.phylo.parameters.table import GROUPED, ORDERED_RATIOS, SYMMETRIC, TREE_LENGTH, Coupling
from hyla.phylo.sampler.state import CompiledBlock, State, log_density
from hyla.phylo.trees.topology import is_external


@helper
def branch_prior(state: State, lengths: int, half: int, other: int, length: float) -> float:
    """A branch's own terms of the log prior, were it to link these half-edges. The rest is in the sum."""
    kind = state.priors.external if is_external(state.tree, half, other) else state.priors.internal
    return log_density(kind[lengths], length)


@helper
def tree_length_prior(state: State, lengths: int, tree_length: float) -> float:
    return log_density(state.priors.rows[TREE_LENGTH + lengths], tree_length)


@helper
def _coupled_prior(state: State, coupling: Coupling) -> float:
    values, start, stop, other = state.values, coupling.start, coupling.stop, coupling.other
    if coupling.kind == GROUPED:
        return grouped_prior(state, start, other)
    if coupling.kind == ORDERED_RATIOS:
        first, second, third = values[start], values[start + 1], values[start + 2]
        is_ordered = first < second < third
        return math.log(36.0) - 4.0 * math.log1p(first + second + third) if is_ordered else -math.inf
    if coupling.kind == SYMMETRIC:
        total = math.lgamma((stop - start) * values[other]) - (stop - start) * math.lgamma(values[other])
        for row in range(start, stop):
            total += (values[other] - 1.0) * math.log(values[row])
        return total
    return math.log(values[start + int(values[other])])


@helper
def block_prior(state: State, block: CompiledBlock) -> float:
    tree, total = state.tree, 0.0
    for place in range(block.changed):
        total += log_density(state.priors.rows[block.rows[place]], state.values[block.rows[place]])
    for number in range(block.coupling_count):
        total += _coupled_prior(state, block.couplings[number])
    for lengths in range(block.first_set, block.last_set):
        for half in range(4 * tree.nodes):
            if half < tree.across[half]:
                length = tree.lengths[lengths * tree.slots + half]
                total += branch_prior(state, lengths, half, tree.across[half], length)
    return total


@helper
def sum_branches(state: State) -> None:
    """Moves keep the tree lengths up to date, but their rounding errors would add up."""
    tree = state.tree
    for lengths in range(tree.sets):
        total = 0.0
        for half in range(4 * tree.nodes):
            total += tree.lengths[lengths * tree.slots + half]
        state.values[TREE_LENGTH + lengths] = total / 2.0
