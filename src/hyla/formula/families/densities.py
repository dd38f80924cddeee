"""The log densities of the commonest families, written out.

`scipy.stats` takes longer to import than most reports take to write, and its checks of every element cost
LOO more than the densities do. As there, a parameter that is out of its range gives NaN.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import special, stats

_LOG_ROOT_2_PI = np.log(2 * np.pi) / 2
_log_gamma, _x_log_y, _x_log_1_plus_y = special("gammaln"), special("xlogy"), special("xlog1py")


class _Frozen:
    """The distribution of this name in `scipy.stats`, which is asked for everything but the log density."""

    def __init__(self, name: str, log_density: Callable[..., Floats], *arguments: Floats) -> None:
        self._name, self._arguments = name, arguments
        self.logpdf = self.logpmf = partial(log_density, *arguments)

    @cached_property
    def _scipy(self) -> Any:
        return getattr(stats, self._name)(*self._arguments)

    def __getattr__(self, method: str) -> Any:
        return getattr(self._scipy, method)


def _within(densities: Floats, parameter: Floats, most: float) -> Floats:
    """The densities, but NaN where the parameter is not from 0 to `most`."""
    if np.min(parameter) >= 0 and np.max(parameter) <= most:
        return densities
    return np.where((parameter >= 0) & (parameter <= most), densities, np.nan)


def _normal(mu: Floats, sigma: Floats, y: Floats) -> Floats:
    return np.square((y - mu) / sigma) * -0.5 - (np.log(sigma) + _LOG_ROOT_2_PI)


def _bernoulli(mu: Floats, y: Floats) -> Floats:
    return _within(np.log(np.abs(mu - (1 - y))), mu, 1)


def _binomial(trials: Floats, mu: Floats, y: Floats) -> Floats:
    ways = _log_gamma(trials + 1) - _log_gamma(y + 1) - _log_gamma(trials - y + 1)
    return _within(ways + _x_log_y(y, mu) + _x_log_1_plus_y(trials - y, -mu), mu, 1)


def _poisson(mu: Floats, y: Floats) -> Floats:
    return _within(_x_log_y(y, mu) - _log_gamma(y + 1) - mu, mu, np.inf)


normal = partial(_Frozen, "norm", _normal)
bernoulli = partial(_Frozen, "bernoulli", _bernoulli)
binomial = partial(_Frozen, "binom", _binomial)
poisson = partial(_Frozen, "poisson", _poisson)
