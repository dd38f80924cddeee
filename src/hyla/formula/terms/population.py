"""The intercept and the ordinary coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.design import INTERCEPT, Design, design, first_redundant
from hyla.formula.data.scope import Scope
from hyla.formula.families.thresholds import Thresholds
from hyla.formula.parsing.expansion import Term, Terms
from hyla.formula.program.builder import Program, role_of
from hyla.formula.program.priors import Prior
from hyla.formula.terms.base import Component, Context
from hyla.formula.terms.decomposition import write_decomposed
from hyla.formula.terms.owner import AT_MEANS, AT_ZERO, ByRows, Owner, Request

# A design with this many columns is stored by its nonzeros, if that is quicker. Each costs as much as several
# elements of a matrix. Factors with many levels give such designs.
_FEWEST_SPARSE, _SPARSE_COST = 24, 5


@dataclass(frozen=True)
class Coefficients(Component):
    """These are for all terms of no other kind. Any thresholds take the intercept's place."""

    owner: Owner
    terms: Terms
    is_centred: bool
    thresholds: Thresholds | None
    is_decomposed: bool
    # In a mixture that is ordered, this lists the parameters whose intercepts rise in turn.
    in_order: Sequence[str]
    prefix = "b"

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        own = replace(context.terms, terms=tuple(terms))
        thresholds = context.family.ordinal if context.is_mu else None
        in_order = context.family.ordered_means if context.owner.dpar in context.family.ordered_means else ()
        has_centre = own.intercept and context.is_centred and INTERCEPT not in own.variables
        if in_order and not has_centre:
            cause = f"The mixture is ordered by its intercepts, but {context.owner.dpar} has no centred one."
            raise InputError(cause, 'Give it one, or write mixture(..., order = "none").')
        if thresholds and not has_centre:
            cause = "In an ordinal model, centred thresholds take the intercept's place."
            raise InputError(cause, "Leave the intercept as it is.")
        if INTERCEPT in own.variables and own.intercept:
            raise InputError("Intercept is a term only where there is no other.", "Write 0 + Intercept + ...")
        return [cls(context.owner, own, context.is_centred, thresholds, context.is_decomposed, in_order)]

    def design(self, scope: Scope) -> Design:
        whole = design(scope, self.terms)
        return whole.without_intercept() if self.thresholds else whole

    def predict(self, request: Request) -> ByRows:
        columns = self.design(request.scope)
        if not columns.names:
            return lambda rows: np.zeros((1, 1))
        b = request.draws(self.owner.named("b", name) for name in columns.names)
        return lambda rows: np.dot(columns.matrix[rows], b)

    def write(self, program: Program, scope: Scope) -> list[str]:
        owner, columns, is_shifted = self.owner, self.design(scope), self.is_centred and self.terms.intercept
        has_intercept = is_shifted and not self.thresholds
        is_shifted = self.thresholds.is_centred if self.thresholds else is_shifted
        columns = columns.without_intercept() if has_intercept else columns
        names, matrix = columns.names, columns.matrix
        used = matrix - matrix.mean(0) if is_shifted else matrix
        sums, shift = list[str](), ""
        if names:
            has_constant = is_shifted or bool(self.thresholds and self.thresholds.is_free)
            self._require_identified(program, names, matrix, has_constant)
        if names and self.is_decomposed:
            b, sums = write_decomposed(program, owner, names, used)
            shift = self._write_shift(program, matrix, b) if is_shifted else ""
        elif names:
            # Without an intercept, the coefficients must make up its part of the start.
            middle = 0 if is_shifted else np.linalg.lstsq(matrix, np.full(len(matrix), owner.centre), None)[0]
            b = owner.write_coefficients(program, "b", 20, names, used, middle)
            widest = np.count_nonzero(matrix, axis=1).max()
            is_sparse = len(names) >= max(_FEWEST_SPARSE, _SPARSE_COST * widest) and widest > 0
            write = self._write_sparse if is_sparse else self._write_dense
            sums, shift = write(program, columns, b, is_shifted)
        if self.thresholds:
            self.thresholds.write(program, owner, shift)
        return [self._write_intercept(program, shift), *sums] if has_intercept else sums

    def _require_identified(
        self, program: Program, names: list[str], matrix: Floats, has_constant: bool
    ) -> None:
        """Along a combination of columns that is zero, flat priors leave no posterior."""
        priors = [self.owner.coefficient_prior(program, "b", name) for name in names]
        flat = [k for k, prior in enumerate(priors) if not prior.is_proper]
        ones = np.ones((len(matrix), 1 if has_constant else 0))
        if flat and (odd := first_redundant(np.hstack([ones, matrix[:, flat]]))) is not None:
            column = flat[odd - ones.shape[1]]
            why = "is 0 in every row" if not matrix[:, column].any() else "follows from the columns before it"
            raise InputError(
                f"The data cannot determine {self.owner.named('b', names[column])}: its column {why}.",
                "Leave out a term that repeats another or has an empty cell, "
                'or give a prior such as "b ~ normal(0, 5)".',
            )

    def _write_sparse(
        self, program: Program, columns: Design, b: str, is_shifted: bool
    ) -> tuple[list[str], str]:
        """The parts of the product with the coefficients, from each row's few nonzeros, and its mean."""
        matrix, prefix = columns.matrix, self.owner.prefix
        rows, places = np.nonzero(matrix)
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        indices, values = (
            np.ones((ranks.max() + 1, len(matrix)), int),
            np.zeros((ranks.max() + 1, len(matrix))),
        )
        indices[ranks, rows], values[ranks, rows] = places + 1, matrix[rows, places]
        count, width = len(columns.names), len(indices)
        comment = "the columns in which each row of the design is not 0"
        index = program.datum(
            f"array[{width}, {program.size}] int<lower=1, upper={count}>", ["K", prefix], indices, comment
        )
        x = program.datum(f"array[{width}] vector[{program.size}]", ["X", prefix], values, "its values there")
        sums = [f"{x}[{k}] .* {b}[{index}[{k}]]" for k in range(1, width + 1)]
        if not is_shifted:
            return sums, ""
        shift = self._write_shift(program, matrix, b)
        return [*sums, f"-{shift}"], shift

    def _write_shift(self, program: Program, matrix: Floats, b: str) -> str:
        means = program.datum(f"vector[{matrix.shape[1]}]", ["means_X", self.owner.prefix], matrix.mean(0))
        return f"dot_product({means}, {b})"

    def _write_dense(
        self, program: Program, columns: Design, b: str, is_shifted: bool
    ) -> tuple[list[str], str]:
        count, comment = len(columns.names), ", ".join(columns.names)
        x = program.column(["X", self.owner.prefix], columns.matrix, comment)
        if not is_shifted:
            return program.product(x, b, columns.matrix.shape), ""
        centred, means = program.name("Xc", self.owner.prefix), program.name("means", x)
        program.blocks["transformed data"] += [
            f"vector[{count}] {means};",
            f"matrix[{program.size}, {count}] {centred};",
            f"for (k in 1:{count}) {{",
            f"  {means}[k] = mean({x}[:, k]);",
            f"  {centred}[:, k] = {x}[:, k] - {means}[k];",
            "}",
        ]
        return program.product(centred, b, columns.matrix.shape), f"dot_product({means}, {b})"

    def _write_in_order(self, program: Program, name: str, prior: Prior) -> None:
        """Each intercept but the first has the one before it as its lower bound."""
        owner, place = self.owner, self.in_order.index(self.owner.dpar)
        if prior.constant is not None or np.isfinite([prior.lower, prior.upper]).any():
            cause = f"{prior.row.name} orders the mixture, so it cannot be fixed or bounded."
            raise InputError(
                cause, 'Give it a prior such as normal(0, 2), or write mixture(..., order = "none").'
            )
        program.priors.mark_ordered(owner.named("Intercept"))
        program.evidence_obstacle = "the prior of ordered intercepts is not normalised."
        centres: dict[int, tuple[str, float]] = program.once((Coefficients, owner.resp), dict)
        centres[place] = name, owner.centre
        if not place:
            return program.scalar(name, prior, (owner.centre - owner.spread, owner.centre + owner.spread))
        below, centre = centres[place - 1]
        program.add("parameters", f"real<lower={below}> {name};")
        program.starts[name] = np.log(max(owner.centre - centre, owner.spread)), 0.5
        return program.add_log_priors(name, [prior], is_vector=False)

    def _write_intercept(self, program: Program, shift: str) -> str:
        owner, row = self.owner, self.owner.class_row("Intercept", self.owner.intercept_prior)
        prior, name = program.priors.resolve(row.name, row), program.name("Intercept", owner.prefix)
        start = owner.centre - owner.spread, owner.centre + owner.spread
        if self.in_order:
            self._write_in_order(program, name, prior)
        else:
            program.scalar(name, prior, start, "where each predictor is at its mean" if shift else "")
        program.output(row.name, AT_MEANS, name, role=role_of(prior))
        at_zero = program.name("b", owner.prefix, "Intercept")
        program.add("generated quantities", f"real {at_zero} = {' - '.join(filter(None, [name, shift]))};")
        program.output(owner.named("b", "Intercept"), AT_ZERO, at_zero, role="derived")
        return name
