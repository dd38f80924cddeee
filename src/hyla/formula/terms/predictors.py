"""The predictor of one parameter: a sum of components, or a non-linear expression."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.design import INTERCEPT
from hyla.formula.data.scope import Scope
from hyla.formula.outline import is_group_term
from hyla.formula.parsing.expansion import Terms, expand
from hyla.formula.parsing.syntax import Call, Name, Node, is_call
from hyla.formula.phylogeny.tree_set import TreeSet
from hyla.formula.program.builder import Program
from hyla.formula.program.likelihood import Operand
from hyla.formula.terms import nonlinear
from hyla.formula.terms.groups.block import Block, GroupEffects
from hyla.formula.terms.groups.grouping import Grouping, groupings
from hyla.formula.terms.groups.phylogenetic import PhylogeneticBlock
from hyla.formula.terms.monotonic import Monotonic
from hyla.formula.terms.owner import Component, Owner, Request
from hyla.formula.terms.population import Coefficients, Offset
from hyla.formula.terms.smooths import Smooth

# Some rows, and the predictors already computed on them, to this one's values.
Evaluation = Callable[[slice, Mapping[str, Floats]], Floats]


class Blocks:
    """The blocks of group effects, which the predictors of a model can share."""

    def __init__(self, scope: Scope, trees: TreeSet | None, matrices: Collection[str]) -> None:
        """A covariance that is none of the `matrices` is that of the trees."""
        self._scope, self._trees, self._matrices = scope, trees, matrices
        self.phylogenetic: list[PhylogeneticBlock] = []
        self.by_group: dict[str, list[Block]] = {}
        self._by_identifier: dict[str, Block] = {}

    def __call__(self, grouping: Grouping) -> Block:
        if (known := self._by_identifier.get(grouping.identifier or "")) is not None:
            if known.grouping != grouping:
                raise InputError(
                    f"The terms marked |{grouping.identifier}| differ in their group.", "Mark them apart."
                )
            return known
        siblings = self.by_group.setdefault(grouping.name, [])
        if self._trees and grouping.cov and grouping.cov not in self._matrices:
            if other := {block.grouping.cov for block in self.phylogenetic} - {grouping.cov}:
                cause = f"Neither {other.pop()} nor {grouping.cov} is given as a matrix."
                raise InputError(cause, "Only one name can stand for the trees: give the other with --data2.")
            self.phylogenetic.append(
                PhylogeneticBlock(grouping, siblings=siblings, whole=self._trees, scope=self._scope)
            )
            siblings.append(self.phylogenetic[-1])
        else:
            siblings.append(Block(grouping, siblings=siblings))
        if grouping.identifier:
            self._by_identifier[grouping.identifier] = siblings[-1]
        return siblings[-1]


def offsets(terms: Terms) -> list[Node]:
    return [
        each.bind("x")["x"]
        for each in terms.variables
        if isinstance(each, Call) and each.function == "offset"
    ]


def _is_special(node: Node) -> bool:
    return is_group_term(node) or is_call(node, "s", "offset")


def _group_effects(owner: Owner, bar: Call, blocks: Blocks, scope: Scope) -> list[GroupEffects]:
    left, found = groupings(bar)
    terms = expand(left)
    for variable in terms.variables:
        if _is_special(variable) or is_call(variable, "mo"):
            raise InputError(f"In Hyla, {variable} cannot vary by group.", "Keep it outside the brackets.")
    return [GroupEffects(owner, terms, blocks(grouping), scope) for grouping in found]


@dataclass(frozen=True)
class Linear:
    components: Sequence[Component]
    is_vector: bool

    @classmethod
    def of(
        cls, owner: Owner, terms: Terms, is_centred: bool, thresholds: int, blocks: Blocks, scope: Scope
    ) -> "Linear":
        for term in terms.terms:
            if len(term) > 1 and (odd := next(filter(_is_special, term), None)):
                remedy = "Write s(x, by = f)." if is_call(odd, "s") else "Make it a term by itself."
                raise InputError(f"{odd} cannot be part of an interaction.", remedy)
        special = [term[0] for term in terms.terms if isinstance(term[0], Call) and _is_special(term[0])]
        monotonic = tuple(term for term in terms.terms if any(is_call(each, "mo") for each in term))
        plain = replace(
            terms, terms=tuple(t for t in terms.terms if t not in monotonic and not _is_special(t[0]))
        )
        if INTERCEPT in plain.variables and terms.intercept and not thresholds:
            raise InputError("Intercept is a term only where there is no other.", "Write 0 + Intercept + ...")
        if thresholds and not (terms.intercept and is_centred and INTERCEPT not in plain.variables):
            raise InputError(
                "In an ordinal model, centred thresholds take the intercept's place.",
                "Leave the intercept as it is.",
            )
        components: list[Component] = [Coefficients(owner, plain, is_centred, thresholds)]
        components += [Monotonic(owner, monotonic)] if monotonic else []
        components += [Smooth(owner, call) for call in special if call.function == "s"]
        components += [
            each
            for bar in special
            if is_group_term(bar)
            for each in _group_effects(owner, bar, blocks, scope)
        ]
        components += map(Offset, offsets(terms))
        return cls(components, bool(terms.terms) or (terms.intercept and not is_centred))

    def write(self, program: Program, scope: Scope, name: str, written: Mapping[str, Operand]) -> Operand:
        parts = [part for component in self.components for part in component.write(program, scope)] or ["0"]
        start = f"{'vector[N]' if self.is_vector else 'real'} {name} ="
        glue = " + " if len(start) + sum(map(len, parts)) < 80 else "\n" + " " * (len(start) - 1) + "+ "
        program.add("model", f"{start} {glue.join(parts)};")
        return Operand(name, self.is_vector)

    def predict(self, request: Request) -> Evaluation:
        parts = [component.predict(request) for component in self.components]
        return lambda rows, _: sum((part(rows) for part in parts[1:]), parts[0](rows))


@dataclass(frozen=True)
class Nonlinear:
    expression: Node
    parameters: Sequence[str]

    @property
    def _covariates(self) -> list[Node]:
        return nonlinear.covariates(self.expression, self.parameters)

    def write(self, program: Program, scope: Scope, name: str, written: Mapping[str, Operand]) -> Operand:
        names: dict[Node, str] = {
            Name(each): operand.in_row for each, operand in written.items() if each in self.parameters
        }
        for node in self._covariates:
            names[node] = program.datum("vector[N]", ["C", str(node)], scope.numbers(node), str(node)) + "[n]"
        value = nonlinear.in_stan(self.expression, self.parameters, names)
        program.blocks["model"] += [f"vector[N] {name};", "for (n in 1:N) {", f"  {name}[n] = {value};", "}"]
        return Operand(name, True)

    def predict(self, request: Request) -> Evaluation:
        columns = {node: request.scope.numbers(node)[:, None] for node in self._covariates}

        def values(rows: slice, known: Mapping[str, Floats]) -> Floats:
            given: dict[Node, Floats] = {node: column[rows] for node, column in columns.items()}
            given |= {Name(name): known[name] for name in self.parameters if name in known}
            return np.asarray(nonlinear.compute(self.expression, self.parameters, given))

        return values
