"""`s(x)`: a smooth curve or surface whose roughness is estimated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.formula.data.design import brms_name, distinct, require_size
from hyla.formula.data.scope import Scope, constant
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Call, Number, Text, word
from hyla.formula.program.builder import OutputKind, Program, without_prefix
from hyla.formula.program.priors import PriorRow
from hyla.formula.terms import thin_plate
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.owner import ByRows, Owner, Request

_DEFAULT_SIZES = {1: 10, 2: 30}  # These are mgcv's, for one variable and for two.
_MOST_SIZE = 300  # A larger basis would allow more detail, but be slow to build and to sample.
_SDS = OutputKind(70, (10, "Smoothing Spline Hyperparameters"), lambda name: f"sds({without_prefix(name)})")


class Curve(NamedTuple):
    name: str
    penalised: Floats
    linear: Floats

    @property
    def coefs(self) -> list[str]:
        return [f"{self.name}_{k}" for k in range(1, self.linear.shape[1] + 1)]


@dataclass(frozen=True)
class Smooth(Component):
    owner: Owner
    call: Call
    functions = ("s",)
    column_arguments = ("by",)
    prefix = "bs"
    interaction_remedy = "Write s(x, by = f)."

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        return [cls(context.owner, call) for call in cls.calls_in(terms)]

    def _size(self, points: Floats) -> int:
        call, settings = self.call, dict(self.call.named)
        for name in settings.keys() - {"k", "by", "bs"}:
            raise InputError(f"Hyla's s() has no argument '{name}'.", "It takes k and by.")
        size = constant(settings.get("k", Number(-1)))
        size, least = _DEFAULT_SIZES[points.shape[1]] if size == -1 else size, points.shape[1] + 2
        most = min(len(np.unique(points, axis=0)), _MOST_SIZE)
        if most < least or np.linalg.matrix_rank(points - points.mean(0)) < points.shape[1]:
            raise InputError(f"{call} has too few distinct values.", "Use a linear term or a factor.")
        if size not in range(least, most + 1):
            cause = f"{call} cannot have k = {size:g} basis functions; it needs a distinct value for each."
            raise InputError(cause, f"Give k from {least} to {most}.")
        return int(size)

    def curves(self, scope: Scope) -> list[Curve]:
        call, by = self.call, dict(self.call.named).get("by")
        if (basis_name := word(dict(call.named).get("bs", Text("tp")))) != "tp":
            remedy = "Write (1 | group)." if basis_name == "re" else "Leave bs out, for a thin-plate spline."
            raise InputError(f"Hyla lacks the basis of {call}.", remedy)
        if len(call.arguments) not in _DEFAULT_SIZES:
            raise InputError(f"{call} must have one or two variables.", "Write s(x) or s(x, z).")
        points = np.column_stack([scope.numbers(each) for each in call.arguments])
        column, stem = scope.column(by) if by else None, "s" + "".join(map(word, call.arguments))
        stem += f":{word(by)}" if by else ""
        if isinstance(column, Factor):
            factor = scope.levelled(str(by), column)
            if str(call) not in scope.learned:
                remedy = f"Give a smaller k, or let {by} have fewer levels."
                require_size(scope, str(call), len(factor.levels) * self._size(points), remedy)
            # As in mgcv, the first level of an ordered factor has no curve of its own.
            levels = list(enumerate(factor.levels))[1 if factor.ordered else 0 :]
            weights = {stem + level: (factor.codes == k).astype(float) for k, level in levels}
        else:
            weights = {stem: np.ones(len(scope)) if column is None else column}
        sums_to_zero, first = column is None or isinstance(column, Factor), next(iter(weights.values()))
        spline = scope.learn(
            str(call), lambda: thin_plate.make_spline(points, self._size(points), sums_to_zero, first)
        )
        basis, rank = thin_plate.basis(points, spline), spline["rank"]
        names = distinct(list(weights), list(map(brms_name, weights)))
        bases = (basis * weight[:, None] for weight in weights.values())
        return [Curve(name, own[:, :rank], own[:, rank:]) for name, own in zip(names, bases, strict=True)]

    def write(self, program: Program, scope: Scope) -> list[str]:
        owner, sums = self.owner, []
        whole = PriorRow(owner.slot("sds"), owner.named("sds"), owner.sd_prior, lower=0)
        own = PriorRow(owner.slot("sds", str(self.call)), owner.named("sds", brms_name(str(self.call))))
        for curve in self.curves(scope):
            label, rank = f"{curve.name}_1", curve.penalised.shape[1]
            b = owner.write_coefficients(program, self.prefix, 30, curve.coefs, curve.linear)
            sds, zs, s = (program.name(kind, owner.prefix, curve.name) for kind in ("sds", "zs", "s"))
            prior = program.priors.resolve(owner.named("sds", label), own, whole)
            widest = owner.spread / abs(curve.penalised).sum(1).max()
            program.vector(sds, _SDS, {owner.named("sds", label): prior}, [widest / 10], [widest])
            program.add("parameters", f"vector[{rank}] {zs};")
            program.standardised.append(zs)
            program.add("transformed parameters", f"vector[{rank}] {s} = {sds}[1] * {zs};")
            program.output(owner.named("s", label), OutputKind(130), s, range(rank), "derived")
            for kind, matrix, coefficients in (("Xs", curve.linear, b), ("Zs", curve.penalised, s)):
                declaration = f"matrix[N, {matrix.shape[1]}]"
                x = program.datum(declaration, [kind, owner.prefix, curve.name], matrix, str(self.call))
                sums.append(f"{x} * {coefficients}")
        return sums

    def predict(self, request: Request) -> ByRows:
        curves, named = self.curves(request.scope), self.owner.named
        matrix = np.hstack([part for curve in curves for part in (curve.penalised, curve.linear)])
        names = ([named("s", f"{c.name}_1"), *(named(self.prefix, coef) for coef in c.coefs)] for c in curves)
        coefficients = request.draws(name for own in names for name in own)
        return lambda rows: matrix[rows] @ coefficients
