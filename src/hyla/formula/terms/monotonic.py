"""`mo(x)`: an effect that keeps its direction over ordered levels (Buerkner and Charpentier 2020)."""

import numpy as np

from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, Rows
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.program.joint_priors import write_simplex
from hyla.formula.terms.base import Context
from hyla.formula.terms.owner import ByRows, Request
from hyla.formula.terms.products import Multiplier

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


class Monotonic(Multiplier):
    """A coefficient is the mean change at a step, and a simplex shares the whole change among the steps."""

    functions = ("mo",)
    is_stepped = True

    def __init__(self, context: Context, call: Call, label: str) -> None:
        self.inner, self.owner = call.bind("x")["x"], context.owner
        self.row = self.owner.coef_row("simo", label)

    def reach(self, scope: Scope) -> float:
        return _steps(scope, self.inner)[1]

    def write(self, program: Program, scope: Scope) -> list[str]:
        steps, count = _steps(scope, self.inner)
        simplex = write_simplex(program, count, self.row, self.owner.class_row("simo", "dirichlet(1)"))
        program.output(
            self.row.name, _SIMPLEX, simplex, range(count), "parameter" if count > 1 else "derived"
        )
        levels, heights = (
            program.index(["level", str(self.inner)], steps, count + 1),
            program.name("heights", simplex),
        )
        program.add(
            "model", f"vector[{count + 1}] {heights} = {count} * cumulative_sum(append_row(0, {simplex}));"
        )
        return [f"{heights}[{levels}]"]

    def predict(self, request: Request) -> ByRows:
        steps, count = _steps(request.scope, self.inner)
        heights = count * np.pad(request.read(self.row.name).cumsum(0), ((1, 0), (0, 0)))
        return lambda rows: heights[steps[rows]]
