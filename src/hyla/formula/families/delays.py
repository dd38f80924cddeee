"""What the families of reaction times share: ndt, the time before which no response can come."""

from dataclasses import replace
from typing import Self

from hyla.formula.data.scope import Scope
from hyla.formula.families.base import Parameter
from hyla.formula.families.numeric import NumericFamily
from hyla.formula.parsing.specification import Specification

NDT = Parameter(
    "ndt", "", intercept_priors=dict.fromkeys(["log", "softplus", "squareplus"], ""), may_be_extreme=True
)


class Delayed(NumericFamily):
    """As in brms, ndt is uniform from 0 to the shortest time of the fit."""

    def fitted(self, scope: Scope, written: Specification) -> Self:
        shortest = float(self.observe(scope, written.response, None).y.min())
        # A start well under the shortest time leaves room for the coefficients of a formula.
        own = replace(NDT, prior=f"uniform(0, {shortest!r})", upper=shortest, typical=shortest / 5)
        return replace(self, parameters=tuple(own if each == NDT else each for each in self.parameters))
