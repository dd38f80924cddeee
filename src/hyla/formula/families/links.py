"""Link functions. Each inverse is written for Stan, where it also takes a vector, and for NumPy."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import logit, special

SCALE_LINKS = "log identity softplus squareplus"
CDF_LINKS = "logit probit probit_approx cloglog cauchit softit"
# These are the variances of the distributions whose cumulative functions are the inverse links.
LATENT_VARIANCES = {"logit": "square(pi()) / 3", "probit": "1", "cloglog": "square(pi()) / 6"}
LATENT_VARIANCES["probit_approx"] = LATENT_VARIANCES["probit"]
Transform: TypeAlias = Callable[[Floats], Floats]


class Link(NamedTuple):
    stan: str
    inverse: Transform
    forward: Transform
    # A link of probabilities also gives log F, log(1 - F) and 1 - F, which stay accurate in the tails.
    stan_log_cdf: str = ""
    stan_log_ccdf: str = ""
    complement: Transform | None = None


@np.errstate(over="ignore")
def _logistic(x: Floats) -> Floats:
    return 1 / (1 + np.exp(-x))


def _softplus(x: Floats) -> Floats:
    return np.logaddexp(0, x)


def _unsoftplus(y: Floats) -> Floats:
    return y + np.log(-np.expm1(-y))


def _cubic(x: Floats) -> Floats:
    """Stan's Phi_approx is the inverse logit of this (Bowling et al. 2009)."""
    return 0.07056 * x**3 + 1.5976 * x


def _symmetric(stan: str, inverse: Transform, forward: Transform, log_cdf: str) -> Link:
    return Link(stan, inverse, forward, log_cdf, log_cdf.format("-({0})"), lambda x: inverse(-x))


LINKS = {
    "identity": Link("{0}", lambda x: x, lambda y: y),
    "log": Link("exp({0})", np.exp, np.log),
    "logm1": Link("1 + exp({0})", lambda x: 1 + np.exp(x), lambda y: np.log(y - 1)),
    "inverse": Link("inv({0})", np.reciprocal, np.reciprocal),
    "1/mu^2": Link("inv_sqrt({0})", lambda x: 1 / np.sqrt(x), lambda y: 1 / y**2),
    "tan_half": Link("2 * atan({0})", lambda x: 2 * np.arctan(x), lambda y: np.tan(y / 2)),
    "sqrt": Link("square({0})", np.square, np.sqrt),
    "softplus": Link("log1p_exp({0})", _softplus, _unsoftplus),
    "squareplus": Link(
        "({0} + sqrt(square({0}) + 4)) / 2", lambda x: (x + np.hypot(x, 2)) / 2, lambda y: y - 1 / y
    ),
    "logit": _symmetric("inv_logit({0})", _logistic, logit, "log_inv_logit({0})"),
    "probit": _symmetric("Phi({0})", special("ndtr"), special("ndtri"), "std_normal_lcdf({0})"),
    "probit_approx": _symmetric(
        "Phi_approx({0})",
        lambda x: _logistic(_cubic(x)),
        special("ndtri"),
        "log_inv_logit(0.07056 * pow({0}, 3) + 1.5976 * ({0}))",
    ),
    "cauchit": _symmetric(
        "atan({0}) / pi() + 0.5",
        lambda x: np.arctan2(1, -x) / np.pi,
        lambda p: np.tan(np.pi * (p - 0.5)),
        "cauchy_lcdf({0} | 0, 1)",
    ),
    "cloglog": Link(
        "inv_cloglog({0})",
        lambda x: -np.expm1(-np.exp(x)),
        lambda p: np.log(-np.log1p(-p)),
        "log1m_exp(-exp({0}))",
        "-exp({0})",
        lambda x: np.exp(-np.exp(x)),
    ),
    "softit": Link(
        "inv_logit(log(log1p_exp({0})))",
        lambda x: _softplus(x) / (1 + _softplus(x)),
        lambda p: _unsoftplus(p / (1 - p)),
        "log_inv_logit(log(log1p_exp({0})))",
        "-log1p(log1p_exp({0}))",
        lambda x: 1 / (1 + _softplus(x)),
    ),
}
