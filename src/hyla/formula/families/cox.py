"""Proportional hazards. The hazard is mu times a baseline, which is a weighted mean of M-splines.

The splines end just past the last time of the fit. Predictions need a hazard there too, so the baseline then
keeps its mean value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.variable import Variable
from hyla.formula.data import splines
from hyla.formula.data.design import brms_name, distinct
from hyla.formula.data.scope import Scope, constant
from hyla.formula.families.base import Conditions, Observations, StanRow, Written
from hyla.formula.families.left_side import STRATIFYING, strata
from hyla.formula.families.numeric import NumericDistribution, NumericFamily
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Number, flag
from hyla.formula.program.builder import Operand, Output, OutputKind, Program
from hyla.formula.program.joint_priors import write_simplex
from hyla.formula.program.priors import PriorRow
from hyla.formula.terms.owner import Owner, Request

_MOST_SPLINES = 100
_MARGIN = 1 / 50  # As in brms, the splines reach past the times by this share of their range.
_BISECTIONS = 30  # They find a time to a billionth of that range.
# Gauss and Legendre's rule has so many nodes in each piece of a span. Pieces halve towards its start, where
# survival under a high hazard falls.
_NODES, _PIECES = 8, 8


class _Baseline:
    """Each method gives a last axis with a value for each spline. Each spline has an integral of 1."""

    def __init__(self, knots: tuple[float, ...], degree: int, has_intercept: bool) -> None:
        padded, self.knots = splines.clamped(knots, degree), knots
        self._spline = splines.b_splines(padded, degree)
        self._spline.c = (self._spline.c * (degree + 1) / (padded[degree + 1 :] - padded[: -degree - 1]))[
            :, 0 if has_intercept else 1 :
        ]
        self._integral, self.size = self._spline.antiderivative(), self._spline.c.shape[1]
        self.start, self.end, self.span = knots[0], knots[-1], knots[-1] - knots[0]

    def hazards(self, y: Floats) -> Floats:
        inside = self._spline(np.clip(y, self.start, self.end)) * (y >= self.start)[..., None]
        return np.where((y > self.end)[..., None], 1 / self.span, inside)

    def cumulative(self, y: Floats) -> Floats:
        inside = self._integral(np.clip(y, self.start, self.end)) - self._integral(self.start)
        return np.asarray(inside + np.maximum(y - self.end, 0)[..., None] / self.span)


class _Survival:
    """The methods of a frozen distribution of SciPy's. `weights` is shaped (row, draw, spline)."""

    def __init__(self, baseline: _Baseline, mu: Floats, weights: Floats) -> None:
        self.baseline, self.mu, self.weights = baseline, np.where(mu > 0, mu, np.nan), weights

    def logsf(self, y: Floats) -> Floats:
        return -self.mu * np.einsum("...k,...k", self.baseline.cumulative(np.asarray(y)), self.weights)

    def logpdf(self, y: Floats) -> Floats:
        return np.log(self.mu * np.einsum("...k,...k", self.baseline.hazards(y), self.weights)) + self.logsf(
            y
        )

    def cdf(self, y: Floats) -> Floats:
        return -np.expm1(self.logsf(y))

    def logcdf(self, y: Floats) -> Floats:
        return np.log(self.cdf(y))

    def reaching(self, log_tail: Floats) -> Floats:
        """The time that has this log probability above it."""
        base = self.baseline
        times = np.full(np.broadcast(log_tail, self.mu).shape, base.start)
        for step in base.span / 2.0 ** np.arange(1, _BISECTIONS + 1):
            times += step * (self.logsf(times + step) > log_tail)
        return times + base.span * np.maximum(-log_tail / self.mu - 1, 0)

    def isf(self, p: Floats) -> Floats:
        return self.reaching(np.log(p))

    def ppf(self, p: Floats) -> Floats:
        return self.reaching(np.log1p(-p))

    def mean_above(self, y: Floats) -> Floats:
        """By parts, it is y times the survival at y, plus the integral of survival from there."""
        base, (nodes, sizes) = self.baseline, np.polynomial.legendre.leggauss(_NODES)
        first, last = np.maximum(y, base.start), np.maximum(y, base.end)
        total = first * np.exp(self.logsf(first)) + np.exp(self.logsf(last)) * base.span / self.mu
        shares = [0, *2.0 ** np.arange(1 - _PIECES, 1)]
        halving = first + np.multiply.outer(shares, last - first)
        breaks = np.sort([*halving, *(np.maximum(first, knot) for knot in base.knots[1:-1])], axis=0)
        for low, width in zip(breaks, np.diff(breaks, axis=0) / 2, strict=False):
            for node, size in zip(nodes, sizes, strict=True):
                total = total + width * size * np.exp(self.logsf(low + width * (node + 1)))
        return total


class _CoxDistribution(NumericDistribution):
    def __init__(self, family: "Cox", values: Mapping[str, Floats], given: Conditions) -> None:
        super().__init__(family, values, given)
        weights = (
            values["sbhaz"] if given.stratum is None else values["sbhaz"][given.stratum[:, 0].astype(int)]
        )
        self.base = _Survival(family.baseline, values["mu"], weights)

    def mean_above(self, y: Floats) -> Floats:
        return np.where(y == np.inf, 0, self.base.mean_above(np.where(np.isfinite(y), y, 0)))

    def untruncated_mean(self) -> Floats:
        return self.mean_above(np.zeros((1, 1)))

    def untruncated_draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        return self.base.reaching(-random.exponential(size=shape))


