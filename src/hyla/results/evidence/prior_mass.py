"""What the terms of a model's prior integrate to. The evidence is the whole integral divided by that.

It is not 1 where a bound cuts a distribution, as in `real<lower=0> sigma; sigma ~ normal(0, 1)`.
"""

import math
from functools import cache
from typing import NoReturn

from hyla.compiler.expression import value_of
from hyla.core.errors import InputError
from hyla.core.model import DensityModel
from hyla.formula.model import FormulaModel
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import number
from hyla.stan.evidence import evidence_obstacle
from hyla.stan.lowering.terms import Factor, Limits
from hyla.stan.model import StanModel
from hyla.stan.priors import variate_of
from hyla.stan.syntax import tree
from hyla.stan.target import compiling

# For each symmetric distribution, this is the place of its centre among its arguments.
_CENTRES = {"normal": 0, "cauchy": 0, "logistic": 0, "double_exponential": 0, "student_t": 1}
FLAT_REMEDY = "A Bayes factor depends on how wide a prior is, so give one that holds the plausible values"


def _refuse(cause: str, remedy: str) -> NoReturn:
    raise InputError(f"There is no evidence, since {cause}", remedy)


@cache
def log_mass_between(distribution: str, lower: float, upper: float) -> float:
    """The log probability between two bounds, of a distribution in Stan's notation or of "flat"."""
    if distribution == "flat":
        return math.log(upper - lower)
    if math.isinf(lower) and math.isinf(upper):
        return 0.0
    name, _, arguments = distribution.removesuffix(")").partition("(")
    rest = f" | {arguments}" if arguments else ""
    above, below = f"{name}_lccdf({number(lower)}{rest})", f"{name}_lcdf({number(upper)}{rest})"
    between = f"log_diff_exp({below}, {name}_lcdf({number(lower)}{rest}))"
    mass = below if math.isinf(lower) else above if math.isinf(upper) else between
    return float(StanModel(code=f"transformed parameters {{ real mass = {mass}; }}").constrain([])["mass"])


def _log_mass_of(factor: Factor | None, bounds: Limits) -> float | None:
    """The mass that an element's bounds leave of its prior, if that is a constant which can be computed."""
    lower, upper = (
        sign * math.inf if end is None else value_of(end) for sign, end in zip((-1, 1), bounds, strict=True)
    )
    if lower is None or upper is None:
        return None
    if factor is None:
        return log_mass_between("flat", lower, upper)
    name, arguments = factor.distribution.name, list(map(value_of, factor.arguments))
    if any(limit is not None for limit in factor.limits) or factor.distribution.is_periodic:
        return None
    if name in _CENTRES and [end for end in (lower, upper) if math.isfinite(end)] == [
        arguments[_CENTRES[name]]
    ]:
        return -math.log(2)
    if None in arguments:
        return None
    return log_mass_between(f"{name}({', '.join(map(number, arguments))})", lower, upper)


def _of_program(model: StanModel) -> float | None:
    programs = model.target.programs
    outcomes = set(map(variate_of, programs.split.likelihood))
    for leaf in programs.parameters:
        if any(tree.symbols_in(bound) & outcomes for bound in leaf.sized.bounds.values()):
            _refuse(
                f"the bounds of {leaf.name} depend on the observations.", "A prior must not: remove them."
            )
    masses: list[float | None] = []

    def corrects(factor: Factor | None, bounds: Limits) -> bool:
        masses.append(mass := _log_mass_of(factor, bounds))
        return mass is not None and math.isfinite(mass)

    with compiling(None):
        obstacle = evidence_obstacle(programs, corrects)
    if obstacle is None:
        return math.fsum(filter(None, masses))
    if programs.split.unclear:
        _refuse(obstacle, "Write each term as a density of either data or parameters: y ~ normal(mu, s).")
    if masses and masses[-1] == math.inf:
        _refuse(f"{obstacle.partition(';')[0]}.", f"{FLAT_REMEDY}, such as normal(0, 10).")
    # Such a cut may stand for censored data, whose probability belongs in the evidence.
    if masses and masses[-1] is None:
        _refuse(obstacle, "The share that is cut off must not depend on other parameters.")
    try:
        model.target_for(prior_only=True, grid=False)
    except InputError as error:
        _refuse(f"the prior is not proper. {error.cause}", error.remedy)
    return None


def _of_formula(model: FormulaModel) -> float | None:
    if flat := [name for name, prior in model.priors_in_force.items() if not prior.is_proper]:
        _refuse(
            f"the prior of {listed(flat)} is flat.", f'{FLAT_REMEDY}, such as "{flat[0]} ~ normal(0, 1)".'
        )
    if model.has_weights:
        _refuse(
            "a weighted likelihood is not a probability of the data.", "Leave the weights out, or use LOO."
        )
    return None if model.target_for(prior_only=False, grid=False).evidence_obstacle else 0.0


def log_prior_mass(model: DensityModel) -> float | None:
    """It is None if only sampling the prior can tell. A model that has no evidence is refused."""
    if isinstance(model, FormulaModel):
        return _of_formula(model)
    if isinstance(model, StanModel):
        return _of_program(model)
    if obstacle := model.target_for(prior_only=False, grid=False).evidence_obstacle:
        _refuse(obstacle, "Compare the models by LOO.")
    return 0.0
