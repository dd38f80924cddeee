"""Distributions of responses in brms's parameters: for Stan, which fits, and for SciPy."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hyla.formula.data.functions import special


@dataclass(frozen=True)
class Distribution:
    stan: str
    arguments: str  # a template for the parameters
    # Both take scipy.stats and then the parameters.
    frozen: Callable[..., Any]
    mean_above: Callable[..., Any]  # E[Y; Y > y], for a truncated mean; it takes y first
    lower: float = -math.inf
    upper: float = math.inf
    is_discrete: bool = False
    includes_lower: bool = False
    # By link, Stan's forms that take mu before it is applied.
    on_link_scale: Mapping[str, str] = field(default_factory=dict)
    stan_functions: str = ""
    mean: Callable[..., Any] = lambda mu, trials=1, **others: trials * mu

    @property
    def mu_range(self) -> tuple[float, float]:
        if self.stan == "lognormal":
            return -math.inf, math.inf
        return self.lower, 1 if "{trials}" in self.arguments else self.upper


_gamma = special("gamma")


def skew_scale(sigma: Any, alpha: Any) -> Any:
    return sigma / np.sqrt(1 - 2 / np.pi * alpha**2 / (1 + alpha**2))


def skew_shift(alpha: Any) -> Any:
    return np.sqrt(2 / np.pi) * alpha / np.hypot(1, alpha)


def _skew_normal(stats: Any, mu: Any, sigma: Any, alpha: Any) -> Any:
    omega = skew_scale(sigma, alpha)
    return stats.skewnorm(*np.broadcast_arrays(alpha, mu - omega * skew_shift(alpha), omega))


def _skew_mean_above(stats: Any, y: Any, mu: Any, sigma: Any, alpha: Any) -> Any:
    omega, skewed = skew_scale(sigma, alpha), _skew_normal(stats, mu, sigma, alpha)
    xi = mu - omega * skew_shift(alpha)
    tail = stats.norm.sf(np.hypot(1, alpha) * (y - xi) / omega)
    return xi * skewed.sf(y) + omega**2 * skewed.pdf(y) + omega * skew_shift(alpha) * tail


def _student_mean_above(stats: Any, y: Any, mu: Any, sigma: Any, nu: Any) -> Any:
    z = (y - mu) / sigma
    return mu * stats.t.sf(z, nu) + sigma * (nu + z**2) / (nu - 1) * stats.t.pdf(z, nu)


NORMAL = Distribution(
    "normal",
    "{mu}, {sigma}",
    lambda stats, mu, sigma: stats.norm(mu, sigma),
    lambda stats, y, mu, sigma: mu * stats.norm.sf(y, mu, sigma) + sigma**2 * stats.norm.pdf(y, mu, sigma),
)
STUDENT = Distribution(
    "student_t",
    "{nu}, {mu}, {sigma}",
    lambda stats, mu, sigma, nu: stats.t(nu, mu, sigma),
    _student_mean_above,
)
SKEW_NORMAL = Distribution(
    "skew_normal",
    "skew_location({mu}, {sigma}, {alpha}), skew_scale({sigma}, {alpha}), {alpha}",
    _skew_normal,
    _skew_mean_above,
    stan_functions="""\
