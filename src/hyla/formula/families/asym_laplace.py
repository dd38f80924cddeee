"""The asymmetric Laplace family, for quantile regression: a share `quantile` of the responses is under mu."""

from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import stats
from hyla.formula.families.base import SIGMA, probability
from hyla.formula.families.numeric import NumericFamily


def _scipy(mu: Floats, sigma: Floats, quantile: Floats) -> Any:
    return stats.laplace_asymmetric(
        np.sqrt(quantile / (1 - quantile)), mu, sigma / np.sqrt(quantile * (1 - quantile))
    )


def _mean(mu: Floats, sigma: Floats, quantile: Floats) -> Floats:
    return mu + sigma / quantile - sigma / (1 - quantile)


def _mean_above(y: Floats, mu: Floats, sigma: Floats, quantile: Floats) -> Floats:
    """Each tail is exponential, so its mean lies a fixed distance beyond y."""
    own = _scipy(mu, sigma, quantile)
    whole_less_lower = _mean(mu, sigma, quantile) - own.cdf(y) * (y - sigma / (1 - quantile))
    return np.where(y > mu, own.sf(y) * (y + sigma / quantile), whole_less_lower)


def _draw(random: np.random.Generator, mu: Floats, sigma: Floats, quantile: Floats) -> Floats:
    up, down = random.exponential(size=(2, *mu.shape))
    return mu + sigma * (up / quantile - down / (1 - quantile))


FAMILIES = (
    NumericFamily(
        name="asym_laplace",
        mu_links="identity log inverse softplus squareplus",
        parameters=(SIGMA, probability("quantile", typical=0.5, may_be_extreme=False)),
        stan="skew_double_exponential",
        stan_arguments="{mu}, 2 * {sigma}, {quantile}",
        scipy=_scipy,
        mean=_mean,
        mean_above=_mean_above,
        draw=_draw,
    ),
)
