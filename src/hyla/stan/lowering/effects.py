"""Group effects in standardised coordinates, which `hyla.inference.hmc.standardise` explains.

This is the compiled form of the same change of coordinates, so the two must agree.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hyla.compiler.builder import Builder
from hyla.compiler.expression import REAL, Buffer, Expr, Load, real
from hyla.stan.hierarchy import BLOCKS, Hierarchy, densities_in
from hyla.stan.library.scalars import log, sqrt, square
from hyla.stan.lowering.blocks import BlockLowerer, Leaf
from hyla.stan.lowering.expressions import Mode
from hyla.stan.lowering.statements import Exit
from hyla.stan.syntax import tree
from hyla.stan.types import VECTOR
from hyla.stan.values import Value, stored_in


class EffectPrior(NamedTuple):
    """The normal prior of each coordinate of a parameter. Where there is none, the precision is 0."""

    leaf: Leaf
    means: Buffer
    precisions: Buffer


class _PriorLowerer(BlockLowerer):
    """An effect stands for its own mean here, which is how a term finds the element to fill in."""

    def __init__(self, data: Mapping[tree.Symbol, Value], hierarchy: Hierarchy, code: Builder) -> None:
        super().__init__(data, Mode())
        self.code, self._hierarchy, self.priors = code, hierarchy, dict[Buffer, EffectPrior]()

    def add_effect(self, leaf: Leaf) -> None:
        prior = EffectPrior(leaf, *(self.code.buffer(REAL, leaf.coordinates) for _ in range(2)))
        self.code.fill(prior.means, 0.0)
        self.code.fill(prior.precisions, 0.0)
        self.priors[prior.means] = prior
        self.variables[leaf.declaration.symbol] = stored_in(prior.means, leaf.type, leaf.shape)

    def _statement(self, node: tree.Statement) -> Exit:
        is_needed = self._frames[-1].function or node in self._hierarchy.statements
        return super()._statement(node) if is_needed else Exit.NEVER

    def add_to_target(self, node: tree.Tilde | tree.Increment) -> None:
        for term in densities_in(node):
            if isinstance(term, tree.Call) and term in self._hierarchy.terms:
                values = [self.value(argument) for argument in term.arguments]
                with self.code.loops(self.context(term, term.name).same_shape(*values)) as index:
                    place, mean, scale = (each.broadcast(*index) for each in values)
                    if isinstance(place, Load) and place.buffer in self.priors:
                        self.code.set(place, mean)
                        precisions = self.priors[place.buffer].precisions
                        self.code.set(precisions[place.index], 1 / square(real(scale)))


def lower_priors(
    code: Builder,
    syntax: tree.Program,
    data: Mapping[tree.Symbol, Value],
    hierarchy: Hierarchy,
    parameters: Sequence[Leaf],
    position: Buffer,
) -> list[EffectPrior]:
    """The priors of the effects. They read no effect, so `position` may be standardised or not."""
    lowerer = _PriorLowerer(data, hierarchy, code)
    sources = [leaf for leaf in parameters if leaf.declaration.symbol in hierarchy.sources]
    lowerer.parameters(
        sources, lambda leaf, own: own.constrain(leaf.in_coordinates(position), leaf.in_columns(position))
    )
    for leaf in parameters:
        if leaf.declaration.symbol in hierarchy.effects:
            lowerer.add_effect(leaf)
    for block in BLOCKS:
        lowerer.block(syntax.statements(block), is_autodiff=True)
    return list(lowerer.priors.values())


def each_effect(code: Builder, priors: Sequence[EffectPrior]) -> Iterator[tuple[EffectPrior, Expr, Expr]]:
    """Open a loop over each prior's effects. Yield the prior, the counter and the effect's overall number."""
    first = 0
    for prior in priors:
        with code.loop(prior.means.size) as i:
            yield prior, i, i + first
        first += prior.leaf.coordinates


def from_standardised(x: Expr, mean: Expr, precision: Expr, *evidence: Expr) -> tuple[Expr, Expr]:
    """An effect and its log Jacobian, from its coordinate, its prior and its three numbers of evidence."""
    total = evidence[0] + precision
    width, pull = 1 / sqrt(total), evidence[1] + (evidence[2] + precision) * mean
    return width * (width * pull + x), -0.5 * log(total)


def unstandardised(
    code: Builder, priors: Sequence[EffectPrior], position: Buffer, evidence: Buffer, log_jacobian: Expr
) -> dict[Leaf, Value]:
    """The effects themselves. `evidence` has three rows, with a column for each."""
    effects = {prior.leaf: code.buffer(REAL, prior.means.size) for prior in priors}
    count = sum(leaf.coordinates for leaf in effects)
    for prior, i, number in each_effect(code, priors):
        own = (evidence[number + row * count] for row in range(3))
        coordinate = position[i + prior.leaf.first_coordinate]
        effect, log_slope = from_standardised(coordinate, prior.means[i], prior.precisions[i], *own)
        code.set(effects[prior.leaf][i], effect)
        code.add(log_jacobian, log_slope)
    return {leaf: stored_in(buffer, VECTOR, (buffer.size,)) for leaf, buffer in effects.items()}
