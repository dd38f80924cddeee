"""The parameter that some terms predict, and the request for their values."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.priors import Slot
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.program.priors import Prior, PriorRow
from hyla.posterior.run import COEFFICIENTS_SECTION

# It gives the values on some rows, in an array that broadcasts to (row, draw).
ByRows: TypeAlias = Callable[[slice], Floats]
# It takes some rows and the predictors already computed on them, and gives another predictor's values.
Evaluation: TypeAlias = Callable[[slice, Mapping[str, Floats]], Floats]
# A prediction has all group effects, none, or those in a set. Each is named by its group and its coefficient.
IncludedEffects: TypeAlias = bool | Collection[tuple[str, str]]
COEFFICIENTS = 30, COEFFICIENTS_SECTION


@dataclass(frozen=True)
class Owner:
    """The parameter that a formula predicts."""

    dpar: str = ""  # For mu, this and `nlpar` are both empty.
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

    def suffixed(self, name: str) -> str:
        return f"{name}__{self.prefix}" if self.prefix else name

    def slot(self, kind: str, coef: str = "", group: str = "") -> Slot:
        return Slot(kind, coef, group, self.dpar, self.nlpar)

    def coefficient_prior(self, program: Program, kind: str, coef: str) -> Prior:
        name = self.named(kind, coef)
        whole_class = PriorRow(self.slot("b"), self.nlpar or self.named("b"))
        return program.priors.resolve(name, PriorRow(self.slot("b", coef), name), whole_class)

    def write_coefficients(
        self,
        program: Program,
        kind: str,
        place: int,
        coefs: list[str],
        columns: Floats,
        middle: Floats | int = 0,
    ) -> str:
        """A vector of brms's class b, whose names start with `kind`. It has this `place` in the draws."""
        priors = {self.named(kind, coef): self.coefficient_prior(program, kind, coef) for coef in coefs}
        reach = abs(columns).max(0) * len(coefs)
        ends = np.array([middle + sign * self.spread / np.where(reach > 0, reach, 1) for sign in (-1, 1)])
        for k, prior in enumerate(priors.values() if self.nlpar else ()):
            # The data say nothing of the scale of a non-linear parameter, but its prior does.
            if known := prior.distribution.location_and_scale:
                ends[:, k] = known[0] - known[1] / 2, known[0] + known[1] / 2
        name = program.name(kind, self.prefix)
        program.vector(name, OutputKind(place, COEFFICIENTS), priors, *ends)
        return name


@dataclass
class Request:
    """Rows to predict, and the draws to predict them with."""

    scope: Scope
    read: Callable[[str], Floats]  # It gives a variable's draws, shaped (element, draw).
    groups: IncludedEffects
    random: np.random.Generator
    shared: dict[object, list[Floats]] = field(default_factory=dict)  # Several terms use these random draws.

    def includes(self, group: str, coef: str) -> bool:
        return self.groups if isinstance(self.groups, bool) else (group, coef) in self.groups

    def draws(self, names: Iterable[str]) -> Floats:
        return np.vstack([self.read(name) for name in names])
