"""What all kinds of term share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.priors import Slot
from hyla.formula.program.builder import Program
from hyla.formula.program.priors import Prior, Row

# The values on some rows, shaped (row, draw) or able to broadcast to that.
ByRows: TypeAlias = Callable[[slice], Floats]


@dataclass(frozen=True)
class Owner:
    """The parameter that a formula predicts."""

    dpar: str = ""  # both are empty for mu
    nlpar: str = ""
    intercept_prior: str = ""
    sd_prior: str = ""
    # Chains start with the predictor within about `spread` of `centre`.
    centre: float = 0
    spread: float = 1

    @property
    def prefix(self) -> str:
        return self.dpar or self.nlpar

    def named(self, kind: str, *rest: str) -> str:
        return "_".join(filter(None, [kind, self.prefix, *rest]))

    def slot(self, kind: str, coef: str = "", group: str = "") -> Slot:
        return Slot(kind, coef, group, self.dpar, self.nlpar)

    def coefficient_prior(self, program: Program, kind: str, coef: str) -> Prior:
        name = self.named(kind, coef)
        whole_class = Row(self.slot("b"), self.nlpar or self.named("b"))
        return program.priors.resolve(name, Row(self.slot("b", coef), name), whole_class)

    def write_coefficients(
        self, program: Program, kind: str, coefs: list[str], columns: Floats, middle: Any = 0
    ) -> str:
        """A vector of brms's class b, whose names start with `kind`."""
        priors = [self.coefficient_prior(program, kind, coef) for coef in coefs]
        reach = abs(columns).max(0) * len(coefs)
        ends = np.array([middle + sign * self.spread / np.where(reach > 0, reach, 1) for sign in (-1, 1)])
        for place, prior in enumerate(priors if self.nlpar else ()):
            # The data say nothing of the scale of a non-linear parameter, but its prior does.
            if known := prior.law.location_and_scale:
                ends[:, place] = known[0] - known[1] / 2, known[0] + known[1] / 2
        name = program.name(kind, self.prefix)
        program.vector(name, [self.named(kind, coef) for coef in coefs], kind, priors, *ends)
        return name


@dataclass
class Request:
    """Rows to predict, and the draws to predict them with."""

    scope: Scope
    read: Callable[[str], Floats]  # a variable's draws, shaped (element, draw)
    groups: bool
    random: np.random.Generator
    shared: dict[Any, list[Floats]] = field(default_factory=dict)  # what several terms must draw only once

    def draws(self, names: Iterable[str]) -> Floats:
        return np.vstack([self.read(name) for name in names])


class Component(Protocol):
    def write(self, program: Program, scope: Scope) -> list[str]:
        """Declare its data and parameters, and give what it adds to the predictor, in Stan."""

    def predict(self, request: Request) -> ByRows: ...
