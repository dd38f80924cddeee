"""The normal family, and two with heavier or unequal tails."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import stats
from hyla.formula.families import densities
from hyla.formula.families.base import SIGMA, Parameter
from hyla.formula.families.links import CDF_LINKS
from hyla.formula.families.numeric import NumericFamily

GAUSSIAN = NumericFamily(
    name="gaussian",
    aliases=("normal",),
    mu_links=f"identity log inverse softplus squareplus {CDF_LINKS}",
    parameters=(SIGMA,),
    additions="weights se cens trunc mi",
    stan="normal",
    stan_arguments="{mu}, {sigma}",
    scipy=lambda mu, sigma: densities.normal(mu, sigma),
    mean_above=lambda y, mu, sigma: (
        mu * stats.norm.sf(y, mu, sigma) + sigma**2 * stats.norm.pdf(y, mu, sigma)
    ),
    draw=lambda random, mu, sigma: mu + sigma * random.standard_normal(mu.shape),
    residual_variances={"identity": "square({sigma})"},
    is_normal=True,
    has_residuals=True,
)


def _student_mean_above(y: Floats, mu: Floats, sigma: Floats, nu: Floats) -> Floats:
    z = (y - mu) / sigma
    return mu * stats.t.sf(z, nu) + sigma * (nu + z**2) / (nu - 1) * stats.t.pdf(z, nu)


_NU = Parameter(
    "nu", "gamma(2, 0.1)", "logm1 identity", 1, math.inf, {"logm1": "normal(2.7, 0.8)"}, typical=10
)
STUDENT = replace(
    GAUSSIAN,
    name="student",
    aliases=("student_t",),
    parameters=(SIGMA, _NU),
    stan="student_t",
    stan_arguments="{nu}, {mu}, {sigma}",
    scipy=lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    mean_above=_student_mean_above,
    draw=lambda random, mu, sigma, nu: mu + sigma * random.standard_t(nu),
    is_normal=False,
)


def _skew_scale(sigma: Floats, alpha: Floats) -> Floats:
    return sigma / np.sqrt(1 - 2 / np.pi * alpha**2 / (1 + alpha**2))


def _skew_shift(alpha: Floats) -> Floats:
    return np.sqrt(2 / np.pi) * alpha / np.hypot(1, alpha)


def _skew_normal(mu: Floats, sigma: Floats, alpha: Floats) -> Any:
    omega = _skew_scale(sigma, alpha)
    return stats.skewnorm(*np.broadcast_arrays(alpha, mu - omega * _skew_shift(alpha), omega))


def _skew_mean_above(y: Floats, mu: Floats, sigma: Floats, alpha: Floats) -> Floats:
    omega, skewed = _skew_scale(sigma, alpha), _skew_normal(mu, sigma, alpha)
    xi = mu - omega * _skew_shift(alpha)
    tail = stats.norm.sf(np.hypot(1, alpha) * (y - xi) / omega)
    return xi * skewed.sf(y) + omega**2 * skewed.pdf(y) + omega * _skew_shift(alpha) * tail


def _draw_skew_normal(random: np.random.Generator, mu: Floats, sigma: Floats, alpha: Floats) -> Floats:
    folded, free = random.standard_normal((2, *mu.shape))
    standard = (alpha * abs(folded) + free) / np.hypot(1, alpha)
    return mu + _skew_scale(sigma, alpha) * (standard - _skew_shift(alpha))


_ALPHA = Parameter("alpha", "normal(0, 4)", "identity log softplus squareplus", -math.inf, typical=0.2)
SKEW_NORMAL = replace(
    STUDENT,
    name="skew_normal",
    aliases=(),
    has_residuals=False,
    parameters=(SIGMA, _ALPHA),
    stan="skew_normal",
    stan_arguments="skew_location({mu}, {sigma}, {alpha}), skew_scale({sigma}, {alpha}), {alpha}",
    stan_functions="""\
// The scale and location of the skew normal whose mean is mu and whose SD is sigma.
real skew_scale(real sigma, real alpha) {
  return sigma / sqrt(1 - 2 / pi() * square(alpha) / (1 + square(alpha)));
}
real skew_location(real mu, real sigma, real alpha) {
  return mu - skew_scale(sigma, alpha) * alpha * sqrt(2 / pi() / (1 + square(alpha)));
}""",
    scipy=_skew_normal,
    mean_above=_skew_mean_above,
    draw=_draw_skew_normal,
)

FAMILIES = GAUSSIAN, STUDENT, SKEW_NORMAL
