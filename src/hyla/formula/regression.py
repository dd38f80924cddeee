"""A formula on the rows of a table: the model that is written in Stan, and that predicts from draws."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.passed_over import note_lines
from hyla.formula.data.columns import Factor, Rows, is_missing
from hyla.formula.data.frame import Frame
from hyla.formula.data.scope import Scope
from hyla.formula.families import left_side
from hyla.formula.families.base import THRESHOLDS, Parameter
from hyla.formula.families.defaults import Defaults
from hyla.formula.families.links import LINKS
from hyla.formula.families.numeric import NumericFamily
from hyla.formula.outline import Outline
from hyla.formula.parsing.priors import Slot
from hyla.formula.parsing.syntax import Call, listed
from hyla.formula.phylogeny.tree_set import TreeSet
from hyla.formula.program.builder import OutputKind, Program, number, role_of
from hyla.formula.program.likelihood import Likelihood, Operand
from hyla.formula.program.priors import PriorRow, PriorTable
from hyla.formula.terms.base import Context
from hyla.formula.terms.groups.blocks import GroupBlocks
from hyla.formula.terms.groups.grouping import Matrix
from hyla.formula.terms.linear import Linear
from hyla.formula.terms.nonlinear import Nonlinear
from hyla.formula.terms.owner import Owner, Request
from hyla.formula.terms.registry import kind_of

_FURTHER = OutputKind(80, (50, "Further Distributional Parameters"), label=str)


def complete_rows(
    frame: Frame, names: Collection[str], optional: Collection[str]
) -> tuple[Rows, dict[str, int]]:
    """The rows with a value in each column that is not `optional`, and how many values each column lacks."""
    gaps = {name: is_missing(frame.columns[name]) for name in names if name not in optional}
    is_whole = ~np.any([np.zeros(len(frame), bool), *gaps.values()], axis=0)
    return np.flatnonzero(is_whole), {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}


class Regression:
    def __init__(
        self,
        outline: Outline,
        frame: Frame,
        learned: dict[str, Any],
        trees: TreeSet | None,
        matrices: Mapping[str, Matrix],
    ) -> None:
        self.outline, self.specification = outline, outline.specification
        family, response = outline.family, self.specification.response
        additions = self.specification.additions
        left_side.require_suitable(family, additions)
        rows, self.gaps = complete_rows(frame, outline.columns(), outline.may_be_missing)
        if not len(rows):
            cause = f"No row has all its values ({self.describe_gaps()})."
            raise InputError(cause, "Fill in the table, or leave the emptiest column out.", frame.file)
        if frame.file:
            dropped = [frame.lines[row] for row in np.delete(np.arange(len(frame)), rows).tolist()]
            note_lines(frame.file, dropped, f"for missing values ({self.describe_gaps()})")
        self.scope = scope = Scope(frame, rows, learned)
        self.conditions = left_side.conditions(scope, additions, family)
        self.observations = left_side.observations(scope, response, additions, family, self.conditions)
        categories = family.categories(scope, response)
        self.family = replace(family, levels=categories.levels if categories else ())
        self.has_numbers = isinstance(family, NumericFamily)  # Otherwise a prediction gives categories.
        has_scale = self.has_numbers and not isinstance(scope.column(response), Factor)
        self._defaults = Defaults(family, self.observations.y if has_scale else None, self.conditions.trials)
        self.means = list(self.family.category_predictors.values()) or ["mu"]
        has_sigma = left_side.estimates_sigma(additions)
        self.dpars = {each.name: each for each in family.parameters if each.name != "sigma" or has_sigma}
        self.blocks = GroupBlocks(scope, trees, matrices)
        self.predictors = {name: self._predictor(name) for name in self._predicted()}

    def describe_gaps(self) -> str:
        return ", ".join(f"{count:,} in {name}" for name, count in self.gaps.items())

    def _predicted(self) -> list[str]:
        """The parameters that have a formula. Each comes after those that it uses."""
        parts, fixed = self.specification.parts, self.specification.fixed
        nonlinear, dpars = self.outline.nonlinear_parameters, [*self.means, *self.dpars]
        for name in (parts.keys() - {"mu", *nonlinear} | fixed.keys()) - set(dpars):
            remedy = f"Its parameters are: {listed(dpars)}. For a non-linear formula, add nl = TRUE."
            remedy = "Write se(..., sigma = TRUE)." if name in self.family.parameter_names else remedy
            raise InputError(f"The model has no parameter {name}.", remedy)
        for name in fixed.keys() & self.means:
            raise InputError(f"{name} cannot be fixed.", "Give it an offset, or a constant() prior.")
        first = [name for name in self.outline.order if name in nonlinear]
        return list(dict.fromkeys(name for name in (*first, *dpars) if name in parts or name in self.means))

    def _predictor(self, name: str) -> Linear | Nonlinear:
        source = name if name in self.specification.parts else "mu"
        part = self.specification.parts[source]
        if part.is_nonlinear:
            return Nonlinear(part.side, self.outline.nonlinear_parameters)
        terms, defaults = self.outline.terms[source], self._defaults
        calls = (each for each in terms.variables if isinstance(each, Call))
        offset = sum(kind.mean_offset(call, self.scope) for call in calls if (kind := kind_of(call)))
        if name in self.outline.nonlinear_parameters:
            owner = Owner(nlpar=name, intercept_prior="student_t(3, 0, 2.5)", sd_prior=defaults.sd_prior)
        elif name in self.dpars:
            owner = defaults.owner_of(self.dpars[name], offset)
        else:
            owner = defaults.owner_of_mu(offset, "" if name == "mu" else name)
        is_centred = not owner.nlpar if part.is_centred is None else part.is_centred
        thresholds = self.family.thresholds if name == "mu" else 0
        return Linear.of(Context(owner, terms, is_centred, thresholds, self.scope, self.blocks))

    def _write_scalar(self, program: Program, dpar: Parameter) -> Operand:
        name, fixed = program.name(dpar.name), self.specification.fixed.get(dpar.name, dpar.fixed)
        if fixed is None:
            row = PriorRow(Slot(dpar.name), dpar.name, self._defaults.prior_of(dpar), dpar.lower, dpar.upper)
            prior, typical = program.priors.resolve(dpar.name, row), self._defaults.typical(dpar)
            program.scalar(name, prior, (typical / 3, typical * 2))
            program.output(dpar.name, _FURTHER, name, role=role_of(prior))
            return Operand(name, False)
        is_zero_scale = fixed == dpar.lower == 0 and dpar.upper != 1  # A probability can be 0.
        if is_zero_scale or not (dpar.lower <= fixed <= dpar.upper and np.isfinite(fixed)):
            remedy = f"Keep it between {dpar.lower} and {dpar.upper}."
            raise InputError(f"{dpar.name} cannot be {fixed:g}.", remedy)
        program.add("transformed parameters", f"real {name} = {number(fixed)};")
        program.output(dpar.name, _FURTHER, name, role="derived")
        return Operand(name, False)

    def _write_signals(self, program: Program, written: Mapping[str, Operand]) -> None:
        """A parameter that has a formula is taken at the means of its predictors."""
        stan = {each.variable.name: each.elements[0][0] for each in program.outputs}
        typical = {name: written[name].name for name in self.dpars if name not in self.predictors}
        for name in self.dpars:
            if intercept := stan.get(f"Intercept_{name}"):
                typical[name] = LINKS[self.family.link(name)].stan.format(intercept)
        if residual := self.family.residual_variance(self.observations.y, typical):
            self.blocks.write_signals(program, residual, self.means)

    def write(self, priors: PriorTable, integrates: bool = True) -> tuple[Program, list[str]]:
        """The program without its likelihood, and the lines of that."""
        program, family, nonlinear = Program(priors), self.family, self.outline.nonlinear_parameters
        program.datum("int<lower=1>", ["N"], len(self.scope))
        response = str(self.specification.response)
        likelihood = Likelihood(program, family, self.conditions, self.observations, response)
        if family.thresholds and not isinstance(self.predictors["mu"], Linear):
            raise InputError("In Hyla, an ordinal model cannot be non-linear.", "Use s() for a curve.")
        integrated = self.blocks.write(program, integrates and likelihood.is_normal)
        written: dict[str, Operand] = {}
        for name, predictor in self.predictors.items():
            stan = program.name("nlp" if name in nonlinear else "", name)
            written[name] = predictor.write(program, self.scope, stan, written)
            if family.link(name) != "identity" and not (name == "mu" and likelihood.on_link_scale):
                program.add("model", f"{stan} = {LINKS[family.link(name)].stan.format(stan)};")
        for name, dpar in self.dpars.items():
            if name not in written:
                written[name] = self._write_scalar(program, dpar)
        if self.blocks.phylogenetic:
            self._write_signals(program, written)
        program.output("lprior", OutputKind(1000), "lprior", role="derived")
        priors.require_all_used()
        for name, count in Counter(output.variable.name for output in program.outputs).items():
            if count > 1:
                remedy = "Rename a column, or drop a term."
                raise InputError(f"Two parameters would both be named {name}.", remedy)
        dpars = {name: each for name, each in written.items() if name not in nonlinear}
        if integrated:
            return program, integrated.write_likelihood(program, *likelihood.residuals(dpars))
        return program, likelihood.lines(dpars)

    def predict(self, request: Request) -> Callable[[slice], dict[str, Floats]]:
        """Every parameter on some rows. Those that have a formula are on the scale of their links."""
        evaluations = {name: predictor.predict(request) for name, predictor in self.predictors.items()}
        scalars = {name: request.read(name) for name in self.dpars if name not in evaluations}
        if self.family.thresholds:
            scalars[THRESHOLDS] = request.read(THRESHOLDS)

        def values(rows: slice) -> dict[str, Floats]:
            known = dict(scalars)
            for name, evaluation in evaluations.items():
                known[name] = evaluation(rows, known)
            return known

        return values

    def unlinked(self, name: str, values: Floats) -> Floats:
        """The values after the inverse link. The mu of categories stays on the scale of its link."""
        is_linked = name in self.predictors and (name != "mu" or self.has_numbers)
        return LINKS[self.family.link(name)].inverse(values) if is_linked else values
