"""A formula on the rows of a table: the model that is written in Stan, and that predicts from draws."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.passed_over import note_lines
from hyla.formula.data.columns import Rows, collated, is_missing
from hyla.formula.data.design import distinct
from hyla.formula.data.frame import Frame
from hyla.formula.data.scope import Scope
from hyla.formula.families import response
from hyla.formula.families.defaults import Defaults
from hyla.formula.families.links import LINKS
from hyla.formula.families.registry import Dpar
from hyla.formula.outline import Outline
from hyla.formula.parsing.priors import Slot
from hyla.formula.parsing.specification import Part
from hyla.formula.parsing.syntax import listed
from hyla.formula.phylogeny.signal import residual_variance
from hyla.formula.phylogeny.tree_set import TreeSet
from hyla.formula.program.builder import Program, number, real, role_of
from hyla.formula.program.likelihood import Likelihood, Operand, keeps_link_scale
from hyla.formula.program.priors import PriorTable, Row
from hyla.formula.terms.groups.phylogenetic import PhylogeneticBlock
from hyla.formula.terms.owner import Owner, Request
from hyla.formula.terms.predictors import Blocks, Linear, Nonlinear, offsets


def complete_rows(frame: Frame, names: Collection[str]) -> tuple[Rows, dict[str, int]]:
    """The rows with a value in all these columns, and how many values each column lacks."""
    gaps = {name: is_missing(frame.columns[name]) for name in names}
    is_whole = ~np.any([np.zeros(len(frame), bool), *gaps.values()], axis=0)
    return np.flatnonzero(is_whole), {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}


class Regression:
    def __init__(
        self,
        outline: Outline,
        frame: Frame,
        learned: dict[str, Any],
        trees: TreeSet | None = None,
        matrices: Collection[str] = (),
    ) -> None:
        self.outline, self.family, self.specification = outline, outline.family, outline.specification
        family, additions, left = self.family, self.specification.additions, self.specification.response
        response.require_suitable(family, additions)
        rows, self.gaps = complete_rows(
            frame, [name for name in outline.columns() if name not in outline.may_be_missing]
        )
        if not len(rows):
            cause = f"No row has all its values ({self.describe_gaps()})."
            raise InputError(cause, "Fill in the table, or leave the emptiest column out.", frame.file)
        if frame.file:
            dropped = np.setdiff1d(np.arange(len(frame)), rows)
            note_lines(
                frame.file,
                [frame.lines[row] for row in dropped],
                f"for missing values ({self.describe_gaps()})",
            )
        self.scope = scope = Scope(frame, rows, learned)
        self.conditions = response.conditions(scope, additions, family)
        self.observations = response.observations(scope, left, additions, family, self.conditions)
        categories = response.categories(scope, left, family)
        self.categories = categories.levels if categories else ()
        is_numeric = family.distribution and isinstance(scope.column(left), np.ndarray)
        self._defaults = Defaults(family, self.observations.y if is_numeric else None, self.conditions.trials)
        self.logits = self._logits()
        self.dpars = [
            each for each in family.dpars if each.name != "sigma" or response.estimates_sigma(additions)
        ]
        self.blocks = Blocks(scope, trees, matrices)
        self.predictors = {name: self._predictor(name, *source) for name, source in self._parts().items()}

    def describe_gaps(self) -> str:
        return ", ".join(f"{count:,} in {name}" for name, count in self.gaps.items())

    def _logits(self) -> list[str | None]:
        """For each category, the parameter that predicts it."""
        if not self.family.is_categorical:
            return [None] * len(self.categories)
        reference = self.family.reference or self.categories[0]
        if reference not in self.categories:
            raise InputError(
                f"The response has no category '{reference}'.", f"It has: {listed(self.categories)}."
            )
        texts = [f"mu{level}" for level in self.categories]
        names = distinct(
            texts, [re.sub(r"[\W_]", "", text) if re.search(r"[^\W_]", text[2:]) else text for text in texts]
        )
        return [
            None if level == reference else name for level, name in zip(self.categories, names, strict=True)
        ]

    def _parts(self) -> dict[str, tuple[str, Part]]:
        """For each predicted parameter, the formula that it takes. Each comes after those that it uses."""
        outline, parts = self.outline, self.specification.parts
        means = [name for name in self.logits if name] or ["mu"]
        dpars = [*means, *(dpar.name for dpar in self.dpars)]
        for name in (
            parts.keys() - {"mu", *outline.nonlinear_parameters} | self.specification.fixed.keys()
        ) - set(dpars):
            remedy = f"Its parameters are: {listed(dpars)}. For a non-linear formula, add nl = TRUE."
            is_replaced = name in self.family.names
            raise InputError(
                f"The model has no parameter {name}.",
                "Write se(..., sigma = TRUE)." if is_replaced else remedy,
            )
        for name in self.specification.fixed.keys() & set(means):
            raise InputError(f"{name} cannot be fixed.", "Give it an offset, or a constant() prior.")
        names = [name for name in outline.order if name in outline.nonlinear_parameters]
        sources = {
            name: name if name in parts else "mu"
            for name in [*names, *dpars]
            if name in parts or name in means
        }
        return {name: (source, parts[source]) for name, source in sources.items()}

    def _predictor(self, name: str, source: str, part: Part) -> Linear | Nonlinear:
        if part.is_nonlinear:
            return Nonlinear(part.side, self.outline.nonlinear_parameters)
        terms, dpars = self.outline.terms[source], {dpar.name: dpar for dpar in self.dpars}
        offset = sum(float(self.scope.numbers(each).mean()) for each in offsets(terms))
        if name in self.outline.nonlinear_parameters:
            owner = Owner(
                nlpar=name, intercept_prior="student_t(3, 0, 2.5)", sd_prior=self._defaults.sd_prior
            )
        elif name in dpars:
            owner = self._defaults.owner_of(dpars[name], offset)
        else:
            owner = self._defaults.owner_of_mu(offset, "" if name == "mu" else name)
        is_centred = not owner.nlpar if part.is_centred is None else part.is_centred
        thresholds = len(self.categories) - 1 if self.family.is_ordinal and name == "mu" else 0
        return Linear.of(owner, terms, is_centred, thresholds, self.blocks, self.scope)

    def _write_scalar(self, program: Program, dpar: Dpar, name: str) -> Operand:
        fixed = self.specification.fixed.get(dpar.name, dpar.fixed)
        if fixed is None:
            row = Row(Slot(dpar.name), dpar.name, self._defaults.prior_of(dpar), dpar.lower, dpar.upper)
            prior, typical = program.priors.resolve(dpar.name, row), self._defaults.typical(dpar)
            program.scalar(name, prior, (typical / 3, typical * 2))
            program.output(dpar.name, "dpar", name, role=role_of(prior))
        elif (
            dpar.lower <= fixed <= dpar.upper
            and (fixed or dpar.lower or dpar.upper == 1)
            and np.isfinite(fixed)
        ):
            program.add("transformed parameters", f"real {name} = {number(fixed)};")
            program.output(dpar.name, "dpar", name, role="derived")
        else:
            raise InputError(
                f"{dpar.name} cannot be {fixed:g}.", f"Keep it between {dpar.lower} and {dpar.upper}."
            )
        return Operand(name, False)

    def _integrable(self) -> PhylogeneticBlock | None:
        """Effects along a tree that add to the mean of a plain normal likelihood."""
        seen, is_normal = (
            self.observations,
            (self.family.name, self.family.link("mu")) == ("gaussian", "identity"),
        )
        is_plain = (
            is_normal and seen.weights is None and seen.censoring is None and self.conditions.above is None
        )
        of_mean = (
            block
            for block in self.blocks.phylogenetic
            if not any(each.owner.prefix for each in block.effects)
        )
        return next(of_mean, None) if is_plain else None

    def _typical_values(self, program: Program, written: Mapping[str, Operand]) -> dict[str, str]:
        """In Stan: the mean response, and each other parameter at the means of its predictors."""
        stan = {each.variable.name: each.elements[0][0] for each in program.outputs}
        found = {}
        for name in (dpar.name for dpar in self.dpars):
            if name not in self.predictors:
                found[name] = written[name].name
            elif f"Intercept_{name}" in stan:
                found[name] = LINKS[self.family.link(name)].stan.format(stan[f"Intercept_{name}"])
        # Zeros and ones that another part of the model explains are no part of that mean.
        y, family = np.asarray(self.observations.y, float), self.family.name
        has_hurdle = family.startswith("hurdle") or family.endswith("inflated_beta")
        y = y[(y != 0) & ((y != 1) | ("one_inflated" not in family))] if has_hurdle else y
        is_inflated = "inflated" in family and not has_hurdle
        if y.any() and ("zi" in found or not is_inflated):
            found["mean"] = f"({real(y.mean())} / (1 - {found['zi']}))" if is_inflated else real(y.mean())
        return found

    def _write_signals(self, program: Program, written: Mapping[str, Operand]) -> None:
        residual = residual_variance(self.family, self._typical_values(program, written))
        intercepts = [
            (block, effect, f"square({block.stan_sd}[{place}])")
            for blocks in self.blocks.by_group.values()
            for block in blocks
            for place, effect in enumerate(block.effects, 1)
            if effect.coef == "Intercept" and (not effect.owner.prefix or effect.owner.dpar in self.logits)
        ]
        for block, effect, variance in intercepts:
            if residual and block in self.blocks.phylogenetic:
                total = " + ".join(own for _, other, own in intercepts if other.owner == effect.owner)
                name = "__".join(filter(None, [f"signal_{block.grouping.name}", effect.owner.prefix]))
                stan = program.name(name)
                program.add("generated quantities", f"real {stan} = {variance} / ({total} + {residual});")
                program.output(name, "signal", stan, role="derived")

    def write(
        self, priors: PriorTable, data2: Mapping[str, Any], integrates: bool = True
    ) -> tuple[Program, list[str]]:
        """The program without its likelihood, and the lines of that."""
        program, family, integrated = Program(priors), self.family, self._integrable() if integrates else None
        for each in self.blocks.phylogenetic:
            each.is_integrated = each is integrated
        program.datum("int<lower=1>", ["N"], len(self.scope))
        likelihood = Likelihood(
            program, family, self.conditions, self.observations, str(self.specification.response)
        )
        if family.distribution and family.distribution.stan_functions:
            program.add("functions", family.distribution.stan_functions)
        if family.is_ordinal and not isinstance(self.predictors["mu"], Linear):
            raise InputError("In Hyla, an ordinal model cannot be non-linear.", "Use s() for a curve.")
        for group in sorted(self.blocks.by_group, key=collated):
            for block in self.blocks.by_group[group]:
                block.write(program, self.scope, data2)
        written: dict[str, Operand] = {}
        is_linked = not keeps_link_scale(family, self.conditions, self.observations)
        for name, predictor in self.predictors.items():
            is_nonlinear = name in self.outline.nonlinear_parameters
            stan = program.name(*["nlp"] * is_nonlinear, name)
            written[name] = predictor.write(program, self.scope, stan, written)
            if family.link(name) != "identity" and (is_linked or name != "mu"):
                program.add("model", f"{stan} = {LINKS[family.link(name)].stan.format(stan)};")
        for dpar in self.dpars:
            if dpar.name not in written:
                written[dpar.name] = self._write_scalar(program, dpar, program.name(dpar.name))
        if self.blocks.phylogenetic:
            self._write_signals(program, written)
        if integrated and integrated.whole.trees[1:]:
            # The slowest of hundreds of chains sets the length of all, and an SD near 0 is what slows one.
            program.fold("sigma")
            program.fold(integrated.stan_sd)
        program.output("lprior", "lprior", "lprior", role="derived")
        priors.require_all_used()
        for name, count in Counter(output.variable.name for output in program.outputs).items():
            if count > 1:
                raise InputError(
                    f"Two parameters would both be named {name}.", "Rename a column, or drop a term."
                )
        dpars = {
            name: each for name, each in written.items() if name not in self.outline.nonlinear_parameters
        }
        if integrated:
            return program, integrated.write_likelihood(program, *likelihood.residuals(dpars))
        return program, likelihood.lines(dpars, self.logits)

    def predict(self, request: Request) -> Callable[[slice], dict[str, Floats]]:
        """Every parameter on some rows. Those that have a formula are on the scale of their links."""
        evaluations = {name: predictor.predict(request) for name, predictor in self.predictors.items()}
        scalars = {dpar.name: request.read(dpar.name) for dpar in self.dpars if dpar.name not in evaluations}

        def values(rows: slice) -> dict[str, Floats]:
            known = dict(scalars)
            for name, evaluation in evaluations.items():
                known[name] = evaluation(rows, known)
            return known

        return values

    def unlinked(self, name: str, values: Floats) -> Floats:
        is_linked = name in self.predictors and (name != "mu" or self.family.distribution)
        return np.asarray(LINKS[self.family.link(name)].inverse(values)) if is_linked else values
