"""The predictor of one parameter: a sum of components, or a non-linear expression."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Name, Node
from hyla.formula.program.builder import Program
from hyla.formula.program.likelihood import Operand
from hyla.formula.terms import nonlinear
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.owner import Request
from hyla.formula.terms.population import Coefficients
from hyla.formula.terms.registry import KINDS, kind_of

# It takes some rows and the predictors already computed on them, and gives this one's values.
Evaluation = Callable[[slice, Mapping[str, Floats]], Floats]


@dataclass(frozen=True)
class Linear:
    components: Sequence[Component]
    is_vector: bool

    @classmethod
    def of(cls, context: Context) -> "Linear":
        by_kind: dict[type[Component], list[Term]] = {kind: [] for kind in KINDS}
        for term in context.terms.terms:
            special = {variable: kind for variable in term if (kind := kind_of(variable))}
            for variable, kind in special.items():
                if len(term) > 1 and kind.interaction_remedy:
                    raise InputError(f"{variable} cannot be part of an interaction.", kind.interaction_remedy)
            by_kind[next(iter(special.values()), Coefficients)].append(term)
        components = [each for kind, terms in by_kind.items() for each in kind.build(context, terms)]
        return cls(
            components, bool(context.terms.terms) or (context.terms.intercept and not context.is_centred)
        )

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
            Name(key): each.in_row for key, each in written.items() if key in self.parameters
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
