"""`offset(x)`: a column that is added with no coefficient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from hyla.core.errors import InputError
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import Program
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.owner import ByRows, Request


@dataclass(frozen=True)
class Offset(Component):
    expression: Node
    functions = ("offset",)

    @classmethod
    def mean_offset(cls, call: Call, scope: Scope) -> float:
        return float(scope.numbers(call.bind("x")["x"]).mean())

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        if cls.calls_in(context.terms.removed):
            raise InputError("An offset cannot be taken away.", "For its negative, add offset(-x).")
        return [cls(call.bind("x")["x"]) for call in cls.calls_in(terms)]

    def write(self, program: Program, scope: Scope) -> list[str]:
        return [program.column(["offsets"], scope.numbers(self.expression), str(self.expression))]

    def predict(self, request: Request) -> ByRows:
        values = request.scope.numbers(self.expression)[:, None]
        return lambda rows: values[rows]
