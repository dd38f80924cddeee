"""Predictors that are themselves unknown, such as `mo(x)` and `me(x, sd)`, and the terms that multiply them.

brms calls these special terms. A kind of them is a subclass of `Multiplier`.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.design import Design, design
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term, Terms
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import Program
from hyla.formula.terms.base import Component, Context, Summand
from hyla.formula.terms.owner import ByRows, Owner, Request


class Multiplier(Component):
    """An instance is one unknown predictor of one coefficient. It writes and predicts one vector."""

    prefix = "bsp"
    interaction_remedy = ""
    by_function: ClassVar[dict[str, type["Multiplier"]]] = {}

    def __init_subclass__(cls) -> None:
        Multiplier.by_function |= dict.fromkeys(cls.functions, cls)

    @abstractmethod
    def __init__(self, context: Context, call: Call, label: str) -> None:
        """`label` is the coefficient's name, followed by the number of this call among those of its kind."""

    @abstractmethod
    def reach(self, scope: Scope) -> float:
        """About the greatest size of its values. Chains start with a coefficient that suits that."""

    @classmethod
    def builder(cls) -> type[Component]:
        return Multiplier

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list["Products"]:
        if not terms:
            return []
        columns, found = _design(context.scope, terms), dict[str, Product]()
        for coef, term in zip(columns.names, columns.terms, strict=True):
            seen, factors = Counter[str](), []
            for call in multipliers_in([term]):
                seen[call.function] += 1
                factors.append(cls.by_function[call.function](context, call, f"{coef}{seen[call.function]}"))
            found[coef] = Product(tuple(factors))
        context.shared.kept[Product, context.owner] = found
        return [Products(context.owner, tuple(terms), found)]


def is_multiplier(node: Node) -> bool:
    return isinstance(node, Call) and node.function in Multiplier.by_function


def multipliers_in(terms: Sequence[Term]) -> list[Call]:
    return [each for term in terms for each in term if isinstance(each, Call) and is_multiplier(each)]


def _design(scope: Scope, terms: Sequence[Term]) -> Design:
    return design(scope, Terms(True, tuple(terms)), ones=multipliers_in(terms)).without_intercept()


@dataclass(frozen=True)
class Product:
    """The unknown predictors of one coefficient. A group's deviations from that coefficient share them."""

    factors: tuple[Multiplier, ...] = ()

    def reach(self, scope: Scope) -> float:
        return prod(each.reach(scope) for each in self.factors)

    def write(self, program: Program, scope: Scope, column: Floats, name: Sequence[str]) -> list[str]:
        """The Stan vectors whose product is that of the predictors and a column of the design."""
        vectors = program.once(self, lambda: [each.write(program, scope)[0] for each in self.factors])
        return [*vectors, program.column(name, column)] if (column != 1).any() else vectors

    def predict(self, request: Request, column: Floats) -> ByRows:
        parts = [each.predict(request) for each in self.factors]
        return lambda rows: prod((part(rows) for part in parts), start=column[rows, None])


@dataclass(frozen=True)
class Products(Summand):
    owner: Owner
    terms: tuple[Term, ...]
    by_coef: Mapping[str, Product]

    def write(self, program: Program, scope: Scope) -> list[str]:
        matrix, coefs = _design(scope, self.terms).matrix, list(self.by_coef)
        vectors = [
            self.by_coef[coef].write(program, scope, x, ["C", coef])
            for coef, x in zip(coefs, matrix.T, strict=True)
        ]
        reach = abs(matrix).max(0) * [each.reach(scope) for each in self.by_coef.values()]
        b = self.owner.write_coefficients(program, Multiplier.prefix, 40, coefs, reach[None])
        return [f"{b}[{place}] * {' .* '.join(own)}" for place, own in enumerate(vectors, 1)]

    def predict(self, request: Request) -> ByRows:
        matrix = _design(request.scope, self.terms).matrix
        b = request.draws(self.owner.named(Multiplier.prefix, coef) for coef in self.by_coef)
        parts = [each.predict(request, x) for each, x in zip(self.by_coef.values(), matrix.T, strict=True)]
        return lambda rows: sum((own * part(rows) for own, part in zip(b, parts, strict=True)), np.zeros(1))
