"""The ex-Gaussian family, which is usual for reaction times: a normal plus an exponential.

As in brms, mu is the mean of the sum, sigma the normal's standard deviation, and beta the exponential's mean.
"""

from collections.abc import Callable

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import special
from hyla.formula.families.base import SIGMA, Parameter
from hyla.formula.families.numeric import NumericFamily

_erfcx, _log_ndtr, _ndtri = special("erfcx"), special("log_ndtr"), special("ndtri")
# Newton's method doubles its digits at each step, so one step past this error leaves only rounding.
_TOLERANCE, _MOST_STEPS = 1e-11, 100


def _log_mills(z: Floats) -> Floats:
    """log Phi(z) + z^2 / 2, which keeps its digits far below 0."""
    return np.log(_erfcx(-z / np.sqrt(2)) / 2)


class ExGaussian:
    """It stands in for `scipy.stats.exponnorm`, which fails far in the tails and when beta / sigma is small.

    With z the standard score of the normal part and t = sigma / beta, let T = exp(t^2 / 2 - t z) Phi(z - t).
    Then the density is T / beta, and the probability below y is Phi(z) - T.
    """

    def __init__(self, mu: Floats, sigma: Floats, beta: Floats) -> None:
        self.mu, self.beta, self.centre = mu, beta, mu - beta
        self.sigma = np.where((sigma > 0) & (beta > 0), sigma, np.nan)

    def _parts(self, y: Floats) -> tuple[Floats, Floats]:
        """z, and log T."""
        z, t = (y - self.centre) / self.sigma, self.sigma / self.beta
        return z, np.where(z < t, _log_mills(z - t) - z**2 / 2, t * (t / 2 - z) + _log_ndtr(z - t))

    def logpdf(self, y: Floats) -> Floats:
        return self._parts(y)[1] - np.log(self.beta)

    def logsf(self, y: Floats) -> Floats:
        z, log_t = self._parts(y)
        return np.logaddexp(_log_ndtr(-z), log_t)

    def logcdf(self, y: Floats) -> Floats:
        z, log_t = self._parts(y)
        share = np.where(z < 0, _log_mills(z - self.sigma / self.beta) - _log_mills(z), log_t - _log_ndtr(z))
        return _log_ndtr(z) + np.log(-np.expm1(np.fmin(share, 0)))

    def cdf(self, y: Floats) -> Floats:
        return np.exp(self.logcdf(y))

    def _solved(self, log_tail: Callable[[Floats], Floats], sign: int, p: Floats, y: Floats) -> Floats:
        """Both log tails are concave, so from a `y` beyond the root, Newton's method never overshoots."""
        for _ in range(_MOST_STEPS):
            found = log_tail(y)
            error = found - np.log(p)
            y = np.where(np.isinf(y), y, y - sign * error * np.exp(found - self.logpdf(y)))
            if not (abs(error) > _TOLERANCE).any():
                break
        return y

    def ppf(self, p: Floats) -> Floats:
        return self._solved(self.logcdf, 1, p, self.centre + self.sigma * _ndtri(p))

    def isf(self, p: Floats) -> Floats:
        start = self.centre - self.sigma * _ndtri(p / 2) - self.beta * np.log(p / 2)
        return self._solved(self.logsf, -1, p, start)

    def mean_above(self, y: Floats) -> Floats:
        z, log_t = self._parts(y)
        normal = self.mu * np.exp(_log_ndtr(-z)) + self.sigma * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return normal + (y + self.beta) * np.exp(log_t)


_INTERCEPT_PRIORS = dict.fromkeys(["log", "softplus", "squareplus"], "normal(1.7, 1.3)")
FAMILIES = (
    NumericFamily(
        name="exgaussian",
        mu_links="identity log inverse softplus squareplus",
        parameters=(
            SIGMA,
            Parameter("beta", "gamma(1, 0.1)", intercept_priors=_INTERCEPT_PRIORS, typical=None),
        ),
        stan="exp_mod_normal",
        stan_arguments="{mu} - {beta}, {sigma}, 1 / {beta}",
        scipy=ExGaussian,
        mean_above=lambda y, **values: ExGaussian(**values).mean_above(y),
        draw=lambda random, mu, sigma, beta: random.normal(mu - beta, sigma) + random.exponential(beta),
        residual_variances={"identity": "square({sigma}) + square({beta})"},
    ),
)
