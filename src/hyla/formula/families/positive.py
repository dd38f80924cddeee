"""Families of positive responses, such as masses and times.

For each, E[Y; Y > y] is the mean times the tail of the size-biased distribution.
"""

from functools import partial

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import special, stats
from hyla.formula.families.base import SIGMA, Parameter
from hyla.formula.families.numeric import NumericFamily

_SHAPE = Parameter("shape", "gamma(0.01, 0.01)")
_gamma, _log_gamma = special("gamma"), special("gammaln")
_positive = partial(NumericFamily, mu_links="log identity inverse softplus squareplus", lower=0)


def _draw_weibull(random: np.random.Generator, mu: Floats, shape: Floats) -> Floats:
    return mu * np.exp(np.log(random.exponential(size=mu.shape)) / shape - _log_gamma(1 + 1 / shape))


def lognormal_mean_above(y: Floats, mu: Floats, sigma: Floats) -> Floats:
    return np.exp(mu + sigma**2 / 2) * stats.lognorm.sf(y, sigma, 0, np.exp(mu + sigma**2))


LOGNORMAL = _positive(
    name="lognormal",
    mu_links="identity inverse",
    parameters=(SIGMA,),
    is_logged=True,
    family_with_atoms="hurdle_lognormal",
    stan="lognormal",
    stan_arguments="{mu}, {sigma}",
    scipy=lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    mean=lambda mu, sigma: np.exp(mu + sigma**2 / 2),
    mean_above=lognormal_mean_above,
    draw=lambda random, mu, sigma: random.lognormal(mu, sigma),
    residual_variances={"identity": "square({sigma})"},
)
GAMMA = _positive(
    name="gamma",
    r_links={"Gamma": "inverse"},
    parameters=(_SHAPE,),
    family_with_atoms="hurdle_gamma",
    stan="gamma",
    stan_arguments="{shape}, {shape} / {mu}",
    scipy=lambda mu, shape: stats.gamma(shape, scale=mu / shape),
    mean_above=lambda y, mu, shape: mu * stats.gamma.sf(y, shape + 1, scale=mu / shape),
    draw=lambda random, mu, shape: random.gamma(shape) / shape * mu,
    residual_variances={"log": "trigamma({shape})"},
)
WEIBULL = _positive(
    name="weibull",
    parameters=(_SHAPE,),
    stan="weibull",
    stan_arguments="{shape}, {mu} / tgamma(1 + 1 / {shape})",
    scipy=lambda mu, shape: stats.weibull_min(shape, scale=mu / _gamma(1 + 1 / shape)),
    mean_above=lambda y, mu, shape: (
        mu * stats.gengamma.sf(y, 1 + 1 / shape, shape, 0, mu / _gamma(1 + 1 / shape))
    ),
    draw=_draw_weibull,
    residual_variances={"log": "square(pi() / {shape}) / 6"},
)
EXPONENTIAL = _positive(
    name="exponential",
    includes_ends=True,
    stan="exponential",
    stan_arguments="1 / {mu}",
    scipy=lambda mu: stats.expon(scale=mu),
    mean_above=lambda y, mu: mu * stats.gamma.sf(y, 2, scale=mu),
    draw=lambda random, mu: random.exponential(mu),
    residual_variances={"log": "square(pi()) / 6"},
)

FAMILIES = LOGNORMAL, GAMMA, WEIBULL, EXPONENTIAL
