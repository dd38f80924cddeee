"""`(x | g)`: one predictor's share of a block of group effects."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from hyla.core.errors import InputError
from hyla.formula.data.design import design
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term, Terms, expand
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import Program
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.groups.block import Effect, GroupBlock
from hyla.formula.terms.groups.grouping import groupings
from hyla.formula.terms.owner import ByRows, Request


class GroupEffects(Component):
    functions = ("|", "||")
    is_group = True

    def __init__(self, context: Context, terms: Terms, block: GroupBlock) -> None:
        group, columns = block.grouping.name, design(context.scope, terms)
        if not columns.names:
            raise InputError(f"Nothing varies by {group}.", f"Write (1 | {group}).")
        for coef in columns.names:
            if coef in block.coefs_of(context.owner):
                remedy = "Join the terms, or start the second with 0 +."
                raise InputError(f"{coef} varies by {group} twice.", remedy)
        self.terms, self.block = terms, block
        self.places = range(len(block.effects), len(block.effects) + len(columns.names))
        block.effects += [Effect(context.owner, coef) for coef in columns.names]
        block.columns += list(columns.matrix.T)

    @classmethod
    def expressions(cls, call: Call) -> Iterator[tuple[Node, bool]]:
        left, found = groupings(call)
        yield from ((variable, False) for variable in expand(left).variables)
        yield from ((variable, True) for grouping in found for variable in grouping.variables)

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        pairs = ((left, each) for left, found in map(groupings, cls.calls_in(terms)) for each in found)
        return [cls(context, expand(left), context.blocks.of(grouping)) for left, grouping in pairs]

    def write(self, program: Program, scope: Scope) -> list[str]:
        if self.block.is_integrated:
            return ["rep_vector(0, N)"]
        (r, index), sums = self.block.stan, []
        for place in self.places:
            column, effect = self.block.columns[place], f"{r}[{index}, {place + 1}]"
            if (column != 1).any():
                effect += " .* " + program.datum("vector[N]", ["Z", self.block.effects[place].coef], column)
            sums.append(effect)
        return sums

    def predict(self, request: Request) -> ByRows:
        group = self.block.grouping.name
        if not (included := [k for k in self.places if request.includes(group, self.block.effects[k].coef)]):
            return lambda rows: np.zeros((1, 1))
        codes, effects = self.block.grouping.factor(request.scope).codes, self.block.draws(request)
        columns = dict(zip(self.places, design(request.scope, self.terms).matrix.T, strict=True))
        pairs = [(k, columns[k]) for k in included]
        return lambda rows: sum((effects[k][codes[rows]] * x[rows, None] for k, x in pairs), np.zeros(1))
