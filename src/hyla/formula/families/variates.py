"""Random responses. A wide prior gives parameters from 1e-300 to 1e300, and each of those must still draw."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from hyla.core.arrays import Floats
from hyla.formula.families.distributions import Distribution, skew_scale, skew_shift

_TINY, _HUGE, _EXACT_COUNTS = 1e-300, 1e300, 1e15


def _gamma(random: Generator, mu: Any, shape: Any) -> Any:
    return random.gamma(shape) / shape * mu


def _beta(random: Generator, mu: Any, phi: Any) -> Any:
    return random.beta(np.maximum(mu * phi, _TINY), np.maximum((1 - mu) * phi, _TINY))


def _poisson(random: Generator, mu: Any) -> Any:
    return np.where(mu < _EXACT_COUNTS, random.poisson(np.minimum(mu, _EXACT_COUNTS)), mu)


def _negbinomial(random: Generator, mu: Any, shape: Any = 1.0) -> Any:
    return _poisson(random, _gamma(random, mu, np.broadcast_to(shape, mu.shape)))


def _weibull(random: Generator, mu: Any, shape: Any) -> Any:
    return mu * np.exp(np.log(random.exponential(size=mu.shape)) / shape - gammaln(1 + 1 / shape))


def _skew_normal(random: Generator, mu: Any, sigma: Any, alpha: Any) -> Any:
    folded, free = random.standard_normal((2, *mu.shape))
    return mu + skew_scale(sigma, alpha) * (
        (alpha * abs(folded) + free) / np.hypot(1, alpha) - skew_shift(alpha)
    )


def _time_left(random: Generator, rate: Any) -> Any:
    """In a unit of time in which a Poisson process has an event, the time after its first."""
    return np.maximum(
        1 + np.log1p(random.random(rate.shape) * np.expm1(-rate)) / np.maximum(rate, _TINY), _TINY
    )


def _positive_negbinomial(random: Generator, mu: Any, shape: Any) -> Any:
    """It is a Poisson process of logarithmic jumps (Quenouille 1949): the first jump, and all that follow."""
    left = _time_left(random, shape * np.logaddexp(0, np.log(mu) - np.log(shape)))
    first = random.logseries(np.minimum(mu / (mu + shape), 1 - 1 / _EXACT_COUNTS))
    return first + _negbinomial(random, mu * left, np.maximum(shape * left, _TINY))


_DRAWS: dict[str, Callable[..., Any]] = {
    "normal": lambda random, mu, sigma: random.normal(mu, sigma),
    "student_t": lambda random, mu, sigma, nu: mu + sigma * random.standard_t(nu),
    "skew_normal": _skew_normal,
    "lognormal": lambda random, mu, sigma: random.lognormal(mu, sigma),
    "gamma": _gamma,
    "weibull": _weibull,
    "exponential": lambda random, mu: random.exponential(mu),
    "beta": _beta,
    "bernoulli": lambda random, mu: random.binomial(1, mu),
    "binomial": lambda random, mu, trials: random.binomial(trials, mu),
    "beta_binomial": lambda random, mu, phi, trials: random.binomial(trials, _beta(random, mu, phi)),
    "poisson": _poisson,
    "neg_binomial_2": _negbinomial,
}
_ABOVE_ZERO: dict[str, Callable[..., Any]] = {
    "poisson": lambda random, mu: 1 + _poisson(random, mu * _time_left(random, mu)),
    "neg_binomial_2": _positive_negbinomial,
}


def draw(
    distribution: Distribution,
    random: Generator,
    shape: tuple[int, ...],
    parameters: Mapping[str, Any],
    above_zero: bool,
) -> Floats:
    """NaN where a parameter is out of its range, as a link such as the identity allows in new rows."""
    is_valid, safe = np.ones(shape, bool), {}
    for name, values in parameters.items():
        low, high = distribution.mu_range if name == "mu" else (-np.inf if name == "alpha" else 0, np.inf)
        is_valid &= (low <= values) & (values <= high)
        inside = np.clip(np.nan_to_num(values), max(low + _TINY, -_HUGE), min(high, _HUGE))
        safe[name] = np.broadcast_to(values if name == "trials" else inside, shape)
    return np.where(
        is_valid, (_ABOVE_ZERO if above_zero else _DRAWS)[distribution.stan](random, **safe), np.nan
    )
