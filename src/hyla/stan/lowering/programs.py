"""The programs that a model is compiled to: its density, its draws, and the way back to coordinates."""

import copy as copying
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hyla.compiler.builder import Builder
from hyla.compiler.expression import REAL, Buffer, equal, expr
from hyla.compiler.program import Program, finish
from hyla.compiler.work import WorkLimit, limited
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.stan.context import CheckSite
from hyla.stan.evaluate import STREAM_WORDS, new_program
from hyla.stan.hierarchy import Hierarchy, find_hierarchy
from hyla.stan.lowering.blocks import BlockLowerer, Leaf, Totals
from hyla.stan.lowering.constraints import Constraint, Elementwise, Folded
from hyla.stan.lowering.effects import EffectPrior, each_effect, lower_priors, unstandardised
from hyla.stan.lowering.expressions import Mode
from hyla.stan.split import split
from hyla.stan.syntax import tree
from hyla.stan.values import Value, copy

# The word that tells the program of draws whether to run the generated quantities.
GENERATES = STREAM_WORDS

_IN_DRAWS = ("parameters", "transformed parameters", "generated quantities")


@dataclass(frozen=True)
class DensityOptions:
    """Which form of the density to compile.

    Attributes:
        gradient: Whether to compute the gradient too.
        drops_constants: Whether `~` drops the terms that hold no parameter.
        jacobian: Whether to add the Jacobians of the declared constraints, and the program's own.
        own_jacobian: Whether to add the program's own Jacobian even without `jacobian`.
        is_declared: Whether the inputs are the parameters' own values, and not unconstrained coordinates.
        prior_only: Whether to leave out the likelihood.
        guesses_split: Whether to count as likelihood the terms that are not clearly either that or prior.
        left_out: Terms of the prior to leave out.
        is_standardised: Whether group effects are standardised. The one result is then their evidence.
        explains: Whether to add the slow checks that say why a point has no finite density.
        optimised: Whether to run the optimising passes. Tests compare the code with and without them.
    """

    gradient: bool = True
    drops_constants: bool = True
    jacobian: bool = True
    own_jacobian: bool = False
    is_declared: bool = False
    prior_only: bool = False
    guesses_split: bool = False
    left_out: frozenset[tree.Expression] = frozenset()
    is_standardised: bool = False
    explains: bool = False
    optimised: bool = True


