"""One response of a regression: its family, and what predicts each of its parameters."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, Rows
from hyla.formula.data.scope import Scope
from hyla.formula.families import left_side
from hyla.formula.families.base import Conditions, Observations, Parameter, Written
from hyla.formula.families.defaults import Defaults
from hyla.formula.families.links import LINKS
from hyla.formula.parsing.syntax import Call, listed
from hyla.formula.program.builder import Operand, Program, number
from hyla.formula.program.likelihood import Likelihood
from hyla.formula.program.priors import Prior
from hyla.formula.response_outline import ResponseOutline
from hyla.formula.shrinkage.registry import write_shrinkage
from hyla.formula.terms.base import Context, Shared
from hyla.formula.terms.dependence import Dependence
from hyla.formula.terms.linear import Linear
from hyla.formula.terms.nonlinear import Nonlinear
from hyla.formula.terms.owner import FURTHER, Owner, Request
from hyla.formula.terms.registry import kind_of


class Response:
    """`all_rows` are its rows in the Stan program.

    `scope`, `conditions` and `observations` have those in which it was observed: all, unless it has `mi()`.
    """

    def __init__(self, outline: ResponseOutline, resp: str, all_rows: Scope, shared: Shared) -> None:
        """`resp` is its name if the model has several responses, and otherwise empty."""
        self.outline, self.specification, self.resp = outline, outline.specification, resp
        self.all_rows, self._shared, self.owner = all_rows, shared, Owner(resp=resp)
        self.imputation = shared.imputations.get(self.specification.response)
        self.scope = self.imputation.observed if self.imputation else all_rows
        self.family = outline.family.fitted(self.scope, self.specification)
        self.conditions, self.observations = self._left_side(self.scope)
        self.joint: Collection[str] = ()  # All responses share these parameters.
        self.left_out: Rows = np.arange(0)  # Cross-validation gives these rows of the table no likelihood.
        self.means, has_sigma = self.family.means, left_side.estimates_sigma(self.specification.additions)
        self.dpars = {each.name: each for each in self.family.parameters if each.name != "sigma" or has_sigma}
        self.predictors = {name: self._predictor(name) for name in self._predicted()}
        mu = self.predictors.get("mu")
        components = mu.components if isinstance(mu, Linear) else ()
        self.dependence = next((each for each in components if isinstance(each, Dependence)), None)

    def _left_side(self, scope: Scope) -> tuple[Conditions, Observations]:
        written = self.specification
        given = left_side.conditions(scope, written.additions, self.family)
        return given, left_side.observations(scope, written.response, written.additions, self.family, given)

    def _defaults(self, parameter: str) -> Defaults:
        family, _, quantiles = self.family.part_with(parameter)
        if not family.has_numbers or isinstance(self.scope.column(self.specification.response), Factor):
            return Defaults(family, None, None, self.resp)
        exposure = self.conditions.trials if self.conditions.rate is None else self.conditions.rate
        has_gaps = self.scope is not self.all_rows
        return Defaults(family, self.observations.y, exposure, self.resp, quantiles, has_gaps)

    def notes(self, priors: Mapping[str, Prior]) -> list[str]:
        """What a reader of the summary should know."""
        found, defaults = self.family.notes(), self._defaults("mu")
        prior = priors.get(name := self.owner.named("Intercept"))
        if defaults.has_gaps and prior and prior.is_default:
            fitting = replace(defaults, has_gaps=False).owner_of_mu(0).intercept_prior
            cause = f"{self.specification.response} has gaps, so its default priors ignore its scale"
            if fitting != str(prior):
                found.append(f'{cause}, as in brms. Give your own, such as "{name} ~ {fitting}".')
        return found

    def _predicted(self) -> list[str]:
        """The parameters that have a formula. Each comes after those that it uses."""
        parts, equated = self.specification.parts, self.specification.equated
        fixed = {*self.specification.fixed, *equated}
        nonlinear, dpars = self.outline.nonlinear_parameters, [*self.means, *self.dpars]
        for name in (parts.keys() - {"mu", *nonlinear} | fixed | {*equated.values()}) - set(dpars):
            remedy = f"Its parameters are: {listed(dpars)}. For a non-linear formula, add nl = TRUE."
            remedy = "Write se(..., sigma = TRUE)." if name in self.family.parameter_names else remedy
            raise InputError(f"The model has no parameter {name}.", remedy)
        for name in fixed.intersection(self.means):
            raise InputError(f"{name} cannot be fixed.", "Give it an offset, or a constant() prior.")
        for name, other in equated.items():
            kinds = {self.family.part_with(each).name for each in (name, other)}
            if len(kinds) > 1 or other in (*parts, *fixed):
                remedy = "Equate it to a parameter of its own kind that is estimated and has no formula."
                raise InputError(f"{name} cannot equal {other}.", remedy)
        main, is_replaced = (
            self.outline.terms.get("mu"),
            "mu" not in self.means and parts.keys() >= {*self.means},
        )
        if (
            is_replaced and (not main or main.terms) and self.all_rows.is_new_fit
        ):  # A stored run must still open.
            cause = f"Each of {listed(self.means)} has its own formula, so the main one would not be used."
            raise InputError(cause, f"Write {self.specification.response} ~ 1.")
        first = [name for name in self.outline.order if name in nonlinear]
        return list(dict.fromkeys(name for name in (*first, *dpars) if name in parts or name in self.means))

    def _owner(self, name: str, offset: float) -> Owner:
        defaults = self._defaults(name)
        if name in self.outline.nonlinear_parameters:
            return Owner("", name, "student_t(3, 0, 2.5)", self._defaults("mu").sd_prior, resp=self.resp)
        if name in self.dpars:
            return defaults.owner_of(self.dpars[name], self.family.link(name), offset)
        return defaults.owner_of_mu(offset, "" if name == "mu" else name)

    def _predictor(self, name: str) -> Linear | Nonlinear:
        source = name if name in self.specification.parts else "mu"
        part, scope = self.specification.parts[source], self.all_rows
        if part.is_nonlinear:
            if self.family.thresholds and name == "mu":
                raise InputError("In Hyla, an ordinal model cannot be non-linear.", "Use s() for a curve.")
            if name in self.family.ordered_means:
                cause = f"The mixture is ordered by its intercepts, but the non-linear {name} has none."
                raise InputError(
                    cause, 'Write mixture(..., order = "none"), and tell the parts apart by priors.'
                )
            return Nonlinear(part.side, self.outline.nonlinear_parameters)
        terms = self.outline.terms[source]
        calls = (each for each in terms.variables if isinstance(each, Call))
        owner = self._owner(
            name, sum(kind.mean_offset(call, scope) for call in calls if (kind := kind_of(call)))
        )
        is_centred = not owner.nlpar if part.is_centred is None else part.is_centred
        additions = self.specification.additions
        return Linear.of(
            Context(owner, terms, is_centred, part.is_decomposed, self.family, additions, scope, self._shared)
        )

    def _write_scalar(self, program: Program, dpar: Parameter) -> Operand:
        shown, fixed = self.owner.named(dpar.name), self.specification.fixed.get(dpar.name, dpar.fixed)
        if fixed is None:
            defaults = self._defaults(dpar.name)
            row = self.owner.class_row(dpar.name, defaults.prior_of(dpar), dpar.lower, dpar.upper)
            typical = defaults.typical(dpar)
            return Operand(program.shown_scalar(FURTHER, (typical / 3, typical * 2), row), False)
        is_extreme = (fixed == dpar.lower == 0 or fixed == dpar.upper == 1) and not dpar.may_be_extreme
        if is_extreme or not (dpar.lower <= fixed <= dpar.upper and np.isfinite(fixed)):
            remedy = f"Keep it between {dpar.lower} and {dpar.upper}."
            raise InputError(f"{dpar.name} cannot be {fixed:g}.", remedy)
        name = program.name(shown)
        program.add("transformed parameters", f"real {name} = {number(fixed)};")
        program.output(shown, FURTHER, name, role="derived")
        return Operand(name, False)

    def _write_signals(self, program: Program, written: Mapping[str, Operand]) -> None:
        """A parameter that has a formula is taken at the means of its predictors."""
        typical = {name: written[name].name for name in self.dpars if name not in self.predictors}
        for name in self.dpars:
            if intercept := program.stan_name(Owner(name, resp=self.resp).named("Intercept")):
                typical[name] = LINKS[self.family.link(name)].stan.format(intercept)
        if residual := self.family.residual_variance(self.observations.y, typical):
            self._shared.blocks.write_signals(program, residual, self.means, self.resp)

    def write_data(self, program: Program) -> Likelihood:
        given, seen = self.conditions, self.observations
        if self.imputation:
            given, seen = self._left_side(self.imputation.filled)
        if len(self.left_out):
            # A missing value keeps its density, without which it would have no posterior.
            is_out = np.isin(self.all_rows.rows, np.intersect1d(self.left_out, self.scope.rows))
            seen = replace(seen, weights=np.where(is_out, 0.0, 1 if seen.weights is None else seen.weights))
        y = Operand(self.imputation.write(program), True) if self.imputation else None
        return Likelihood(program, self.family, given, seen, str(self.specification.response), self.resp, y)

    def _write_shrinkage(self, program: Program, written: Mapping[str, Operand]) -> None:
        """As in brms, the priors of the mean's coefficients are scaled by sigma, if it is one number."""
        sigma = written["sigma"].name if "sigma" in self.dpars and "sigma" not in self.predictors else None
        for name, predictor in self.predictors.items():
            if isinstance(predictor, Linear):
                write_shrinkage(
                    program, predictor.owner, None if name in self.dpars else sigma, len(self.all_rows)
                )

    def write_parameters(
        self, program: Program, likelihood: Likelihood, joint: Mapping[str, Operand]
    ) -> dict[str, Operand]:
        """Write each parameter but the `joint` ones, which all responses share.

        Each is given after its inverse link, unless the likelihood takes it before.
        """
        family, nonlinear, written = self.family, self.outline.nonlinear_parameters, dict(joint)
        program.is_normal = likelihood.is_normal and list(self.predictors) == ["mu"] and not self.dependence
        for name, predictor in self.predictors.items():
            stan = program.name("nlp" if name in nonlinear else "", name, self.resp)
            written[name] = predictor.write(program, self.all_rows, stan, written)
            if family.link(name) != "identity" and not (name == "mu" and likelihood.on_link_scale):
                program.add("model", f"{stan} = {LINKS[family.link(name)].stan.format(stan)};")
        written = {name: each for name, each in written.items() if name not in nonlinear}
        equated = self.specification.equated
        for name, dpar in self.dpars.items():
            if name not in (*written, *equated, *family.declared):
                written[name] = self._write_scalar(program, dpar)
        for name, other in equated.items():
            written[name] = written[other]
            program.output(self.owner.named(name), FURTHER, written[name].name, role="derived")
        so_far = Written(self.owner, written | likelihood.data, likelihood.given, likelihood.seen)
        written |= family.write(program, so_far)
        self._write_shrinkage(program, written)
        if self._shared.blocks.phylogenetic:
            self._write_signals(program, written)
        return written

    def predict(self, request: Request) -> Callable[[slice], dict[str, Floats]]:
        """Every parameter on some rows. Those that have a formula are on the scale of their links."""
        evaluations = {name: predictor.predict(request) for name, predictor in self.predictors.items()}
        linear = (each for each in self.predictors.values() if isinstance(each, Linear))
        given = {name: part for each in linear for name, part in each.given(request).items()}
        scalars = self.family.read(request, self.owner)
        for name in self.dpars.keys() - evaluations.keys() - scalars.keys():
            scalars[name] = request.read(name if name in self.joint else self.owner.named(name))

        def values(rows: slice) -> dict[str, Floats]:
            known = scalars | {name: part(rows) for name, part in given.items()}
            for name, evaluation in evaluations.items():
                known[name] = evaluation(rows, known)
            return known

        return values

    def unlinked(self, linear: Mapping[str, Floats]) -> dict[str, Floats]:
        """The parameters after their inverse links. The mu of categories stays on the scale of its link."""
        linked = self.predictors.keys() - (() if self.family.has_numbers else {"mu"})
        inverted = {name: LINKS[self.family.link(name)].inverse(linear[name]) for name in linked}
        return self.family.normalised({**linear, **inverted})
