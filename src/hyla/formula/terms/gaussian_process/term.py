"""`gp(x)` in a formula: its arguments, the processes that `by` makes of it, and their parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import Factor, Rows
from hyla.formula.data.contrasts import coding_of
from hyla.formula.data.design import brms_name, distinct, require_size
from hyla.formula.data.scope import Scope, constant
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Call, Node, Number, Text, flag, listed, operands, word
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.gaussian_process.forms import Approximate, Exact, Form
from hyla.formula.terms.gaussian_process.kernels import KERNELS
from hyla.formula.terms.gaussian_process.length_scale import default_prior, distance_range
from hyla.formula.terms.owner import ByRows, Owner, Request

_SETTINGS = ("by", "k", "cov", "iso", "gr", "cmc", "scale", "c")
_MOST_EXACT = 1000  # Each gradient of an exact process on so many points takes about a second.
_SECTION = 15, "Gaussian Process Hyperparameters"


def _label(name: str) -> str:
    return "{}({})".format(*name.split("_", 1))


def _settings(call: Call) -> dict[str, Node]:
    return call.settings(*_SETTINGS)


def _distinct_points(points: Floats) -> tuple[Floats, Rows]:
    """They are in the order in which the rows first have them. The second array is each row's place there."""
    _, firsts, places = np.unique(points, axis=0, return_index=True, return_inverse=True)
    return points[np.sort(firsts)], np.argsort(np.argsort(firsts))[places.ravel()]


@dataclass(frozen=True)
class _Process:
    """One level's process. Its points are in multiples of `unit`."""

    coef: str
    unit: float
    form: Form