class Programs:
    """Makes the programs for a checked Stan program and the values of its data and transformed data.

    `folded` has the typical sizes of the SDs that get `Folded` coordinates in place of Stan's.
    """

    def __init__(
        self,
        syntax: tree.Program,
        data: Mapping[tree.Symbol, Value],
        folded: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        self.syntax, self.data, self._folded = syntax, data, folded or {}
        declarations = [each for block in _IN_DRAWS for each in syntax.declarations(block)]
        self.leaves = BlockLowerer(data, Mode()).layout(declarations)
        self.parameters = self.leaves_in("parameters")
        self.dimension = sum(leaf.coordinates for leaf in self.parameters)
        self.split = split(syntax)
        self._limit: tuple[WorkLimit, CheckSite] | None = None

    def with_limit(self, limit: WorkLimit, cause: str, remedy: str) -> "Programs":
        """The same programs, which end with this error rather than do more work than the limit allows."""
        other, place = copying.copy(self), next(iter(self.syntax.blocks.values())).place
        other._limit = limit, CheckSite(place, cause, remedy, is_fatal=True)
        return other

    def _within_limit(self, program: Program) -> Program:
        return limited(program, *self._limit) if self._limit else program

    @property
    def is_split(self) -> bool:
        return self.split.unclear is None and bool(self.split.likelihood)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        sizes = {leaf.declaration.symbol: leaf.coordinates for leaf in self.parameters}
        return find_hierarchy(self.syntax, sizes)

    @cached_property
    def effect_coordinates(self) -> list[int]:
        effects = (leaf for leaf in self.parameters if leaf.declaration.symbol in self.hierarchy.effects)
        return [leaf.first_coordinate + i for leaf in effects for i in range(leaf.coordinates)]

    def _effect_priors(self, code: Builder, position: Buffer) -> list[EffectPrior]:
        return lower_priors(code, self.syntax, self.data, self.hierarchy, self.parameters, position)

    def effect_priors(self) -> Program:
        """From a position to the prior mean of each effect, and then the precision of each."""
        count, code = len(self.effect_coordinates), Builder()
        program = new_program(self.dimension, 2 * count)
        for prior, i, number in each_effect(code, self._effect_priors(code, program.inputs)):
            code.set(program.outputs[number], prior.means[i])
            code.set(program.outputs[number + count], prior.precisions[i])
        return self._within_limit(finish(replace(program, body=code.body), {}))

    def leaves_in(self, *blocks: str) -> list[Leaf]:
        return [leaf for leaf in self.leaves if leaf.declaration.symbol.block in blocks]

    def columns_in(self, *blocks: str) -> int:
        return sum(leaf.columns for leaf in self.leaves_in(*blocks))

    def _start(self, is_declared: bool, outputs: int) -> Program:
        return new_program(self.columns_in("parameters") if is_declared else self.dimension, outputs)

    def _in_force(self, leaf: Leaf, declared: Constraint) -> Constraint:
        if leaf.name in self._folded and isinstance(declared, Elementwise):
            return Folded(declared.context, declared.bounds, self._folded[leaf.name])
        return declared

    def _bind_parameters(
        self, lowerer: BlockLowerer, inputs: Buffer, is_declared: bool, effects: Mapping[Leaf, Value]
    ) -> None:
        def make(leaf: Leaf, constraint: Constraint) -> Value:
            if not is_declared:
                free = effects.get(leaf) or leaf.in_coordinates(inputs)
                return self._in_force(leaf, constraint).constrain(free, leaf.in_columns(inputs))
            constraint.check(leaf.in_columns(inputs))
            return leaf.in_columns(inputs)

        lowerer.parameters(self.parameters, make)

    def lowered_density(self, options: DensityOptions) -> tuple[Program, BlockLowerer]:
        program = self._start(options.is_declared, self.dimension if options.gradient else 0)
        likelihood = self.split.likelihood | self.split.others
        is_guessed = options.guesses_split and bool(likelihood) and not self.split.reads_target
        is_split = (self.is_split or is_guessed) and not options.prior_only
        totals = Totals(
            in_likelihood=likelihood if is_split else (),
            left_out=self.split.likelihood if options.prior_only else options.left_out,
            explains=options.explains,
        )
        lowerer = BlockLowerer(self.data, Mode(options.drops_constants, is_careful=options.explains), totals)
        code, base, tempered = lowerer.code, totals.prior, totals.likelihood
        if self.split.reads_target:
            totals.prior = code.variable(0.0, "target")
        lowerer.jacobian = totals.prior if options.jacobian else None
        effects = {}
        if options.is_standardised:
            program = replace(program, results=(Buffer(REAL, 3 * len(self.effect_coordinates), "evidence"),))
            priors = self._effect_priors(code, program.inputs)
            effects = unstandardised(code, priors, program.inputs, program.results[0], base)
        self._bind_parameters(lowerer, program.inputs, options.is_declared, effects)
        lowerer.jacobian = totals.prior if options.jacobian or options.own_jacobian else None
        lowerer.checked_block(self.syntax, "transformed parameters")
        lowerer.checked_block(self.syntax, "model")
        if self.split.reads_target:
            code.add(base, totals.prior)

        # With no split the whole density is heated.
        base, tempered = (base, tempered) if is_split else (tempered, base)
        places = {base: program.registers[BASE], tempered: program.registers[TEMPERED]}
        seeds = {base: expr(1.0), tempered: program.registers[HEAT]} if options.gradient else None
        finished = finish(replace(program, body=code.body), places, seeds=seeds, optimised=options.optimised)
        return finished, lowerer

    def density(self, options: DensityOptions) -> Program:
        return self._within_limit(self.lowered_density(options)[0])

    def draws(self, is_declared: bool) -> Program:
        program = self._start(is_declared, self.columns_in(*_IN_DRAWS))
        lowerer = BlockLowerer(self.data, Mode(stream=program.words))

        def write(block: str) -> None:
            declarations = self.syntax.declarations(block)
            values = [leaf for each in declarations for leaf in lowerer.variables[each.symbol].leaves()]
            for leaf, value in zip(self.leaves_in(block), values, strict=True):
                copy(lowerer.code, leaf.in_columns(program.outputs), value)

        self._bind_parameters(lowerer, program.inputs, is_declared, effects={})
        write("parameters")
        lowerer.checked_block(self.syntax, "transformed parameters")
        write("transformed parameters")
        with lowerer.code.when(equal(program.words[GENERATES], 1)):
            lowerer.checked_block(self.syntax, "generated quantities")
            write("generated quantities")
        return self._within_limit(finish(replace(program, body=lowerer.code.body), {}))

    def coordinates(self, given: Collection[str]) -> Program:
        """From the columns of the parameters, followed by coordinates for those not given, to coordinates."""
        columns = self.columns_in("parameters")
        program = new_program(columns + self.dimension, self.dimension)
        lowerer = BlockLowerer(self.data, Mode())

        def make(leaf: Leaf, constraint: Constraint) -> Value:
            constraint = self._in_force(leaf, constraint)
            value, free = leaf.in_columns(program.inputs), leaf.in_coordinates(program.outputs)
            if leaf.name in given:
                constraint.unconstrain(value, free)
                return value
            shifted = replace(leaf, first_coordinate=columns + leaf.first_coordinate)
            fallback = shifted.in_coordinates(program.inputs)
            copy(lowerer.code, free, fallback)
            return constraint.constrain(fallback, value)

        lowerer.parameters(self.parameters, make)
        return finish(replace(program, body=lowerer.code.body), {})
