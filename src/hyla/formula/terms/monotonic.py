"""`mo(x)`: an effect that keeps its direction over ordered levels (Buerkner and Charpentier 2020)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, Rows
from hyla.formula.data.design import Design, design
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term, Terms
from hyla.formula.parsing.syntax import Node
from hyla.formula.program.builder import OutputKind, Program, number
from hyla.formula.program.priors import PriorRow
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.owner import ByRows, Owner, Request

_MOST_STEPS = 1000  # Each step is a parameter. A column with more is probably a measurement.
_SIMPLEX = OutputKind(110, (40, "Monotonic Simplex Parameters"))


def _steps(scope: Scope, inner: Node) -> tuple[Rows, int]:
    """How many steps each row is above the lowest level, and how many there are."""
    column = scope.column(inner)
    if isinstance(column, Factor):
        factor = scope.levelled(str(inner), column)
        if not factor.ordered:
            remedy = f"Give it with --ordered {inner}=low,middle,high, or in Python with ordered=."
            raise InputError(f"mo({inner}) needs the order of the levels, which text does not have.", remedy)
        steps, count = factor.codes, len(factor.levels) - 1
    else:
        low, high = scope.learn(f"range of {inner}", lambda: [float(column.min()), float(column.max())])
        scope.require(
            (column % 1 == 0) & (low <= column) & (column <= high),
            lambda row: f"mo({inner}) cannot take {column[row]:g}.",
            f"Give whole numbers from {low:g} to {high:g}, or an ordered factor.",
        )
        steps, count = (column - low).astype(np.intp), int(high - low)
    if not 1 <= count <= _MOST_STEPS:
        raise InputError(f"mo({inner}) has {count + 1:,} levels.", f"It needs from 2 to {_MOST_STEPS:,}.")
    return steps, count


@dataclass(frozen=True)
class Monotonic(Component):
    """A coefficient is the mean change at a step, and a simplex shares the whole change among the steps."""

    owner: Owner
    terms: tuple[Term, ...]
    functions = ("mo",)
    prefix = "bsp"
    interaction_remedy = ""
    is_stepped = True

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        return [cls(context.owner, tuple(terms))] if terms else []

    def _ordered_in(self, term: Term) -> list[Node]:
        return [call.bind("x")["x"] for call in self.calls_in([term])]

    def design(self, scope: Scope) -> Design:
        return design(scope, Terms(True, self.terms), ones=self.calls_in(self.terms)).without_intercept()

    def _write_simplex(self, program: Program, coef: str, count: int) -> str:
        row = PriorRow(self.owner.slot("simo", coef), self.owner.named("simo", coef))
        whole = PriorRow(self.owner.slot("simo"), self.owner.named("simo"), "dirichlet(1)")
        weights = program.priors.resolve(row.name, row, whole).distribution.arguments
        if len(weights) not in (1, count):
            cause = f"{row.name} has {count} steps."
            raise InputError(cause, "Give dirichlet() one weight, or one for each.")
        name = program.name("simo", self.owner.prefix, coef)
        program.add("parameters", f"simplex[{count}] {name};")
        listed = ", ".join(map(number, weights * (count // len(weights))))
        program.log_prior.append(f"dirichlet_lpdf({name} | [{listed}]')")
        program.output(row.name, _SIMPLEX, name, range(count), "parameter" if count > 1 else "derived")
        return name

    def write(self, program: Program, scope: Scope) -> list[str]:
        columns, products = self.design(scope), []
        reach = abs(columns.matrix).max(0)
        for place, (coef, term) in enumerate(zip(columns.names, columns.terms, strict=True)):
            factors = []
            for position, inner in enumerate(self._ordered_in(term), 1):
                steps, count = _steps(scope, inner)
                simplex = self._write_simplex(program, f"{coef}{position}", count)
                reach[place] *= count
                declaration = f"array[N] int<lower=1, upper={count + 1}>"
                levels = program.datum(declaration, ["level", str(inner)], steps + 1)
                heights = program.name("heights", self.owner.prefix, coef)
                summed = f"{count} * cumulative_sum(append_row(0, {simplex}))"
                program.add("model", f"vector[{count + 1}] {heights} = {summed};")
                factors.append(f"{heights}[{levels}]")
            if len(term) > len(factors):
                factors.append(program.datum("vector[N]", ["C", coef], columns.matrix[:, place]))
            products.append(" .* ".join(factors))
        b = self.owner.write_coefficients(program, self.prefix, 40, columns.names, reach[None])
        return [f"{b}[{place}] * {product}" for place, product in enumerate(products, 1)]

    def _heights(self, request: Request, coef: str, term: Term) -> Iterator[tuple[Floats, Rows]]:
        """For each ordered variable of a term: each level's height in each draw, and each row's level."""
        for position, inner in enumerate(self._ordered_in(term), 1):
            steps, count = _steps(request.scope, inner)
            shares = request.read(self.owner.named("simo", f"{coef}{position}"))
            yield count * np.pad(shares.cumsum(0), ((1, 0), (0, 0))), steps

    def predict(self, request: Request) -> ByRows:
        columns = self.design(request.scope)
        b = request.draws(self.owner.named(self.prefix, coef) for coef in columns.names)
        pairs = zip(columns.names, columns.terms, strict=True)
        curves = [list(self._heights(request, coef, term)) for coef, term in pairs]

        def effect(k: int, rows: slice) -> Floats:
            heights = np.prod([curve[steps[rows]] for curve, steps in curves[k]], 0)
            return b[k] * columns.matrix[rows, k, None] * heights

        return lambda rows: np.sum([effect(k, rows) for k in range(len(b))], 0)