@dataclass(frozen=True)
class GaussianProcess(Component):
    owner: Owner
    call: Call
    scope: Scope
    functions = ("gp",)
    interaction_remedy = "Write gp(x, by = f)."

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return [(node, False) for node in (*call.arguments, _settings(call).get("by")) if node]

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        return [cls(context.owner, call, context.scope) for call in cls.calls_in(terms)]

    def _is(self, setting: str) -> bool:
        return flag(_settings(self.call).get(setting), True)

    def _points(self, scope: Scope) -> Floats:
        if not self.call.arguments:
            raise InputError(f"{self.call} has no variable.", "Write gp(x) or gp(x, z).")
        return np.column_stack([scope.numbers(each) for each in self.call.arguments])

    def _weights(self, scope: Scope) -> dict[str, Floats]:
        """What each process is multiplied by in each row, under brms's name for it."""
        by = _settings(self.call).get("by")
        stem = "gp" + "".join(map(word, [*self.call.arguments, *([by] if by else [])]))
        if not (by and isinstance(column := scope.column(by), Factor)):
            return {brms_name(stem): scope.numbers(by) if by else np.ones(len(scope))}
        factor = scope.levelled(str(by), column)
        suffixes, columns = factor.levels, np.eye(len(factor.levels))
        if not self._is("cmc"):
            coding = coding_of(scope, by, factor)
            suffixes, columns = (
                ("Intercept", *coding.suffixes),
                np.column_stack([np.ones(len(columns)), coding.values]),
            )
        texts = [stem + suffix for suffix in suffixes]
        return dict(zip(distinct(texts, list(map(brms_name, texts))), columns[factor.codes].T, strict=True))

    def _rows_of(self, weights: Floats) -> Rows:
        """The rows of a process. A factor's process has only those of its level."""
        return np.flatnonzero(weights) if len(self._by_fit) > 1 else np.arange(len(weights))

    @cached_property
    def _by_fit(self) -> dict[str, Floats]:
        return self._weights(self.scope)

    def _form(self, points: Floats, label: str) -> Form:
        call, given = self.call, _settings(self.call)
        if (kernel := word(given.get("cov", Text("exp_quad")))) not in KERNELS:
            remedy = suggest(kernel, KERNELS, f"Choose from {listed(list(KERNELS))}.")
            raise InputError(f"There is no kernel '{kernel}'.", remedy)
        if "k" not in given:
            if "c" in given:
                raise InputError(
                    f"In {call}, c is only for an approximate process.", "Give k too, or leave c out."
                )
            if len(points) > _MOST_EXACT:
                cause = f"{call} has {len(points):,} points, and an exact process can have {_MOST_EXACT:,}."
                raise InputError(cause, "Approximate it with basis functions, as in gp(x, k = 30).")
            return Exact(KERNELS[kernel], points, label)
        size, factors = (
            constant(given["k"]),
            [constant(each) for each in operands(given.get("c", Number(1.25)), "c")],
        )
        if (
            size % 1
            or size < 1
            or len(factors) not in (1, points.shape[1])
            or not 0 < min(factors) <= max(factors) < np.inf
        ):
            remedy = "Give a whole k above 0, and for c one number above 0, or one for each variable."
            raise InputError(f"{call} has no such basis functions.", remedy)
        require_size(self.scope, str(call), int(size) ** points.shape[1], "Give a smaller k.")
        centre = points.mean(0)
        reach = np.broadcast_to(factors, len(centre)) * max(float(np.ptp(points - centre)), 1)
        if (abs(points - centre) >= reach).any():
            raise InputError(f"In {call}, c is too small to reach every row.", "Give 1.25 or more.")
        return Approximate(KERNELS[kernel], points, label, int(size), centre, reach)

    @cached_property
    def _processes(self) -> list[_Process]:
        found = []
        for coef, weights in self._by_fit.items():
            points = self._points(self.scope)[self._rows_of(weights)]
            if not (longest := distance_range(points)[1]):
                raise InputError(
                    f"{coef} has the same point in all its rows.", "Leave it out, or join levels."
                )
            # Without gr, brms gives equal points a value each, which an exact process makes equal again.
            is_merged = self._is("gr") or "k" not in _settings(self.call)
            unit, label = (
                longest if self._is("scale") else 1,
                "_".join(filter(None, [self.owner.prefix, coef])),
            )
            own = _distinct_points(points)[0] if is_merged else points
            found.append(_Process(coef, unit, self._form(own / unit, label)))
        return found

    def _axes(self, process: _Process) -> dict[str, Floats]:
        """The points along which each length scale runs, under brms's name for it."""
        if self._is("iso") or len(self.call.arguments) == 1:
            return {process.coef: process.form.points}
        names = (process.coef + brms_name(word(each)) for each in self.call.arguments)
        return dict(zip(names, process.form.points.T[..., None], strict=True))

    def _write_parameters(self, program: Program, process: _Process, reach: float) -> tuple[str, str]:
        owner, axes = self.owner, self._axes(process)
        sd, scales = (program.name(kind, owner.prefix, process.coef) for kind in ("sdgp", "lscale"))
        row, widest = owner.coef_row("sdgp", process.coef), owner.spread / reach
        prior = program.priors.resolve(row.name, row, owner.class_row("sdgp", owner.sd_prior, lower=0))
        program.vector(sd, OutputKind(72, _SECTION, _label), {row.name: prior}, [widest / 5], [widest])
        rows = [owner.coef_row("lscale", coef, default_prior(points)) for coef, points in axes.items()]
        priors = {
            row.name: program.priors.resolve(row.name, row, owner.class_row("lscale", lower=0))
            for row in rows
        }
        longest = np.array([distance_range(points)[1] or 1 for points in axes.values()])
        program.vector(scales, OutputKind(73, _SECTION, _label), priors, longest / 20, longest / 4)
        return f"{sd}[1]", scales

    def _placed(self, scope: Scope, process: _Process, weights: Floats) -> tuple[Floats, Rows]:
        """The distinct points of a process in some rows, and each row's place there, or else 0."""
        rows, places = self._rows_of(weights), np.zeros(len(scope), np.intp)
        points, places[rows] = _distinct_points(self._points(scope)[rows])
        return points / process.unit, places

    def write(self, program: Program, scope: Scope) -> list[str]:
        sums = []
        for process, weights in zip(self._processes, self._by_fit.values(), strict=True):
            form = process.form
            sd, scales = self._write_parameters(program, process, abs(weights).max() or 1)
            known = {tuple(each): k for k, each in enumerate(form.points.tolist())}
            points, places = self._placed(scope, process, weights)
            places = np.array([known[tuple(each)] for each in points.tolist()])[places]
            values = form.write(program, scales, len(self._axes(process)), places)
            by = f" .* {program.column(['Cgp', form.label], weights)}" if (weights != 1).any() else ""
            sums.append(f"{sd} * {values}{by}")
        return sums

    def predict(self, request: Request) -> ByRows:
        parts, named = [], self.owner.named
        for process, weights in zip(self._processes, self._weights(request.scope).values(), strict=True):
            if weights.any():
                scales = request.draws(named("lscale", coef) for coef in self._axes(process))
                values = process.form.predict(request, scales, *self._placed(request.scope, process, weights))
                parts.append((request.read(named("sdgp", process.coef)), weights[:, None], values))
        return lambda rows: sum(
            (sd * weights[rows] * values(rows) for sd, weights, values in parts), np.zeros((1, 1))
        )
