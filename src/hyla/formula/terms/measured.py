"""`me(x, sd)`: a predictor whose true values are normal, and were measured with known normal errors."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Rows
from hyla.formula.data.design import brms_name
from hyla.formula.data.scope import Scope
from hyla.formula.families.left_side import not_negative
from hyla.formula.parsing.syntax import Call, Node, stated, word
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.program.joint_priors import Correlations
from hyla.formula.terms.base import Context
from hyla.formula.terms.groups.grouping import level_names
from hyla.formula.terms.owner import ByRows, Owner, Request
from hyla.formula.terms.products import Multiplier

_SECTION = 45, "Predictors Measured with Error"


class _Measurement(NamedTuple):
    value: Node
    error: Node

    @property
    def coef(self) -> str:
        return brms_name(f"me{word(self.value)}")


def _arguments(call: Call) -> dict[str, Node]:
    return stated(call.bind("x", "sdx", "gr", required=2))


@dataclass(eq=False)
class _TrueValues:
    """The predictors that have one true value for each level of `group`, or else for each row."""

    scope: Scope
    group: Node | None
    are_correlated: bool
    measurements: list[_Measurement] = field(default_factory=list)

    @property
    def _correlations(self) -> Correlations:
        names = [each.coef for each in self.measurements] if self.are_correlated else []
        return Correlations("corme", word(self.group) if self.group else "", names)

    def units(self, scope: Scope) -> tuple[Rows, list[str]]:
        """The number of each row's true value, and their labels. Levels that are new come last."""
        if not self.group:
            return np.arange(len(scope)), list(map(str, (scope.rows + 1).tolist()))
        factor = scope.levelled(f"the group {self.group}", scope.categories(self.group), is_open=True)
        return factor.codes, level_names(list(factor.levels))

    def _by_unit(self, scope: Scope, node: Node) -> Floats:
        (codes, labels), values = self.units(scope), scope.numbers(node)
        found = np.ones(len(labels))
        found[codes[::-1]] = values[::-1]
        remedy = f"In me(..., gr = {self.group}), give each level one measurement and one error."
        scope.require(
            found[codes] == values, lambda row: f"{node} varies within {labels[codes[row]]}.", remedy
        )
        return found

    def _measured(self, scope: Scope) -> tuple[Floats, Floats]:
        """The measurements and their errors, each shaped (unit, predictor)."""
        for each in self.measurements:
            not_negative(scope, each.error, may_be_zero=False)
        values, errors = ([self._by_unit(scope, each[k]) for each in self.measurements] for k in (0, 1))
        return np.transpose(values), np.transpose(errors)

    def _write_population(self, program: Program, kind: str, lower: float, low: Floats, high: Floats) -> str:
        owner, name = Owner(), program.name(kind)
        rows = [owner.coef_row(kind, each.coef) for each in self.measurements]
        priors = {
            row.name: program.priors.resolve(row.name, row, owner.class_row(kind, lower=lower))
            for row in rows
        }
        program.vector(name, OutputKind(85, _SECTION, str), priors, low, high)
        return name

    def write(self, program: Program) -> str:
        """The Stan matrix of the true values."""
        (values, errors), labels = self._measured(self.scope), self.units(self.scope)[1]
        middle, spread = values.mean(0), np.hypot(values.std(0), errors.mean(0))
        means = self._write_population(program, "meanme", -np.inf, middle - spread / 10, middle + spread / 10)
        sds = self._write_population(program, "sdme", 0, spread / 1.2, spread * 1.2)
        (count, size), z, true = values.shape, program.name("zme"), program.name("Xme")
        program.add("parameters", f"matrix[{count}, {size}] {z};", "the true values, standardised")
        program.standardised.append(f"to_vector({z})")
        program.starts[z] = ((values - middle) / spread).ravel("F"), 0.3
        deviations = f"diag_post_multiply({z}, {sds})"
        if self._correlations.pairs():
            group = self._correlations.group
            own = [Owner().group_row("corme", group)] if group else []
            root = self._correlations.write(program, 86, _SECTION, *own, Owner().class_row("corme", "lkj(1)"))
            deviations = f"{z} * diag_pre_multiply({sds}, {root})'"
        line = f"matrix[{count}, {size}] {true} = rep_matrix({means}', {count}) + {deviations};"
        program.add("transformed parameters", line)
        for k, each in enumerate(self.measurements):
            seen = program.datum(f"vector[{count}]", ["Xn", each.coef], values[:, k], str(each.value))
            noise = program.datum(f"vector[{count}]", ["noise", each.coef], errors[:, k], str(each.error))
            program.log_latent.append(f"normal_lpdf({seen} | {true}[:, {k + 1}], {noise})")
            places = range(k, count * size, size)
            program.output(f"Xme_{each.coef}", OutputKind(150), true, places, "derived", labels)
        program.evidence_obstacle = "the prior of a me() term holds the density of its measurements."
        return true

    def _drawn(self, request: Request, first: int) -> Floats:
        """From unit `first` on, true values given their measurements, shaped (predictor, unit, draw)."""
        values, errors = (each[first:] for each in self._measured(request.scope))
        means, sds = (
            request.draws(f"{kind}_{each.coef}" for each in self.measurements).T
            for kind in ("meanme", "sdme")
        )
        correlations = (
            self._correlations.matrices(request.read) if self.are_correlated else np.eye(sds.shape[1])
        )
        prior = np.linalg.inv(sds[:, :, None] * correlations * sds[:, None])
        random, found = request.random(f"me {self.group}"), np.empty((len(values), *means.shape))
        for unit, (value, error) in enumerate(zip(values, errors, strict=True)):
            precision = prior + np.diag(error**-2)
            noise = np.linalg.cholesky(precision) @ random.standard_normal((*means.shape, 1))
            found[unit] = (
                means + np.linalg.solve(precision, ((value - means) / error**2)[..., None] + noise)[..., 0]
            )
        return found.transpose(2, 0, 1)

    def draws(self, request: Request, place: int) -> tuple[Floats, Rows]:
        """One predictor's true values shaped (unit, draw), and the unit of each row."""
        fitted, places = request.read(f"Xme_{self.measurements[place].coef}"), request.places_in(self.scope)
        if places is not None:
            return fitted, self.units(self.scope)[0][places]
        if not request.groups:
            return request.scope.numbers(self.measurements[place].value)[:, None], np.arange(
                len(request.scope)
            )
        known = fitted if self.group else fitted[:0]
        if self not in request.shared:
            request.shared[self] = self._drawn(request, len(known))
        return np.vstack([known, request.shared[self][place]]), self.units(request.scope)[0]


