"""The intercept, the ordinary coefficients and offsets."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.design import Design, design, first_redundant
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Terms
from hyla.formula.parsing.syntax import Node
from hyla.formula.program.builder import Program, role_of
from hyla.formula.program.priors import Row
from hyla.formula.terms.owner import ByRows, Owner, Request


@dataclass(frozen=True)
class Offset:
    expression: Node

    def write(self, program: Program, scope: Scope) -> list[str]:
        return [program.datum("vector[N]", ["offsets"], scope.numbers(self.expression), str(self.expression))]

    def predict(self, request: Request) -> ByRows:
        values = request.scope.numbers(self.expression)[:, None]
        return lambda rows: values[rows]


@dataclass(frozen=True)
class Coefficients:
    """With thresholds, they take the intercept's place: P(y <= k) = F(threshold k - predictor)."""

    owner: Owner
    terms: Terms
    is_centred: bool
    thresholds: int = 0

    def design(self, scope: Scope) -> Design:
        whole = design(scope, self.terms)
        return Design(whole.names[1:], whole.matrix[:, 1:], whole.terms[1:]) if self.thresholds else whole

    def predict(self, request: Request) -> ByRows:
        columns = self.design(request.scope)
        if not columns.names:
            return lambda rows: np.zeros((1, 1))
        b = request.draws(self.owner.named("b", name) for name in columns.names)
        return lambda rows: columns.matrix[rows] @ b

    def write(self, program: Program, scope: Scope) -> list[str]:
        owner, columns = self.owner, self.design(scope)
        has_intercept = self.is_centred and self.terms.intercept and not self.thresholds
        names, matrix = columns.names[has_intercept:], columns.matrix[:, has_intercept:]
        is_shifted = self.is_centred and self.terms.intercept
        used = matrix - matrix.mean(0) if is_shifted else matrix
        sums, shift = [], ""
        if names:
            self._require_identified(
                program, names, matrix, self.terms.intercept and bool(has_intercept or self.thresholds)
            )
            # Without an intercept, the coefficients must make up its part of the start.
            middle = 0 if is_shifted else np.linalg.lstsq(matrix, np.full(len(matrix), owner.centre), None)[0]
            b = owner.write_coefficients(program, "b", names, used, middle)
            x = program.datum(f"matrix[N, {len(names)}]", ["X", owner.prefix], matrix, ", ".join(names))
            if is_shifted:
                x, means = self._write_centring(program, x, len(names))
                shift = f"dot_product({means}, {b})"
            sums.append(f"{x} * {b}")
        if self.thresholds:
            self._write_thresholds(program, shift)
        return [self._write_intercept(program, shift), *sums] if has_intercept else sums

    def _require_identified(
        self, program: Program, names: list[str], matrix: Floats, has_constant: bool
    ) -> None:
        """Along a combination of columns that is zero, flat priors leave no posterior."""
        flat = [
            k
            for k, name in enumerate(names)
            if not self.owner.coefficient_prior(program, "b", name).is_proper
        ]
        ones = np.ones((len(matrix), int(has_constant)))
        if flat and (odd := first_redundant(np.hstack([ones, matrix[:, flat]]))) is not None:
            column = flat[odd - has_constant]
            why = "is 0 in every row" if not matrix[:, column].any() else "follows from the columns before it"
            raise InputError(
                f"The data cannot determine {self.owner.named('b', names[column])}: its column {why}.",
                "Leave out a term that repeats another or has an empty cell, "
                'or give a prior such as "b ~ normal(0, 5)".',
            )

    def _write_centring(self, program: Program, x: str, count: int) -> tuple[str, str]:
        centred, means = program.name("Xc", self.owner.prefix), program.name("means", x)
        program.blocks["transformed data"] += [
            f"vector[{count}] {means};",
            f"matrix[N, {count}] {centred};",
            f"for (k in 1:{count}) {{",
            f"  {means}[k] = mean({x}[:, k]);",
            f"  {centred}[:, k] = {x}[:, k] - {means}[k];",
            "}",
        ]
        return centred, means

    def _intercept_row(self) -> Row:
        return Row(self.owner.slot("Intercept"), self.owner.named("Intercept"), self.owner.intercept_prior)

    def _write_intercept(self, program: Program, shift: str) -> str:
        owner, row = self.owner, self._intercept_row()
        prior, name = program.priors.resolve(row.name, row), program.name("Intercept", owner.prefix)
        start = owner.centre - owner.spread, owner.centre + owner.spread
        program.scalar(name, prior, start, "where each predictor is at its mean" if shift else "")
        program.output(row.name, "Intercept", name, role=role_of(prior))
        at_zero = program.name("b", owner.prefix, "Intercept")
        program.add("generated quantities", f"real {at_zero} = {' - '.join(filter(None, [name, shift]))};")
        program.output(owner.named("b", "Intercept"), "b_Intercept", at_zero, role="derived")
        return name

    def _write_thresholds(self, program: Program, shift: str) -> None:
        count, whole = self.thresholds, self._intercept_row()
        rows = [Row(whole.slot._replace(coef=str(k)), f"Intercept[{k}]") for k in range(1, count + 1)]
        priors = [program.priors.resolve(row.name, row, whole) for row in rows]
        for row, prior in zip(rows, priors, strict=True):
            if prior.constant is not None or np.isfinite([prior.lower, prior.upper]).any():
                cause = f"{row.name} is one of the ordered thresholds, which cannot be fixed or bounded."
                raise InputError(cause, "Give it a prior such as normal(0, 2).")
        program.add("parameters", f"ordered[{count}] {program.name('Intercept')};", "the thresholds")
        program.add_log_priors("Intercept", priors)
        program.starts["Intercept"] = [-1, *[np.log(2 / max(count - 1, 1))] * (count - 1)], 0.7
        program.output("Intercept", "Intercept", "Intercept", range(count))
        at_zero = " + ".join(filter(None, ["Intercept", shift]))
        program.add("generated quantities", f"vector[{count}] {program.name('b_Intercept')} = {at_zero};")
        program.output("b_Intercept", "b_Intercept", "b_Intercept", range(count), "derived")
