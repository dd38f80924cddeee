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
from hyla.stan.lowering.constraints import laid_out
from hyla.stan.lowering.expressions import Mode
from hyla.stan.lowering.statements import Exit
from hyla.stan.syntax import tree
from hyla.stan.types import VECTOR
from hyla.stan.values import Value, stored_in


class Law(NamedTuple):
    """The normal prior of each coordinate of a parameter. Where there is none, the precision is 0."""

    leaf: Leaf
    means: Buffer
    precisions: Buffer


class _LawLowerer(BlockLowerer):
    """An effect stands for its own mean here, which is how a term finds the element to fill in."""

    def __init__(self, data: Mapping[tree.Symbol, Value], hierarchy: Hierarchy, code: Builder) -> None:
        super().__init__(data, Mode())
        self.code, self._hierarchy, self.laws = code, hierarchy, dict[Buffer, Law]()

    def add_effect(self, leaf: Leaf) -> None:
        law = Law(leaf, *(self.code.buffer(REAL, leaf.coordinates) for _ in range(2)))
        self.code.fill(law.means, 0.0)
        self.code.fill(law.precisions, 0.0)
        self.laws[law.means] = law
        self.variables[leaf.declaration.symbol] = laid_out(_vector(law.means), leaf.type, leaf.shape)

    def _statement(self, node: tree.Statement) -> Exit:
        is_needed = self._frames[-1].function or node in self._hierarchy.statements
        return super()._statement(node) if is_needed else Exit.NEVER

    def add_to_target(self, node: tree.Tilde | tree.Increment) -> None:
        for term in densities_in(node):
            if isinstance(term, tree.Call) and term in self._hierarchy.terms:
                values = [self.value(argument) for argument in term.arguments]
                with self.code.loops(self.context(term, term.name).same_shape(*values)) as index:
                    place, mean, scale = (each.broadcast(*index) for each in values)
                    if isinstance(place, Load) and place.buffer in self.laws:
                        self.code.set(place, mean)
                        self.code.set(
                            self.laws[place.buffer].precisions[place.index], 1 / square(real(scale))
                        )


def _vector(buffer: Buffer) -> Value:
    return stored_in(buffer, VECTOR, (buffer.size,))


def lower_laws(
    code: Builder,
    syntax: tree.Program,
    data: Mapping[tree.Symbol, Value],
    hierarchy: Hierarchy,
    parameters: Sequence[Leaf],
    position: Buffer,
) -> list[Law]:
    """They read no effect, so `position` may be standardised or not."""
    lowerer = _LawLowerer(data, hierarchy, code)
    lowerer.parameters(
        [leaf for leaf in parameters if leaf.declaration.symbol in hierarchy.sources],
        lambda leaf, constraint: constraint.constrain(
            leaf.in_coordinates(position), leaf.in_columns(position)
        ),
    )
    for leaf in parameters:
        if leaf.declaration.symbol in hierarchy.effects:
            lowerer.add_effect(leaf)
    for block in BLOCKS:
        lowerer.block(syntax.statements(block), is_autodiff=True)
    return list(lowerer.laws.values())


def each_effect(code: Builder, laws: Sequence[Law]) -> Iterator[tuple[Law, Expr, Expr]]:
    """Inside a loop for each law: its counter, and the number of that effect among all."""
    first = 0
    for law in laws:
        with code.loop(law.means.size) as i:
            yield law, i, i + first
        first += law.leaf.coordinates


def unstandardised(
    code: Builder, laws: Sequence[Law], position: Buffer, evidence: Buffer, log_jacobian: Expr
) -> dict[Leaf, Value]:
    """The effects themselves. `evidence` has three rows, with a column for each."""
    effects = {law.leaf: code.buffer(REAL, law.means.size) for law in laws}
    count = sum(leaf.coordinates for leaf in effects)
    for law, i, number in each_effect(code, laws):
        precision = evidence[number] + law.precisions[i]
        width = 1 / sqrt(precision)
        pull = evidence[number + count] + (evidence[number + 2 * count] + law.precisions[i]) * law.means[i]
        code.set(effects[law.leaf][i], width * (width * pull + position[i + law.leaf.first_coordinate]))
        code.add(log_jacobian, -0.5 * log(precision))
    return {leaf: _vector(buffer) for leaf, buffer in effects.items()}
