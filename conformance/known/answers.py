"""Exact answers, worked out in NumPy and SciPy with no help from Hyla."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, stats
from scipy.special import logsumexp

TAILS = (0.025, 0.975)


class Marginal(NamedTuple):
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Known:
    """`answer` has marginals by name, or the probabilities of splits by their taxa.

    `mirror` exchanges taxa in a way that leaves the data unchanged, so a split and its image are equally
    probable.
    """

    model: Any
    answer: Mapping[Any, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    mirror: Mapping[str, str] = field(default_factory=dict)


def of_distribution(distribution) -> Marginal:
    return Marginal(distribution.mean(), *distribution.ppf(TAILS))


def of_masses(points, masses) -> Marginal:
    """From the masses of the cells around rising points."""
    masses = masses / masses.sum()
    return Marginal(masses @ points, *np.interp(TAILS, masses.cumsum() - masses / 2, points))


def by_quadrature(log_density: Callable[..., Any], **axes) -> dict[str, Marginal]:
    """The function takes an array for each axis, and broadcasts them. Points may be spaced unevenly."""
    logs = log_density(*np.meshgrid(*axes.values(), indexing="ij", sparse=True))
    masses = np.exp(logs - logs.max())
    for widths in np.meshgrid(*map(np.gradient, axes.values()), indexing="ij", sparse=True):
        masses = masses * widths
    return {
        name: of_masses(points, np.moveaxis(masses, number, 0).reshape(len(points), -1).sum(1))
        for number, (name, points) in enumerate(axes.items())
    }


def spreading(centre: float, finest: float, reach: float, count: int):
    """Points that are close together near the centre, and ever further apart out to `reach` from it."""
    return centre + finest * np.sinh(np.linspace(-1, 1, count) * np.arcsinh(reach / finest))


def group_likelihood(log_likelihood, estimate: float, error: float, mean, sd):
    """The log likelihood of one group, with its normal effect integrated out by adaptive Gauss-Hermite.

    `estimate` and `error` say roughly where the group's data put its effect.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    mean, sd = (each[..., None] for each in np.broadcast_arrays(mean, sd))
    width = (error**-2 + sd**-2) ** -0.5
    effects = width**2 * (estimate / error**2 + mean / sd**2) + width * nodes
    logs = log_likelihood(effects) - ((effects - mean) / sd) ** 2 / 2 + np.log(width / sd) + nodes**2 / 2
    return logsumexp(logs, axis=-1, b=weights)


def mixture(weights, means, sds) -> Marginal:
    """Of a mixture of normals."""
    weights, means, sds = np.array(weights) / np.sum(weights), np.array(means), np.array(sds)
    ends = (means - 10 * sds).min(), (means + 10 * sds).max()
    quantiles = (
        optimize.brentq(lambda x, share: weights @ stats.norm.cdf(x, means, sds) - share, *ends, (share,))
        for share in TAILS
    )
    return Marginal(weights @ means, *quantiles)
