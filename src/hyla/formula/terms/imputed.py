"""`mi(x)`: a predictor that is also a response with `mi()`, so that its missing values are estimated."""

from hyla.core.errors import InputError
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import Call
from hyla.formula.program.builder import Program
from hyla.formula.terms.base import Context
from hyla.formula.terms.owner import ByRows, Request
from hyla.formula.terms.products import Multiplier


class Imputed(Multiplier):
    functions = ("mi",)
    fills_gaps = True

    def __init__(self, context: Context, call: Call, label: str) -> None:
        inner = call.bind("x")["x"]
        if inner not in context.shared.imputations:
            remedy = f"Give it one, as in bf(y ~ {call}) + bf({inner} | mi() ~ 1)."
            raise InputError(f"{call} needs a model for the missing values of {inner}.", remedy)
        self.imputation = context.shared.imputations[inner]
        if self.imputation.scope is not context.scope:
            raise InputError(
                f"In Hyla, {call} cannot join responses that have a subset().", "Leave subset() out."
            )
        if self.imputation.resp == context.owner.resp:
            raise InputError(f"{call} is a predictor of {inner} itself.", "Leave it out.")

    def reach(self, scope: Scope) -> float:
        return float(abs(self.imputation.values).max())

    def write(self, program: Program, scope: Scope) -> list[str]:
        return [self.imputation.write(program)]

    def predict(self, request: Request) -> ByRows:
        values = self.imputation.completed(request)
        return lambda rows: values[rows]
