"""`mo(x)`: an effect that keeps its direction over ordered levels (Buerkner and Charpentier 2020)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, Rows
from hyla.formula.data.design import Design, design
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term, Terms
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import Program, number
from hyla.formula.program.priors import Row
from hyla.formula.terms.owner import ByRows, Owner, Request

_MOST_STEPS = 1000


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


def _ordered_in(term: Term) -> list[Node]:
    return [each.bind("x")["x"] for each in term if isinstance(each, Call) and each.function == "mo"]


@dataclass(frozen=True)
class Monotonic:
    """A coefficient is the mean change at a step, and a simplex shares the whole change among the steps."""

    owner: Owner
    terms: tuple[Term, ...]

    def design(self, scope: Scope) -> Design:
        whole = design(scope, Terms(True, self.terms))
        return Design(whole.names[1:], whole.matrix[:, 1:], whole.terms[1:])

    def _write_simplex(self, program: Program, coef: str, count: int) -> str:
        row = Row(self.owner.slot("simo", coef), self.owner.named("simo", coef))
        whole = Row(self.owner.slot("simo"), self.owner.named("simo"), "dirichlet(1)")
        weights = program.priors.resolve(row.name, row, whole).law.arguments
        if len(weights) not in (1, count):
            raise InputError(
                f"{row.name} has {count} steps.", "Give dirichlet() one weight, or one for each."
            )
        name = program.name("simo", self.owner.prefix, coef)
        program.add("parameters", f"simplex[{count}] {name};")
        listed = ", ".join(map(number, weights * (count // len(weights))))
        program.log_prior.append(f"dirichlet_lpdf({name} | [{listed}]')")
        program.output(row.name, "simo", name, range(count), "parameter" if count > 1 else "derived")
        return name

    def write(self, program: Program, scope: Scope) -> list[str]:
        columns, products = self.design(scope), []
        reach = abs(columns.matrix).max(0)
        for place, (coef, term) in enumerate(zip(columns.names, columns.terms, strict=True)):
            factors = []
            for position, inner in enumerate(_ordered_in(term), 1):
                steps, count = _steps(scope, inner)
                simplex, reach[place] = (
                    self._write_simplex(program, f"{coef}{position}", count),
                    reach[place] * count,
                )
                levels = program.datum(
                    f"array[N] int<lower=1, upper={count + 1}>", ["level", str(inner)], steps + 1
                )
                heights = program.name("heights", self.owner.prefix, coef)
                program.add(
                    "model",
                    f"vector[{count + 1}] {heights} = {count} * cumulative_sum(append_row(0, {simplex}));",
                )
                factors.append(f"{heights}[{levels}]")
            if len(term) > len(factors):
                factors.append(program.datum("vector[N]", ["C", coef], columns.matrix[:, place]))
            products.append(" .* ".join(factors))
        b = self.owner.write_coefficients(program, "bsp", columns.names, reach[None])
        return [f"{b}[{place}] * {product}" for place, product in enumerate(products, 1)]

    def _heights(self, request: Request, coef: str, term: Term) -> Iterator[tuple[Floats, Rows]]:
        """For each ordered variable of a term: each level's height in each draw, and each row's level."""
        for position, inner in enumerate(_ordered_in(term), 1):
            steps, count = _steps(request.scope, inner)
            shares = request.read(self.owner.named("simo", f"{coef}{position}"))
            yield count * np.pad(shares.cumsum(0), ((1, 0), (0, 0))), steps

    def predict(self, request: Request) -> ByRows:
        columns = self.design(request.scope)
        b = request.draws(self.owner.named("bsp", coef) for coef in columns.names)
        ladders = [
            list(self._heights(request, *each)) for each in zip(columns.names, columns.terms, strict=True)
        ]

        def effect(k: int, rows: slice) -> Floats:
            heights = np.prod([ladder[steps[rows]] for ladder, steps in ladders[k]], 0)
            return b[k] * columns.matrix[rows, k, None] * heights

        return lambda rows: np.sum([effect(k, rows) for k in range(len(b))], 0)
