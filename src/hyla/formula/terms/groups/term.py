"""`(x | g)`: one predictor's share of a block of group effects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.design import Design, design
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term, Terms, expand
from hyla.formula.parsing.syntax import Call, Node, is_call
from hyla.formula.program.builder import Program
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.groups.block import Effect, GroupBlock
from hyla.formula.terms.groups.grouping import MultipleMembership
from hyla.formula.terms.groups.written import groupings
from hyla.formula.terms.owner import ByRows, Request
from hyla.formula.terms.products import Product, is_multiplier, multipliers_in


def _by_member(variables: Iterable[Node]) -> list[Call]:
    """`mmc(x1, x2)` is a predictor that has a column for each member of an mm() group."""
    return [each for each in variables if isinstance(each, Call) and each.function == "mmc"]


class GroupEffects(Component):
    functions = ("|", "||")

    def __init__(self, context: Context, terms: Terms, block: GroupBlock) -> None:
        self.terms, self.block, group = terms, block, block.grouping.name
        for call in _by_member(terms.variables):
            if call.named or not 1 < len(call.arguments) == block.grouping.members:
                remedy = "Write, for one, (1 + mmc(x1, x2) | mm(g1, g2))."
                raise InputError(f"{call} needs a column for each group of an mm().", remedy)
        columns = self.design(context.scope, terms)
        if not columns.names:
            raise InputError(f"Nothing varies by {group}.", f"Write (1 | {group}).")
        self.products = [
            self._product(context, *each) for each in zip(columns.names, columns.terms, strict=True)
        ]
        self.places = range(len(block.effects), len(block.effects) + len(columns.names))
        block.effects += [Effect(context.owner, coef) for coef in columns.names]
        block.columns += list(columns.matrix.T)
        block.has_known_columns &= not multipliers_in(terms.terms)
        for product, own in zip(self.products, self._columns(context.scope), strict=True):
            block.reaches.append(abs(own).max() * product.reach(context.scope) or 1)

    def _product(self, context: Context, coef: str, term: Term) -> Product:
        group, known = self.block.grouping.name, context.shared.kept.get((Product, context.owner), {})
        if coef in self.block.coefs_of(context.owner):
            raise InputError(
                f"{coef} varies by {group} twice.", "Join the terms, or start the second with 0 +."
            )
        if not multipliers_in([term]):
            return Product()
        if coef not in known:
            written = ":".join(map(str, term))
            remedy = f"Write it there too, in the same order: {written} + ({written} | {group})."
            raise InputError(f"{written} varies by {group}, but is not a term outside the brackets.", remedy)
        return Product(known[coef].factors)

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return ()

    @classmethod
    def group_expressions(cls, call: Call) -> Iterator[tuple[Node, bool]]:
        left, found = groupings(call)
        for variable in expand(left).variables:
            if isinstance(variable, Call) and is_call(variable, "mmc"):
                yield from ((each, False) for each in variable.arguments)
            elif not is_multiplier(variable):
                yield variable, False
        for grouping in found:
            yield from ((each, True) for each in (*grouping.variables, grouping.by) if each)
            if isinstance(grouping, MultipleMembership):
                yield from ((each, False) for each in grouping.shares)

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        pairs = ((left, each) for left, found in map(groupings, cls.calls_in(terms)) for each in found)
        blocks = context.shared.blocks
        return [cls(context, expand(left), blocks.of(grouping, context.scope)) for left, grouping in pairs]

    @staticmethod
    def design(scope: Scope, varying: Terms) -> Design:
        """As in brms, the terms with unknown predictors come last."""
        terms = tuple(sorted(varying.terms, key=lambda term: bool(multipliers_in([term]))))
        return design(
            scope, replace(varying, terms=terms), [*multipliers_in(terms), *_by_member(varying.variables)]
        )

    def _columns(self, scope: Scope) -> list[Floats]:
        """For each effect, what is known of its multiplier, shaped (member, row)."""
        columns, weights, found = self.design(scope, self.terms), self.block.grouping.weights(scope), []
        for column, term in zip(columns.matrix.T, columns.terms, strict=True):
            own = [[scope.numbers(each) for each in call.arguments] for call in _by_member(term)]
            found.append(weights * column * np.prod(own, axis=0))
        return found

    def write(self, program: Program, scope: Scope) -> list[str]:
        if self.block.is_integrated:
            return ["rep_vector(0, N)"]
        r, indices, sums = self.block.stan_effects, self.block.indices(program, scope), []
        for place, product, columns in zip(self.places, self.products, self._columns(scope), strict=True):
            for index, column in zip(indices, columns, strict=True):
                others = product.write(program, scope, column, ["Z", self.block.effects[place].coef])
                sums.append(" .* ".join([f"{r}[{index}, {place + 1}]", *others]))
        return sums

    def predict(self, request: Request) -> ByRows:
        block, scope = self.block, request.scope
        included = [request.includes(block.grouping.name, block.effects[k].coef) for k in self.places]
        if not any(included):
            return lambda rows: np.zeros((1, 1))
        levels, effects = (
            block.grouping.factor(scope).codes.reshape(block.grouping.members, -1),
            block.draws(request),
        )
        parts = [
            (effects[self.places[k]], codes, self.products[k].predict(request, column))
            for k, columns in enumerate(self._columns(scope))
            if included[k]
            for codes, column in zip(levels, columns, strict=True)
        ]
        return lambda rows: sum((own[codes[rows]] * x(rows) for own, codes, x in parts), np.zeros(1))
