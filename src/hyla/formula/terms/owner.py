"""The parameter that some terms predict, and the request for their values."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias
from zlib import crc32

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.columns import Rows
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.priors import Slot
from hyla.formula.parsing.syntax import Call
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
# An intercept is shown where the predictors are at zero, and sampled where they are at their means.
AT_ZERO, AT_MEANS = OutputKind(10, COEFFICIENTS), OutputKind(100)
CORRELATION_SECTION = 5, "Correlation Structures"
CORRELATION_STRUCTURES = OutputKind(45, CORRELATION_SECTION, label=str)
FURTHER = OutputKind(80, (50, "Further Distributional Parameters"), label=str)


class ShrunkCoefficients(NamedTuple):
    """A Stan vector that is declared when its formula is complete, since its prior joins it to the others."""

    prior: Call
    name: str
    labels: list[str]


def shrunk_coefficients(program: Program, owner: "Owner") -> list[ShrunkCoefficients]:
    return program.once((ShrunkCoefficients, owner), list)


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
    resp: str = ""  # This names the response, if the model has several.

    @property
    def prefix(self) -> str:
        return "_".join(filter(None, [self.dpar, self.resp, self.nlpar]))

    def named(self, kind: str, *rest: str) -> str:
        return "_".join(filter(None, [kind, self.prefix, *rest]))

    def suffixed(self, name: str) -> str:
        return f"{name}__{self.prefix}" if self.prefix else name

    def slot(self, kind: str, coef: str = "", group: str = "") -> Slot:
        return Slot(kind, coef, group, self.dpar, self.nlpar, self.resp)

    def class_row(
        self, kind: str, default: str = "", lower: float = -np.inf, upper: float = np.inf
    ) -> PriorRow:
        return PriorRow(self.slot(kind), self.named(kind), default, lower, upper)

    def group_row(self, kind: str, group: str) -> PriorRow:
        return PriorRow(self.slot(kind, group=group), self.named(kind, group))

    def coef_row(self, kind: str, coef: str, default: str = "") -> PriorRow:
        return PriorRow(self.slot(kind, coef), self.named(kind, coef), default)

    def coefficient_prior(self, program: Program, kind: str, coef: str) -> Prior:
        name = self.named(kind, coef)
        whole_class = PriorRow(self.slot("b"), self.prefix if self.nlpar else self.named("b"))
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
        name, shown = program.name(kind, self.prefix), OutputKind(place, COEFFICIENTS)
        if call := next(iter(priors.values())).distribution.shrinkage:
            shrunk_coefficients(program, self).append(ShrunkCoefficients(call, name, list(priors)))
            for number, label in enumerate(priors):
                program.output(label, shown, name, number)
            return name
        reach = abs(columns).max(0) * len(coefs)
        ends = np.array([middle + sign * self.spread / np.where(reach > 0, reach, 1) for sign in (-1, 1)])
        for k, prior in enumerate(priors.values() if self.nlpar else ()):
            # The data say nothing of the scale of a non-linear parameter, but its prior does.
            if known := prior.distribution.location_and_scale:
                ends[:, k] = known[0] - known[1] / 2, known[0] + known[1] / 2
        program.vector(name, shown, priors, *ends)
        return name


@dataclass
class Request:
    """Rows to predict, and the draws to predict them with."""

    scope: Scope
    read: Callable[[str], Floats]  # It gives a variable's draws, shaped (element, draw).
    groups: IncludedEffects
    seed: int
    shared: dict[object, Any] = field(default_factory=dict)  # Several terms use these random draws.

    def random(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own stream, so the predictions of two responses draw a new group alike."""
        return np.random.default_rng([self.seed, 0, crc32(purpose.encode())])

    def places_in(self, fitted: Scope) -> Rows | None:
        """Where these rows are among those of the fit, or None if they are new."""
        if self.scope.frame is not fitted.frame:
            return None
        return np.searchsorted(fitted.rows, self.scope.rows)

    def includes(self, group: str, coef: str) -> bool:
        return self.groups if isinstance(self.groups, bool) else (group, coef) in self.groups

    def draws(self, names: Iterable[str]) -> Floats:
        return np.vstack([self.read(name) for name in names])