@dataclass(frozen=True, kw_only=True)
class Cox(NumericFamily):
    """Each of the `groups` has its own baseline. Most models have one, with no name."""

    splines: tuple[Any, ...] = ()  # These are the arguments of the baseline.
    groups: tuple[str, ...] = ("",)

    can_be_mixed = False

    @cached_property
    def baseline(self) -> _Baseline:
        return _Baseline(*self.splines)

    def typical_mu(self, centre: float) -> float:
        """The baseline's whole integral is 1, whatever the unit of time."""
        return 1

    def fitted(self, scope: Scope, written: Specification) -> Self:
        call, y = written.additions.get("bhaz"), self.observe(scope, written.response, None).y
        given = call.bind(*STRATIFYING["bhaz"], required=0) if call else {}
        size, degree = constant(given.get("df", Number(5))), constant(given.get("degree", Number(3)))
        has_intercept = flag(given.get("intercept"), True)
        if degree not in range(6) or size not in range(
            max(int(degree) + has_intercept, 2), _MOST_SPLINES + 1
        ):
            remedy = f"Give a degree from 0 to 5, and df from one more than that to {_MOST_SPLINES}."
            raise InputError(f"{call} has no such splines.", remedy)
        margin = float(np.ptp(y)) * _MARGIN
        ends = max(float(y.min()) - margin, 0), float(y.max()) + margin
        knots = splines.at_quantiles(y, int(size - degree - has_intercept), *ends)
        if not (np.diff(knots) > 0).all():
            cause = f"{written.response} has too few distinct times for {size:g} splines."
            raise InputError(cause, "Give fewer with bhaz(df = 4), or use the family weibull.")
        levels = groups.levels if (groups := strata(scope, written.additions)) else ("",)
        names = tuple(distinct(levels, list(map(brms_name, levels))))
        return replace(self, splines=(tuple(knots), int(degree), has_intercept), groups=names)

    def _write_weights(self, program: Program, owner: Owner) -> list[str]:
        whole, size = owner.class_row("sbhaz", "dirichlet(1)"), self.baseline.size
        own = [
            [PriorRow(whole.slot._replace(group=g), f"{whole.name}[{g}]")] if g else [] for g in self.groups
        ]
        names = [write_simplex(program, size, *rows, whole) for rows in own]
        labels = (tuple(f"{g},{k + 1}" for g in self.groups for k in range(size)),) if self.groups[0] else ()
        variable = Variable(whole.name, (size * len(names),), "parameter", labels)
        elements = [(name, place) for name in names for place in range(size)]
        program.outputs.append(Output(variable, OutputKind(110), elements))
        return names

    def write(self, program: Program, written: Written) -> dict[str, Operand]:
        """The baseline's hazard at each response, and its integral up to each time in the likelihood."""
        owner, known, given, seen = written
        names, base = self._write_weights(program, owner), self.baseline
        times = {"Y": seen.y, "Y_end": seen.y2, "Y_above": given.above, "Y_up_to": given.up_to}
        bases = {"bhaz": base.hazards(seen.y)}
        for name, values in times.items():
            if name in known and values is not None:
                bases[f"cbhaz {known[name].in_row}"] = base.cumulative(
                    np.where(np.isfinite(values), values, 0)
                )
        weights = names[0]
        if given.stratum is not None:
            weights = "[" + ", ".join(f"{name}'" for name in names) + "]"
            weights += f"[{program.index(['J_bhaz', owner.resp], given.stratum.astype(int), len(names))}]"
        found = {}
        for key, matrix in bases.items():
            stem = key.removesuffix("[n]")
            x, name = program.column(["Z", stem], matrix), program.name(stem)
            product = f"{x} * {weights}" if given.stratum is None else f"rows_dot_product({x}, {weights})"
            program.add("model", f"vector[{program.size}] {name} = {product};")
            found[key] = Operand(name, True)
        return found

    def takes_link_scale(self, given: Conditions, seen: Observations) -> bool:
        return self.link("mu") == "log"

    def stan_call(self, suffix: str, y: str, row: StanRow) -> str:
        mu = row.values["mu"]
        ratio, log_ratio = (f"exp({mu})", mu) if row.on_link_scale else (mu, f"log({mu})")
        log_tail = f"-{ratio} * {row.values[f'cbhaz {y}']}"
        if suffix == "lpdf":
            return f"{log_ratio} + log({row.values['bhaz']}) {log_tail}"
        return log_tail if suffix == "lccdf" else f"log1m_exp({log_tail})"

    def read(self, request: Request, owner: Owner) -> dict[str, Floats]:
        draws = request.read(owner.named("sbhaz"))
        return {"sbhaz": draws.reshape(len(self.groups), self.baseline.size, -1).swapaxes(1, 2)}

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> NumericDistribution:
        return _CoxDistribution(self, values, given)

    def free_directions(self, parameter: str, given: Conditions, seen: Observations) -> Floats | None:
        """A higher hazard makes a shorter time."""
        directions = super().free_directions(parameter, given, seen)
        return None if directions is None else -directions


FAMILIES = (
    Cox(
        name="cox",
        mu_links="log identity softplus squareplus",
        additions="weights cens trunc bhaz",
        lower=0,
        includes_ends=True,
    ),
)
