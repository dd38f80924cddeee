"""A linear predictor, which is the sum of its terms' components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hyla.core.errors import InputError
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term
from hyla.formula.program.builder import Program
from hyla.formula.program.likelihood import Operand
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.owner import Evaluation, Request
from hyla.formula.terms.population import Coefficients
from hyla.formula.terms.registry import KINDS, kind_of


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
        has_columns = context.terms.terms or (context.terms.intercept and not context.is_centred)
        return cls(components, bool(has_columns))

    def write(self, program: Program, scope: Scope, name: str, written: Mapping[str, Operand]) -> Operand:
        parts = [part for component in self.components for part in component.write(program, scope)] or ["0"]
        start = f"{'vector[N]' if self.is_vector else 'real'} {name} ="
        is_short = len(start) + sum(map(len, parts)) < 80
        separator = " + " if is_short else "\n" + " " * (len(start) - 1) + "+ "
        program.add("model", f"{start} {separator.join(parts)};")
        return Operand(name, self.is_vector)

    def predict(self, request: Request) -> Evaluation:
        parts = [component.predict(request) for component in self.components]
        return lambda rows, _: sum((part(rows) for part in parts[1:]), parts[0](rows))