class MeasuredWithError(Multiplier):
    """In new rows the true value is drawn given the measurement. With `groups=False`, it is the one given."""

    functions = ("me",)

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return [(_arguments(call)["x"], False)]

    @classmethod
    def group_expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return [(node, name == "gr") for name, node in _arguments(call).items() if name != "x"]

    def __init__(self, context: Context, call: Call, label: str) -> None:
        given, shared = _arguments(call), context.shared
        if context.scope is not shared.scope:
            raise InputError(f"{call} cannot be used with subset().", "Leave subset() out.")
        own, group = _Measurement(given["x"], given["sdx"]), given.get("gr")
        if shared.kept.setdefault((_Measurement, own.coef), (own, group)) != (own, group):
            raise InputError(
                f"{own.value} is in two me() terms that differ.", "Give it the same error and gr in each."
            )
        fresh = _TrueValues(shared.scope, group, shared.correlated.get("mecor", True))
        self.values: _TrueValues = shared.kept.setdefault((_TrueValues, group), fresh)
        if own not in self.values.measurements:
            self.values.measurements.append(own)
        self.place = self.values.measurements.index(own)

    def reach(self, scope: Scope) -> float:
        return float(abs(scope.numbers(self.values.measurements[self.place].value)).max())

    def write(self, program: Program, scope: Scope) -> list[str]:
        values, rows = self.values, ":"
        true = program.once(values, lambda: values.write(program))
        if values.group:
            codes, labels = values.units(scope)
            rows = program.once(
                (values, rows), lambda: program.index(["Jme", str(values.group)], codes, len(labels))
            )
        return [f"{true}[{rows}, {self.place + 1}]"]

    def predict(self, request: Request) -> ByRows:
        values, units = self.values.draws(request, self.place)
        return lambda rows: values[units[rows]]
