"""A linear predictor, which is the sum of its terms' components."""

from collections.abc import Sequence
from dataclasses import dataclass

from hyla.core.errors import InputError
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term
from hyla.formula.program.builder import Operand, Program
from hyla.formula.terms.base import Component, Context, Summand
from hyla.formula.terms.owner import ByRows, Evaluation, Owner, Request
from hyla.formula.terms.population import Coefficients
from hyla.formula.terms.registry import KINDS, kind_of


def _builder(term: Term) -> type[Component]:
    special = {variable: kind for variable in term if (kind := kind_of(variable))}
    for variable, kind in special.items():
        if len(term) > 1 and kind.interaction_remedy:
            raise InputError(f"{variable} cannot be part of an interaction.", kind.interaction_remedy)
    return next(iter(special.values()), Coefficients).builder()


@dataclass(frozen=True)
class Linear:
    owner: Owner
    components: Sequence[Summand]
    is_vector: bool

    @classmethod
    def of(cls, context: Context) -> "Linear":
        by_kind: dict[type[Component], list[Term]] = {kind.builder(): [] for kind in KINDS}
        for term in context.terms.terms:
            by_kind[_builder(term)].append(term)
        components = [each for kind, terms in by_kind.items() for each in kind.build(context, terms)]
        is_added = any(terms and not kind.gives for kind, terms in by_kind.items())
        has_columns = is_added or (context.terms.intercept and not context.is_centred)
        return cls(context.owner, components, bool(has_columns))

    def write(self, program: Program, scope: Scope, name: str, written: dict[str, Operand]) -> Operand:
        """What a component gives to the family, and does not add, is put among the `written`."""
        parts: list[str] = []
        for component in self.components:
            if component.gives:
                written[component.gives] = Operand(component.write(program, scope)[0], True)
            else:
                parts += component.write(program, scope)
        start = f"{f'vector[{program.size}]' if self.is_vector else 'real'} {name} ="
        is_short = len(start) + sum(map(len, parts)) < 80
        separator = " + " if is_short else "\n" + " " * (len(start) - 1) + "+ "
        program.add("model", f"{start} {separator.join(parts or ['0'])};")
        return Operand(name, self.is_vector)

    def predict(self, request: Request) -> Evaluation:
        parts = [component.predict(request) for component in self.components if not component.gives]
        return lambda rows, _: sum((part(rows) for part in parts[1:]), parts[0](rows))

    def given(self, request: Request) -> dict[str, ByRows]:
        """What its components give to the family."""
        return {each.gives: each.predict(request) for each in self.components if each.gives}
