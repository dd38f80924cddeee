"""The distributions by name."""

from hyla.jags.distributions.base import Distribution
from hyla.jags.distributions.categories import OVER_CATEGORIES
from hyla.jags.distributions.multivariate import MULTIVARIATE
from hyla.jags.distributions.observable import OBSERVABLE
from hyla.jags.distributions.univariate import UNIVARIATE

_ALIASES = {
    "dbinom": "dbin",
    "dchisq": "dchisqr",
    "ddirich": "ddirch",
    "dggamma": "dgen.gamma",
    "gen.gamma": "dgen.gamma",
    "dnbinom": "dnegbin",
    "dnchisq": "dnchisqr",
    "dweibull": "dweib",
}

DISTRIBUTIONS: dict[str, Distribution] = {
    each.name: each for each in (*UNIVARIATE, *OVER_CATEGORIES, *MULTIVARIATE, *OBSERVABLE)
}
DISTRIBUTIONS |= {alias: DISTRIBUTIONS[name] for alias, name in _ALIASES.items()}

# JAGS, its modules or WinBUGS have these. Each has a remedy.
NOT_SUPPORTED = {
    "dnt": "Write it as a normal divided by the root of a dgamma(k / 2, k / 2).",
    "dsample": "Draw the items one at a time with dcat.",
    "dmstate": "Compute the chances of the states, and use dcat.",
    "dscaled.gamma": "Give the SD a half-t prior: dt(0, 1 / s^2, df) T(0, ).",
    "dscaled.wishart": "Use dwish, or give the SDs and the correlations their own priors.",
    "dordered.logit": "Compute the chances of the categories, and use dcat.",
    "dordered.probit": "Use a normal node with dinterval.",
    **dict.fromkeys(["car.l1", "car.proper", "mv.car"], "Use car.normal, or dmnorm with a precision matrix."),
    **dict.fromkeys(["spatial.exp", "spatial.disc"], "Use dmnorm.vcov with the covariance matrix."),
}
