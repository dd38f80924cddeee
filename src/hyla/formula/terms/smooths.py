"""`s(x)` and `t2(x, z)`: a smooth curve or surface whose roughness is estimated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.formula.data.design import brms_name, distinct, require_size
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Call, Text, listed, word
from hyla.formula.program.builder import OutputKind, Program, without_prefix
from hyla.formula.program.priors import PriorRow
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.bases.forms import FactorSmooths, Form, Plain, RandomEffects, Tensor
from hyla.formula.terms.owner import ByRows, Owner, Request

_FORMS: dict[str, type[Form]] = {"re": RandomEffects, "fs": FactorSmooths}
_SDS = OutputKind(70, (10, "Smoothing Spline Hyperparameters"), lambda name: f"sds({without_prefix(name)})")


class Curve(NamedTuple):
    """`penalised` has each block of columns whose coefficients share a standard deviation, under its name."""

    name: str
    penalised: dict[str, Floats]
    linear: Floats

    @property
    def coefs(self) -> list[str]:
        return [f"{self.name}_{k}" for k in range(1, self.linear.shape[1] + 1)]


@dataclass(frozen=True)
class Smooth(Component):
    owner: Owner
    call: Call
    knots: Mapping[str, Sequence[float]]
    functions = ("s", "t2")
    column_arguments = ("by",)
    prefix = "bs"
    interaction_remedy = "Write s(x, by = f)."

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        shared, calls = context.shared, cls.calls_in(terms)
        splines = (call for call in calls if cls._form_of(call) is not RandomEffects)
        shared.used_knots |= {word(each) for call in splines for each in call.arguments}
        return [cls(context.owner, call, shared.knots) for call in calls]

    @staticmethod
    def _form_of(call: Call) -> type[Form]:
        settings = dict(call.named)
        form = Tensor if call.function == "t2" else _FORMS.get(word(settings.get("bs", Text(""))), Plain)
        for name in sorted(settings.keys() - {"bs", "by", *form.settings}):
            remedy = f"It takes {listed([*form.settings, 'bs', 'by'])}."
            raise InputError(f"Hyla's {call.function}() has no argument '{name}' here.", remedy)
        return form

    def _weights(self, scope: Scope) -> dict[str, Floats]:
        """What the basis is multiplied by for each curve, under mgcv's name for that."""
        call, by = self.call, dict(self.call.named).get("by")
        stem = call.function + "".join(map(word, call.arguments)) + (f":{word(by)}" if by else "")
        if not (by and isinstance(column := scope.column(by), Factor)):
            return {stem: scope.numbers(by) if by else np.ones(len(scope))}
        factor = scope.levelled(str(by), column)
        # As in mgcv, the first level of an ordered factor has no curve of its own.
        levels = list(enumerate(factor.levels))[1 if factor.ordered else 0 :]
        require_size(scope, str(call), len(levels), f"Let {by} have fewer levels.")
        return {stem + level: (factor.codes == k).astype(float) for k, level in levels}

    def curves(self, scope: Scope) -> list[Curve]:
        call, by, weights = self.call, dict(self.call.named).get("by"), self._weights(scope)
        form = self._form_of(call)(call, self.knots, by is None or isinstance(scope.column(by), Factor))
        is_new = str(call) not in scope.learned
        penalised, linear = form.blocks(
            scope, scope.learn(str(call), lambda: form.make(scope, next(iter(weights.values()))))
        )
        if is_new:
            width = len(weights) * sum(each.shape[1] for each in (*penalised, linear))
            require_size(
                scope,
                str(call),
                width,
                "Give a smaller k" + (f", or let {by} have fewer levels." if by else "."),
            )
        names = distinct(list(weights), list(map(brms_name, weights)))
        return [
            Curve(
                name,
                {f"{name}_{k}": each * weight[:, None] for k, each in enumerate(penalised, 1)},
                linear * weight[:, None],
            )
            for name, weight in zip(names, weights.values(), strict=True)
        ]

    def _write_penalised(self, program: Program, label: str, columns: Floats) -> list[str]:
        owner, count = self.owner, columns.shape[1]
        own = PriorRow(owner.slot("sds", str(self.call)), owner.named("sds", brms_name(str(self.call))))
        prior = program.priors.resolve(
            owner.named("sds", label), own, owner.class_row("sds", owner.sd_prior, lower=0)
        )
        stem = label.removesuffix("_1")
        sds, s = (program.name(kind, owner.prefix, stem) for kind in ("sds", "s"))
        widest = owner.spread / (abs(columns).sum(1).max() or 1)
        program.vector(sds, _SDS, {owner.named("sds", label): prior}, [widest / 10], [widest])
        zs = program.standard_normal(["zs", owner.prefix, stem], count)
        program.add("transformed parameters", f"vector[{count}] {s} = {sds}[1] * {zs};")
        program.output(owner.named("s", label), OutputKind(130), s, range(count), "derived")
        return program.product(
            program.column(["Zs", owner.prefix, stem], columns, str(self.call)), s, columns.shape
        )

    def write(self, program: Program, scope: Scope) -> list[str]:
        owner, sums = self.owner, []
        for curve in self.curves(scope):
            if curve.coefs:
                b = owner.write_coefficients(program, self.prefix, 30, curve.coefs, curve.linear)
                sums.append(
                    f"{program.column(['Xs', owner.prefix, curve.name], curve.linear, str(self.call))} * {b}"
                )
            for label, columns in curve.penalised.items():
                sums += self._write_penalised(program, label, columns)
        return sums

    def predict(self, request: Request) -> ByRows:
        curves, named = self.curves(request.scope), self.owner.named
        matrix = np.hstack([part for curve in curves for part in (*curve.penalised.values(), curve.linear)])
        names = (
            [*(named("s", label) for label in c.penalised), *(named(self.prefix, coef) for coef in c.coefs)]
            for c in curves
        )
        coefficients = request.draws(name for own in names for name in own)
        return lambda rows: matrix[rows] @ coefficients
