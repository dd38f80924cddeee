"""`cs(x)`: in an ordinal model, a coefficient of its own at each threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyla.core.errors import InputError
from hyla.formula.data.design import Design, design
from hyla.formula.data.scope import Scope
from hyla.formula.families.ordinal import BY_THRESHOLD
from hyla.formula.parsing.expansion import Term, Terms, expand
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.owner import COEFFICIENTS, ByRows, Owner, Request


@dataclass(frozen=True)
class CategorySpecific(Component):
    owner: Owner
    terms: Terms
    thresholds: int
    functions = ("cs", "cse")
    prefix = "bcs"
    interaction_remedy = "Put the interaction inside it, as in cs(x:z)."
    gives = BY_THRESHOLD

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return [(variable, False) for variable in expand(call.bind("expr")["expr"]).variables]

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        if not (calls := cls.calls_in(terms)):
            return []
        thresholds = context.family.ordinal
        if not (thresholds and context.is_mu):
            cause = f"{calls[0]} is only for the main formula of an ordinal family."
            raise InputError(cause, "Use the family sratio, cratio, acat or cumulative.")
        if thresholds.groups != ("",):
            raise InputError(f"{calls[0]} cannot be used with thres(gr = ...).", "Keep one.")
        own = expand(Call("+", tuple(call.bind("expr")["expr"] for call in calls)))
        if not (own.terms and own.intercept):
            raise InputError(f"{calls[0]} needs predictors, and nothing else.", "Write, for one, cs(x + z).")
        for term in set(own.terms) & set(context.terms.terms):
            cause = f"{':'.join(map(str, term))} is both inside cs() and outside it."
            raise InputError(cause, "Keep one, since the data cannot tell the two apart.")
        return [cls(context.owner, own, thresholds.counts[0])]

    def design(self, scope: Scope) -> Design:
        return design(scope, self.terms).without_intercept()

    def write(self, program: Program, scope: Scope) -> list[str]:
        owner, columns, count = self.owner, self.design(scope), self.thresholds
        vectors = []
        for coef, column in zip(columns.names, columns.matrix.T, strict=True):
            prior = owner.coefficient_prior(program, self.prefix, coef)
            if prior.distribution.shrinkage:
                raise InputError(
                    f"{prior.distribution.name}() cannot be used with cs().", "Use another prior."
                )
            # Wide starts would put the thresholds of a cumulative model out of order.
            width = 0.1 / count / len(columns.names) / (abs(column).max() or 1)
            shown, name = owner.named(self.prefix, coef), program.name(self.prefix, owner.prefix, coef)
            program.array(name, shown, OutputKind(25, COEFFICIENTS), prior, count, (-width, width))
            vectors.append(f"{name}'")
        x = program.column(["Xcs", owner.prefix], columns.matrix, ", ".join(columns.names))
        name = program.name("mucs", owner.prefix)
        program.add("model", f"matrix[{program.size}, {count}] {name} = {x} * [{', '.join(vectors)}];")
        return [name]

    def predict(self, request: Request) -> ByRows:
        columns = self.design(request.scope)
        b = np.stack([request.read(self.owner.named(self.prefix, coef)).T for coef in columns.names])
        return lambda rows: np.tensordot(columns.matrix[rows], b, 1)