// The scale and location of the skew normal whose mean is mu and whose SD is sigma.
real skew_scale(real sigma, real alpha) {
  return sigma / sqrt(1 - 2 / pi() * square(alpha) / (1 + square(alpha)));
}
real skew_location(real mu, real sigma, real alpha) {
  return mu - skew_scale(sigma, alpha) * alpha * sqrt(2 / pi() / (1 + square(alpha)));
}""",
)

# For a positive variate, E[Y; Y > y] is the mean times the tail of the size-biased distribution.
LOGNORMAL = Distribution(
    "lognormal",
    "{mu}, {sigma}",
    lambda stats, mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    lambda stats, y, mu, sigma: (
        np.exp(mu + sigma**2 / 2) * stats.lognorm.sf(y, sigma, 0, np.exp(mu + sigma**2))
    ),
    lower=0,
    mean=lambda mu, sigma: np.exp(mu + sigma**2 / 2),
)
GAMMA = Distribution(
    "gamma",
    "{shape}, {shape} / {mu}",
    lambda stats, mu, shape: stats.gamma(shape, scale=mu / shape),
    lambda stats, y, mu, shape: mu * stats.gamma.sf(y, shape + 1, scale=mu / shape),
    lower=0,
)
WEIBULL = Distribution(
    "weibull",
    "{shape}, {mu} / tgamma(1 + 1 / {shape})",
    lambda stats, mu, shape: stats.weibull_min(shape, scale=mu / _gamma(1 + 1 / shape)),
    lambda stats, y, mu, shape: (
        mu * stats.gengamma.sf(y, 1 + 1 / shape, shape, 0, mu / _gamma(1 + 1 / shape))
    ),
    lower=0,
)
EXPONENTIAL = Distribution(
    "exponential",
    "1 / {mu}",
    lambda stats, mu: stats.expon(scale=mu),
    lambda stats, y, mu: mu * stats.gamma.sf(y, 2, scale=mu),
    lower=0,
    includes_lower=True,
)
BETA = Distribution(
    "beta",
    "{mu} * {phi}, (1 - {mu}) * {phi}",
    lambda stats, mu, phi: stats.beta(mu * phi, (1 - mu) * phi),
    lambda stats, y, mu, phi: mu * stats.beta.sf(y, mu * phi + 1, (1 - mu) * phi),
    lower=0,
    upper=1,
)


def _negbinomial(stats: Any, mu: Any, shape: Any) -> Any:
    shape = np.minimum(shape, 1e9)  # beyond this it is Poisson, and SciPy's form only loses digits
    return stats.nbinom(shape, shape / (shape + mu))


def _counts(stan: str, arguments: str, frozen: Any, mean_above: Any, **others: Any) -> Distribution:
    return Distribution(
        stan, arguments, frozen, mean_above, 0, is_discrete=True, includes_lower=True, **others
    )


BERNOULLI = _counts(
    "bernoulli",
    "{mu}",
    lambda stats, mu: stats.bernoulli(mu),
    lambda stats, y, mu: mu * (y < 1),
    upper=1,
    on_link_scale={"logit": "bernoulli_logit"},
)
BINOMIAL = _counts(
    "binomial",
    "{trials}, {mu}",
    lambda stats, mu, trials: stats.binom(trials, mu),
    lambda stats, y, mu, trials: trials * mu * stats.binom.sf(y - 1, np.maximum(trials - 1, 0), mu),
    on_link_scale={"logit": "binomial_logit"},
)
BETA_BINOMIAL = _counts(
    "beta_binomial",
    "{trials}, {mu} * {phi}, (1 - {mu}) * {phi}",
    lambda stats, mu, phi, trials: stats.betabinom(trials, mu * phi, (1 - mu) * phi),
    lambda stats, y, mu, phi, trials: (
        trials * mu * stats.betabinom.sf(y - 1, np.maximum(trials - 1, 0), mu * phi + 1, (1 - mu) * phi)
    ),
)
POISSON = _counts(
    "poisson",
    "{mu}",
    lambda stats, mu: stats.poisson(mu),
    lambda stats, y, mu: mu * stats.poisson.sf(y - 1, mu),
    on_link_scale={"log": "poisson_log"},
)
NEGBINOMIAL = _counts(
    "neg_binomial_2",
    "{mu}, {shape}",
    _negbinomial,
    lambda stats, y, mu, shape: mu * _negbinomial(stats, mu + mu / shape, shape + 1).sf(y - 1),
    on_link_scale={"log": "neg_binomial_2_log"},
)
GEOMETRIC = _counts(
    "neg_binomial_2",
    "{mu}, 1",
    lambda stats, mu: NEGBINOMIAL.frozen(stats, mu, 1),
    lambda stats, y, mu: NEGBINOMIAL.mean_above(stats, y, mu, 1),
    on_link_scale=NEGBINOMIAL.on_link_scale,
)
