"""brms's families: their parameters, links and default priors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hyla.core.errors import InputError, suggest
from hyla.formula.families import distributions as d
from hyla.formula.families.distributions import Distribution
from hyla.formula.parsing.syntax import Call, Node, listed, word


@dataclass(frozen=True)
class Dpar:
    """A parameter of a family other than mu. In a prior, {scale} stands for the spread of the response."""

    name: str
    prior: str
    links: str  # the first is the default
    lower: float = 0
    upper: float = math.inf
    intercept_priors: Mapping[str, str] = field(default_factory=dict)  # by link, if it has a formula
    fixed: float | None = None  # its value if it has no formula
    typical: float = 2  # near which chains start


_POSITIVE_LINKS = "log identity softplus squareplus"
_CDF_LINKS = "logit probit probit_approx cloglog cauchit softit"

_SIGMA = Dpar("sigma", "student_t(3, 0, {scale})", _POSITIVE_LINKS)
_NU = Dpar(
    "nu", "gamma(2, 0.1)", "logm1 identity", 1, intercept_priors={"logm1": "normal(2.7, 0.8)"}, typical=10
)
_ALPHA = Dpar("alpha", "normal(0, 4)", "identity log softplus squareplus", -math.inf, typical=0.2)
_SHAPE = Dpar("shape", "gamma(0.01, 0.01)", _POSITIVE_LINKS)
_COUNT_SHAPE = replace(_SHAPE, prior="inv_gamma(0.4, 0.3)")
_PHI = replace(_SHAPE, name="phi")
_ZI = Dpar("zi", "beta(1, 1)", "logit identity", 0, 1, {"logit": "logistic(0, 1)"}, typical=0.3)
_HU, _ZOI, _COI = (replace(_ZI, name=name) for name in ("hu", "zoi", "coi"))
_DISC = Dpar(
    "disc", "lognormal(0, 1)", _POSITIVE_LINKS, intercept_priors={"log": "normal(0, 1)"}, fixed=1, typical=1
)


@dataclass(frozen=True)
class Family:
    name: str
    distribution: Distribution | None  # None where the response is a category
    mu_links: str
    dpars: tuple[Dpar, ...] = ()
    additions: str = "weights cens trunc"
    links: Mapping[str, str] = field(default_factory=dict)  # as chosen, by parameter
    reference: str | None = None  # the category whose predictor is 0, if one was chosen

    @property
    def names(self) -> list[str]:
        return [dpar.name for dpar in self.dpars]

    @property
    def zeros(self) -> str | None:
        """The parameter that gives the extra probability of zero."""
        return next((name for name in self.names if name in ("zi", "hu", "zoi")), None)

    @property
    def is_ordinal(self) -> bool:
        return self.name == "cumulative"

    @property
    def is_categorical(self) -> bool:
        return self.name == "categorical"

    def link(self, parameter: str) -> str:
        return self.links.get(parameter, "identity")


def _with_zeros(prefix: str, family: Family, *dpars: Dpar) -> Family:
    return replace(family, name=f"{prefix}_{family.name}", dpars=(*family.dpars, *dpars))


_REAL = f"identity log inverse softplus squareplus {_CDF_LINKS}"
_POSITIVE = "log identity inverse softplus squareplus"
_UNIT, _COUNT = f"{_CDF_LINKS} identity log", "log identity sqrt softplus squareplus"
_WITH_SE, _WITH_TRIALS = "weights se cens trunc", "weights trials cens trunc"

_PLAIN = {
    family.name: family
    for family in (
        Family("gaussian", d.NORMAL, _REAL, (_SIGMA,), _WITH_SE),
        Family("student", d.STUDENT, _REAL, (_SIGMA, _NU), _WITH_SE),
        Family("skew_normal", d.SKEW_NORMAL, _REAL, (_SIGMA, _ALPHA), _WITH_SE),
        Family("lognormal", d.LOGNORMAL, "identity inverse", (_SIGMA,)),
        Family("gamma", d.GAMMA, _POSITIVE, (_SHAPE,)),
        Family("weibull", d.WEIBULL, _POSITIVE, (_SHAPE,)),
        Family("exponential", d.EXPONENTIAL, _POSITIVE),
        Family("beta", d.BETA, _UNIT, (_PHI,)),
        Family("bernoulli", d.BERNOULLI, _UNIT, additions="weights"),
        Family("binomial", d.BINOMIAL, _UNIT, additions=_WITH_TRIALS),
        Family("beta_binomial", d.BETA_BINOMIAL, _UNIT, (_PHI,), _WITH_TRIALS),
        Family("poisson", d.POISSON, _COUNT),
        Family("negbinomial", d.NEGBINOMIAL, _COUNT, (_COUNT_SHAPE,)),
        Family("geometric", d.GEOMETRIC, _COUNT),
        Family("cumulative", None, _CDF_LINKS, (_DISC,), "weights"),
        Family("categorical", None, "logit", additions="weights"),
    )
}
_INFLATED, _HURDLED = "poisson negbinomial binomial beta_binomial beta", "poisson negbinomial gamma lognormal"
FAMILIES = _PLAIN | {
    family.name: family
    for family in (
        *(_with_zeros("zero_inflated", _PLAIN[name], _ZI) for name in _INFLATED.split()),
        *(_with_zeros("hurdle", _PLAIN[name], _HU) for name in _HURDLED.split()),
        replace(_with_zeros("zero_one_inflated", _PLAIN["beta"], _ZOI, _COI), additions="weights"),
    )
}

_ALIASES = {"normal": "gaussian", "student_t": "student", "negative_binomial": "negbinomial"}
_ABSENT = """acat asym_laplace com_poisson cox cratio custom_family dirichlet dirichlet_multinomial
    discrete_weibull exgaussian frechet gen_extreme_value hurdle_cumulative inverse.gaussian logistic_normal
    mixture multinomial negbinomial2 shifted_lognormal sratio von_mises wiener xbeta
    zero_inflated_asym_laplace"""


def _named(written: str) -> Family:
    name = written.lower()
    for short, long in (("zi_", "zero_inflated_"), ("hu_", "hurdle_")):
        name = long + name.removeprefix(short) if name.startswith(short) else name
    if family := FAMILIES.get(_ALIASES.get(name, name)):
        return family
    choices = f"Hyla's families are: {listed(list(FAMILIES), len(FAMILIES))}."
    if name in _ABSENT.split():
        raise InputError(f"Hyla lacks brms's family {written}.", choices)
    raise InputError(f"There is no family '{written}'.", suggest(name, FAMILIES, choices))


def family_of(node: Node) -> Family:
    """From `poisson`, `Gamma(link = "log")` or `brmsfamily("gamma", "log")`."""
    call = node if isinstance(node, Call) else Call(word(node), ())
    if call.function in ("brmsfamily", "c") and call.arguments:
        call = Call(word(call.arguments[0]), call.arguments[1:], call.named)
    family = _named(call.function)
    choices = {"mu": family.mu_links} | {dpar.name: dpar.links for dpar in family.dpars}
    options = ["threshold"] * family.is_ordinal + ["refcat"] * family.is_categorical
    given = call.bind("link", *(f"link_{name}" for name in family.names), *options, required=0)
    links = {name: each.split()[0] for name, each in choices.items()}
    if isinstance(node, Call) and node.function == "Gamma":  # R's own family, with R's default
        links["mu"] = "inverse"
    for name, each in choices.items():
        if chosen := given.get("link" if name == "mu" else f"link_{name}"):
            links[name] = word(chosen)
        if links[name] not in each.split():
            cause = f"In the family {family.name}, {name} has no link '{links[name]}'."
            raise InputError(cause, f"Its links are: {listed(each.split())}.")
    if "threshold" in given and word(given["threshold"]) != "flexible":
        raise InputError(f"Hyla lacks brms's {word(given['threshold'])} thresholds.", "Leave them flexible.")
    return replace(family, links=links, reference=word(given["refcat"]) if "refcat" in given else None)
