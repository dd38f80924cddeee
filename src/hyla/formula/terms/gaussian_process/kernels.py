"""The kernels of Gaussian processes, for a standard deviation and a length scale of 1."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.program.builder import real


class Kernel(NamedTuple):
    """`smoothness` is Matern's nu, which is infinite for the squared exponential."""

    name: str
    smoothness: float
    correlation: Callable[[Floats], Floats]  # It takes a distance.

    def _log_height(self, dimensions: int) -> float:
        """The log of the spectral density at a frequency of 0 (Rasmussen and Williams 2006, section 4.2)."""
        nu, half = self.smoothness, dimensions / 2
        excess = 0 if nu == math.inf else math.lgamma(nu + half) - math.lgamma(nu) - half * math.log(nu)
        return half * math.log(2 * math.pi) + excess

    def stan_log_spectrum(self, squares: str, dimensions: int) -> str:
        """The log spectral density, at a Stan vector of squared frequencies."""
        nu, height = self.smoothness, real(self._log_height(dimensions))
        if nu == math.inf:
            return f"{height} - {squares} / 2"
        return f"{height} - {real(nu + dimensions / 2)} * log1p({squares} / {real(2 * nu)})"

    def spectrum(self, squares: Floats, dimensions: int) -> Floats:
        nu = self.smoothness
        shape = np.exp(-squares / 2) if nu == math.inf else (1 + squares / (2 * nu)) ** (-nu - dimensions / 2)
        return math.exp(self._log_height(dimensions)) * shape


def _matern32(distances: Floats) -> Floats:
    return (1 + (r := np.sqrt(3) * distances)) * np.exp(-r)


def _matern52(distances: Floats) -> Floats:
    return (1 + (r := np.sqrt(5) * distances) + r**2 / 3) * np.exp(-r)


KERNELS = {
    each.name: each
    for each in (
        Kernel("exp_quad", math.inf, lambda distances: np.exp(-(distances**2) / 2)),
        Kernel("matern52", 2.5, _matern52),
        Kernel("matern32", 1.5, _matern32),
        Kernel("exponential", 0.5, lambda distances: np.exp(-distances)),
    )
}
